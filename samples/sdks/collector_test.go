//go:build collector

package sdks

import (
	"bytes"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"testing"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/ratelog/ratelog/instrument"
	"github.com/ratelog/ratelog/internal/mockllm"
)

// .ci/suites/collector builds the Collector, and starts an S3 server that keeps each bucket in a folder of S3_ROOT.

// documented returns the manual's configurations as arguments for the Collector: that for files, then that for S3.
func documented(t *testing.T) (files, s3 string) {
	page, err := os.ReadFile("../../docs/weekly-report.md")
	configs := regexp.MustCompile("(?s)```yaml\n((?:receivers|processors):.*?)```").FindAllSubmatch(page, -1)
	if err != nil || len(configs) != 2 {
		t.Fatalf("found %d configurations; error %v", len(configs), err)
	}
	return "--config=yaml:" + string(configs[0][1]), "--config=yaml:" + string(configs[1][1])
}

// startCollector returns the address at which a Collector takes OTLP over HTTP, and a function that waits for it to write all it has.
func startCollector(t *testing.T, args ...string) (address string, stop func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address = listener.Addr().String()
	listener.Close()
	cmd := exec.CommandContext(t.Context(), os.Getenv("COLLECTOR"), append(args, "--set=service.telemetry.metrics.level=none",
		"--set=receivers.otlp.protocols.http.endpoint="+address, "--set=receivers.otlp.protocols.grpc.endpoint=127.0.0.1:0")...)
	var log bytes.Buffer
	cmd.Stderr = &log
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	for !isListening(address) {
		select {
		case err := <-ended:
			t.Fatalf("the Collector did not start: %v\n%s", err, &log)
		case <-time.After(20 * time.Millisecond):
		}
	}
	return address, func() {
		_ = cmd.Process.Signal(syscall.SIGTERM) // If it has ended already, Wait says why.
		if err := <-ended; err != nil {
			t.Fatalf("%v\n%s", err, &log)
		}
	}
}

func isListening(address string) bool {
	conn, err := net.Dial("tcp", address)
	return err == nil && conn.Close() == nil
}

// runService makes calls as an instrumented service does, each under a span of the service's own.
func runService(t *testing.T, collector string, calls int) mockllm.Tally {
	exporter, err := otlptracehttp.New(t.Context(), otlptracehttp.WithEndpointURL("http://"+collector+"/v1/traces"))
	if err != nil {
		t.Fatal(err)
	}
	tp := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter, sdktrace.WithBlocking(), sdktrace.WithMaxExportBatchSize(100)))
	otel.SetTracerProvider(tp)
	pool := &mockllm.Provider{}
	url, base := serve(t, pool)
	ask := sdks["openai-go chat"].connect(t, &http.Client{Transport: instrument.NewTransport(base)}, url)
	for i := range calls {
		if i%(calls/4) == 0 {
			pool.Script(throttled, served)
		} else {
			pool.Script(served)
		}
		ctx, span := tp.Tracer("service").Start(t.Context(), "handle")
		if _, err := ask(ctx, i%2 == 0); err != nil {
			t.Fatal(err)
		}
		span.End()
	}
	if err := tp.Shutdown(t.Context()); err != nil {
		t.Fatal(err)
	}
	return pool.Tally()
}

func TestCollectorFilesLeadToAReport(t *testing.T) {
	const exporter = "--set=exporters.file/ratelog."
	ratelog := buildRatelog(t)
	config, _ := documented(t)
	for name, c := range map[string]struct {
		changes      []string
		calls, files int
	}{
		"as documented": {nil, 40, 1},
		"rotated":       {[]string{exporter + "rotation.max_megabytes=1", "--set=processors.batch.send_batch_size=100"}, 2000, 2},
		"compressed":    {[]string{exporter + "compression=zstd"}, 40, 1},
		"protobuf":      {[]string{exporter + "format=proto"}, 40, 1},
	} {
		t.Run(name, func(t *testing.T) {
			dir := filepath.Join(t.TempDir(), "not", "yet", "made")
			address, stop := startCollector(t, append(c.changes, config, exporter+"path="+filepath.Join(dir, "spans.json"))...)
			tally := runService(t, address, c.calls)
			stop()
			if files, _ := os.ReadDir(dir); len(files) < c.files {
				t.Errorf("the Collector wrote %v, want at least %d files", files, c.files)
			}
			wantReport(t, ratelog, dir, "openai", tally, 0)
		})
	}
}

func TestCollectorObjectsLeadToAReport(t *testing.T) {
	const uploader = "--set=exporters.awss3.s3uploader."
	ratelog := buildRatelog(t)
	config, forS3 := documented(t)
	args := []string{config, forS3, uploader + "endpoint=" + os.Getenv("AWS_ENDPOINT_URL"), uploader + "s3_force_path_style=true"}
	if err := os.MkdirAll(filepath.Join(os.Getenv("S3_ROOT"), "telemetry"), 0o700); err != nil {
		t.Fatal(err)
	}
	// The first is as documented.
	for prefix, changes := range map[string][]string{
		"llm":      nil,
		"many":     {uploader + "s3_prefix=many", uploader + "compression=none", "--set=processors.batch.send_batch_size=50"},
		"protobuf": {uploader + "s3_prefix=protobuf", "--set=exporters.awss3.marshaler=otlp_proto"},
	} {
		t.Run(prefix, func(t *testing.T) {
			address, stop := startCollector(t, slices.Concat(args, changes)...)
			tally := runService(t, address, 400)
			stop()
			wantReport(t, ratelog, "s3://telemetry/"+prefix+"/", "openai", tally, 0)
		})
	}
}

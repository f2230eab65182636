package sdks

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/ratelog/ratelog/analyze/findings"
	"github.com/ratelog/ratelog/instrument"
	"github.com/ratelog/ratelog/instrument/spanfile"
	"github.com/ratelog/ratelog/internal/mockllm"
)

// serve returns the mock's address and a transport that can reach nothing else. It
// uses TLS because openai-go drops a custom transport without it.
func serve(t *testing.T, pool *mockllm.Provider) (string, http.RoundTripper) {
	server := httptest.NewTLSServer(pool)
	t.Cleanup(server.Close)
	base := server.Client().Transport.(*http.Transport)
	base.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		if address != server.Listener.Addr().String() {
			return nil, fmt.Errorf("%s is not the mock provider", address)
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	return server.URL, base
}

func buildRatelog(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "ratelog")
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-C", "../..", "-o", path, "./cmd/ratelog").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return path
}

func reportOn(t *testing.T, ratelog, spans string) (result findings.Result) {
	t.Helper()
	report := exec.CommandContext(t.Context(), ratelog, "report", spans, "--format", "json")
	report.Stderr = os.Stderr
	out, err := report.Output()
	if err := errors.Join(err, json.Unmarshal(out, &result)); err != nil {
		t.Fatal(err)
	}
	return result
}

// wantReport checks that a report on the spans has one pool, and the mock's own counts.
func wantReport(t *testing.T, ratelog, spans, provider string, tally mockllm.Tally, failed int) {
	t.Helper()
	result := reportOn(t, ratelog, spans)
	want := findings.Totals{
		Calls: int64(tally.Served + failed), Attempts: int64(tally.Requests), ThrottledAttempts: int64(tally.Refused), FailedCalls: int64(failed),
		InputTokens: int64(tally.Input), OutputTokens: int64(tally.Output), CacheReadTokens: int64(tally.Cached),
	}
	if result.Totals != want {
		t.Errorf("the report has %+v, and the mock counted %+v", result.Totals, want)
	}
	if len(result.Pools) != 1 || result.Pools[0].Provider != provider {
		t.Errorf("there are %d pools, want one of %s", len(result.Pools), provider)
	}
}

var (
	served    = mockllm.Answer{Input: 1200, Cached: 1024, Output: 33}
	throttled = mockllm.Answer{Fault: mockllm.Throttle}
)

func TestReportAgreesWithTheProvider(t *testing.T) {
	ratelog := buildRatelog(t)
	for name, s := range sdks {
		t.Run(name, func(t *testing.T) {
			dir, pool := t.TempDir(), &mockllm.Provider{Organisation: "org-mock"}
			exporter, err := spanfile.New(dir, spanfile.Options{})
			if err != nil {
				t.Fatal(err)
			}
			seen := tracetest.NewSpanRecorder()
			tp := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithSpanProcessor(seen))
			otel.SetTracerProvider(tp)
			url, base := serve(t, pool)
			// With a timeout, each attempt comes with a new request and context.
			ask := s.connect(t, &http.Client{Transport: instrument.NewTransport(base), Timeout: time.Minute}, url)
			for _, stream := range []bool{false, true} {
				pool.Script(served)
				ask.mustAnswer(t, stream)
				pool.Script(append(slices.Repeat([]mockllm.Answer{throttled}, s.attempts-1), served)...)
				ask.mustAnswer(t, stream)
				pool.Script(slices.Repeat([]mockllm.Answer{throttled}, s.attempts)...)
				// A conversation of its own keeps the next call from passing for its retry.
				if _, err := ask(instrument.WithConversation(t.Context(), fmt.Sprint("refused ", stream)), stream); err == nil {
					t.Fatal("a call that was refused throughout succeeded")
				}
			}
			if err := tp.Shutdown(t.Context()); err != nil {
				t.Fatal(err)
			}
			tally := pool.Tally()
			if tally.Served != 4 || tally.Requests != 2*(1+2*s.attempts) {
				t.Fatalf("the SDK did not retry as expected: %+v", tally)
			}
			if own := len(seen.Ended()) - tally.Requests; (own > 0) != (name == "anthropic-sdk-go") {
				t.Errorf("the SDK made %d spans of its own", own)
			}
			wantReport(t, ratelog, dir, s.provider, tally, 2)
		})
	}
}

func TestSDKRetriesDoNotMultiplyOurs(t *testing.T) {
	// AWS and Google ignore X-Should-Retry, so their own two retries are each sent once.
	for name, want := range map[string]int{"openai-go chat": 4, "anthropic-sdk-go": 4, "go-openai": 4, "bedrockruntime converse": 6, "genai": 6} {
		t.Run(name, func(t *testing.T) {
			pool := &mockllm.Provider{}
			pool.Script(slices.Repeat([]mockllm.Answer{{Fault: mockllm.Overload}}, 100)...)
			url, base := serve(t, pool)
			transport := instrument.NewTransport(base, instrument.WithRetry(instrument.Retry{MaxRetries: 3, Base: time.Millisecond}))
			if _, err := sdks[name].connect(t, &http.Client{Transport: transport}, url)(t.Context(), false); err == nil || pool.Tally().Requests != want {
				t.Errorf("%d requests, want %d; error %v", pool.Tally().Requests, want, err)
			}
		})
	}
}

func TestEverySDKWorksWithTheRemedies(t *testing.T) {
	for name, s := range sdks {
		t.Run(name, func(t *testing.T) {
			pool := &mockllm.Provider{}
			url, base := serve(t, pool)
			transport := instrument.NewTransport(base, instrument.WithLimiter(instrument.Limiter{}),
				instrument.WithRetry(instrument.Retry{Base: time.Millisecond, Deadline: time.Minute}))
			ask := s.connect(t, &http.Client{Transport: transport}, url)
			for _, stream := range []bool{false, true} {
				pool.Script(slices.Repeat([]mockllm.Answer{{Fault: mockllm.Overload}}, 4)...)
				ask.mustAnswer(t, stream)
			}
		})
	}
}

func TestSnippetsInTheDocsAreCompiled(t *testing.T) {
	read := func(paths ...string) (text string) {
		for _, path := range paths {
			data, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			text += string(data)
		}
		return text
	}
	squeeze := func(s string) string { return strings.Join(strings.Fields(s), " ") }
	code := squeeze(read("sdks.go", "standalone/main.go", "traced/main.go", "../../instrument/example_test.go"))
	snippets := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(read("../../README.md", "../../docs/instrument.md", "../../docs/remedies.md"), -1)
	if len(snippets) < 8 {
		t.Errorf("found only %d snippets", len(snippets))
	}
	for _, snippet := range snippets {
		if !strings.Contains(code, squeeze(snippet[1])) {
			t.Errorf("no compiled code matches:\n%s", snippet[1])
		}
	}
}

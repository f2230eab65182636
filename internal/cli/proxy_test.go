package cli

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/ratelog/ratelog/internal/mockllm"
)

// startProxy runs the command before that upstream. stop ends it and checks its exit status.
func startProxy(tb testing.TB, upstream http.Handler, environ []string, flags ...string) (address string, stop func()) {
	server := httptest.NewServer(upstream)
	tb.Cleanup(server.Close)
	ctx, cancel := context.WithCancel(tb.Context())
	stderr, w := io.Pipe()
	status := make(chan int, 1)
	go func() {
		defer w.Close()
		args := append([]string{"proxy", "--upstream", server.URL, "--listen", "127.0.0.1:0"}, flags...)
		status <- Main(ctx, args, Env{Stdout: io.Discard, Stderr: w, Environ: environ, Now: time.Now})
	}()
	banner, _ := bufio.NewReader(stderr).ReadString('\n')
	go func() { _, _ = io.Copy(io.Discard, stderr) }()
	if address = regexp.MustCompile(`http://[\d.:]+`).FindString(banner); address == "" {
		tb.Fatalf("the proxy said %q", banner)
	}
	return address, func() {
		cancel()
		if got := <-status; got != 0 {
			tb.Errorf("exit status %d", got)
		}
	}
}

func chatStatus(tb testing.TB, address, model string, header ...string) int {
	req, _ := http.NewRequestWithContext(tb.Context(), http.MethodPost, address+"/v1/chat/completions", strings.NewReader(`{"model":"`+model+`"}`))
	if len(header) == 2 {
		req.Header.Set(header[0], header[1])
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		tb.Fatal(err)
	}
	defer resp.Body.Close()
	_, _ = io.Copy(io.Discard, resp.Body)
	return resp.StatusCode
}

func TestProxyPacesByTheConfigAndRetries(t *testing.T) {
	dir := t.TempDir()
	config := filepath.Join(dir, "ratelog.toml")
	if err := os.WriteFile(config, []byte("[[pool]]\nname = \"both\"\nmodels = [\"a\", \"b\"]\nlimits = { rpd = 1 }\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	pool := &mockllm.Provider{}
	pool.Script(mockllm.Answer{Fault: mockllm.Throttle})
	address, stop := startProxy(t, pool, nil, "--pace", "--retry", "--config", config, "--spans", dir+"/spans/")
	const unsampled = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-00"
	got := [...]int{chatStatus(t, address, "c", "Traceparent", unsampled), chatStatus(t, address, "a"), chatStatus(t, address, "b")}
	stop()
	if got != [...]int{200, 200, 429} || pool.Tally().Requests != 3 {
		t.Errorf("statuses %v, with %d requests upstream", got, pool.Tally().Requests)
	}
	var out strings.Builder
	Main(t.Context(), []string{"report", dir + "/spans", "--format", "json"}, Env{Stdout: &out, Stderr: &out, Now: time.Now})
	if !regexp.MustCompile(`"calls": ?3,\s*"attempts": ?4,`).MatchString(out.String()) {
		t.Errorf("the report does not have 3 calls in 4 attempts: %.600s", &out)
	}
}

func TestProxyExportsByTheStandardSettings(t *testing.T) {
	received := make(chan string, 9)
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		received <- r.URL.Path + " " + r.Header.Get("Team") + " " + string(body)
	}))
	defer collector.Close()
	t.Setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", collector.URL+"/v1/traces")
	t.Setenv("OTEL_EXPORTER_OTLP_TRACES_HEADERS", "team=blue")
	t.Setenv("OTEL_SERVICE_NAME", "checkout")
	address, stop := startProxy(t, &mockllm.Provider{}, os.Environ())
	chatStatus(t, address, "gpt-4o")
	stop()
	close(received)
	if got := <-received; !regexp.MustCompile(`(?s)^/v1/traces blue .*checkout.*chat gpt-4o`).MatchString(strings.ToValidUTF8(got, "")) {
		t.Errorf("the collector received %q", got)
	}
}

func TestProxyMisuse(t *testing.T) {
	for flags, want := range map[string]string{
		"":                       "no --upstream",
		"--upstream llm.example": "not an http or https URL",
		"--upstream https://llm.example?key=SECRET":    "holds no key",
		"--upstream https://llm.example --limit rpm=5": "need --pace",
		"--upstream https://llm.example --share 0":     "above 0%",
	} {
		var stderr strings.Builder
		status := Main(t.Context(), strings.Fields("proxy "+flags), Env{Stdout: io.Discard, Stderr: &stderr})
		if status != exitMisuse || !strings.Contains(stderr.String(), want) || strings.Contains(stderr.String(), "SECRET") {
			t.Errorf("%s: status %d, %s", flags, status, &stderr)
		}
	}
}

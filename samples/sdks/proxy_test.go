package sdks

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/openai/openai-go/v4"
	"github.com/openai/openai-go/v4/option"

	"github.com/ratelog/ratelog/analyze/findings"
	"github.com/ratelog/ratelog/internal/mockllm"
)

// startProxy runs the real command on free ports of loopback. stop ends it with SIGTERM.
func startProxy(t *testing.T, ratelog string, args ...string) (address, admin string, stop func()) {
	proxy := exec.CommandContext(t.Context(), ratelog, append(args, "--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0")...)
	proxy.Env = []string{}
	stderr, err := proxy.StderrPipe()
	if err != nil || proxy.Start() != nil {
		t.Fatal("the proxy did not start:", err)
	}
	banner := ""
	for lines := bufio.NewScanner(stderr); !strings.Contains(banner, "/metrics"); banner += lines.Text() + "\n" {
		if !lines.Scan() {
			t.Fatalf("the proxy said %q", banner)
		}
	}
	addresses := regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindAllString(banner, -1)
	return addresses[0], addresses[len(addresses)-1], func() {
		if err := errors.Join(proxy.Process.Signal(syscall.SIGTERM), proxy.Wait()); err != nil {
			t.Errorf("the proxy did not exit cleanly: %v", err)
		}
	}
}

// run returns what a command prints, with that environment, or this process's if it is nil.
func run(t *testing.T, env []string, stdin, name string, args ...string) string {
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Env, cmd.Stdin = env, strings.NewReader(stdin)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Errorf("%s: %v\n%s", name, err, out)
	}
	return string(out)
}

// tool returns the path that .ci/suites/sdks puts in a variable.
func tool(t *testing.T, variable string) string {
	if os.Getenv(variable) == "" && os.Getenv("CI") != "true" {
		t.Skipf("set %s, or run .ci/suites/sdks", variable)
	}
	return os.Getenv(variable)
}

func mockAt(t *testing.T, pool *mockllm.Provider) string {
	server := httptest.NewServer(pool)
	t.Cleanup(server.Close)
	return server.URL
}

// throughProxy runs node/client.mjs through the proxy, and returns what it printed and the file of spans.
func throughProxy(t *testing.T, ratelog string, pool *mockllm.Provider, calls string, flags ...string) (printed, spans string) {
	spans = filepath.Join(t.TempDir(), "spans.jsonl")
	address, _, stop := startProxy(t, ratelog, append([]string{"proxy", "--upstream", mockAt(t, pool), "--spans", spans}, flags...)...)
	defer stop()
	return run(t, []string{"OPENAI_BASE_URL=" + address + "/v1", "OPENAI_API_KEY=" + key}, "", "node", "node/client.mjs", calls), spans
}

// sidecar returns the arguments and the service's environment in the example for Kubernetes, with other addresses.
func sidecar(t *testing.T, replace ...string) (args, env []string) {
	data, err := os.ReadFile("../../deploy/sidecar.yaml")
	if err != nil {
		t.Fatal(err)
	}
	text := strings.NewReplacer(replace...).Replace(string(data))
	for _, match := range regexp.MustCompile(`(?m)^ +- (proxy|--.*)$`).FindAllStringSubmatch(text, -1) {
		args = append(args, match[1])
	}
	for _, match := range regexp.MustCompile(`name: (\w+_BASE_URL), value: "(.*)"`).FindAllStringSubmatch(text, -1) {
		env = append(env, match[1]+"="+match[2])
	}
	if strings.Contains(strings.Join(args, " "), "https:") || len(env) != 2 {
		t.Fatalf("the example has an address that is not the mock's: %v, %v", args, env)
	}
	return args, env
}

func TestPythonSDKsThroughTheSidecar(t *testing.T) {
	python, ratelog := tool(t, "PYTHON"), buildRatelog(t)
	for _, exact := range []bool{true, false} {
		gpt, claude, spans := &mockllm.Provider{}, &mockllm.Provider{}, t.TempDir()
		gpt.Script(throttled, served, throttled, served, served)
		claude.Script(served, throttled, served)
		args, _ := sidecar(t, "https://api.openai.com", mockAt(t, gpt), "https://api.anthropic.com", mockAt(t, claude), "/spans/", spans)
		address, _, stop := startProxy(t, ratelog, append(args, fmt.Sprint("--stream-usage=", exact))...)
		_, env := sidecar(t, "https:", "", "http://127.0.0.1:8429", address)
		printed := run(t, append(env, "OPENAI_API_KEY="+key, "ANTHROPIC_API_KEY="+key), "", python, "python/client.py")
		stop()
		if printed != strings.Repeat(mockllm.Text+"\n", 5) {
			t.Errorf("printed %q", printed)
		}
		counted := int64(5) // calls with usage
		if !exact {
			counted--
		}
		want := findings.Totals{
			Calls: 5, Attempts: 8, ThrottledAttempts: 3, CallsWithoutUsage: 5 - counted,
			InputTokens: counted * 1200, CacheReadTokens: counted * 1024, OutputTokens: counted * 33,
		}
		result := reportOn(t, ratelog, spans)
		if result.Totals != want || len(result.Pools) != 2 {
			t.Fatalf("with --stream-usage=%t, the report has %+v in %d pools, want %+v in 2", exact, result.Totals, len(result.Pools), want)
		}
		if sized := result.Pools[0].Demand.Estimated["streamed_text"] + result.Pools[1].Demand.Estimated["streamed_text"]; sized != 5-counted {
			t.Errorf("with --stream-usage=%t, %d calls are sized from their text", exact, sized)
		}
	}
}

func TestPromtoolAcceptsTheMetricsAndTheAlertsOnThem(t *testing.T) {
	promtool, pool := tool(t, "PROMTOOL"), &mockllm.Provider{Limits: mockllm.Limits{TPM: 1_000_000}, Organisation: "org-mock"}
	pool.Script(throttled, served)
	ratelog := buildRatelog(t)
	address, admin, stop := startProxy(t, ratelog, "proxy", "--upstream", "main="+mockAt(t, pool), "--spans", t.TempDir(), "--pace", "--retry")
	defer stop()
	chat(openai.NewClient(option.WithBaseURL(address+"/main/v1"), option.WithAPIKey(key), option.WithUnsafeAllowHTTP())).mustAnswer(t, false)
	resp, err := http.Get(admin + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	metrics, _ := io.ReadAll(resp.Body)
	run(t, nil, string(metrics), promtool, "check", "metrics")
	run(t, nil, run(t, nil, "", ratelog, "report", "--sample", "--format", "prom"), promtool, "check", "metrics")
	run(t, nil, "", promtool, "check", "rules", "../../deploy/alerts.yml")
	run(t, nil, "", promtool, "test", "rules", "../../deploy/alerts_test.yml")
	alerts, _ := os.ReadFile("../../deploy/alerts.yml")
	for _, name := range regexp.MustCompile(`(ratelog|gen_ai)_\w+`).FindAllString(string(alerts), -1) {
		if !regexp.MustCompile(`\b` + name + `[{=]`).Match(metrics) {
			t.Errorf("the alerts use %s, which the proxy does not serve", name)
		}
	}
}

func TestNodeSDKThroughTheProxy(t *testing.T) {
	if _, err := os.Stat("node/node_modules/openai"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("run npm install in the folder node first")
	}
	ratelog := buildRatelog(t)
	t.Run("plain and streamed, retried by the SDK", func(t *testing.T) {
		pool := &mockllm.Provider{}
		pool.Script(throttled, served, throttled, throttled, served)
		printed, spans := throughProxy(t, ratelog, pool, "")
		if printed != strings.Repeat(mockllm.Text+"\n", 2) {
			t.Errorf("printed %q", printed)
		}
		wantReport(t, ratelog, spans, "openai", pool.Tally(), 0)
	})
	// The bucket holds 600 and refills 10 a second, so 660 calls need 6 s. The limit
	// is learned from the headers.
	t.Run("a herd is paced", func(t *testing.T) {
		pool, start := &mockllm.Provider{Limits: mockllm.Limits{RPM: 600}, Latency: 50 * time.Millisecond}, time.Now()
		_, spans := throughProxy(t, ratelog, pool, "660", "--pace")
		tally := pool.Tally()
		t.Logf("%d refusals in %v, of a least 6s", tally.Refused, time.Since(start))
		if tally.Served != 660 || tally.Refused > 2 {
			t.Errorf("the mock counted %+v", tally)
		}
		wantReport(t, ratelog, spans, "openai", tally, 0)
	})
}

package sdks

import (
	"bufio"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ratelog/ratelog/internal/mockllm"
)

// throughProxy runs node/client.mjs through the real command, stops that with
// SIGTERM, and returns what the client printed and the file of spans.
func throughProxy(t *testing.T, ratelog string, pool *mockllm.Provider, calls string, flags ...string) (printed, spans string) {
	upstream := httptest.NewServer(pool)
	defer upstream.Close()
	spans = filepath.Join(t.TempDir(), "spans.jsonl")
	proxy := exec.CommandContext(t.Context(), ratelog, append([]string{"proxy", "--upstream", upstream.URL, "--listen", "127.0.0.1:0", "--spans", spans}, flags...)...)
	proxy.Env = []string{}
	stderr, err := proxy.StderrPipe()
	if err != nil || proxy.Start() != nil {
		t.Fatal("the proxy did not start:", err)
	}
	banner, _ := bufio.NewReader(stderr).ReadString('\n')
	address := regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(banner)
	if address == "" {
		t.Fatalf("the proxy said %q", banner)
	}
	node := exec.CommandContext(t.Context(), "node", "node/client.mjs", calls)
	node.Env = []string{"OPENAI_BASE_URL=" + address + "/v1", "OPENAI_API_KEY=" + key}
	out, err := node.CombinedOutput()
	if err != nil {
		t.Errorf("node: %v\n%s", err, out)
	}
	if err := proxy.Process.Signal(syscall.SIGTERM); err != nil || proxy.Wait() != nil {
		t.Errorf("the proxy did not exit cleanly: %v, %v", err, proxy.ProcessState)
	}
	return string(out), spans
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

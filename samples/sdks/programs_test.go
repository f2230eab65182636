package sdks

import (
	"encoding/pem"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ratelog/ratelog/internal/mockllm"
)

// Each program in the manual is run by the manual's own commands, in an empty folder.
// git fetches the module from this checkout's last commit, and the provider is the mock.
func TestProgramsInTheManualLeadToAReport(t *testing.T) {
	manual, err := os.ReadFile("../../docs/instrument.md")
	if err != nil {
		t.Fatal(err)
	}
	programs := regexp.MustCompile("(?s)```go\n(package main.*?)```").FindAllSubmatch(manual, -1)
	commands := regexp.MustCompile("(?s)```console\n(go mod init .*?)```").FindSubmatch(manual)
	if len(programs) != 2 || commands == nil {
		t.Fatalf("the manual has %d programs, and the commands %q", len(programs), commands)
	}
	const module, sdk = "github.com/ratelog/ratelog", "github.com/openai/openai-go/v4"
	checkout, _ := filepath.Abs("../..")
	commit, version := run(t, nil, "", "git", "rev-parse", "HEAD"), run(t, nil, "", "go", "list", "-m", "-f", "{{.Version}}", sdk)
	script := strings.NewReplacer("/spanfile", "/spanfile@"+strings.TrimSpace(commit), sdk, sdk+"@"+strings.TrimSpace(version)).Replace(string(commands[1]))
	env := append(os.Environ(), "GOPRIVATE="+module, "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+checkout+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module)
	ratelog := buildRatelog(t)
	for _, program := range programs {
		dir, pool := t.TempDir(), &mockllm.Provider{}
		pool.Script(throttled, served)
		server := httptest.NewTLSServer(pool) // The SDK sends no key in plain HTTP.
		defer server.Close()
		if err := os.WriteFile(filepath.Join(dir, "main.go"), program[1], 0o600); err != nil {
			t.Fatal(err)
		}
		cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
		cmd.Dir = dir
		cmd.Env = append(slices.Clip(env), "PATH="+filepath.Dir(ratelog)+":"+os.Getenv("PATH"), "OPENAI_BASE_URL="+server.URL+"/v1", "OPENAI_API_KEY="+key, "SSL_CERT_FILE="+certificateOf(t, server))
		out, err := cmd.CombinedOutput()
		if err != nil || !strings.Contains(string(out), mockllm.Text) || !strings.Contains(string(out), "gpt-4o") || strings.Contains(string(out), "ratelog: ") {
			t.Fatalf("%v\n%s", err, out)
		}
		wantReport(t, ratelog, filepath.Join(dir, "spans"), "openai", pool.Tally(), 0)
	}
}

// certificateOf returns a file that makes a program trust the server, beside those that the go command needs.
func certificateOf(t *testing.T, server *httptest.Server) string {
	trusted, _ := os.ReadFile(os.Getenv("SSL_CERT_FILE")) // It is seldom set, and the system's folders are read anyway.
	own := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	path := filepath.Join(t.TempDir(), "trusted.pem")
	if err := os.WriteFile(path, slices.Concat(own, trusted), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

package report_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/ratelog/ratelog/internal/cli"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){
		"ratelog": func() {
			os.Exit(cli.Main(context.Background(), os.Args[1:], cli.Env{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Now: time.Now}))
		},
		// The Monday after the sample ends.
		"date": func() { fmt.Println("2026-11-16") },
	})
}

func TestTheCommandsInTheDocsRun(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("needs sh")
	}
	for _, page := range []string{"weekly-report.md", "quota-request.md", "json.md", "inputs.md", "clickhouse.md"} {
		text, err := os.ReadFile(filepath.Join("../docs", page))
		if err != nil {
			t.Fatal(err)
		}
		dir := t.TempDir()
		if err := os.CopyFS(filepath.Join(dir, "traces"), os.DirFS("../samples/data")); err != nil {
			t.Fatal(err)
		}
		blocks := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(text), -1)
		if len(blocks) == 0 {
			t.Errorf("%s has no commands", page)
		}
		for _, block := range blocks {
			want := 0
			if strings.Contains(block[1], "--fail-on") {
				want = 3 // the sample is throttled
			}
			cmd := exec.CommandContext(t.Context(), "sh", "-ec", block[1])
			cmd.Dir = dir
			if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != want {
				t.Errorf("%s: exit %d from\n%s\n%s", page, cmd.ProcessState.ExitCode(), block[1], out)
			}
		}
	}
}

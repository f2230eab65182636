package cli

import (
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestFailedWriteLeavesTheOldFileWhole(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "report.html")
	if err := os.WriteFile(path, []byte("last week"), 0o600); err != nil {
		t.Fatal(err)
	}
	full := errors.New("disk full")
	for _, c := range []struct {
		err  error
		want string
	}{{full, "last week"}, {nil, "this week"}} {
		err := writeFile(path, func(w io.Writer) error {
			_, err := io.WriteString(w, "this week")
			return cmp.Or(err, c.err)
		})
		got, _ := os.ReadFile(path)
		if files, _ := os.ReadDir(dir); !errors.Is(err, c.err) || string(got) != c.want || len(files) != 1 {
			t.Errorf("after %v: error %v, %q in %d files; want %q in one", c.err, err, got, len(files), c.want)
		}
	}
}

func TestErrorsCannotSteerTheTerminal(t *testing.T) {
	var stderr strings.Builder
	status := Main(t.Context(), []string{"report", "--config", "\x1b[2Jgone.toml", "x"}, Env{Stdout: io.Discard, Stderr: &stderr, Now: time.Now})
	if got := stderr.String(); status != exitFailed || strings.Contains(got, "\x1b") || !strings.Contains(got, "gone.toml") {
		t.Errorf("status %d, stderr %q", status, got)
	}
}

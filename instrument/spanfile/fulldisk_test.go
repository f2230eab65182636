//go:build linux

package spanfile_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/ratelog/ratelog/instrument/spanfile"
)

// A limit on this process's file size stands in for a full disk.
func TestFullDiskLosesOnlyTheBatchThatDoesNotFit(t *testing.T) {
	dir := t.TempDir()
	e := open(t, dir, spanfile.Options{})
	var original syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &original))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 20, Max: original.Max}))
	full := export(e)
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &original))
	if !errors.Is(full, syscall.EFBIG) {
		t.Fatalf("error = %v", full)
	}
	must(t, export(e))
	if lines := wholeLines(t, dir); lines != 1 {
		t.Errorf("%d lines can be read, want 1", lines)
	}
	must(t, e.Shutdown(t.Context()))
}

func wholeLines(t *testing.T, dir string) (n int) {
	paths, _ := filepath.Glob(filepath.Join(dir, "*"))
	data, err := os.ReadFile(paths[0])
	must(t, err)
	for line := range bytes.Lines(data) {
		if json.Valid(line) {
			n++
		}
	}
	return n
}

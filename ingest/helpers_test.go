package ingest_test

import (
	"bytes"
	"io"
	stdlog "log"
	"os"
	"path/filepath"
	"testing"

	"github.com/ratelog/ratelog/ingest"
	"github.com/ratelog/ratelog/ingest/origin"
	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/table"
)

var quietLog = stdlog.New(io.Discard, "", 0)

// A log is what reading gave.
type log struct {
	attempts []record.Attempt
	origin.Origin
}

func tryRead(tb testing.TB, opt ingest.Options, inputs ...string) (log, error) {
	tb.Helper()
	opt.KeepIDs = true
	read, err := ingest.Read(tb.Context(), inputs, opt)
	if err != nil {
		return log{}, err
	}
	defer read.Close()
	return logOf(tb, read), nil
}

// open reads a log with its ids, and closes it when the test ends.
func open(tb testing.TB, opt ingest.Options, inputs ...string) *ingest.Log {
	tb.Helper()
	opt.KeepIDs = true
	read, err := ingest.Read(tb.Context(), inputs, opt)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { read.Close() })
	return read
}

func logOf(tb testing.TB, read *ingest.Log) log {
	tb.Helper()
	t := (*table.Table)(read)
	l := log{Origin: t.Origin}
	for c := range t.Select(t.Sources(), 0, 0).Chunks() {
		for row := range c.Len() {
			l.attempts = append(l.attempts, c.Attempt(row))
		}
		l.Duplicates += int64(c.Repeats)
	}
	if err := t.Err(); err != nil {
		tb.Fatal(err)
	}
	return l
}

func read(tb testing.TB, inputs ...string) log {
	tb.Helper()
	l, err := tryRead(tb, ingest.Options{}, inputs...)
	if err != nil {
		tb.Fatal(err)
	}
	return l
}

func tryText(tb testing.TB, opt ingest.Options, text string) (log, error) {
	tb.Helper()
	opt.Stdin = bytes.NewReader([]byte(text))
	return tryRead(tb, opt, "-")
}

func readText(tb testing.TB, text string) log {
	tb.Helper()
	l, err := tryText(tb, ingest.Options{}, text)
	if err != nil {
		tb.Fatal(err)
	}
	return l
}

func writeFile(tb testing.TB, dir, name, content string) string {
	tb.Helper()
	path := filepath.Join(dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		tb.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o666); err != nil {
		tb.Fatal(err)
	}
	return path
}

func contentOf(tb testing.TB, path string) []byte {
	tb.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		tb.Fatal(err)
	}
	return data
}

// totals has the keys of a truth file.
type totals struct {
	Calls     int64 `json:"logical_calls"`
	Attempts  int64 `json:"http_attempts"`
	Throttled int64 `json:"throttled_attempts"`
	Failed    int64 `json:"failed_calls"`
	Input     int64 `json:"input_tokens"`
	Output    int64 `json:"output_tokens"`
	CacheRead int64 `json:"cache_read_tokens"`
}

// totals folds attempts by their call id alone.
func (l log) totals() totals {
	var t totals
	last := map[string]record.Outcome{}
	for _, a := range l.attempts {
		t.Attempts++
		t.Input, t.Output, t.CacheRead = t.Input+a.Usage.Input.Or(0), t.Output+a.Usage.Output.Or(0), t.CacheRead+a.Usage.CacheRead.Or(0)
		if a.Outcome.Refused() {
			t.Throttled++
		}
		before, seen := last[a.CallID]
		if !seen {
			t.Calls++
		} else if before != record.OK {
			t.Failed--
		}
		if a.Outcome != record.OK {
			t.Failed++
		}
		if a.CallID != "" {
			last[a.CallID] = a.Outcome
		}
	}
	return t
}

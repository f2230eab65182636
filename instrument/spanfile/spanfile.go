// Package spanfile is a span exporter for teams with no Collector. It writes OTLP
// JSON Lines, which `ratelog report` and the Collector's otlpjsonfile receiver read.
//
// Each batch is written through to the operating system, so a process that crashes
// loses only the spans that it had not yet exported. A failed write, as on a full
// disk, is reported to OpenTelemetry's error handler and never reaches a call.
package spanfile

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

// Options say when files are rotated and deleted. The zero value is ready to use.
type Options struct {
	// RotateBytes (64 MiB) and RotateAfter (a day) are the size and age at which the
	// current file is compressed and another begun.
	RotateBytes int64
	RotateAfter time.Duration
	// KeepFor (90 days) is how long a file is kept after its last write. KeepBytes
	// (10 GiB) is the most that the folder holds before its oldest compressed files
	// are deleted. A negative value means no bound.
	KeepFor   time.Duration
	KeepBytes int64
}

// An Exporter writes spans to files. It is safe for concurrent use.
type Exporter struct {
	// dir is empty if the exporter has a single file.
	dir     string
	options Options

	mu      sync.Mutex
	encoder encoder
	file    *os.File
	opened  time.Time
	size    int64
	// torn is set while the file may end in part of a line.
	torn   bool
	closed bool
}

var _ sdktrace.SpanExporter = (*Exporter)(nil)

// New returns an exporter that keeps its files in dir, which it creates if need be.
// Several processes may share the folder: each writes files of its own.
func New(dir string, o Options) (*Exporter, error) {
	e := &Exporter{dir: filepath.Clean(dir), options: Options{
		RotateBytes: cmp.Or(max(o.RotateBytes, 0), 64<<20),
		RotateAfter: cmp.Or(max(o.RotateAfter, 0), 24*time.Hour),
		KeepFor:     cmp.Or(o.KeepFor, 90*24*time.Hour),
		KeepBytes:   cmp.Or(o.KeepBytes, 10<<30),
	}}
	// Opening now shows a folder that cannot be written while the caller can still act.
	if err := errors.Join(e.open(), e.prune()); e.file == nil {
		return nil, fmt.Errorf("spanfile: %w", err)
	}
	return e, nil
}

// Append returns an exporter that adds to one file, which it never rotates.
func Append(path string) (*Exporter, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE, fileMode)
	if err != nil {
		return nil, fmt.Errorf("spanfile: %w", err)
	}
	e := &Exporter{file: file}
	if info, err := file.Stat(); err == nil && info.Size() > 0 {
		var last [1]byte
		_, err := file.ReadAt(last[:], info.Size()-1)
		e.torn = err != nil || last[0] != '\n'
	}
	return e, nil
}

const (
	fileMode = 0o640
	prefix   = "spans-"
	plain    = ".jsonl"
	packed   = ".jsonl.zst"
	stamp    = "20060102T150405Z"
)

func (e *Exporter) open() (err error) {
	if err := os.MkdirAll(e.dir, 0o750); err != nil {
		return err
	}
	e.opened, e.size, e.torn = time.Now(), 0, false
	name := prefix + e.opened.UTC().Format(stamp) + "-" + strings.ToLower(rand.Text()[:8]) + plain
	e.file, err = os.OpenFile(filepath.Join(e.dir, name), os.O_WRONLY|os.O_APPEND|os.O_CREATE|os.O_EXCL, fileMode)
	return err
}

// ExportSpans implements [sdktrace.SpanExporter].
func (e *Exporter) ExportSpans(_ context.Context, spans []sdktrace.ReadOnlySpan) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed || len(spans) == 0 {
		return nil
	}
	var rotation error
	if e.dir != "" && e.file != nil && (e.size >= e.options.RotateBytes || time.Since(e.opened) >= e.options.RotateAfter) {
		rotation = e.retire()
	}
	if err := errors.Join(rotation, e.write(spans)); err != nil {
		return fmt.Errorf("spanfile: %w", err)
	}
	return nil
}

func (e *Exporter) write(spans []sdktrace.ReadOnlySpan) error {
	if e.file == nil {
		if err := e.open(); err != nil {
			return fmt.Errorf("%d spans lost: %w", len(spans), err)
		}
	}
	line := e.encoder.line(spans, e.torn)
	n, err := e.file.Write(line)
	if e.size += int64(n); n > 0 {
		e.torn = n < len(line)
	}
	if err != nil {
		return fmt.Errorf("%d spans lost: %w", len(spans), err)
	}
	return nil
}

// retire closes the current file and, in a folder, compresses it and deletes old ones.
func (e *Exporter) retire() error {
	path := e.file.Name()
	err := e.file.Close()
	e.file = nil
	switch {
	case e.dir == "":
		return err
	case e.size == 0:
		return errors.Join(err, os.Remove(path))
	}
	// Pruning first makes room for the compressed copy on a full disk.
	return errors.Join(err, e.prune(), compress(path))
}

// Shutdown implements [sdktrace.SpanExporter]. Later spans are dropped.
func (e *Exporter) Shutdown(context.Context) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed = true; e.file == nil {
		return nil
	}
	if err := e.retire(); err != nil {
		return fmt.Errorf("spanfile: %w", err)
	}
	return nil
}

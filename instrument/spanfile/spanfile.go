// Package spanfile keeps spans in files, for teams with no Collector. It writes OTLP
// JSON Lines, which `ratelog report` and the Collector's otlpjsonfile receiver read.
// [NewClient] is the whole set-up for a service without OpenTelemetry, and
// [NewProcessor] is for one that has a tracer provider.
//
// Each batch is written through to the operating system, so a process that crashes
// loses only the spans that it had not yet exported. A failed write, as on a full
// disk, is reported to OpenTelemetry's error handler and never reaches a call.
// When the current file is moved or deleted, another is begun.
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

	"go.opentelemetry.io/otel"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

// Options say when files are rotated and deleted. The zero value is ready to use.
type Options struct {
	// RotateBytes (64 MiB) and RotateAfter (a day) are the size and age at which the
	// current file is compressed and another begun. The defaults are less where a quarter of KeepBytes or KeepFor is.
	RotateBytes int64
	RotateAfter time.Duration
	// KeepFor (90 days) is how long a file is kept after its last write. KeepBytes
	// (10 GiB) is the most that the folder holds before its oldest compressed files
	// are deleted. A negative value means no bound.
	KeepFor   time.Duration
	KeepBytes int64
}

func (o Options) withDefaults() Options {
	// Files are deleted whole, so each should be a small part of what is kept.
	const filesKept = 4
	o.KeepFor, o.KeepBytes = cmp.Or(o.KeepFor, 90*24*time.Hour), cmp.Or(o.KeepBytes, 10<<30)
	bytes, age := int64(64<<20), 24*time.Hour
	if o.KeepBytes > 0 {
		bytes = min(bytes, o.KeepBytes/filesKept)
	}
	if o.KeepFor > 0 {
		age = min(age, o.KeepFor/filesKept)
	}
	o.RotateBytes, o.RotateAfter = cmp.Or(max(o.RotateBytes, 0), bytes), cmp.Or(max(o.RotateAfter, 0), age)
	return o
}

// An Exporter writes spans to files. It is safe for concurrent use.
type Exporter struct {
	// dir is the folder of rotated files, or else path is the single file.
	dir, path string
	options   Options

	mu      sync.Mutex
	encoder encoder
	file    *os.File
	opened  time.Time
	size    int64
	// torn is set while the file may end in part of a line.
	torn   bool
	closed bool
	// unwritten counts the spans lost since the last write that succeeded.
	unwritten int
}

var _ sdktrace.SpanExporter = (*Exporter)(nil)

// New returns an exporter that keeps its files in dir, which it creates if need be.
// Several processes may share the folder: each writes files of its own.
func New(dir string, o Options) (*Exporter, error) {
	e := &Exporter{dir: filepath.Clean(dir), options: o.withDefaults()}
	// Opening now shows a folder that cannot be written while the caller can still act.
	if err := errors.Join(e.open(), e.prune()); e.file == nil {
		return nil, fmt.Errorf("spanfile: %w", err)
	}
	return e, nil
}

// Append returns an exporter that adds to one file, which it never rotates.
func Append(path string) (*Exporter, error) {
	e := &Exporter{path: path}
	if err := e.open(); err != nil {
		return nil, fmt.Errorf("spanfile: %w", err)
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
	e.opened, e.size, e.torn = time.Now(), 0, false
	path := e.path
	if path == "" {
		path = filepath.Join(e.dir, prefix+e.opened.UTC().Format(stamp)+"-"+strings.ToLower(rand.Text()[:8])+plain)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	e.file, err = os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE, fileMode)
	if err != nil {
		return err
	}
	if info, err := e.file.Stat(); err == nil && info.Size() > 0 {
		var last [1]byte
		_, err := e.file.ReadAt(last[:], info.Size()-1)
		e.torn = err != nil || last[0] != '\n'
	}
	return nil
}

// moved reports whether the current file is no longer at its path.
func (e *Exporter) moved() bool {
	atPath, err := os.Stat(e.file.Name())
	current, _ := e.file.Stat()
	return !errors.Is(err, os.ErrPermission) && !os.SameFile(atPath, current)
}

// ExportSpans implements [sdktrace.SpanExporter].
func (e *Exporter) ExportSpans(_ context.Context, spans []sdktrace.ReadOnlySpan) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if len(spans) == 0 {
		return nil
	}
	var rotation error
	if e.file != nil && (e.moved() || e.due()) {
		rotation = e.retire()
	}
	err := e.write(spans)
	if err == nil && e.moved() { // during the write; a report counts a span once, wherever it is repeated
		rotation, err = errors.Join(rotation, e.retire()), e.write(spans)
	}
	if err != nil {
		e.unwritten += len(spans)
		return fmt.Errorf("spanfile: %d spans lost: %w", len(spans), errors.Join(err, rotation))
	}
	e.unwritten = 0
	if rotation != nil { // an error from here would be taken for the loss of the batch
		otel.Handle(fmt.Errorf("spanfile: %w", rotation))
	}
	return nil
}

func (e *Exporter) due() bool {
	return e.dir != "" && e.size > 0 && (e.size >= e.options.RotateBytes || time.Since(e.opened) >= e.options.RotateAfter)
}

func (e *Exporter) write(spans []sdktrace.ReadOnlySpan) error {
	if e.closed {
		return errors.New("the exporter has been shut down")
	}
	if e.file == nil {
		if err := e.open(); err != nil {
			return err
		}
	}
	line := e.encoder.line(spans, e.torn)
	n, err := e.file.Write(line)
	e.size += int64(n)
	if n > 0 {
		e.torn = n < len(line)
	}
	return err
}

// retire closes the current file and, in a folder, compresses it and deletes old ones.
func (e *Exporter) retire() error {
	path, moved := e.file.Name(), e.moved()
	err := e.file.Close()
	e.file = nil
	switch {
	case e.dir == "" || moved:
		return err
	case e.size == 0:
		return errors.Join(err, os.Remove(path))
	}
	// Pruning first makes room for the compressed copy on a full disk.
	return errors.Join(err, e.prune(), compress(path))
}

// Shutdown implements [sdktrace.SpanExporter]. It fails if the last spans could not be
// written, since the SDK's batcher passes on no error of its last export.
func (e *Exporter) Shutdown(context.Context) (err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.unwritten > 0 {
		err = fmt.Errorf("the last %d spans could not be written", e.unwritten)
	}
	if e.file != nil {
		err = errors.Join(err, e.retire())
	}
	e.closed, e.unwritten = true, 0
	if err != nil {
		return fmt.Errorf("spanfile: %w", err)
	}
	return nil
}

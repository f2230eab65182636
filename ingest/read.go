// Package ingest reads traces and call logs into a [Log] of attempts, and writes
// a Log as a call log. It tells every format by its content, decodes in
// parallel, and counts what it has to leave out.
package ingest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ratelog/ratelog/ingest/internal/flat"
	"github.com/ratelog/ratelog/ingest/internal/tree"
	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/table"
)

// Options say how to read. The zero value works.
type Options struct {
	// Columns maps our name for a call log's column to the file's name for it.
	Columns map[string]string
	// TimeUnit is that of times which count from the log's start.
	TimeUnit time.Duration
	// Provider and Model are for records that lack them.
	Provider, Model string
	// Zone is that of times written without one. Nil is UTC.
	Zone *time.Location
	// Since and Until let Read pass over data outside a period. It may still read it.
	Since, Until time.Time
	// Stdin is the input named "-".
	Stdin io.Reader
	// FS, if set, holds the inputs in place of the operating system's files.
	FS fs.FS
	// Getenv looks up a database's credentials.
	Getenv func(string) string
	// Memory is how many bytes the log and an analysis of it may hold before they
	// use a temporary file. Zero means DefaultMemory.
	Memory int64
	// KeepIDs keeps the text of every identifier, which only Write needs.
	KeepIDs bool
	// Progress is told how many bytes have been read, and of how many, or 0 if
	// that is unknown. It is called from one goroutine at a time.
	Progress func(done, total int64)
}

// CheckColumns reports an error if a key of Options.Columns is not a column of a call log.
func CheckColumns(columns map[string]string) error {
	names := flat.Names()
	for _, ours := range slices.Sorted(maps.Keys(columns)) {
		switch theirs := columns[ours]; {
		case !slices.Contains(names, ours) && slices.Contains(names, theirs):
			return fmt.Errorf("unknown column %q; ratelog's name comes first, as in %s=%s", ours, theirs, ours)
		case !slices.Contains(names, ours):
			return fmt.Errorf("unknown column %q; a call log has %s", ours, strings.Join(names, ", "))
		case strings.TrimSpace(theirs) == "":
			return fmt.Errorf("column %s needs the name that the file has for it", ours)
		}
	}
	return nil
}

// A run is one call of Read.
type run struct {
	Options
	table  *table.Table
	schema *flat.Schema
	spans  *tree.Store
	inputs []*input

	progress    sync.Mutex
	done, total int64
}

// Read returns the attempts in the inputs as a log, which the caller closes. An
// input is a file, a folder, "-" or a ClickHouse URL. A bad record is skipped and
// counted. An unreadable file is an error, and so are inputs with no LLM call.
func Read(ctx context.Context, inputs []string, opt Options) (*Log, error) {
	if err := CheckColumns(opt.Columns); err != nil {
		return nil, err
	}
	t := table.New(table.Options{Memory: opt.Memory, KeepText: opt.KeepIDs})
	r := &run{Options: opt, table: t, schema: flat.NewSchema(opt.Columns), spans: tree.NewStore(t.WorkingMemory())}
	if err := errors.Join(r.fill(ctx, inputs), r.spans.Close()); err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return (*Log)(t), nil
}

func (r *run) fill(ctx context.Context, inputs []string) error {
	if err := r.list(inputs); err != nil {
		return err
	}
	if err := r.readAll(ctx); err != nil {
		return err
	}
	if err := r.checkInputs(); err != nil {
		return err
	}
	counted, err := r.spans.Resolve(ctx, r.table, r.defaults())
	if err != nil {
		return err
	}
	r.table.Origin = r.describe(counted)
	if r.table.Len() == 0 {
		return r.noCalls()
	}
	return r.table.Finish(ctx)
}

func (r *run) defaults() record.Source { return record.Source{Provider: r.Provider, Model: r.Model} }

func (r *run) advance(bytes int64) {
	if r.Progress == nil {
		return
	}
	r.progress.Lock()
	defer r.progress.Unlock()
	r.done += bytes
	r.Progress(r.done, r.total)
}

// Package ingest reads traces and call logs into a [Log] of attempts, and writes
// a Log as a call log. It tells every format by its content, decodes in
// parallel, and counts what it has to leave out.
package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ratelog/ratelog/ingest/internal/flat"
	"github.com/ratelog/ratelog/ingest/internal/scalar"
	"github.com/ratelog/ratelog/ingest/internal/tree"
	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/table"
)

// Options say how to read. The zero value works.
type Options struct {
	// Columns maps our name for a call log's column to the file's name for it, or to "-" if it has none.
	Columns map[string]string
	// TimeUnit is that of times which count from the log's start.
	TimeUnit time.Duration
	// DateOrder is "mdy", "dmy" or "ymd", for dates in numbers whose order no row settles.
	DateOrder string
	// Provider and Model are for records that lack them.
	Provider, Model string
	// Zone is that of times written without one. Nil is UTC.
	Zone *time.Location
	// Since and Until let Read pass over data outside a period. It may still read it.
	// Without Until, Last counts back from the newest data.
	Since, Until time.Time
	Last         time.Duration
	// Stdin is the input named "-".
	Stdin io.Reader
	// FS, if set, holds the inputs in place of the operating system's files.
	FS fs.FS
	// Getenv looks up the address and credentials of a database or a bucket. Nil is the process's own environment.
	Getenv func(string) string
	// Memory is how many bytes the log and an analysis of it may hold before they
	// use a temporary file. Zero means DefaultMemory.
	Memory int64
	// KeepIDs keeps the text of every identifier, which Write needs. Without it a database
	// sends neither the id of an attempt's parent nor the request id of one that was served.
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
	// seen gives the first input of each full name.
	seen  map[string]*input
	stdin *rereadable
	// dateOrder is that of every input, and dateOrders those that an earlier run found.
	dateOrder  scalar.DateOrders
	dateOrders dateOrders
	// narrowed is set if partitions outside the period were not listed.
	narrowed bool
	closers  []io.Closer

	progress    sync.Mutex
	done, total int64
}

// Read returns the attempts in the inputs as a log, which the caller closes. An
// input is a file, a folder, an archive, "-", or the URL of a bucket or a ClickHouse table.
// A bad record is skipped and counted. An unreadable file is an error, and so are
// inputs with no LLM call.
func Read(ctx context.Context, inputs []string, opt Options) (*Log, error) {
	if err := CheckColumns(opt.Columns); err != nil {
		return nil, err
	}
	order, err := scalar.ParseOrder(opt.DateOrder)
	if err != nil {
		return nil, err
	}
	if opt.Getenv == nil {
		opt.Getenv = os.Getenv
	}
	stdin := &rereadable{reader: opt.Stdin}
	for settled := dateOrders(nil); ; {
		t := table.New(table.Options{Memory: opt.Memory, KeepText: opt.KeepIDs})
		r := &run{
			Options: opt, table: t, schema: flat.NewSchema(opt.Columns), spans: tree.NewStore(t.WorkingMemory()),
			seen: map[string]*input{}, stdin: stdin, dateOrder: order, dateOrders: settled,
		}
		settled, err = r.fill(ctx, inputs)
		err = errors.Join(err, r.spans.Close())
		if err == nil && settled == nil {
			return (*Log)(t), nil
		}
		if err = errors.Join(err, t.Close()); err != nil {
			return nil, err
		}
	}
}

// fill reads the inputs into the table, or returns the orders of dates with which they must be read again.
func (r *run) fill(ctx context.Context, inputs []string) (dateOrders, error) {
	if err := r.readRounds(ctx, inputs); err != nil {
		return nil, err
	}
	orders, err := r.settleDates()
	switch {
	case err != nil:
		return nil, err
	case orders != nil && r.dateOrders != nil:
		return nil, errors.New("the inputs changed while they were being read; run again")
	case orders != nil:
		return orders, nil
	}
	return nil, r.finish(ctx)
}

// readRounds reads the inputs, and then the members of those that are archives.
func (r *run) readRounds(ctx context.Context, names []string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer func() { closeAll(r.closers) }()
	err := r.list(ctx, names)
	for done := 0; err == nil && done < len(r.inputs); {
		if len(r.inputs) > maxInputs {
			return errTooMany
		}
		round := r.inputs[done:]
		done, err = len(r.inputs), r.readAll(ctx, round)
		if ctx.Err() != nil {
			break // workers may still be at the inputs
		}
		for _, in := range round {
			r.closers = append(r.closers, in.kept...)
			for _, member := range in.members {
				r.add(member)
			}
		}
	}
	return cmp.Or(err, context.Cause(ctx))
}

func (r *run) finish(ctx context.Context) error {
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
	var all flat.Tally
	var withResponses []int32
	for _, in := range r.inputs {
		all.Add(&flat.Tally{Unstated: in.unstated(), RepeatsResponses: in.tally.RepeatsResponses})
		if in.tally.HasResponses {
			withResponses = append(withResponses, int32(in.index))
		}
	}
	r.table.NoteUnstated(all.Unstated)
	if err := r.table.Finish(ctx); err != nil {
		return err
	}
	if all.RepeatsResponses || r.table.InputsOverlap(withResponses) {
		r.table.Origin.Duplicates += r.table.JoinResponses(ctx)
	}
	return cmp.Or(r.table.Err(), context.Cause(ctx))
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

// Package table holds a log's attempts between reading and analysis. Readers
// add batches from any goroutine and in any order; the analysis reads them back
// in order of time. Rows are packed to the width that their values need, and go
// to a temporary file once they pass a memory budget.
package table

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/ratelog/ratelog/ingest/origin"
	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/spool"
)

// DefaultMemory is the default of Options.Memory, in bytes.
const DefaultMemory = 250e6

// workingShare is the part of the memory that is left for what is made on the way
// to the table and from it: spans while they are read, and calls while they are analysed.
const workingShare = 0.4

// The most distinct sources and label sets that a table takes.
const (
	MaxSources = 100_000
	MaxLabels  = 2_000_000
)

// Options configure a table. The zero value works.
type Options struct {
	// Memory is the budget for the table and for work on it. Zero means DefaultMemory.
	Memory int64
	// KeepText keeps every identifier's text in its row, for Row.Attempt.
	// Otherwise only Names can recover some.
	KeepText bool
}

// A Table is a set of attempts. Adding is safe for concurrent use, and so is
// reading once the adding is over.
type Table struct {
	// Origin is filled in by the reader.
	Origin origin.Origin

	keepText bool
	working  int64
	spool    *spool.Spool

	mu          sync.Mutex
	sources     interner[record.Source]
	labels      interner[record.Labels]
	runs        map[SourceID][]run
	names       []spool.Block
	rows        int64
	first, last int64
}

// New returns an empty table, which the caller must close.
func New(opt Options) *Table {
	memory := cmp.Or(opt.Memory, DefaultMemory)
	working := int64(float64(memory) * workingShare)
	return &Table{
		keepText: opt.KeepText,
		working:  working,
		spool:    spool.New(memory - working),
		sources:  newInterner[record.Source](),
		labels:   newInterner[record.Labels](),
		runs:     map[SourceID][]run{},
		first:    math.MaxInt64,
		last:     math.MinInt64,
	}
}

// Close removes the table's temporary file.
func (t *Table) Close() error { return t.spool.Close() }

// WorkingMemory returns the bytes that work on the table may hold.
func (t *Table) WorkingMemory() int64 { return t.working }

// KeepsText reports whether every identifier's text is kept.
func (t *Table) KeepsText() bool { return t.keepText }

// Len returns the number of rows added, duplicates included.
func (t *Table) Len() int64 { return t.rows }

// Span returns the times of the first and the last row, in Unix nanoseconds.
func (t *Table) Span() (first, last int64) { return t.first, t.last }

// InternSource returns the id of a source. It takes a lock, so callers cache the result.
func (t *Table) InternSource(s record.Source) (SourceID, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	id, ok := t.sources.intern(s, MaxSources)
	if !ok {
		return 0, fmt.Errorf("more than %d combinations of provider, model, account, region and deployment; check that those fields do not hold ids", MaxSources)
	}
	return SourceID(id), nil
}

// InternLabels returns the id of a label set. It takes a lock, so callers cache the result.
func (t *Table) InternLabels(l record.Labels) (LabelsID, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	id, ok := t.labels.intern(l, MaxLabels)
	if !ok {
		return 0, fmt.Errorf("more than %d combinations of service, route and tenant; check that those fields do not hold ids", MaxLabels)
	}
	return LabelsID(id), nil
}

// Source returns what an id stands for.
func (t *Table) Source(id SourceID) record.Source { return t.sources.values[id] }

// Labels returns what an id stands for.
func (t *Table) Labels(id LabelsID) record.Labels { return t.labels.values[id] }

// Sources returns the sources that have rows, in order of name. Ids themselves
// depend on which reader came first, and must not decide any order.
func (t *Table) Sources() []SourceID {
	ids := make([]SourceID, 0, len(t.runs))
	for id := range t.runs {
		ids = append(ids, id)
	}
	slices.SortFunc(ids, func(i, j SourceID) int {
		a, b := t.Source(i), t.Source(j)
		return cmp.Or(cmp.Compare(a.Provider, b.Provider), cmp.Compare(a.Model, b.Model), cmp.Compare(a.Account, b.Account),
			cmp.Compare(a.Region, b.Region), cmp.Compare(a.Deployment, b.Deployment))
	})
	return ids
}

// Count returns the number of rows from a source.
func (t *Table) Count(id SourceID) (rows int64) {
	for _, r := range t.runs[id] {
		rows += int64(r.rows)
	}
	return rows
}

type interner[T comparable] struct {
	ids    map[T]int32
	values []T
}

func newInterner[T comparable]() interner[T] {
	var zero T
	return interner[T]{ids: map[T]int32{zero: 0}, values: []T{zero}}
}

func (in *interner[T]) intern(v T, most int) (int32, bool) {
	id, ok := in.ids[v]
	if !ok {
		if len(in.values) > most {
			return 0, false
		}
		id = int32(len(in.values))
		in.ids[v], in.values = id, append(in.values, v)
	}
	return id, true
}

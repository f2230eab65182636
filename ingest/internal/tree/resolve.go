package tree

import (
	"cmp"
	"context"
	"math/bits"
	"runtime"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/ratelog/ratelog/ingest/internal/dialect"
	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/spool"
	"github.com/ratelog/ratelog/internal/table"
)

const (
	// groupBytes is the least that is resolved at a time. Small parts are joined,
	// since the table merges few long runs faster than many short ones.
	groupBytes = 1 << 20
	// loadedBytes is about how much all goroutines together may have loaded.
	loadedBytes = 512 << 20
)

// A Result counts what the spans came to.
type Result struct {
	Dialects dialect.Set
	// Duplicates counts the attempts that were there more than once.
	Duplicates int64
	// Others counts the spans that gave no attempt.
	Others int64
	// Strays counts the HTTP requests to a model that were left out because no LLM
	// span is above them, and StraysFailed those of them that failed.
	Strays, StraysFailed int64
	// OnlyHTTP is set if such requests were counted, for want of anything better.
	OnlyHTTP bool
}

// Resolve adds the attempts in the store to a table. Defaults gives the provider
// and model of those that lack them.
func (s *Store) Resolve(ctx context.Context, into *table.Table, defaults record.Source) (Result, error) {
	groups, largest := s.groups()
	total := Result{OnlyHTTP: s.census.Calls == 0 && into.Len() == 0}
	resolvers := make([]*resolver, min(len(groups), runtime.GOMAXPROCS(0), loadedBytes/(largest+1)+1))
	var next atomic.Int64
	g, ctx := errgroup.WithContext(ctx)
	for i := range resolvers {
		r := &resolver{store: s, data: make([]byte, 0, largest), batch: into.NewBatch(), names: newNames(defaults)}
		r.OnlyHTTP, resolvers[i] = total.OnlyHTTP, r
		g.Go(func() error {
			for i := int(next.Add(1)) - 1; i < len(groups); i = int(next.Add(1)) - 1 {
				r.batch.Order = 1<<63 | uint64(i)<<32
				if err := cmp.Or(ctx.Err(), r.group(groups[i])); err != nil {
					return err
				}
			}
			return nil
		})
	}
	err := g.Wait()
	for _, r := range resolvers {
		total.Dialects |= r.Dialects
		total.Duplicates, total.Others = total.Duplicates+r.Duplicates, total.Others+r.Others
		total.Strays, total.StraysFailed = total.Strays+r.Strays, total.StraysFailed+r.StraysFailed
	}
	return total, err
}

func (s *Store) groups() (groups [][]spool.Block, largest int) {
	size := groupBytes
	for _, blocks := range s.blocks {
		if len(blocks) == 0 {
			continue
		}
		if size >= groupBytes {
			groups, size = append(groups, nil), 0
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], blocks...)
		for _, b := range blocks {
			size += b.Len()
		}
		largest = max(largest, size)
	}
	return groups, largest
}

// A resolver turns traces into rows. It belongs to one goroutine.
type resolver struct {
	Result
	store *Store
	batch *table.Batch
	names names
	err   error

	// The group at hand. Its entries are copied side by side, where they are in the processor's cache.
	data, fromDisk []byte
	places         []place
	traces         []trace
	slots          []int32

	// The trace at hand.
	entries      []entry
	nodes        []node
	order, stack []int32
	inner, outer dialect.Record
	owner        dialect.Record
}

// A place locates a stored entry, and links it to the one before it in its trace.
type place struct {
	offset   int
	previous int32
}

// A trace is the list of places that ends at last.
type trace struct {
	id    uint64
	start int64
	last  int32
}

// group resolves the traces in some blocks, earliest first.
func (r *resolver) group(blocks []spool.Block) error {
	if err := r.load(blocks); err != nil {
		return err
	}
	r.gather()
	slices.SortFunc(r.traces, func(a, b trace) int {
		if a.start != b.start {
			return cmp.Compare(a.start, b.start)
		}
		return cmp.Compare(a.id, b.id)
	})
	for _, t := range r.traces {
		r.entries = r.entries[:0]
		for at := t.last; at != none; at = r.places[at].previous {
			r.entries = append(r.entries, r.entryAt(r.places[at]))
		}
		r.link(r.entries)
		r.count()
		if r.err != nil {
			return r.err
		}
	}
	clear(blocks) // lets their memory go
	return r.batch.Flush()
}

func (r *resolver) entryAt(p place) entry {
	e := entry(r.data[p.offset:])
	return e[:e.u32(sizeAt)]
}

func (r *resolver) load(blocks []spool.Block) error {
	r.data, r.places = r.data[:0], r.places[:0]
	for _, block := range blocks {
		at := len(r.data)
		r.data = append(r.data, r.store.spool.Get(block, &r.fromDisk)...)
		for ; at < len(r.data); at += int(entry(r.data[at:]).u32(sizeAt)) {
			r.places = append(r.places, place{at, none})
		}
	}
	return r.store.spool.Err()
}

// gather links the places by trace. A trace's id is a hash, so it indexes a table as it is.
func (r *resolver) gather() {
	size := 2 << bits.Len(uint(len(r.places)))
	r.traces, r.slots = r.traces[:0], slices.Grow(r.slots[:0], size)[:size]
	clear(r.slots)
	for i := range r.places {
		e := r.entryAt(r.places[i])
		id := e.u64(traceAt)
		at := int(id>>8) & (size - 1)
		for r.slots[at] != 0 && r.traces[r.slots[at]-1].id != id {
			at = (at + 1) & (size - 1)
		}
		if r.slots[at] == 0 {
			r.traces = append(r.traces, trace{id: id, last: none})
			r.slots[at] = int32(len(r.traces))
		}
		t := &r.traces[r.slots[at]-1]
		r.places[i].previous, t.last, t.start = t.last, int32(i), max(t.start, e.start())
	}
}

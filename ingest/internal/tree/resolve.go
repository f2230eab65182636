package tree

import (
	"cmp"
	"context"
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
	groupBytes = 4 << 20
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
		r := &resolver{store: s, batch: into.NewBatch(), defaults: defaults, sources: map[rawSource]record.Source{}}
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
	store    *Store
	batch    *table.Batch
	defaults record.Source
	sources  map[rawSource]record.Source
	err      error

	loaded [][]byte // buffers for the blocks on disk
	keyed  []keyedEntry
	traces []traceRange

	// The trace at hand.
	nodes        []node
	order, stack []int32
	inner, outer dialect.Record
	owner        dialect.Record
}

type keyedEntry struct {
	trace uint64
	entry entry
}

type traceRange struct {
	start    int64
	from, to int
}

// group resolves the traces in some blocks, earliest first.
func (r *resolver) group(blocks []spool.Block) error {
	r.keyed, r.traces = r.keyed[:0], r.traces[:0]
	for i, block := range blocks {
		if i == len(r.loaded) {
			r.loaded = append(r.loaded, nil)
		}
		data, err := r.store.spool.Get(block, &r.loaded[i])
		if err != nil {
			return err
		}
		for len(data) > 0 {
			e := entry(data[:entry(data).u32(sizeAt)])
			r.keyed, data = append(r.keyed, keyedEntry{e.u64(traceAt), e}), data[len(e):]
		}
	}
	slices.SortFunc(r.keyed, func(a, b keyedEntry) int { return cmp.Compare(a.trace, b.trace) })
	for from, to := 0, 0; from < len(r.keyed); from = to {
		start := int64(0)
		for ; to < len(r.keyed) && r.keyed[to].trace == r.keyed[from].trace; to++ {
			start = max(start, r.keyed[to].entry.start())
		}
		r.traces = append(r.traces, traceRange{start, from, to})
	}
	slices.SortFunc(r.traces, func(a, b traceRange) int { return cmp.Or(cmp.Compare(a.start, b.start), a.from-b.from) })
	for _, t := range r.traces {
		r.link(r.keyed[t.from:t.to])
		if r.count(); r.err != nil {
			return r.err
		}
	}
	clear(blocks) // lets their memory go
	clear(r.keyed)
	return r.batch.Flush()
}

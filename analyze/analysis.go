package analyze

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/ratelog/ratelog/analyze/findings"

	"github.com/ratelog/ratelog/internal/spool"
	"github.com/ratelog/ratelog/internal/table"
)

// An analysis is what the pools of one run share.
type analysis struct {
	Options
	ctx   context.Context
	table *table.Table
	store *store
	// since and until bound the period, in Unix nanoseconds; 0 is no bound.
	since, until int64
	// first and last are the ends of the data within the period.
	first, last int64

	mu sync.Mutex
	// done counts the attempts read, of toRead.
	done, toRead int64
	// unnamed are the places in the result that wait for an id's text.
	unnamed map[table.ID][]*string
}

func newAnalysis(ctx context.Context, t *table.Table, opt Options) *analysis {
	a := &analysis{Options: opt.withDefaults(), ctx: ctx, table: t, unnamed: map[table.ID][]*string{}}
	a.store = &store{Spool: spool.New(t.WorkingMemory())}
	a.first, a.last = t.Span()
	if !opt.Until.IsZero() {
		a.until = table.TimeCell(opt.Until)
		a.last = min(a.last, a.until-1)
	}
	if start := opt.Start(time.Unix(0, a.last)); !start.IsZero() {
		a.since = table.TimeCell(start)
		a.first = max(a.first, a.since)
	}
	return a
}

func (a *analysis) selection(sources []table.SourceID) table.Selection {
	return table.Selection{Sources: sources, Since: a.since, Until: a.until}
}

func (a *analysis) time(ns int64) time.Time {
	if ns == table.TimeCell(time.Unix(0, 0)) {
		ns = 0
	}
	return time.Unix(0, ns).In(a.Zone)
}

// An extent is what is kept of a pool for the result as a whole.
type extent struct {
	first, last int64
	duplicates  int64
	// hours counts calls by hour since 1970.
	hours map[int64]int64
}

func (e *extent) add(p *pool) {
	if e.hours == nil {
		*e = extent{first: p.first, last: p.last, hours: map[int64]int64{}}
	}
	e.first, e.last = min(e.first, p.first), max(e.last, p.last)
	e.duplicates += p.duplicates
	for i := range p.minutes.list {
		e.hours[floorDiv(p.minutes.list[i].index, 60)] += int64(p.minutes.list[i].calls)
	}
}

// eachPool reads every selected pool that has attempts in the period, and hands
// it to use. Pools are read side by side, largest first.
func (a *analysis) eachPool(use func(*pool)) (Period, Coverage, error) {
	groups, err := a.groups()
	if err != nil {
		return Period{}, Coverage{}, err
	}
	slices.SortStableFunc(groups, func(g, h *group) int { return cmp.Compare(h.rows, g.rows) })
	for _, g := range groups {
		a.toRead += g.rows
	}
	defer func() { a.advance(a.toRead) }()
	var all extent
	inParallel(len(groups), func(i int) {
		p := a.read(groups[i], nil)
		defer p.release()
		if p.totals.Attempts == 0 || a.store.failure() != nil {
			return
		}
		use(p)
		a.mu.Lock()
		defer a.mu.Unlock()
		all.add(p)
	})
	if err := a.store.failure(); err != nil {
		return Period{}, Coverage{}, err
	}
	if all.hours == nil {
		return Period{}, Coverage{}, a.errNoCalls()
	}
	return Period{Start: a.time(all.first), End: a.time(all.last), Zone: a.Zone.String()}, a.coverage(&all), a.fillNames()
}

func (a *analysis) advance(attempts int64) {
	if a.Progress == nil || a.toRead == 0 {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.done = min(a.done+attempts, a.toRead)
	a.Progress(a.done, a.toRead)
}

func (a *analysis) errNoCalls() error {
	if a.table.Len() == 0 {
		return errors.New("no LLM calls in the input")
	}
	first, last := a.table.Span()
	return fmt.Errorf("no LLM calls in the chosen period; the input runs from %s to %s",
		a.time(first).Format(time.RFC3339), a.time(last).Format(time.RFC3339))
}

// inParallel runs jobs 0 to n-1, starting them in that order, on every core.
func inParallel(n int, job func(i int)) {
	var next atomic.Int64
	work := func() {
		for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
			job(i)
		}
	}
	var wg sync.WaitGroup
	for range min(n, runtime.GOMAXPROCS(0)) - 1 {
		wg.Go(work)
	}
	work()
	wg.Wait()
}

// nameLater has fillNames write an id's text to that place.
func (a *analysis) nameLater(id table.ID, place *string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.unnamed[id] = append(a.unnamed[id], place)
}

func (a *analysis) fillNames() error {
	names, err := a.table.Names(slices.Collect(maps.Keys(a.unnamed)))
	for id, places := range a.unnamed {
		for _, place := range places {
			*place = names[id]
		}
	}
	return err
}

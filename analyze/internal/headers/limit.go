package headers

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sort"

	"github.com/ratelog/ratelog/analyze/findings"
	"github.com/ratelog/ratelog/analyze/internal/attempts"
	"github.com/ratelog/ratelog/analyze/internal/timeline"
	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/table"
)

// A Limit is one budget's limit through a log. The zero value is unknown.
type Limit struct {
	// Changes lists each limit from when it was first seen. The first also stands for the time before.
	Changes []Change
	basis   findings.Basis
	// Range goes with an inferred limit.
	Range *findings.Range
	// Mixed lists some of the stated limits if they interleave, as two accounts' do. There are then no Changes.
	Mixed []int64
}

// A Change is a limit and when it was first seen.
type Change struct{ From, Limit int64 }

// Constant returns a limit that holds throughout.
func Constant(limit int64, basis findings.Basis) Limit {
	return Limit{Changes: []Change{{math.MinInt64, limit}}, basis: basis}
}

func configured(limit int64) Limit {
	if limit <= 0 {
		return Limit{}
	}
	return Constant(limit, findings.Configured)
}

// Known reports whether there is a limit to hold traffic against.
func (l *Limit) Known() bool { return len(l.Changes) > 0 }

// Shown reports whether anything shows that the budget has a limit.
func (l *Limit) Shown() bool { return l.Known() || l.Mixed != nil }

// Basis says how the limit is known.
func (l *Limit) Basis() findings.Basis { return cmp.Or(l.basis, findings.Unknown) }

// Latest returns the last limit, or -1.
func (l *Limit) Latest() int64 { return l.At(math.MaxInt64) }

// At returns the limit in force at that time, or -1.
func (l *Limit) At(when int64) int64 {
	switch n := len(l.Changes); {
	case n == 0:
		return -1
	case l.Changes[n-1].From <= when:
		return l.Changes[n-1].Limit
	}
	return l.Changes[max(sort.Search(len(l.Changes), func(i int) bool { return l.Changes[i].From > when })-1, 0)].Limit
}

// Limits holds a limit for each metered budget.
type Limits [record.NumMetered]Limit

// MixedAccounts reports whether the stated limits of any budget interleave.
func (l *Limits) MixedAccounts() bool {
	return slices.ContainsFunc(l[:], func(l Limit) bool { return l.Mixed != nil })
}

// A limitReader follows the limits that responses state for one budget.
type limitReader struct {
	budget record.Budget
	// current is the latest stated limit, or else the configured one, or -1.
	current int64
	runs    []limitRun
	// inHeaders is false while only the text of refusals has stated a limit.
	inHeaders bool
	inForce   []int64
}

// A limitRun is consecutive readings of one limit.
type limitRun struct {
	Change
	until, readings int64
}

// mostRuns is how many changes are followed before the limits count as mixed.
const mostRuns = 10_000

func newLimitReader(b record.Budget, configured int64) limitReader {
	return limitReader{budget: b, current: cmp.Or(configured, -1)}
}

// read returns the limit at each attempt, as far as was known by then, or -1. It is valid until the next call.
func (r *limitReader) read(batch *attempts.Batch) []int64 {
	cells, times := batch.Column(table.Limit(r.budget)), batch.Column(table.Time)
	r.inForce = slices.Grow(r.inForce[:0], len(cells))[:len(cells)]
	for start := 0; start < len(cells); {
		cell, end := cells[start], start
		if cell != 0 {
			r.current = cell - 1
		}
		for current := r.current; end < len(cells) && cells[end] == cell; end++ {
			r.inForce[end] = current
		}
		if cell != 0 {
			r.extend(times[start], times[end-1], int64(end-start))
		}
		for row := start; cell != 0 && !r.inHeaders && row < end; row++ {
			// The text of a refusal gives a limit too, with what was requested or with no remainder.
			likeText := batch.Column(table.Requested)[row] != 0 || batch.Column(table.Remaining(r.budget))[row] == 0
			r.inHeaders = !batch.Outcomes()[row].Refused() || !likeText
		}
		start = end
	}
	return r.inForce
}

func (r *limitReader) extend(from, until, readings int64) {
	if n := len(r.runs); n == 0 || r.runs[n-1].Limit != r.current && n < mostRuns {
		r.runs = append(r.runs, limitRun{Change: Change{from, r.current}})
	}
	last := &r.runs[len(r.runs)-1]
	last.until, last.readings = until, last.readings+readings
}

const (
	// flicker is how long calls in flight can go on stating the old limit after a change.
	flicker = 5 * timeline.Minute
	// A run shorter than briefRun, or of no more than fewReadings, is no real change of limit.
	briefRun    = 10 * timeline.Minute
	fewReadings = 5
	// mostMixed is how many interleaved limits are listed.
	mostMixed = 10
)

// settle returns the stated limit. There must be a run.
func (r *limitReader) settle() Limit {
	if mixed := r.mixed(); mixed != nil {
		return Limit{Mixed: mixed}
	}
	l := Limit{basis: findings.Stated}
	if r.inHeaders {
		l.basis = findings.Headers
	}
	for i, s := range r.runs {
		n := len(l.Changes)
		same := n > 0 && l.Changes[n-1].Limit == s.Limit
		flickers := n >= 2 && l.Changes[n-2].Limit == s.Limit && i+1 < len(r.runs) && r.runs[i+1].From-l.Changes[n-1].From < flicker
		if !same && !flickers {
			l.Changes = append(l.Changes, s.Change)
		}
	}
	return l
}

// mixed tells two accounts' limits, which keep coming back, from a changed limit.
func (r *limitReader) mixed() []int64 {
	var returns []int64
	seen := map[int64]bool{r.runs[0].Limit: true}
	for i, s := range r.runs[1:] {
		between := r.runs[i]
		if seen[s.Limit] && (between.until-between.From < briefRun || between.readings <= fewReadings) {
			returns = append(returns, s.From)
		}
		seen[s.Limit] = true
	}
	// In a log of a few minutes, a third of its length has to do.
	long := min(flicker, (r.runs[len(r.runs)-1].until-r.runs[0].From)/3)
	if n := len(returns); len(r.runs) < mostRuns && (n < 2 || returns[n-1]-returns[0] < long) {
		return nil
	}
	return slices.Sorted(maps.Keys(seen))[:min(len(seen), mostMixed)]
}

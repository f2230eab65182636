// Package headers reads what a provider's responses state about a pool. From its
// attempts and the provider's rule it gives each budget's limits over time, the
// rule as the remainders show it, and what else drained each bucket.
//
// It comes before the calls, since the size and the cause of a refused call
// follow from the limits and the rule.
package headers

import (
	"context"
	"math"

	"github.com/ratelog/ratelog/analyze/internal/attempts"
	"github.com/ratelog/ratelog/analyze/internal/stats"
	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/bucket"
	"github.com/ratelog/ratelog/internal/provider"
	"github.com/ratelog/ratelog/internal/table"
)

// Stated is what the responses and the user state about a pool.
type Stated struct {
	// Terms hold the rule, changed where the headers show another.
	Terms  provider.Terms
	Limits Limits
	// Readings are nil for a budget of which no response says anything.
	Readings [record.NumMetered]*Readings
}

// Readings is what the remainders of one budget show.
type Readings struct {
	Rounding provider.Rounding
	// Empty counts those that show next to nothing left.
	Empty int64
	// Drain is nil unless the budget is a token bucket whose remainders can be followed.
	Drain *Drain
}

// EmptyReadings returns how often the headers show next to nothing left, for the budget where that is most often.
func (s *Stated) EmptyReadings() (most int64) {
	for _, r := range s.Readings {
		if r != nil {
			most = max(most, r.Empty)
		}
	}
	return most
}

// Read reads a pool's headers. Where they show that a budget is metered otherwise
// than the rule says, it reads them again under the meter that they show.
func Read(ctx context.Context, pool *attempts.Pool, terms provider.Terms) *Stated {
	stated, doubts := read(ctx, pool, terms)
	changed := false
	for _, d := range doubts {
		if shown, ok := d.bestMeter(ctx, pool); ok && !terms.SetsMeter(shown.Budget) {
			terms, changed = terms.Shown("headers", shown), true
		}
	}
	if changed {
		stated, _ = read(ctx, pool, terms)
	}
	return stated
}

// ReadUnder is Read under a rule that is settled.
func ReadUnder(ctx context.Context, pool *attempts.Pool, terms provider.Terms) *Stated {
	stated, _ := read(ctx, pool, terms)
	return stated
}

func read(ctx context.Context, pool *attempts.Pool, terms provider.Terms) (*Stated, []*doubt) {
	s := &Stated{Terms: terms}
	var readers []*reader
	shared := new(room)
	for _, b := range record.MeteredBudgets() {
		if s.Limits[b] = configured(terms.Limits[b]); pool.Has(table.Limit(b)) || pool.Has(table.Remaining(b)) {
			readers = append(readers, newReader(b, &terms, pool, shared))
		}
	}
	if len(readers) == 0 {
		return s, nil
	}
	for batch := range pool.Batches(ctx) {
		for _, r := range readers {
			r.read(batch)
		}
	}
	var doubts []*doubt
	for _, r := range readers {
		if s.Readings[r.budget] = &r.Readings; len(r.limits.stays) > 0 {
			s.Limits[r.budget] = r.limits.settle()
		}
		if r.Drain != nil {
			r.Drain.finish(r.follower)
		}
		if r.doubt != nil && r.doubt.raised() {
			doubts = append(doubts, r.doubt)
		}
	}
	return s, doubts
}

// A reader reads the headers of one budget.
type reader struct {
	Readings
	budget record.Budget
	limits limitReader
	// follower and doubt are nil where the remainders cannot be followed.
	follower *follower
	doubt    *doubt
}

func newReader(b record.Budget, terms *provider.Terms, pool *attempts.Pool, in *room) *reader {
	r := &reader{budget: b, Readings: Readings{Rounding: provider.RoundingOf(b)}, limits: newLimitReader(b, terms.Limits[b])}
	if m := terms.Rule.Meter(b); m != nil && followable(m) && pool.Has(table.Remaining(b)) {
		r.follower, r.doubt = newFollower(m, in), &doubt{meter: m, configured: terms.Limits[b], from: math.MinInt64 + warmUp}
		if m.Algorithm == bucket.TokenBucket {
			r.Drain = &Drain{Minutes: make([]DrainMinute, 0, pool.MostMinutes())}
		}
	}
	return r
}

// emptyPart is the part of a limit, one in so many, below which a remainder is next to nothing.
const emptyPart = 50

func (r *reader) read(batch *attempts.Batch) {
	limits := r.limits.read(batch)
	rounding, empty := r.Rounding, 0
	for row, cell := range batch.Column(table.Remaining(r.budget)) {
		if remaining := cell - 1; remaining >= 0 {
			rounding = rounding.After(limits[row], remaining)
			empty += stats.OneIf(emptyPart*remaining < limits[row])
		}
	}
	r.Rounding, r.Empty = rounding, r.Empty+int64(empty)
	if r.follower == nil {
		return
	}
	intervals := r.follower.follow(batch, limits, 0, batch.Len())
	r.doubt.add(intervals)
	if r.Drain != nil {
		r.Drain.add(intervals)
	}
}

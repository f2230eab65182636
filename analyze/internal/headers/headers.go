// Package headers reads what a provider's responses state about a pool. From its
// attempts and the provider's rule it gives each budget's limits over time, the
// rule as the remainders show it, and what else drained each bucket.
//
// It comes before the calls, since the size and the cause of a refused call
// follow from the limits and the rule.
package headers

import (
	"cmp"
	"context"
	"math"

	"github.com/ratelog/ratelog/analyze/internal/attempts"
	"github.com/ratelog/ratelog/analyze/internal/stats"
	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/bucket"
	"github.com/ratelog/ratelog/internal/provider"
	"github.com/ratelog/ratelog/internal/spool"
	"github.com/ratelog/ratelog/internal/table"
)

// Stated is what the responses and the user state about a pool.
type Stated struct {
	// Terms hold the rule, changed where the headers show another.
	Terms  provider.Terms
	Limits Limits
	// Readings are nil for a budget of which no response says anything.
	Readings [record.NumMetered]*Readings
	// AccountTPM is the latest limit of the account that was stated beside a lower one of the customer's own, or 0.
	AccountTPM int64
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

// ReleaseDrains gives back the room of the drains' minutes, which must not be read again.
func (s *Stated) ReleaseDrains() {
	for _, r := range s.Readings {
		if r != nil && r.Drain != nil {
			r.Drain.minutes.Release()
		}
	}
}

// A Reader reads a pool's headers under some terms.
type Reader struct {
	pool       *attempts.Pool
	spool      *spool.Spool
	terms      provider.Terms
	budgets    []*budgetReader
	accountTPM int64
}

// NewReader returns a reader for a pool.
func NewReader(pool *attempts.Pool, terms provider.Terms, in *spool.Spool) *Reader {
	r, shared := &Reader{pool: pool, spool: in, terms: terms}, new(scratch)
	for _, b := range record.MeteredBudgets() {
		if pool.Has(table.Limit(b)) || pool.Has(table.Remaining(b)) {
			r.budgets = append(r.budgets, r.newBudgetReader(b, shared))
		}
	}
	return r
}

// HasHeaders reports whether there is anything to read. If not, the attempts need not be added.
func (r *Reader) HasHeaders() bool { return len(r.budgets) > 0 }

// Add takes the pool's next attempts.
func (r *Reader) Add(batch *attempts.Batch) {
	for _, b := range r.budgets {
		b.read(batch)
	}
	if batch.Has(table.AccountTPM) {
		for _, cell := range batch.Column(table.AccountTPM) {
			r.accountTPM = cmp.Or(table.Count(cell).Or(0), r.accountTPM)
		}
	}
}

// Finish returns what is stated, once every attempt has been added. Where the headers show that a
// budget is metered otherwise than the rule says, it reads them again under the meter that they show.
func (r *Reader) Finish(ctx context.Context) *Stated {
	terms, changed := r.terms, false
	for _, b := range r.budgets {
		if !b.mayShowRule() || terms.SetsMeter(b.budget) {
			continue
		}
		if shown, ok := b.ruleCheck.bestMeter(ctx, r.pool); ok {
			terms, changed = terms.Shown("headers", shown), true
		}
	}
	if changed {
		r.stated().ReleaseDrains()
		return ReadUnder(ctx, r.pool, terms, r.spool)
	}
	return r.stated()
}

// ReadUnder reads a pool's headers under a rule that is settled.
func ReadUnder(ctx context.Context, pool *attempts.Pool, terms provider.Terms, in *spool.Spool) *Stated {
	r := NewReader(pool, terms, in)
	if r.HasHeaders() {
		pool.Feed(ctx, false, r.Add)
	}
	return r.stated()
}

func (r *Reader) stated() *Stated {
	s := &Stated{Terms: r.terms, AccountTPM: r.accountTPM}
	for _, b := range record.MeteredBudgets() {
		s.Limits[b] = configured(r.terms.Limits[b])
	}
	for _, b := range r.budgets {
		s.Readings[b.budget] = new(b.Readings)
		if len(b.limits.runs) > 0 {
			s.Limits[b.budget] = b.limits.settle()
		}
		if b.Drain != nil {
			b.Drain.finish(b.follower)
		}
	}
	return s
}

// A budgetReader reads the headers of one budget.
type budgetReader struct {
	Readings
	budget record.Budget
	limits limitReader
	// follower and ruleCheck are nil where the remainders cannot be followed.
	follower  *follower
	ruleCheck *ruleCheck
}

func (r *Reader) newBudgetReader(budget record.Budget, shared *scratch) *budgetReader {
	configured := r.terms.Limits[budget]
	b := &budgetReader{budget: budget, Rounding: provider.RoundingOf(budget), limits: newLimitReader(budget, configured)}
	if m := r.terms.Rule.Meter(budget); m != nil && followable(m) && r.pool.Has(table.Remaining(budget)) {
		b.follower, b.ruleCheck = newFollower(m, shared), &ruleCheck{meter: m, configured: configured, from: math.MinInt64 + warmUp}
		if m.Algorithm == bucket.TokenBucket {
			b.Drain = &Drain{minutes: spool.NewArray[DrainMinute](r.spool)}
		}
	}
	return b
}

// mayShowRule reports whether the remainders contradict the rule and could show another. Those of two accounts fit none.
func (r *budgetReader) mayShowRule() bool {
	return r.ruleCheck != nil && r.ruleCheck.failed() && (len(r.limits.runs) == 0 || r.limits.mixed() == nil)
}

// emptyPart is the part of a limit, one in so many, below which a remainder is next to nothing.
const emptyPart = 50

func (r *budgetReader) read(batch *attempts.Batch) {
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
	r.ruleCheck.add(intervals)
	if r.Drain != nil {
		r.Drain.add(intervals)
	}
}

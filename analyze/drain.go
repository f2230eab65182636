package analyze

import (
	"math"
	"time"

	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/bucket"
	"github.com/ratelog/ratelog/internal/provider"
	"github.com/ratelog/ratelog/internal/table"
)

// A follower holds a token bucket against one budget's header readings: it
// takes our own charges, and reports what else must have been taken.
type follower struct {
	budget  record.Budget
	formula provider.Formula
	meter   *bucket.Meter
	// unit is the rounding that every remainder so far is consistent with.
	unit int64
	// The state since the previous reading, at time last.
	last    int64
	owed    float64 // what the bucket lacked then
	own     float64
	unknown bool
	deep    bool
}

// An interval is the stretch between two readings.
type interval struct {
	length int64
	// own is what our attempts took, and drain what else is missing. A negative
	// drain is more left than expected.
	own, drain float64
	// filled is true if the bucket may have been full meanwhile, which hides earlier drain.
	filled bool
	// spare is the refill that a full bucket would have spilled, without other traffic.
	spare float64
	// deep is true within a stretch that has taken the bucket far from full.
	deep bool
	// surprise is 1 if the reading is clearly below what our own calls leave, and
	// -1 if it is above, which no other client can cause.
	surprise int8
	// unknown is true if one of our attempts had an unknown charge.
	unknown bool
}

// longestGap is the most time between readings for which traffic is estimated.
const longestGap = 3 * minuteNS

func newFollower(m *provider.Meter, formula provider.Formula) follower {
	f := follower{budget: m.Budget, formula: formula, meter: bucket.NewMeter(m.Shape, 0), unit: 1}
	if m.Budget.CountsTokens() {
		f.unit = 1000
	}
	return f
}

// chargeOf returns what a row took from the budget, if that is known.
func (f *follower) chargeOf(r *table.Row, u provider.Size, embeds bool) (charge float64, known bool) {
	switch outcome := r.Outcome(); {
	case outcome == record.Gateway:
		return 0, true
	case outcome.Refused():
		// A refusal takes no tokens, but it may spend a request.
		return 0, f.budget.CountsTokens() || r.Cell(table.Remaining(f.budget)) == 1
	case !isAdmitted(r):
		return 0, false
	case !f.budget.CountsTokens():
		return 1, r.Cell(table.RetriesHidden) == 0
	}
	usesOutput := f.formula.Output > 0 || f.formula.Reserve == provider.ReserveAdd && u.MaxTokens == 0
	known = (u.Input >= 0 || f.formula.Input == 0) && (u.Output >= 0 || !usesOutput || embeds)
	u.Input, u.Output = max(u.Input, 0), max(u.Output, 0)
	return f.formula.Of(u), known
}

// attempt takes the next row, and returns the interval that its reading closes, if any.
func (f *follower) attempt(r *table.Row, u provider.Size, limit int64, embeds bool) (iv interval, closed bool) {
	charge, known := f.chargeOf(r, u, embeds)
	f.meter.Debit(r.Time, charge)
	f.own, f.unknown = f.own+charge, f.unknown || !known
	remaining := r.Cell(table.Remaining(f.budget)) - 1
	if remaining < 0 || limit <= 0 || remaining > limit {
		return iv, false
	}
	for remaining != limit && remaining%f.unit != 0 {
		f.unit /= 10
	}
	closed = f.last != 0 && f.meter.Limit() == float64(limit)
	if !closed {
		f.meter.SetLimit(r.Time, float64(limit))
	}
	expected, seen := f.meter.Remaining(r.Time), float64(remaining)
	iv = interval{length: r.Time - f.last, own: f.own, filled: f.meter.Memory() > f.last, unknown: f.unknown}
	iv.spare = max(float64(limit)*float64(min(iv.length, longestGap))/float64(minuteNS)-f.owed-f.own+charge, 0)
	iv.deep = f.deep && !iv.filled
	switch gap := max(expected, 0) - seen; {
	case gap >= float64(f.unit):
		iv.surprise = 1
	case gap < -float64(f.unit) || gap < -0.05 && !f.budget.CountsTokens():
		iv.surprise = -1
	}
	f.deep = 4*remaining < 3*limit || iv.deep && 20*remaining < 19*limit
	// Within the rounding the reading agrees, and our own figure is the finer one.
	if !closed || f.unknown || math.Abs(max(expected, 0)-seen) >= float64(f.unit) {
		if f.unit == 1 && !iv.filled {
			seen += 0.5 // a whole remainder has been rounded down
		}
		iv.drain = expected - seen
		f.meter.Observe(r.Time, seen)
	}
	f.last, f.owed, f.own, f.unknown = r.Time, float64(limit)-f.meter.Remaining(r.Time), 0, false
	return iv, closed
}

// followable reports whether a budget's readings can be held against a bucket.
func (p *pool) followable(b record.Budget) bool {
	m := p.meters[b]
	return m != nil && m.Algorithm == bucket.TokenBucket && m.Settle == nil && m.Span() == time.Minute &&
		p.table.MayHave(p.sources, table.Remaining(b))
}

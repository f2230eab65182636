package analyze

import (
	"time"

	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/bucket"
	"github.com/ratelog/ratelog/internal/provider"
	"github.com/ratelog/ratelog/internal/table"
)

// A follower holds a meter against one budget's header readings: it
// takes our own charges, and reports what else must have been taken.
type follower struct {
	budget  record.Budget
	formula provider.Formula
	meter   *bucket.Meter
	// unit is the rounding that every remainder so far is consistent with.
	unit   float64
	tokens bool
	// interval is the one that the latest reading closed.
	interval interval
	// The state since the previous reading, at time last.
	last    int64
	owed    float64 // what the bucket lacked then
	own     float64
	unknown bool
	deep    bool
}

// An interval is the stretch between two readings.
type interval struct {
	seconds float64
	// own is what our attempts took, and drain what else is missing. A negative
	// drain is more left than expected.
	own, drain float64
	// filled is true if the bucket may have been full meanwhile, which hides earlier drain.
	filled bool
	// spare is the refill that a full bucket would have spilled, without other traffic.
	spare float64
	// ample is true if that is more than twice what the bucket had lacked.
	ample bool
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

func newFollower(m *provider.Meter) follower {
	f := follower{budget: m.Budget, formula: m.Admit, meter: bucket.NewMeter(m.Shape, 0), unit: 1, tokens: m.Budget.CountsTokens()}
	if f.tokens {
		f.unit = 1000
	}
	return f
}

// chargeOf returns what an attempt took from the budget, if that is known.
func (f *follower) chargeOf(s *sighting, remaining int64) (charge float64, known bool) {
	switch {
	case s.outcome.Refused():
		// A refusal takes no tokens, but it may spend a request.
		return 0, f.tokens || remaining == 0
	case !s.admitted:
		return 0, s.outcome == record.Gateway
	case !f.tokens:
		return 1, !s.hidden
	case s.size.Input >= 0 && s.size.Output >= 0:
		return f.formula.Of(s.size), true
	}
	u := s.size
	usesOutput := f.formula.Output > 0 || f.formula.Reserve == provider.ReserveAdd && u.MaxTokens == 0
	known = (u.Input >= 0 || f.formula.Input == 0) && (u.Output >= 0 || !usesOutput)
	u.Input, u.Output = max(u.Input, 0), max(u.Output, 0)
	return f.formula.Of(u), known
}

// attempt takes the next attempt and its reading, where -1 is unknown. If the
// reading closes an interval, it fills in f.interval and returns true.
func (f *follower) attempt(s *sighting, limit, remaining int64) (closed bool) {
	charge, known := f.chargeOf(s, remaining)
	f.meter.Debit(s.at, charge)
	earlier := f.own
	f.own, f.unknown = f.own+charge, f.unknown || !known
	if remaining < 0 || limit <= 0 || remaining > limit {
		return false
	}
	for f.unit > 1 && remaining != limit && remaining%int64(f.unit) != 0 {
		f.unit /= 10
	}
	if closed = f.last != 0 && f.meter.Limit() == float64(limit); !closed {
		f.meter.SetLimit(s.at, float64(limit))
	}
	left, iv := f.meter.Remaining(s.at), &f.interval
	iv.seconds, iv.own, iv.drain, iv.surprise = float64(min(s.at-f.last, longestGap))*1e-9, f.own, 0, 0
	iv.filled, iv.unknown = f.meter.Memory() > f.last, f.unknown
	iv.spare = positive(float64(limit)*iv.seconds*(1.0/60) - f.owed - earlier)
	iv.ample = iv.spare > 2*(f.owed+earlier)
	iv.deep = f.deep && !iv.filled
	// Within the rounding the reading agrees, and our own figure is the finer one.
	gap := positive(left) - float64(remaining)
	if gap >= f.unit {
		iv.surprise = 1
	} else if gap < -f.unit || gap < -0.05 && !f.tokens {
		iv.surprise = -1
	}
	if !closed || iv.surprise != 0 || f.unknown && f.tokens {
		seen := float64(remaining)
		if f.unit == 1 && !iv.filled {
			seen += 0.5 // a whole remainder has been rounded down
		}
		iv.drain = left - seen
		if f.meter.Algorithm == bucket.TokenBucket { // a window forgets by itself
			f.meter.Observe(s.at, seen)
			left = f.meter.Remaining(s.at)
		}
	}
	f.deep = 4*remaining < 3*limit || iv.deep && 20*remaining < 19*limit
	f.last, f.owed, f.own, f.unknown = s.at, float64(limit)-left, 0, false
	return closed
}

// hasRemainders reports whether a budget has readings that a follower can follow.
func (p *pool) hasRemainders(b record.Budget) bool {
	m := p.meters[b]
	return m != nil && m.Settle == nil && m.Span() == time.Minute && p.table.MayHave(p.sources, table.Remaining(b))
}

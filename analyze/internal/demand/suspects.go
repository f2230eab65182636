package demand

import (
	"github.com/ratelog/ratelog/analyze/internal/calls"
	"github.com/ratelog/ratelog/analyze/internal/timeline"
	"github.com/ratelog/ratelog/instrument/record"
)

// A ceiling bounds the demand in any 60 s that end in one minute.
type ceiling struct {
	index int64
	most  float64
}

// ceilings are in order. A minute that has none has no demand within 60 s.
type ceilings []ceiling

// ceilingsOf returns those of one per-minute budget. outside may be nil.
func ceilingsOf(minutes calls.Minutes, b record.Budget, outside *Outside) ceilings {
	own := make(ceilings, 0, len(minutes)+1)
	for i := range minutes {
		m := &minutes[i]
		own = append(own, ceiling{m.Index, m.Sliding[b]})
		if i+1 == len(minutes) || minutes[i+1].Index > m.Index+1 {
			own = append(own, ceiling{m.Index + 1, m.Demand[b]})
		}
	}
	if outside == nil {
		return own
	}
	return own.plus(outside.ceilings())
}

func (a ceilings) plus(b ceilings) ceilings {
	sum := make(ceilings, 0, max(len(a), len(b)))
	for len(a) > 0 && len(b) > 0 {
		if a[0].index > b[0].index {
			a, b = b, a
		}
		next := a[0]
		a = a[1:]
		if b[0].index == next.index {
			next.most, b = next.most+b[0].most, b[1:]
		}
		sum = append(sum, next)
	}
	return append(append(sum, a...), b...)
}

// suspects returns stretches that hold the runs of calls which most overflow a
// per-minute limit. Such a run, cut into 60 s pieces from its end, has more than the
// limit in the average piece, and each piece ends in its own minute.
func (a ceilings) suspects(limit float64) (spans timeline.Spans) {
	excess, from := 0.0, int64(0)
	for i, c := range a {
		if i > 0 {
			excess -= limit * float64(c.index-a[i-1].index-1)
		}
		if excess <= 0 {
			excess, from = 0, (c.index-1)*timeline.Minute
		}
		excess += c.most - limit
		if excess > 0 {
			spans = spans.With(from, (c.index+1)*timeline.Minute-1)
		}
	}
	return spans
}

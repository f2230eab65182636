package analyze

import (
	"cmp"
	"slices"

	. "github.com/ratelog/ratelog/analyze/findings"

	"github.com/ratelog/ratelog/instrument/record"
)

const (
	// incidentGap is the most minutes between two throttled minutes of one incident.
	incidentGap = 5
	// sustainedMinutes is the fewest minutes at the limit that make load sustained.
	sustainedMinutes = 3
	mostIncidents    = 10
)

// incidents returns every incident, worst first. b is the binding budget, and
// explained is false if the logged demand does not account for the refusals.
func (p *pool) incidents(b record.Budget, explained bool) []Incident {
	var spans []span
	for _, s := range p.throttledSpans() {
		if n := len(spans); n > 0 && s.from-spans[n-1].to < incidentGap*minuteNS {
			spans[n-1].to = s.to
		} else {
			spans = append(spans, s)
		}
	}
	list := make([]Incident, len(spans))
	for i, s := range spans {
		list[i] = p.incident(s, b, explained)
	}
	slices.SortStableFunc(list, func(a, b Incident) int {
		return cmp.Or(cmp.Compare(b.FailedCalls, a.FailedCalls), cmp.Compare(b.RefusedCalls, a.RefusedCalls))
	})
	return list
}

func (p *pool) incident(s span, b record.Budget, explained bool) Incident {
	in := Incident{Interval: Interval{p.time(s.from), p.time(s.to + 1)}}
	limited := b.Metered() && b == measureOf(b) && p.measurable(b) && p.limits[b].known()
	var oversized, throttled, full int64
	var peak float64
	for _, m := range p.minutes.between(s.from, s.to) {
		in.Calls, in.RefusedCalls, in.FailedCalls = in.Calls+int64(m.calls), in.RefusedCalls+int64(m.refused), in.FailedCalls+int64(m.failed)
		oversized += int64(m.oversize)
		if m.refused > 0 {
			throttled++
		}
		if limited {
			limit := max(float64(p.limits[b].at(m.start())), 1)
			peak = max(peak, m.demand[b]/limit)
			if m.demand[b]+p.outsideIn(b, []span{{m.start(), m.start()}}) >= 0.9*limit {
				full++
			}
		}
	}
	if limited {
		in.PeakUse = new(tidy(peak))
		// A bucket that load has been draining refuses only at the end.
		for _, m := range p.minutes.between(s.from-incidentGap*minuteNS, s.from) {
			if m.demand[b] >= float64(p.limits[b].at(m.start())) {
				full++
			}
		}
	}
	switch {
	case 2*oversized > in.RefusedCalls:
		in.Kind = "oversize"
	case !explained:
		in.Kind = "unexplained"
	case daily(b) || full >= sustainedMinutes && 3*full >= throttled || !limited && throttled >= incidentGap:
		in.Kind = "sustained"
	default:
		in.Kind = "burst"
	}
	return in
}

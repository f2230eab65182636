package analyze

import (
	"slices"

	. "github.com/ratelog/ratelog/analyze/findings"

	"github.com/ratelog/ratelog/instrument/record"
)

const (
	mostDays  = 400
	mostWeeks = 60
	// lateStart is how long after the log begins a pool or a service must first
	// appear to count as new. It outlasts a weekend.
	lateStart = 3 * day
)

func (p *pool) trend(b record.Budget) Trend {
	t := Trend{Budget: b}
	if len(p.minutes.list) == 0 {
		t.Withheld = "No call counts as demand."
		return t
	}
	last := midnight(p.analysis.last, 0, p.Zone)
	for start := max(midnight(p.first, 0, p.Zone), midnight(last, 1-mostDays, p.Zone)); start <= last; start = midnight(start, 1, p.Zone) {
		t.Days = append(t.Days, p.stretch(start, midnight(start, 1, p.Zone), b))
	}
	edges, cut := p.weekEdges(0.15), false
	if len(edges) == 2 { // two nearly whole weeks say more than one
		edges = p.weekEdges(0.5)
		cut = len(edges) > 2
	}
	for i := 1; i < len(edges); i++ {
		w := p.stretch(edges[i-1], edges[i], b)
		if i > 1 {
			before := t.Weeks[i-2]
			w.CallsChange, w.DemandChange = ratio(w.Calls-before.Calls, before.Calls), ratio(w.Demand-before.Demand, before.Demand)
		}
		t.Weeks = append(t.Weeks, w)
	}
	if p.forecast(&t, edges); cut {
		t.Withheld += " The log falls a few hours short of these two, which may skew their change by up to 7%."
	}
	var usable []int
	for i, w := range t.Weeks {
		if !w.Unusual && w.Calls > 0 {
			usable = append(usable, i)
		}
	}
	if n := len(usable); n >= 2 && p.measurable(record.TPM) {
		t.Change = p.change(edges[usable[0]:], edges[usable[n-1]:])
	}
	return t
}

func (p *pool) stretch(from, to int64, b record.Budget) Stretch {
	list := p.minutes.between(from, to)
	s := Stretch{Start: p.time(from), Calls: round(total(list, record.RPM)), Demand: round(total(list, b)), PeakMinute: round(busiest(list, b))}
	for i := range list {
		s.RefusedCalls += int64(list[i].refused)
	}
	return s
}

// weekEdges returns the edges of the whole weeks, counted back from the end of
// the period. They fall at midnight unless that would lose a week. A week is
// whole if the data's edge cuts off no more than slack of a usual day's traffic.
func (p *pool) weekEdges(slack float64) []int64 {
	start, end := p.analysis.first, p.analysis.last
	if p.first > start+lateStart {
		start = p.first
	}
	var byHour [24]float64
	for i := range p.minutes.list {
		m := &p.minutes.list[i]
		byHour[(floorDiv(m.index, 60)%24+24)%24] += m.demand[record.RPM]
	}
	calls := p.demandWeight()
	negligible := func(from, to int64) bool {
		missing := 0.0
		for at := from; at < to && at < from+day; at += minuteNS {
			missing += byHour[(floorDiv(at, hour)%24+24)%24] / 60
		}
		return missing <= slack*calls
	}
	back := func(end int64) []int64 {
		edges := []int64{end}
		for len(edges) <= mostWeeks {
			edge := p.time(end).AddDate(0, 0, -7*len(edges)).UnixNano()
			if !negligible(edge, start) {
				break
			}
			edges = append(edges, edge)
		}
		slices.Reverse(edges)
		return edges
	}
	night := midnight(end, 1, p.Zone)
	if !negligible(end, night) {
		night = midnight(end, 0, p.Zone)
	}
	edges := back(night)
	if other := back((floorDiv(end, quarterHour) + 1) * quarterHour); len(other) > len(edges) {
		return other
	}
	return edges
}

// trendBudget is the per-minute budget whose trend matters most.
func (p *pool) trendBudget(binding record.Budget) record.Budget {
	if binding.Metered() && p.measurable(binding) {
		return measureOf(binding)
	}
	best, closest := record.RPM, 0.0
	if p.measurable(p.inputBudget()) && binding != record.Requests {
		best = p.inputBudget()
	}
	for _, b := range p.enforceable() {
		if near := p.minutes.peak[measureOf(b)] / float64(p.limits[b].current()); b == measureOf(b) && near > closest {
			best, closest = b, near
		}
	}
	return best
}

// Package trend says how a pool's demand changes. From its calls it gives the days
// and weeks, the causes of the change between them, a forecast, and the growth of
// conversations' history.
package trend

import (
	"slices"

	"github.com/ratelog/ratelog/analyze/findings"
	"github.com/ratelog/ratelog/analyze/internal/calls"
	"github.com/ratelog/ratelog/analyze/internal/demand"
	"github.com/ratelog/ratelog/analyze/internal/metering"
	"github.com/ratelog/ratelog/analyze/internal/stats"
	"github.com/ratelog/ratelog/analyze/internal/timeline"
	"github.com/ratelog/ratelog/instrument/record"
)

const (
	// MostDays and mostWeeks are how far back days and weeks are listed.
	MostDays  = 400
	mostWeeks = 60
	// lateStart is how long after the log begins a pool or a service must first
	// appear to count as new. It outlasts a weekend.
	lateStart = 3 * timeline.Day
	// A week is whole if the data's edge cuts off no more than wholeSlack of a usual
	// day's traffic. Where that leaves one week, nearlyWholeSlack may give two.
	wholeSlack, nearlyWholeSlack = 0.15, 0.5
)

// A Trend is how one pool's demand changes.
type Trend struct {
	findings.Trend
	// growth is by per-minute budget, and nil where there is no forecast.
	growth [len(calls.Measures{})]*Growth
}

// Growth returns that of a budget's own demand, or nil if it cannot be told.
func (t *Trend) Growth(b record.Budget) *Growth { return t.growth[calls.MeasureOf(b)] }

// An Input is what a trend is made from.
type Input struct {
	Logged *calls.Calls
	Model  *metering.Model
	Period timeline.Period
	// Wanted is the demand that is sized, whose growth is measured.
	Wanted demand.Demand
	// Earlier, if set, is the pool's trend in a baseline. Its weeks go before the log's own.
	Earlier *findings.Trend
}

// Of returns a pool's trend.
func Of(in *Input) *Trend {
	logged, model, period := in.Logged, in.Model, in.Period
	t := &Trend{Budget: mainBudget(logged, model)}
	if len(logged.Minutes) == 0 {
		t.Withheld = "No call counts as demand."
		return t
	}
	stretch := func(from, to int64) findings.Stretch {
		list := logged.Minutes.Between(from, to)
		s := findings.Stretch{
			Start: period.Time(from), Calls: stats.Round(list.Total(record.RPM)),
			Demand: stats.Round(list.Total(t.Budget)), PeakMinute: stats.Round(list.Busiest(t.Budget)),
		}
		for i := range list {
			s.RefusedCalls += int64(list[i].Refused)
		}
		return s
	}
	day := max(timeline.Midnight(logged.First, 0, period.Zone), timeline.Midnight(period.Last, 1-MostDays, period.Zone))
	for ; day <= period.Last; day = timeline.Midnight(day, 1, period.Zone) {
		t.Days = append(t.Days, stretch(day, timeline.Midnight(day, 1, period.Zone)))
	}
	edges, cut := weekEdges(logged, period, wholeSlack), false
	if len(edges) == 2 {
		edges = weekEdges(logged, period, nearlyWholeSlack)
		cut = len(edges) > 2
	}
	if in.Earlier != nil {
		t.Weeks = in.carried(t.Budget, period.Time(edges[0]))
	}
	for i := 1; i < len(edges); i++ {
		w := stretch(edges[i-1], edges[i])
		w.Charges = map[record.Budget]int64{}
		for _, b := range in.measures() {
			w.Charges[b] = stats.Round(in.Wanted.Minutes.Between(edges[i-1], edges[i]).Total(b))
		}
		if n := len(t.Weeks); n > 0 {
			before := t.Weeks[n-1]
			w.CallsChange, w.DemandChange = stats.Ratio(w.Calls-before.Calls, before.Calls), stats.Ratio(w.Demand-before.Demand, before.Demand)
		}
		t.Weeks = append(t.Weeks, w)
	}
	t.Weeks = t.Weeks[max(len(t.Weeks)-mostWeeks, 0):]
	t.forecast(in, edges)
	if cut && t.Forecast == nil {
		t.Withheld += " The log falls a few hours short of these two, which may skew their change by up to 7%."
	}
	t.Change = t.change(logged, period, edges)
	return t
}

// weekEdges returns the edges of the whole weeks, counted back from the end of the
// period. They fall at midnight unless that would lose a week.
func weekEdges(logged *calls.Calls, period timeline.Period, slack float64) []int64 {
	start, end := period.First, period.Last
	if logged.First > start+lateStart {
		start = logged.First
	}
	hourOf := func(at int64) int64 { return (timeline.Index(at, timeline.Hour)%24 + 24) % 24 }
	var byHour [24]float64
	for i := range logged.Minutes {
		byHour[hourOf(logged.Minutes[i].Start())] += logged.Minutes[i].Demand[record.RPM]
	}
	allowed := slack * logged.Minutes.Total(record.RPM)
	negligible := func(from, to int64) bool {
		missing := 0.0
		for at := from; at < min(to, from+timeline.Day) && missing <= allowed; at += timeline.Minute {
			missing += byHour[hourOf(at)] / 60
		}
		return missing <= allowed
	}
	backFrom := func(end int64) []int64 {
		edges := []int64{end}
		for len(edges) <= mostWeeks {
			edge := period.Time(end).AddDate(0, 0, -7*len(edges)).UnixNano()
			if !negligible(edge, start) {
				break
			}
			edges = append(edges, edge)
		}
		slices.Reverse(edges)
		return edges
	}
	night := timeline.Midnight(end, 1, period.Zone)
	if !negligible(end, night) {
		night = timeline.Midnight(end, 0, period.Zone)
	}
	edges := backFrom(night)
	other := backFrom((timeline.Index(end, calls.QuarterHour) + 1) * calls.QuarterHour)
	if len(other) > len(edges) {
		return other
	}
	return edges
}

// mainBudget is the per-minute budget whose trend matters most.
func mainBudget(logged *calls.Calls, model *metering.Model) record.Budget {
	binding := model.Binding.Budget
	if binding.Metered() && logged.Measurable(binding) {
		return calls.MeasureOf(binding)
	}
	best, closest := record.RPM, 0.0
	if input := model.Rule.InputBudget(); logged.Measurable(input) && binding != record.Requests {
		best = input
	}
	for _, b := range model.Enforced {
		near := logged.Peaks[calls.MeasureOf(b)].Demand / float64(model.Limits[b].Latest())
		if timeline.PerMinute(b) && near > closest {
			best, closest = b, near
		}
	}
	return best
}

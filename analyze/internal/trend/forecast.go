package trend

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/ratelog/ratelog/analyze/findings"
	"github.com/ratelog/ratelog/analyze/internal/calls"
	"github.com/ratelog/ratelog/analyze/internal/index"
	"github.com/ratelog/ratelog/analyze/internal/metering"
	"github.com/ratelog/ratelog/analyze/internal/stats"
	"github.com/ratelog/ratelog/analyze/internal/timeline"
	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/table"
)

const (
	// weeksAhead is how far a forecast reaches.
	weeksAhead = 4
	// leastWeeklyCalls keeps a trickle of calls from being given a trend.
	leastWeeklyCalls = 50
)

// forecast adds each budget's growth and a forecast to the trend, or the reason for none.
func (t *Trend) forecast(logged *calls.Calls, model *metering.Model, period timeline.Period, edges []int64) {
	if n := len(t.Weeks); n < leastWeeks {
		t.Withheld = fmt.Sprintf("A forecast needs %d whole weeks, and the data has %d.", leastWeeks, n)
		return
	}
	skipped := max(len(t.Weeks)-fittedWeeks, 0)
	edges, recent := edges[skipped:], t.Weeks[skipped:]
	end := edges[len(edges)-1]
	if logged.Minutes.Between(edges[0], end).Total(record.RPM) < float64(leastWeeklyCalls*len(recent)) {
		t.Withheld = fmt.Sprintf("A forecast needs %d calls a week.", leastWeeklyCalls)
		return
	}
	measures := []record.Budget{t.Budget}
	for _, b := range model.Metered {
		if logged.Measurable(b) && !slices.Contains(measures, calls.MeasureOf(b)) {
			measures = append(measures, calls.MeasureOf(b))
		}
	}
	t.NewServices = newServices(logged, edges)
	totals := weeklyTotals(logged, measures, edges, t.NewServices)
	step := stepAt(totals[t.Budget])
	recent = recent[step:]
	if len(recent) < leastWeeks {
		t.Withheld = fmt.Sprintf("Demand moved to a new level %d weeks before the end, which is not growth. A forecast needs %d weeks at that level.", len(recent), leastWeeks)
		return
	}
	weeks := totals[t.Budget][step:]
	growth, unusual := fitGrowth(weeks)
	if unusual >= 0 {
		recent[unusual].Unusual = true
	}
	if growth == nil {
		t.Withheld = fmt.Sprintf("A forecast needs %d ordinary weeks; some of these are empty or far out of line.", leastWeeks)
		return
	}
	for _, b := range measures {
		t.growth[b], _ = fitGrowth(totals[b][step:])
	}
	// New services count at their latest size, and are taken to grow like the rest.
	latest := len(recent) - 1 - stats.OneIf(unusual == len(recent)-1)
	t.Forecast = growth.forecast(len(recent), float64(recent[latest].Demand)/weeks[latest], period.Time(end))
}

// forecast projects the weeks from the one with that number and start, at so many times the fitted totals.
func (g *Growth) forecast(week int, scale float64, start time.Time) *findings.Forecast {
	rate, low, high := g.Rate()
	f := &findings.Forecast{
		Basis: findings.Inferred, Weeks: int(g.logs.X.N), Confidence: confidence, Growing: g.Growing(),
		WeeklyGrowth: stats.Tidy(math.Expm1(rate)), GrowthRange: findings.Range{Low: stats.Tidy(math.Expm1(low)), High: stats.Tidy(math.Expm1(high))},
	}
	scaled := func(total float64) float64 { return math.Round(min(scale*total, stats.Largest)) }
	for ahead := range weeksAhead {
		total, low, high := g.in(week + ahead)
		f.Points = append(f.Points, findings.ForecastPoint{
			Start: start.AddDate(0, 0, 7*ahead), Demand: int64(scaled(total)), Range: findings.Range{Low: scaled(low), High: scaled(high)},
		})
	}
	return f
}

// newServices lists those that first appear within the weeks, and not at their start.
func newServices(logged *calls.Calls, edges []int64) (names []string) {
	for name, first := range logged.Services {
		if first > max(edges[0], logged.First)+lateStart && first < edges[len(edges)-1] {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// weeklyTotals returns each measure's demand by week, without that of some services.
func weeklyTotals(logged *calls.Calls, measures []record.Budget, edges []int64, without []string) (totals [len(calls.Measures{})][]float64) {
	for _, b := range measures {
		totals[b] = make([]float64, len(edges)-1)
	}
	for week := range len(edges) - 1 {
		sums := sumWeek(logged, measures, timeline.Span{From: edges[week], To: edges[week+1] - 1}, without)
		for _, b := range measures {
			totals[b][week] = sums[b]
		}
	}
	return totals
}

func sumWeek(logged *calls.Calls, measures []record.Budget, week timeline.Span, without []string) (sums calls.Measures) {
	if len(without) == 0 {
		for _, b := range measures {
			sums[b] = logged.Minutes.Between(week.From, week.To).Total(b)
		}
		return sums
	}
	var byLabels index.Table[table.LabelsID, calls.Measures]
	for c := range calls.Each(logged.Within(timeline.Spans{week})) {
		own := byLabels.At(c.Labels)
		for _, b := range measures {
			own[b] += c.FinalCharge(logged.Terms.Rule.Meter(b))
		}
	}
	for i, labels := range byLabels.Keys {
		if _, leftOut := slices.BinarySearch(without, logged.Labels(labels).Service); !leftOut {
			for _, b := range measures {
				sums[b] += byLabels.Values[i][b]
			}
		}
	}
	return sums
}

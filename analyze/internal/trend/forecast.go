package trend

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/ratelog/ratelog/analyze/findings"
	"github.com/ratelog/ratelog/analyze/internal/calls"
	"github.com/ratelog/ratelog/analyze/internal/index"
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
// The weeks of this log are the last, and have those edges.
func (t *Trend) forecast(in *Input, edges []int64) {
	n := len(t.Weeks)
	if overlap := n > 1 && t.Weeks[n-1].Start.Before(t.Weeks[n-2].Start.AddDate(0, 0, 6)); overlap {
		n--
	}
	if n < leastWeeks {
		t.Withheld = fmt.Sprintf("A forecast needs %d whole weeks, and the data has %d.", leastWeeks, n)
		return
	}
	recent, all := t.Weeks[max(len(t.Weeks)-fittedWeeks, 0):], int64(0)
	for _, w := range recent {
		all += w.Calls
	}
	if all < int64(leastWeeklyCalls*len(recent)) {
		t.Withheld = fmt.Sprintf("A forecast needs %d calls a week.", leastWeeklyCalls)
		return
	}
	// Of weeks that come from a baseline, it is not known which services they hold.
	ofNew := make([]calls.Measures, len(recent))
	if !recent[0].Carried {
		edges = edges[len(edges)-len(recent)-1:]
		t.NewServices = newServices(in.Logged, edges)
		ofNew = in.weeklyTotals(edges, t.NewServices)
	}
	for _, b := range in.measures() {
		var weeks []week
		var places []int
		for i, w := range recent {
			if total, known := w.Charges[b]; known {
				at := float64(w.Start.Sub(recent[0].Start).Round(time.Duration(timeline.Day))) / float64(timeline.Week)
				weeks, places = append(weeks, week{at, float64(total) - ofNew[i][b]}), append(places, i)
			}
		}
		growth, unusual := fitGrowth(weeks)
		t.growth[b] = growth
		if b != t.Budget {
			continue
		}
		if unusual >= 0 {
			recent[places[unusual]].Unusual = true
		}
		if growth == nil {
			t.Withheld = fmt.Sprintf("A forecast needs %d ordinary weeks; some of these are empty or far out of line.", leastWeeks)
			continue
		}
		// New services count at their latest size, and are taken to grow like the rest.
		latest := len(weeks) - 1 - stats.OneIf(unusual == len(weeks)-1)
		t.Forecast = growth.forecast(float64(recent[places[latest]].Charges[b])/weeks[latest].total, recent[len(recent)-1].Start)
	}
	if t.Forecast == nil {
		clear(t.growth[:])
	}
}

// forecast projects the weeks after the one with that start, at so many times the fitted totals.
func (g *Growth) forecast(scale float64, last time.Time) *findings.Forecast {
	weekly, low, high := g.Factors(1)
	f := &findings.Forecast{
		Basis: findings.Inferred, Shape: g.name, Weeks: g.weeks, Confidence: confidence, Growing: g.Growing(),
		WeeklyGrowth: stats.Tidy(weekly - 1), GrowthRange: findings.Range{Low: stats.Tidy(low - 1), High: stats.Tidy(high - 1)},
	}
	scaled := func(total float64) float64 { return math.Round(min(scale*total, stats.Largest)) }
	for ahead := 1; ahead <= weeksAhead; ahead++ {
		total, low, high := g.ahead(ahead)
		f.Points = append(f.Points, findings.ForecastPoint{
			Start: last.AddDate(0, 0, 7*ahead), Demand: int64(scaled(total)), Range: findings.Range{Low: scaled(low), High: scaled(high)},
		})
	}
	return f
}

// measures lists the per-minute budgets whose growth is needed.
func (in *Input) measures() []record.Budget {
	measures := []record.Budget{mainBudget(in.Logged, in.Model)}
	for _, b := range in.Model.Metered {
		if in.Logged.Measurable(b) && !slices.Contains(measures, calls.MeasureOf(b)) {
			measures = append(measures, calls.MeasureOf(b))
		}
	}
	return measures
}

// newServices lists those that first appear within the weeks, and not at their start.
func newServices(logged *calls.Calls, edges []int64) (names []findings.Name) {
	for name, first := range logged.Services {
		if first > max(edges[0], logged.First)+lateStart && first < edges[len(edges)-1] {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// weeklyTotals returns the demand of some services by week.
func (in *Input) weeklyTotals(edges []int64, services []findings.Name) []calls.Measures {
	totals, measures := make([]calls.Measures, len(edges)-1), in.measures()
	for week := 0; week < len(totals) && len(services) > 0; week++ {
		var byLabels index.Table[table.LabelsID, calls.Measures]
		for c := range calls.Each(in.Wanted.Own(timeline.Spans{{From: edges[week], To: edges[week+1] - 1}})) {
			own := byLabels.At(c.Labels)
			for _, b := range measures {
				own[b] += c.FinalCharge(in.Model.Rule.Meter(b))
			}
		}
		for i, labels := range byLabels.Keys {
			if _, listed := slices.BinarySearch(services, findings.Name(in.Logged.Labels(labels).Service)); listed {
				for _, b := range measures {
					totals[week][b] += byLabels.Values[i][b]
				}
			}
		}
	}
	return totals
}

// carried returns the baseline's weeks that begin before that time, with their demand in that budget.
// Where a job runs more than once a week, it passes over each that overlaps the one before.
func (in *Input) carried(b record.Budget, by time.Time) (weeks []findings.Stretch) {
	// A weekly job does not run at the same hour every time.
	const slack = 24 * time.Hour
	earlier := in.Earlier
	for _, w := range earlier.Weeks {
		overlaps := len(weeks) > 0 && w.Start.Add(slack).Before(weeks[len(weeks)-1].Start.AddDate(0, 0, 7))
		if overlaps || w.Start.Add(slack).After(by) {
			continue
		}
		if w.Charges == nil {
			w.Charges = map[record.Budget]int64{record.RPM: w.Calls, earlier.Budget: w.Demand}
		}
		if _, known := w.Charges[b]; !known {
			continue
		}
		if b != earlier.Budget {
			w.Demand, w.PeakMinute, w.DemandChange = w.Charges[b], 0, nil
		}
		w.Start, w.Carried, w.Unusual = w.Start.In(by.Location()), true, false
		weeks = append(weeks, w)
	}
	return weeks
}

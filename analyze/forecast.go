package analyze

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	. "github.com/ratelog/ratelog/analyze/findings"

	"github.com/ratelog/ratelog/instrument/record"
)

const (
	// A forecast takes from leastWeeks to fittedWeeks of the latest weeks, and reaches forecastWeeks ahead.
	leastWeeks    = 4
	fittedWeeks   = 12
	forecastWeeks = 4
	// leastWeeklyCalls keeps a trickle of calls from being given a trend.
	leastWeeklyCalls = 50
	confidence       = 0.9
)

// studentT holds the two-sided 90% points of Student's t, by degrees of freedom from 1.
var studentT = [fittedWeeks]float64{6.314, 2.920, 2.353, 2.132, 2.015, 1.943, 1.895, 1.860, 1.833, 1.812, 1.796, 1.782}

// A growthFit is a compound trend through weekly totals.
type growthFit struct {
	logs line
	// t multiplies a standard error to give half a range.
	t float64
}

// fitGrowth fits the weeks, leaving out the one that is unusual, if any. It
// returns that week, or -1; and false if too few weeks are left.
func fitGrowth(weeks []float64) (fit growthFit, unusual int, ok bool) {
	unusual = -1
	for i, v := range weeks {
		if v <= 0 {
			if unusual >= 0 {
				return fit, -1, false
			}
			unusual = i
		}
	}
	without := func(skip int) (l line) {
		for i, v := range weeks {
			if i != skip {
				l.add(float64(i), math.Log(v))
			}
		}
		return l
	}
	if unusual < 0 && stepAt(weeks) > 0 {
		return fit, -1, false
	}
	if unusual < 0 {
		// A week is unusual if the others agree on a line and it is far off that.
		worst := 0.0
		for i, v := range weeks {
			others := without(i)
			miss := math.Abs(math.Log(v) - others.at(float64(i)))
			if score := miss / max(others.predictionError(float64(i)), 0.02); miss > 0.2 && score > max(worst, 3*studentT[len(weeks)-4], 6) {
				unusual, worst = i, score
			}
		}
	}
	if fit.logs = without(unusual); fit.logs.n < leastWeeks {
		return fit, unusual, false
	}
	fit.t = studentT[int(fit.logs.n)-3]
	return fit, unusual, true
}

// stepAt returns the week from which demand moved to a new level, if two levels
// describe it far better than growth does; otherwise 0.
func stepAt(weeks []float64) (at int) {
	var whole line
	for i, v := range weeks {
		whole.add(float64(i), math.Log(max(v, 1)))
	}
	least := whole.scatter() * whole.scatter() * (whole.n - 2) / 4
	for i := 2; i <= len(weeks)-2; i++ {
		var levels [2]moments
		for k, v := range weeks {
			levels[rank(k >= i)].add(math.Log(max(v, 1)))
		}
		misses := levels[0].squares - levels[0].sum*levels[0].mean() + levels[1].squares - levels[1].sum*levels[1].mean()
		if misses < least && math.Abs(levels[1].mean()-levels[0].mean()) > 0.25 {
			at, least = i, misses
		}
	}
	return at
}

// predictionError is the standard error of one new y at x.
func (l *line) predictionError(x float64) float64 {
	away := x - l.x/l.n
	return l.scatter() * math.Sqrt(1+1/l.n+away*away/l.spreadX())
}

// rate returns the weekly growth in logarithms, and its range.
func (f *growthFit) rate() (rate, low, high float64) {
	rate, half := f.logs.slope(), f.t*f.logs.scatter()/math.Sqrt(f.logs.spreadX())
	return rate, rate - half, rate + half
}

// growing reports whether growth is clear of the noise, and enough to matter.
func (f *growthFit) growing() bool {
	rate, low, _ := f.rate()
	return low > 0 && rate >= 0.005
}

// established returns a budget's weekly demand from the services that were there from the start.
func (p *pool) established(b record.Budget, edges []int64) (weeks []float64, newcomers []string) {
	weeks = make([]float64, len(edges)-1)
	var late keyed[bool]
	firstSeen := map[string]int64{}
	i := 0
	for c := range p.calls.each([]span{{edges[0], edges[len(edges)-1] - 1}}) {
		if c.is(outside) {
			continue
		}
		isLate, isNew := late.at(labelKey(c.labels))
		if isNew {
			service := p.table.Labels(c.labels).Service
			firstSeen[service] = cmp.Or(firstSeen[service], c.at)
			*isLate = firstSeen[service] > max(edges[0], p.first)+lateStart
		}
		for c.at >= edges[i+1] {
			i++
		}
		if !*isLate {
			weeks[i] += c.finalCharge(p.meters[b])
		}
	}
	for service, at := range firstSeen {
		if at > max(edges[0], p.first)+lateStart {
			newcomers = append(newcomers, service)
		}
	}
	slices.Sort(newcomers)
	return weeks, newcomers
}

// forecast adds a forecast to the trend, or the reason for none.
func (p *pool) forecast(t *Trend, edges []int64) {
	if n := len(t.Weeks); n < leastWeeks {
		t.Withheld = fmt.Sprintf("A forecast needs %d whole weeks, and the data has %d.", leastWeeks, n)
		return
	}
	skipped := max(len(t.Weeks)-fittedWeeks, 0)
	edges, recent := edges[skipped:], t.Weeks[skipped:]
	if total(p.minutes.between(edges[0], edges[len(edges)-1]), record.RPM) < float64(leastWeeklyCalls*len(recent)) {
		t.Withheld = fmt.Sprintf("A forecast needs %d calls a week.", leastWeeklyCalls)
		return
	}
	var weeks []float64
	weeks, t.NewServices = p.established(t.Budget, edges)
	if step := stepAt(weeks); step > 0 {
		if weeks, edges, recent = weeks[step:], edges[step:], recent[step:]; len(weeks) < leastWeeks {
			t.Withheld = fmt.Sprintf("Demand moved to a new level %d weeks before the end, which is not growth. A forecast needs %d weeks at that level.", len(weeks), leastWeeks)
			return
		}
	}
	fit, unusual, ok := fitGrowth(weeks)
	if unusual >= 0 {
		recent[unusual].Unusual = true
	}
	if !ok {
		t.Withheld = fmt.Sprintf("A forecast needs %d ordinary weeks; some of these are empty or far out of line.", leastWeeks)
		return
	}
	p.fits[t.Budget], p.fitEdges = &fit, edges
	// New services count at their latest size, and are taken to grow like the rest.
	latest := len(recent) - 1
	if unusual == latest {
		latest--
	}
	level := float64(recent[latest].Demand) / weeks[latest]
	rate, low, high := fit.rate()
	t.Forecast = &Forecast{
		Basis: Inferred, Weeks: int(fit.logs.n), Confidence: confidence, Growing: fit.growing(),
		WeeklyGrowth: tidy(math.Expm1(rate)), GrowthRange: Range{tidy(math.Expm1(low)), tidy(math.Expm1(high))},
	}
	for ahead := range forecastWeeks {
		x := float64(len(recent) + ahead)
		middle, half := fit.logs.at(x), fit.t*fit.logs.predictionError(x)
		at := func(log float64) float64 { return math.Round(min(level*math.Exp(log), 1e18)) }
		t.Forecast.Points = append(t.Forecast.Points, ForecastPoint{
			Start: p.time(edges[len(edges)-1]).AddDate(0, 0, 7*ahead), Demand: int64(at(middle)), Range: Range{at(middle - half), at(middle + half)},
		})
	}
}

// fit finds the trend of a budget's own demand, where there is a forecast.
func (p *pool) fit(b record.Budget) {
	if b = measureOf(b); p.fits[b] == nil && p.fitEdges != nil {
		weeks, _ := p.established(b, p.fitEdges)
		if fit, _, ok := fitGrowth(weeks); ok {
			p.fits[b] = &fit
		}
	}
}

// runway says when a budget's need, as of the last two weeks, reaches its limit.
func (p *pool) runway(b record.Budget, r *Budget) *Runway {
	if r.Limit == nil || r.Sizing == nil || p.minutes.peak[measureOf(b)] == 0 {
		return nil
	}
	end := p.analysis.last
	need := float64(r.Sizing.AtTarget) * busiest(p.minutes.between(end-2*week, end+1), measureOf(b)) / busiest(p.minutes.list, measureOf(b))
	if need > float64(*r.Limit) {
		return &Runway{State: "exhausted"}
	}
	fit := p.fits[measureOf(b)]
	if fit == nil {
		return &Runway{State: "unknown"}
	}
	if !fit.growing() {
		return &Runway{State: "not_growing"}
	}
	reached := func(rate float64) *time.Time {
		if days := 7 * math.Log(float64(*r.Limit)/need) / rate; days <= 365 {
			return new(p.time(midnight(end, int(days), p.Zone)))
		}
		return nil
	}
	rate, low, high := fit.rate()
	date := reached(rate)
	if date == nil {
		return &Runway{State: "beyond_a_year"}
	}
	days := int(round(float64(date.UnixNano()-midnight(end, 0, p.Zone)) / float64(day)))
	return &Runway{State: "dated", Date: date, Days: &days, Earliest: reached(high), Latest: reached(low)}
}

package trend

import (
	"math"
	"slices"

	"github.com/ratelog/ratelog/analyze/internal/stats"
)

const (
	// A fit takes from leastWeeks to fittedWeeks of the latest weeks.
	leastWeeks, fittedWeeks = 4, 12
	// confidence is how often a range should hold the truth.
	confidence = 0.9
)

// studentT holds the two-sided 90% points of Student's t, by degrees of freedom from 1.
var studentT = [fittedWeeks]float64{6.314, 2.920, 2.353, 2.132, 2.015, 1.943, 1.895, 1.860, 1.833, 1.812, 1.796, 1.782}

// Growth is a compound trend: a line through the logarithms of weekly totals.
type Growth struct{ logs stats.Line }

// lineThrough leaves out one week, or none if skip is -1.
func lineThrough(weeks []float64, skip int) (l stats.Line) {
	for i, total := range weeks {
		if i != skip {
			l.Add(float64(i), math.Log(max(total, 1)))
		}
	}
	return l
}

// fitGrowth fits the weeks, leaving out the one that is unusual, if any. It returns
// that week, or -1; and no growth if too few weeks are left, or they hold a step.
func fitGrowth(weeks []float64) (g *Growth, unusual int) {
	isEmpty := func(total float64) bool { return total <= 0 }
	switch unusual = slices.IndexFunc(weeks, isEmpty); {
	case unusual >= 0 && slices.ContainsFunc(weeks[unusual+1:], isEmpty), unusual < 0 && stepAt(weeks) > 0:
		return nil, -1
	case unusual < 0:
		unusual = oddWeek(weeks)
	}
	if logs := lineThrough(weeks, unusual); logs.X.N >= leastWeeks {
		return &Growth{logs}, unusual
	}
	return nil, unusual
}

// oddWeek returns the week that is furthest off a line that the others agree on, if it is far enough; otherwise -1.
func oddWeek(weeks []float64) int {
	// It must be leastMiss off in logarithms, and so many standard errors, which are never taken to be below leastError.
	const leastMiss, leastErrors, rangesOff, leastError = 0.2, 6, 3, 0.02
	odd, worst := -1, max(leastErrors, rangesOff*studentT[len(weeks)-leastWeeks])
	for i, total := range weeks {
		others := lineThrough(weeks, i)
		miss := math.Abs(math.Log(total) - others.At(float64(i)))
		if errors := miss / max(others.PredictionError(float64(i)), leastError); miss > leastMiss && errors > worst {
			odd, worst = i, errors
		}
	}
	return odd
}

// stepAt returns the week from which demand moved to a new level, if two levels
// describe it far better than growth does; otherwise 0.
func stepAt(weeks []float64) (at int) {
	// The levels must leave a quarter of the line's squared misses, and be leastStep apart in logarithms.
	const farBetter, leastStep = 0.25, 0.25
	whole := lineThrough(weeks, -1)
	least := farBetter * whole.Misses()
	for i := 2; i <= len(weeks)-2; i++ {
		var levels [2]stats.Moments
		for k, total := range weeks {
			levels[stats.OneIf(k >= i)].Add(math.Log(max(total, 1)))
		}
		misses := levels[0].Spread() + levels[1].Spread()
		if misses < least && math.Abs(levels[1].Mean()-levels[0].Mean()) > leastStep {
			at, least = i, misses
		}
	}
	return at
}

// halfRange turns a standard error into half of a range.
func (g *Growth) halfRange(standardError float64) float64 {
	return studentT[int(g.logs.X.N)-3] * standardError
}

// Rate returns the weekly growth in logarithms, and its range.
func (g *Growth) Rate() (rate, low, high float64) {
	rate, half := g.logs.Slope(), g.halfRange(g.logs.SlopeError())
	return rate, rate - half, rate + half
}

// Growing reports whether growth is clear of the noise, and enough to matter. g may be nil.
func (g *Growth) Growing() bool {
	const leastRate = 0.005
	if g == nil {
		return false
	}
	rate, low, _ := g.Rate()
	return low > 0 && rate >= leastRate
}

// in returns the total that is expected in a week, and its range.
func (g *Growth) in(week int) (total, low, high float64) {
	middle, half := g.logs.At(float64(week)), g.halfRange(g.logs.PredictionError(float64(week)))
	return math.Exp(middle), math.Exp(middle - half), math.Exp(middle + half)
}

package trend

import (
	"math"
	"slices"

	"github.com/ratelog/ratelog/analyze/findings"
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

// A week is a total, and how many weeks after the first it began.
type week struct{ at, total float64 }

// A shape is one way of growing: a straight line, once time or the totals have been put on its scale.
type shape struct {
	name   findings.Shape
	ofTime func(weeks float64) float64
	scale  scale
	// leeway is how many times the best shape's miss this one may have and still be taken before a bolder one.
	leeway float64
	// sinceStep fits only the weeks at the latest level.
	sinceStep bool
}

// A scale takes weekly totals to where a shape is straight, and back.
type scale struct{ of, back func(float64) float64 }

var (
	plain      = scale{evenly, evenly}
	roots      = scale{math.Sqrt, func(root float64) float64 { return root * math.Abs(root) }}
	logarithms = scale{logOf, math.Exp}
)

const (
	// A bolder shape must miss by betterFactor times less, and then by betterBy less in logarithms.
	betterFactor, betterBy = 1.3, 0.005
	// A shape is plausible if it misses by at most plausibleMiss times the best one's.
	plausibleMiss = 3
)

func never(float64) float64        { return 0 }
func evenly(weeks float64) float64 { return weeks }

var (
	step     = shape{name: findings.Step, ofTime: never, scale: plain, leeway: betterFactor, sinceStep: true}
	linear   = shape{name: findings.Linear, ofTime: evenly, scale: plain, leeway: betterFactor}
	compound = shape{name: findings.Compound, ofTime: evenly, scale: logarithms, leeway: betterFactor}
	// shapes are in order of modesty.
	shapes = []shape{
		{name: findings.Flat, ofTime: never, scale: plain, leeway: betterFactor},
		step,
		{name: findings.Slowing, ofTime: func(weeks float64) float64 { return math.Log(1.5 + weeks) }, scale: plain, leeway: betterFactor},
		linear,
		// A few noisy weeks of linear growth can look compound, and a month later the two are far apart.
		// This lies halfway, so that it is not far from either, and is taken as long as it is plausible.
		{name: findings.Quickening, ofTime: evenly, scale: roots, leeway: plausibleMiss},
		compound,
	}
)

// A curve is a shape fitted to some weeks.
type curve struct {
	shape
	line stats.Line
}

func (s shape) fit(weeks []week) *curve {
	if s.sinceStep {
		from, _ := bestStep(weeks)
		weeks = weeks[from:]
	}
	c := &curve{shape: s}
	for _, w := range weeks {
		c.line.Add(s.ofTime(w.at), s.scale.of(w.total))
	}
	return c
}

func logOf(total float64) float64 { return math.Log(max(total, 1)) }

// total takes a point of the line back to a weekly total.
func (c *curve) total(y float64) float64 { return max(c.scale.back(y), 1) }

func (c *curve) at(weeks float64) float64 { return c.total(c.line.At(c.ofTime(weeks))) }

// halfRange turns a standard error into half of a range. The curve must have three weeks.
func (c *curve) halfRange(standardError float64) float64 {
	return studentT[int(c.line.X.N)-3] * standardError
}

// heldOutMiss is how far, in logarithms, a shape is out on each of the last weeks when it is fitted to those before them.
func (s shape) heldOutMiss(weeks []week) float64 {
	const fewestFitted, mostHeldOut = 3, 4
	var misses stats.Moments
	for fitted := max(fewestFitted, len(weeks)-mostHeldOut); fitted < len(weeks); fitted++ {
		c := s.fit(weeks[:fitted])
		for _, w := range weeks[fitted:] {
			misses.Add(math.Abs(logOf(c.at(w.at)) - logOf(w.total)))
		}
	}
	return misses.Mean()
}

// Growth is how some weeks' totals go on.
type Growth struct {
	*curve
	// plausible are the curves that foretell about as well, and rising the one that gives the range of the rate.
	plausible []*curve
	rising    *curve
	// end is when the last week ends, and weeks how many were fitted.
	end   float64
	weeks int
}

// fitGrowth takes the most modest shape that foretells the last weeks about as well as any.
// It leaves out the week that is unusual, if any, and returns its place or -1. It returns no growth if too few weeks are left.
func fitGrowth(weeks []week) (g *Growth, unusual int) {
	if len(weeks) < leastWeeks {
		return nil, -1
	}
	g = &Growth{end: weeks[len(weeks)-1].at + 0.5}
	unusual = unusualWeek(weeks)
	if unusual >= 0 {
		weeks = slices.Delete(slices.Clone(weeks), unusual, unusual+1)
	}
	if len(weeks) < leastWeeks || slices.ContainsFunc(weeks, isEmpty) {
		return nil, unusual
	}
	// A clear step is no growth. The weeks since it are taken by themselves, once there are enough of them.
	if from := stepAt(weeks); from > 0 && len(weeks)-from >= leastWeeks {
		weeks = weeks[from:]
	} else if from > 0 {
		g.curve = step.fit(weeks)
	}
	misses := make([]float64, len(shapes))
	for i, s := range shapes {
		misses[i] = s.heldOutMiss(weeks)
	}
	for i, s := range shapes {
		c := s.fit(weeks)
		if g.curve == nil && misses[i] <= s.leeway*slices.Min(misses)+betterBy {
			g.curve = c
		}
		if misses[i] <= plausibleMiss*slices.Min(misses)+betterBy && c.line.X.Spread() > 0 {
			g.plausible = append(g.plausible, c)
		}
	}
	g.rising, g.weeks = g.curve, len(weeks)
	if g.line.X.Spread() == 0 {
		g.rising = linear.fit(weeks)
		g.plausible = append(g.plausible, g.rising)
	}
	return g, unusual
}

// Factors returns by how much demand grows in so many weeks from the end, and the range of that.
func (g *Growth) Factors(weeks float64) (factor, low, high float64) {
	c := g.rising
	now, ahead := c.line.At(c.ofTime(g.end)), c.ofTime(g.end+weeks)-c.ofTime(g.end)
	after := func(slope float64) float64 { return c.total(now+slope*ahead) / c.total(now) }
	half := c.halfRange(c.line.SlopeError())
	factor = g.at(g.end+weeks) / g.at(g.end)
	return factor, min(after(c.line.Slope()-half), factor), max(after(c.line.Slope()+half), factor)
}

// Growing reports whether growth is clear of the noise, and enough to matter. g may be nil.
func (g *Growth) Growing() bool {
	const leastWeekly = 1.005
	if g == nil {
		return false
	}
	weekly, low, _ := g.Factors(1)
	return low > 1 && weekly >= leastWeekly
}

// ahead returns the total that is expected so many weeks after the last, and its range.
func (g *Growth) ahead(weeks int) (total, low, high float64) {
	at := g.end - 0.5 + float64(weeks)
	total = g.at(at)
	low, high = total, total
	for _, c := range g.plausible {
		middle, half := c.line.At(c.ofTime(at)), c.halfRange(c.line.PredictionError(c.ofTime(at)))
		low, high = min(low, c.total(middle-half)), max(high, c.total(middle+half))
	}
	return total, low, high
}

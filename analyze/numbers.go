package analyze

import (
	"math"
	"slices"
	"strconv"
)

func round(x float64) int64 { return int64(math.Round(x)) }

// ceil rounds up, except for floating-point dust.
func ceil(x float64) int64 { return int64(math.Ceil(x - 1e-7 - math.Abs(x)*1e-13)) }

// roundUp rounds up to two significant figures.
func roundUp(x float64) int64 {
	n, unit := ceil(x), int64(1)
	for n > 100*unit {
		unit *= 10
	}
	return (n + unit - 1) / unit * unit
}

// clamp32 keeps a count within the range of a call's fields.
func clamp32(n int64) int32 { return int32(min(n, math.MaxInt32)) }

// floorDiv rounds down, also before 1970.
func floorDiv(a, b int64) int64 {
	if a < 0 {
		a -= b - 1
	}
	return a / b
}

// ratio is nil where the whole is nothing.
func ratio[T int64 | float64](part, whole T) *float64 {
	if whole == 0 {
		return nil
	}
	return new(tidy(float64(part) / float64(whole)))
}

// share is 0 where the whole is nothing.
func share[T int | int64 | float64](part, whole T) float64 {
	if whole == 0 {
		return 0
	}
	return tidy(float64(part) / float64(whole))
}

// tidy drops the digits that only rounding error fills.
func tidy(x float64) float64 { return math.Round(x*1e9) / 1e9 }

// quantile is by nearest rank. It sorts the values, of which there must be one.
func quantile(values []float64, q float64) float64 {
	slices.Sort(values)
	return values[nearestRank(q, int64(len(values)))-1]
}

// median sorts the values, of which there must be one.
func median(values []float64) float64 {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// A line is a least-squares fit of y against x, updated a point at a time.
type line struct{ n, x, y, xx, xy, yy float64 }

func (l *line) add(x, y float64) {
	l.n++
	l.x += x
	l.y += y
	l.xx += x * x
	l.xy += x * y
	l.yy += y * y
}

func (l *line) spreadX() float64 { return l.xx - l.x*l.x/l.n }

// slope is 0 where x does not vary.
func (l *line) slope() float64 {
	if l.n < 2 || l.spreadX() <= 1e-9*l.xx {
		return 0
	}
	return (l.xy - l.x*l.y/l.n) / l.spreadX()
}

func (l *line) at(x float64) float64 { return l.y/l.n + l.slope()*(x-l.x/l.n) }

// scatter is the standard deviation about the line. It needs three points.
func (l *line) scatter() float64 {
	b := l.slope()
	return math.Sqrt(max(l.yy-l.y*l.y/l.n-b*b*l.spreadX(), 0) / (l.n - 2))
}

// grouped writes a number in full, with commas between thousands.
func grouped(n int64) string {
	text := strconv.FormatInt(n, 10)
	for i := len(text) - 3; i > 0 && text[i-1] != '-'; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

// positive is max(x, 0), without the built-in's cost of handling NaN.
func positive(x float64) float64 {
	if x > 0 {
		return x
	}
	return 0
}

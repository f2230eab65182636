// Package stats is the arithmetic that the stages share: rounding, shares,
// quantiles, straight lines and bisection.
package stats

import (
	"math"
	"slices"
)

// Largest bounds a figure that growth has multiplied, so that it fits an int64 however it is rounded.
const Largest = 1e17

// Hundredths rounds to two decimal places.
func Hundredths(x float64) float64 { return math.Round(x*100) / 100 }

// Round rounds to the nearest whole number.
func Round(x float64) int64 { return int64(math.Round(x)) }

// Ceil rounds up, except for floating-point dust.
func Ceil(x float64) int64 { return int64(math.Ceil(x - 1e-7 - math.Abs(x)*1e-13)) }

// RoundUp rounds up to two significant figures.
func RoundUp(x float64) int64 {
	n, unit := Ceil(x), int64(1)
	for n > 100*unit {
		unit *= 10
	}
	return (n + unit - 1) / unit * unit
}

// Clamp32 keeps a count within the range of a call's fields.
func Clamp32(n int64) int32 { return int32(min(n, math.MaxInt32)) }

// Ratio is nil where the whole is nothing.
func Ratio[T int64 | float64](part, whole T) *float64 {
	if whole == 0 {
		return nil
	}
	return new(Share(part, whole))
}

// Share is 0 where the whole is nothing.
func Share[T int | int64 | float64](part, whole T) float64 {
	if whole == 0 {
		return 0
	}
	return Tidy(float64(part) / float64(whole))
}

// Tidy drops the digits that only rounding error fills.
func Tidy(x float64) float64 { return math.Round(x*1e9) / 1e9 }

// OneIf is 1 for true and 0 for false. It compiles without a branch, which matters
// in a loop over calls where the condition falls at random.
func OneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

// NearestRank returns the rank, from 1, of a quantile among n values.
func NearestRank(q float64, n int64) int64 { return max(Ceil(q*float64(n)), 1) }

// Quantile is by nearest rank. It reorders the values, of which there must be one.
func Quantile(values []float64, q float64) float64 {
	return Ranked(values, NearestRank(q, int64(len(values))))
}

// Ranked returns the value of that rank, from 1, without sorting them all. It reorders the values.
func Ranked(values []float64, rank int64) float64 {
	const few = 64
	for len(values) > few {
		pivot, below := Median([]float64{values[0], values[len(values)/2], values[len(values)-1]}), 0
		for i, v := range values {
			values[i], values[below] = values[below], v
			below += OneIf(v < pivot)
		}
		if int64(below) >= rank {
			values = values[:below]
			continue
		}
		values, rank = values[below:], rank-int64(below)
		if below <= len(values)/few {
			break // many are equal, which a sort is quick at
		}
	}
	slices.Sort(values)
	return values[rank-1]
}

// Median sorts the values, of which there must be one.
func Median(values []float64) float64 {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// A Bracket holds the point at which a test turns from false to true.
type Bracket[T int64 | float64] struct{ False, True T }

// Bisect halves the bracket until it is narrow enough, or has no value inside.
func (b Bracket[T]) Bisect(test func(T) bool, narrow func(Bracket[T]) bool) Bracket[T] {
	for !narrow(b) {
		switch middle := b.False + (b.True-b.False)/2; {
		case middle == b.False || middle == b.True:
			return b
		case test(middle):
			b.True = middle
		default:
			b.False = middle
		}
	}
	return b
}

// Within returns a test of whether a bracket is no wider than a share of its upper end.
func Within[T int64 | float64](share float64) func(Bracket[T]) bool {
	return func(b Bracket[T]) bool { return float64(b.True-b.False) <= share*float64(b.True) }
}

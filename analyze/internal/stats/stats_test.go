package stats

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestRoundUpKeepsTwoFigures(t *testing.T) {
	for x, want := range map[float64]int64{0: 0, 7.2: 8, 99: 99, 100: 100, 100.5: 110, 43_320: 44_000, 37_500 * 1.2: 45_000, 990_001: 1_000_000} {
		if got := RoundUp(x); got != want {
			t.Errorf("RoundUp(%v) = %d, want %d", x, got, want)
		}
	}
}

func TestTallyQuantilesAreExact(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for _, n := range []int{1, 2, 101, fewValues, 3 * fewValues} {
		var tally Tally
		var values []int64
		for range n {
			value, weight := int64(r.NormFloat64()*600_000), 1+r.IntN(3)
			tally.Add(int32(value), float64(weight))
			values = append(values, slices.Repeat([]int64{value}, weight)...)
		}
		slices.Sort(values)
		n := len(values)
		if got, want := *tally.Median(), float64(values[(n-1)/2]+values[n/2])/2; got != want {
			t.Errorf("median of %d = %v, want %v", n, got, want)
		}
		if got, want := tally.Quantiles(0.05, 0.95, 1), []int64{values[(5*n+99)/100-1], values[(95*n+99)/100-1], values[n-1]}; !slices.Equal(got, want) {
			t.Errorf("quantiles of %d = %v, want %v", n, got, want)
		}
	}
}

func TestBisectionFindsTheTurningPoint(t *testing.T) {
	if got := (Bracket[int64]{-1, 1000}).Bisect(func(n int64) bool { return n >= 37 }, Within[int64](0)); got != (Bracket[int64]{36, 37}) {
		t.Errorf("whole numbers: got %v", got)
	}
	got := Bracket[float64]{1, 2}.Bisect(func(x float64) bool { return x*x >= 2 }, Within[float64](0.001))
	if got.False > 1.41421 || got.True < 1.41422 || got.True-got.False > 0.0015 {
		t.Errorf("the root of 2: got %v", got)
	}
}

func TestRankedAgreesWithSorting(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		values, distinct := make([]float64, 1+r.IntN(2000)), 1<<r.IntN(12)
		for i := range values {
			values[i] = float64(r.IntN(distinct))
		}
		rank := 1 + r.IntN(len(values))
		if want, got := slices.Sorted(slices.Values(values))[rank-1], Ranked(values, int64(rank)); got != want {
			t.Fatalf("rank %d of %d: got %v, want %v", rank, len(values), got, want)
		}
	}
}

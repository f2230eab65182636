package analyze

import (
	"iter"
	"maps"
	"slices"

	. "github.com/ratelog/ratelog/analyze/findings"
)

// A tally gives exact quantiles of whole numbers, in memory that grows with
// their range and not with their count. The zero value is empty.
type tally struct {
	n, sum int64
	few    []int32
	// Once there are many, values below len(small) are counted there, and the rest in large.
	small []int64
	large map[int32]int64
}

const (
	tallyFew   = 1 << 14
	tallySmall = 1 << 16
)

func (t *tally) add(v int32) {
	t.n++
	t.sum += int64(v)
	if t.small != nil {
		t.count(v, 1)
	} else if t.few = append(t.few, v); len(t.few) == tallyFew {
		t.spread()
	}
}

func (t *tally) count(v int32, times int64) {
	if v >= 0 && v < tallySmall {
		t.small[v] += times
	} else {
		t.large[v] += times
	}
}

func (t *tally) spread() {
	t.small, t.large = make([]int64, tallySmall), map[int32]int64{}
	for _, v := range t.few {
		t.count(v, 1)
	}
	t.few = nil
}

func (t *tally) merge(o *tally) {
	for v, times := range o.ascending() {
		for range times {
			t.add(v)
		}
	}
}

// ascending yields each value and how often it was added.
func (t *tally) ascending() iter.Seq2[int32, int64] {
	return func(yield func(int32, int64) bool) {
		slices.Sort(t.few)
		for _, v := range t.few {
			if !yield(v, 1) {
				return
			}
		}
		values := slices.Collect(maps.Keys(t.large))
		for v, times := range t.small {
			if times > 0 {
				values = append(values, int32(v))
			}
		}
		slices.Sort(values)
		for _, v := range values {
			times, ok := t.large[v]
			if !ok {
				times = t.small[v]
			}
			if !yield(v, times) {
				return
			}
		}
	}
}

// ranked returns the values of those ranks, which count from 1 and ascend.
func (t *tally) ranked(ranks ...int64) []int64 {
	values, seen := make([]int64, 0, len(ranks)), int64(0)
	for v, times := range t.ascending() {
		for seen += times; len(values) < len(ranks) && ranks[len(values)] <= seen; {
			values = append(values, int64(v))
		}
	}
	return values[:len(ranks)]
}

// quantile is by nearest rank. It is 0 for an empty tally.
func (t *tally) quantile(q float64) int64 { return t.ranked(nearestRank(q, t.n))[0] }

// median is the mean of the middle two where the count is even, and nil if there is none.
func (t *tally) median() *float64 {
	if t.n == 0 {
		return nil
	}
	middle := t.ranked((t.n+1)/2, t.n/2+1)
	return new(float64(middle[0]+middle[1]) / 2)
}

// waits summarises a tally of milliseconds, each of which stands for scale calls.
func (t *tally) waits(scale float64) Waits {
	v := t.ranked(nearestRank(0.5, t.n), nearestRank(0.95, t.n), t.n)
	return Waits{Calls: round(float64(t.n) * scale), P50MS: v[0], P95MS: v[1], LongestMS: v[2], TotalMS: round(float64(t.sum) * scale)}
}

func nearestRank(q float64, n int64) int64 { return max(ceil(q*float64(n)), 1) }

// A thinned keeps an evenly spaced few hundred of the values it is given.
type thinned[T any] struct {
	values []T
	seen   int64
	shift  uint8 // one in 1<<shift is kept
}

func (t *thinned[T]) add(v T) {
	if t.next() {
		t.keep(v)
	}
}

// next counts a value, and reports whether it is one to keep.
func (t *thinned[T]) next() bool {
	t.seen++
	return (t.seen-1)&(1<<t.shift-1) == 0
}

func (t *thinned[T]) keep(v T) {
	if t.values = append(t.values, v); len(t.values) == 1024 {
		for i := range 512 {
			t.values[i] = t.values[2*i]
		}
		t.values = t.values[:512]
		t.shift++
	}
}

// quantile is by nearest rank over the values kept, of which there must be one.
func (t *thinned[T]) quantile(q float64, of func(T) float64) float64 {
	values := make([]float64, len(t.values))
	for i, v := range t.values {
		values[i] = of(v)
	}
	return quantile(values, q)
}

package stats

import (
	"cmp"
	"math"
	"slices"

	"github.com/ratelog/ratelog/analyze/findings"
)

// A Tally gives exact quantiles of whole numbers, in memory that grows with their
// range and not with their count. The zero value is empty.
type Tally struct {
	// N is the number of values and Sum their sum, both by weight.
	N, Sum float64
	few    []weighted
	// Once there are many, the usual values are counted in pages, and the rest in a map.
	pages *[usualValues / pageValues]*[pageValues]float64
	rest  map[int32]float64
}

type weighted struct {
	value  int32
	weight float64
}

const (
	fewValues  = 1 << 11
	pageValues = 1 << 9
	// The usual values are steps of input and waits in milliseconds: from -262,144 to 786,432.
	leastUsual, usualValues = -1 << 18, 1 << 20
)

// Add adds a value that stands for weight values.
func (t *Tally) Add(value int32, weight float64) {
	t.N += weight
	t.Sum += weight * float64(value)
	if t.pages != nil {
		t.count(value, weight)
		return
	}
	t.few = append(t.few, weighted{value, weight})
	if len(t.few) == fewValues {
		t.spread()
	}
}

func (t *Tally) count(value int32, weight float64) {
	place := uint32(value - leastUsual)
	if place >= usualValues {
		t.rest[value] += weight
		return
	}
	page := &t.pages[place/pageValues]
	if *page == nil {
		*page = new([pageValues]float64)
	}
	(*page)[place%pageValues] += weight
}

func (t *Tally) spread() {
	t.pages, t.rest = new([usualValues / pageValues]*[pageValues]float64), map[int32]float64{}
	for _, v := range t.few {
		t.count(v.value, v.weight)
	}
	t.few = nil
}

// Merge adds the values of another.
func (t *Tally) Merge(o *Tally) {
	for value, weight := range o.ascending {
		t.Add(value, weight)
	}
}

// ascending yields each value and its weight, lowest first.
func (t *Tally) ascending(yield func(int32, float64) bool) {
	list := slices.Clone(t.few)
	for value, weight := range t.rest {
		list = append(list, weighted{value, weight})
	}
	slices.SortFunc(list, func(a, b weighted) int { return cmp.Compare(a.value, b.value) })
	// passBelow yields the listed values that are under a bound, and reports whether more are wanted.
	passBelow := func(bound int64) bool {
		for ; len(list) > 0 && int64(list[0].value) < bound; list = list[1:] {
			if !yield(list[0].value, list[0].weight) {
				return false
			}
		}
		return true
	}
	if !passBelow(leastUsual) {
		return
	}
	for i := 0; t.pages != nil && i < len(t.pages); i++ {
		for k := 0; t.pages[i] != nil && k < pageValues; k++ {
			if weight := t.pages[i][k]; weight > 0 && !yield(int32(leastUsual+i*pageValues+k), weight) {
				return
			}
		}
	}
	passBelow(math.MaxInt64)
}

// Quantiles are by nearest rank, and must ascend. They are 0 for an empty tally.
func (t *Tally) Quantiles(qs ...float64) []int64 {
	const dust = 1e-12
	values, seen := make([]int64, 0, len(qs)), 0.0
	for value, weight := range t.ascending {
		for seen += weight; len(values) < len(qs) && qs[len(values)]*t.N*(1-dust) <= seen; {
			values = append(values, int64(value))
		}
	}
	return values[:len(qs)]
}

// Median is the mean of the middle two where the count is even, and nil if there is none.
func (t *Tally) Median() *float64 {
	if t.N == 0 {
		return nil
	}
	middle := t.Quantiles(0.5, 0.5+0.5/t.N)
	return new(float64(middle[0]+middle[1]) / 2)
}

// Waits summarises a tally of milliseconds.
func (t *Tally) Waits() findings.Waits {
	v := t.Quantiles(0.5, 0.95, 1)
	return findings.Waits{Calls: Round(t.N), P50MS: v[0], P95MS: v[1], LongestMS: v[2], TotalMS: Round(t.Sum)}
}

// An EvenSample keeps all of the values that it is given or, from 1,024 on, an evenly
// spaced 512 or more. The zero value is empty.
type EvenSample[T any] struct {
	Values []T
	Seen   int64
	skip   int64 // one less than a power of two
}

// Add offers a value.
func (t *EvenSample[T]) Add(v T) {
	t.Seen++
	if (t.Seen-1)&t.skip == 0 {
		t.keep(v)
	}
}

func (t *EvenSample[T]) keep(v T) {
	const most = 1024
	t.Values = append(t.Values, v)
	if len(t.Values) == most {
		for i := range most / 2 {
			t.Values[i] = t.Values[2*i]
		}
		t.Values, t.skip = t.Values[:most/2], 2*t.skip+1
	}
}

// Quantiles are by nearest rank over the values kept, of which there must be one.
func (t *EvenSample[T]) Quantiles(of func(T) float64, qs ...float64) []float64 {
	values, found := make([]float64, len(t.Values)), make([]float64, len(qs))
	for i, v := range t.Values {
		values[i] = of(v)
	}
	for i, q := range qs {
		found[i] = Quantile(values, q)
	}
	return found
}

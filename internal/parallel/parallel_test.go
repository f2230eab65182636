package parallel

import (
	"slices"
	"testing"
)

func TestEachRunsEveryJobOnce(t *testing.T) {
	for _, n := range []int{0, 1, 1000} {
		runs := make([]int, n)
		if Each(n, func(i int) { runs[i]++ }); !slices.Equal(runs, slices.Repeat([]int{1}, n)) {
			t.Errorf("of %d jobs, each ran this often: %v", n, runs)
		}
	}
}

func TestPipeKeepsTheOrderWhileItsSlicesAreReused(t *testing.T) {
	var sent, got, some []int
	p := NewPipe(func(some []int) { got = append(got, some...) })
	for i := range 10_000 {
		if sent, some = append(sent, i), append(some, i); i%7 == 0 {
			some = p.Send(some)
		}
	}
	p.Send(some)
	if p.Close(); !slices.Equal(got, sent) {
		t.Errorf("got %d values, want the %d that were sent, in order", len(got), len(sent))
	}
}

package agenda

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestPopsInOrderOfTime(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	var a Agenda[int64]
	var want []int64
	for range 5000 {
		if at := r.Int64N(500); len(want) == 0 || r.IntN(5) < 3 {
			a.Push(at, -at)
			want = append(want, at)
			continue
		}
		slices.Sort(want)
		if a.Due(want[0]-1) || !a.Due(want[0]) {
			t.Fatalf("Due disagrees with a first item at %d", want[0])
		}
		if at, value := a.Pop(); at != want[0] || value != -at {
			t.Fatalf("Pop = %d, %d; want %d and its value", at, value, want[0])
		}
		want = want[1:]
	}
}

package index

import (
	"math/rand/v2"
	"testing"
)

func TestIndexAgreesWithTheBuiltInMap(t *testing.T) {
	for _, ids := range []int64{300, 30_000} {
		r := rand.New(rand.NewPCG(1, 1))
		var x Index
		want := map[int64]int{}
		for i := range 200_000 {
			if id := 1 + r.Int64N(ids); r.IntN(2) == 0 {
				x.Put(id, i)
				want[id] = i
			} else {
				x.Delete(id)
				delete(want, id)
			}
			id := 1 + r.Int64N(ids)
			got, found := x.Get(id)
			if w, wanted := want[id]; found != wanted || found && got != w || x.len != len(want) {
				t.Fatalf("step %d: Get(%d) = %d, %v; want %d, %v", i, id, got, found, w, wanted)
			}
		}
	}
}

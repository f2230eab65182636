package analyze

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ratelog/ratelog/internal/table"
)

func TestIDMapAgreesWithTheBuiltInMap(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	var m idMap
	want := map[table.ID]int64{}
	for i := range int64(50_000) {
		id := table.ID(1 + r.IntN(300))
		if r.IntN(2) == 0 {
			m.put(id, i)
			want[id] = i
		} else {
			m.delete(id)
			delete(want, id)
		}
		id = table.ID(1 + r.IntN(300))
		got, found := m.get(id)
		if w, wanted := want[id]; found != wanted || found && got != w || m.len != len(want) {
			t.Fatalf("step %d: get(%d) = %d, %v; want %d, %v", i, id, got, found, w, wanted)
		}
	}
}

func TestTallyQuantilesAreExact(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for _, n := range []int{1, 2, 100, 3 * tallyFew} {
		var counts tally
		values := make([]int64, n)
		for i := range values {
			values[i] = int64(r.NormFloat64() * 50_000)
			counts.add(int32(values[i]))
		}
		slices.Sort(values)
		known(t, "median", counts.median(), float64(values[(n-1)/2]+values[n/2])/2)
		equal(t, "p95", counts.quantile(0.95), values[(95*n+99)/100-1])
	}
}

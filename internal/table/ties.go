package table

import (
	"cmp"
	"slices"

	"github.com/ratelog/ratelog/instrument/record"
)

// ties is the room in which the rows of one millisecond are put in order.
type ties struct {
	rows, places []int32
	// seen gives the place in rows of each identity.
	seen map[identity]int
}

// An identity tells one attempt from another. The zero value is no identity.
type identity struct {
	id      int64
	retries int64
	// A client may give its retries the id of the first request, so the outcome counts too.
	served bool
}

func (c *Chunk) identity(row int32) identity {
	cell := func(f Field) int64 { return c.Column(f)[row] }
	retries, served := cell(Retries), record.Outcome(cell(Outcome)) == record.OK
	switch {
	case cell(Span) != 0:
		return identity{cell(Span) ^ cell(Trace)<<1, retries, served}
	case cell(Request) != 0:
		return identity{cell(Request), retries, served}
	case cell(Call) != 0 && retries != 0:
		return identity{cell(Call) ^ cell(Source)<<56, retries, served}
	}
	return identity{}
}

// settleTies orders the rows of one instant by retry count and then as in the
// input, and drops the repeats of a record.
// Copies have the same identity and start in the same millisecond, as
// exports differ in how finely they keep time.
func (c *Chunk) settleTies() {
	times := c.Column(Time)
	// The rows before read have their places in c.order[:kept].
	kept, read := 0, 0
	for start := 0; start+1 < len(times); start++ {
		if times[start+1]-times[start] >= 1e6 {
			continue
		}
		end, limit := start+1, startOfMillisecond(times[start])+1e6
		for end < len(times) && times[end] < limit {
			end++
		}
		if rows := c.distinct(start, end); len(rows) < end-start || !slices.IsSorted(rows) {
			c.ties.places = c.ties.places[:0]
			for _, row := range rows {
				c.ties.places = append(c.ties.places, c.order[row])
			}
			kept += copy(c.order[kept:], c.order[read:start])
			kept += copy(c.order[kept:], c.ties.places)
			read = end
		}
		start = end - 1
	}
	if read > 0 {
		c.Repeats, c.order = read-kept, append(c.order[:kept], c.order[read:]...)
		c.moved, c.unpacked = c.moved[:0], 0
		c.noteMoves(0, c.Len())
	}
}

// distinct returns the rows of one millisecond in order. Of several copies it keeps the first with the most usage.
func (c *Chunk) distinct(start, end int) []int32 {
	const dropped, fewIdentities = -1, 64
	t := &c.ties
	t.rows = t.rows[:0]
	for row := start; row < end; row++ {
		t.rows = append(t.rows, int32(row))
	}
	if len(t.rows) == 1 {
		return t.rows
	}
	times, retries := c.Column(Time), c.Column(Retries)
	slices.SortFunc(t.rows, func(a, b int32) int {
		if times[a] != times[b] {
			return cmp.Compare(times[a], times[b])
		}
		orders, positions := c.Column(batchOrder), c.Column(position)
		return cmp.Or(cmp.Compare(retries[a], retries[b]), cmp.Compare(uint64(orders[a]), uint64(orders[b])), cmp.Compare(positions[a], positions[b]))
	})
	if len(t.seen) > fewIdentities || t.seen == nil {
		t.seen = map[identity]int{} // a large map is slow to clear
	}
	clear(t.seen)
	usage := func(row int32) int64 { return c.Column(Input)[row] + c.Column(Output)[row] }
	for i, row := range t.rows {
		id := c.identity(row)
		switch earlier, repeated := t.seen[id]; {
		case id == identity{}:
		case !repeated:
			t.seen[id] = i
		case usage(row) > usage(t.rows[earlier]):
			t.rows[earlier], t.rows[i] = row, dropped
		default:
			t.rows[i] = dropped
		}
	}
	kept := slices.DeleteFunc(t.rows, func(row int32) bool { return row == dropped })
	insertionSort(kept, times) // a fuller copy may have been the later one
	return kept
}

package table

import (
	"cmp"
	"slices"

	"github.com/ratelog/ratelog/instrument/record"
)

// A deduplicator drops the repeats of a record. Copies have the same identity
// and start in the same millisecond: exports differ in how finely they keep time.
type deduplicator struct {
	dropped int64
	seen    map[identity]int
}

// An identity tells one attempt from another. The zero value is no identity.
type identity struct {
	id      ID
	retries int64
	// A client may give its retries the id of the first request, so the outcome counts too.
	served bool
}

func (r *Row) identity() identity {
	retries, served := r.Cell(Retries), r.Outcome() == record.OK
	switch {
	case r.ID(Span) != 0:
		return identity{r.ID(Span) ^ r.ID(Trace)<<1, retries, served}
	case r.ID(Request) != 0:
		return identity{r.ID(Request), retries, served}
	case r.ID(Call) != 0 && retries != 0:
		return identity{r.ID(Call) ^ ID(r.Cell(Source))<<56, retries, served}
	}
	return identity{}
}

// settle puts rows of one instant in the order of the input, and drops repeats.
func (d *deduplicator) settle(rows []Row) []Row {
	kept := 0
	for start, end := 0, 0; start < len(rows); start = end {
		limit := (millisecond(rows[start].Time) + 1) * 1e6
		for end = start + 1; end < len(rows) && rows[end].Time < limit; {
			end++
		}
		switch {
		case end-start > 1:
			kept += copy(rows[kept:], d.distinct(rows[start:end]))
		case kept != start:
			rows[kept] = rows[start]
			kept++
		default:
			kept++
		}
	}
	return rows[:kept]
}

func (d *deduplicator) distinct(group []Row) []Row {
	slices.SortStableFunc(group, func(a, b Row) int {
		if a.Time != b.Time {
			return cmp.Compare(a.Time, b.Time)
		}
		return cmp.Or(cmp.Compare(a.Cell(Retries), b.Cell(Retries)), cmp.Compare(a.layout.order, b.layout.order),
			cmp.Compare(a.Cell(position), b.Cell(position)))
	})
	if len(d.seen) > 64 || d.seen == nil {
		d.seen = map[identity]int{}
	}
	clear(d.seen)
	kept := group[:0]
	for _, row := range group {
		if id := row.identity(); id != (identity{}) {
			if at, repeated := d.seen[id]; repeated {
				if row.Cell(Input)+row.Cell(Output) > kept[at].Cell(Input)+kept[at].Cell(Output) {
					row.Time = kept[at].Time
					kept[at] = row
				}
				d.dropped++
				continue
			}
			d.seen[id] = len(kept)
		}
		kept = append(kept, row)
	}
	return kept
}

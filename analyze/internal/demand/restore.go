package demand

import (
	"cmp"
	"slices"

	"github.com/ratelog/ratelog/analyze/internal/calls"
	"github.com/ratelog/ratelog/analyze/internal/clients"
	"github.com/ratelog/ratelog/analyze/internal/timeline"
	"github.com/ratelog/ratelog/internal/spool"
)

// Restored returns the demand, which must be as logged, as it would be with room. Beyond about
// that many calls only the worst hours are restored, since those set the limit that it needs.
// The demand is to be released.
func (d Demand) Restored(in *spool.Spool, mostCalls int64) Demand {
	hours := timeline.Always()
	if d.logged.Len() > mostCalls && !d.logged.Sampled {
		hours = worstHours(d.Minutes, mostCalls)
	}
	stream, account := clients.Restore(d.logged, d.model, d.own(hours))
	kept, minutes := d.logged.Keep(in, stream, hours)
	d.Whole = slices.Equal(hours, timeline.Always())
	if !d.Whole && account.NeedsEveryCall() {
		kept.Release()
		return d.Restored(in, d.logged.Len())
	}
	d.kept, d.Clients = kept, account

	logged, others := d.own, hours.Others()
	pieces := func(spans timeline.Spans) timeline.Spans {
		list := slices.Concat(spans.Intersect(hours), spans.Intersect(others))
		slices.SortFunc(list, func(a, b timeline.Span) int { return cmp.Compare(a.From, b.From) })
		return list
	}
	if account.Changed() {
		spliced := make(calls.Minutes, 0, len(d.Minutes)+len(minutes))
		for _, piece := range pieces(timeline.Always()) {
			from := d.Minutes
			if hours.Contains(piece.From) {
				from = minutes
			}
			spliced = append(spliced, from.Between(piece.From, piece.To)...)
		}
		d.Minutes = spliced
	}
	return d.withOwn(func(spans timeline.Spans) calls.Stream {
		return func(yield func([]calls.Call) bool) {
			list := pieces(spans)
			for i, piece := range list {
				source := logged
				if hours.Contains(piece.From) {
					source = kept.Within
				}
				for some := range source(list[i : i+1]) {
					if !yield(some) {
						return
					}
				}
			}
		}
	})
}

// RestoredSample returns a sample of the demand, which must be as logged, as it would be with room. It is to be released.
func (d Demand) RestoredSample(in *spool.Spool, sample *calls.Sample) Demand {
	stream, account := clients.Restore(d.logged, d.model, sample.Of(d.Calls))
	d.kept, d.Clients = calls.Keep(in, stream), account
	d.Calls, d.own, d.Minutes = d.kept.Within, nil, nil
	return d
}

// worstHours returns those in which calls waited and failed most or, failing that, were most
// in number, until they hold that many calls. Each comes with the hour before and the hour
// after, in which its sessions begin and end.
func worstHours(minutes calls.Minutes, mostCalls int64) timeline.Spans {
	// A failure weighs as much as a wait of this length.
	const failureMS = 30_000
	type hour struct{ index, harm, calls int64 }
	var hours []hour
	for i := range minutes {
		m := &minutes[i]
		if index := timeline.Index(m.Start(), timeline.Hour); len(hours) == 0 || hours[len(hours)-1].index != index {
			hours = append(hours, hour{index: index})
		}
		h := &hours[len(hours)-1]
		h.harm, h.calls = h.harm+m.WaitedMS+failureMS*int64(m.Failed), h.calls+int64(m.Calls)
	}
	unchosen := map[int64]int64{}
	for _, h := range hours {
		unchosen[h.index] = h.calls
	}
	slices.SortStableFunc(hours, func(a, b hour) int { return cmp.Or(cmp.Compare(b.harm, a.harm), cmp.Compare(b.calls, a.calls)) })
	var chosen []timeline.Span
	for i := 0; i < len(hours) && mostCalls > 0; i++ {
		h := hours[i]
		chosen = append(chosen, timeline.Span{From: (h.index - 1) * timeline.Hour, To: (h.index+2)*timeline.Hour - 1})
		for index := h.index - 1; index <= h.index+1; index++ {
			mostCalls, unchosen[index] = mostCalls-unchosen[index], 0
		}
	}
	return timeline.Union(chosen...)
}

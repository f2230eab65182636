package analyze

import (
	"cmp"
	"slices"

	"github.com/ratelog/ratelog/instrument/record"
)

// A sample is the calls that a report's many replays read. For most pools it is
// all of them. For a large one it is the stretches in which a limit was within
// reach and, if those are still many, an even choice among them.
type sample struct {
	calls *series
	// own is true if calls is a copy, and count is the number that are not warm-up or outside.
	own   bool
	count int64
	// scale turns a count in the sample into one for the pool.
	scale float64
	// recorded is the sample as the provider met it; see asRecorded.
	recorded *series
}

const (
	// A pool is allowed at least this many calls and stretches.
	leastSampleCalls     = 20_000
	leastSampleStretches = 8
	stretchMinutes       = 20
	warmUpMinutes        = 4
)

func (s *sample) release() {
	if s.own {
		s.calls.release()
	}
	if s.recorded != nil {
		s.recorded.release()
	}
}

type stretch struct{ index, calls, refused int64 }

func (p *pool) sample() *sample {
	if p.sampled != nil {
		return p.sampled
	}
	p.sampled = &sample{calls: p.calls, count: p.totals.Calls - p.setAside.Calls, scale: 1}
	allowed := max(p.SampleCalls*p.rows/p.table.Len(), leastSampleCalls)
	if p.sampled.count <= allowed || slices.ContainsFunc(p.enforceable(), p.dailyMatters) {
		return p.sampled
	}
	busy, busyCalls := p.busyStretches()
	n := min(max(int64(len(busy))*allowed/max(busyCalls, 1), leastSampleStretches), int64(len(busy)))
	slices.SortStableFunc(busy, func(a, b stretch) int {
		return cmp.Or(cmp.Compare(a.refused, b.refused), cmp.Compare(a.calls, b.calls))
	})
	var indexes []int64
	for i := range n {
		indexes = append(indexes, busy[(2*i+1)*int64(len(busy))/(2*n)].index)
	}
	slices.Sort(indexes)
	var spans []span
	for _, index := range indexes {
		spans = extend(spans, span{(index*stretchMinutes - warmUpMinutes) * minuteNS, (index+1)*stretchMinutes*minuteNS - 1})
	}
	s := &sample{calls: &series{store: p.store}, own: true}
	for c := range p.calls.each(spans) {
		for len(indexes) > 1 && c.at >= (indexes[0]+1)*stretchMinutes*minuteNS {
			indexes = indexes[1:]
		}
		copied := *c
		if c.at < indexes[0]*stretchMinutes*minuteNS {
			copied.flags |= warmUp
		} else if !c.is(outside) {
			s.count++
		}
		s.calls.append(&copied)
	}
	s.scale = float64(max(busyCalls, 1)) / float64(max(s.count, 1))
	p.sampled = s
	return s
}

// dailyMatters reports whether a daily limit is close enough that whole days must be replayed.
func (p *pool) dailyMatters(b record.Budget) bool {
	return daily(b) && (p.causes.of(b) > 0 || p.peakDay(b) > float64(p.limits[b].current())/2)
}

// busyStretches returns those with a refusal or a minute at half a limit. Two
// neighbouring minutes below half cannot fill a 60 s window or empty a bucket.
func (p *pool) busyStretches() (busy []stretch, calls int64) {
	budgets := slices.DeleteFunc(p.enforceable(), func(b record.Budget) bool { return b != measureOf(b) })
	for rest := p.minutes.list; len(rest) > 0; {
		s, near := stretch{index: floorDiv(rest[0].index, stretchMinutes)}, false
		for ; len(rest) > 0 && rest[0].index < (s.index+1)*stretchMinutes; rest = rest[1:] {
			m := &rest[0]
			s.calls, s.refused = s.calls+int64(m.calls), s.refused+int64(m.refused)
			for _, b := range budgets {
				near = near || 2*m.demand[b] > float64(p.limits[b].at(m.start()))
			}
		}
		if near || s.refused > 0 {
			busy, calls = append(busy, s), calls+s.calls
		}
	}
	return busy, calls
}

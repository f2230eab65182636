package calls

import (
	"cmp"
	"slices"
	"time"

	"github.com/ratelog/ratelog/analyze/internal/stats"
	"github.com/ratelog/ratelog/analyze/internal/timeline"
	"github.com/ratelog/ratelog/instrument/record"
)

// A Sample is the stretches of a pool that are read where one question takes many
// passes over the calls. The zero value is the whole pool.
//
// A stretch is chosen with a chance that rises with its refusals, and stands for the
// inverse of that chance. So the worst are always in, and counts are unbiased.
type Sample struct {
	stretches []stretch
	// Calls is the number in the stretches.
	Calls int64
}

type stretch struct {
	start int64
	// calls and refused are its counts, and near those of its calls in minutes near a limit.
	calls, refused, near float64
	// importance is its part of the pool, by a blend of those.
	importance float64
	share      float32
}

const (
	stretchLength = 20 * timeline.Minute
	// warmUp is how long before a stretch the calls are replayed uncounted, to fill the meters.
	warmUp = 4 * timeline.Minute
	// leastStretches are chosen, however many calls they hold.
	leastStretches = 8
	// The blend of a stretch's importance. Refusals are what is estimated; calls near a
	// limit may be refused in a replay; and all calls count towards a remedy's cost.
	forRefused, forNear, forCalls = 0.7, 0.2, 0.1
	// nearShare is the share of a limit from which a minute is near it. Two minutes
	// below half cannot fill a 60 s window or empty a bucket.
	nearShare = 0.5
)

// IsWhole reports whether the sample is every call.
func (s *Sample) IsWhole() bool { return s.stretches == nil }

// Sample chooses about that many calls. A pool with no more, or whose daily limit matters, is taken whole.
func (c *Calls) Sample(allowed int64) *Sample {
	if c.Len() <= allowed || slices.ContainsFunc(c.Metered(), c.dailyLimitMatters) {
		return &Sample{Calls: c.Len()}
	}
	all := c.stretches()
	// A stretch's chance is its importance times a factor, which is raised until there are enough.
	enough := func(factor float64) bool {
		var calls, count float64
		for i := range all {
			chance := min(factor*all[i].importance, 1)
			calls, count = calls+chance*all[i].calls, count+chance
		}
		return calls >= float64(allowed) && count >= leastStretches
	}
	slices.SortStableFunc(all, func(a, b stretch) int { return cmp.Compare(b.importance, a.importance) })
	certain := 1 / all[len(all)-1].importance
	factor := stats.Bracket[float64]{True: certain}.Bisect(enough, stats.Within[float64](0.01)).True
	if factor == certain {
		return &Sample{Calls: c.Len()}
	}
	// Even steps down the ranking give every kind of stretch its due.
	s, owed := &Sample{}, 0.5
	for _, one := range all {
		chance := min(factor*one.importance, 1)
		owed += chance
		if owed >= 1 {
			one.share = float32(1 / chance)
			s.stretches, s.Calls, owed = append(s.stretches, one), s.Calls+int64(one.calls), owed-1
		}
	}
	slices.SortFunc(s.stretches, func(a, b stretch) int { return cmp.Compare(a.start, b.start) })
	return s
}

// dailyLimitMatters reports whether a daily limit is so close that whole days must be replayed.
func (c *Calls) dailyLimitMatters(b record.Budget) bool {
	if !timeline.Daily(b) || !c.Limits[b].Known() || !c.Measurable(b) {
		return false
	}
	return c.Causes.Of(b) > 0 || c.PeakDay(b, time.UTC) > nearShare*float64(c.Limits[b].Latest())
}

func (c *Calls) stretches() (all []stretch) {
	budgets := slices.DeleteFunc(c.Metered(), func(b record.Budget) bool { return !timeline.PerMinute(b) || !c.Measurable(b) })
	var sum stretch
	for i := range c.Minutes {
		m := &c.Minutes[i]
		start := timeline.Index(m.Start(), stretchLength) * stretchLength
		if len(all) == 0 || all[len(all)-1].start != start {
			all = append(all, stretch{start: start})
		}
		near := slices.ContainsFunc(budgets, func(b record.Budget) bool {
			if limit := c.Limits[b].At(m.Start()); limit >= 0 {
				return m.Demand[b] > nearShare*float64(limit)
			}
			return m.Demand[b] > nearShare*c.Peaks[b].Demand // an unknown limit is looked for near the peak
		})
		for _, s := range [...]*stretch{&all[len(all)-1], &sum} {
			s.calls, s.refused, s.near = s.calls+float64(m.Calls), s.refused+float64(m.Refused), s.near+float64(m.Calls)*float64(stats.OneIf(near))
		}
	}
	for i := range all {
		s := &all[i]
		s.importance = forRefused*s.refused/max(sum.refused, 1) + forNear*s.near/max(sum.near, 1) + forCalls*s.calls/sum.calls
	}
	return all
}

// Of returns the sample's part of some calls, each with its Share. That is 0 in a warm-up.
func (s *Sample) Of(source Source) Stream {
	if s.IsWhole() {
		return source.All()
	}
	var spans timeline.Spans
	for _, one := range s.stretches {
		spans = spans.With(one.start-warmUp, one.start+stretchLength-1)
	}
	return Streamed(func(add func(*Call) bool) {
		ahead := s.stretches
		var copied Call
		for c := range Each(source(spans)) {
			for c.At >= ahead[0].start+stretchLength {
				ahead = ahead[1:]
			}
			copied = *c
			copied.Share = ahead[0].share * float32(stats.OneIf(c.At >= ahead[0].start))
			if !add(&copied) {
				return
			}
		}
	})
}

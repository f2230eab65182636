package analyze

import (
	"cmp"
	"math"
	"slices"

	"github.com/ratelog/ratelog/internal/bucket"
	"github.com/ratelog/ratelog/internal/provider"
)

// A search finds the limits at which one budget admits a series of calls.
//
// Calls can be refused only where a meter that is made to take them all is
// overdrawn, and a higher limit is overdrawn only within those same stretches.
// So each pass over the calls leaves less for the next to read.
type search struct {
	calls *series
	rule  *provider.Meter
	// edit, if set, changes each call first, and drops it by returning false.
	edit func(*call) bool
	// suspects, if set, gives stretches outside which a limit refuses nothing, without reading the calls.
	suspects func(limit float64) []span
	meter    *bucket.Meter
	// levels lists, by rising limit, the stretches that are overdrawn.
	levels []level
}

type level struct {
	limit float64
	hot   []span
	// needed is the most that any of the stretches showed to be necessary.
	needed float64
}

func newSearch(calls *series, rule *provider.Meter, edit func(*call) bool) *search {
	return &search{calls: calls, rule: rule, edit: edit, meter: bucket.NewMeter(rule.Shape, 0)}
}

// hotAt returns stretches outside which nothing is refused at that limit.
func (s *search) hotAt(limit float64) []span {
	hot := always()
	for _, l := range s.levels {
		if l.limit <= limit {
			hot = l.hot
		}
	}
	if s.suspects != nil {
		return intersect(hot, s.suspects(limit))
	}
	return hot
}

// pass runs the calls through the meter. A call that does not fit is given to
// over, which says whether to go on.
func (s *search) pass(limit float64, over func(c *call, charge float64) (goOn bool)) {
	m, rule := s.meter, s.rule
	m.Reset(limit)
	var edited call
	for calls := range s.calls.within(s.hotAt(limit)) {
		for i := range calls {
			c := &calls[i]
			if s.edit != nil {
				if edited, c = *c, &edited; !s.edit(c) {
					continue
				}
			}
			if charge := c.charge(rule); m.Fits(c.at, charge) {
				c.debit(m, rule, c.at, charge)
			} else if !over(c, charge) {
				return
			}
		}
	}
}

// narrow finds where a limit is overdrawn.
func (s *search) narrow(limit float64) level {
	l := level{limit: limit}
	s.pass(limit, func(c *call, charge float64) bool {
		c.debit(s.meter, s.rule, c.at, charge)
		l.needed = max(l.needed, s.meter.Needed())
		l.hot = extend(l.hot, span{s.meter.Memory(), c.at})
		return true
	})
	at, _ := slices.BinarySearchFunc(s.levels, limit, func(l level, limit float64) int { return cmp.Compare(l.limit, limit) })
	s.levels = slices.Insert(s.levels, at, l)
	return l
}

// refused counts the calls that a limit refuses, up to just past most.
func (s *search) refused(limit, most float64) (count float64) {
	s.pass(limit, func(c *call, _ float64) bool {
		if !c.is(warmUp) {
			count += float64(c.weight)
		}
		return count <= most
	})
	return count
}

// least returns the smallest limit, whole or not, that refuses nothing. guess is
// best a little below it. Each overdrawn stretch shows a limit that is necessary,
// so raising the limit to the greatest of those closes in from below.
func (s *search) least(guess float64) float64 {
	l := s.narrow(guess)
	for shrink := 0.8; len(l.hot) == 0 && l.limit > 0; shrink *= shrink {
		l = s.narrow(math.Floor(l.limit * shrink))
	}
	for len(l.hot) > 0 {
		l = s.narrow(max(l.needed, l.limit*(1+1e-12)))
	}
	return l.limit
}

// required returns the smallest whole limit that refuses nothing.
func (s *search) required(guess float64) int64 {
	enough := ceil(s.least(guess))
	if s.rule.Span() == s.rule.Budget.Period() {
		return enough
	}
	// A short window admits one large call beyond its share, so less may do.
	return s.allowing(0, enough, nil)
}

// allowing returns the smallest whole limit that refuses no more than that many
// calls. enough is a limit known to do so. If near is set, the search ends once
// it is true of the highest limit known to fail and the lowest known to pass.
func (s *search) allowing(refusals float64, enough int64, near func(fails, passes int64) bool) int64 {
	passes, fails := enough, int64(-1)
	try := func(limit int64) {
		if limit <= fails || limit >= passes {
			return
		}
		if s.refused(float64(limit), refusals) <= refusals {
			passes = limit
		} else {
			fails = limit
		}
	}
	for i := len(s.levels) - 1; i >= 0 && fails < 0; i-- {
		try(ceil(s.levels[i].limit))
	}
	for shrink := 0.9; fails < 0 && passes > 0; shrink *= shrink {
		lower := int64(float64(passes) * shrink)
		if s.suspects == nil {
			s.narrow(float64(lower))
		}
		try(lower)
	}
	if s.suspects != nil && fails > 0 {
		s.narrow(float64(fails))
	}
	for passes-fails > 1 && (near == nil || !near(fails, passes)) {
		try((passes + fails) / 2)
	}
	return passes
}

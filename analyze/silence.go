package analyze

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/ratelog/ratelog/analyze/findings"
	"github.com/ratelog/ratelog/analyze/internal/timeline"
	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/prose"
)

// This file finds the silences that an export leaves when it stalls.

const (
	// A silence lasts leastSilence hours, and more than silenceMultiple times an ordinary pause.
	leastSilence, silenceMultiple = 6, 2
	// Traffic that pauses for nightHours may rest at weekends too.
	nightHours = 4
	// regularHours is how many hours must have had a call for a pause within the log to be a surprise.
	regularHours = 8
)

// activeHours are the hours since 1970 that have a call, in order.
type activeHours []int64

// pauses returns the stretches between them.
func (h activeHours) pauses() (list []timeline.Span) {
	for i := 1; i < len(h); i++ {
		if h[i] > h[i-1]+1 {
			list = append(list, timeline.Span{From: (h[i-1] + 1) * timeline.Hour, To: h[i] * timeline.Hour})
		}
	}
	return list
}

func hoursOf(s timeline.Span) float64 { return float64(s.To-s.From) / float64(timeline.Hour) }

// charted returns the hours in which some pools of a result may have had a call.
func charted(pools ...findings.Pool) (hours activeHours) {
	for i := range pools {
		c := cmp.Or(pools[i].Charts, &findings.Charts{})
		for point, calls := range c.Demand[record.RPM] {
			step := min(c.StepSeconds*timeline.Second, 7*timeline.Day)
			from := c.Start.UnixNano() + int64(point)*step
			for hour := timeline.Index(from, timeline.Hour); calls > 0 && hour*timeline.Hour < from+step; hour++ {
				hours = append(hours, hour)
			}
		}
	}
	slices.Sort(hours)
	return slices.Compact(hours)
}

// A habit is when some traffic comes, in the log and in the baseline.
type habit struct {
	now, before activeHours
	// earlier are the baseline's own silences.
	earlier []findings.Silence
}

// silences returns the stretches of the chosen period that are far longer than the traffic's ordinary pauses.
func (a *analysis) silences(h habit) (list []findings.Silence) {
	if len(h.now) == 0 || a.table.Origin.RelativeTime {
		return nil
	}
	candidates := h.now.pauses()
	regular := len(h.now)+len(h.before) >= regularHours
	if !regular {
		candidates = nil
	}
	// Without a baseline, a log that begins late is only new.
	if begins := h.now[0] * timeline.Hour; len(h.before) > 0 && !a.Start(time.Time{}).IsZero() && a.since < begins {
		candidates = slices.Insert(candidates, 0, timeline.Span{From: a.since, To: begins})
	}
	tail := timeline.Span{From: (h.now[len(h.now)-1] + 1) * timeline.Hour, To: a.period.Last}
	if !a.Until.IsZero() {
		tail.To = a.until
	}
	if regular || hoursOf(tail) >= 24 {
		candidates = append(candidates, tail)
	}
	mayRest := h.ordinaryPause(hoursOf) >= nightHours || len(h.now) < 24
	length := hoursOf
	if mayRest && !slices.ContainsFunc(slices.Concat(h.now, h.before), a.isWeekend) {
		length = a.weekdayHours
	}
	ordinary := h.ordinaryPause(length)
	for _, s := range candidates {
		if length(s) < leastSilence || length(s) <= silenceMultiple*ordinary {
			continue
		}
		const alike = 1.25
		expected := slices.ContainsFunc(h.earlier, func(e findings.Silence) bool { return alike*e.End.Sub(e.Start).Hours() >= hoursOf(s) })
		list = append(list, findings.Silence{Start: a.period.Time(s.From), End: a.period.Time(s.To), Expected: expected})
	}
	return list
}

// ordinaryPause returns the hours of the longest pause that the baseline takes for granted, or that the log has more than once.
func (h habit) ordinaryPause(length func(timeline.Span) float64) (hours float64) {
	for _, s := range h.before.pauses() {
		isSilence := func(e findings.Silence) bool { return e.Start.UnixNano() < s.To && s.From < e.End.UnixNano() }
		if !slices.ContainsFunc(h.earlier, isSilence) {
			hours = max(hours, length(s))
		}
	}
	own := h.now.pauses()
	slices.SortFunc(own, func(x, y timeline.Span) int { return cmp.Compare(length(y), length(x)) })
	// Beside a baseline, two alike are not yet a habit.
	recurs := 2
	if len(h.before) > 0 {
		recurs = 3
	}
	if len(own) >= recurs {
		hours = max(hours, length(own[recurs-1]))
	}
	return hours
}

func (a *analysis) isWeekend(hour int64) bool {
	day := a.period.Time(hour * timeline.Hour).Weekday()
	return day == time.Saturday || day == time.Sunday
}

func (a *analysis) weekdayHours(s timeline.Span) float64 {
	const week, weekend = 7 * timeline.Day, 48
	weeks := (s.To - s.From) / week
	hours := hoursOf(s) - float64(weeks*weekend)
	for hour := timeline.Index(s.From+weeks*week, timeline.Hour); hour*timeline.Hour < s.To; hour++ {
		if a.isWeekend(hour) {
			hours--
		}
	}
	return hours
}

// logSilences are those of all the pools together.
func (a *analysis) logSilences(now activeHours) []findings.Silence {
	h := habit{now: now}
	if a.Baseline != nil {
		pools, _ := findings.Select(a.Baseline.Pools, a.Pools) // none, if they are all new
		h.before, h.earlier = charted(pools...), a.Baseline.Coverage.Silences
	}
	return a.silences(h)
}

// poolSilences are those of a pool that the baseline shows to be regular. Without that, it may just be seldom used.
func (a *analysis) poolSilences(m *metered) []findings.Silence {
	before := a.earlierPools()[m.Name]
	if before == nil || len(charted(*before)) < regularHours {
		return nil
	}
	h := habit{before: charted(*before), earlier: before.Silences}
	for i := range m.logged.Minutes {
		h.now = append(h.now, timeline.Index(m.logged.Minutes[i].Start(), timeline.Hour))
	}
	h.now = slices.Compact(h.now)
	return a.silences(h)
}

// noteSilence gives a pool the caveat on its own silence, unless the whole log's accounts for that.
func noteSilence(p *findings.Pool, c *findings.Coverage) {
	if caveat, found := silenceCaveat("This pool", p.Silences); found && caveat.Serious && !c.Stalled() {
		caveat.Fix = "Check that its services still export their calls. If they have moved to another pool, nothing is wrong."
		lesser := slices.IndexFunc(append(slices.Clip(p.Caveats), findings.Caveat{}), func(c findings.Caveat) bool { return !c.Serious })
		p.Caveats = slices.Insert(p.Caveats, lesser, caveat)
	}
}

// silenceCaveat tells of the longest silence.
func silenceCaveat(subject string, silences []findings.Silence) (c findings.Caveat, found bool) {
	if len(silences) == 0 {
		return c, false
	}
	s := slices.MaxFunc(silences, func(x, y findings.Silence) int { return cmp.Compare(x.End.Sub(x.Start), y.End.Sub(y.Start)) })
	const layout = "2 Jan 15:04"
	length := prose.Decimal(s.End.Sub(s.Start).Hours(), 0) + " hours"
	if days := s.End.Sub(s.Start).Hours() / 24; days >= 2 {
		length = prose.Decimal(days, 1) + " days"
	}
	what := fmt.Sprintf("%s has no call for %s, from %s to %s", subject, length, s.Start.Format(layout), s.End.Format(layout))
	if s.Expected {
		return findings.Caveat{Code: "expected_silence", Text: what + ". The baseline had a silence as long, so it is taken to be usual."}, true
	}
	return findings.Caveat{
		Code: findings.Silent, Serious: true, Text: what + ", which is unlike its other pauses. Any trouble in that time is missing here.",
		Fix: "Check that the export is running, and covers the whole period.",
	}, true
}

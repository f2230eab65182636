package analyze

import (
	"cmp"
	"math"
	"math/rand/v2"
	"time"

	. "github.com/ratelog/ratelog/analyze/findings"

	"github.com/ratelog/ratelog/instrument/quota"
	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/agenda"
	"github.com/ratelog/ratelog/internal/backoff"
	"github.com/ratelog/ratelog/internal/bucket"
)

// retrying says how refused calls come back. The zero value is never.
type retrying struct {
	policy backoff.Policy
	// hinted clients wait for Retry-After. hopeless ones also retry what can never fit.
	hinted, hopeless bool
}

// A setup is the conditions of one simulation.
type setup struct {
	// limits replace the pool's own.
	limits quota.Limits
	// alone leaves out the budgets that limits does not name.
	alone bool
	retry retrying
	// maxWait, if set, puts a first-come-first-served limiter in front of the provider.
	maxWait time.Duration
	edit    edit
	// scale multiplies the traffic. Zero means 1.
	scale float64
	seed  uint64
}

// An edit changes a call before it is sent. It reports whether the user would
// notice, and whether the call is sent at all.
type edit func(*call) (noticed, sent bool)

// A simulation sends calls through a pool's rule, event by event.
type simulation struct {
	setup
	gauges        []*gauge
	set           bucket.Set
	countRefusals bool
	random        *rand.Rand
	// due holds the retries, and the copies of scaled traffic.
	due agenda.Agenda[retry]
	// arriving is the copy of a call that edits work on.
	arriving call
	// queueFree is when the limiter's last call was let go.
	queueFree int64

	totals                              Totals
	refused, failed, changed, neverFits int64
	waits                               tally
	causes                              [record.NumBudgets]int64
	waves                               []wave
	// slots counts first-try refusals in each five minutes, as recorded and as simulated.
	slots []slot
}

type retry struct {
	call
	retried int
}

type wave struct {
	Wave
	// recent holds the times of its attempts in the last second.
	recent []int64
}

type slot struct{ index, recorded, replayed int64 }

func (p *pool) simulate(calls *series, with setup) *simulation {
	s := &simulation{setup: with, countRefusals: p.rule.RefusalsCount, random: rand.New(rand.NewPCG(with.seed, 1))}
	for _, b := range record.MeteredBudgets() {
		if limit, ok := with.limits[b]; ok && p.measurable(b) {
			s.gauges = append(s.gauges, fixedGauge(p.meters[b], float64(limit)))
		} else if !with.alone && p.limits[b].known() && p.measurable(b) {
			s.gauges = append(s.gauges, newGauge(p.meters[b], &p.limits[b]))
		}
	}
	for _, g := range s.gauges {
		s.set = append(s.set, g.Meter)
	}
	for c := range calls.each(always()) {
		s.arrive(c)
	}
	s.runUntil(math.MaxInt64)
	return s
}

func (s *simulation) runUntil(until int64) {
	for s.due.Due(until) {
		at, r := s.due.Pop()
		s.attempt(&r.call, at, r.retried)
	}
}

func (s *simulation) arrive(recorded *call) {
	s.runUntil(recorded.at)
	c := &s.arriving
	*c = *recorded
	if c.is(outside) {
		s.attempt(c, c.at, 0)
		return
	}
	if c.is(refusedFirst) && !c.is(warmUp) {
		s.slot(c.at).recorded++
	}
	if s.edit != nil {
		noticed, sent := s.edit(c)
		if noticed && !c.is(warmUp) {
			s.changed++
		}
		if !sent {
			return
		}
	}
	// A sampled call stands for several, and scaled traffic for more or fewer.
	copies := float64(c.weight) * cmp.Or(s.scale, 1)
	c.weight = 1
	if copies == 1 {
		s.attempt(c, c.at, 0)
		return
	}
	for i := range int(copies + s.random.Float64()) {
		if copied := *c; i == 0 {
			s.attempt(&copied, c.at, 0)
		} else {
			copied.at += s.random.Int64N(minuteNS)
			s.due.Push(copied.at, retry{call: copied})
		}
	}
}

func (s *simulation) slot(at int64) *slot {
	if n, index := len(s.slots), floorDiv(at, 5*minuteNS); n == 0 || s.slots[n-1].index < index {
		s.slots = append(s.slots, slot{index: index})
	}
	return &s.slots[len(s.slots)-1]
}

func (s *simulation) attempt(c *call, at int64, retried int) {
	var charge bucket.Charge
	for _, g := range s.gauges {
		g.reach(at)
		charge[g.Budget] = c.charge(g.rule)
	}
	if c.is(outside) {
		// Our own limiter's queue must not hold back other people's calls.
		if s.maxWait > 0 && s.queueFree > at || s.set.Fits(at, &charge) {
			s.set.Debit(at, &charge)
		}
		return
	}
	counted := !c.is(warmUp)
	if counted && retried == 0 {
		s.totals.Calls++
	}
	if s.maxWait > 0 {
		var admitted bool
		if at, admitted = s.pace(at, &charge); !admitted {
			s.fail(c, at == math.MaxInt64)
			return
		}
	}
	if counted {
		s.totals.Attempts++
		if retried > 0 {
			s.noteWave(at, retried)
		}
	}
	if s.set.Fits(at, &charge) {
		s.serve(c, at, &charge)
	} else {
		s.refuse(c, at, retried, &charge)
	}
}

// pace returns when the limiter lets a call go, or false if that would be too late.
func (s *simulation) pace(wanted int64, charge *bucket.Charge) (int64, bool) {
	at, latest := max(wanted, s.queueFree), wanted+int64(s.maxWait)
	for {
		wait, _ := s.set.Wait(at, charge)
		switch wait {
		case 0:
			s.queueFree = at
			return at, true
		case bucket.Never:
			return math.MaxInt64, false
		}
		next := at + int64(wait)
		if refund, ok := s.set.NextSettlement(); ok {
			next = min(next, refund)
		}
		if next > latest {
			s.queueFree = at
			return at, false
		}
		at = next
	}
}

func (s *simulation) serve(c *call, at int64, charge *bucket.Charge) {
	for _, g := range s.gauges {
		c.debit(g.Meter, g.rule, at, charge[g.Budget])
	}
	if c.is(warmUp) {
		return
	}
	if !c.is(served | refused) {
		s.totals.FailedCalls++ // it failed for a reason that no limit changes
		return
	}
	s.totals.InputTokens += int64(c.size.Input)
	s.totals.OutputTokens += int64(c.size.Output)
	s.totals.CacheReadTokens += int64(c.size.CacheRead)
	if at > c.at {
		s.waits.add(clamp32((at - c.at + millisecond/2) / millisecond))
	}
}

func (s *simulation) refuse(c *call, at int64, retried int, charge *bucket.Charge) {
	wait, short := s.set.Wait(at, charge)
	if s.countRefusals {
		s.set.CountRefusal(at)
	}
	if !c.is(warmUp) {
		s.totals.ThrottledAttempts++
		s.causes[short]++
		if retried == 0 {
			s.refused++
			s.slot(at).replayed++
		}
	}
	never := wait == bucket.Never
	if never || !s.retry.hinted {
		wait = 0
	}
	again := false
	if retried < s.retry.policy.Retries && (!never || s.retry.hopeless) {
		wait, again = s.retry.policy.Wait(retried, time.Duration(at-c.at), wait, s.random.Float64())
	}
	if again {
		s.due.Push(at+int64(wait), retry{*c, retried + 1})
	} else {
		s.fail(c, never)
	}
}

func (s *simulation) fail(c *call, never bool) {
	if c.is(warmUp) {
		return
	}
	s.failed++
	s.totals.FailedCalls++
	if never {
		s.neverFits++
	}
}

func (s *simulation) noteWave(at int64, retried int) {
	for len(s.waves) < retried {
		s.waves = append(s.waves, wave{Wave: Wave{Retry: len(s.waves) + 1}})
	}
	w := &s.waves[retried-1]
	for len(w.recent) > 0 && w.recent[0] <= at-second {
		w.recent = w.recent[1:]
	}
	w.recent = append(w.recent, at)
	w.Attempts++
	w.PeakPerSecond = max(w.PeakPerSecond, int64(len(w.recent)))
}

// effect summarises a simulation whose every call stands for scale of a pool's calls.
func (s *simulation) effect(scale float64, calls int64) Effect {
	count := func(n int64) int64 { return min(round(float64(n)*scale), calls) }
	return Effect{
		RefusedCalls: count(s.refused), RefusedShare: share(count(s.refused), calls),
		FailedCalls: count(s.failed), FailedShare: share(count(s.failed), calls),
		ChangedCalls: count(s.changed), ChangedShare: share(count(s.changed), calls),
		Waits: s.waits.waits(scale),
	}
}

// reliableAgreement is the least agreement at which what-ifs are offered without a warning.
const reliableAgreement = 0.7

// calibration holds an unchanged simulation against the log. It is nil if the log has no refusal.
func (s *simulation) calibration(scale float64) *Calibration {
	var recorded, replayed, common int64
	for _, slot := range s.slots {
		recorded, replayed, common = recorded+slot.recorded, replayed+slot.replayed, common+min(slot.recorded, slot.replayed)
	}
	if recorded == 0 {
		return nil
	}
	agreement := share(2*common, recorded+replayed)
	return &Calibration{
		Recorded: round(float64(recorded) * scale), Replayed: round(float64(replayed) * scale),
		Agreement: agreement, Reliable: agreement >= reliableAgreement,
	}
}

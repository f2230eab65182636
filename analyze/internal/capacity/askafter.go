package capacity

import (
	"time"

	"github.com/ratelog/ratelog/analyze/findings"
	"github.com/ratelog/ratelog/analyze/internal/demand"
	"github.com/ratelog/ratelog/analyze/internal/replay"
	"github.com/ratelog/ratelog/analyze/internal/stats"
	"github.com/ratelog/ratelog/analyze/internal/timeline"
	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/provider"
	"github.com/ratelog/ratelog/internal/remedy"
)

// An ask has two significant figures, so these shares are near enough for what is left of one.
const editedTolerance, pacedTolerance = 0.01, 0.04

// atTargets returns the unchanged sample's limit at the target, for each budget with an ask.
func (t *trial) atTargets() map[record.Budget]int64 {
	found := map[record.Budget]int64{}
	for b, r := range t.Budgets {
		switch {
		case r.Ask == nil:
		case t.sampled.Whole && (t.sampled.Clients.Changed() || t.Planned != nil):
			found[b] = r.Sizing.AtTarget
		default:
			m := t.Model.Rule.Meter(b)
			sought := t.searchOf(t.sampled, m)
			found[b] = sought.allowing(t.missable, sought.required(t.guess(m, t.Wanted().Minutes)), stats.Within[int64](editedTolerance))
			found[b] = t.coveringSettled(found[b], t.sampled, m, t.missable)
		}
	}
	return found
}

// pacedAtTarget is the limit, within a bracket, at which a limiter serves all but so many calls within its wait.
func (s *Sizer) pacedAtTarget(wanted demand.Demand, m *provider.Meter, clients replay.Clients, missable float64, within stats.Bracket[int64]) int64 {
	tooMany := func(o *replay.Outcome) bool { return o.Failed > missable }
	fails := func(m *provider.Meter, limit int64) bool {
		return m != nil && tooMany(replay.Run(wanted.Sized(timeline.Always()), replay.Setup{Provider: alone(m, limit), Clients: clients, Until: tooMany}))
	}
	passes := func(limit int64) bool { return !fails(m, limit) && !fails(s.settledAlone(m), limit) }
	if within.False > 0 && passes(within.False) {
		return within.False
	}
	return within.Bisect(passes, stats.Within[int64](pacedTolerance)).True
}

// asksAfter works out what remains of the asks under a remedy, given the demand and the
// clients that it makes. It scales the pool's own figure by the change in the sample's.
func (t *trial) asksAfter(r *remedy.Remedy, wanted demand.Demand, clients replay.Clients) map[record.Budget]*int64 {
	if len(t.before) == 0 {
		return nil
	}
	left := map[record.Budget]*int64{}
	for b, before := range t.before {
		after, found, m := before, t.Budgets[b], t.Model.Rule.Meter(b)
		switch changesCharges := r.Edit != nil && (b.CountsTokens() || r.Takes == remedy.Service); {
		case changesCharges:
			after = t.searchOf(wanted, m).allowing(t.missable, before, stats.Within[int64](editedTolerance))
			after = t.coveringSettled(after, wanted, m, t.missable)
		case r.Paces && !timeline.Daily(b):
			// Below this, it is all the same: nothing is left to ask for.
			const rounding = 1.1
			needless := float64(before) * float64(*found.Limit) / float64(found.Sizing.Unrounded) / rounding
			after = t.pacedAtTarget(wanted, m, clients, t.missable, stats.Bracket[int64]{False: int64(needless), True: before})
		}
		atTarget := stats.Ceil(float64(found.Sizing.AtTarget) * float64(after) / float64(max(before, 1)))
		left[b] = askOf(t.sizing(b, atTarget), found.Limit)
	}
	return left
}

// AllowedWait returns how long a limiter that follows the limit may hold a call, or 0 if the clients have none.
func AllowedWait(clients replay.Clients) time.Duration {
	if clients.Limiter == nil || clients.Limiter.Share != 0 {
		return 0
	}
	return clients.Limiter.MaxWait
}

// Scenario sizes some meters for a demand that has its minutes, and that many calls. Where the clients are
// paced, the target is of the calls that are served within the limiter's wait.
func (s *Sizer) Scenario(wanted demand.Demand, calls float64, meters []*provider.Meter, clients replay.Clients) map[record.Budget]*findings.Sizing {
	needs, missable := map[record.Budget]*findings.Sizing{}, s.missable(calls)
	wanted = wanted.LeavingOut(s.LeftOut)
	tolerance := targetTolerance * float64(stats.OneIf(calls > exactUpTo))
	for _, m := range meters {
		sought := s.searchOf(wanted, m)
		atTarget := sought.required(s.guess(m, wanted.Minutes))
		if missable > 0 {
			atTarget = sought.allowing(missable, atTarget, stats.Within[int64](tolerance))
		}
		atTarget = s.coveringSettled(atTarget, wanted, m, missable)
		if AllowedWait(clients) > 0 && !timeline.Daily(m.Budget) {
			atTarget = s.pacedAtTarget(wanted, m, clients, missable, stats.Bracket[int64]{True: atTarget})
		}
		needs[m.Budget] = s.sizing(m.Budget, atTarget)
	}
	return needs
}

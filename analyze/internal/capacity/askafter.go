package capacity

import (
	"math"

	"github.com/ratelog/ratelog/analyze/internal/calls"
	"github.com/ratelog/ratelog/analyze/internal/demand"
	"github.com/ratelog/ratelog/analyze/internal/replay"
	"github.com/ratelog/ratelog/analyze/internal/stats"
	"github.com/ratelog/ratelog/analyze/internal/timeline"
	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/remedy"
)

// An ask has two significant figures, so these shares are near enough for what is left of one.
const editedTolerance, pacedTolerance = 0.01, 0.04

// atTargets returns the unchanged sample's limit at the target, for each budget with an ask.
func (t *trial) atTargets(sample *calls.Sample) map[record.Budget]int64 {
	found := map[record.Budget]int64{}
	for b, r := range t.Budgets {
		switch {
		case r.Ask == nil:
		case sample.IsWhole():
			found[b] = r.Sizing.AtTarget
		default:
			found[b] = t.atTarget(t.sampled, b, *r.Required)
		}
	}
	return found
}

func (t *trial) atTarget(wanted demand.Demand, b record.Budget, most int64) int64 {
	return search{wanted.Overdrafts(t.Model.Rule.Meter(b))}.allowing(math.Floor(t.missable()), most, stats.Within[int64](editedTolerance))
}

// pacedAtTarget is the limit at which a limiter serves the target share within its wait.
func (t *trial) pacedAtTarget(clients replay.Clients, b record.Budget) int64 {
	const mostSaved = 3 // a wait of a minute cannot do more than this many times as much as the bucket
	missable := math.Floor(t.missable())
	tooMany := func(o *replay.Outcome) bool { return o.Failed > missable }
	return stats.Bracket[int64]{False: t.before[b] / mostSaved, True: t.before[b]}.Bisect(func(limit int64) bool {
		setup := replay.Setup{Provider: alone(t.Model.Rule.Meter(b), limit), Clients: clients, Until: tooMany}
		return !tooMany(replay.Run(t.sampled.Calls.All(), setup))
	}, stats.Within[int64](pacedTolerance)).True
}

// asksAfter works out what remains of the asks under a remedy, given the demand and the
// clients that it makes. It scales the pool's own figure by the change in the sample's.
func (t *trial) asksAfter(r *remedy.Remedy, wanted demand.Demand, clients replay.Clients) map[record.Budget]*int64 {
	if len(t.before) == 0 {
		return nil
	}
	left := map[record.Budget]*int64{}
	for b, before := range t.before {
		after, found := before, t.Budgets[b]
		switch changesCharges := r.Edit != nil && (b.CountsTokens() || r.Takes == remedy.Service); {
		case changesCharges:
			after = t.atTarget(wanted, b, before)
		case r.Paces && !timeline.Daily(b):
			after = t.pacedAtTarget(clients, b)
		}
		atTarget := stats.Ceil(float64(found.Sizing.AtTarget) * float64(after) / float64(max(before, 1)))
		left[b] = askOf(t.sizing(b, atTarget), found.Limit)
	}
	return left
}

package metering

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/ratelog/ratelog/analyze/findings"
	"github.com/ratelog/ratelog/analyze/internal/calls"
	"github.com/ratelog/ratelog/analyze/internal/headers"
	"github.com/ratelog/ratelog/analyze/internal/stats"
	"github.com/ratelog/ratelog/analyze/internal/timeline"
	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/prose"
)

const (
	// fewestToInfer is the fewest refused calls from which a limit is inferred.
	fewestToInfer = 15
	// mostWithoutUsage is the share of calls without usage above which tokens cannot be told from requests.
	mostWithoutUsage = 0.2
	// A budget must explain convincingShare of the refusals. Its nearest rival must
	// miss rivalMisses of them, and twice as many as it does.
	convincingShare, rivalMisses = 0.75, 0.2
	// While a budget has room, refusals must be this many times rarer than chance.
	rarerThanChance = 4
	// shave is taken off a candidate's limit before it is judged. Timing noise puts
	// the smallest limit a little high, and that surplus would pile up in a bucket.
	shave = 0.004
)

// slacks are the margins, narrowest first, within which a budget counts as short.
var slacks = [...]float64{0.002, 0.01, 0.03}

// A candidate is a budget at the smallest limit that admits the served attempts.
type candidate struct {
	*ledger
	limit float64
}

// An inference is a budget recovered from the pattern of refusals, or else
// UnknownBudget with the reason in Why.
type inference struct {
	findings.Binding
	// limit is the smallest that admits the served attempts, and slack the margin at which it explains Share.
	limit, slack float64
}

func notInferred(why string) inference { return inference{Binding: unknownBudget(why)} }

// infer recovers a per-minute budget and its limit. named is what the refusals say of their budget, if anything.
func (f *fitter) infer(named record.Budget) inference {
	logged := f.Logged
	manyLackUsage := float64(logged.Totals.CallsWithoutUsage) > mostWithoutUsage*float64(logged.Totals.Calls)
	lacksUsage := manyLackUsage || logged.SizedFrom[calls.FromNothing] > 0
	switch load := logged.RefusedCalls - logged.Causes.Oversize.Calls; {
	case logged.Sampled:
		return notInferred("The traces are sampled, so the pattern of refusals cannot show it.")
	case f.Limits.MixedAccounts():
		return notInferred("The traffic belongs to more than one account.")
	case load < fewestToInfer:
		return notInferred(fmt.Sprintf("It takes %d refused calls to infer it from their pattern; the log has %d.", fewestToInfer, load))
	case named != record.RPM && lacksUsage:
		return notInferred("Without token counts, the pattern of refusals cannot tell requests from tokens.")
	}
	candidates := f.candidates(named)
	for _, slack := range slacks {
		slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(b.explains(slack), a.explains(slack)) })
		if len(candidates) == 0 || candidates[0].explains(slack) < convincingShare {
			continue
		}
		best, share := candidates[0], candidates[0].explains(slack)
		switch {
		case best.limit == 0 || !best.selective():
			return notInferred("Calls were refused about as often when traffic was light as when it was heavy.")
		case len(candidates) > 1 && 1-candidates[1].explains(slack) < max(rivalMisses, 2*(1-share)):
			return notInferred(fmt.Sprintf("Limits on %s and on %s would explain the refusals equally well.", prose.Budget(best.budget), prose.Budget(candidates[1].budget)))
		}
		binding := findings.Binding{Budget: best.budget, Basis: findings.Inferred, Share: share, Sample: int64(len(best.refusals))}
		return inference{binding, best.limit, slack}
	}
	return notInferred("No per-minute limit on the logged traffic explains when calls were refused.")
}

func (f *fitter) candidates(named record.Budget) (list []candidate) {
	admitted := calls.Keep(f.Scratch, calls.Streamed(func(add func(*calls.Call) bool) {
		for c := range calls.Each(f.recordedCalls().All()) {
			if c.Is(calls.Admitted) && !add(c) {
				return
			}
		}
	}))
	defer admitted.Release()
	examined := record.NoBudget
	if named.Metered() {
		examined = named
	}
	for _, b := range f.Metered {
		if timeline.PerMinute(b) && f.Logged.Measurable(b) && (b == named || !named.Metered() && calls.CanMean(named, b)) {
			overdrafts := Overdrafts{Calls: admitted.Within, Meter: f.Rule.Meter(b)}
			// What was served is below the peak of what was wanted, and seldom by more than this.
			const servedShare = 0.4
			limit := overdrafts.Least(math.Floor(servedShare * f.Logged.Peaks[b].Demand))
			list = append(list, candidate{f.ledger(FixedGauge(overdrafts.Meter, limit*(1-shave)), examined), limit})
		}
	}
	return list
}

// selective reports whether refusals keep away from the times when the budget had
// room. Steady traffic is always close to its own peak, so closeness alone would let
// random errors pass for a limit.
func (l *ledger) selective() bool {
	byChance := l.roomy * stats.Share(l.refused, l.refused+l.admitted)
	return byChance >= rarerThanChance && l.roomyRefused <= byChance/rarerThanChance
}

// adopt gives an inferred limit to a budget that has no other, or notes that it differs from the known one.
func (f *fitter) adopt(in inference) {
	const sameLimit = 0.1 // the share by which two limits may differ and be one
	if in.Budget == record.UnknownBudget {
		return
	}
	limit, least := stats.Ceil(in.limit), in.limit*(1-shave)
	if !in.Budget.CountsTokens() {
		limit = stats.Ceil(least)
	}
	if known := f.Limits[in.Budget].Latest(); known >= 0 {
		if math.Abs(float64(limit-known)) > sameLimit*float64(known) {
			f.Differs = &Difference{Budget: in.Budget, Known: known, Fitted: stats.RoundUp(in.limit)}
		}
		return
	}
	// The limit is no lower than what was served, and no higher than still explains most of those refusals.
	const highest, stillExplains, precision, wideRange = 1.5, 0.8, 0.005, 1.04
	upper := stats.Bracket[float64]{False: in.limit, True: highest * in.limit}.Bisect(func(limit float64) bool {
		return f.ledger(FixedGauge(f.Rule.Meter(in.Budget), limit), record.NoBudget).explains(in.slack) < stillExplains*in.Share
	}, stats.Within[float64](precision))
	if in.Budget.CountsTokens() && upper.False > wideRange*in.limit {
		limit = stats.Ceil((in.limit + upper.False) / 2)
	}
	f.Limits[in.Budget] = headers.Constant(limit, findings.Inferred)
	f.Limits[in.Budget].Range = &findings.Range{Low: math.Floor(least), High: float64(max(stats.Ceil(upper.True), limit))}
	f.findEnforced()
}

package analyze

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	. "github.com/ratelog/ratelog/analyze/findings"

	"github.com/ratelog/ratelog/instrument/record"
)

// leastRefusals is the fewest refused calls from which a limit is inferred.
const leastRefusals = 15

// A candidate is a budget at the smallest limit that admits the served attempts.
type candidate struct {
	ledger
	limit float64
}

// shave is taken off a candidate's limit before it is judged. Timing noise puts
// the smallest limit a little high, and that surplus would pile up in a bucket.
const shave = 0.004

func (p *pool) candidate(b record.Budget, examine func(*call) bool) candidate {
	m := p.meters[b]
	s := newSearch(p.recorded(), m, func(c *call) bool { return c.is(admitted) })
	limit := s.least(p.guess(b) / 2)
	return candidate{p.ledger(fixedGauge(m, limit*(1-shave)), examine), limit}
}

// selective reports whether refusals keep away from the times when the budget
// had room. Steady traffic is always close to its own peak, so closeness alone
// would let random errors pass for a limit.
func (c *candidate) selective() bool {
	byChance := float64(c.roomy) * share(len(c.margins), len(c.margins)+c.admitted)
	return byChance >= 4 && float64(c.roomyRefused) <= byChance/4
}

// infer recovers a per-minute budget and its limit from the pattern of refusals.
// named is what the refusals say of their budget, if anything. A budget of
// UnknownBudget comes with the reason in Why.
func (p *pool) infer(named record.Budget) Binding {
	unknown := func(format string, args ...any) Binding {
		return Binding{Budget: record.UnknownBudget, Basis: Unknown, Why: fmt.Sprintf(format, args...)}
	}
	load := p.refusedCalls - p.causes.oversize.Calls
	switch {
	case p.isSampled:
		return unknown("The traces are sampled, so the pattern of refusals cannot show it.")
	case p.mixedAccounts():
		return unknown("The traffic belongs to more than one account.")
	case load < leastRefusals:
		return unknown("It takes %d refused calls to infer it from their pattern; the log has %d.", leastRefusals, load)
	case named != record.RPM && (p.unsized > 0 || p.totals.CallsWithoutUsage*5 > p.totals.Calls):
		return unknown("Without token counts, the pattern of refusals cannot tell requests from tokens.")
	}
	var candidates []candidate
	for _, b := range p.metered() {
		if b == measureOf(b) && p.measurable(b) && (b == named || !named.Metered() && allows(named, b)) {
			candidates = append(candidates, p.candidate(b, func(c *call) bool { return c.cause == b || !c.cause.Metered() || !named.Metered() }))
		}
	}
	for _, slack := range []float64{0.002, 0.01, 0.03} {
		slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(b.explains(slack), a.explains(slack)) })
		if len(candidates) == 0 || candidates[0].explains(slack) < 0.75 {
			continue
		}
		best := &candidates[0]
		switch {
		case best.limit == 0 || !best.selective():
			return unknown("Calls were refused about as often when traffic was light as when it was heavy.")
		case len(candidates) > 1 && 1-candidates[1].explains(slack) < max(0.2, 2*(1-best.explains(slack))):
			return unknown("Limits on %s and on %s would explain the refusals equally well.", budgetName(best.budget), budgetName(candidates[1].budget))
		}
		p.adopt(best, slack)
		return Binding{Budget: best.budget, Basis: Inferred, Share: best.explains(slack), Sample: int64(len(best.margins))}
	}
	return unknown("No per-minute limit on the logged traffic explains when calls were refused.")
}

// adopt takes an inferred limit for a budget that has no other.
func (p *pool) adopt(c *candidate, slack float64) {
	b, l := c.budget, &p.limits[c.budget]
	limit := ceil(c.limit)
	if !b.CountsTokens() {
		limit = ceil(c.limit * (1 - shave))
	}
	if l.any() {
		if known := l.current(); float64(limit) < 0.9*float64(known) || float64(limit) > 1.1*float64(known) {
			p.limitDiffers = &Caveat{
				Code: "limit_differs", Serious: true,
				Text: fmt.Sprintf("The refusals fit a limit of about %s %s, not the %s known. Either that figure is wrong, or other traffic shares the pool.",
					grouped(roundUp(c.limit)), budgetName(b), grouped(known)),
				Fix: "Check the limit in the provider's console, and add the other services' logs.",
			}
		}
		return
	}
	// The limit is no lower than what was served, and no higher than still explains the refusals.
	fits, high := c.limit, 1.5*c.limit
	for high > 1.005*fits {
		middle := math.Sqrt(fits * high)
		if higher := p.ledger(fixedGauge(p.meters[b], middle), anyRefusal); higher.explains(slack) >= 0.8*c.explains(slack) {
			fits = middle
		} else {
			high = middle
		}
	}
	if b.CountsTokens() && fits > 1.04*c.limit {
		limit = ceil((c.limit + fits) / 2)
	}
	l.inferred, l.inferredRange = limit, Range{math.Floor(c.limit * (1 - shave)), float64(max(ceil(high), limit))}
}

package analyze

import (
	"slices"
	"strings"
	"time"

	. "github.com/ratelog/ratelog/analyze/findings"

	"github.com/ratelog/ratelog/instrument/record"
)

// binding names the budget that refused most, on the most direct evidence there is.
// It may infer a limit, so it comes before anything that reads limits.
func (p *pool) binding() Binding {
	c := &p.causes
	load := p.totals.ThrottledAttempts - p.setAside.ThrottledAttempts - c.oversize.Attempts
	switch {
	case load <= 0 && c.oversize.Calls == 0:
		return Binding{Budget: record.NoBudget, Basis: Stated}
	case load <= 0 && c.oversize.Budget != record.UnknownBudget:
		return Binding{Budget: c.oversize.Budget, Basis: c.oversizeBasis, Share: share(c.oversizeBy[c.oversize.Budget], c.oversize.Attempts), Sample: c.oversize.Attempts}
	}
	leader := c.leader()
	direct := Binding{Budget: leader, Basis: Stated, Share: share(c.load(leader), load), Sample: load}
	if c.headers[leader] > c.stated[leader] {
		direct.Basis = Headers
	}
	found := p.bestEvidence(direct)
	attributed := int64(0)
	for i := range record.NumBudgets {
		if b := record.Budget(i); c.load(b) > 0 {
			if found.Causes == nil {
				found.Causes = map[record.Budget]int64{}
			}
			found.Causes[b] = c.load(b)
			attributed += c.load(b)
		}
	}
	if attributed > 0 && attributed < load {
		found.Causes[record.UnknownBudget] = load - attributed
	}
	return found
}

// bestEvidence turns to replay and inference where the refusals do not say enough themselves.
func (p *pool) bestEvidence(direct Binding) Binding {
	named := direct.Budget
	if direct.Share < 0.25 {
		named = record.NoBudget
	}
	if named.Metered() {
		if !p.limits[named].any() && named == measureOf(named) {
			p.infer(named)
		}
		return direct
	}
	if !p.isSampled {
		if replayed := p.byReplay(named); replayed.Budget != record.UnknownBudget {
			return replayed
		}
	}
	// Headers that show room in a budget outweigh a pattern that points at it.
	roomy := p.causes.roomy*2 > direct.Sample
	found := p.infer(named)
	if found.Budget != record.UnknownBudget && (!roomy || !slices.Contains(p.stated, found.Budget)) {
		return found
	}
	if named != record.NoBudget || direct.Basis == Stated && direct.Share >= 0.05 {
		return direct
	}
	why := "The refusals do not name a budget. "
	switch {
	case roomy:
		why += "Their headers show room in every budget that they report. "
	case len(p.enforceable()) > 0 && !p.isSampled:
		why += "The logged traffic does not exhaust the known limits at those times. "
	}
	return Binding{Budget: record.UnknownBudget, Basis: Unknown, Sample: direct.Sample, Why: strings.TrimSpace(why + found.Why), Settle: p.settle(roomy)}
}

// settle says what would name the budget.
func (p *pool) settle(roomy bool) string {
	switch {
	case roomy:
		return "Record the text of the 429s (ratelog's transport does), and ask the provider about the request ids: a limit that the headers leave out refused them."
	case len(p.enforceable()) > 0:
		return "Record the 429s' text and rate-limit headers (ratelog's transport does): they name the budget, and show other traffic on the same key."
	}
	return "Give the pool's limits with --limit, or record the 429s' text and rate-limit headers (ratelog's transport does)."
}

// compare adds to a binding what only the sized budgets can tell.
func (p *pool) compare(found *Binding, budgets map[record.Budget]*Budget) {
	closest := 0.0
	for _, b := range p.metered() {
		if use := budgets[b].Utilisation; b != found.Budget && use != nil && *use > closest {
			found.Next, closest = b, *use
		}
	}
	b := found.Budget
	if !b.Metered() || b != measureOf(b) || budgets[b].Utilisation == nil {
		return
	}
	if list := budgets[b].LimitChanges; len(list) > 1 {
		if last := list[len(list)-1]; last.RefusedCalls == 0 && last.Limit > list[len(list)-2].Limit {
			found.Cured = &last
		}
	}
	var used, allowed float64
	for i := range p.minutes.list {
		if m := &p.minutes.list[i]; m.refused > 0 {
			used, allowed = used+m.demand[b], allowed+float64(p.limits[b].at(m.start()))
		}
	}
	if found.MeanUse = ratio(used, allowed); found.MeanUse == nil || *found.MeanUse >= nearLimit {
		return
	}
	m := p.meters[b]
	switch {
	case p.causes.oversize.Calls*2 > p.refusedCalls:
		found.BelowLimit = "oversize"
	case p.outsideIn(b, p.throttledSpans()) > used/5:
		found.BelowLimit = "outside"
	case !p.demandExceeded(b, budgets[b]):
		found.BelowLimit = "unexplained"
	case m.Span() < time.Minute:
		found.BelowLimit = "window"
	case m.Settle != nil && *budgets[b].Required > *budgets[b].Peak60s:
		found.BelowLimit = "reservation"
	default:
		found.BelowLimit = "burst"
	}
}

// demandExceeded reports whether the demand needs more than a limit that was in force.
func (p *pool) demandExceeded(b record.Budget, r *Budget) bool {
	if r.Required == nil || r.Limit == nil {
		return false
	}
	lowest := *r.Limit
	for _, s := range p.limits[b].stated {
		lowest = min(lowest, s.limit)
	}
	return float64(*r.Required) > (1-tolerance)*float64(lowest)
}

// advice answers whether to ask for more.
func (p *pool) advice(found Binding, budgets map[record.Budget]*Budget) Advice {
	var asks, limited, exceeded, unsized bool
	for b, r := range budgets {
		unsized = unsized || r.Limit != nil && r.Required == nil && (b == found.Budget || !found.Budget.Metered() && p.calls.len > 0)
		// While the given limits are in doubt, only the budget that ran out is ground for a request.
		doubted := p.exceeded[b] || p.limitDiffers != nil
		asks = asks || r.Ask != nil && (!doubted || !found.Budget.Metered() || b == found.Budget)
		exceeded = exceeded || !doubted && p.demandExceeded(b, r)
		limited = limited || r.Limit != nil
	}
	bound := budgets[found.Budget]
	switch {
	case p.mixedAccounts():
		return AdviceMixedAccounts
	case p.rule.Shared && !limited && bound == nil:
		return AdviceNoQuota
	case asks:
		return AdviceAsk
	case unsized:
		return AdviceUnsized
	case found.Budget == record.NoBudget:
		return AdviceNoIncrease
	case !limited || bound != nil && bound.Limit == nil || bound == nil && found.Budget != record.UnknownBudget:
		return AdviceLimitUnknown
	case exceeded:
		return AdviceNoIncrease
	}
	return AdviceUnexplained
}

package report

import (
	"math"
	"slices"

	"github.com/ratelog/ratelog/analyze/findings"
	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/report/internal/doc"
)

// The service tiers whose pools are worded otherwise.
const batch, provisioned = "batch", "provisioned"

// briefCard says what to do, why, and what it has cost.
func (p pool) briefCard() doc.Card {
	tone := doc.Warning
	switch {
	case p.Impact.FailedCalls > 0:
		tone = doc.Bad
	case p.Quiet:
		tone = doc.Good
	}
	cautions := alerts(p.Caveats)
	if p.doubt() != "" {
		cautions = append(cautions, doc.Alert{Label: caution, Text: p.doubt()})
	}
	return doc.Card{Tone: tone, Verdict: p.action(), Alerts: cautions, Facts: doc.Facts{
		{Label: "Why", Text: sentences(p.why(), p.hiddenUse(p.Tightest()), p.someOversize(), p.leftOut(), p.growthLeftOut())},
		{Label: "Harm", Text: p.harm()},
		{Label: "Worst", Text: p.worstIncident()},
		{Label: either(p.instead() == "", "Fix", "Or"), Text: p.otherWay()},
		{Label: "Also", Text: p.asideLine()},
	}}
}

// card adds the grounds and the steps.
func (p pool) card() doc.Card {
	card := p.briefCard()
	ofTheLog := doc.Facts{
		{Label: "Harm", Text: sentences(p.harm(), p.whenRefused())},
		{Label: "Worst", Text: p.worstIncident()},
		{Label: "Limit", Text: sentences(p.limit(), when(p.limit() != "", "Calls are counted by the "+ruleName(p.Rule)+"."))},
		p.demandLine(),
	}
	if p.Scenario != nil && p.Scenario.New {
		ofTheLog = nil
	}
	card.Facts = slices.Concat(doc.Facts{{Label: "Why", Text: sentences(p.why(), p.leftOut(), p.growthLeftOut())}}, ofTheLog, doc.Facts{
		{Label: "Scenario", Text: p.scenarioLine()},
		{Label: "Too large", Text: p.oversize()},
		{Label: "Job", Text: p.jobLine()},
		{Label: "Growth", Text: p.growthLine()},
		{Label: "Figure", Text: sentences(append(each(p.asked(), p.arithmetic), p.enough(), restoredLine(p.Restored))...)},
		{Label: "Fix", Text: p.fix()},
		{Label: "Or", Text: when(p.instead() != "", p.otherWay())},
		{Label: "How", Text: firstStep(&p.Grant)},
		{Label: "Next", Text: sentences(when(p.next() != p.action(), p.next()), when(p.growthLeftOut() != "", toIncludeGrowth))},
		{Label: "Also", Text: p.asideLine()},
	})
	return card
}

const toIncludeGrowth text = "To include growth, give four weeks of logs, last week's result with `--baseline`, or `--growth`."

// otherWay is the quota where the action is a fix, and otherwise the best fix.
func (p pool) otherWay() text {
	if p.instead() != "" {
		lead, _ := p.granted(false)
		return lead
	}
	r := p.bestRemedy()
	if r == nil || !p.reliable() {
		return ""
	}
	return p.benefit(r)
}

// present writes a known limit. One that is inferred has two significant figures.
func (p pool) present(id record.Budget) text {
	b := p.Budgets[id]
	return or(b.Limit, func(n int64) text {
		if b.LimitBasis != findings.Inferred || n < 1 {
			return count(n)
		}
		step := math.Pow10(int(math.Log10(float64(n))) - 1)
		return "about~" + rounded(math.Round(float64(n)/step)*step)
	}, unknown)
}

// doubt is set where the rule behind the figures fails to reproduce the log.
func (p pool) doubt() text {
	if p.WhatIf == nil || p.reliable() || p.Advice == findings.AdviceUnexplained {
		return ""
	}
	return "A simulation of the provider's rule does not reproduce this log, so the figures and the fixes are unreliable. " + comparison(p.WhatIf.Calibration)
}

// pointsTo begins a sentence that ends with the budget that ran out.
var pointsTo = map[findings.Basis]text{
	findings.Stated:   "The provider's errors name",
	findings.Headers:  "The response headers show too little left of",
	findings.Replayed: "No error names the limit, but a simulation of the traffic runs out of",
	findings.Inferred: "No error names the limit, but the pattern of refusals fits",
}

// limit says how the limit that matters is known, and which comes after it.
func (p pool) limit() text {
	id := p.Tightest()
	b := p.Budgets[id]
	var line text
	switch {
	case p.Tier == batch || p.Binding.Budget.Unrelated():
		return ""
	case p.throttled() && p.Binding.Budget == record.UnknownBudget:
		return doc.Plain(p.Binding.Why)
	case p.throttled():
		line = when(pointsTo[p.Binding.Basis] != "", pointsTo[p.Binding.Basis]+" "+unit(p.Binding.Budget)+".")
		line = sentences(line, when(b != nil && b.Limit != nil && b.LimitBasis == findings.Inferred, "The size of the limit is inferred."))
	case b != nil && b.Limit != nil:
		line = "The nearest limit is " + doc.Join(", ", quantity(*b.Limit, id), known(b.LimitBasis)) + "."
	case p.Advice == findings.AdviceUnsized:
		return "The demand on the known limits cannot be measured."
	default:
		return "The logs state no limit."
	}
	line = sentences(line, p.hiddenUse(id))
	if next := p.Budgets[p.Binding.Next]; next != nil && next.Utilisation != nil && p.Binding.Next != id {
		line += " The next to run out would be " + unit(p.Binding.Next) + ", which is " + p.about() + percent(*next.Utilisation) + " used."
	}
	return line
}

// hiddenUse says in a few words what fills a limit that a console shows as part empty.
func (p pool) hiddenUse(id record.Budget) text {
	if p.hasOutside(id) {
		return capital(p.outsiders(id)) + " took " + p.outsideShare(id) + " of it."
	}
	return map[string]text{
		"window":      "The limit is checked over less than a minute.",
		"reservation": "Each call reserves its `max_tokens`, which is more than it uses.",
	}[p.Binding.BelowLimit]
}

func (p pool) demandLine() doc.Fact {
	id := p.Tightest()
	b := p.Budgets[id]
	if id == record.Concurrency && b != nil && b.Required != nil {
		return doc.Fact{Label: "Demand", Text: "At most " + count(*b.Required) + " calls were in flight at once."}
	}
	if b == nil || b.Peak60s == nil && b.PeakDay == nil {
		return doc.Fact{}
	}
	line := "The busiest 60~s had " + p.about() + or(b.Peak60s, count, unknown)
	if b.PeakDay != nil {
		line = "The busiest day had " + p.about() + count(*b.PeakDay)
	}
	line += " " + counted(id) + or(b.PeakShare, func(s float64) text { return ", " + percent(s) + "~of the limit" }, "") + "."
	return doc.Fact{Label: "Demand", Spark: p.spark(id), Text: line + when(p.Demand.MayIncludeRetries, " That may~include~retries.")}
}

func (p pool) someOversize() text {
	return or(p.Oversize, func(o findings.Oversize) text {
		return when(!p.onlyOversize() && !p.Binding.Budget.Unrelated(), some(o.Calls, "call")+" "+was(o.Calls)+" larger than the whole limit, and can~never~fit.")
	}, "")
}

func (p pool) oversize() text {
	o := p.Oversize
	if o == nil || p.Binding.Budget.Unrelated() {
		return ""
	}
	about := when(o.Estimated, "about ")
	size := or(o.FitsAt, func(n int64) text {
		return either(o.Calls == 1, " It needs ", " The largest needs ") + about + count(n) + " " + counted(o.Budget) +
			or(o.Over, func(over int64) text { return ", " + count(over) + " over" }, "") + "."
	}, "")
	return doc.Textf("%s (%s) can~never~fit%s.%s Waiting cannot help: trim %s, or get a limit of at~least %s.",
		some(o.Calls, "call"), some(o.Attempts, "attempt"), or(o.Limit, func(n int64) text { return " " + quantity(n, o.Budget) }, ""),
		size, either(o.Calls == 1, "it", "them"), or(o.FitsAt, count, "that size"))
}

// arithmetic shows how an ask follows from the demand.
func (p pool) arithmetic(id record.Budget) text {
	s := p.Budgets[id].Sizing
	if s == nil {
		return ""
	}
	if id == record.TPM && p.tiedToRequests() {
		return "*" + quantity(*p.Budgets[id].Ask, id) + "* come with that many requests. The tokens alone need " + count(s.Enough) + "."
	}
	growth := when(s.GrowthBasis != "none", decimal(s.Growth, 3)+" for "+either(s.GrowthBasis == "given", "assumed", "measured")+" growth")
	return doc.Textf("%s%s would pass %s of calls at the first try. Times %s, that is %s*%s*.", capital(p.about()), quantity(s.AtTarget, id), exactPercent(p.settings.Target),
		series(bullets(growth, decimal(1+p.settings.Headroom, 4)+" for headroom")...), when(s.Unrounded != s.Enough, count(s.Unrounded)+", rounded up to "), quantity(s.Enough, id))
}

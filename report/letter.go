package report

import (
	"slices"
	"strings"
	"time"

	"github.com/ratelog/ratelog/analyze/findings"
	"github.com/ratelog/ratelog/instrument/quota"
	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/report/internal/doc"
)

// blank stands for what only the sender knows.
const blank text = "________"

// letter is the request as plain text that needs no attachment: a short letter, then the form's fields.
func (q request) letter() doc.Verbatim {
	var lines doc.Verbatim
	paragraph := func(items ...text) {
		items = bullets(items...)
		if len(items) > 0 {
			lines = append(append(lines, ""), items...)
		}
	}
	lines = append(lines, "Subject: Quota increase request: "+q.subject())
	paragraph(when(q.Simulated, simulated))
	paragraph("Hello,")
	paragraph(q.opening())
	for _, p := range q.useCase() {
		paragraph(p)
	}
	paragraph(when(q.UseCase == "", "We use it for "+blank+"."))
	paragraph(sentences(q.impact(), q.reached(), q.use()))
	paragraph(sentences(q.plans(), q.basis()))
	paragraph("Thank you,", blank)

	fields := []text{"Details for the form"}
	for _, f := range q.Form.Fields {
		fields = append(fields, doc.Plain(f.Label)+": "+q.fieldValue(f))
	}
	paragraph(fields...)
	paragraph(q.aboutRates())
	listed := func(title text, items []text) {
		if len(items) > 0 {
			paragraph(append([]text{title}, each(items, func(item text) text { return "- " + item })...)...)
		}
	}
	listed("Refused requests that you can look up", each(first(q.pool.Examples, 3), func(e findings.Example) text {
		return name(e.RequestID) + " at " + q.pool.clock.instant(e.Time)
	}))
	listed("What our logs cannot show", q.limitations())
	return lines
}

func (q request) fieldValue(f findings.Field) text {
	const longestRepeated = 300
	switch {
	case f.TakesLetter, len(f.Value) > longestRepeated && f.Value == q.UseCase:
		return "as in the letter above"
	case f.Value == "":
		return blank
	}
	return doc.Plain(strings.Join(strings.Fields(f.Value), " "))
}

// useCase returns the paragraphs of the user's own text.
func (q request) useCase() (paragraphs []text) {
	for paragraph := range strings.SplitSeq(strings.ReplaceAll(q.UseCase, "\r\n", "\n"), "\n\n") {
		paragraphs = append(paragraphs, doc.Plain(strings.Join(strings.Fields(paragraph), " ")))
	}
	return bullets(paragraphs...)
}

// opening asks for the grant.
func (q request) opening() text {
	g, p := &q.Grant, q.pool
	from := func(id record.Budget) text { return " from " + p.present(id) }
	needs := "We need " + when(p.Floor, "at least ") + series(each(q.ownNeeds(), func(l findings.RequestedLimit) text {
		return count(l.Requested) + " " + q.words(l.Budget) + " and have " + p.present(l.Budget)
	})...) + "."
	switch {
	case g.Kind == quota.HigherTier && g.Name != "":
		return sentences("Please move us to the "+doc.Plain(g.Name)+" tier ("+listLimits(g.Limits)+").", needs)
	case g.Kind == quota.HigherTier:
		return sentences("Please move us to a higher tier.", needs)
	case g.Kind == quota.Provisioned && g.Units > 0:
		return "We would like to provision " + units(g.Units, g) + when(g.PresentUnits > 0, ", in place of the "+count(g.PresentUnits)+" that we have") + "."
	case g.Units > 0:
		return sentences("Please raise our quota"+when(g.PresentUnits > 0, " from "+count(g.PresentUnits))+" to "+units(g.Units, g)+" ("+listLimits(g.Limits)+").", needs)
	}
	asked := slices.DeleteFunc(slices.Clone(q.Limits), func(l findings.RequestedLimit) bool { return g.Limits[l.Budget] == 0 })
	return "Please raise " + series(each(asked, func(l findings.RequestedLimit) text {
		what := "our limit on " + q.words(l.Budget)
		if i := slices.IndexFunc(g.Quotas, func(n quota.Named) bool { return n.Budget == l.Budget }); i >= 0 {
			what = quoted(g.Quotas[i].Name)
		}
		return what + from(l.Budget) + " to " + count(g.Limits[l.Budget])
	})...) + "."
}

// ownNeeds are the limits that the traffic itself needs, without tokens that only come with requests.
func (q request) ownNeeds() []findings.RequestedLimit {
	return slices.DeleteFunc(slices.Clone(q.Limits), func(l findings.RequestedLimit) bool { return l.Budget == record.TPM && q.pool.tiedToRequests() })
}

func (q request) impact() text {
	p, i := q.pool, q.pool.Impact
	period := "In our logs (" + p.clock.period(q.Period) + "), "
	switch {
	case p.Scenario != nil && p.Scenario.New:
		return "We do not use this model here yet."
	case i.SpilledCalls > 0 && i.RefusedCalls == 0:
		return period + count(i.SpilledCalls) + " of " + some(p.Totals.Calls, "call") + " spilled over to a standard deployment."
	case i.RefusedCalls == 0 && i.Queued.Calls > 0:
		return period + "we held back " + some(i.Queued.Calls, "call") + " to stay under the limit, for " + typicalWait(i.Queued) + "."
	case i.RefusedCalls == 0:
		return period + "no call is recorded as refused" + when(p.Scenario == nil, ", but the limit leaves us too little room") + "."
	}
	return sentences(
		doc.Textf("%s%s%s of %s (%s) %s refused with a rate limit error%s.", period, when(!p.Retries.Visible || p.WeightedTotals != nil, "at least "), count(i.RefusedCalls),
			some(p.Totals.Calls, "call"), percent(i.RefusedShare), was(i.RefusedCalls), when(i.ThrottledDays > 1, ", on "+some(i.ThrottledDays, "day"))),
		when(i.FailedCalls+i.Waits.Calls > 0, "Of those, "+doc.Join(", and ",
			when(i.FailedCalls > 0, count(i.FailedCalls)+" failed outright"),
			when(i.Waits.Calls > 0, count(i.Waits.Calls)+" "+was(i.Waits.Calls)+" delayed by "+typicalWait(i.Waits)))+"."))
}

func typicalWait(w findings.Waits) text {
	return either(duration(w.P50MS) == duration(w.LongestMS), duration(w.P50MS), duration(w.P50MS)+" in the usual case and "+duration(w.LongestMS)+" at most")
}

func (q request) reached() text {
	p := q.pool
	basis := map[findings.Basis]text{findings.Stated: "Your responses name ", findings.Headers: "Your response headers show "}[p.Binding.Basis]
	limit := either(basis != "", basis+q.words(p.Binding.Budget)+" as the limit.", "By our own count the limit was "+q.words(p.Binding.Budget)+".")
	return sentences(
		when(p.throttled() && p.Binding.Budget.Metered() && p.Tier != provisioned, limit),
		or(p.Oversize, func(o findings.Oversize) text {
			return some(o.Calls, "call") + " exceeded the whole limit" +
				or(o.FitsAt, func(n int64) text {
					return "; the largest needs " + when(o.Estimated, "about ") + quantity(n, o.Budget)
				}, "") + "."
		}, ""))
}

// use says how full the limit was and, if a console would show room, why it was not enough.
func (q request) use() text {
	p, g := q.pool, q.Gate
	if g.Use == nil {
		return ""
	}
	rest := map[string]text{
		"window":      "The limit is checked over less than a minute, and our calls come in bursts.",
		"burst":       "Our calls come in bursts within the minute.",
		"reservation": "The rest was taken by the output that is reserved for each call in flight.",
	}[p.Binding.BelowLimit]
	if b := p.Budgets[p.Binding.Budget]; p.Binding.BelowLimit == "reservation" && b != nil && b.Required != nil {
		rest += " With that, it reached " + quantity(*b.Required, p.Binding.Budget) + "."
	}
	if p.hasOutside(g.Budget) {
		rest = either(p.Budgets[g.Budget].Outside.OtherModels, "Our other models", "Other traffic on our account") + " took " + p.outsideShare(g.Budget) + " of its use, and the request covers that too."
	}
	return sentences("Demand in our busiest "+either(daily(g.Budget), "day", "minute")+" was "+p.about()+percent(*g.Use)+" of the "+unit(g.Budget)+" limit.", rest)
}

// plans tells of the scenario as what is yet to be done.
func (q request) plans() text {
	s := q.Scenario
	if s == nil {
		return ""
	}
	by := or(q.Settings.HorizonDate, func(t time.Time) text { return " by " + q.pool.clock.date(t) }, "")
	var parts []text
	for _, scale := range s.Scales {
		parts = append(parts, "We expect "+either(scale.Service == "", "our traffic", "the traffic of one service")+" to reach "+times(scale.Factor)+" what it is now"+by+".")
	}
	parts = append(parts, when(len(s.Moves) > 0, "We plan to move "+some(len(s.Moves), "service")+" to this model"+by+"."))
	planned := edits(s)
	if slices.ContainsFunc(s.Fixes, func(fix findings.Fix) bool { return fix.Service != "" }) {
		planned = append(planned, "some traffic moved elsewhere")
	}
	return sentences(append(parts, when(len(planned) > 0, "The request already allows for what we plan to change: "+series(planned...)+"."))...)
}

// basis says in one sentence what the figure covers.
func (q request) basis() text {
	p := q.pool
	reacts := p.Restored != nil && p.Restored.MovedCalls+p.Restored.AddedCalls > 0
	b := p.Budgets[q.Limits[0].Budget]
	underPeak := q.Scenario == nil && len(p.LeftOut) == 0 && b.Minutes != nil && b.PeakDay == nil && b.Minutes.Max > *b.Ask
	return sentences(
		"The figure lets "+exactPercent(q.Settings.Target)+" of "+either(q.Scenario != nil, "those", "our")+" calls through at the first try, with "+
			doc.Join(" and ", q.growth(q.Limits[0].Budget), exactPercent(q.Settings.Headroom)+" headroom")+".",
		when(underPeak, "It is below our busiest minute, which was a brief peak."),
		when(reacts, "It includes the calls that the limit held back, since our clients wait for each answer."),
		when(len(p.LeftOut) > 0, "It leaves out "+some(len(p.LeftOut), "unusual period")+" of traffic."))
}

func (q request) growth(id record.Budget) text {
	s := q.pool.Budgets[id].Sizing
	return when(s.GrowthBasis != "none", percent(s.Growth-1)+either(s.GrowthBasis == "given", " expected", " measured")+" growth over "+rounded(q.Settings.HorizonDays)+" days")
}

// aboutRates defines the form's rates.
func (q request) aboutRates() text {
	p, rates := q.pool, q.pool.Rates()
	var charged text
	if b := p.Budgets[record.TPM]; b != nil && b.Ask != nil && b.Charge != "input + output" {
		charged = "Token rates are input plus output, whereas the limit counts " + doc.Plain(b.Charge) + "."
	}
	return sentences(
		"Steady is the median minute and peak the busiest, "+either(rates.Hours > 0, "over our "+some(rates.Hours, "hour")+" of use", "of those with a call")+
			either(q.Scenario != nil, ", as we expect them.", "."),
		either(p.Demand.MayIncludeRetries, "Some retries may be counted as calls.", "Each call counts once, however often it was retried."), charged)
}

func (q request) limitations() []text {
	return each(q.caveats(), func(c findings.Caveat) text { return doc.Plain(c.Text) })
}

package report

import (
	"github.com/ratelog/ratelog/analyze/findings"
	"github.com/ratelog/ratelog/report/internal/doc"
)

func (p pool) harm() text {
	i := p.Impact
	spilled := when(i.SpilledCalls > 0, count(i.SpilledCalls)+" of "+some(p.Totals.Calls, "call")+" spilled over, and were charged by the token.")
	hidden := when(!p.Retries.Visible, either(i.RefusedCalls == 0, "No refusal is seen", "That is a floor")+", with retries~not~visible.")
	queued := when(i.Queued.Calls > 0, "A limiter held "+some(i.Queued.Calls, "call")+" for "+waits(i.Queued)+".")
	if i.RefusedCalls == 0 {
		return sentences(spilled, hidden, queued, or(p.WhatIf, func(w findings.WhatIf) text {
			return when(w.Baseline.RefusedCalls > 0 && p.Scenario == nil && spilled == "", "In a simulation, these limits refuse "+some(w.Baseline.RefusedCalls, "call")+" ("+percent(w.Baseline.RefusedShare)+").")
		}, ""))
	}
	return sentences(
		doc.Textf("%s of %s %s refused, and %s.", count(i.RefusedCalls), some(p.Totals.Calls, "call"), was(i.RefusedCalls),
			either(i.FailedCalls == 0, "none failed", count(i.FailedCalls)+" "+was(i.FailedCalls)+" never served")),
		when(i.Waits.Calls > 0, either(i.Waits.Calls == 1, "One", either(i.FailedCalls == 0, "They", "The rest"))+" waited "+typically(i.Waits)+"."), spilled, hidden, queued)
}

func (p pool) whenRefused() text {
	i := p.Impact
	switch {
	case i.RefusedCalls == 0:
		return ""
	case i.ThrottledDays <= 1 && i.First != nil && i.Last != nil:
		return "The refusals came " + either(i.ThrottledMinutes > 1, "from ", "at ") + p.clock.between(*i.First, *i.Last) + "."
	}
	return "The refusals came in " + some(i.ThrottledMinutes, "minute") + " on " + some(i.ThrottledDays, "day") + "."
}

func allAlike(w findings.Waits) bool {
	return w.Calls == 1 || w.P50MS == w.LongestMS && w.P50MS*w.Calls == w.TotalMS
}

func typically(w findings.Waits) text { return when(!allAlike(w), "about ") + duration(w.P50MS) }

func waits(w findings.Waits) text {
	return typically(w) + when(!allAlike(w) && w.P95MS > w.P50MS, ", and one in twenty for "+duration(w.P95MS)+" or more")
}

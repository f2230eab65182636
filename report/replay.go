package report

import (
	"github.com/ratelog/ratelog/analyze/findings"
	"github.com/ratelog/ratelog/instrument/quota"
	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/report/internal/doc"
)

// Replay returns the account of one scenario.
func Replay(r *findings.ReplayResult) *Document {
	c := newClock(r.Period, r.Coverage.RelativeTime)
	d := &doc.Document{Title: "Replay", Subtitle: c.period(r.Period), Footer: "Made by ratelog. Simulated from recorded demand.", Date: r.Period.End}
	t := r.Totals
	d.Add(doc.Lead(doc.Textf("In this scenario %s of %s would fail, with %s.%s", count(t.FailedCalls), some(t.Calls, "call"), some(t.ThrottledAttempts, "throttled attempt"),
		when(r.Waits.Calls > 0, " "+some(r.Waits.Calls, "call")+" would wait."))))
	for _, a := range alerts(r.Coverage.Caveats) {
		d.Add(a)
	}
	scenario := append(each(r.Scenario, doc.Plain), namedChanges(r.Traffic)...)
	d.Add(doc.Facts{{Label: "Scenario", Text: either(len(scenario) == 0, "no change", doc.Join("; ", scenario...))}})
	for _, p := range first(r.Pools, fewPools) {
		d.Add(replayCard(&p, c), replayTable(&p), waves(p.Waves))
	}
	rest := columns("Pool", "#Calls", "#Refused", "#Failed", "#Failed as recorded")
	for _, p := range r.Pools[len(first(r.Pools, fewPools)):] {
		rest.Row(name(p.Name), count(p.Totals.Calls), count(p.RefusedCalls), count(p.Totals.FailedCalls), count(p.Recorded.FailedCalls))
	}
	d.Section(doc.Heading{Text: "More pools"}, rest)
	d.Section(doc.Heading{Text: "Cost of a month"}, costs(r.Monthly, nil, &r.Coverage)...)
	d.Add(doc.Note(sentences(
		when(len(r.Skipped) > 0, some(len(r.Skipped), "pool")+" with no known limit "+was(len(r.Skipped))+" not replayed: "+
			doc.Join(", ", each(first(r.Skipped, 5), name[findings.Name])...)+when(len(r.Skipped) > 5, " and more")+". Give limits with `--limit`."),
		when(r.Coverage.Skipped > 0, "Skipped "+skipped(r.Coverage)))))
	return built(d)
}

func replayCard(p *findings.ReplayPool, c clock) doc.Card {
	var limits []text
	for _, id := range record.MeteredBudgets() {
		if n, ok := p.Limits[id]; ok {
			limits = append(limits, quantity(n, id))
		}
	}
	retries := map[string]text{"none": "None.", "sdk": "As the provider's SDK makes them.", "backoff": "With exponential backoff."}[p.Retry]
	card := doc.Card{Title: name(p.Name), Tone: doc.Good, Verdict: "No call is refused.", Alerts: alerts(p.Caveats), Facts: doc.Facts{
		{Label: "Limits", Text: series(limits...) + " (" + ruleName(p.Rule) + ")."},
		{Label: "Retries", Text: either(p.RetryAsLogged, "As each service makes them in the log.", retries)},
		{Label: "Refused for", Text: when(len(p.Causes) > 0, tally(p.Causes)+", by attempt.")},
		{Label: "Waiting", Text: when(p.Waits.Calls > 0, some(p.Waits.Calls, "call")+" would wait for "+waits(p.Waits)+"."+when(p.Waits.Calls > 1, " The longest wait is "+duration(p.Waits.LongestMS)+"."))},
		{Label: "Job", Text: when(p.LongestJobMS > 0, "Workers take "+jobLength(p.LongestJobMS)+" over their longest queue.")},
		{Label: "Never sent", Text: when(p.UnsentCalls > 0, some(p.UnsentCalls, "later turn")+" of the sessions that a failure ended.")},
		{Label: "Needs", Text: needs(p, c)},
		{Label: "To get it", Text: replayGrant(p)},
		{Label: "Traffic", Text: restoredLine(p.Restored)},
		{Label: "Too large", Text: when(p.OversizeCalls > 0, some(p.OversizeCalls, "call")+" can never fit these limits, however long the wait.")},
		{Label: "Changed", Text: when(p.ChangedCalls > 0, some(p.ChangedCalls, "call")+" ("+percent(p.ChangedShare)+") would be trimmed, cut short or moved (quality~not~measured).")},
		{Label: "Other", Text: when(p.Totals.FailedCalls > p.FailedCalls, "Calls that failed for other reasons, such as billing, fail here too.")},
		{Label: "Check", Text: calibration(p.Calibration)},
	}}
	if p.RefusedCalls > 0 {
		card.Tone = doc.Warning
		card.Verdict = doc.Textf("%s (%s) refused at the first try; %s failed.", some(p.RefusedCalls, "call"), percent(p.RefusedShare), either(p.FailedCalls == 0, "none", count(p.FailedCalls)))
	}
	if p.FailedCalls > 0 {
		card.Tone = doc.Bad
		card.Verdict = either(p.RefusedCalls > 0, card.Verdict, "The provider refuses no call, but the limiter gives up on "+count(p.FailedCalls)+".")
	}
	return card
}

// needs gives the limits that the scenario takes, where those tried are too low, or else how much room they have.
func needs(p *findings.ReplayPool, c clock) text {
	var more, all []text
	for _, id := range record.MeteredBudgets() {
		if s := p.Needs[id]; s != nil {
			figure := quantity(s.Enough, id) + " (" + count(s.AtTarget) + " before " + when(s.GrowthBasis != "none", "growth and ") + "headroom)"
			all = append(all, figure)
			if s.Enough > p.Limits[id] {
				more = append(more, figure)
			}
		}
	}
	leftOut := each(first(p.LeftOut, 3), func(l findings.LeftOut) text { return c.between(l.Start, l.End) })
	return sentences(when(len(more) > 0, capital(when(p.Floor, "at least ")+series(more...))+"."),
		when(len(more) == 0 && len(all) > 0, "No more than these limits: "+series(all...)+" would do."),
		when(len(all) > 0 && p.NeedsWaitMS > 0, "That is if each call may wait for up to "+duration(p.NeedsWaitMS)+"."),
		when(len(leftOut) > 0, "That leaves out "+series(leftOut...)+"."))
}

func replayGrant(p *findings.ReplayPool) text {
	if p.Grant.Kind == quota.NoGrant {
		return ""
	}
	clause, _ := order(&p.Grant, listLimits(p.Grant.Limits))
	return sentences(capital(clause)+".", steps(&p.Grant))
}

func replayTable(p *findings.ReplayPool) doc.Table {
	t := columns("", "#Calls", "#Attempts", "#Throttled attempts", "#Failed calls")
	for i, totals := range []findings.Totals{p.Recorded, p.Totals} {
		t.Row(either(i == 0, "As recorded", "In this scenario"), count(totals.Calls), count(totals.Attempts), count(totals.ThrottledAttempts), count(totals.FailedCalls))
	}
	return t
}

func waves(list []findings.Wave) doc.Table {
	t := columns("Wave", "#Attempts", "#Peak per second")
	for _, w := range first(list, 8) {
		t.Row("Retry "+count(w.Retry), count(w.Attempts), count(w.PeakPerSecond))
	}
	return t
}

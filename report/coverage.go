package report

import (
	"fmt"
	"slices"

	"github.com/ratelog/ratelog/analyze/findings"
	"github.com/ratelog/ratelog/ingest/origin"
	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/report/internal/doc"
)

const caution text = "Caution:"

// alerts returns the caveats that could change a verdict.
func alerts(caveats []findings.Caveat) []doc.Alert {
	var serious []doc.Alert
	for _, c := range caveats {
		if c.Serious {
			serious = append(serious, doc.Alert{Label: caution, Text: caveat(c)})
		}
	}
	return serious
}

// poolAlerts gives the first few kinds of serious caveat among pools, once each.
func poolAlerts(pools []pool) []doc.Alert {
	var kinds []findings.Caveat
	names := map[string][]text{}
	for _, p := range pools {
		for _, c := range p.Caveats {
			if !c.Serious {
				continue
			}
			names[c.Code] = append(names[c.Code], name(p.Name))
			if len(names[c.Code]) == 1 {
				kinds = append(kinds, c)
			}
		}
	}
	list := alerts(first(kinds, 3))
	for i := range list {
		in := names[kinds[i].Code]
		list[i].Text = in[0] + ": " + list[i].Text + when(len(in) > 1, " Likewise "+some(len(in)-1, "more pool")+".")
	}
	return list
}

func caveat(c findings.Caveat) text { return sentences(doc.Plain(c.Text), doc.Plain(c.Fix)) }

func (w *weekly) addCoverage(d *doc.Document) {
	t := w.Totals
	facts := doc.Facts{
		{Label: "Read", Text: read(w.Coverage)},
		{Label: "Calls", Text: doc.Textf("%s made %s, of which %s %s throttled. For one reason or another, %s failed.%s",
			some(t.Calls, "call"), some(t.Attempts, "attempt"), count(t.ThrottledAttempts), was(t.ThrottledAttempts), some(t.FailedCalls, "call"), otherErrors(w.all))},
		{Label: "Tokens", Text: tokens(t)},
	}
	d.Section(doc.Heading{Text: "What was read, and what is missing"}, append(facts, w.losses()...), w.missing(w.all, true))
}

// losses are the parts of the input that were not read, or are not there.
func (w *weekly) losses() doc.Facts {
	gaps := each(first(w.Coverage.Gaps, 5), func(g findings.Interval) text { return w.clock.between(g.Start, g.End) })
	return doc.Facts{
		{Label: "Skipped", Text: skipped(w.Coverage)},
		{Label: "Passed over", Text: passedOver(w.Coverage)},
		{Label: "Gaps", Text: when(len(gaps) > 0, "There is no attempt from "+doc.Join("; ", gaps...)+". Those hours are usually busy.")},
	}
}

// missing lists the notes, and the caveats of the log and of some pools. Serious ones have been given before.
func (w *weekly) missing(pools []pool, seriousToo bool) doc.List {
	ofLog := each(w.Coverage.Caveats, func(c findings.Caveat) text { return when(!c.IsOfCosts() && !c.Serious, caveat(c)) })
	return bullets(slices.Concat(each(w.Coverage.Notes, doc.Plain), ofLog, poolCaveats(pools, seriousToo, len(w.all) > 1))...)
}

func read(c findings.Coverage) text {
	return sentences(
		some(c.Files, "file")+when(len(c.Formats) > 0, " ("+doc.Join(", ", each(c.Formats, doc.Plain)...)+")")+
			when(len(c.Dialects) > 0, ", recorded as "+series(each(c.Dialects, doc.Plain)...))+".",
		when(c.Duplicates > 0, some(c.Duplicates, "duplicate record")+" counted once."),
		when(c.OtherSpans > 0, some(c.OtherSpans, "other span")+" left out."),
		when(c.OtherRows > 0, some(c.OtherRows, "row")+" left out as "+either(c.OtherRows == 1, "not a call", "not calls")+" to a model."))
}

func otherErrors(pools []pool) text {
	var parts []text
	for _, o := range []struct {
		outcome record.Outcome
		noun    text
	}{
		{record.ClientError, "client error"}, {record.ServerError, "server error"}, {record.NetworkError, "network error"},
		{record.Canceled, "cancellation"},
	} {
		var n int64
		for _, p := range pools {
			n += p.Outcomes[o.outcome]
		}
		if n > 0 {
			parts = append(parts, some(n, o.noun))
		}
	}
	var unexplained int64
	for _, p := range pools {
		unexplained += p.Outcomes[record.UnknownOutcome]
	}
	return when(len(parts) > 0, " Limits had no part in "+series(parts...)+".") + when(unexplained > 0, " The cause of "+some(unexplained, "failure")+" is unknown.")
}

func tokens(t findings.Totals) text {
	missing := when(t.CallsWithoutUsage > 0, "Usage is missing from "+some(t.CallsWithoutUsage, "served call")+".")
	if t.InputTokens == 0 && t.OutputTokens == 0 {
		return sentences("None were recorded.", missing)
	}
	figure := func(n int64) text { return either(n == 0 && t.CallsWithoutUsage > 0, unknown, count(n)) }
	return sentences(doc.Textf("%s input%s and %s output.", capital(figure(t.InputTokens)),
		when(t.CacheReadTokens > 0, " ("+count(t.CacheReadTokens)+" from cache)"), figure(t.OutputTokens)), missing)
}

func skipped(c findings.Coverage) text {
	var places []text
	for _, p := range first(c.Problems, 3) {
		places = append(places, name(p.File)+doc.Plain(fmt.Sprintf(":%d: %s", p.Line, p.Reason)))
	}
	lost := doc.Join(" and ", when(c.Skipped > 0, some(c.Skipped, "unreadable record")), when(c.BadValues > 0, some(c.BadValues, "unreadable value")))
	return when(lost != "", lost+when(len(places) > 0, ": "+doc.Join("; ", places...))+".")
}

func passedOver(c findings.Coverage) text {
	files := each(c.PassedOver, func(p origin.Problem) text { return name(p.File) + " (" + doc.Plain(p.Reason) + ")" })
	if more := c.OtherFiles - len(files); more > 0 {
		files = append(files, some(more, "more file"))
	}
	return when(len(files) > 0, doc.Join("; ", files...)+".")
}

// poolCaveats gives each kind of caveat for its first few pools.
func poolCaveats(pools []pool, seriousToo, named bool) []text {
	type group struct {
		findings.Caveat
		pools []text
	}
	var groups []*group
	variants := map[string]int{}
	for _, p := range pools {
		for _, c := range p.Caveats {
			i := slices.IndexFunc(groups, func(g *group) bool { return g.Caveat == c })
			switch {
			case c.Serious && !seriousToo:
			case i >= 0:
				groups[i].pools = append(groups[i].pools, name(p.Name))
			case variants[c.Code] < fewPools:
				groups = append(groups, &group{c, []text{name(p.Name)}})
				variants[c.Code]++
			}
		}
	}
	return each(groups, func(g *group) text {
		if len(g.pools) > 3 {
			g.pools = append(g.pools[:2], some(len(g.pools)-2, "more pool"))
		}
		return when(named, series(g.pools...)+": ") + caveat(g.Caveat)
	})
}

func addMethod(d *doc.Document, r *findings.Result, detailed []pool) {
	facts := terms(r.Settings)
	for _, p := range detailed {
		rule := doc.Fact{Label: "Rule", Text: p.rule()}
		if !slices.ContainsFunc(facts, func(f doc.Fact) bool { return f.Text == rule.Text }) {
			facts = append(facts, rule)
		}
	}
	d.Section(doc.Heading{Text: "How the figures are made"}, facts, doc.Note(when(!r.Redacted,
		"This report is internal: it keeps your names. For what leaves the company, use `ratelog case` or `--redact`.")))
}

const percentiles text = "Minutes are those of the clock, empty ones included. One in ten is above the busy minute."

func terms(s findings.Settings) doc.Facts {
	return doc.Facts{
		{Label: "Pool", Text: "A pool is the traffic that shares one set of limits. Pools are ranked by the time that callers lost, with five minutes for each call that was never served."},
		{Label: "Demand", Text: "Each call counts once, at its first attempt, whether or not it was served. " + percentiles +
			" Most providers refill a budget steadily, so 60 seconds can pass up to twice the limit."},
		{Label: "Needed", Text: "This is the smallest limit that would have passed every logged call at its first try."},
		{Label: "Enough", Text: doc.Textf("This limit passes %s of calls at the first try once nothing holds the callers back. It includes any growth over %s days, and %s headroom.",
			exactPercent(s.Target), decimal(s.HorizonDays, 1), exactPercent(s.Headroom))},
	}
}

// rule says how each budget was taken to be metered.
func (p pool) rule() text {
	meters := each(p.budgets(), func(id record.Budget) text {
		return unit(id) + " charges " + doc.Plain(p.Budgets[id].Charge) + " (" + doc.Plain(p.Budgets[id].Algorithm) + ")"
	})
	r := p.Rule
	return sentences(
		"*"+doc.Plain(r.Name)+"*"+when(r.AsOf != "", ", as of "+doc.Plain(r.AsOf))+": "+doc.Join("; ", meters...)+".",
		when(r.Assumed, "The provider documents no algorithm, so this one is assumed."),
		sentences(each(r.Changes, doc.Plain)...))
}

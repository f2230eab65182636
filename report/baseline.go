package report

import (
	"github.com/ratelog/ratelog/analyze/findings"
	"github.com/ratelog/ratelog/report/internal/doc"
)

func addBaseline(d *doc.Document, b *findings.Baseline, c clock) {
	if b == nil {
		return
	}
	changes := each(first(b.Pools, mostOverview), func(p findings.PoolChange) text { return "*" + name(p.Name) + ":* " + poolChange(p) })
	if more := len(b.Pools) - len(changes); more > 0 {
		changes = append(changes, some(more, "more pool")+" changed; the JSON result has them all.")
	}
	d.Section(doc.Heading{Text: "Since the baseline"},
		doc.Paragraph(when(len(changes) == 0, "Nothing of note changed.")), doc.List(changes),
		doc.Note(sentences("The baseline covers "+newClock(b.Period, c.relative).period(b.Period)+".",
			when(b.Overlaps, "The two periods overlap, which hides changes."),
			when(b.Uneven, "They differ in length: traffic is compared by the hour, and the longer has had more chances to peak."))))
}

func poolChange(c findings.PoolChange) text {
	switch {
	case c.Before == nil && c.After != nil:
		return "New, with " + some(c.After.Calls, "call") + " and " + count(c.After.RefusedCalls) + " refused."
	case c.After == nil:
		return "No calls in this period."
	}
	standing := func(s *findings.Standing) text { return percent(s.RefusedShare) + " (" + count(s.RefusedCalls) + ")" }
	from := standing(c.Before) + " to " + standing(c.After) + "."
	refusals := map[string]text{
		"started": "Throttling started: " + standing(c.After) + " of calls refused.",
		"worse":   "Refused calls rose from " + from,
		"same":    "Refused calls held about level, from " + from,
		"fewer":   "Refused calls fell from " + from,
		"stopped": "Throttling stopped, from " + standing(c.Before) + " of calls refused.",
	}[c.Refusals]
	limits := each(c.Limits, func(l findings.NewLimit) text {
		return capital(unit(l.Budget)) + either(l.Raised, " was raised from ", " was lowered from ") + count(l.Before) + " to " + count(l.After) +
			either(l.RefusedSince == 0, ", with no refusal since.", ", with "+some(l.RefusedSince, "call")+" refused since.")
	})
	credit := map[string]text{
		"limit":        either(c.Refusals == "stopped", "The new quota worked.", "The new quota helped."),
		"less_need":    "This demand would have fitted the old limit too, so the new quota is not yet tested.",
		"less_traffic": "Traffic fell too, so this does not show that a fix worked.",
		"fix":          "Traffic did not fall and no limit rose, so if you applied a fix, it " + either(c.Refusals == "stopped", "worked.", "helped."),
	}[c.Credit]
	moved := doc.Join("; ",
		or(c.CallsChange, func(v float64) text { return "calls per hour " + change(v) }, ""),
		or(c.NeedChange, func(v float64) text { return "required " + unit(c.NeedBudget) + " " + change(v) }, ""))
	shifted := c.Before.Binding != c.After.Binding && c.Before.Binding.Metered() && c.After.Binding.Metered()
	return sentences(refusals, sentences(limits...), credit,
		when(shifted, "It is now "+unit(c.After.Binding)+" that binds, where it was "+unit(c.Before.Binding)+"."), when(moved != "", capital(moved)+"."))
}

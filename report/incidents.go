package report

import (
	"slices"
	"time"

	"github.com/ratelog/ratelog/analyze/findings"
	"github.com/ratelog/ratelog/report/internal/chart"
	"github.com/ratelog/ratelog/report/internal/doc"
)

// incidents gives the account and the chart of each of the worst, and a row to each of the others.
func (p pool) incidents() (blocks []doc.Block) {
	const inWords = 3
	for i := range first(p.Incidents, inWords) {
		blocks = append(blocks, doc.Facts{p.incidentFact(&p.Incidents[i])}, doc.Figures{p.incidentChart(i, 8)})
	}
	others := columns("Other incidents", "#Refused", "#Never served", "#Waited", "Who rose")
	for _, in := range p.Incidents[len(first(p.Incidents, inWords)):] {
		others.Row(p.clock.between(in.Start, in.End), count(in.RefusedCalls), count(in.FailedCalls), when(in.WaitedMS > 0, duration(in.WaitedMS)), blame(in.Who, false))
	}
	return append(blocks, others.Trimmed(), doc.Note(when(len(p.Incidents) > 0, sentences(
		when(p.IncidentCount > len(p.Incidents), "These are the worst "+count(len(p.Incidents))+" of "+count(p.IncidentCount)+"."),
		"“Usual” is the rate in the three hours on either side or, for a long incident, at the same time on other days.",
		"`ratelog explain --at TIME` accounts for any one refusal."))))
}

func (p pool) incidentAccounts(most int) (facts doc.Facts) {
	for i := range first(p.Incidents, most) {
		facts = append(facts, p.incidentFact(&p.Incidents[i]))
	}
	return facts
}

func (p pool) incidentFact(in *findings.Incident) doc.Fact {
	kind := map[string]text{
		"sustained": "The load stayed at the limit.", "burst": "It was a short burst.",
		"oversize": "Most of the refused calls were larger than the whole limit.", "unexplained": "The logged calls do not account for it.",
	}[in.Kind]
	return doc.Fact{Label: p.clock.between(in.Start, in.End), Text: sentences(blame(in.Who, true), cost(in), kind)}
}

// telling returns the first kind of label that has more than one name in an incident, and its word.
func telling(w *findings.Who) (*findings.Shares, text) {
	for i, s := range []*findings.Shares{w.Services, w.Tenants, w.Routes} {
		if s == nil {
			continue
		}
		all := slices.Concat(s.Used, s.Refused)
		if slices.ContainsFunc(all, func(other findings.Share) bool { return other.Name != all[0].Name }) {
			return s, []text{"service", "tenant", "route"}[i]
		}
	}
	return nil, ""
}

func party(kind text, n findings.Name) text {
	return either(n == "", "traffic with no "+kind, "the "+kind+" "+name(n))
}

// blame says who rose above their usual. Unless always is set, it is empty where nobody among several did.
func blame(w *findings.Who, always bool) text {
	if w == nil {
		return ""
	}
	outside := or(w.OutsideShare, func(s float64) text {
		const worthTelling = 0.1
		return when(s >= worthTelling, "Traffic outside these logs took about "+percent(s)+" of the "+counted(w.Budget)+".")
	}, "")
	s, kind := telling(w)
	switch {
	case s != nil && len(s.Rose) > 0:
		return sentences(capital(series(each(s.Rose, func(r findings.Rise) text { return party(kind, r.Name) + " " + rise(r, w) })...))+".", when(always, outside))
	case !always:
		return ""
	case s != nil && len(s.Used) > 0:
		return sentences(when(w.HasUsual, "No "+kind+" sent far more than usual."),
			capital(party(kind, s.Used[0].Name))+" took most of the "+counted(w.Budget)+" in the log: "+percent(s.Used[0].Share)+".", outside)
	case w.Services != nil && len(w.Services.Rose) > 0:
		return sentences(capital(party("service", w.Services.Rose[0].Name))+" "+rise(w.Services.Rose[0], w)+".", outside)
	}
	return outside
}

func rise(r findings.Rise, w *findings.Who) text {
	const beyondComparison = 100
	if r.Wanted >= beyondComparison*r.Usual {
		return "went from " + when(r.Usual > 0, "almost ") + "nothing to " + roughly(float64(r.Wanted)) + " " + counted(w.Budget)
	}
	multiple := float64(r.Wanted) / float64(r.Usual)
	return "sent " + either(multiple < 10, decimal(multiple, 1), rounded(multiple)) + "~times its usual " + counted(w.Budget)
}

// cost says what an incident cost, and whom.
func cost(in *findings.Incident) text {
	var whose text
	if in.Who != nil {
		if s, _ := telling(in.Who); s != nil && len(s.Refused) > 0 {
			whose = " (" + doc.Join(", ", each(first(s.Refused, 3), func(s findings.Share) text { return count(s.Amount) + " from " + name(s.Name) })...) + ")"
		}
	}
	return sentences(
		count(in.RefusedCalls)+" of "+some(in.Calls, "call")+" "+was(in.RefusedCalls)+" refused"+whose+
			when(in.FailedCalls > 0, ", and "+count(in.FailedCalls)+" "+was(in.FailedCalls)+" never served")+".",
		when(in.WaitedMS >= time.Second.Milliseconds(), "Callers waited "+duration(in.WaitedMS)+" in all."))
}

// worstIncident is for a verdict: it names who was behind the worst, if anyone stood out.
func (p pool) worstIncident() text {
	if len(p.Incidents) == 0 || p.Incidents[0].Kind == "oversize" {
		return ""
	}
	in := &p.Incidents[0]
	who := blame(in.Who, false)
	return when(who != "", "From "+p.clock.between(in.Start, in.End)+", "+lower(who))
}

var stackInks = [...]doc.Ink{doc.Main, doc.Second, doc.Third, doc.Fourth, doc.Fifth}

// incidentChart returns nil if the nth worst incident has no chart.
func (p pool) incidentChart(n int, height float64) *doc.Figure {
	if n >= len(p.Incidents) || p.Incidents[n].Chart == nil {
		return nil
	}
	in := &p.Incidents[n]
	limit := int64(0)
	if b := p.Budgets[in.Chart.Budget]; b != nil {
		limit = limitAt(b, in.Start)
	}
	return stackedChart(in, limit, p.clock, height)
}

// stackedChart draws an incident's demand by service. limit is 0 if it is unknown.
func stackedChart(in *findings.Incident, limit int64, c clock, height float64) *doc.Figure {
	data := in.Chart
	step := time.Duration(data.StepSeconds) * time.Second
	timeOf := func(point int) time.Time { return data.Start.Add(time.Duration(point) * step) }
	var layers []chart.Layer
	for i, s := range first(data.Services, len(stackInks)) {
		label := either(s.Name == "", "Unnamed traffic", name(s.Name))
		layers = append(layers, chart.Layer{Name: label, Ink: stackInks[i], Stroke: doc.Fill, Fade: 0.2, Values: s.Values})
	}
	layers = append(layers,
		chart.Layer{Name: "Other services", Ink: doc.Grey, Stroke: doc.Fill, Values: data.Others},
		chart.Layer{Name: "Outside these logs", Ink: doc.Grey, Stroke: doc.Fill, Fade: 0.55, Values: data.Outside})
	start, end := data.Start, timeOf(len(data.Refused))
	plot := chart.Plot{
		Title: capital(spelled(data.Budget)) + " around " + c.minute(in.Start), Height: height,
		From: float64(start.Unix()), To: float64(end.Unix()), Ticks: c.ticks(start, end), Format: short, Whole: true,
		Caption: either(step > time.Minute, "Each column is the mean of "+duration(step.Milliseconds()), "Each column is a minute") + " of what was sent, served or not.",
	}
	totals := plot.Stack(layers, len(data.Refused))
	refusals := chart.Series{Name: "Calls refused", Pen: refusedPen}
	for i, refused := range data.Refused {
		middle := at(timeOf(i).Add(step/2), totals[i])
		if refused > 0 {
			refusals.Points = append(refusals.Points, middle)
		}
		parts := each(layers, func(l chart.Layer) text {
			return when(l.At(i) > 0, l.Name+" "+roughly(float64(l.At(i))))
		})
		plot.Tips = append(plot.Tips, chart.Tip{X: middle.X, Text: sentences(
			c.column(timeOf(i), step)+": "+roughly(totals[i])+when(limit > 0, " of "+count(limit))+when(totals[i] > 0, " ("+doc.Join(", ", parts...)+")")+".",
			when(refused > 0, some(refused, "call")+" refused."))})
	}
	if limit > 0 {
		plot.Series = append(plot.Series, chart.Series{Name: "Limit " + count(limit), Pen: limitPen, Points: []doc.Point{at(start, float64(limit)), at(end, float64(limit))}})
	}
	plot.Series = append(plot.Series, refusals)
	return plot.Draw()
}

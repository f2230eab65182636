package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ratelog/ratelog/analyze/findings"
	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/report/internal/chart"
	"github.com/ratelog/ratelog/report/internal/doc"
)

var (
	limitPen   = doc.Pen{Ink: doc.Dark, Stroke: doc.Dashed}
	askPen     = doc.Pen{Ink: doc.Second, Stroke: doc.Dotted}
	refusedPen = doc.Pen{Ink: doc.Alarm, Stroke: doc.Pins}
	linePen    = doc.Pen{Ink: doc.Main}
	areaPen    = doc.Pen{Ink: doc.Main, Stroke: doc.Fill, Fade: 0.25}
	bandPen    = doc.Pen{Ink: doc.Main, Stroke: doc.Fill, Fade: 0.8}
)

func at(t time.Time, y float64) doc.Point { return doc.Point{X: float64(t.Unix()), Y: y} }

// limitAt returns the limit in force at t, or 0 if none is known.
func limitAt(b *findings.Budget, t time.Time) int64 {
	if b.Limit == nil {
		return 0
	}
	limit := *b.Limit
	for i, c := range b.LimitChanges {
		if i == 0 || !c.At.After(t) {
			limit = c.Limit
		}
	}
	return limit
}

// demand returns a budget's series, or nil if it has too few points to draw.
func (p pool) demand(id record.Budget) []int64 {
	if p.Charts == nil || p.Budgets[id] == nil || p.Charts.StepSeconds <= 0 || len(p.Charts.Demand[id]) < 3 {
		return nil
	}
	return p.Charts.Demand[id]
}

func (p pool) timeOf(point int) time.Time {
	return p.Charts.Start.Add(time.Duration(int64(point)*p.Charts.StepSeconds) * time.Second)
}

// spark scales demand to the limit of its time.
func (p pool) spark(id record.Budget) *doc.Spark {
	values := p.demand(id)
	if values == nil {
		return nil
	}
	b, cells := p.Budgets[id], make([]float64, min(28, len(values)))
	for i, v := range values {
		cell := &cells[i*len(cells)/len(values)]
		*cell = max(*cell, float64(v)/float64(max(limitAt(b, p.timeOf(i)), 1)))
	}
	return chart.Spark(cells, when(b.Limit != nil, "limit"))
}

func (p pool) demandChart(id record.Budget, height float64) *doc.Figure {
	if p.demand(id) == nil {
		return nil
	}
	plot := p.demandPlot(id, height, "Ask")
	b := p.Budgets[id]
	plot.Caption = sentences(plot.Caption,
		when(b.Limit != nil && strings.Contains(b.Algorithm, "bucket") && slices.Max(p.demand(id)) > *b.Limit, "A budget that starts full lets one minute pass up to twice the limit."),
		when(id == p.Binding.Budget, p.hiddenUse(id)))
	return plot.Draw()
}

// demandPlot is for a budget that has a series. asked is the word for its ask.
func (p pool) demandPlot(id record.Budget, height float64, asked text) chart.Plot {
	const most = 200
	b := p.Budgets[id]
	values, group := chart.Peaks(p.demand(id), most)
	refused := make([]int64, len(values))
	for i, n := range first(p.Charts.Refused, len(p.demand(id))) {
		refused[i/group] += n
	}
	start, end := p.timeOf(0), p.timeOf(len(p.demand(id)))
	plot := chart.Plot{
		Title: capital(spelled(id)) + when(b.Limit != nil, ": demand against the limit"), Height: height,
		From: float64(start.Unix()), To: float64(end.Unix()), Ticks: p.clock.ticks(start, end), Format: short, Whole: true,
	}
	step := int64(group) * p.Charts.StepSeconds
	plot.Caption = sentences(
		either(daily(id), "The day's total so far.", either(step > 60, "Each column is the busiest minute in "+duration(step*1000)+".", "Each column is a minute.")),
		"Each call counts once, served or not.",
		when(p.Scenario != nil, "This is the traffic as it was logged."),
		when(p.WeightedTotals != nil, "Estimated from sampled traces."))
	area, pins := []doc.Point{at(start, 0)}, []doc.Point(nil)
	for i, v := range values {
		from, to := p.timeOf(i*group), p.timeOf(min((i+1)*group, len(p.demand(id))))
		middle := at(from.Add(to.Sub(from)/2), float64(v))
		area = append(area, at(from, float64(v)), at(to, float64(v)))
		if refused[i] > 0 {
			pins = append(pins, middle)
		}
		limit := limitAt(b, from)
		what := either(daily(id), "the day so far had ", when(step > 60, "the busiest minute had "))
		plot.Tips = append(plot.Tips, chart.Tip{X: middle.X, Text: p.clock.column(from, to.Sub(from)) + ": " + what + either(p.about() == "", count(v), "about "+roughly(float64(v))) +
			when(limit > 0, " of "+count(limit)) + "." + when(refused[i] > 0, " "+some(refused[i], "call")+" refused.")})
	}
	plot.Series = []chart.Series{{Name: "Demand", Pen: areaPen, Points: append(area, at(end, 0))}}
	if b.Limit != nil {
		line := []doc.Point{at(start, float64(limitAt(b, start)))}
		for _, c := range b.LimitChanges[min(1, len(b.LimitChanges)):] {
			line = append(line, at(c.At, line[len(line)-1].Y), at(c.At, float64(c.Limit)))
		}
		plot.Series = append(plot.Series,
			chart.Series{Name: either(len(line) > 1, "Limit, now ", "Limit ") + p.present(id), Pen: limitPen, Points: append(line, at(end, float64(*b.Limit)))})
		changed := chart.Series{Name: "Limit changed", Ink: doc.Dark, Stroke: doc.Dots}
		for i := 2; i < len(line); i += 2 {
			changed.Points = append(changed.Points, line[i])
		}
		plot.Series = append(plot.Series, changed)
	}
	if b.Ask != nil {
		plot.Series = append(plot.Series, chart.Series{Name: asked + " " + count(*b.Ask), Pen: askPen, Points: []doc.Point{at(start, float64(*b.Ask)), at(end, float64(*b.Ask))}})
	}
	plot.Series = append(plot.Series, chart.Series{Name: "Calls refused", Pen: refusedPen, Points: pins})
	return plot
}

func (p pool) useChart() *doc.Figure {
	bars := chart.Bars{Title: "Use of each budget", Caption: "Each bar is the limit that the logged calls needed, as a share of the present one.", Mark: "Present limit", MarkAt: 1}
	for _, id := range p.budgets() {
		if b := p.Budgets[id]; b.Utilisation != nil {
			bar := chart.Bar{Name: capital(spelled(id)), Text: p.about() + percent(*b.Utilisation), Value: *b.Utilisation}
			if id == p.Binding.Budget {
				bar.Name, bar.Ink = bar.Name+" (ran out)", doc.Alarm
			}
			bars.Bars = append(bars.Bars, bar)
		}
	}
	if len(bars.Bars) < 2 {
		return nil
	}
	return bars.Draw()
}

func (p pool) hoursChart() *doc.Figure {
	if p.Charts == nil || p.clock.relative {
		return nil
	}
	heat := chart.Heat{
		Title: "Hour by weekday", Caption: "The hour's busiest minute, averaged over the weeks. Blank hours lie outside the period.",
		Rows: []text{"Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"}, Values: p.Charts.Hours,
		Format: func(v float64) text { return roughly(v) + "~" + unit(p.Charts.HoursBudget) },
	}
	if !slices.Contains(slices.Concat(heat.Values...), -1) {
		heat.Caption = "The hour's busiest minute, averaged over the weeks."
	}
	for hour := range 24 {
		heat.Columns = append(heat.Columns, text(fmt.Sprintf("%02d:00", hour)))
	}
	return heat.Draw()
}

func (p pool) turnChart() *doc.Figure {
	turns := p.History.Turns
	if len(turns) < 3 {
		return nil
	}
	plot := chart.Plot{Title: "Input tokens by turn of a conversation", Height: 8, From: float64(turns[0].Turn), To: float64(turns[len(turns)-1].Turn), Format: short, Whole: true}
	plot.Ticks = chart.Ticks(plot.From, plot.To, func(v float64) text { return "turn " + rounded(v) })
	median := chart.Series{Name: "Median", Pen: linePen}
	high := chart.Series{Name: "One in ten is above", Ink: doc.Main, Stroke: doc.Dotted}
	charged := chart.Series{Name: "Median charged", Ink: doc.Second, Stroke: doc.Dots}
	top, exempt := 0.0, false
	for i, t := range turns {
		x := float64(t.Turn)
		median.Points = append(median.Points, doc.Point{X: x, Y: float64(t.P50)})
		high.Points = append(high.Points, doc.Point{X: x, Y: float64(t.P90)})
		top, exempt = max(top, float64(t.P90)), exempt || t.ChargedP50 != t.P50
		if i%(len(turns)/60+1) == 0 {
			charged.Points = append(charged.Points, doc.Point{X: x, Y: float64(t.ChargedP50)})
			plot.Tips = append(plot.Tips, chart.Tip{X: x, Text: doc.Textf("Turn %s: median %s, one in ten above %s, charged %s (%s)",
				count(t.Turn), count(t.P50), count(t.P90), count(t.ChargedP50), some(t.Conversations, "conversation"))})
		}
	}
	plot.Series = []chart.Series{median, high}
	if exempt {
		plot.Series = append(plot.Series, charged)
	}
	// A limit far above the turns would flatten them.
	if o := p.History.Outgrows; o != nil && float64(o.Limit) <= 5*top {
		plot.Series = append(plot.Series, chart.Series{Name: "Limit " + quantity(o.Limit, o.Budget), Pen: limitPen,
			Points: []doc.Point{{X: plot.From, Y: float64(o.Limit)}, {X: plot.To, Y: float64(o.Limit)}}})
	} else if o != nil {
		plot.Caption = "The limit of " + quantity(o.Limit, o.Budget) + " lies above this chart."
	}
	return plot.Draw()
}

// trendChart goes by weeks, or by days where there are too few.
func (p pool) trendChart() *doc.Figure {
	stretches, span, prefix := p.Trend.Weeks, text("week"), text("Week from ")
	if len(stretches) < 3 {
		stretches, span, prefix = p.Trend.Days, "day", ""
	}
	if len(stretches) < 3 {
		return nil
	}
	plot := chart.Plot{Title: capital(counted(p.Trend.Budget)) + " charged per " + span, Height: 8, Format: short, Whole: true,
		Caption: when(span == "day", "The first and last days may be partial.")}
	var points []doc.Point
	for _, s := range stretches {
		points = append(points, at(s.Start, float64(s.Demand)))
		plot.Tips = append(plot.Tips, chart.Tip{X: float64(s.Start.Unix()), Text: prefix + p.clock.date(s.Start) + ": " + roughly(float64(s.Demand)) + " in " + some(s.Calls, "call")})
	}
	plot.Series = []chart.Series{{Name: "Measured", Pen: linePen, Points: points}, {Stroke: doc.Dots, Points: points}}
	start, end := stretches[0].Start, stretches[len(stretches)-1].Start
	if f := p.Trend.Forecast; f != nil && span == "week" && len(f.Points) > 0 {
		last := points[len(points)-1:]
		middle, upper, lower := slices.Clone(last), slices.Clone(last), []doc.Point(nil)
		for _, point := range f.Points {
			end = point.Start
			middle = append(middle, at(end, float64(point.Demand)))
			upper, lower = append(upper, at(end, point.Range.High)), append(lower, at(end, point.Range.Low))
			plot.Tips = append(plot.Tips, chart.Tip{X: float64(end.Unix()), Text: doc.Textf("%s%s: forecast %s (%s to %s)",
				prefix, p.clock.date(end), roughly(float64(point.Demand)), roughly(point.Range.Low), roughly(point.Range.High))})
		}
		slices.Reverse(lower)
		plot.Series = append(plot.Series,
			chart.Series{Name: "Forecast", Stroke: doc.Dashed, Points: middle},
			chart.Series{Name: percent(f.Confidence) + " range", Pen: bandPen, Points: append(upper, lower...)})
	}
	plot.From, plot.To, plot.Ticks = float64(start.Unix()), float64(end.Unix()), p.clock.ticks(start, end)
	if len(stretches) < 8 && plot.Series[len(plot.Series)-1].Name == "" {
		plot.Series[0].Name, plot.Ticks = "", nil
		for _, s := range stretches {
			plot.Ticks = append(plot.Ticks, doc.Tick{At: float64(s.Start.Unix()), Text: p.clock.date(s.Start)})
		}
	}
	return plot.Draw()
}

func (p pool) curveChart() *doc.Figure {
	w := p.WhatIf
	if w == nil || len(w.Curve) < 3 || p.Budgets[w.CurveBudget] == nil {
		return nil
	}
	plot := chart.Plot{
		Title: "Calls refused as the " + unit(w.CurveBudget) + " limit rises", Caption: "This is a simulation of the same callers, with no growth.", Height: 8,
		From: float64(w.Curve[0].Limit), To: float64(w.Curve[len(w.Curve)-1].Limit), Format: exactPercent,
	}
	curve := chart.Series{Pen: linePen}
	for _, c := range w.Curve {
		curve.Points = append(curve.Points, doc.Point{X: float64(c.Limit), Y: c.RefusedShare})
		plot.Tips = append(plot.Tips, chart.Tip{X: float64(c.Limit), Text: quantity(c.Limit, w.CurveBudget) + ": " + percent(c.RefusedShare) + " refused"})
	}
	mark := func(label text, pen doc.Pen, limit *int64) {
		if limit != nil {
			x := float64(*limit)
			plot.Uprights = append(plot.Uprights, chart.Upright{Name: label, Pen: pen, X: x})
			plot.From, plot.To = min(plot.From, x), max(plot.To, x)
		}
	}
	mark("Limit "+p.present(w.CurveBudget), limitPen, p.Budgets[w.CurveBudget].Limit)
	mark("Ask "+or(p.Budgets[w.CurveBudget].Ask, count, ""), askPen, p.Budgets[w.CurveBudget].Ask)
	plot.Series, plot.Ticks = []chart.Series{curve}, chart.Ticks(plot.From, plot.To, short)
	return plot.Draw()
}

func (p pool) remedyChart() *doc.Figure {
	w := p.WhatIf
	bar := func(label text, e findings.Effect) chart.Bar {
		return chart.Bar{
			Name: label, Text: count(e.FailedCalls) + " failed, " + count(e.Waits.Calls) + " delayed",
			Value: float64(e.FailedCalls), Lesser: float64(e.Waits.Calls), Ink: doc.Alarm,
		}
	}
	bars := chart.Bars{
		Title: "The fixes compared", Bars: []chart.Bar{bar("No change", w.Baseline)},
		Legend: []doc.Key{{Ink: doc.Alarm, Stroke: doc.Fill, Text: "Calls failed"}, {Pen: chart.Pale, Text: "Calls delayed"}},
	}
	for i := range w.Remedies {
		bars.Bars = append(bars.Bars, bar(capital(wordsOf(&w.Remedies[i]).noun), w.Remedies[i].Effect))
	}
	return bars.Draw()
}

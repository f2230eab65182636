package report

import (
	"github.com/ratelog/ratelog/analyze/findings"
	"github.com/ratelog/ratelog/report/internal/doc"
)

func (p pool) bestRemedy() *findings.Remedy {
	if p.WhatIf == nil || len(p.WhatIf.Remedies) == 0 {
		return nil
	}
	return &p.WhatIf.Remedies[0]
}

func (p pool) reliable() bool { return p.WhatIf.Calibration == nil || p.WhatIf.Calibration.Reliable }

func remedyKind(r *findings.Remedy) text {
	switch r.Kind {
	case "pace":
		return "pacing"
	case "backoff":
		return "backoff with jitter"
	case "history_cap":
		return "a history cap"
	case "cache":
		return "prompt caching"
	case "max_tokens":
		return "a lower `max_tokens`"
	case "move_service":
		return "moving one service"
	}
	return doc.Plain(r.Kind)
}

func remedyName(r *findings.Remedy) text {
	switch r.Kind {
	case "history_cap":
		return "History capped at " + count(r.Tokens)
	case "max_tokens":
		return "Output capped at " + count(r.Tokens)
	case "move_service":
		return "Moving " + clipped(r.Service, 21) + " away"
	}
	return capital(remedyKind(r))
}

// remedyHow says what applies a remedy.
func remedyHow(r *findings.Remedy) text {
	switch r.Kind {
	case "pace":
		return "Use " + doc.Code("instrument.WithLimiter(instrument.Limiter{})") + " or `ratelog proxy --pace`."
	case "backoff":
		return "Use " + doc.Code("instrument.WithRetry(instrument.Retry{})") + " or `ratelog proxy --retry`."
	case "history_cap":
		return "Trim or summarise input beyond " + some(r.Tokens, "token") + "."
	case "max_tokens":
		return "Set `max_tokens` to " + count(r.Tokens) + "."
	case "cache":
		return "Cache each conversation's earlier turns, which this limit does not charge."
	case "move_service":
		return "Give it another account or model, or a batch API."
	}
	return ""
}

// remedyCost is what a remedy costs besides waiting.
func remedyCost(r *findings.Remedy) text {
	switch r.Kind {
	case "history_cap":
		return "It trims " + percent(r.ChangedShare) + " of calls; quality~not~measured."
	case "max_tokens":
		return either(r.ChangedCalls == 0, "No recorded answer would be cut.", "It cuts "+percent(r.ChangedShare)+" of answers short; quality~not~measured.")
	case "move_service":
		return "It moves " + percent(r.ChangedShare) + " of calls."
	}
	return ""
}

const nothing text = "nothing"

// askAfter lists what is left to ask for once a remedy is applied.
func (p pool) askAfter(r *findings.Remedy) text {
	var left []text
	for _, id := range p.asked() {
		if n := r.AskAfter[id]; n != nil {
			left = append(left, quantity(*n, id))
		}
	}
	return when(len(r.AskAfter) > 0, either(len(left) == 0, nothing, doc.Join(", ", left...)))
}

func (p pool) fix() text {
	r := p.bestRemedy()
	if r == nil {
		return when(p.throttled() && daily(p.Binding.Budget), "A daily budget does not come back with a short wait: send less, or raise it.")
	}
	ask := p.askAfter(r)
	return sentences(
		doc.Textf("%s: in replay %s refused, %s failed (%s~without~it)%s%s.", remedyName(r), count(r.RefusedCalls), count(r.FailedCalls), count(p.WhatIf.Baseline.FailedCalls),
			when(r.Waits.Calls > 0, ", waits of "+duration(r.Waits.P95MS)+"~(p95)"), when(ask != "", "; "+ask+" left to ask for")),
		remedyCost(r), remedyHow(r))
}

func (p pool) remedyTable(label func(*findings.Remedy) text) doc.Table {
	t := columns("In replay", "#Refused", "#Failed", "#Delayed", "#Wait p95", "Left to ask")
	row := func(label text, e findings.Effect, ask text) {
		t.Row(label, count(e.RefusedCalls), count(e.FailedCalls), count(e.Waits.Calls), either(e.Waits.Calls > 0, duration(e.Waits.P95MS), "none"), ask)
	}
	unchanged := findings.Remedy{AskAfter: p.asks()}
	row("No change", p.WhatIf.Baseline, p.askAfter(&unchanged))
	for i := range p.WhatIf.Remedies {
		r := &p.WhatIf.Remedies[i]
		row(label(r), r.Effect, p.askAfter(r))
	}
	return t.Trimmed()
}

func (p pool) remedies() []doc.Block {
	w := p.WhatIf
	if w == nil || w.Baseline.RefusedCalls == 0 && !p.throttled() {
		return nil
	}
	check := doc.Note(sentences(calibration(w.Calibration), when(w.Sampled, "The replay ran on a sample of "+some(w.Calls, "call")+", and its counts are scaled up.")))
	if len(w.Remedies) == 0 {
		return []doc.Block{doc.Paragraph(either(w.Baseline.RefusedCalls > 0, "None of the remedies that were replayed helps.", "The replay refuses nothing, so it has no remedy to test.")), check, doc.Figures{p.curveChart()}}
	}
	var how doc.List
	for i := range w.Remedies {
		r := &w.Remedies[i]
		how = append(how, sentences("*"+remedyName(r)+".*", remedyHow(r), remedyCost(r)))
	}
	return []doc.Block{p.remedyTable(remedyName), check, how, doc.Figures{p.remedyChart(), p.curveChart()}}
}

func calibration(c *findings.Calibration) text {
	if c == nil {
		return "The replay could not be checked against recorded refusals."
	}
	return doc.Textf("The unchanged replay refuses %s where the log shows %s (%s agreement)%s.", some(c.Replayed, "call"), count(c.Recorded), percent(c.Agreement),
		when(!c.Reliable, ", so the what-ifs are unreliable"))
}

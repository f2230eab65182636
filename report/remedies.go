package report

import (
	"cmp"
	"strings"

	"github.com/ratelog/ratelog/analyze/findings"
	"github.com/ratelog/ratelog/internal/remedy"
	"github.com/ratelog/ratelog/report/internal/doc"
)

func (p pool) bestRemedy() *findings.Remedy {
	if p.WhatIf == nil || len(p.WhatIf.Remedies) == 0 {
		return nil
	}
	return &p.WhatIf.Remedies[0]
}

func (p pool) reliable() bool { return p.WhatIf.Calibration == nil || p.WhatIf.Calibration.Reliable }

// wording is a remedy's words from the table, with its own figures in them.
type wording struct {
	noun, title, order text
	// how says what applies it, cost is what that costs besides waiting, and proviso ends a sentence on the quota left to ask for.
	how, cost, proviso text
}

func wordsOf(r *findings.Remedy) wording {
	row := remedy.Of(r.Kind)
	if row == nil { // from a later release's result
		kind := doc.Plain(r.Kind)
		return wording{noun: kind, title: capital(kind)}
	}
	figures := strings.NewReplacer("TOKENS", string(count(r.Tokens)), "SERVICE", string(name(r.Service)), "SHARE", string(percent(r.ChangedShare)))
	fill := func(words ...string) text { return text(figures.Replace(cmp.Or(words...))) }
	w := wording{noun: fill(row.Noun), title: capital(fill(row.Title, row.Noun)), order: fill(row.Order), how: fill(row.How), cost: fill(row.Cost)}
	// A limiter needs less quota only by making calls wait, and for longer than under the present limit.
	w.proviso = when(row.Paces, ", if each call may wait for up to "+duration(remedy.DefaultMaxWait.Milliseconds()))
	if r.ChangedCalls == 0 {
		w.cost = fill(row.NoCost, row.Cost)
	}
	return w
}

func remedyName(r *findings.Remedy) text { return wordsOf(r).title }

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

// benefit says in one sentence what a remedy would do, and what it would cost in waiting.
func (p pool) benefit(r *findings.Remedy) text {
	without := p.WhatIf.Baseline
	gain := "cut the calls that are never served from " + count(without.FailedCalls) + " to " + count(r.FailedCalls)
	if r.FailedCalls >= without.FailedCalls {
		gain = "cut the refused calls from " + count(without.RefusedCalls) + " to " + count(r.RefusedCalls)
	}
	if r.FailedCalls >= without.FailedCalls && r.RefusedCalls >= without.RefusedCalls {
		gain = either(r.Waits.TotalMS < without.Waits.TotalMS,
			"cut the time spent waiting from "+duration(without.Waits.TotalMS)+" to "+duration(r.Waits.TotalMS), "leave more room under the limits")
	}
	isAsLogged := without.FailedCalls == p.Impact.FailedCalls && without.RefusedCalls == p.Impact.RefusedCalls
	subject := either(isAsLogged, remedyName(r), "In a simulation, "+lower(remedyName(r)))
	return subject + " would " + gain + when(r.Waits.TotalMS > without.Waits.TotalMS, ", with waits of up to "+duration(r.Waits.LongestMS)) + "."
}

func (p pool) fix() text {
	r := p.bestRemedy()
	if r == nil {
		return when(p.throttled() && daily(p.Binding.Budget), "A daily budget does not come back with a short wait: send less, or raise it.")
	}
	left, unchanged := p.askAfter(r), p.askAfter(&findings.Remedy{AskAfter: p.asks()})
	return sentences(p.benefit(r),
		when(r.LongestJobMS > 0, "The longest job would take "+jobLength(r.LongestJobMS)+"."),
		when(left != "" && left != nothing, either(left == unchanged, "You would still need the quota.", "You would then need only "+left+wordsOf(r).proviso+".")),
		wordsOf(r).cost, wordsOf(r).how)
}

func (p pool) remedyTable() doc.Table {
	t := columns("In a simulation", "#Refused", "#Never served", "#Delayed", "#Longest wait", "#Longest job", "Still to ask for")
	if p.WhatIf == nil || len(p.WhatIf.Remedies) == 0 {
		return t
	}
	row := func(label text, e findings.Effect, ask text) {
		t.Row(label, count(e.RefusedCalls), count(e.FailedCalls), count(e.Waits.Calls), either(e.Waits.Calls > 0, duration(e.Waits.LongestMS), "none"),
			when(e.LongestJobMS > 0, jobLength(e.LongestJobMS)), ask)
	}
	row("No change", p.WhatIf.Baseline, p.askAfter(&findings.Remedy{AskAfter: p.asks()}))
	for i := range p.WhatIf.Remedies {
		r := &p.WhatIf.Remedies[i]
		row(remedyName(r), r.Effect, p.askAfter(r))
	}
	return t.Trimmed()
}

func (p pool) remedies() []doc.Block {
	w := p.WhatIf
	if w == nil || w.Baseline.RefusedCalls+w.Baseline.Waits.Calls == 0 && !p.throttled() {
		return nil
	}
	check := doc.Note(sentences(calibration(w.Calibration), when(w.Sampled, "It ran on a sample of "+some(w.Calls, "call")+", and its counts are scaled up.")))
	if len(w.Remedies) == 0 {
		none := either(w.Baseline.RefusedCalls+w.Baseline.Waits.Calls > 0, "None of the fixes that were simulated helps.", "A simulation of this traffic has no refusal, so it can test no fix.")
		return []doc.Block{doc.Paragraph(none), check, p.jobTable(), doc.Figures{p.curveChart()}}
	}
	var how doc.List
	for i := range w.Remedies {
		r := &w.Remedies[i]
		how = append(how, sentences("*"+remedyName(r)+".*", wordsOf(r).how, wordsOf(r).cost))
	}
	return []doc.Block{p.remedyTable(), how, check, p.jobTable(), doc.Figures{p.remedyChart(), p.curveChart()}}
}

func calibration(c *findings.Calibration) text {
	if c == nil {
		return "The simulation could not be checked against recorded refusals."
	}
	return sentences(comparison(c), when(!c.Reliable, "So the simulation is unreliable."))
}

// comparison holds the unchanged replay against the log.
func comparison(c *findings.Calibration) text {
	return sentences(
		doc.Textf("With nothing changed, the simulation refuses or holds %s where the log has %s, and %s of them fall at the same times.", some(c.Replayed, "call"), count(c.Recorded), percent(c.Agreement)),
		when(c.ReplayedFailed+c.RecordedFailed > 0, "It has "+count(c.ReplayedFailed)+" fail, and the log "+count(c.RecordedFailed)+"."),
		when(c.ReplayedWaitMS+c.RecordedWaitMS > 0, "Its waits come to "+duration(c.ReplayedWaitMS)+", and the log's to "+duration(c.RecordedWaitMS)+"."))
}

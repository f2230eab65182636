package report

import (
	"slices"

	"github.com/ratelog/ratelog/analyze/findings"
	"github.com/ratelog/ratelog/report/internal/doc"
)

type harm struct {
	refused, failed, spilled int64
	pools, asks              int
	// floor is true where some refusals may not be in the logs.
	floor bool
}

func harmOf(pools []pool) (h harm) {
	for _, p := range pools {
		h.refused += p.Impact.RefusedCalls
		h.failed += p.Impact.FailedCalls
		h.spilled += p.Impact.SpilledCalls
		h.floor = h.floor || p.Floor && !p.throttled() || !p.Retries.Visible || p.WeightedTotals != nil
		if p.throttled() {
			h.pools++
		}
		if p.Advice == findings.AdviceAsk {
			h.asks++
		}
	}
	return h
}

func headline(r *findings.Result, pools []pool) text {
	h := harmOf(pools)
	if r.Scenario != nil {
		return sentences(scenarioHeadline(pools), "As logged, "+lower(either(h.refused == 0, noRefusal(r, pools), h.refusals(pools))))
	}
	if h.refused == 0 {
		return sentences(
			noRefusal(r, pools),
			when(h.spilled > 0, some(h.spilled, "call")+" spilled over from provisioned capacity."),
			when(r.Totals.FailedCalls > 0, some(r.Totals.FailedCalls, "call")+either(anyHas(pools, findings.UnexplainedFailures), " failed, some for no stated cause.", " failed for other reasons.")),
			when(h.asks > 0, some(h.asks, "pool")+either(h.asks == 1, " has", " have")+" too little room under "+either(h.asks == 1, "its", "their")+" limits."))
	}
	return h.refusals(pools)
}

func (h harm) refusals(pools []pool) text {
	return doc.Textf("Rate limits refused %s%s%s; %s.", when(h.floor, "at least "), some(h.refused, "call"),
		when(len(pools) > 1, " in "+count(h.pools)+" of "+some(len(pools), "pool")),
		either(h.failed > 0, either(h.failed == 1 && h.refused == 1, "it", count(h.failed))+" "+was(h.failed)+" never served", either(h.refused == 1, "it was", "all were")+" served on a retry"))
}

func anyHas(pools []pool, code string) bool {
	return slices.ContainsFunc(pools, func(p pool) bool { return p.HasCaveat(code) })
}

// noRefusal says that nothing was refused only where a refusal would have been seen.
func noRefusal(r *findings.Result, pools []pool) text {
	h := harmOf(pools)
	hasGaps := r.Coverage.Stalled() || r.Coverage.Skipped > 0 || anyHas(pools, findings.Silent)
	hasUnknownEndings := anyHas(pools, findings.NoStatus) || anyHas(pools, findings.UnexplainedFailures)
	switch {
	case !slices.ContainsFunc(pools, func(p pool) bool { return !p.HasCaveat(findings.NoStatus) }):
		return "These logs have no status, so they cannot show refusals."
	case h.floor || h.asks > 0 || hasGaps || hasUnknownEndings:
		return "These logs show no call refused by a rate limit."
	}
	return "No call was refused by a rate limit."
}

func tiles(r *findings.Result, pools []pool) doc.Tiles {
	h := harmOf(pools)
	seen := func(n int64) text { return either(n == 0 && anyHas(pools, findings.NoStatus), unknown, count(n)) }
	return doc.Tiles{
		{Text: count(r.Totals.Calls), Label: "calls, in " + some(r.Totals.Attempts, "attempt")},
		{Text: when(h.floor && h.refused > 0, "≥~") + seen(h.refused), Label: either(h.floor, "seen refused by a limit", "refused by a limit")},
		{Text: seen(h.failed), Label: "of those never served"},
		{Text: count(h.asks) + " of " + count(len(pools)), Label: "pools need a higher limit"},
	}
}

package analyze

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	. "github.com/ratelog/ratelog/analyze/findings"

	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/provider"
)

func (a *analysis) coverage(all *extent) Coverage {
	c := Coverage{Origin: a.table.Origin, Gaps: a.gaps(all)}
	c.Duplicates += all.duplicates
	if c.Skipped > 0 {
		c.Caveats = append(c.Caveats, Caveat{
			Code: "skipped", Serious: c.Skipped*100 >= a.table.Len(),
			Text: fmt.Sprintf("%s could not be read, so demand may be higher than shown.", counted(c.Skipped, "line or row", "lines or rows")),
			Fix:  "Export the named files again.",
		})
	}
	if len(c.Gaps) > 0 {
		c.Caveats = append(c.Caveats, Caveat{
			Code: "gaps", Text: fmt.Sprintf("The log has %s with no attempt at hours that are busy on other days.", counted(int64(len(c.Gaps)), "stretch", "stretches")),
			Fix: "Check that the export covers those times.",
		})
	}
	return c
}

func counted(n int64, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return grouped(n) + " " + many
}

func percent(x float64) string {
	if x > 0 && x < 0.01 {
		return "under 1%"
	}
	return fmt.Sprintf("%.0f%%", 100*x)
}

// gaps finds the longest runs of empty hours that usually carry traffic.
func (a *analysis) gaps(all *extent) []Interval {
	const mostGaps, leastExpected = 5, 100
	first, last := max(floorDiv(all.first, hour), floorDiv(all.last-mostDays*day, hour)), floorDiv(all.last, hour)
	if last-first < 3*24 {
		return nil
	}
	kind := func(h int64) int {
		t := a.time(h * hour)
		if t.Weekday() == time.Saturday || t.Weekday() == time.Sunday {
			return 24 + t.Hour()
		}
		return t.Hour()
	}
	var seen [48][]float64
	for h := first; h <= last; h++ {
		seen[kind(h)] = append(seen[kind(h)], float64(all.hours[h]))
	}
	var usual [48]float64
	for k := range seen {
		if len(seen[k]) >= 3 {
			usual[k] = median(seen[k])
		}
	}
	var gaps []Interval
	for h := first; h <= last; h++ {
		from, expected := h, 0.0
		for ; h <= last && all.hours[h] == 0; h++ {
			expected += usual[kind(h)]
		}
		if expected >= leastExpected && h-from >= 2 {
			gaps = append(gaps, Interval{a.time(from * hour), a.time(h * hour)})
		}
	}
	slices.SortStableFunc(gaps, func(a, b Interval) int { return cmp.Compare(b.End.Sub(b.Start), a.End.Sub(a.Start)) })
	return gaps[:min(len(gaps), mostGaps)]
}

// findCaveats lists what a pool's data cannot show, the serious first.
func (p *pool) findCaveats() []Caveat {
	var list []Caveat
	if p.limitDiffers != nil {
		list = append(list, *p.limitDiffers)
	}
	add := func(applies, serious bool, code, text, fix string) {
		if applies {
			list = append(list, Caveat{Code: code, Text: text, Fix: fix, Serious: serious})
		}
	}
	servedCalls, demand := p.totals.Calls-p.totals.FailedCalls, p.totals.Calls-p.setAside.Calls
	missing := share(p.totals.CallsWithoutUsage, servedCalls)
	dry := slices.MaxFunc(p.limits[:], func(a, b limitLog) int { return cmp.Compare(a.dry, b.dry) }).dry
	h := &p.history

	add(p.mixedAccounts(), true, "mixed_accounts",
		"The stated limits keep alternating, so this is the traffic of two or more accounts, and none can be sized from the mix.",
		"Label each account, with instrument.WithAccount or an account column.")
	for b, exceeded := range p.exceeded {
		add(p.chargeDisproved(record.Budget(b)), true, "charge_differs",
			fmt.Sprintf("The headers show far less %s being taken than the rule charges, so it is not sized.", budgetName(record.Budget(b))),
			"If cache reads are missing from the log, record cache_read_tokens; otherwise set the charge in the config.")
		add(exceeded, true, "limit_exceeded",
			fmt.Sprintf("The provider served more than the %s limit allows, so that limit is not the real one, or is charged otherwise.", budgetName(record.Budget(b))),
			"Check the limit in the provider's console.")
	}
	add(p.isSampled, true, "sampled",
		"The traces are sampled. Demand is weighted up, so peaks and limits are estimates, and may be high.",
		"Keep every LLM span: see the sampler in docs/instrument.md.")
	add(p.retries.hidden*10 >= p.totals.Calls, true, "retries_hidden",
		"Retries are not visible in this instrumentation, so the count of 429s is a floor.",
		"Record each HTTP attempt, with ratelog's transport or proxy.")
	add(p.retries.unlogged > 0 && p.retries.hidden == 0, p.retries.unlogged*10 > p.totals.ThrottledAttempts+p.totals.Calls/100, "attempts_missing",
		fmt.Sprintf("Retry counts tell of %s that the log lacks, so the count of 429s is a floor.", counted(p.retries.unlogged, "earlier attempt", "earlier attempts")),
		"Log every attempt, the failed ones too.")
	add(dry >= 10 && p.refusedCalls == 0 && p.queued.n == 0, true, "refusals_missing",
		fmt.Sprintf("The headers show a budget empty %s times, yet no refusal is logged. Served traffic cannot be far above the limit, so what is required is a floor.", grouped(dry)),
		"Log the refused calls too, or the time that calls spend in your own limiter.")
	add(h.stopped >= 3 && h.stopped*5 >= h.count || h.steps.n > 0 && p.refusedCalls >= 20 && p.refusedCalls*3 >= demand, true, "demand_held_back",
		fmt.Sprintf("The limit held conversations back (%s ended on a refusal). Their later turns came late or never, so what is required is a floor.", percent(share(h.stopped, h.count))),
		"Ask for more with --headroom, and run the report again once the limit is raised.")
	add(p.retries.unsure > 0, p.retries.unsure*20 >= demand, "may_include_retries",
		fmt.Sprintf("Demand may include retries: after %s, a retry could not be told from a new call. Failed calls may be overcounted likewise.",
			counted(p.retries.unsure, "failed attempt", "failed attempts")),
		"Record a call_id that stays the same on every attempt of a call.")
	add(p.unsized > 0, true, "no_usage",
		"No served call has token counts, so the token budgets cannot be sized.",
		"Record input_tokens and output_tokens, or name their columns with --column.")
	noOutput := p.withInput > 0 && p.withOutput == 0
	add(noOutput, true, "no_output",
		"No call has a count of output tokens, so any budget that charges output is sized on input alone.",
		"Record output_tokens, or name its column with --column.")
	add(p.unsized == 0 && missing > 0 && !noOutput, missing >= 0.1, "missing_usage",
		fmt.Sprintf("Usage is missing for %s of served calls (%s). The token totals leave them out, and demand estimates them.", percent(missing), grouped(p.totals.CallsWithoutUsage)),
		"On OpenAI-style streams, set stream_options.include_usage to true.")
	add(p.unsized == 0 && p.rough > 0 && p.refusedCalls > 0, p.rough*10 >= demand, "rough_sizes",
		fmt.Sprintf("%s never served and had no recorded size, so other calls' sizes stand in.", counted(p.rough, "call was", "calls were")),
		"Record request_bytes, as ratelog's transport does.")
	add(p.reserves() && p.withOutput > 0 && p.retries.caps.n == 0 && !p.embeds && p.meters[p.inputBudget()].Admit.Reserve == provider.ReserveAdd,
		p.refusedCalls > 0, "no_max_tokens",
		"This provider reserves max_tokens, and no call records it. The real output stands in, so the token limit required is a floor.",
		"Set max_tokens on each request, and record it.")
	add(p.Provider == provider.Generic && p.terms.Changes == nil, false, "no_provider",
		"The log names no provider, so the generic rule applies.", "Name it with --provider.")
	add(p.terms.Limits[record.TPD] > 0 && p.rule.Name == "bedrock", false, "shared_daily_cap",
		"The daily cap is shared by every model in the account and region, and is sized here for this pool alone.", "")
	slices.SortStableFunc(list, func(a, b Caveat) int { return cmp.Compare(rank(b.Serious), rank(a.Serious)) })
	return list
}

func rank(first bool) int {
	if first {
		return 1
	}
	return 0
}

package analyze

import (
	"fmt"
	"slices"

	"github.com/ratelog/ratelog/analyze/findings"
	"github.com/ratelog/ratelog/analyze/internal/calls"
	"github.com/ratelog/ratelog/analyze/internal/metering"
	"github.com/ratelog/ratelog/analyze/internal/stats"
	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/prose"
	"github.com/ratelog/ratelog/internal/provider"
)

type caveats []findings.Caveat

func (list *caveats) add(code string, serious bool, text, fix string) {
	*list = append(*list, findings.Caveat{Code: code, Text: text, Fix: fix, Serious: serious})
}

// seriousShare is the part of the calls that a gap in the data must touch to be able to change a verdict.
const seriousShare = 0.1

// caveats lists what a pool's data cannot show, the serious first.
func (m *metered) caveats() []findings.Caveat {
	var list caveats
	list.onLimits(m.model)
	list.onUnseenDemand(m.logged)
	list.onSizes(m.logged)
	if m.Provider == provider.Generic && m.logged.Terms.Changes == nil {
		list.add("no_provider", false, "The log names no provider, so the generic rule applies.", "Name it with --provider.")
	}
	if m.terms.Limits[record.TPD] > 0 && m.model.Rule.DailyCapSpansModels {
		list.add("shared_daily_cap", false, "The daily cap is shared by every model in the account and region, and is sized here for this pool alone.", "")
	}
	slices.SortStableFunc(list, func(a, b findings.Caveat) int { return stats.OneIf(b.Serious) - stats.OneIf(a.Serious) })
	return list
}

func (list *caveats) onLimits(model *metering.Model) {
	if d := model.Differs; d != nil {
		list.add("limit_differs", true,
			fmt.Sprintf("The refusals fit a limit of about %s %s, not the %s known. Either that figure is wrong, or other traffic shares the pool.",
				prose.Count(d.Fitted), prose.Budget(d.Budget), prose.Count(d.Known)),
			"Check the limit in the provider's console, and add the other services' logs.")
	}
	if model.Limits.MixedAccounts() {
		list.add("mixed_accounts", true,
			"The stated limits keep alternating, so this is the traffic of two or more accounts, and none can be sized from the mix.",
			"Label each account, with instrument.WithAccount or an account column.")
	}
	for _, b := range record.MeteredBudgets() {
		if model.Overcharged[b] {
			list.add("charge_differs", true,
				fmt.Sprintf("The headers show far less %s being taken than the rule charges, so it is not sized.", prose.Budget(b)),
				"If cache reads are missing from the log, record cache_read_tokens; otherwise set the charge in the config.")
		}
		if model.Exceeded[b] {
			list.add("limit_exceeded", true,
				fmt.Sprintf("The provider served more than the %s limit allows, so that limit is not the real one, or is charged otherwise.", prose.Budget(b)),
				"Check the limit in the provider's console.")
		}
	}
}

// onUnseenDemand adds the ways in which the log may hold more or less than what was wanted.
func (list *caveats) onUnseenDemand(logged *calls.Calls) {
	if logged.Sampled {
		list.add("sampled", true,
			"The traces are sampled. Demand is weighted up, so peaks and limits are estimates, and may be high.",
			"Keep every LLM span: see the sampler in docs/instrument.md.")
	}
	if logged.HidesRetries() {
		list.add("retries_hidden", true,
			"Retries are not visible in this instrumentation, so the count of 429s is a floor.",
			"Record each HTTP attempt, with ratelog's transport or proxy.")
	}
	if unlogged := logged.Retries.Unlogged; unlogged > 0 && logged.Retries.Hidden == 0 {
		const strayPart = 100 // a log may lose one attempt in so many calls by chance
		list.add("attempts_missing", float64(unlogged) > seriousShare*float64(logged.Totals.ThrottledAttempts+logged.Totals.Calls/strayPart),
			fmt.Sprintf("Retry counts tell of %s that the log lacks, so the count of 429s is a floor.", prose.Counted(unlogged, "earlier attempt", "earlier attempts")),
			"Log every attempt, the failed ones too.")
	}
	const fewestEmpty = 10
	if empty := logged.EmptyReadings(); empty >= fewestEmpty && logged.RefusedCalls == 0 && logged.Queued.N == 0 {
		list.add("refusals_missing", true,
			fmt.Sprintf("The headers show a budget empty %s times, yet no refusal is logged. Served traffic cannot be far above the limit, so what is required is a floor.", prose.Count(empty)),
			"Log the refused calls too, or the time that calls spend in your own limiter.")
	}
	if h := &logged.Conversations; heldBack(logged) {
		list.add("demand_held_back", true,
			fmt.Sprintf("The limit held conversations back (%s ended on a refusal). Their later turns came late or never, so what is required is a floor.", prose.Percent(stats.Share(h.Stopped, h.Count))),
			"Ask for more with --headroom, and run the report again once the limit is raised.")
	}
	if unsure := logged.Retries.Unsure; unsure > 0 {
		// Each may hide two retries.
		list.add("may_include_retries", 2*float64(unsure) >= seriousShare*float64(logged.Len()),
			fmt.Sprintf("Demand may include retries: after %s, a retry could not be told from a new call. Failed calls may be overcounted likewise.",
				prose.Counted(unsure, "failed attempt", "failed attempts")),
			"Record a call_id that stays the same on every attempt of a call.")
	}
}

// heldBack reports whether a fifth of the conversations end on a refusal, or a third of the calls are refused.
func heldBack(logged *calls.Calls) bool {
	const fewestStopped, fewestRefused = 3, 20
	h := &logged.Conversations
	manyStopped := h.Stopped >= fewestStopped && h.Stopped*5 >= h.Count
	manyRefused := logged.RefusedCalls >= fewestRefused && logged.RefusedCalls*3 >= logged.Len()
	return manyStopped || manyRefused && h.Steps.N > 0
}

func (list *caveats) onSizes(logged *calls.Calls) {
	sized, noOutput := logged.SizedFrom[calls.FromNothing] == 0, logged.WithInput > 0 && logged.WithOutput == 0
	if !sized {
		list.add("no_usage", true,
			"No served call has token counts, so the token budgets cannot be sized.",
			"Record input_tokens and output_tokens, or name their columns with --column.")
	}
	if noOutput {
		list.add("no_output", true,
			"No call has a count of output tokens, so any budget that charges output is sized on input alone.",
			"Record output_tokens, or name its column with --column.")
	}
	missing := stats.Share(logged.Totals.CallsWithoutUsage, logged.Totals.Calls-logged.Totals.FailedCalls)
	if sized && missing > 0 && !noOutput {
		list.add("missing_usage", missing >= seriousShare,
			fmt.Sprintf("Usage is missing for %s of served calls (%s). The token totals leave them out, and demand estimates them.",
				prose.Percent(missing), prose.Count(logged.Totals.CallsWithoutUsage)),
			"On OpenAI-style streams, set stream_options.include_usage to true.")
	}
	if sized && logged.RoughUnserved > 0 && logged.RefusedCalls > 0 {
		list.add("rough_sizes", stats.Share(logged.RoughUnserved, logged.Len()) >= seriousShare,
			fmt.Sprintf("%s never served and had no recorded size, so other calls' sizes stand in.", prose.Counted(logged.RoughUnserved, "call was", "calls were")),
			"Record request_bytes, as ratelog's transport does.")
	}
	rule := &logged.Terms.Rule
	addsCap := rule.Meter(rule.InputBudget()).Admit.Reserve == provider.ReserveAdd && !rule.NoOutput
	if addsCap && logged.Reserves() && logged.WithOutput > 0 && logged.Caps.N == 0 {
		list.add("no_max_tokens", logged.RefusedCalls > 0,
			"This provider reserves max_tokens, and no call records it. The real output stands in, so the token limit required is a floor.",
			"Set max_tokens on each request, and record it.")
	}
}

package analyze

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ratelog/ratelog/analyze/findings"

	"github.com/ratelog/ratelog/instrument/record"
)

// repeat returns n attempts, every so many seconds from a time.
func repeat(n int, from, every float64, attempt func(at float64) record.Attempt) (log []record.Attempt) {
	for i := range n {
		log = append(log, with(attempt(from+every*float64(i)), try(fmt.Sprint(from, "-", i), 0)))
	}
	return log
}

func small(at float64) record.Attempt { return ok(at, 1000, 200) }

func TestOnlyThrottlingArguesForQuota(t *testing.T) {
	for _, o := range []record.Outcome{record.Billing, record.Gateway, record.Overloaded, record.Ramp, record.ContextLength} {
		log := append(repeat(3, 0, 30, small), repeat(30, 10, 0.1, func(at float64) record.Attempt { return failed(at, o) })...)
		p := only(t, log, Options{Limits: limits{record.RPM: 10, record.TPM: 20_000}})
		equal(t, o.String(), p.Binding.Budget, record.NoBudget)
		equal(t, "advice", p.Advice, findings.AdviceNoIncrease)
		equal(t, "set aside", p.Demand.SetAside, 30)
		equal(t, "totals", p.Totals, findings.Totals{Calls: 33, Attempts: 33, FailedCalls: 30, InputTokens: 3000, OutputTokens: 600})
		known(t, "peak", p.Budgets[record.RPM].Peak60s, 2)

		p = only(t, append(log, repeat(5, 20, 1, func(at float64) record.Attempt { return throttled(at, record.TPM) })...), Options{})
		equal(t, "throttled", p.Totals.ThrottledAttempts, 5)
		equal(t, "cited", p.Binding.Sample, 5)
	}
}

func TestStatedCauseOutranksHeadersAndReplay(t *testing.T) {
	refusal := with(throttled(1, record.RPM), sent(4000), reading(record.TPM, 1500, 100))
	p := only(t, []record.Attempt{with(small(0), sent(4000)), refusal}, Options{})
	equal(t, "stated", p.Binding.Budget, record.RPM)
	refusal.Exhausted = record.UnknownBudget
	p = only(t, []record.Attempt{with(small(0), sent(4000)), refusal}, Options{})
	equal(t, "from headers", p.Binding.Budget, record.TPM)
	equal(t, "basis", p.Binding.Basis, findings.Headers)
}

func TestUnknownComesWithWhatWouldTell(t *testing.T) {
	bare := []record.Attempt{small(0), throttled(1, record.UnknownBudget)}
	for name, c := range map[string]struct {
		log    []record.Attempt
		opt    Options
		settle string
		advice findings.Advice
	}{
		"no evidence":       {bare, Options{}, "--limit", findings.AdviceLimitUnknown},
		"limits with room":  {bare, Options{Limits: limits{record.RPM: 500, record.TPM: 900_000}}, "other traffic", findings.AdviceUnexplained},
		"headers with room": {all(slices.Clone(bare), reading(record.TPM, 900_000, 800_000)), Options{}, "request ids", findings.AdviceUnexplained},
	} {
		p := only(t, c.log, c.opt)
		equal(t, name, p.Binding.Budget, record.UnknownBudget)
		equal(t, name+": basis", p.Binding.Basis, findings.Unknown)
		equal(t, name+": "+p.Binding.Settle, strings.Contains(p.Binding.Settle, c.settle), true)
		equal(t, name+": advice", p.Advice, c.advice)
	}
}

func TestLimitThatTheLogExceedsExplainsNothing(t *testing.T) {
	log := append(repeat(600, 0, 0.5, small), repeat(5, 100.1, 30, func(at float64) record.Attempt { return throttled(at, record.UnknownBudget) })...)
	p := only(t, log, Options{Limits: limits{record.RPM: 10}}) // 120 a minute were served
	equal(t, "binding", p.Binding.Budget, record.UnknownBudget)
	equal(t, "caveat", hasCaveat(p, "limit_exceeded"), true)
}

func TestSharedCapacityHasNoQuotaToRaise(t *testing.T) {
	log := append(repeat(88, 0, 40, small), repeat(12, 5, 290, func(at float64) record.Attempt { return failed(at, record.Overloaded) })...)
	p := only(t, all(log, to("vertex", "gemini-2.5-pro")), Options{})
	equal(t, "binding", p.Binding.Budget, record.NoBudget)
	equal(t, "advice", p.Advice, findings.AdviceNoQuota)
	withheld(t, "sizing", p.Budgets[record.TPM].Sizing)
}

func TestPacingIsNotOfferedForADailyCap(t *testing.T) {
	log := append(repeat(50, 9*3600, 60, small), repeat(10, 12*3600, 60, func(at float64) record.Attempt { return throttled(at, record.RPD) })...)
	log = append(log, repeat(5, 7*3600, 60, small)...) // still Sunday in California
	p := only(t, all(log, to("gemini", "gemini-2.5-pro")), Options{Limits: limits{record.RPD: 50}})
	equal(t, "binding", p.Binding.Budget, record.RPD)
	known(t, "required", p.Budgets[record.RPD].Required, 60)
	known(t, "ask", p.Budgets[record.RPD].Ask, 72)
	equal(t, "replayed", p.WhatIf.Calibration.Replayed, 10)
	withheld(t, "pacing", remedyOf(p, "pace"))
}

func TestTenSecondWindowRefusesAtAQuarterOfTheLimit(t *testing.T) {
	log := append(repeat(100, 0, 0.05, small), repeat(50, 5, 0.05, func(at float64) record.Attempt { return throttled(at, record.UnknownBudget) })...)
	opt := Options{Limits: limits{record.RPM: 600}}
	p := only(t, all(log, to("azure", "gpt-4o")), opt)
	equal(t, "binding", p.Binding.Budget, record.RPM)
	known(t, "use", p.Binding.MeanUse, 0.25)
	equal(t, "why", p.Binding.BelowLimit, "window")
	equal(t, "incident", p.Incidents[0].Kind, "burst")
	known(t, "required", p.Budgets[record.RPM].Required, 900)
	equal(t, "replayed", p.WhatIf.Baseline.RefusedCalls, 50)
	equal(t, "paced failures", remedyOf(p, "pace").FailedCalls, 0)
	withheld(t, "ask after pacing", remedyOf(p, "pace").AskAfter[record.RPM])
}

func TestEnforcementByTheSecondFollowsFromTheRefusals(t *testing.T) {
	var log []record.Attempt
	for minute := range 10 { // three calls at once, of which 60 RPM by the second admits one
		at := float64(60 * minute)
		log = append(log, small(at), throttled(at+0.1, record.RPM), throttled(at+0.2, record.RPM))
	}
	p := only(t, all(log, to("anthropic", "claude-opus-5")), Options{Limits: limits{record.RPM: 60}})
	equal(t, "changes", len(p.Rule.Changes), 1)
	known(t, "required", p.Budgets[record.RPM].Required, 150) // 3 within a second's worth and 0.2 s of refill
	equal(t, "agreement", p.WhatIf.Calibration.Agreement, 1)
}

func TestLimitChangesMidLog(t *testing.T) {
	log := all(append(repeat(10, 0, 1, small), throttled(10, record.RPM)), reading(record.RPM, 10, -1))
	log = append(log, all(repeat(12, 86_400, 1, small), reading(record.RPM, 100, -1))...)
	p := only(t, log, Options{Limits: limits{record.RPM: 5}}) // a stated limit wins
	b := p.Budgets[record.RPM]
	known(t, "limit", b.Limit, 100)
	equal(t, "changes", fmt.Sprint(b.LimitChanges), fmt.Sprint([]findings.LimitChange{{At: monday, Limit: 10, RefusedCalls: 1}, {At: after(86_400), Limit: 100}}))
	equal(t, "near the limit of their day", b.MinutesNear, 1)
	withheld(t, "ask", b.Ask)
	known(t, "cured by", p.Binding.Cured, b.LimitChanges[1])
	equal(t, "advice", p.Advice, findings.AdviceNoIncrease)
}

func TestInterleavedLimitsAreTwoAccounts(t *testing.T) {
	log := append(all(repeat(20, 0, 60, small), reading(record.TPM, 1000, -1)), all(repeat(20, 30, 60, small), reading(record.TPM, 450_000, -1))...)
	p := only(t, log, Options{})
	equal(t, "advice", p.Advice, findings.AdviceMixedAccounts)
	equal(t, "limits", fmt.Sprint(p.Budgets[record.TPM].MixedLimits), "[1000 450000]")
	withheld(t, "limit", p.Budgets[record.TPM].Limit)
	withheld(t, "required", p.Budgets[record.TPM].Required)

	// A raise flickers while older calls are still in flight.
	log = append(all(repeat(200, 0, 10, small), reading(record.TPM, 9000, -1)), all(repeat(200, 1955, 10, small), reading(record.TPM, 450_000, -1))...)
	b := only(t, log, Options{}).Budgets[record.TPM]
	known(t, "raised limit", b.Limit, 450_000)
	equal(t, "changes", len(b.LimitChanges), 2)
}

func TestWhoUsedItAndWhoWasRefused(t *testing.T) {
	log := slices.Concat(
		all(repeat(3, 0, 1, func(at float64) record.Attempt { return ok(at, 3000, 0) }), service("batch"), talk("job")),
		all(repeat(1, 5, 1, func(at float64) record.Attempt { return ok(at, 1000, 0) }), service("chat")),
		all(repeat(2, 6, 1, func(at float64) record.Attempt { return throttled(at, record.TPM) }), service("chat")),
		all(repeat(9, 600, 1, small), service("quiet-hours")))
	w := only(t, log, Options{}).Who
	equal(t, "used", fmt.Sprint(w.Services.Used), "[{batch 9000 0.9} {chat 1000 0.1}]")
	equal(t, "refused", fmt.Sprint(w.Services.Refused), "[{chat 2 1}]")
	equal(t, "conversations", fmt.Sprint(w.Conversations.Used), "[{job 9000 0.9}]")
	withheld(t, "tenants", w.Tenants)
}

func TestSteadyOverloadIsSustained(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	demand := singles(r, 4000, 1000, 0.5, 100, 0.5)
	w := strained(demand, false, record.TPM, 0.6, r)
	w.evidence = statedCause
	equal(t, "kind", only(t, w.run(demand).log, Options{}).Incidents[0].Kind, "sustained")
}

func TestGeminisTPMIsItsInputLimit(t *testing.T) {
	log := all([]record.Attempt{small(0), with(throttled(1, record.ITPM), requested(1000))}, to("gemini", "g"))
	p := only(t, log, Options{Limits: limits{record.TPM: 1500}})
	known(t, "ask", p.Budgets[record.ITPM].Ask, 2400)
	withheld(t, "a second budget", p.Budgets[record.TPM])
}

func TestStreamThatTheCallerLeftIsNotAFailure(t *testing.T) {
	left := with(ok(0, 100, -1), func(a *record.Attempt) { a.Outcome = record.Canceled })
	equal(t, "totals", only(t, []record.Attempt{left}, Options{}).Totals, findings.Totals{Calls: 1, Attempts: 1, InputTokens: 100, CallsWithoutUsage: 1})
}

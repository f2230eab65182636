package analyze

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/ratelog/ratelog/analyze/findings"
	"github.com/ratelog/ratelog/analyze/internal/stats"

	"github.com/ratelog/ratelog/instrument/record"
)

func hinting(ms int64) change { return func(a *record.Attempt) { a.RetryAfterMS = record.CountOf(ms) } }

func TestRetriesAreOneCallAndOneDemand(t *testing.T) {
	counted := func(n int64) change { return try("", n) }
	for name, links := range map[string][3][]change{
		"call id and counts":     {{try("a", 0)}, {try("a", 1)}, {try("a", 2)}},
		"call id alone":          {{try("a", -1)}, {try("a", -1)}, {try("a", -1)}},
		"counts alone":           {{counted(0)}, {counted(1)}, {counted(2)}},
		"conversation and bytes": {{talk("c"), sent(4000)}, {talk("c"), sent(4000)}, {talk("c"), sent(4000)}},
	} {
		p := only(t, []record.Attempt{
			with(ok(3, 1000, 200), links[2]...), // rows come in any order
			with(throttled(0, record.TPM), links[0]...),
			with(throttled(1, record.TPM), links[1]...),
		}, Options{})
		equal(t, name, p.Totals, findings.Totals{Calls: 1, Attempts: 3, ThrottledAttempts: 2, InputTokens: 1000, OutputTokens: 200})
		equal(t, name+": waits", p.Impact.Waits, findings.Waits{Calls: 1, P50MS: 3000, P95MS: 3000, LongestMS: 3000, TotalMS: 3000})
		known(t, name+": demand", p.Budgets[record.TPM].Peak60s, 1200)
		known(t, name+": dated", p.Budgets[record.TPM].PeakAt, monday)
		equal(t, name+": unsure", p.Demand.MayIncludeRetries, false)
	}
}

func TestRetryIsNotGuessed(t *testing.T) {
	for name, c := range map[string]struct {
		first, second []change
		unsure        bool
	}{
		"no link at all":       {unsure: true},
		"sizes unknown":        {[]change{talk("c")}, []change{talk("c")}, true},
		"sizes differ":         {[]change{talk("c"), sent(1)}, []change{talk("c"), sent(2)}, false},
		"another conversation": {[]change{talk("c"), sent(1)}, []change{talk("d"), sent(1)}, false},
		"sent side by side":    {[]change{talk("c"), sent(1), lasting(2 * time.Second)}, []change{talk("c"), sent(1)}, false},
	} {
		p := only(t, []record.Attempt{with(throttled(0, record.TPM), c.first...), with(ok(1, 10, 1), c.second...)}, Options{})
		equal(t, name+": calls", p.Totals.Calls, 2)
		equal(t, name+": unsure", p.Demand.MayIncludeRetries, c.unsure)
		equal(t, name+": caveat", hasCaveat(p, "may_include_retries"), c.unsure)
	}
}

func TestUnservedCallIsSizedFromTheBestEvidence(t *testing.T) {
	before := all([]record.Attempt{with(ok(0, 1000, 100), sent(4000)), with(ok(100, 1500, 100), sent(6000))}, talk("c"))
	for from, c := range map[string]struct {
		evidence []change
		charge   int64
	}{
		"requested":     {[]change{requested(7777), sent(40_000)}, 7777},
		"request_bytes": {[]change{sent(40_000), talk("c")}, 10_100},
		"conversation":  {[]change{talk("c")}, 2100},
		"similar_calls": {nil, 1400}, // (1000² + 1500²) / 2500, and the mean output
	} {
		p := only(t, append(slices.Clone(before), with(throttled(300, record.TPM), c.evidence...)), Options{})
		equal(t, from, p.Charts.Demand[record.TPM][5], c.charge)
		equal(t, from+": marked", p.Demand.Estimated[from], 1)
		equal(t, from+": estimated", p.Budgets[record.TPM].Estimated, true)
		equal(t, from+": totals", p.Totals.InputTokens, 2500)
	}
}

func TestMissingUsageIsNotZero(t *testing.T) {
	p := only(t, []record.Attempt{ok(0, -1, -1), ok(1, -1, -1)}, Options{Limits: limits{record.TPM: 100}})
	equal(t, "without usage", p.Totals.CallsWithoutUsage, 2)
	withheld(t, "peak", p.Budgets[record.TPM].Peak60s)
	withheld(t, "required", p.Budgets[record.TPM].Required)
	known(t, "requests", p.Budgets[record.RPM].Peak60s, 2)
	equal(t, "caveat", hasCaveat(p, "no_usage"), true)

	p = only(t, []record.Attempt{ok(0, 900, 100), ok(1, -1, -1)}, Options{})
	known(t, "peak with one estimate", p.Budgets[record.TPM].Peak60s, 2000)
	equal(t, "caveat", hasCaveat(p, "missing_usage"), true)
}

func TestQueuedCallsAreDatedFromWhenTheyWereWanted(t *testing.T) {
	var log []record.Attempt
	for i := range 100 { // wanted at once, and let go one every 2 s
		a := ok(float64(2*i), 10, 1)
		a.Queued = time.Duration(2*i) * time.Second
		log = append(log, a)
	}
	p := only(t, log, Options{Limits: limits{record.RPM: 30}})
	known(t, "required", p.Budgets[record.RPM].Required, 100)
	equal(t, "queued", p.Impact.Queued.LongestMS, 198_000)
	equal(t, "advice", p.Advice, findings.AdviceAsk)
}

func TestSampledTracesAreWeightedAndNeverExact(t *testing.T) {
	log := all([]record.Attempt{ok(0, 100, 10), ok(1, 100, 10)}, func(a *record.Attempt) { a.Weight = 4 }, reading(record.TPM, 9000, 5000))
	p := only(t, log, Options{})
	equal(t, "recorded", p.Totals.Calls, 2)
	known(t, "weighted", p.WeightedTotals, findings.Totals{Calls: 8, Attempts: 8, InputTokens: 800, OutputTokens: 80})
	known(t, "peak", p.Budgets[record.TPM].Peak60s, 880)
	equal(t, "estimated", p.Budgets[record.RPM].Estimated, true)
	withheld(t, "outside", p.Budgets[record.TPM].OutsideShare)
}

func TestRetryHealth(t *testing.T) {
	var log []record.Attempt
	for i := range 12 { // all come back after exactly 1 s, though told to wait 5
		id, at := fmt.Sprint(i), float64(i)/100
		log = append(log, with(throttled(at, record.RPM), try(id, 0), hinting(5000)), with(ok(at+1, 10, 1), try(id, 1)))
	}
	for i, retries := range []int64{0, 1, 0, 1} { // an outer loop starts the SDK's count again
		log = append(log, with(failed(100+float64(10*i), record.Billing), try("b", retries)), with(throttled(105+float64(10*i), record.RPM), try("l", retries)))
	}
	r := only(t, log, Options{}).Retries
	known(t, "amplification", r.Amplification, stats.Tidy(32.0/14))
	r.Amplification = nil
	equal(t, "health", r, findings.RetryHealth{Visible: true, Retries: 18, MostAttempts: 4, Waves: 1, LargestWave: 12, Hinted: 12, Early: 12, Hopeless: 3, Layered: 1})

	hidden := only(t, []record.Attempt{with(ok(0, 1, 1), func(a *record.Attempt) { a.RetriesHidden = true })}, Options{})
	equal(t, "visible", hidden.Retries.Visible, false)
	withheld(t, "amplification", hidden.Retries.Amplification)
}

func TestRetryHoursLaterIsStillTheSameCall(t *testing.T) {
	for _, others := range []int{10, 60_000} {
		log := append(repeat(others, 0, 1, small), with(throttled(0.5, record.RPD), try("job", 0)), with(small(70_000), try("job", 1)))
		n := int64(others + 1)
		p := only(t, log, Options{})
		equal(t, "totals", p.Totals, findings.Totals{Calls: n, Attempts: n + 1, ThrottledAttempts: 1, InputTokens: 1000 * n, OutputTokens: 200 * n})
		equal(t, "failed", p.Impact.FailedCalls, 0)
		equal(t, "wait", p.Impact.Waits.LongestMS, 69_999_500)
	}
}

// Forty large calls are refused within 40 s, with no usage, and served from 15 minutes
// later. A short window would explain the refusals, but it would have refused the retries too.
func TestLateRetriesSizeTheirCallsInAPoolOfAnySize(t *testing.T) {
	const large, quietTokens, quietGap = 40, 120, 0.4
	for _, c := range []struct {
		input    int64
		named    record.Budget
		retryGap float64
	}{{19_000, record.NoBudget, 6}, {19_000, record.TPM, 3}, {30_000, record.TPM, 15}} {
		for _, rows := range []int{16_000, 32_768, 32_769} {
			log := repeat(rows-2*large, 0, quietGap, func(at float64) record.Attempt { return ok(at, quietTokens-20, 20) })
			for i := range large {
				id := fmt.Sprint("large", i)
				log = append(log, with(throttled(6000.5+float64(i), c.named), try(id, 0)), with(ok(6900.5+c.retryGap*float64(i), c.input, 500), try(id, 1)))
			}
			p := only(t, log, Options{Limits: limits{record.TPM: 200_000}, Target: 1})
			equal(t, "changes to the rule", fmt.Sprint(p.Rule.Changes), "[]")
			// The 39 s from the first to the last hold 97 quiet calls too, and refill 39/60 of a limit.
			wanted := float64(large*(c.input+500) + 97*quietTokens)
			between(t, fmt.Sprint(c, rows, " required"), float64(*p.Budgets[record.TPM].Required)/(wanted/(1+39.0/60)), 0.999, 1.001)
		}
	}
}

func TestCallThatOurLimiterNeverSentIsDemand(t *testing.T) {
	unsent := with(failed(60, record.Gateway), sent(4000), func(a *record.Attempt) { a.Status, a.Queued = 0, time.Minute })
	p := only(t, []record.Attempt{with(small(0), sent(4000)), unsent}, Options{})
	known(t, "required", p.Budgets[record.TPM].Required, 2400)
}

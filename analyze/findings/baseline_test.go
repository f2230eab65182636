package findings_test

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/ratelog/ratelog/analyze/findings"
	"github.com/ratelog/ratelog/instrument/record"
)

// weekOf is the nth week of one pool whose TPM limit is known.
func weekOf(n int, calls, refused, limit, required int64) *findings.Result {
	start := time.Date(2026, 1, 5+7*n, 0, 0, 0, 0, time.UTC)
	p := findings.Pool{
		Name:    "openai/gpt",
		Totals:  findings.Totals{Calls: calls},
		Impact:  findings.Impact{RefusedCalls: refused, RefusedShare: float64(refused) / float64(calls)},
		Binding: findings.Binding{Budget: record.TPM},
		Budgets: map[record.Budget]*findings.Budget{record.TPM: {
			Limit: &limit, LimitBasis: findings.Headers, Required: &required, Utilisation: new(float64(required) / float64(limit)),
		}},
	}
	return &findings.Result{Period: findings.Period{Start: start, End: start.AddDate(0, 0, 7)}, Pools: []findings.Pool{p}}
}

func TestCompareCreditsOnlyWhatTheDataShows(t *testing.T) {
	for name, c := range map[string]struct {
		now      *findings.Result
		refusals findings.Direction
		credit   string
	}{
		"new quota":       {weekOf(1, 10000, 0, 60000, 40000), "stopped", "limit"},
		"untested quota":  {weekOf(1, 10000, 0, 60000, 29000), "stopped", "less_need"},
		"fix":             {weekOf(1, 10000, 20, 30000, 31000), "fewer", "fix"},
		"holiday":         {weekOf(1, 4000, 0, 30000, 20000), "stopped", "less_traffic"},
		"quota too low":   {weekOf(1, 10000, 390, 31000, 40000), "same", ""},
		"harmless growth": {weekOf(1, 30000, 522, 30000, 41000), "worse", ""},
		"growth":          {weekOf(1, 12000, 900, 30000, 50000), "worse", ""},
	} {
		c.now.Compare(weekOf(0, 10000, 400, 30000, 40000))
		b := c.now.Baseline
		if len(b.Pools) != 1 || b.Pools[0].Refusals != c.refusals || b.Pools[0].Credit != c.credit || b.Overlaps || b.Uneven {
			t.Errorf("%s: got %+v, want %s, credited to %q", name, b, c.refusals, c.credit)
		}
	}
}

func TestCompareIgnoresNoise(t *testing.T) {
	now := weekOf(1, 10300, 6, 30000, 41000)
	if now.Compare(weekOf(0, 10000, 3, 30000, 40000)); len(now.Baseline.Pools) != 0 {
		t.Errorf("3 refusals against 6 is reported: %+v", now.Baseline.Pools)
	}
}

func TestCompareGoesByTheHourAndByTheLatestLimit(t *testing.T) {
	now := weekOf(0, 30000, 50, 60000, 50000)
	now.Period.End = now.Period.Start.AddDate(0, 0, 21)
	now.Pools[0].Budgets[record.TPM].LimitChanges = []findings.LimitChange{{Limit: 30000, RefusedCalls: 50}, {Limit: 60000}}
	now.Compare(weekOf(0, 10000, 400, 30000, 40000))
	c := now.Baseline.Pools[0]
	if math.Abs(*c.CallsChange) > 1e-9 || *c.NeedChange != 0.25 || c.Limits[0].RefusedSince != 0 || !now.Baseline.Overlaps || !now.Baseline.Uneven {
		t.Errorf("got %+v in %+v", c, now.Baseline)
	}
}

func TestCompareMatchesARedactedBaseline(t *testing.T) {
	labelled := func(r *findings.Result) *findings.Result {
		r.Pools[0].Name, r.Pools[0].Account = "openai/gpt@prod", "prod"
		return r
	}
	then, now := labelled(weekOf(0, 10000, 400, 30000, 40000)), labelled(weekOf(1, 10000, 400, 30000, 40000))
	then.Redact()
	if now.Compare(then); len(now.Baseline.Pools) != 0 {
		t.Errorf("got changes %+v", now.Baseline.Pools)
	}
}

func TestCheckFindsCrossingsAndCountsWhatItCannotTell(t *testing.T) {
	r := weekOf(0, 1000, 20, 30000, 27000)
	r.Pools[0].Totals.FailedCalls, r.Pools[0].Impact.Queued = 5, findings.Waits{Calls: 9, P95MS: 30_000}
	r.Pools[0].Budgets[record.TPM].Runway = &findings.Runway{State: "dated", Days: new(10)}
	r.Pools = append(r.Pools, findings.Pool{Totals: findings.Totals{Calls: 1}})
	for _, c := range []struct {
		gauge          findings.Gauge
		passes, trips  float64
		wantUnanswered int
	}{
		{findings.GaugeThrottled, 0.02, 0.019, 0},
		{findings.GaugeFailed, 5, 4, 0},
		{findings.GaugeFailedShare, 0.005, 0.004, 0},
		{findings.GaugeUtilisation, 0.9, 0.89, 1},
		{findings.GaugeRunway, 10, 11, 1},
		{findings.GaugeWait, 30, 29, 0},
	} {
		check := func(value float64) *findings.Thresholds {
			r.Check(func(findings.PoolID) []findings.Threshold {
				return []findings.Threshold{{Gauge: c.gauge, Value: value}}
			})
			return r.Thresholds
		}
		if got := check(c.passes); len(got.Crossings) != 0 {
			t.Errorf("%s at %v: crossed by %+v", c.gauge, c.passes, got)
		}
		if got := check(c.trips); len(got.Crossings) != 1 || got.Crossings[0].Value != c.passes || len(got.Untold) != c.wantUnanswered {
			t.Errorf("%s at %v: got %+v", c.gauge, c.trips, got)
		}
	}
}

func TestCompareTellsOfFailuresAndWaitsWhereRefusalsHoldLevel(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*findings.Pool)
		moved  func(findings.PoolChange) findings.Direction
	}{
		"refused and never served": {
			func(p *findings.Pool) { p.Impact.FailedCalls, p.Totals.FailedCalls = 371, 371 },
			func(c findings.PoolChange) findings.Direction { return c.Failures },
		},
		"failed otherwise":  {func(p *findings.Pool) { p.Totals.FailedCalls = 371 }, func(c findings.PoolChange) findings.Direction { return c.OtherFailures }},
		"held by a limiter": {func(p *findings.Pool) { p.Impact.Queued.TotalMS = 3_600_000 }, func(c findings.PoolChange) findings.Direction { return c.Waits }},
	} {
		now := weekOf(1, 10000, 400, 30000, 40000)
		c.change(&now.Pools[0])
		now.Compare(weekOf(0, 10000, 400, 30000, 40000))
		if changes := now.Baseline.Pools; len(changes) != 1 || c.moved(changes[0]) != findings.Started {
			t.Errorf("%s: got %+v", name, changes)
		}
	}
}

func TestFewerRefusalsEarnNoCreditIfMoreCallsFail(t *testing.T) {
	now := weekOf(1, 10000, 200, 30000, 40000)
	now.Pools[0].Impact.FailedCalls = 200
	now.Compare(weekOf(0, 10000, 400, 30000, 40000))
	if c := now.Baseline.Pools[0]; c.Refusals != findings.Fewer || c.Credit != "" {
		t.Errorf("got %+v", c)
	}
}

func TestThePoolThatWasFixedComesBeforeThoseThatOnlyGrew(t *testing.T) {
	then, now := weekOf(0, 10000, 400, 30000, 40000), weekOf(1, 10000, 0, 30000, 20000)
	for i := range 40 {
		before, after := weekOf(0, 1000, 3, 30000, 9000).Pools[0], weekOf(1, 2000, 3, 30000, 9000).Pools[0]
		before.Name, after.Name = fmt.Sprint("other-", i), fmt.Sprint("other-", i)
		then.Pools, now.Pools = append(then.Pools, before), slices.Insert(now.Pools, 0, after)
	}
	now.Compare(then)
	if changes := now.Baseline.Pools; len(changes) != 41 || changes[0].Name != "openai/gpt" {
		t.Errorf("of %d changes, the first is %+v", len(changes), changes[0])
	}
}

package analyze

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/ratelog/ratelog/analyze/findings"
	"github.com/ratelog/ratelog/ingest"

	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/table"
)

func after(seconds float64) time.Time { return monday.Add(time.Duration(math.Round(seconds * 1e9))) }

// ok is a served attempt, that many seconds after monday.
func ok(seconds float64, in, out int64) record.Attempt {
	return record.Attempt{
		Start: after(seconds), Model: "m", Status: 200, Outcome: record.OK,
		Usage: record.Usage{Input: record.CountOf(in), Output: record.CountOf(out)},
	}
}

func throttled(seconds float64, b record.Budget) record.Attempt {
	a := failed(seconds, record.Throttled)
	a.Exhausted = b
	return a
}

func failed(seconds float64, o record.Outcome) record.Attempt {
	return record.Attempt{Start: after(seconds), Model: "m", Status: 429, Outcome: o}
}

type change func(*record.Attempt)

func with(a record.Attempt, changes ...change) record.Attempt {
	for _, c := range changes {
		c(&a)
	}
	return a
}

func all(log []record.Attempt, changes ...change) []record.Attempt {
	for i := range log {
		log[i] = with(log[i], changes...)
	}
	return log
}

func try(id string, retries int64) change {
	return func(a *record.Attempt) { a.CallID, a.Retries = id, record.CountOf(retries) }
}
func talk(id string) change   { return func(a *record.Attempt) { a.Conversation = id } }
func service(s string) change { return func(a *record.Attempt) { a.Service = s } }
func sent(bytes int64) change {
	return func(a *record.Attempt) { a.RequestBytes = record.CountOf(bytes) }
}
func requested(n int64) change { return func(a *record.Attempt) { a.Requested = record.CountOf(n) } }
func capped(n int64) change    { return func(a *record.Attempt) { a.MaxTokens = record.CountOf(n) } }
func cached(n int64) change    { return func(a *record.Attempt) { a.Usage.CacheRead = record.CountOf(n) } }

func lasting(d time.Duration) change { return func(a *record.Attempt) { a.Duration = d } }

func to(vendor, model string) change {
	return func(a *record.Attempt) { a.Provider, a.Model = vendor, model }
}

func reading(b record.Budget, limit, remaining int64) change {
	return func(a *record.Attempt) {
		a.Readings[b] = record.Reading{Limit: record.CountOf(limit), Remaining: record.CountOf(remaining)}
	}
}

func tableOf(tb testing.TB, log []record.Attempt) *ingest.Log {
	tb.Helper()
	return tableWithin(tb, log, 0)
}

func tableWithin(tb testing.TB, log []record.Attempt, memory int64) *ingest.Log {
	tb.Helper()
	t := table.New(table.Options{Memory: memory, KeepText: memory == 0})
	tb.Cleanup(func() { t.Close() })
	b := t.NewBatch()
	for i := range log {
		must(tb, b.Append(&log[i]))
		if b.Full() || i == len(log)-1 {
			must(tb, b.Flush())
			b.Order++
		}
	}
	return (*ingest.Log)(t)
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func analyse(tb testing.TB, log []record.Attempt, opt Options) *Result {
	tb.Helper()
	r, err := Run(tb.Context(), tableOf(tb, log), opt)
	must(tb, err)
	return r
}

// only analyses a log that has one pool.
func only(tb testing.TB, log []record.Attempt, opt Options) *findings.Pool {
	tb.Helper()
	r := analyse(tb, log, opt)
	if len(r.Pools) != 1 {
		tb.Fatalf("got %d pools, want 1", len(r.Pools))
	}
	return &r.Pools[0]
}

// A trial is a scenario and the conditions of its replay, in one.
type trial struct {
	Limits                 limits
	Window, MaxWait        time.Duration
	Retry                  string
	NoJitter, NoRetryAfter bool
	Scale                  float64
	Fixes                  []findings.Fix
}

func replayUnder(ctx context.Context, log *ingest.Log, opt Options, c trial) (*findings.ReplayResult, error) {
	opt.Scenario.Fixes = c.Fixes
	if c.Scale > 0 {
		opt.Scenario.Scales = []findings.Scale{{Factor: c.Scale}}
	}
	return Replay(ctx, log, opt, Conditions{Limits: c.Limits, Window: c.Window, MaxWait: c.MaxWait, Retry: c.Retry, NoJitter: c.NoJitter, NoRetryAfter: c.NoRetryAfter})
}

func replayed(tb testing.TB, log []record.Attempt, opt Options, s trial) *findings.ReplayPool {
	tb.Helper()
	r, err := replayUnder(tb.Context(), tableOf(tb, log), opt, s)
	must(tb, err)
	return &r.Pools[0]
}

func equal[T comparable](tb testing.TB, what string, got, want T) {
	tb.Helper()
	if got != want {
		tb.Errorf("%s = %v, want %v", what, got, want)
	}
}

// known checks a figure that could have been withheld.
func known[T comparable](tb testing.TB, what string, got *T, want T) {
	tb.Helper()
	if got == nil {
		tb.Errorf("%s is unknown, want %v", what, want)
		return
	}
	equal(tb, what, *got, want)
}

func withheld[T any](tb testing.TB, what string, got *T) {
	tb.Helper()
	if got != nil {
		tb.Errorf("%s = %v, want it unknown", what, *got)
	}
}

func between[T cmp.Ordered](tb testing.TB, what string, got, low, high T) {
	tb.Helper()
	if inside := got >= low && got <= high; !inside {
		tb.Errorf("%s = %v, want from %v to %v", what, got, low, high)
	}
}

func hasCaveat(p *findings.Pool, code string) bool {
	return slices.ContainsFunc(p.Caveats, func(c findings.Caveat) bool { return c.Code == code })
}

func remedyOf(p *findings.Pool, kind string) *findings.Remedy {
	if p.WhatIf != nil {
		if i := slices.IndexFunc(p.WhatIf.Remedies, func(r findings.Remedy) bool { return r.Kind == kind }); i >= 0 {
			return &p.WhatIf.Remedies[i]
		}
	}
	return nil
}

var paced, caching = []findings.Fix{{Kind: "pace"}}, []findings.Fix{{Kind: "cache"}}

func capAt(kind string, tokens int64) []findings.Fix {
	return []findings.Fix{{Kind: kind, Tokens: tokens}}
}

func without(service string) []findings.Fix {
	return []findings.Fix{{Kind: "move_service", Service: findings.Name(service)}}
}

func asJSON[T any](tb testing.TB, v T) string {
	tb.Helper()
	data, err := json.Marshal(v)
	must(tb, err)
	return string(data)
}

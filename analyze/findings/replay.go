package findings

import (
	"github.com/ratelog/ratelog/instrument/quota"
	"github.com/ratelog/ratelog/instrument/record"
)

// WhatIf holds the replays of a pool's demand against its known limits.
type WhatIf struct {
	// Calls is the sample size. Sampled is true where a large log's busy stretches
	// were thinned, and the counts scaled up.
	Calls   int64 `json:"calls"`
	Sampled bool  `json:"sampled"`
	// Calibration is nil if the log has no refusal to hold the replay against.
	Calibration *Calibration `json:"calibration"`
	// Baseline is the unchanged replay, with the retries that the log shows.
	Baseline Effect `json:"baseline"`
	// Remedies are those that help, best first.
	Remedies []Remedy `json:"remedies,omitempty"`
	// Curve is the share of calls refused at the first try, as CurveBudget's limit rises.
	Curve       []CurvePoint  `json:"curve,omitempty"`
	CurveBudget record.Budget `json:"curve_budget,omitempty"`
}

// Calibration holds the unchanged replay against what happened.
type Calibration struct {
	// Recorded and Replayed count calls refused at the first try, or held by a limiter.
	Recorded int64 `json:"recorded"`
	Replayed int64 `json:"replayed"`
	// Agreement is 1 where the two match in every five minutes, and 0 where they never meet.
	Agreement float64 `json:"agreement"`
	// These count the calls that a limit made fail, and sum the waits of those that were served.
	RecordedFailed int64 `json:"recorded_failed,omitempty"`
	ReplayedFailed int64 `json:"replayed_failed,omitempty"`
	RecordedWaitMS int64 `json:"recorded_wait_ms,omitempty"`
	ReplayedWaitMS int64 `json:"replayed_wait_ms,omitempty"`
	// Reliable is false where any of the three match too poorly to trust the what-ifs.
	Reliable bool `json:"reliable"`
}

// An Effect is what happened to the calls of a replay.
type Effect struct {
	// RefusedCalls met a 429 at their first try. FailedCalls were never served.
	RefusedCalls int64   `json:"refused_calls"`
	RefusedShare float64 `json:"refused_share"`
	FailedCalls  int64   `json:"failed_calls"`
	FailedShare  float64 `json:"failed_share"`
	Waits        Waits   `json:"waits"`
	// ChangedCalls were trimmed, cut short or moved away, which is the cost of a remedy besides waiting.
	ChangedCalls int64   `json:"changed_calls"`
	ChangedShare float64 `json:"changed_share"`
	// UnsentCalls are the later turns of sessions that gave up.
	UnsentCalls int64 `json:"unsent_calls,omitempty"`
	// LongestJobMS is the longest that workers took to drain a queue.
	LongestJobMS int64 `json:"longest_job_ms,omitempty"`
}

// A Fix is one change to the clients or to their calls.
type Fix struct {
	// Kind is "pace", "backoff", "history_cap", "cache", "max_tokens" or "move_service".
	Kind string `json:"kind"`
	// Tokens is the cap, for history_cap and max_tokens; Service is the one moved.
	Tokens  int64 `json:"tokens,omitempty"`
	Service Name  `json:"service,omitempty" name:"service"`
}

// A Remedy is a fix and its replayed effect.
type Remedy struct {
	Fix
	Effect
	// AskAfter has an entry for each budget with an ask: what remains of it, or nil for nothing.
	AskAfter map[record.Budget]*int64 `json:"ask_after,omitempty"`
}

// A CurvePoint is the refused share at one limit.
type CurvePoint struct {
	Limit        int64   `json:"limit"`
	RefusedShare float64 `json:"refused_share"`
	// LongestJobMS is as an Effect's.
	LongestJobMS int64 `json:"longest_job_ms,omitempty"`
}

// A ReplayResult is the outcome of one scenario.
type ReplayResult struct {
	SchemaVersion int      `json:"schema_version"`
	Period        Period   `json:"period"`
	Coverage      Coverage `json:"coverage"`
	// Scenario lists the changes in words that hold no names. LeftOut names the
	// services whose calls were not replayed.
	Scenario []string `json:"scenario"`
	LeftOut  []Name   `json:"left_out,omitempty" name:"service"`
	// Traffic gives the changes to the traffic, with their names, and Monthly its cost.
	Traffic *Scenario `json:"traffic,omitempty"`
	Monthly *Monthly  `json:"monthly,omitempty"`
	// Totals and Waits are the scenario's, over the pools that were replayed.
	Totals Totals       `json:"totals"`
	Waits  Waits        `json:"waits"`
	Pools  []ReplayPool `json:"pools"`
	// Skipped pools have no known limit.
	Skipped []Name `json:"skipped_pools,omitempty" name:"pool"`
}

// A ReplayPool is one pool under a scenario.
type ReplayPool struct {
	PoolID
	Rule RuleUsed `json:"rule"`
	// Limits are the latest of those that were tried.
	Limits map[record.Budget]int64 `json:"limits"`
	// Retry is the policy used: "none", "sdk" or "backoff". With RetryAsLogged, it is the one nearest to the log's own.
	Retry         string `json:"retry"`
	RetryAsLogged bool   `json:"retry_as_logged,omitempty"`
	Totals        Totals `json:"totals"`
	Recorded      Totals `json:"recorded"`
	Effect
	// OversizeCalls can never fit these limits.
	OversizeCalls int64 `json:"oversize_calls"`
	// Causes counts refused attempts by the budget that was shortest.
	Causes      map[record.Budget]int64 `json:"causes,omitempty"`
	Waves       []Wave                  `json:"waves,omitempty"`
	Calibration *Calibration            `json:"calibration"`
	// Needs sizes each budget that was replayed, for the scenario's demand.
	Needs map[record.Budget]*Sizing `json:"needs,omitempty"`
	// NeedsWaitMS is how long a call may wait in the scenario's limiter and still count as passed, for those needs.
	NeedsWaitMS int64 `json:"needs_wait_ms,omitempty"`
	// Grant is how the provider can meet those needs that exceed the limits tried.
	Grant   quota.Grant `json:"grant"`
	Monthly *Monthly    `json:"monthly,omitempty"`
	Reactions
	Caveats []Caveat `json:"caveats,omitempty"`
}

// A Wave is every call's nth retry.
type Wave struct {
	Retry         int   `json:"retry"`
	Attempts      int64 `json:"attempts"`
	PeakPerSecond int64 `json:"peak_per_second"`
}

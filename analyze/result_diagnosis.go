package analyze

import (
	"time"

	"github.com/ratelog/ratelog/instrument/record"
)

// An Incident is a run of throttled minutes, at most five minutes apart.
type Incident struct {
	Interval
	// Kind is "sustained", "burst" or "oversize"; or "unexplained" where the
	// logged demand does not account for it.
	Kind         string `json:"kind"`
	Calls        int64  `json:"calls"`
	RefusedCalls int64  `json:"refused_calls"`
	FailedCalls  int64  `json:"failed_calls"`
	// PeakUse is the busiest calendar minute's logged demand over the binding limit.
	PeakUse *float64 `json:"peak_use,omitempty"`
}

// Who says whose traffic filled a budget in the throttled minutes, and whose was refused.
type Who struct {
	// Budget is the binding one; requests stand in where that is unknown.
	Budget  record.Budget `json:"budget"`
	Minutes int           `json:"minutes"`
	// OutsideShare is the part that went to traffic absent from the logs. With it,
	// each full list of Used shares would sum to 1.
	OutsideShare  *float64 `json:"outside_share"`
	Services      *Shares  `json:"services,omitempty"`
	Routes        *Shares  `json:"routes,omitempty"`
	Tenants       *Shares  `json:"tenants,omitempty"`
	Conversations *Shares  `json:"conversations,omitempty"`
}

// Shares are the largest few under one kind of label, largest first.
type Shares struct {
	// Used is by charge of served calls, and Refused by number of refused calls.
	Used    []Share `json:"used"`
	Refused []Share `json:"refused"`
}

// A Share is one name's part. An empty name is traffic without that label.
type Share struct {
	Name   string  `json:"name"`
	Amount int64   `json:"amount"`
	Share  float64 `json:"share"`
}

// RetryHealth describes how clients come back after a failure.
type RetryHealth struct {
	// Visible is false where the instrumentation hides retries. The counts are
	// then floors, and so is the number of 429s.
	Visible bool  `json:"visible"`
	Retries int64 `json:"retries"`
	// Amplification is attempts per call.
	Amplification *float64 `json:"amplification"`
	MostAttempts  int64    `json:"most_attempts"`
	// Waves are seconds in which ten or more retries came back in step.
	Waves       int64 `json:"waves"`
	LargestWave int64 `json:"largest_wave"`
	// Early retries came before the Retry-After had passed, of Hinted that had one.
	Hinted int64 `json:"hinted"`
	Early  int64 `json:"early"`
	// Hopeless retries followed an oversize, billing or context-length failure.
	Hopeless int64 `json:"hopeless"`
	// Layered calls were retried again by an outer loop after an inner one gave up.
	Layered int64 `json:"layered"`
	// Reserved is set where the rule charges max_tokens.
	Reserved *Reserved `json:"reserved,omitempty"`
}

// Reserved compares max_tokens with the answers that were written.
type Reserved struct {
	Calls       int64   `json:"calls"`
	MeanCap     int64   `json:"mean_max_tokens"`
	OutputP99   int64   `json:"output_p99"`
	UnusedShare float64 `json:"unused_share"`
}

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
	// Recorded and Replayed count calls refused at the first try.
	Recorded int64 `json:"recorded"`
	Replayed int64 `json:"replayed"`
	// Agreement is 1 where the two match in every five minutes, and 0 where they never meet.
	Agreement float64 `json:"agreement"`
	// Reliable is false where agreement is too poor to trust the what-ifs.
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
}

// A Remedy is one change and its replayed effect.
type Remedy struct {
	// Kind is "pace", "backoff", "history_cap", "cache", "max_tokens" or "move_service".
	Kind string `json:"kind"`
	// Tokens is the cap, for history_cap and max_tokens; Service is the one moved.
	Tokens  int64  `json:"tokens,omitempty"`
	Service string `json:"service,omitempty"`
	Effect
	// AskAfter has an entry for each budget with an ask: what remains of it, or nil for nothing.
	AskAfter map[record.Budget]*int64 `json:"ask_after,omitempty"`
}

// A CurvePoint is the refused share at one limit.
type CurvePoint struct {
	Limit        int64   `json:"limit"`
	RefusedShare float64 `json:"refused_share"`
}

// A ReplayResult is the outcome of one scenario.
type ReplayResult struct {
	SchemaVersion int      `json:"schema_version"`
	Period        Period   `json:"period"`
	Coverage      Coverage `json:"coverage"`
	// Scenario lists the changes in words that hold no names. LeftOut names the
	// services whose calls were not replayed.
	Scenario []string `json:"scenario"`
	LeftOut  []string `json:"left_out,omitempty"`
	// Totals and Waits are the scenario's, over the pools that were replayed.
	Totals Totals       `json:"totals"`
	Waits  Waits        `json:"waits"`
	Pools  []ReplayPool `json:"pools"`
	// Skipped pools have no known limit.
	Skipped []string `json:"skipped_pools,omitempty"`
}

// A ReplayPool is one pool under a scenario.
type ReplayPool struct {
	PoolID
	Rule RuleUsed `json:"rule"`
	// Limits are the latest of those that were tried.
	Limits map[record.Budget]int64 `json:"limits"`
	// Retry is the policy used: "none", "sdk" or "backoff".
	Retry    string `json:"retry"`
	Totals   Totals `json:"totals"`
	Recorded Totals `json:"recorded"`
	Effect
	// OversizeCalls can never fit these limits.
	OversizeCalls int64 `json:"oversize_calls"`
	// Causes counts refused attempts by the budget that was shortest.
	Causes      map[record.Budget]int64 `json:"causes,omitempty"`
	Waves       []Wave                  `json:"waves,omitempty"`
	Calibration *Calibration            `json:"calibration"`
	Caveats     []Caveat                `json:"caveats,omitempty"`
}

// A Wave is every call's nth retry.
type Wave struct {
	Retry         int   `json:"retry"`
	Attempts      int64 `json:"attempts"`
	PeakPerSecond int64 `json:"peak_per_second"`
}

// An Explanation is the ledger of one attempt.
type Explanation struct {
	SchemaVersion int      `json:"schema_version"`
	Pool          PoolID   `json:"pool"`
	Rule          RuleUsed `json:"rule"`

	Time      time.Time      `json:"time"`
	Service   string         `json:"service,omitempty"`
	RequestID string         `json:"request_id,omitempty"`
	Outcome   record.Outcome `json:"outcome"`
	// Attempt is its number in its call, from 1, of Attempts. Served says how the call ended.
	Attempt  int  `json:"attempt"`
	Attempts int  `json:"attempts"`
	Served   bool `json:"served"`
	// SizedFrom is "usage", "retry", a key of Demand.Estimated, or "unknown".
	SizedFrom string `json:"sized_from"`

	// Budget is the one that was short.
	Budget record.Budget `json:"budget"`
	Basis  Basis         `json:"basis"`
	Lines  []LedgerLine  `json:"ledger"`
	// FitsAfterMS is when it would have fitted had nothing else been sent. It is
	// nil if that is unknown, or if NeverFits.
	FitsAfterMS  *int64 `json:"fits_after_ms"`
	NeverFits    bool   `json:"never_fits"`
	RetryAfterMS *int64 `json:"retry_after_ms,omitempty"`
	// Smallest compares it with the pool's smallest served call.
	Smallest *Comparison `json:"smallest,omitempty"`
	// DrainedBy shares out, by service, what was taken from Budget in the window before.
	DrainedBy []Share `json:"drained_by,omitempty"`
	// Unaccounted is how much less the headers show than the logged calls leave.
	Unaccounted *int64   `json:"unaccounted,omitempty"`
	Caveats     []Caveat `json:"caveats,omitempty"`
}

// A LedgerLine is one budget at the instant of an attempt.
type LedgerLine struct {
	Budget record.Budget `json:"budget"`
	Limit  *int64        `json:"limit"`
	// Capacity is what it holds when full: less than Limit under a short window.
	Capacity  *float64 `json:"capacity"`
	Held      *float64 `json:"held"`
	HeldBasis Basis    `json:"held_basis"`
	Needed    *int64   `json:"needed"`
	Short     bool     `json:"short"`
}

// A Comparison sets an attempt beside a smaller call.
type Comparison struct {
	Charge int64   `json:"charge"`
	Times  float64 `json:"times"`
	// WouldPass is true if the smaller call would have been admitted.
	WouldPass bool `json:"would_pass"`
}

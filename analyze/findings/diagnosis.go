package findings

import (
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

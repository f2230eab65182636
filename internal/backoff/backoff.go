// Package backoff decides how long a refused call waits before it is tried
// again. The live retry and the replay share it.
package backoff

import "time"

// A Jitter says how a computed wait is randomised.
type Jitter uint8

// The kinds of jitter.
const (
	FullJitter    Jitter = iota // anywhere from nothing to the whole wait
	NoJitter                    // the whole wait
	QuarterJitter               // up to a quarter less
)

// A Policy is exponential backoff within bounds.
type Policy struct {
	// Retries is the most retries of one call.
	Retries int
	// Base is the first wait. Each later one is twice as long, up to Cap.
	Base, Cap time.Duration
	// Deadline bounds the time from a call's first attempt to the start of its last.
	Deadline time.Duration
	Jitter   Jitter
}

// Default is ratelog's own policy.
func Default() Policy {
	return Policy{Retries: 8, Base: time.Second, Cap: 30 * time.Second, Deadline: time.Minute}
}

// SDK is the default policy of OpenAI's and Anthropic's SDKs.
func SDK() Policy {
	return Policy{Retries: 2, Base: 500 * time.Millisecond, Cap: 8 * time.Second, Deadline: 4 * time.Minute, Jitter: QuarterJitter}
}

// Wait returns the wait before the next attempt, or false if there is to be none.
// The call has been retried that many times, and began elapsed ago. retryAfter
// is the provider's hint, 0 if it gave none; random is uniform in [0, 1).
func (p Policy) Wait(retried int, elapsed, retryAfter time.Duration, random float64) (time.Duration, bool) {
	left := p.Deadline - elapsed
	if retried >= p.Retries || retryAfter > left {
		return 0, false
	}
	if retryAfter > 0 {
		if p.Jitter == FullJitter {
			// Workers that were told the same time must not come back together.
			spread := min(max(retryAfter/5, p.Base/4), left-retryAfter)
			retryAfter += time.Duration(random * float64(spread))
		}
		return retryAfter, true
	}
	wait := p.Base
	for i := 0; i < retried && wait < p.Cap; i++ {
		wait *= 2
	}
	wait = min(wait, p.Cap)
	switch p.Jitter {
	case FullJitter:
		wait = time.Duration(random * float64(wait))
	case QuarterJitter:
		wait -= time.Duration(random * float64(wait) / 4)
	case NoJitter:
	}
	return wait, wait <= left
}

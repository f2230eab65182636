package replay

import (
	"math/rand/v2"
	"time"

	"github.com/ratelog/ratelog/analyze/internal/calls"
	"github.com/ratelog/ratelog/internal/backoff"
	"github.com/ratelog/ratelog/internal/bucket"
	"github.com/ratelog/ratelog/internal/remedy"
)

// Clients say how callers behave. The zero value sends each call once, whatever became of the others.
type Clients struct {
	Retry Retry
	// MaxWait, if set, puts a first-come-first-served limiter in front of the provider.
	MaxWait time.Duration
	// Follow, if set, is told how each call ended, and may return the call that its
	// client makes next, at or after that ending.
	Follow func(c *calls.Call, ending Ending) (next calls.Call, ok bool)
	// Seed seeds the jitter.
	Seed uint64
}

// An Ending is how a call ended, and when its client learnt of that.
type Ending struct {
	At     int64
	Served bool
}

// Retry says how refused calls come back. The zero value is never.
type Retry struct {
	backoff.Policy
	// Hinted clients wait for Retry-After. Hopeless ones also retry what can never fit.
	Hinted, Hopeless bool
}

// after returns how long a refused call waits, if it comes back. fitsAfter is the provider's exact wait.
func (r *Retry) after(retried int, elapsed, fitsAfter time.Duration, random *rand.Rand) (wait time.Duration, again bool) {
	never := fitsAfter == bucket.Never
	if retried >= r.Retries || never && !r.Hopeless {
		return 0, false
	}
	if never || !r.Hinted {
		fitsAfter = 0
	}
	return r.Wait(retried, elapsed, fitsAfter, random.Float64())
}

// AsLogged returns the retries that best imitate a log's own.
func AsLogged(logged *calls.Calls) Retry {
	// mostRetries bounds those of a log in which no call gave up.
	const mostRetries = 20
	health, usual := logged.Retries.Health, logged.Retries.UsualLimit()
	refusalsNeverRetried := logged.RefusedCalls > 0 && logged.Waits.N == 0 && usual == 0
	if health.Retries == 0 || refusalsNeverRetried {
		return Retry{}
	}
	policy := backoff.SDK()
	policy.Retries = max(policy.Retries, int(min(health.MostAttempts-1, mostRetries)))
	if usual > 0 {
		policy.Retries = usual
	}
	return Retry{Policy: policy, Hinted: health.Hinted > 2*health.Early, Hopeless: true}
}

// AsSDK returns the retries of OpenAI's and Anthropic's SDKs.
func AsSDK(logged *calls.Calls) Retry {
	return Retry{Policy: backoff.SDK(), Hinted: hints(logged), Hopeless: true}
}

// WithBackoff returns ratelog's own retries, which go on for up to maxWait.
func WithBackoff(logged *calls.Calls, maxWait time.Duration) Retry {
	policy := backoff.Default()
	policy.Deadline = maxWait
	return Retry{Policy: policy, Hinted: hints(logged)}
}

// hints reports whether the provider says when to come back.
func hints(logged *calls.Calls) bool { return !logged.Terms.Rule.Assumed || logged.HasRetryAfter() }

// Under returns the clients with a remedy applied. maxWait is the longest that it may keep a call waiting.
func (c Clients) Under(r *remedy.Remedy, logged *calls.Calls, maxWait time.Duration) Clients {
	if r.Paces {
		c.MaxWait = maxWait
	}
	if r.BacksOff {
		c.Retry = WithBackoff(logged, maxWait)
	}
	return c
}

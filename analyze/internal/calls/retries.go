package calls

import (
	"slices"

	"github.com/ratelog/ratelog/analyze/findings"
	"github.com/ratelog/ratelog/analyze/internal/stats"
	"github.com/ratelog/ratelog/analyze/internal/timeline"
	"github.com/ratelog/ratelog/instrument/record"
)

// retryLinks is what the links between attempts show of how clients retry.
type retryLinks struct {
	health findings.RetryHealth
	// unlogged counts the attempts that retry counts tell of, and the log lacks.
	unlogged int64
	// unsure counts the failed attempts whose retry, if any, could not be told from a new call.
	unsure int64

	// The waits of the retries in the current second, and how many the second before had.
	second int64
	waits  stats.Moments
	before float64
}

// add notes an attempt at that time, with that retry count, which follows a chain's latest.
func (r *retryLinks) add(chain *retryChain, at int64, retries int32) {
	// A retry is early if it cuts its Retry-After by more than clocks can explain.
	const earlyPart, clockSlack = 10, 50 * timeline.Millisecond
	r.health.Retries++
	wait := at - chain.lastEnd
	if hint := int64(chain.retryAfterMS) * timeline.Millisecond; hint > 0 {
		r.health.Hinted++
		r.health.Early += int64(stats.OneIf(wait < hint-hint/earlyPart-clockSlack))
	}
	if chain.outcome == record.Billing || chain.outcome == record.ContextLength {
		r.health.Hopeless++
	}
	if countStartedAgain := retries >= 0 && retries <= chain.retries; countStartedAgain && chain.retries > 0 {
		chain.layered = true
	}
	if now := timeline.Index(at, timeline.Second); now != r.second {
		r.closeSecond()
		r.before = r.waits.N * float64(stats.OneIf(now == r.second+1))
		r.second, r.waits = now, stats.Moments{}
	}
	r.waits.Add(float64(wait) * 1e-9)
}

// closeSecond counts a wave: many retries, far more than the second before, that all waited alike.
func (r *retryLinks) closeSecond() {
	const leastRetries, leastRise, alike = 10, 3, 0.1
	w := &r.waits
	if w.N >= leastRetries && w.N >= leastRise*r.before && w.Spread()/w.N <= alike*alike*w.Mean()*w.Mean() {
		r.health.Waves++
		r.health.LargestWave = max(r.health.LargestWave, int64(w.N))
	}
}

// Retries is how a pool's clients retry.
type Retries struct {
	// Health lacks what needs the pool's totals or its rule; Calls.Describe adds that.
	Health findings.RetryHealth
	// Hidden counts the calls whose instrumentation hides their attempts.
	Hidden int64
	// Unlogged counts the attempts that retry counts tell of, and the log lacks.
	Unlogged int64
	// Unsure counts the failed attempts whose retry, if any, could not be told from a new call.
	Unsure int64
	// gaveUpAfter counts the refused calls that failed, by their number of retries. The last stands for more too.
	gaveUpAfter [9]int64
}

// add takes a call that is demand and has a chain.
func (r *Retries) add(c *Call, chain *retryChain) {
	r.Health.MostAttempts = max(r.Health.MostAttempts, int64(chain.attempts))
	switch {
	case c.Is(Served):
	case c.Is(Oversize):
		r.Health.Hopeless += int64(chain.attempts - 1)
	case c.Is(Refused):
		r.gaveUpAfter[min(int(chain.attempts), len(r.gaveUpAfter))-1]++
	}
}

// UsualLimit returns how many retries most of the calls had that gave up after any, or 0 if none did.
func (r *Retries) UsualLimit() int {
	if most := slices.Max(r.gaveUpAfter[1:]); most > 0 {
		return 1 + slices.Index(r.gaveUpAfter[1:], most)
	}
	return 0
}

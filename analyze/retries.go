package analyze

import (
	"slices"

	. "github.com/ratelog/ratelog/analyze/findings"

	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/backoff"
	"github.com/ratelog/ratelog/internal/provider"
)

// A retryLog gathers how a pool's clients retry.
type retryLog struct {
	RetryHealth
	// hidden counts calls whose instrumentation hides their attempts.
	hidden int64
	// unlogged counts the attempts that retry counts tell of, and the log lacks.
	unlogged int64
	// unsure counts failed attempts whose retry, if any, could not be told from a new call.
	unsure int64
	// lastUnscoped is the time of the latest such attempt that nothing could link at all.
	lastUnscoped int64
	// gaveUpAfter counts the refused calls that failed, by their number of retries.
	gaveUpAfter [9]int64

	// The retries in the current second: their waits; and how many the second before had.
	second int64
	waits  moments
	before float64

	// caps, unused and outputs are of served calls that set max_tokens.
	caps    moments
	unused  float64
	outputs tally
}

// retry notes an attempt at that time which follows the latest one of d.
func (l *retryLog) retry(d *draft, at int64, retries int32) {
	l.Retries++
	wait := at - d.lastEnd
	if hint := int64(d.retryAfterMS) * millisecond; hint > 0 {
		l.Hinted++
		if wait < hint-hint/10-50*millisecond {
			l.Early++
		}
	}
	if d.outcome == record.Billing || d.outcome == record.ContextLength {
		l.Hopeless++
	}
	if retries >= 0 && retries <= d.retries && d.retries > 0 {
		d.flags |= layered
	}
	if now := floorDiv(at, second); now != l.second {
		l.closeSecond()
		if l.before = 0; now == l.second+1 {
			l.before = l.waits.n
		}
		l.second, l.waits = now, moments{}
	}
	l.waits.add(float64(wait) / float64(second))
}

// closeSecond counts a wave: many retries, far more than the second before, that all waited alike.
func (l *retryLog) closeSecond() {
	w := &l.waits
	if w.n >= 10 && w.n >= 3*l.before && w.squares/w.n-w.mean()*w.mean() <= 0.01*w.mean()*w.mean() {
		l.Waves++
		l.LargestWave = max(l.LargestWave, int64(w.n))
	}
}

// call takes a finished call and its conversation, which may be nil.
func (l *retryLog) call(d *draft, talk *conversation) {
	l.MostAttempts = max(l.MostAttempts, int64(d.attempts))
	if d.hidden {
		l.hidden++
	}
	if d.is(layered) || talk != nil && d.bytes > 0 && talk.gaveUpBytes == d.bytes {
		l.Layered++
	}
	if talk != nil {
		if talk.gaveUpBytes = 0; d.attempts > 1 && !d.is(served) {
			talk.gaveUpBytes = d.bytes
		}
	}
	switch {
	case d.is(oversize) && !d.is(served):
		l.Hopeless += int64(d.attempts - 1)
	case d.is(refused) && !d.is(served):
		l.gaveUpAfter[min(int(d.attempts), len(l.gaveUpAfter))-1]++
	case d.is(served) && d.size.MaxTokens > 0 && d.output >= 0:
		l.caps.add(float64(d.size.MaxTokens))
		l.unused += float64(max(d.size.MaxTokens-d.output, 0))
		l.outputs.add(d.output)
	}
}

// reserves reports whether the rule charges max_tokens to a budget that matters here.
func (p *pool) reserves() bool {
	return slices.ContainsFunc(p.metered(), func(b record.Budget) bool {
		return p.meters[b] != nil && p.meters[b].Admit.Reserve != provider.ReserveNone
	})
}

func (p *pool) retryHealth() RetryHealth {
	l := p.retries
	l.closeSecond()
	r := l.RetryHealth
	if r.Visible = l.hidden*10 < p.totals.Calls && (l.unlogged == 0 || l.Retries > 0); r.Visible && l.unsure == 0 {
		r.Amplification = ratio(p.totals.Attempts, p.totals.Calls)
	}
	if l.caps.n > 0 && p.reserves() {
		r.Reserved = &Reserved{Calls: int64(l.caps.n), MeanCap: round(l.caps.mean()), OutputP99: l.outputs.quantile(0.99), UnusedShare: share(l.unused, l.caps.sum)}
	}
	return r
}

// recordedRetry is the policy that best imitates the retries in the log.
func (p *pool) recordedRetry() retrying {
	l := &p.retries
	if l.Retries == 0 || p.refusedCalls > 0 && p.waits.n == 0 && slices.Max(l.gaveUpAfter[1:]) == 0 {
		return retrying{}
	}
	policy := backoff.SDK()
	if most := slices.Max(l.gaveUpAfter[1:]); most > 0 {
		policy.Retries = 1 + slices.Index(l.gaveUpAfter[1:], most)
	} else {
		policy.Retries = max(policy.Retries, int(min(l.MostAttempts-1, 20)))
	}
	return retrying{policy: policy, hinted: l.Hinted > 2*l.Early, hopeless: true}
}

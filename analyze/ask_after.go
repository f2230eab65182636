package analyze

import (
	"math"

	. "github.com/ratelog/ratelog/analyze/findings"

	"github.com/ratelog/ratelog/instrument/quota"
	"github.com/ratelog/ratelog/instrument/record"
)

// asks works out what remains of a pool's asks after a remedy. It sizes the
// sample with and without the remedy, and scales the pool's own figure by the change.
type asks struct {
	*pool
	budgets map[record.Budget]*Budget
	// before holds the unchanged sample's limit at the target, for each budget with an ask.
	before map[record.Budget]int64
}

func (p *pool) newAsks(r *Pool) *asks {
	a := &asks{pool: p, budgets: r.Budgets, before: map[record.Budget]int64{}}
	for b, found := range r.Budgets {
		switch {
		case found.Ask == nil:
		case p.sample().own:
			a.before[b] = a.sampleAtTarget(b, nil)
		default:
			a.before[b] = found.Sizing.AtTarget
		}
	}
	return a
}

// allowed is how many of the sample's calls may miss the target.
func (a *asks) allowed() float64 {
	return math.Floor(a.missable() / a.sample().scale)
}

// closeEnough ends a search for an estimate.
func closeEnough(fails, passes int64) bool { return passes-fails <= passes/100 }

func (a *asks) sampleAtTarget(b record.Budget, e edit) int64 {
	var keep func(*call) bool
	if e != nil {
		keep = func(c *call) bool {
			if c.is(outside) {
				return true
			}
			_, sent := e(c)
			return sent
		}
	}
	found := a.budgets[b]
	s := newSearch(a.sample().calls, a.meters[b], keep)
	return s.allowing(a.allowed(), *found.Required, closeEnough)
}

// pacedAtTarget is the limit at which the limiter serves the target share within its wait.
func (a *asks) pacedAtTarget(b record.Budget) int64 {
	fails, passes := a.before[b]/3, a.before[b]
	for passes-fails > max(passes/25, 1) {
		limit := (fails + passes) / 2
		if float64(a.simulate(a.sample().calls, setup{limits: quota.Limits{b: limit}, alone: true, maxWait: defaultMaxWait}).failed) <= a.allowed() {
			passes = limit
		} else {
			fails = limit
		}
	}
	return passes
}

func (a *asks) after(t *trialRemedy) map[record.Budget]*int64 {
	if len(a.before) == 0 {
		return nil
	}
	remains := map[record.Budget]*int64{}
	for b, before := range a.before {
		after, found := before, a.budgets[b]
		switch {
		case t.edit != nil && (b.CountsTokens() || t.Service != ""):
			after = a.sampleAtTarget(b, t.edit)
		case t.maxWait > 0 && !daily(b):
			after = a.pacedAtTarget(b)
		}
		atTarget := ceil(float64(found.Sizing.AtTarget) * float64(min(after, before)) / float64(max(before, 1)))
		if remains[b] = nil; a.sizing(b, atTarget).Enough > *found.Limit {
			remains[b] = new(a.sizing(b, atTarget).Enough)
		}
	}
	return remains
}

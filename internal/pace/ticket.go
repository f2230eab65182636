package pace

import (
	"container/list"
	"math"
	"time"

	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/provider"
)

// A Ticket is one attempt's reservation.
type Ticket struct {
	pool   *pool
	demand Demand

	// The rest belongs to the pool's lock.
	place     *list.Element // in the queue
	decided   chan struct{}
	rejection *Rejection
	admitted  time.Time
	size      provider.Size
	claims    [record.NumMetered]claim
	answered  bool
}

// Answered takes in what the response's headers, and its text if it is an error,
// said about the limits.
func (t *Ticket) Answered(v *provider.Verdict) {
	p := t.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	t.answer()
	for _, g := range p.gauges {
		b := g.rule.Budget
		reading := v.Readings[b]
		if v.Outcome == record.Throttled && v.Exhausted == b {
			reading = g.refused(now, reading)
		}
		g.observe(t.admitted, now, &t.claims[b], reading, v.Outcome == record.OK)
	}
	p.pause(now, v.Outcome, v.RetryAfterMS)
	p.advance(now)
}

func (t *Ticket) answer() {
	if t.answered {
		return
	}
	t.answered = true
	t.pool.blind--
	for _, g := range t.pool.gauges {
		g.unanswered -= t.claims[g.rule.Budget].charge
	}
}

// pause holds the whole pool after a refusal, since the next call would meet the same.
func (p *pool) pause(now time.Time, outcome record.Outcome, retryAfterMS record.Count) {
	if outcome != record.Throttled && outcome != record.Ramp {
		return
	}
	if ms := retryAfterMS.Or(1000); ms <= maxPause.Milliseconds() {
		if until := now.Add(time.Duration(ms) * time.Millisecond); until.After(p.pausedUntil) {
			p.pausedUntil = until
		}
	}
}

// Done replaces the reservation with what the attempt really took.
func (t *Ticket) Done(a *record.Attempt) {
	p := t.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	t.answer()
	p.open--
	size := measured(t.size, a.Usage)
	// An attempt that was broken off may have been charged: the provider had it.
	served := a.Outcome == record.OK || a.Outcome == record.Canceled || a.Outcome == record.NetworkError
	switch {
	case a.Outcome == record.OK:
		p.estimator.learn(&t.demand, a.Usage)
		p.probing = p.probing && a.Readings != (record.Readings{})
	case a.Status == 0:
		size.Output = 0
	case a.Status < 300: // refused inside a stream
		p.pause(now, a.Outcome, a.RetryAfterMS)
	}
	for _, g := range p.gauges {
		c := &t.claims[g.rule.Budget]
		admit, final, output := g.rule.Admit.Of(size), g.rule.Final(size), g.rule.Admit.Output*float64(size.Output)
		switch {
		case a.Outcome == record.OK:
			miss := math.Abs(max(admit, final) - c.charge)
			g.miss.add(miss, 1)
			g.relativeMiss.add(miss, c.charge)
		case served:
		case g.rule.Budget.CountsTokens() || (a.Outcome.Refused() && !p.rule.RefusalsCount):
			admit, final, output = 0, 0, 0
		}
		if c.confirmed { // the header has already corrected the estimate of all but the output
			g.settle(t.admitted, now, c, final-(admit-output)-c.output)
		} else {
			g.settle(t.admitted, now, c, final-c.charge-c.padding)
		}
	}
	p.advance(now)
}

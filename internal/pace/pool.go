package pace

import (
	"container/list"
	"sync"
	"time"

	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/bucket"
	"github.com/ratelog/ratelog/internal/provider"
)

const (
	// guard is added to each wait. Requests that leave evenly do not arrive evenly.
	guard = 25 * time.Millisecond
	// probeTime is how long a new pool waits for an answer before it doubles the
	// calls that it sends without knowing its limits.
	probeTime = 2 * time.Second
	// maxPause is the longest Retry-After that holds back the whole pool. A longer
	// one is about a day's budget, or about one request that can never fit.
	maxPause = time.Minute
)

// A pool is the queue and the budgets of the traffic that shares a set of limits.
type pool struct {
	mu        sync.Mutex
	rule      provider.Rule
	gauges    []*gauge
	estimator estimator

	queue list.List // of *Ticket
	timer *time.Timer
	// notBefore is when the head of the queue is next looked at, and pausedUntil
	// when the provider said to come back.
	notBefore, pausedUntil time.Time
	// short is what the head of the queue last waited for.
	short Rejection

	// sent numbers the tickets. Of those, open are not done, and blind have had no response.
	sent, open, blind int
	// probing is set where responses have much to teach: the limits, or what a
	// call weighs. The calls in flight then start at one, and double with each round trip or probeTime.
	probing   bool
	firstSent time.Time
}

func newPool(terms provider.Terms, share float64, silent bool) *pool {
	p := &pool{rule: terms.Rule, probing: !silent && len(terms.Limits) == 0}
	for i := range p.rule.Meters {
		m := &p.rule.Meters[i]
		p.probing = p.probing || (!silent && m.Budget.CountsTokens() && terms.Limits[m.Budget] > 0)
		p.gauges = append(p.gauges, newGauge(m, float64(terms.Limits[m.Budget]), share))
	}
	return p
}

func (p *pool) idle() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.open == 0 && p.queue.Len() == 0
}

func (p *pool) enqueue(t *Ticket, maxQueue int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	for _, g := range p.gauges {
		g.forgetStale(now)
		if least := g.rule.Admit.Of(p.estimator.least(&t.demand, g.rule.Admit.Reserve)); g.meter != nil && least > g.whole {
			likely := g.rule.Admit.Of(p.estimator.likely(&t.demand))
			p.reject(t, Rejection{TooLarge, g.rule.Budget, int64(g.whole), int64(max(likely, least))})
			return
		}
	}
	if p.queue.Len() >= maxQueue {
		p.reject(t, Rejection{Reason: QueueFull, Budget: p.short.Budget, Limit: p.short.Limit})
		return
	}
	t.place = p.queue.PushBack(t)
	if p.queue.Len() == 1 {
		p.notBefore = time.Time{}
		p.advance(now)
	}
}

// advance admits from the head of the queue while calls fit, and sets the timer
// for the first that does not.
func (p *pool) advance(now time.Time) {
	for p.queue.Len() > 0 {
		t := p.queue.Front().Value.(*Ticket)
		t.size = p.estimator.likely(&t.demand)
		wait := p.wait(now, t)
		guarded := now.Before(p.notBefore) && p.notBefore.Sub(now) <= guard
		switch {
		case wait == 0 && !guarded:
			p.admit(now, t)
			continue
		case wait == 0:
			wait = p.notBefore.Sub(now)
		case wait > t.demand.Deadline.Sub(now) && p.open == 0: // and no refund can shorten it
			p.reject(t, p.short)
			continue
		case wait == bucket.Never:
			return // until a call ends
		default:
			wait += guard
			p.notBefore = now.Add(wait)
		}
		if p.timer == nil {
			p.timer = time.AfterFunc(wait, p.wake)
		} else {
			p.timer.Reset(wait)
		}
		return
	}
	if p.timer != nil {
		p.timer.Stop()
	}
}

func (p *pool) wake() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.advance(time.Now())
}

// wait returns how long until every budget has room for t, and notes why.
func (p *pool) wait(now time.Time, t *Ticket) time.Duration {
	wait, short := max(p.pausedUntil.Sub(now), 0), Rejection{Reason: WaitTooLong, Budget: record.UnknownBudget}
	if p.probing && p.blind > 0 {
		elapsed := now.Sub(p.firstSent)
		if doublings := elapsed / probeTime; doublings < 16 && p.blind >= max(1+p.sent-p.blind, 1<<doublings) {
			wait = max(wait, probeTime-elapsed%probeTime)
		}
	}
	for _, g := range p.gauges {
		charge := g.rule.Admit.Of(t.size)
		if w := g.wait(now, charge, p.open); w > wait {
			wait, short = w, Rejection{WaitTooLong, g.rule.Budget, int64(g.meter.Limit()), int64(charge)}
		}
	}
	if wait > 0 {
		p.short = short
	}
	return wait
}

func (p *pool) admit(now time.Time, t *Ticket) {
	if p.sent == 0 {
		p.firstSent = now
	}
	p.sent++
	p.open++
	p.blind++
	p.notBefore = time.Time{}
	t.admitted = now
	for _, g := range p.gauges {
		t.claims[g.rule.Budget] = g.take(now, p.sent, t.size)
	}
	p.decide(t)
}

func (p *pool) reject(t *Ticket, why Rejection) {
	t.rejection = &why
	p.decide(t)
}

func (p *pool) decide(t *Ticket) {
	if t.place != nil {
		p.queue.Remove(t.place)
		t.place = nil
	}
	close(t.decided)
}

// expire rejects a ticket whose wait is over, unless it has just been decided.
func (p *pool) expire(t *Ticket) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if t.place != nil {
		p.reject(t, p.short)
		p.advance(time.Now())
	}
}

// withdraw forgets a ticket whose call will not be sent, and returns any reservation.
func (p *pool) withdraw(t *Ticket) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	switch {
	case t.place != nil:
		p.decide(t)
	case t.rejection == nil:
		p.open--
		p.blind--
		for _, g := range p.gauges {
			c := &t.claims[g.rule.Budget]
			g.unanswered -= c.charge
			g.settle(t.admitted, now, c, -c.charge-c.padding)
		}
	}
	p.advance(now)
}

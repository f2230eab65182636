package analyze

import (
	"time"

	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/bucket"
	"github.com/ratelog/ratelog/internal/provider"
)

// checkRefusals changes how a budget is metered where the refusals fit another
// window, algorithm or charge far better than the rule's.
func (p *pool) checkRefusals() {
	if p.refusedCalls < 10 || p.outcomes[record.OK] < 10 || p.isSampled || p.hasOutside() {
		return
	}
	leader := p.causes.leader()
	for _, b := range p.enforceable() {
		if b.Period() != time.Minute || leader.Metered() && leader != b || !allows(leader, b) || p.terms.SetsMeter(b) {
			continue
		}
		if 2*(p.causes.confirmed[b]+p.causes.headers[b]) > p.causes.load(b) {
			continue // the headers show the whole minute's budget running out
		}
		examine := func(c *call) bool { return c.cause == b || !c.cause.Metered() }
		own := p.ledger(newGauge(p.meters[b], &p.limits[b]), examine)
		if len(own.margins) < 10 || own.fit() >= 0.6 || !leader.Metered() && p.byReplay(leader).Budget != record.UnknownBudget {
			continue
		}
		var best *provider.Meter
		bestFit := 0.85
		for _, variant := range otherMeters(*p.meters[b]) {
			if l := p.ledger(newGauge(&variant, &p.limits[b]), examine); l.fit() > bestFit && l.roomyRefused*10 <= l.roomy {
				best, bestFit = &variant, l.fit()+0.02
			}
		}
		if best != nil {
			p.adoptMeter("refusals", *best)
			p.exceeded[b] = false
			p.recount()
		}
	}
}

// otherMeters lists the other ways in which providers are known to enforce or to charge a per-minute budget.
func otherMeters(own provider.Meter) (meters []provider.Meter) {
	for _, window := range []time.Duration{time.Minute, 10 * time.Second, time.Second} {
		for _, algorithm := range []bucket.Algorithm{bucket.TokenBucket, bucket.Sliding, bucket.Fixed} {
			if m := own; algorithm != own.Algorithm || window != own.Span() {
				m.Algorithm, m.Window = algorithm, window
				meters = append(meters, m)
			}
		}
	}
	if own.Settle == nil {
		meters = append(meters, withCharges(own)[1:]...)
	}
	return meters
}

// recount gathers the minutes again, under changed charges or budgets.
func (p *pool) recount() {
	p.minutes = minuteLog{split: p.metersSplit()}
	for c := range p.calls.each(always()) {
		p.minutes.add(c, &p.meters)
	}
}

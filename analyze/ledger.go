package analyze

import (
	"math"
	"slices"

	. "github.com/ratelog/ratelog/analyze/findings"

	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/bucket"
)

// asRecorded returns calls as the provider met them: each admitted attempt at
// its own time, and each first refusal, without the admitted flag, at its own.
func (p *pool) asRecorded(calls *series, spans []span) *series {
	events := &series{store: p.store}
	later := sorter{into: events.append}
	for c := range calls.each(spans) {
		later.release(c.at)
		if c.is(refusedFirst) && !c.is(paced) {
			refusal := *c
			refusal.flags &^= admitted
			events.append(&refusal)
		}
		if c.is(admitted) {
			taken := *c
			taken.at += int64(c.delayMS) * millisecond
			if taken.at == c.at {
				events.append(&taken)
			} else {
				later.add(&taken)
			}
		}
	}
	later.release(math.MaxInt64)
	return events
}

func (p *pool) recorded() *series {
	s := p.sample()
	if s.recorded == nil {
		s.recorded = p.asRecorded(s.calls, always())
	}
	return s.recorded
}

// A ledger is how well one budget, charged with the admitted attempts, accounts
// for the refused ones.
type ledger struct {
	budget record.Budget
	// margins holds what was left after each refused attempt's charge, as a share
	// of the capacity: negative where it did not fit.
	margins []float32
	// admitted counts the admitted attempts, and overdrawn those that clearly did not fit.
	admitted, overdrawn int
	// roomy counts the attempts that met a budget over a tenth full, and roomyRefused those refused all the same.
	roomy, roomyRefused int
}

// tolerance is the share of a capacity by which timing and estimates may put a ledger out.
const tolerance = 0.02

// ledger runs the recorded attempts through a gauge. It examines the refusals
// for which examine is true.
func (p *pool) ledger(g *gauge, examine func(*call) bool) ledger {
	l := ledger{budget: g.Budget}
	for c := range p.recorded().each(always()) {
		g.reach(c.at)
		charge, capacity := c.charge(g.rule), max(g.Capacity(), 1e-9)
		margin := (g.Remaining(c.at) - charge) / capacity
		if margin < 0 && g.Fits(c.at, charge) {
			margin = 0
		}
		// A count of requests is exact, in a window or a full bucket: one that fits was not nearly refused.
		if margin >= 0 && !g.Budget.CountsTokens() && (g.Algorithm != bucket.TokenBucket || g.Remaining(c.at) >= capacity) {
			margin += 1 / capacity
		}
		counts := !c.is(warmUp) && (c.is(admitted) || !c.is(oversize) && examine(c))
		if counts && margin > 0.1 {
			l.roomy++
		}
		switch {
		case c.is(admitted):
			l.admitted++
			if margin < -tolerance {
				l.overdrawn++
			}
			g.take(c)
		case counts:
			if margin > 0.1 {
				l.roomyRefused++
			}
			if c.is(roughSize) && g.Budget.CountsTokens() {
				margin -= charge / 2 / capacity
			}
			l.margins = append(l.margins, float32(margin))
		}
	}
	return l
}

// take charges an attempt that the provider admitted. If it seems not to fit,
// a bucket is left empty and not in debt.
func (g *gauge) take(c *call) {
	g.reach(c.at)
	charge := c.charge(g.rule)
	c.debit(g.Meter, g.rule, c.at, charge)
	if g.Algorithm == bucket.TokenBucket && charge <= g.Capacity() && g.Remaining(c.at) < 0 {
		g.Observe(c.at, 0)
	}
}

// explains returns the share of refusals at which the budget was short, or within slack of it.
func (l *ledger) explains(slack float64) float64 {
	n := 0
	for _, m := range l.margins {
		if float64(m) < slack-1e-9 {
			n++
		}
	}
	return share(n, len(l.margins))
}

// contradicted reports whether the provider admitted more than the limit allows.
func (l *ledger) contradicted() bool { return l.overdrawn*10 > l.admitted }

func (l *ledger) fit() float64 { return l.explains(tolerance) - 3*share(l.overdrawn, l.admitted) }

func anyRefusal(*call) bool { return true }

// byReplay names the budget whose known limit explains the refusals.
func (p *pool) byReplay(named record.Budget) Binding {
	var ledgers []ledger
	for _, b := range p.enforceable() {
		if allows(named, b) {
			l := p.ledger(newGauge(p.meters[b], &p.limits[b]), anyRefusal)
			if p.exceeded[b] = l.contradicted(); !l.contradicted() {
				ledgers = append(ledgers, l)
			}
		}
	}
	if len(ledgers) == 0 || len(ledgers[0].margins) == 0 {
		return Binding{Budget: record.UnknownBudget, Basis: Unknown}
	}
	n := len(ledgers[0].margins)
	shortest := make([]int, len(ledgers))
	explained := 0
	for i := range n {
		at := 0
		for k := range ledgers {
			if ledgers[k].margins[i] < ledgers[at].margins[i] {
				at = k
			}
		}
		if ledgers[at].margins[i] < tolerance {
			shortest[at]++
			explained++
		}
	}
	if explained*10 < n*6 {
		return Binding{Budget: record.UnknownBudget, Basis: Unknown}
	}
	most := slices.Max(shortest)
	return Binding{Budget: ledgers[slices.Index(shortest, most)].budget, Basis: Replayed, Share: share(most, n), Sample: int64(n)}
}

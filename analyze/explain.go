package analyze

import (
	"cmp"
	"context"
	"iter"
	"math"
	"slices"
	"time"

	. "github.com/ratelog/ratelog/analyze/findings"
	"github.com/ratelog/ratelog/ingest"

	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/bucket"
	"github.com/ratelog/ratelog/internal/table"
)

// Explain gives the ledger of one attempt: what each budget held, what the
// attempt needed, who had drained it, and when it would have fitted.
func Explain(ctx context.Context, log *ingest.Log, opt Options, s Subject) (*Explanation, error) {
	t := (*table.Table)(log)
	a := newAnalysis(ctx, t, opt)
	defer a.store.Close()
	picked, err := a.find(s)
	if err != nil {
		return nil, err
	}
	w := &watch{table: t, left: picked.ordinal}
	p := a.read(picked.group, w)
	defer p.release()
	p.diagnose()
	e := p.explain(w, picked.at)
	if w.request != 0 {
		a.nameLater(w.request, &e.RequestID)
	}
	return e, cmp.Or(a.store.failure(), a.fillNames())
}

func (p *pool) explain(w *watch, at int64) *Explanation {
	e := &Explanation{
		SchemaVersion: SchemaVersion, Pool: p.PoolID, Rule: p.ruleUsed(), Time: p.time(at), Service: w.row.Service, Outcome: w.row.Outcome,
		Attempt: int(w.number), Attempts: int(w.call.attempts), Served: w.call.is(served), SizedFrom: w.origin.String(),
		Basis: Stated, Caveats: p.findCaveats(), Lines: []LedgerLine{},
	}
	if w.origin == fromUsage && w.call.is(served) && e.Outcome != record.OK {
		e.SizedFrom = "retry"
	}
	if ms, ok := w.row.RetryAfterMS.Get(); ok {
		e.RetryAfterMS = &ms
	}
	b := p.openBooks(w, at)
	defer b.events.release()
	var longest time.Duration
	replayed, basis := record.UnknownBudget, Unknown
	for _, budget := range p.metered() {
		line, wait := b.line(budget)
		if line.Limit == nil && line.Held == nil && daily(budget) {
			continue
		}
		if e.Lines = append(e.Lines, line); line.Short && (wait > longest || replayed == record.UnknownBudget) {
			longest, replayed, basis = wait, budget, line.HeldBasis
		}
	}
	if !e.Outcome.Refused() {
		return e
	}
	if e.Budget = w.row.Exhausted; !e.Budget.Metered() && (replayed != record.UnknownBudget || e.Budget == record.NoBudget || e.Budget == record.UnknownBudget) {
		e.Budget, e.Basis = replayed, basis
	}
	if e.NeverFits = longest == bucket.Never || w.call.is(oversize); !e.NeverFits && longest > 0 {
		e.FitsAfterMS = new(round(float64(longest) / float64(millisecond)))
	}
	if e.Budget.Metered() && p.measurable(e.Budget) {
		b.compare(e)
	}
	return e
}

// books are the budgets as they stood when one attempt arrived.
type books struct {
	*pool
	watch  *watch
	at     int64
	events *series
	gauges [record.NumMetered]*gauge
	// unaccounted is how much less each reading shows than the replay.
	unaccounted [record.NumMetered]float64
}

func (p *pool) openBooks(w *watch, at int64) *books {
	b := &books{pool: p, watch: w, at: at, events: p.asRecorded(p.calls, []span{{at - 2*day, at}})}
	for _, budget := range p.enforceable() {
		g := newGauge(p.meters[budget], &p.limits[budget])
		for c := range b.before(math.MinInt64) {
			g.take(c)
		}
		g.reach(at)
		b.gauges[budget] = g
	}
	return b
}

// before yields the attempts admitted from that time up to the watched one.
func (b *books) before(from int64) iter.Seq[*call] {
	return func(yield func(*call) bool) {
		for c := range b.events.each([]span{{from, b.at}}) {
			if c.is(watched) && c.at > b.at-millisecond || c.is(admitted) && !yield(c) {
				return
			}
		}
	}
}

// line returns one budget's line, and how long the attempt would have had to wait for it.
func (b *books) line(budget record.Budget) (LedgerLine, time.Duration) {
	line := LedgerLine{Budget: budget, HeldBasis: Unknown}
	if limit := b.limits[budget].at(b.at); limit >= 0 {
		line.Limit = &limit
	}
	need, sized := 0.0, b.meters[budget] != nil && (b.watch.origin != fromNothing || !budget.CountsTokens())
	if sized {
		need = b.meters[budget].Admit.Of(b.watch.call.size)
		line.Needed = new(ceil(need))
	}
	g := b.gauges[budget]
	if g != nil {
		line.Capacity, line.Held, line.HeldBasis = new(g.Capacity()), new(hundredths(max(g.Remaining(b.at), 0))), Replayed
	}
	if remaining, ok := b.watch.row.Readings[budget].Remaining.Get(); ok {
		held, unit := float64(remaining), 1.0
		if b.watch.row.Outcome == record.OK {
			held += need // a reading comes after the attempt's own charge
		}
		if remaining%1000 == 0 && budget.CountsTokens() {
			unit = 1000
		} else if b.rule.RefusalsCount && !budget.CountsTokens() {
			unit = 2
		}
		// Where they agree, the replay has the fractions that a header leaves out.
		if g == nil || math.Abs(*line.Held-held) >= unit && g.Span() == budget.Period() {
			if g != nil {
				b.unaccounted[budget] = *line.Held - held
				g.Observe(b.at, held)
			}
			line.Held = &held
		}
		line.HeldBasis = Headers
	}
	if !sized || line.Held == nil {
		return line, 0
	}
	if g == nil {
		line.Short = *line.Held < need
		return line, 0
	}
	wait := g.Wait(b.at, need)
	line.Short = wait > 0
	return line, b.withRefunds(g, need, wait)
}

// withRefunds shortens a wait where calls in flight end before it does. It moves the gauge on.
func (b *books) withRefunds(g *gauge, need float64, wait time.Duration) time.Duration {
	for set := (bucket.Set{g.Meter}); wait > 0 && wait != bucket.Never; {
		refund, ok := set.NextSettlement()
		if !ok || refund >= b.at+int64(wait) {
			break
		}
		wait = time.Duration(refund-b.at) + g.Wait(refund, need)
	}
	return wait
}

func hundredths(x float64) float64 { return math.Round(x*100) / 100 }

// compare says who had drained the short budget, and how a small call would have fared.
func (b *books) compare(e *Explanation) {
	m := b.meters[e.Budget]
	var all use
	var byLabels keyed[use]
	for c := range b.before(b.at - int64(max(m.Span(), time.Minute))) {
		u, _ := byLabels.at(labelKey(c.labels))
		u.used += c.finalCharge(m)
		all.used += c.finalCharge(m)
	}
	if missing := b.unaccounted[e.Budget]; missing > 0.02*float64(b.limits[e.Budget].at(b.at)) {
		e.Unaccounted = new(round(missing))
	}
	if shares := b.labelShares(&byLabels, all, func(l record.Labels) string { return l.Service }); shares != nil {
		e.DrainedBy = shares.Used
	} else if all.used > 0 {
		e.DrainedBy = []Share{{Amount: round(all.used), Share: 1}}
	}

	need, smallest := m.Admit.Of(b.watch.call.size), call{}
	for c := range b.calls.each(always()) {
		if c.is(served) && c.size.Input > 0 && (smallest.size.Input == 0 || m.Admit.Of(c.size) < m.Admit.Of(smallest.size)) {
			smallest = *c
		}
	}
	if charge := m.Admit.Of(smallest.size); smallest.size.Input > 0 && charge > 0 && 2*charge <= need {
		e.Smallest = &Comparison{Charge: ceil(charge), Times: math.Round(10*need/charge) / 10, WouldPass: !slices.ContainsFunc(e.Lines, func(l LedgerLine) bool {
			return l.Held == nil && l.Budget == e.Budget || l.Held != nil && l.Needed != nil && *l.Held < b.meters[l.Budget].Admit.Of(smallest.size)
		})}
	}
}

package analyze

import (
	"cmp"
	"math"
	"time"

	. "github.com/ratelog/ratelog/analyze/findings"

	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/bucket"
	"github.com/ratelog/ratelog/internal/provider"
)

// nearLimit is the share of a limit at which a minute counts as near it.
const nearLimit = 0.8

// budgets gives the findings for every metered budget.
func (p *pool) budgets() map[record.Budget]*Budget {
	list := p.metered()
	for _, b := range list {
		if p.measurable(b) {
			p.fit(b) // found here, so that the goroutines only read it
		}
	}
	found := make([]*Budget, len(list))
	inParallel(len(list), func(i int) { found[i] = p.budget(list[i]) })
	budgets := map[record.Budget]*Budget{}
	for i, b := range list {
		budgets[b] = found[i]
	}
	return budgets
}

func (p *pool) budget(b record.Budget) *Budget {
	l := &p.limits[b]
	r := &Budget{Charge: "1 per image", Algorithm: "not replayed", LimitBasis: l.basis(), LimitChanges: p.limitChanges(b), MixedLimits: l.mixed}
	if m := p.meters[b]; m != nil {
		r.Charge, r.Algorithm = m.Charging(), m.String()
	}
	if l.known() {
		r.Limit = new(l.current())
	}
	if r.LimitBasis == Inferred {
		r.LimitRange = new(l.inferredRange)
	}
	if d := p.drains[b]; d != nil {
		r.OutsideShare, r.Outside, r.OutsideWithheld = d.share, d.outside, d.withheld
	}
	if !p.measurable(b) {
		return r
	}
	if b != record.Concurrency {
		p.describeDemand(b, r)
	}
	if p.mixedAccounts() || p.chargeDisproved(b) {
		return r
	}
	idle := r.Limit == nil && p.causes.of(b) == 0
	if daily(b) && idle && p.calls.len > exactBelow {
		r.Required, r.Estimated = new(p.requiredByMinute(b)), true
		return r
	}
	s := newSearch(p.calls, p.meters[b], nil)
	if m := p.meters[b]; m.Span() == time.Minute && m.Settle == nil && !p.hasOutside() {
		s.suspects = func(limit float64) []span { return p.minutes.suspects(b, limit) }
	}
	required := s.required(p.guess(b))
	r.Required = &required
	r.Estimated = p.isSampled || r.Outside != nil || b.CountsTokens() && p.estimated != [numOrigins]int64{}
	if r.Limit != nil {
		r.Utilisation = ratio(required, *r.Limit)
	}
	if idle && (p.rule.Shared || daily(b)) {
		return r
	}
	r.Sizing = p.sizing(b, p.atTarget(s, required))
	r.Runway = p.runway(b, r)
	if r.Limit != nil {
		r.Sizing.Multiple = ratio(r.Sizing.Enough, *r.Limit)
		if r.Sizing.Enough > *r.Limit {
			r.Ask = new(r.Sizing.Enough)
		}
	}
	return r
}

func (p *pool) describeDemand(b record.Budget, r *Budget) {
	measure := measureOf(b)
	r.Minutes = p.minuteFigures(measure)
	r.Peak60s, r.PeakAt = new(round(p.minutes.peak[measure])), new(p.time(cmp.Or(p.minutes.peakAt[measure], p.first)))
	peak := *r.Peak60s
	if daily(b) {
		peak = round(p.peakDay(b))
		r.PeakDay = &peak
	}
	if r.Limit == nil {
		return
	}
	r.PeakShare = ratio(peak, *r.Limit)
	if !daily(b) {
		r.MinutesNear, r.DaysNear = p.countMinutes(func(m *minute) bool {
			return m.demand[b] >= nearLimit*float64(p.limits[b].at(m.start()+minuteNS-1))
		})
		return
	}
	for start, list := range p.minutes.days(p.dayZone(b)) {
		if total(list, measure) >= nearLimit*float64(p.limits[b].at(start+day)) {
			r.DaysNear++
		}
	}
}

// requiredByMinute sizes a daily budget from the sums of calendar minutes, which
// is within 0.2%. It serves a large pool that has no daily limit in sight.
func (p *pool) requiredByMinute(b record.Budget) int64 {
	sums := &series{store: p.store}
	defer sums.release()
	for i := range p.minutes.list {
		m := &p.minutes.list[i]
		sums.append(&call{at: m.start(), weight: float32(m.demand[measureOf(b)])})
	}
	return newSearch(sums, &provider.Meter{Shape: p.meters[b].Shape, Admit: provider.Formula{Request: 1}}, nil).required(p.guess(b))
}

// guess is a limit that is probably a little too small for the demand.
func (p *pool) guess(b record.Budget) float64 {
	peak := p.minutes.peak[measureOf(b)]
	switch {
	case b == record.Concurrency:
		return 0
	case daily(b) && p.meters[b].Algorithm == bucket.TokenBucket:
		return math.Floor(p.peakDay(b) * 0.49)
	case daily(b):
		return math.Floor(p.peakDay(b) * 0.99)
	}
	return math.Floor(peak * 0.85)
}

// demandWeight is the number of calls that the demand stands for.
func (p *pool) demandWeight() float64 { return total(p.minutes.list, record.RPM) }

// exactBelow is the number of calls up to which the limit at the target is exact.
// Beyond it, the search ends within 0.5%, once no closer value would change the ask.
const exactBelow = 200_000

// missable is how many calls may be refused with the target still met.
func (p *pool) missable() float64 { return (1-p.Target)*p.demandWeight() + 1e-6 }

// atTarget returns the limit at which the target share of calls passes.
func (p *pool) atTarget(s *search, required int64) int64 {
	refusals, b := math.Floor(p.missable()), s.rule.Budget
	if refusals == 0 {
		return required
	}
	return s.allowing(refusals, required, func(fails, passes int64) bool {
		return s.calls.len > exactBelow && passes-fails < passes/200 && p.sizing(b, fails+1).Enough == p.sizing(b, passes).Enough
	})
}

// sizing applies growth and headroom. Growth counts only if the user gives it or
// the budget's own weeks show it.
func (p *pool) sizing(b record.Budget, atTarget int64) *Sizing {
	s := &Sizing{AtTarget: atTarget, Growth: 1, GrowthBasis: "none"}
	if p.Growth != nil {
		s.Growth, s.GrowthBasis = tidy(p.Growth.factor(p.Horizon)), "given"
	} else if fit := p.fits[measureOf(b)]; fit != nil && fit.growing() {
		rate, _, _ := fit.rate()
		s.Growth, s.GrowthBasis = math.Round(100*math.Exp(rate*float64(p.Horizon)/float64(week)))/100, "measured"
	}
	unrounded := min(float64(atTarget)*s.Growth*(1+*p.Headroom), 1e17)
	s.Unrounded, s.Enough = ceil(unrounded), roundUp(unrounded)
	return s
}

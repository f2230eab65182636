package analyze

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/provider"
	"github.com/ratelog/ratelog/internal/table"
)

// A trial is one way of charging a budget, held against its readings.
type trial struct {
	follower
	// misses sums each interval's error as a share of its charge, up to a half.
	misses, intervals float64
}

func (t *trial) miss() float64 { return t.misses / max(t.intervals, 1) }

// checkCharges replaces the rule's charge for a token budget where the first of
// the headers show clearly that the provider uses another.
func (p *pool) checkCharges() {
	if len(p.terms.Changes) > 0 {
		return // the user has said how this pool is charged
	}
	for _, b := range []record.Budget{record.TPM, record.ITPM} {
		if !p.followable(b) {
			continue
		}
		trials := p.tryCharges(b)
		own := &trials[0]
		best := slices.MinFunc(trials, func(a, b trial) int { return cmp.Compare(a.misses, b.misses) })
		matches := best.intervals >= 3 && best.miss() < 0.01 || best.intervals >= 20 && best.miss() < 0.25
		if matches && best.miss() < 0.6*own.miss() && own.miss() > 0.01 {
			p.meters[b].Admit = best.formula
			p.terms.Changes = append(p.terms.Changes, fmt.Sprintf("The headers show %s charging %s, which is used in place of the rule's %s.",
				budgetName(b), best.formula, own.formula))
		}
	}
}

// tryCharges returns a trial of the rule's own formula, then of the others that providers use.
func (p *pool) tryCharges(b record.Budget) []trial {
	const mostRows, mostIntervals, firstLook = 50_000, 2000, 200
	formulas := []provider.Formula{p.meters[b].Admit, {Input: 1, CacheRead: 1}, {Input: 1}}
	if b == record.TPM {
		formulas = append(formulas, provider.Formula{Input: 1, CacheRead: 1, Output: 1}, provider.Formula{Input: 1, Output: 1},
			provider.Formula{Input: 1, CacheRead: 1, Reserve: provider.ReserveLarger}, provider.Formula{Input: 1, CacheRead: 1, Reserve: provider.ReserveAdd})
	}
	trials := make([]trial, len(formulas))
	for i, formula := range formulas {
		trials[i].follower = newFollower(p.meters[b], formula)
	}
	rows, limit := 0, cmp.Or(p.limits[b].configured, -1)
	p.scan(p.sources, func(r *table.Row) bool {
		limit = r.Count(table.Limit(b)).Or(limit)
		usable, s := true, sightingOf(r, p.embeds)
		for i := range trials {
			closed := trials[i].attempt(&s, limit, r.Cell(table.Remaining(b))-1)
			usable = usable && closed && !trials[i].interval.unknown && trials[0].interval.own > 0
		}
		for i := 0; usable && i < len(trials); i++ {
			iv := &trials[i].interval
			trials[i].misses += min(math.Abs(iv.drain)/max(iv.own, 1), 0.5)
			trials[i].intervals++
		}
		own := &trials[0]
		rows++
		return rows < mostRows && own.intervals < mostIntervals && (own.intervals < firstLook || own.miss() > 0.01)
	})
	return trials
}

func budgetName(b record.Budget) string {
	if b.Period() == 0 {
		return b.String()
	}
	return strings.ToUpper(b.String())
}

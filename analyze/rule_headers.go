package analyze

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/bucket"
	"github.com/ratelog/ratelog/internal/provider"
	"github.com/ratelog/ratelog/internal/table"
)

// A trial is one way of metering a budget, held against its readings.
type trial struct {
	follower
	// misses sums each interval's error as a share of its charge, up to a half.
	misses, intervals float64
}

func (t *trial) miss() float64 { return t.misses / max(t.intervals, 1) }

// checkHeaders replaces the rule's charge or algorithm for a per-minute budget
// where the first of the headers show clearly that the provider uses another.
func (p *pool) checkHeaders() {
	for _, b := range p.stated {
		m := p.meters[b]
		if !p.hasRemainders(b) || p.terms.SetsMeter(b) || p.try([]provider.Meter{*m}, 500)[0].miss() <= 0.02 {
			continue
		}
		variants := withAlgorithms(withCharges(*m))
		trials := p.try(variants, 2000)
		own, best := &trials[0], 0
		for i := range trials {
			// The earlier ones differ less from the rule, and keep a tie.
			if trials[i].misses < 0.9*trials[best].misses {
				best = i
			}
		}
		t := &trials[best]
		if matches := t.intervals >= 3 && t.miss() < 0.01 || t.intervals >= 20 && t.miss() < 0.25; matches && t.miss() < 0.6*own.miss() {
			p.adoptMeter("headers", variants[best])
		}
	}
}

// adoptMeter puts what some evidence shows in place of the rule's meter.
func (p *pool) adoptMeter(evidence string, shown provider.Meter) {
	m := p.meters[shown.Budget]
	change := func(what string, now, before fmt.Stringer) {
		p.terms.Changes = append(p.terms.Changes, fmt.Sprintf("The %s show how %s is %s (%s), which is used in place of the rule's (%s).",
			evidence, budgetName(m.Budget), what, now, before))
	}
	if shown.Admit != m.Admit {
		change("charged", shown.Admit, m.Admit)
	}
	if shown.Shape != m.Shape {
		change("enforced", shown.Shape, m.Shape)
	}
	*m = shown
}

// withCharges returns a meter, then the same under the other formulas that providers use.
func withCharges(m provider.Meter) []provider.Meter {
	var formulas []provider.Formula
	if m.Budget == record.TPM || m.Budget == record.ITPM {
		formulas = []provider.Formula{{Input: 1, CacheRead: 1}, {Input: 1}}
	}
	if m.Budget == record.TPM {
		formulas = append(formulas, provider.Formula{Input: 1, CacheRead: 1, Output: 1}, provider.Formula{Input: 1, Output: 1},
			provider.Formula{Input: 1, CacheRead: 1, Reserve: provider.ReserveLarger}, provider.Formula{Input: 1, CacheRead: 1, Reserve: provider.ReserveAdd})
	}
	meters := []provider.Meter{m}
	for _, m.Admit = range formulas {
		if m.Admit != meters[0].Admit {
			meters = append(meters, m)
		}
	}
	return meters
}

// withAlgorithms returns some meters, then the same under the other algorithms.
func withAlgorithms(meters []provider.Meter) []provider.Meter {
	all := slices.Clone(meters)
	for _, algorithm := range []bucket.Algorithm{bucket.TokenBucket, bucket.Sliding, bucket.Fixed} {
		for _, m := range meters {
			if m.Algorithm != algorithm {
				m.Algorithm = algorithm
				all = append(all, m)
			}
		}
	}
	return all
}

// try holds meters of one budget against up to that many of its first intervals.
func (p *pool) try(meters []provider.Meter, intervals float64) []trial {
	const mostRows = 50_000
	trials := make([]trial, len(meters))
	for i := range meters {
		trials[i].follower = newFollower(&meters[i])
	}
	b := meters[0].Budget
	rows, began, limit := 0, int64(0), cmp.Or(p.limits[b].configured, -1)
	p.scan(p.sources, func(r *table.Row) bool {
		limit = r.Count(table.Limit(b)).Or(limit)
		var s sighting
		s.read(r, p.embeds)
		usable := true
		for i := range trials {
			closed := trials[i].attempt(&s, limit, r.Cell(table.Remaining(b))-1)
			usable = usable && closed && !trials[i].interval.unknown && trials[0].interval.own > 0
		}
		for i := 0; usable && i < len(trials); i++ {
			iv := &trials[i].interval
			trials[i].misses += min(math.Abs(iv.drain)/max(iv.own, 1), 0.5)
			trials[i].intervals++
		}
		rows++
		began = cmp.Or(began, r.Time)
		// Once any window has turned over, trials that all miss will go on missing.
		hopeless := trials[0].intervals >= 40 && r.Time-began > 5*minuteNS &&
			!slices.ContainsFunc(trials, func(t trial) bool { return t.miss() < 0.3 })
		return rows < mostRows && trials[0].intervals < intervals && !hopeless
	})
	return trials
}

func budgetName(b record.Budget) string {
	if b.Period() == 0 {
		return b.String()
	}
	return strings.ToUpper(b.String())
}

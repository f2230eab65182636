package mockllm

import (
	"math"
	"slices"
	"time"
)

// The budgets.
const (
	rpm  = "rpm"
	tpm  = "tpm"
	itpm = "itpm"
	otpm = "otpm"
)

// A budget is a continuously refilled bucket or, if sliding is set, a window.
type budget struct {
	limit   float64       // per minute
	span    time.Duration // that the burst is worth
	sliding bool

	debt    float64
	at      time.Time
	entries []*entry
}

type entry struct {
	at     time.Time
	amount float64
}

func (b *budget) size() float64 { return max(b.limit*b.span.Minutes(), 1) }

func (b *budget) used(now time.Time) float64 {
	if !b.sliding {
		b.debt, b.at = max(b.debt-b.limit*now.Sub(b.at).Minutes(), 0), now
		return b.debt
	}
	b.entries = slices.DeleteFunc(b.entries, func(e *entry) bool { return now.Sub(e.at) >= b.span })
	sum := 0.0
	for _, e := range b.entries {
		sum += e.amount
	}
	return sum
}

// wait returns how long until amount fits, which is 0 if it does now.
func (b *budget) wait(now time.Time, amount float64) time.Duration {
	excess := b.used(now) + amount - b.size()
	if excess < 1e-6 {
		return 0
	}
	if !b.sliding {
		return time.Duration(math.Ceil(excess / b.limit * float64(time.Minute)))
	}
	for _, e := range b.entries {
		if excess -= e.amount; excess < 1e-6 {
			return e.at.Add(b.span).Sub(now)
		}
	}
	return b.span
}

// take charges amount, and returns a function that later changes it to final.
func (b *budget) take(now time.Time, amount float64) (settle func(final float64)) {
	b.used(now)
	e := &entry{now, amount}
	if b.debt += amount; b.sliding {
		b.entries = append(b.entries, e)
	}
	return func(final float64) {
		b.used(time.Now())
		b.debt, e.amount = b.debt+final-amount, final
	}
}

// A charge is what a request takes from a budget when it is admitted, and in the end.
type charge struct {
	budget       string
	first, final int
}

// A refusal says which budget had no room.
type refusal struct {
	budget                 string
	limit, used, requested int
	wait                   time.Duration
}

func (r *refusal) oversize() bool { return r.requested > r.limit }

// A level is what the headers say of a budget.
type level struct {
	limit, remaining int
	untilFull        time.Duration
}

func (p *Provider) budget(name string, v *vendor) *budget {
	limit := map[string]int{rpm: p.Limits.RPM, tpm: p.Limits.TPM, itpm: p.Limits.ITPM, otpm: p.Limits.OTPM}[name]
	if limit == 0 {
		return nil
	}
	if p.budgets == nil {
		p.budgets = map[string]*budget{}
	}
	b := p.budgets[name]
	if b == nil {
		b = &budget{span: time.Minute, sliding: v.sliding}
		if name == rpm && p.PerSecond {
			b.span = time.Second
		} else if name == rpm && v.requestSpan > 0 {
			b.span = v.requestSpan
		}
		p.budgets[name] = b
	}
	b.limit = float64(limit)
	return b
}

// meter charges every budget, or notes the refusal with the longest wait.
func (p *Provider) meter(c *call) {
	now := time.Now()
	charges := append(c.vendor.charges(c), charge{rpm, 1, 1})
	charges = slices.DeleteFunc(charges, func(ch charge) bool { return p.budget(ch.budget, c.vendor) == nil })
	for _, ch := range charges {
		b := p.budgets[ch.budget]
		if wait := b.wait(now, float64(ch.first)); wait > 0 && (c.refusal == nil || wait > c.refusal.wait) {
			c.refusal = &refusal{ch.budget, int(b.limit), int(b.used(now)), ch.first, wait}
		}
	}
	c.levels = map[string]level{}
	for _, ch := range charges {
		b := p.budgets[ch.budget]
		if c.refusal == nil {
			settle := b.take(now, float64(ch.first))
			c.settlements = append(c.settlements, func() { settle(float64(ch.final)) })
		} else if ch.budget == rpm && c.vendor.refusalsCount && b.wait(now, 1) == 0 {
			b.take(now, 1)
		}
		if used := b.used(now); !p.NoHeaders {
			c.levels[ch.budget] = level{int(b.limit), int(max(b.limit-used+1e-6, 0)), time.Duration(used / b.limit * float64(time.Minute))}
		}
	}
}

func (p *Provider) settle(c *call) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, settle := range c.settlements {
		settle()
	}
	c.settlements = nil
}

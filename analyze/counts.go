package analyze

import (
	"cmp"

	. "github.com/ratelog/ratelog/analyze/findings"

	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/table"
)

// counts are a pool's plain sums over its calls.
type counts struct {
	totals Totals
	// weighted is what sampling weights add to the totals, in the order of weighable.
	weighted  [7]float64
	isSampled bool
	outcomes  [record.NumOutcomes]int64
	// setAside totals the calls that are not demand.
	setAside Totals

	refusedCalls, refusedAndFailed int64
	firstRefusal, lastRefusal      int64
	waits, queued                  tally

	// The sums over served calls that have an input or an output count.
	withInput, input, cached, over25k int64
	withOutput, output                int64
	cacheWritten                      int64

	// embeds is true for embedding models, which have no output to record.
	embeds   bool
	mayQueue bool
	// estimated counts the calls by what their size rests on, and unsized those that have none.
	estimated [numOrigins]int64
	unsized   int64
	// rough counts the unserved calls that only other calls' sizes stand in for.
	rough int64
}

func (c *counts) countCall(d *draft) {
	t := Totals{
		Calls: 1, Attempts: int64(d.attempts), ThrottledAttempts: int64(d.refusals),
		InputTokens: int64(d.size.Input), OutputTokens: int64(d.size.Output), CacheReadTokens: int64(d.size.CacheRead),
	}
	if d.is(served) {
		c.countServed(d, &t)
	} else {
		t.FailedCalls = 1
	}
	c.totals.Add(t)
	c.cacheWritten += int64(d.cacheWrite)
	if d.weight != 1 {
		c.isSampled = true
		for i, n := range weighable(&t) {
			c.weighted[i] += float64(*n) * float64(d.weight-1)
		}
	}
	if d.is(paced) {
		c.queued.add(d.queuedMS)
	}
	if !d.is(refused) {
		return
	}
	c.refusedCalls++
	c.firstRefusal, c.lastRefusal = cmp.Or(c.firstRefusal, d.at), d.at
	if d.is(served) {
		c.waits.add(d.delayMS)
	} else {
		c.refusedAndFailed++
	}
}

func (c *counts) countServed(d *draft, t *Totals) {
	if d.input < 0 || d.output < 0 {
		t.CallsWithoutUsage = 1
	}
	if d.input >= 0 {
		c.withInput++
		c.input += int64(d.input)
		c.cached += int64(min(d.size.CacheRead, d.input))
		if d.input > 25_000 {
			c.over25k++
		}
	}
	if d.output >= 0 {
		c.withOutput++
		c.output += int64(d.output)
	}
}

func weighable(t *Totals) [7]*int64 {
	return [...]*int64{&t.Calls, &t.Attempts, &t.ThrottledAttempts, &t.FailedCalls, &t.InputTokens, &t.OutputTokens, &t.CacheReadTokens}
}

func (c *counts) weightedTotals() *Totals {
	if !c.isSampled {
		return nil
	}
	t := c.totals
	for i, n := range weighable(&t) {
		*n += round(c.weighted[i])
	}
	return &t
}

func (c *counts) outcomeCounts() map[record.Outcome]int64 {
	m := map[record.Outcome]int64{}
	for o, n := range c.outcomes {
		if n > 0 {
			m[record.Outcome(o)] = n
		}
	}
	return m
}

func (p *pool) cost() *float64 {
	prices := p.terms.Prices
	if prices == nil || p.withInput == 0 {
		return nil
	}
	t := p.totals
	fresh := max(t.InputTokens-t.CacheReadTokens-p.cacheWritten, 0)
	return new(tidy((float64(fresh)*prices.Input + float64(t.OutputTokens)*prices.Output +
		float64(t.CacheReadTokens)**cmp.Or(prices.CacheRead, &prices.Input) +
		float64(p.cacheWritten)**cmp.Or(prices.CacheWrite, &prices.Input)) / 1e6))
}

func (p *pool) impact() Impact {
	im := Impact{
		RefusedCalls: p.refusedCalls, RefusedShare: share(p.refusedCalls, p.totals.Calls), FailedCalls: p.refusedAndFailed,
		Waits: p.waits.waits(1), Queued: p.queued.waits(1),
	}
	if p.refusedCalls > 0 {
		im.First, im.Last = new(p.time(p.firstRefusal)), new(p.time(p.lastRefusal))
	}
	im.ThrottledMinutes, im.ThrottledDays = p.countMinutes(func(m *minute) bool { return m.refused > 0 })
	return im
}

func (p *pool) demand() Demand {
	d := Demand{
		Calls: p.totals.Calls - p.setAside.Calls, SetAside: p.setAside.Calls, MayIncludeRetries: p.retries.unsure > 0,
		MeanInput: ratio(p.input, p.withInput), MeanOutput: ratio(p.output, p.withOutput),
		Over25kShare: ratio(p.over25k, p.withInput),
	}
	if p.table.MayHave(p.sources, table.CacheRead) {
		d.CachedShare = ratio(p.cached, p.input)
	}
	for from, n := range p.estimated {
		if n > 0 {
			if d.Estimated == nil {
				d.Estimated = map[string]int64{}
			}
			d.Estimated[origin(from).String()] = n
		}
	}
	if p.measurable(record.TPM) {
		d.Tokens = p.minuteFigures(rawTokens)
	}
	d.Active = p.activeMinutes()
	return d
}

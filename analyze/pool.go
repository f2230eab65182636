package analyze

import (
	"cmp"
	"math"
	"slices"
	"strings"

	. "github.com/ratelog/ratelog/analyze/findings"

	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/provider"
	"github.com/ratelog/ratelog/internal/table"
)

// A pool is the working state of one pool's analysis. Reading it makes one pass
// over its attempts: fold joins them into calls, accept sizes each call, and
// add records it as demand. The questions are then answered from that.
type pool struct {
	*analysis
	*group
	rule *provider.Rule
	// meters are the rule's, by budget. Images have none.
	meters [record.NumMetered]*provider.Meter
	// stated lists the budgets for which rows may have a reading.
	stated []record.Budget
	limits [record.NumMetered]limitLog
	drains [record.NumMetered]*drain

	first, last int64
	duplicates  int64
	counts
	causes   causes
	retries  retryLog
	sizer    sizer
	history  historyLog
	minutes  minuteLog
	quarters quarterLog
	// calls is the demand. Once outside traffic has been found it includes that too.
	calls *series
	// late restores the order of calls that were dated back by a limiter's queue.
	late        sorter
	longestHold int64

	// exceeded marks the known limits beyond which the provider served traffic.
	exceeded [record.NumMetered]bool

	watch *watch
	// limitDiffers is set where the refusals fit a limit other than the known one.
	limitDiffers *Caveat
	sampled      *sample
	// fits holds the trends found so far, over the weeks between fitEdges.
	fits     [len(measures{})]*growthFit
	fitEdges []int64
}

// read makes the pass over a pool's attempts. watch may be nil.
func (a *analysis) read(g *group, watch *watch) *pool {
	p := &pool{analysis: a, group: g, rule: &g.terms.Rule, watch: watch, calls: &series{store: a.store}}
	p.late.into = p.add
	p.embeds = strings.Contains(g.key.Model, "embed")
	for i := range p.rule.Meters {
		p.meters[p.rule.Meters[i].Budget] = &p.rule.Meters[i]
	}
	for _, b := range record.MeteredBudgets() {
		p.limits[b].configured = g.terms.Limits[b]
		if a.table.MayHave(g.sources, table.Limit(b)) || a.table.MayHave(g.sources, table.Remaining(b)) {
			p.stated = append(p.stated, b)
		}
	}
	p.mayQueue = a.table.MayHave(g.sources, table.QueuedUS)
	p.minutes.split = p.metersSplit()
	p.checkHeaders()
	p.watchDrains()

	f := newFolder(p)
	var err error
	p.duplicates, err = a.table.Scan(a.selection(g.sources), func(rows []table.Row) error {
		p.history.talks.index.warm(rows, table.Conversation)
		for i := range rows {
			f.add(&rows[i])
		}
		a.advance(int64(len(rows)))
		return cmp.Or(a.ctx.Err(), a.store.failure())
	})
	a.store.fail(err)
	f.flush()
	p.late.release(math.MaxInt64)
	p.history.close()
	for _, b := range p.stated {
		p.limits[b].close()
	}
	if p.metersSplit() && !p.minutes.split {
		p.recount()
	}
	return p
}

// accept takes a call whose attempts have all been seen. Calls come in the
// order of their first attempts.
func (p *pool) accept(d *draft) {
	if d.resumes != 0 {
		p.resume(d)
		p.watch.accept(d, fromNothing)
		return
	}
	p.countCall(d)
	if d.setAside() {
		p.setAside.Add(Totals{Calls: 1, ThrottledAttempts: int64(d.refusals), FailedCalls: 1})
		p.watch.accept(d, fromNothing)
		return
	}
	talk := p.history.find(d)
	from := p.size(d, talk)
	if d.is(refused) {
		p.attribute(d)
	}
	p.watch.accept(d, from)
	p.retries.call(d, talk)
	charged := chargedInput(d.size, p.meters[p.inputBudget()].Standing())
	p.quarters.add(d, talk, charged)
	p.history.add(d, talk, charged)
	if !p.mayQueue {
		p.add(&d.call)
		return
	}
	start := d.at
	d.at = max(d.at-int64(d.queuedMS)*millisecond, p.minutes.newest)
	d.delayMS = clamp32(int64(d.delayMS) + (start-d.at)/millisecond)
	p.late.add(&d.call)
	p.late.release(start - p.longestHold)
}

// add records a call as demand. Calls come in order of time.
func (p *pool) add(c *call) {
	p.calls.append(c)
	p.minutes.add(c, &p.meters)
}

func (p *pool) release() {
	p.calls.release()
	if p.sampled != nil {
		p.sampled.release()
	}
}

// metered lists the budgets that the rule always meters, and those that a limit
// or a refusal shows.
func (p *pool) metered() []record.Budget {
	var list []record.Budget
	for _, b := range record.MeteredBudgets() {
		if m := p.meters[b]; m != nil && !m.Optional || p.limits[b].any() || p.causes.of(b) > 0 {
			list = append(list, b)
		}
	}
	return list
}

// metersSplit reports whether input or output is metered apart, as far as is known yet.
func (p *pool) metersSplit() bool {
	return slices.ContainsFunc(slices.Concat(p.metered(), p.stated), func(b record.Budget) bool { return b == record.ITPM || b == record.OTPM })
}

// measurable reports whether the calls' charges to a budget are known or estimated.
func (p *pool) measurable(b record.Budget) bool {
	switch {
	case p.meters[b] == nil || p.calls.len == 0:
		return false
	case b == record.OTPM:
		return p.withOutput > 0
	}
	return !b.CountsTokens() || p.unsized == 0
}

// enforceable lists the budgets that a replay can hold the calls to.
func (p *pool) enforceable() []record.Budget {
	return slices.DeleteFunc(p.metered(), func(b record.Budget) bool { return !p.measurable(b) || !p.limits[b].known() })
}

// inputBudget is the per-minute budget that input tokens draw on.
func (p *pool) inputBudget() record.Budget {
	if p.meters[record.TPM].Optional && !p.meters[record.ITPM].Optional {
		return record.ITPM
	}
	return record.TPM
}

// chargedInput is the part of a call's input that the weights charge.
func chargedInput(s provider.Size, weights *provider.Formula) float64 {
	cached := min(s.CacheRead, s.Input)
	return weights.Input*float64(s.Input-cached) + weights.CacheRead*float64(cached)
}

func (p *pool) ruleUsed() RuleUsed {
	return RuleUsed{
		Name: p.rule.Name, Title: provider.Lookup(p.Provider).Title, AsOf: p.rule.AsOf, Source: p.rule.Source,
		Assumed: p.rule.Assumed, Changes: p.terms.Changes,
	}
}

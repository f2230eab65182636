package analyze

import (
	"cmp"
	"context"
	"slices"

	. "github.com/ratelog/ratelog/analyze/findings"
	"github.com/ratelog/ratelog/ingest"

	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/table"
)

// chartedPools is how many pools, worst first, keep their long series.
const chartedPools = 50

// Run analyses every pool of a table.
func Run(ctx context.Context, log *ingest.Log, opt Options) (*Result, error) {
	t := (*table.Table)(log)
	a := newAnalysis(ctx, t, opt)
	defer a.store.Close()
	r := &Result{
		SchemaVersion: SchemaVersion,
		Settings:      Settings{Target: a.Target, Headroom: *a.Headroom, HorizonDays: float64(a.Horizon) / float64(day)},
	}
	var err error
	r.Period, r.Coverage, err = a.eachPool(func(p *pool) {
		found := p.findings()
		a.mu.Lock()
		defer a.mu.Unlock()
		r.Pools = append(r.Pools, found)
		r.Totals.Add(found.Totals)
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(r.Pools, func(a, b Pool) int {
		return cmp.Or(cmp.Compare(b.Impact.FailedCalls, a.Impact.FailedCalls), cmp.Compare(b.Impact.RefusedCalls, a.Impact.RefusedCalls),
			cmp.Compare(rank(a.Quiet), rank(b.Quiet)), cmp.Compare(b.Totals.Calls, a.Totals.Calls), cmp.Compare(a.Name, b.Name))
	})
	for i := chartedPools; i < len(r.Pools); i++ {
		p := &r.Pools[i]
		p.Charts, p.Trend.Days, p.History.Turns, p.History.Heaviest = nil, nil, nil, nil
	}
	return r, nil
}

// diagnose settles the pool's rule, demand and limits from the evidence, and names the binding budget.
func (p *pool) diagnose() Binding {
	p.joinTwins()
	p.findOutside()
	p.checkRefusals()
	return p.binding()
}

func (p *pool) findings() Pool {
	r := Pool{
		PoolID: p.PoolID, Totals: p.totals, WeightedTotals: p.weightedTotals(), Outcomes: p.outcomeCounts(), Cost: p.cost(),
		Impact: p.impact(), Demand: p.demand(), Retries: p.retryHealth(), Examples: p.examples(),
	}
	r.Binding = p.diagnose()
	r.Rule = p.ruleUsed()
	if p.causes.oversize.Calls > 0 {
		r.Oversize = new(p.causes.oversize)
	}
	r.Trend = p.trend(p.trendBudget(r.Binding.Budget))
	steps := []func(){
		func() { r.Budgets = p.budgets() },
		func() {
			r.Who, r.History, r.Charts = p.who(r.Binding.Budget), p.historyFindings(), p.charts(r.Trend.Budget)
		},
	}
	inParallel(len(steps), func(i int) { steps[i]() })
	p.compare(&r.Binding, r.Budgets)
	if r.Advice = p.advice(r.Binding, r.Budgets); r.Advice != AdviceAsk {
		for _, b := range r.Budgets {
			b.Ask = nil // it rested on a limit that the log disputes
		}
	}
	r.Incidents = p.incidents(r.Binding.Budget, r.Binding.Budget != record.UnknownBudget && r.Advice != AdviceUnexplained && r.Binding.BelowLimit != "unexplained")
	r.IncidentCount = len(r.Incidents)
	r.Incidents = slices.Clone(r.Incidents[:min(len(r.Incidents), mostIncidents)])
	r.WhatIf = p.whatIf(&r)
	r.Caveats = p.findCaveats()
	r.Quiet = r.Advice != AdviceAsk && r.Advice != AdviceMixedAccounts && r.Advice != AdviceUnsized && p.queued.n == 0 && !slices.ContainsFunc(
		[]record.Outcome{record.Throttled, record.Oversize, record.Ramp, record.Gateway, record.Billing, record.Overloaded},
		func(o record.Outcome) bool { return p.outcomes[o] > 0 })
	return r
}

package analyze

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/ratelog/ratelog/analyze/findings"
	"github.com/ratelog/ratelog/analyze/internal/attempts"
	"github.com/ratelog/ratelog/analyze/internal/calls"
	"github.com/ratelog/ratelog/analyze/internal/capacity"
	"github.com/ratelog/ratelog/analyze/internal/demand"
	"github.com/ratelog/ratelog/analyze/internal/headers"
	"github.com/ratelog/ratelog/analyze/internal/metering"
	"github.com/ratelog/ratelog/analyze/internal/stats"
	"github.com/ratelog/ratelog/analyze/internal/timeline"
	"github.com/ratelog/ratelog/analyze/internal/trend"
	"github.com/ratelog/ratelog/ingest"
	"github.com/ratelog/ratelog/instrument/quota"
	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/parallel"
	"github.com/ratelog/ratelog/internal/provider"
	"github.com/ratelog/ratelog/internal/table"
)

// A Result is everything that a report says.
type Result = findings.Result

const (
	// chartedPools is how many pools, worst first, keep their long series.
	chartedPools = 50
	// mostIncidents is how many of a pool's incidents are listed, and chartedIncidents how many are charted.
	mostIncidents, chartedIncidents = 10, 3
)

// Run analyses every pool of a log.
func Run(ctx context.Context, log *ingest.Log, opt Options) (*Result, error) {
	if err := checkScenario(&opt.Scenario, false); err != nil {
		return nil, err
	}
	a := newAnalysis(ctx, log, opt)
	defer a.close()
	var worst worstPools
	pools, read, err := eachPool(a, func(m *metered) *findings.Pool { return worst.admit(new(a.examine(m))) })
	if err != nil {
		return nil, err
	}
	r := &Result{
		SchemaVersion: findings.SchemaVersion, Period: read.period(a), Coverage: read.coverage(a), Pools: make([]findings.Pool, len(pools)),
		Settings: a.settings(), Scenario: a.scenario(),
	}
	slices.SortFunc(pools, worstFirst)
	for i, p := range pools {
		noteSilence(p, &r.Coverage)
		r.Pools[i] = *p
		r.Totals.Add(p.Totals)
	}
	r.Monthly = findings.SumMonthly(r.Pools, func(p *findings.Pool) *findings.Monthly { return p.Monthly })
	r.Coverage.Caveats = append(r.Coverage.Caveats, a.priceCaveats(r.Monthly)...)
	return r, nil
}

func (a *analysis) settings() findings.Settings {
	s := findings.Settings{Target: a.Target, Headroom: *a.Headroom, HorizonDays: stats.Hundredths(float64(a.Horizon) / float64(timeline.Day))}
	if !a.HorizonDate.IsZero() {
		s.HorizonDate = new(a.HorizonDate.In(a.Zone))
	}
	return s
}

// worstPools are the chartedPools worst so far. It is safe for concurrent use.
type worstPools struct {
	mu    sync.Mutex
	pools []*findings.Pool
}

// admit takes a pool, and returns it. Whichever that leaves out of the worst loses its long series at once, to save their memory.
func (w *worstPools) admit(p *findings.Pool) *findings.Pool {
	w.mu.Lock()
	defer w.mu.Unlock()
	place, _ := slices.BinarySearchFunc(w.pools, p, worstFirst)
	w.pools = slices.Insert(w.pools, place, p)
	if len(w.pools) > chartedPools {
		out := w.pools[chartedPools]
		out.Charts, out.Trend.Days, out.History.Turns, out.History.Heaviest = nil, nil, nil, nil
		for i := range out.Incidents {
			out.Incidents[i].Chart = nil
		}
		w.pools = w.pools[:chartedPools]
	}
	return p
}

// A metered is a pool after the stages that every question begins with.
type metered struct {
	*pool
	logged *calls.Calls
	// sample is the part of the calls that is read where a question takes many passes.
	sample *calls.Sample
	model  *metering.Model
	audit  attempts.Audit
}

// meter takes a pool from its attempts to its calls and their model. It returns nil if
// the pool has no attempt and no guest, or the analysis has failed; otherwise the calls are to be
// released. watched is as calls.Watch.Attempt.
func (a *analysis) meter(p *pool, watched int64) *metered {
	reader, linker := headers.NewReader(p.attempts, p.terms, a.bulk), calls.NewLinker(p.attempts, &p.terms, a.bulk, watched)
	p.attempts.Feed(a.ctx, reader.HasHeaders() && a.leavesCoresIdle(p), reader.Add, linker.Add)
	stated, links := reader.Finish(a.ctx), linker.Finish()
	defer links.Release()
	for settled := links.Audit.Grain() > 0; links.Attempts > 0 && a.err() == nil; settled = true {
		logged := calls.Size(a.ctx, p.attempts, links, stated, a.bulk, a.advance)
		sample := logged.Sample(a.sampleCalls(p))
		model, shown := metering.Fit(metering.Evidence{Logged: logged, Sample: sample, Scratch: a.scratch}, settled)
		stated.ReleaseDrains()
		if model != nil && a.err() == nil {
			return &metered{p, logged, sample, model, links.Audit}
		}
		// The refusals show another rule, and sizes and causes follow from the rule.
		logged.Release()
		if shown != nil {
			stated = headers.ReadUnder(a.ctx, p.attempts, *shown, a.bulk)
		}
	}
	if p.guests == nil || a.err() != nil {
		return nil
	}
	none := calls.None(p.attempts, stated, a.period, a.bulk)
	model, _ := metering.Fit(metering.Evidence{Logged: none, Sample: &calls.Sample{}, Scratch: a.scratch}, true)
	return &metered{p, none, &calls.Sample{}, model, links.Audit}
}

// A sized is a metered pool after the stages up to its trend. It is to be released.
type sized struct {
	*capacity.Sizer
	// doubts are the reasons to size nothing, to take that demand for a floor, or to doubt that nothing was refused.
	doubts caveats
}

func (s sized) release() {
	s.Restored.Release()
	if s.Planned != nil {
		s.Planned.Release()
	}
}

// size takes a metered pool through those stages, and applies the scenario. everyCall is as for restore.
func (a *analysis) size(m *metered, everyCall bool) sized {
	changed := a.changes(m)
	s := a.sizeToday(m, everyCall || changed)
	if changed && !s.Unsound {
		a.plan(m, &s)
	}
	return s
}

// sizeToday is size without the scenario.
func (a *analysis) sizeToday(m *metered, everyCall bool) sized {
	s := &capacity.Sizer{Goal: a.goal(), Period: a.period, Logged: m.logged, Model: m.model, Scratch: a.scratch}
	s.AsLogged = demand.Of(m.logged, m.model)
	s.Restored = a.restore(m, s.AsLogged, everyCall)
	if s.Restored.Clients.HidesRetries() {
		s.Model = m.model.WithHiddenWaits()
		s.AsLogged, s.Restored = s.AsLogged.Beside(s.Model), s.Restored.Beside(s.Model)
	}
	doubts := a.unsound(m)
	s.Unsound = doubts != nil
	if !s.Unsound {
		s.LeftOut = a.leftOut(m, s.Restored)
	}
	ordinary := s.Restored.LeavingOut(s.LeftOut)
	s.Trend = trend.Of(&trend.Input{Logged: m.logged, Model: s.Model, Period: a.period, Wanted: ordinary, Earlier: a.earlierTrend(m.PoolID)})
	s.Outlook = s.Trend
	if !s.Unsound {
		doubts = m.heldBack(ordinary)
		s.Floor = doubts != nil
	}
	return sized{s, append(doubts, a.hidesRefusals(m)...)}
}

// examine takes a metered pool through the later stages.
func (a *analysis) examine(m *metered) findings.Pool {
	if m.Tier == provider.Batch {
		return a.count(m)
	}
	spilled := a.noteSpillover(m)
	sizer := a.size(m, false)
	defer sizer.release()
	a.shareDailyCap(m, sizer.Sizer, false)
	logged, model := m.logged, sizer.Model

	var r findings.Pool
	var needs *capacity.Needs
	parallel.Do(
		func() { needs = sizer.Needs() },
		func() {
			r = logged.Describe(a.period)
			r.Who, r.History, r.Charts = demand.Who(logged, model, a.period), trend.History(logged, model), sizer.Trend.Charts(logged, model, a.period)
		},
	)
	r.Budgets, r.Binding, r.Advice, r.WhatIf = needs.Budgets, needs.Binding, needs.Advice, sizer.WhatIf(needs, m.sample, r.Who)
	incidents := demand.Incidents(logged, model, a.period, needs.Explained())
	r.Incidents, r.IncidentCount = slices.Clone(incidents[:min(len(incidents), mostIncidents)]), len(incidents)
	accountant := demand.Accountant{Logged: logged, Model: model, Period: a.period}
	for i := range r.Incidents {
		r.Incidents[i].Who = accountant.Who(&r.Incidents[i])
		if i < chartedIncidents {
			r.Incidents[i].Chart = accountant.Chart(&r.Incidents[i])
		}
	}
	r.Silences = a.poolSilences(m)
	r.PoolID, r.Rule, r.Trend, r.Reactions = m.PoolID, m.ruleUsed(), sizer.Trend.Trend, a.reactions(sizer.Sizer)
	if grain := m.audit.Grain(); grain > 0 {
		forgetTiming(&r, grain)
	}
	r.Impact.SpilledCalls, r.Grant = spilled, sizer.Grant(&r)
	a.describeWanted(m, sizer.Sizer, &r)
	r.Cost, r.Monthly = a.cost(m, sizer.Sizer, r.WhatIf)
	r.Caveats, r.Quiet = m.caveats(slices.Concat(sizer.doubts, a.planCaveats(sizer.Sizer, &r), a.poolCaveats(m)), hasAmpleRoom(&r)), isQuiet(&r)
	return r
}

// count gives the findings of batch results, which no per-minute limit applies to.
func (a *analysis) count(m *metered) findings.Pool {
	r := m.logged.Describe(a.period)
	r.PoolID, r.Rule, r.Advice, r.Quiet, r.Grant = m.PoolID, m.ruleUsed(), findings.AdviceNoIncrease, true, quota.Grant{Kind: quota.NoGrant}
	r.Binding, r.Budgets = findings.Binding{Budget: record.NoBudget, Basis: findings.Stated}, map[record.Budget]*findings.Budget{}
	r.Demand.Tokens, r.Demand.Active, r.History = nil, nil, trend.History(m.logged, m.model)
	r.Trend = findings.Trend{Budget: record.RPM, Withheld: "A batch's results are dated when the job ran, not when they were wanted."}
	s := &capacity.Sizer{Logged: m.logged, AsLogged: demand.Of(m.logged, m.model)}
	if a.changes(m) {
		s.Planned = new(a.planned(m, s.AsLogged))
		defer s.Planned.Release()
	}
	r.Cost, r.Monthly = a.cost(m, s, nil)
	return r
}

// noteSpillover returns how many calls provisioned capacity passed on. Those show that it ran out, though none was refused.
func (a *analysis) noteSpillover(m *metered) (spilled int64) {
	sources := slices.DeleteFunc(slices.Clone(m.sources), func(id table.SourceID) bool { return a.table.Source(id).Tier != provider.Spillover })
	for chunk := range a.table.Select(sources, a.since, a.until).Chunks() {
		spilled += int64(chunk.Len())
	}
	if spilled > 0 && m.model.Binding.Budget == record.NoBudget {
		m.model.Binding = findings.Binding{Budget: record.TPM, Basis: findings.Stated, Share: 1, Sample: spilled}
	}
	return spilled
}

// isQuiet reports whether a pool had no refusal of any kind, and needs nothing.
func isQuiet(p *findings.Pool) bool {
	refusals := []record.Outcome{record.Throttled, record.Oversize, record.Ramp, record.Gateway, record.Billing, record.Overloaded}
	needsSomething := []findings.Advice{findings.AdviceAsk, findings.AdviceMixedAccounts, findings.AdviceUnsized, findings.AdviceHeldBack, findings.AdviceWithheld}
	return !slices.Contains(needsSomething, p.Advice) && p.Impact.Queued.Calls+p.Impact.SpilledCalls == 0 &&
		(p.Scenario == nil || p.Advice == findings.AdviceNoIncrease && p.Scenario.MovedIn == 0) &&
		!slices.ContainsFunc(refusals, func(o record.Outcome) bool { return p.Outcomes[o] > 0 })
}

func worstFirst(a, b *findings.Pool) int {
	isBatch := func(p *findings.Pool) int { return stats.OneIf(p.Tier == provider.Batch) }
	return cmp.Or(isBatch(a)-isBatch(b), cmp.Compare(b.Harm(), a.Harm()),
		stats.OneIf(a.Quiet)-stats.OneIf(b.Quiet), cmp.Compare(b.Totals.Calls, a.Totals.Calls), cmp.Compare(a.Name, b.Name))
}

func (m *metered) ruleUsed() findings.RuleUsed {
	rule := m.model.Rule
	return findings.RuleUsed{
		Name: rule.Name, Title: provider.Lookup(m.Provider).Title, AsOf: rule.AsOf, Source: rule.Source,
		Assumed: rule.Assumed, Changes: m.logged.Terms.Changes,
	}
}

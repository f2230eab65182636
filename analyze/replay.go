package analyze

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/ratelog/ratelog/analyze/findings"
	"github.com/ratelog/ratelog/analyze/internal/capacity"
	"github.com/ratelog/ratelog/analyze/internal/clients"
	"github.com/ratelog/ratelog/analyze/internal/replay"
	"github.com/ratelog/ratelog/analyze/internal/stats"
	"github.com/ratelog/ratelog/ingest"
	"github.com/ratelog/ratelog/instrument/quota"
	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/backoff"
	"github.com/ratelog/ratelog/internal/parallel"
	"github.com/ratelog/ratelog/internal/provider"
	"github.com/ratelog/ratelog/internal/remedy"
)

// Replay sends every pool's demand through its provider's rule again, in the options' scenario and under some conditions.
func Replay(ctx context.Context, log *ingest.Log, opt Options, c Conditions) (*findings.ReplayResult, error) {
	if err := cmp.Or(c.check(), checkScenario(&opt.Scenario, true)); err != nil {
		return nil, err
	}
	a := newAnalysis(ctx, log, opt)
	defer a.close()
	pools, read, err := eachPool(a, func(m *metered) replayedPool { return a.replay(m, &c) })
	if err != nil {
		return nil, err
	}
	r := &findings.ReplayResult{
		SchemaVersion: findings.SchemaVersion, Period: read.period(a), Coverage: read.coverage(a),
		Scenario: c.describe(&a.Scenario), LeftOut: leftOutServices(&a.Scenario), Traffic: a.scenario(),
	}
	var waits stats.Tally
	for _, p := range pools {
		if p.outcome == nil {
			r.Skipped = append(r.Skipped, findings.Name(p.Name))
			continue
		}
		r.Pools = append(r.Pools, p.ReplayPool)
		r.Totals.Add(p.Totals)
		waits.Merge(&p.outcome.Waits)
	}
	if len(r.Pools) == 0 {
		return nil, errors.New("no pool has a limit that its calls can be replayed against; give one with --limit, such as --limit tpm=450k,rpm=500 (a token limit needs token counts in the log)")
	}
	r.Monthly = findings.SumMonthly(pools, func(p *replayedPool) *findings.Monthly { return p.Monthly })
	r.Coverage.Caveats = append(r.Coverage.Caveats, a.priceCaveats(r.Monthly)...)
	r.Waits = waits.Waits()
	slices.Sort(r.Skipped)
	slices.SortFunc(r.Pools, func(a, b findings.ReplayPool) int {
		return cmp.Or(cmp.Compare(b.Recorded.ThrottledAttempts, a.Recorded.ThrottledAttempts), cmp.Compare(b.Totals.Calls, a.Totals.Calls), cmp.Compare(a.Name, b.Name))
	})
	return r, nil
}

// A replayedPool is one pool under a scenario. Its outcome is nil if it has no limit.
type replayedPool struct {
	findings.ReplayPool
	outcome *replay.Outcome
}

func (a *analysis) replay(m *metered, c *Conditions) (r replayedPool) {
	logged := m.logged
	r.ReplayPool = findings.ReplayPool{PoolID: m.PoolID, Rule: m.ruleUsed(), Recorded: logged.Totals, Limits: map[record.Budget]int64{}}
	if m.Tier == provider.Batch {
		r.Monthly = a.count(m).Monthly
		return r
	}
	setup := replay.Setup{Provider: replay.ProviderOf(logged, m.model, replay.Changes{Limits: c.Limits, Window: c.Window}), Detailed: true}
	if len(setup.Gauges) == 0 && a.pricesOf(m.pool) == nil {
		return r
	}
	sizer := a.size(m, true)
	defer sizer.release()
	_, r.Monthly = a.cost(m, sizer.Sizer, nil)
	if len(setup.Gauges) == 0 {
		return r
	}
	var meters []*provider.Meter
	for _, g := range setup.Gauges {
		r.Limits[g.Budget], meters = cmp.Or(c.Limits[g.Budget], m.model.Limits[g.Budget].Latest()), append(meters, g.Rule)
	}
	a.shareDailyCap(m, sizer.Sizer, c.Limits[record.TPD] > 0)
	wanted := *cmp.Or(sizer.Planned, &sizer.Restored)
	if sizer.Planned == nil && a.changes(m) { // nothing is sized from such a log, but it can be replayed
		wanted = a.planned(m, wanted)
		defer wanted.Release()
	}
	setup.Clients = a.clients(m, c, wanted.Clients)
	parallel.Do(
		func() { r.outcome = replay.Run(wanted.Calls.All(), setup) },
		func() { r.Calibration = m.calibrate(sizer.Sizer, c.Limits) },
	)
	o := r.outcome
	r.Retry, r.Totals, r.OversizeCalls, r.Causes, r.Waves = retryName(setup.Retry), o.Totals(), stats.Round(o.NeverFit), o.Causes(), o.Waves()
	r.Effect, r.RetryAsLogged = o.Effect(max(r.Totals.Calls, 1)), setup.Retry.ByService
	r.ChangedCalls, r.ChangedShare = stats.Round(o.Changed), stats.Share(o.Changed, float64(logged.Len()))
	if !sizer.Unsound {
		r.Needs = sizer.Scenario(wanted, float64(r.Totals.Calls)+o.Unsent, meters, setup.Clients)
		r.NeedsWaitMS = capacity.AllowedWait(setup.Clients).Milliseconds()
	}
	sized := r.asSized()
	r.Grant = sizer.Grant(sized)
	a.describeWanted(m, sizer.Sizer, sized)
	r.Reactions, r.Caveats = a.reactions(sizer.Sizer), m.caveats(slices.Concat(sizer.doubts, a.planCaveats(sizer.Sizer, sized), a.poolCaveats(m)), false)
	r.Totals.Add(findings.Totals{Calls: logged.SetAside.Calls, Attempts: logged.SetAside.Calls, FailedCalls: logged.SetAside.FailedCalls})
	return r
}

// asSized returns the pool as a report would have it, if the limits that were tried were its own.
func (r *replayedPool) asSized() *findings.Pool {
	p := &findings.Pool{PoolID: r.PoolID, Advice: findings.AdviceNoIncrease, Budgets: map[record.Budget]*findings.Budget{}}
	for b, need := range r.Needs {
		p.Budgets[b] = &findings.Budget{Limit: new(r.Limits[b]), Sizing: need}
		if need.Enough > r.Limits[b] {
			p.Advice, p.Budgets[b].Ask = findings.AdviceAsk, new(need.Enough)
		}
	}
	return p
}

// calibrate replays a log that the limits hindered, unchanged. If the log gives no limit,
// those being tried stand in; but a poor match may only mean that they are new.
func (m *metered) calibrate(sizer *capacity.Sizer, tried quota.Limits) *findings.Calibration {
	if !sizer.Restored.Clients.Changed() || m.logged.Sampled {
		return nil
	}
	ownLimits := len(m.model.Enforced) > 0
	if ownLimits {
		tried = nil
	}
	wanted, release := sizer.Sampled(m.sample)
	defer release()
	unchanged := replay.Setup{
		Provider: replay.ProviderOf(m.logged, m.model, replay.Changes{Limits: tried}), Clients: replay.AsLogged(m.logged, wanted.Clients), Detailed: true,
	}
	if c := replay.Run(wanted.Calls.All(), unchanged).Calibration(&wanted.Clients.Harm); c != nil && (c.Reliable || ownLimits) {
		return c
	}
	return nil
}

func (a *analysis) clients(m *metered, c *Conditions, habits *clients.Account) replay.Clients {
	clients := replay.AsLogged(m.logged, habits)
	clients.Seed = a.Seed
	switch c.Retry {
	case "none":
		clients.Retry = replay.Retry{}
	case "sdk":
		clients.Retry = replay.AsSDK(m.logged)
	case "backoff":
		clients.Retry = replay.WithBackoff(m.logged, c.maxWait())
	}
	for _, fix := range a.Scenario.Fixes {
		clients = clients.Under(remedy.Of(fix.Kind), m.logged, c.maxWait())
	}
	if c.NoJitter {
		clients.Retry.Jitter = backoff.NoJitter
	}
	clients.Retry.Hinted = clients.Retry.Hinted && !c.NoRetryAfter
	return clients
}

// retryName returns the policy that some retries are nearest to.
func retryName(r replay.Retry) string {
	switch {
	case r.Retries == 0:
		return "none"
	case r.Hopeless:
		return "sdk"
	}
	return "backoff"
}

package analyze

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	. "github.com/ratelog/ratelog/analyze/findings"
	"github.com/ratelog/ratelog/ingest"

	"github.com/ratelog/ratelog/instrument/quota"
	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/backoff"
	"github.com/ratelog/ratelog/internal/table"
)

// A Scenario is the changes to try in a replay. The zero value changes nothing.
type Scenario struct {
	// Limits replace those of the log and the config.
	Limits quota.Limits
	// Scale multiplies the traffic.
	Scale float64
	// Retry is "none", "sdk" or "backoff". Empty imitates the log's own retries.
	Retry string
	// NoJitter makes backoff plain, and NoRetryAfter makes clients ignore the provider's hint.
	NoJitter, NoRetryAfter bool
	// Pace puts a limiter in front of the provider, which holds a call for up to MaxWait.
	Pace    bool
	MaxWait time.Duration
	// HistoryCap and MaxTokens are in tokens.
	HistoryCap, MaxTokens int64
	Cache                 bool
	// Without leaves out these services.
	Without []string
	Seed    uint64
}

// Replay sends every pool's recorded demand through its provider's rule again, under a scenario.
func Replay(ctx context.Context, log *ingest.Log, opt Options, s Scenario) (*ReplayResult, error) {
	t := (*table.Table)(log)
	a := newAnalysis(ctx, t, opt)
	defer a.store.Close()
	r := &ReplayResult{SchemaVersion: SchemaVersion, Scenario: s.describe(), LeftOut: s.Without}
	var waits tally
	var changed int64
	var err error
	r.Period, r.Coverage, err = a.eachPool(func(p *pool) {
		found, sim := p.replay(s)
		a.mu.Lock()
		defer a.mu.Unlock()
		if sim == nil {
			r.Skipped = append(r.Skipped, p.Name)
			return
		}
		r.Pools = append(r.Pools, found)
		r.Totals.Add(found.Totals)
		waits.merge(&sim.waits)
		changed += sim.changed
	})
	switch {
	case err != nil:
		return nil, err
	case len(r.Pools) == 0:
		return nil, errors.New("no pool has a limit that its calls can be replayed against; give one with --limit, such as --limit tpm=450k,rpm=500 (a token limit needs token counts in the log)")
	case len(s.Without) > 0 && changed == 0:
		return nil, fmt.Errorf("no replayed call comes from the service %q; \"ratelog report\" lists the services", s.Without[0])
	}
	r.Waits = waits.waits(1)
	slices.Sort(r.Skipped)
	slices.SortFunc(r.Pools, func(a, b ReplayPool) int {
		return cmp.Or(cmp.Compare(b.Recorded.ThrottledAttempts, a.Recorded.ThrottledAttempts), cmp.Compare(b.Totals.Calls, a.Totals.Calls), cmp.Compare(a.Name, b.Name))
	})
	return r, nil
}

// replay returns no simulation for a pool that has no limit.
func (p *pool) replay(s Scenario) (ReplayPool, *simulation) {
	p.diagnose()
	r := ReplayPool{PoolID: p.PoolID, Rule: p.ruleUsed(), Recorded: p.totals, Limits: map[record.Budget]int64{}, Caveats: p.findCaveats()}
	for _, b := range record.MeteredBudgets() {
		if limit := cmp.Or(s.Limits[b], p.limits[b].current()); limit >= 0 && p.measurable(b) {
			r.Limits[b] = limit
		}
	}
	if len(r.Limits) == 0 {
		return r, nil
	}
	with := p.setup(s)
	var sim *simulation
	steps := []func(){func() { sim = p.simulate(p.calls, with) }, func() { r.Calibration = p.calibrate(s.Limits) }}
	inParallel(len(steps), func(i int) { steps[i]() })

	r.Retry = s.Retry
	if r.Retry == "" {
		if r.Retry = "sdk"; with.retry.policy.Retries == 0 {
			r.Retry = "none"
		}
	}
	r.Totals, r.Effect, r.OversizeCalls = sim.totals, sim.effect(1, max(sim.totals.Calls, 1)), sim.neverFits
	r.ChangedCalls, r.ChangedShare = sim.changed, share(sim.changed, p.totals.Calls-p.setAside.Calls)
	r.Totals.Add(Totals{Calls: p.setAside.Calls, Attempts: p.setAside.Calls, FailedCalls: p.setAside.FailedCalls})
	for b, n := range sim.causes {
		if n > 0 {
			if r.Causes == nil {
				r.Causes = map[record.Budget]int64{}
			}
			r.Causes[record.Budget(b)] = n
		}
	}
	for _, w := range sim.waves {
		r.Waves = append(r.Waves, w.Wave)
	}
	return r, sim
}

// calibrate replays a log that has refusals, unchanged. If the log gives no limit,
// those being tried stand in; but a poor match may only mean that they are new.
func (p *pool) calibrate(tried quota.Limits) *Calibration {
	if p.refusedCalls == 0 || p.isSampled {
		return nil
	}
	s, unchanged := p.sample(), setup{retry: p.recordedRetry()}
	if len(p.enforceable()) == 0 {
		unchanged.limits = tried
	}
	if c := p.simulate(s.calls, unchanged).calibration(s.scale); c != nil && (c.Reliable || unchanged.limits == nil) {
		return c
	}
	return nil
}

func (p *pool) setup(s Scenario) setup {
	with := setup{limits: s.Limits, scale: s.Scale, seed: s.Seed}
	switch s.Retry {
	case "":
		with.retry = p.recordedRetry()
	case "sdk":
		with.retry = retrying{policy: backoff.SDK(), hinted: p.sendsRetryAfter(), hopeless: true}
	case "backoff":
		with.retry = retrying{policy: backoff.Default(), hinted: p.sendsRetryAfter()}
		with.retry.policy.Deadline = cmp.Or(s.MaxWait, with.retry.policy.Deadline)
	}
	if s.NoJitter {
		with.retry.policy.Jitter = backoff.NoJitter
	}
	with.retry.hinted = with.retry.hinted && !s.NoRetryAfter
	if s.Pace {
		with.maxWait = cmp.Or(s.MaxWait, defaultMaxWait)
	}
	var edits []edit
	if len(s.Without) > 0 {
		edits = append(edits, p.without(s.Without...))
	}
	if s.HistoryCap > 0 {
		edits = append(edits, capHistory(clamp32(s.HistoryCap)))
	}
	if s.Cache {
		edits = append(edits, cachePrefix)
	}
	if s.MaxTokens > 0 {
		edits = append(edits, capOutput(clamp32(s.MaxTokens)))
	}
	with.edit = chain(edits)
	return with
}

// describe lists the changes in words, with no service's name.
func (s Scenario) describe() []string {
	list := []string{}
	add := func(applies bool, text string) {
		if applies {
			list = append(list, text)
		}
	}
	for _, b := range record.MeteredBudgets() {
		add(s.Limits[b] > 0, fmt.Sprintf("a limit of %s %s", grouped(s.Limits[b]), budgetName(b)))
	}
	add(s.Scale > 0 && s.Scale != 1, fmt.Sprintf("%g times the traffic", s.Scale))
	add(s.Retry == "none", "no retries")
	add(s.Retry == "sdk", "the SDK's retries")
	add(s.Retry == "backoff" && s.NoJitter, "plain backoff")
	add(s.Retry == "backoff" && !s.NoJitter, "backoff with full jitter")
	add(s.NoRetryAfter, "Retry-After ignored")
	add(s.Pace, fmt.Sprintf("a client-side limiter that waits up to %g s", cmp.Or(s.MaxWait, defaultMaxWait).Seconds()))
	add(s.HistoryCap > 0, fmt.Sprintf("history trimmed to an input of %s tokens", grouped(s.HistoryCap)))
	add(s.Cache, "prefix caching")
	add(s.MaxTokens > 0, "max_tokens of "+grouped(s.MaxTokens))
	return list
}

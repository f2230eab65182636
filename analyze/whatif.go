package analyze

import (
	"cmp"
	"slices"
	"time"

	. "github.com/ratelog/ratelog/analyze/findings"

	"github.com/ratelog/ratelog/instrument/quota"
	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/backoff"
	"github.com/ratelog/ratelog/internal/provider"
	"github.com/ratelog/ratelog/internal/table"
)

// A trialRemedy is a remedy and how to simulate it.
type trialRemedy struct {
	Remedy
	setup
	// harm weighs a changed call against a failed one, for ranking.
	harm float64
}

// defaultMaxWait is how long the limiter holds a call before failing it.
const defaultMaxWait = time.Minute

// whatIf replays a pool that has refusals or an ask, unchanged and under each remedy.
func (p *pool) whatIf(r *Pool) *WhatIf {
	if len(p.enforceable()) == 0 || p.isSampled || p.mixedAccounts() || r.Advice == AdviceUnsized || p.refusedCalls == 0 && r.Advice != AdviceAsk {
		return nil
	}
	s := p.sample()
	if s.count == 0 {
		return nil
	}
	unchanged := setup{retry: p.recordedRetry()}
	baseline := p.simulate(s.calls, unchanged)
	w := &WhatIf{Calls: s.count, Sampled: s.scale > 1, Baseline: baseline.effect(s.scale, r.Demand.Calls), Calibration: baseline.calibration(s.scale)}
	if w.Calibration != nil && w.Calibration.Replayed == 0 || (r.Binding.Cured != nil || p.limitDiffers != nil) && r.Advice != AdviceAsk {
		return w // nothing that the replay can see is left to cure
	}
	trials := p.remedies(r, unchanged)
	asks := p.newAsks(r)
	inParallel(len(trials)+1, func(i int) {
		if i == len(trials) {
			w.CurveBudget, w.Curve = p.curve(r, unchanged.retry)
			return
		}
		t := &trials[i]
		t.Effect, t.AskAfter = p.simulate(s.calls, t.setup).effect(s.scale, r.Demand.Calls), asks.after(t)
	})
	trials = slices.DeleteFunc(trials, func(t trialRemedy) bool { return !t.helps(w.Baseline, r.Budgets) })
	slices.SortStableFunc(trials, func(a, b trialRemedy) int { return cmp.Compare(a.pain(), b.pain()) })
	for _, t := range trials {
		w.Remedies = append(w.Remedies, t.Remedy)
	}
	return w
}

func (t *trialRemedy) pain() float64 {
	return float64(t.FailedCalls) + 0.05*float64(t.RefusedCalls) + float64(t.Waits.TotalMS)/600_000 + t.harm*float64(t.ChangedCalls)
}

func (t *trialRemedy) helps(baseline Effect, budgets map[record.Budget]*Budget) bool {
	if t.Service != "" && t.ChangedShare > 0.6 {
		return false // that is moving the pool, not one job
	}
	if t.FailedCalls*10 > baseline.FailedCalls*11 {
		return false
	}
	for b, after := range t.AskAfter {
		if after == nil || *after < *budgets[b].Ask*95/100 {
			return true
		}
	}
	if t.edit == nil {
		// A limiter that only fails calls sooner has cured nothing.
		return t.FailedCalls*100 < baseline.FailedCalls*95 || t.FailedCalls <= baseline.FailedCalls && t.RefusedCalls+t.FailedCalls < baseline.RefusedCalls*9/10
	}
	return t.FailedCalls*10 < baseline.FailedCalls*9 || t.RefusedCalls*10 < baseline.RefusedCalls*9
}

// remedies lists the changes that could help under the pool's rule.
func (p *pool) remedies(r *Pool, unchanged setup) []trialRemedy {
	var list []trialRemedy
	add := func(remedy Remedy, harm float64, e edit) {
		list = append(list, trialRemedy{remedy, setup{retry: unchanged.retry, edit: e}, harm})
	}
	// Waiting cures neither a daily cap nor a call that can never fit.
	if !daily(r.Binding.Budget) && (p.refusedCalls == 0 || p.causes.oversize.Calls < p.refusedCalls) {
		list = append(list,
			trialRemedy{Remedy: Remedy{Fix: Fix{Kind: "pace"}}, setup: setup{maxWait: defaultMaxWait}},
			trialRemedy{Remedy: Remedy{Fix: Fix{Kind: "backoff"}}, setup: setup{retry: retrying{policy: backoff.Default(), hinted: p.sendsRetryAfter()}}})
	}
	var input, cache, reserve bool
	for _, b := range p.enforceable() {
		if m := p.meters[b]; b == r.Binding.Budget || r.Budgets[b].Ask != nil {
			final := m.Standing()
			input, cache = input || m.Admit.Input > 0, cache || final.CacheRead < final.Input
			reserve = reserve || m.Admit.Reserve != provider.ReserveNone
		}
	}
	if tokens := p.historyCap(); input && tokens > 0 {
		add(Remedy{Fix: Fix{Kind: "history_cap", Tokens: tokens}}, 0.05, capHistory(clamp32(tokens)))
	}
	if cache {
		add(Remedy{Fix: Fix{Kind: "cache"}}, 0, cachePrefix)
	}
	if reserve && p.retries.caps.n > 0 {
		tokens := roundUp(1.25 * float64(max(p.retries.outputs.quantile(0.99), 1)))
		add(Remedy{Fix: Fix{Kind: "max_tokens", Tokens: tokens}}, 0.5, capOutput(clamp32(tokens)))
	}
	if service := movable(r.Who); service != "" {
		add(Remedy{Fix: Fix{Kind: "move_service", Service: service}}, 0.02, p.without(service))
	}
	return list
}

// sendsRetryAfter reports whether the provider says when to come back.
func (p *pool) sendsRetryAfter() bool {
	return !p.rule.Assumed || p.table.MayHave(p.sources, table.RetryAfterMS)
}

// historyCap is an input that three in four turns with history stay under, and
// that fits the limits. It is 0 if no call has history.
func (p *pool) historyCap() int64 {
	var inputs thinned[float64]
	for c := range p.sample().calls.each(always()) {
		if c.resent > 0 {
			inputs.add(float64(c.size.Input))
		}
	}
	if inputs.seen == 0 {
		return 0
	}
	tokens := roundUp(quantile(inputs.values, 0.75))
	for _, b := range []record.Budget{record.TPM, record.ITPM} {
		if limit := p.limits[b].current(); limit > 0 && p.causes.oversizeBy[b] > 0 {
			tokens = min(tokens, limit*8/10)
		}
	}
	return tokens
}

// movable returns the heaviest service that is not nearly all of the load.
func movable(who *Who) string {
	if who == nil || who.Services == nil || len(who.Services.Used) < 2 {
		return ""
	}
	for _, s := range who.Services.Used {
		if s.Share >= 0.1 && s.Share <= 0.9 {
			return s.Name
		}
	}
	return ""
}

// curve gives the refused share as one budget's limit rises to what is required.
func (p *pool) curve(r *Pool, retry retrying) (record.Budget, []CurvePoint) {
	const points = 6
	b := r.Binding.Budget
	if r.Budgets[b] == nil {
		b = r.Binding.Next
	}
	found := r.Budgets[b]
	if found == nil || found.Limit == nil || found.Required == nil || *found.Required <= *found.Limit {
		return record.NoBudget, nil
	}
	low, high := *found.Limit, *found.Required
	s := p.sample()
	var curve []CurvePoint
	for i := range int64(points) {
		if limit := low + (high-low)*i/points; i == 0 || limit > curve[len(curve)-1].Limit {
			refused := p.simulate(s.calls, setup{limits: quota.Limits{b: limit}, alone: true, retry: retry}).effect(s.scale, r.Demand.Calls)
			curve = append(curve, CurvePoint{limit, refused.RefusedShare})
		}
	}
	if curve = append(curve, CurvePoint{Limit: high}); found.Ask != nil && *found.Ask > high {
		curve = append(curve, CurvePoint{Limit: *found.Ask})
	}
	return b, curve
}

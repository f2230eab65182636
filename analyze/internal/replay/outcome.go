package replay

import (
	"github.com/ratelog/ratelog/analyze/findings"
	"github.com/ratelog/ratelog/analyze/internal/calls"
	"github.com/ratelog/ratelog/analyze/internal/clients"
	"github.com/ratelog/ratelog/analyze/internal/stats"
	"github.com/ratelog/ratelog/analyze/internal/timeline"
	"github.com/ratelog/ratelog/instrument/record"
)

// An Outcome is what happened in a replay. Each call counts for as many as it stands for.
type Outcome struct {
	// Refused calls met a limit at their first try. Failed ones were never served, and NeverFit could not have been.
	Refused, Failed, NeverFit float64
	// RefusedOutside counts the refused calls of outside traffic.
	RefusedOutside float64
	// Unsent counts the later turns of the sessions that gave up.
	Unsent float64
	// LongestJob is the longest that workers took over a queue.
	LongestJob int64
	// Changed calls were trimmed, cut short or moved by the scenario.
	Changed float64
	// Waits are those of the served calls that had any.
	Waits stats.Tally

	calls, attempts, failedOtherwise float64
	input, output, cacheRead         float64
	// throttled counts refused attempts by the budget that was shortest.
	throttled [record.NumBudgets]float64
	waves     []wave
	hindered  clients.Slots
}

type wave struct {
	findings.Wave
	// recent holds the times of its attempts in the last second.
	recent []int64
}

func (o *Outcome) noteArrival(c *calls.Call) {
	if c.Is(calls.Changed) {
		o.Changed += float64(c.Share)
	}
	if !c.Is(calls.LeftOut) {
		o.calls += c.Count()
	}
}

func (o *Outcome) noteWave(at int64, retried int) {
	for len(o.waves) < retried {
		o.waves = append(o.waves, wave{Retry: len(o.waves) + 1})
	}
	w, expired := &o.waves[retried-1], 0
	for expired < len(w.recent) && w.recent[expired] <= at-timeline.Second {
		expired++
	}
	if expired == len(w.recent) {
		w.recent, expired = w.recent[:0], 0
	}
	w.recent = append(w.recent[expired:], at)
	w.Attempts, w.PeakPerSecond = w.Attempts+1, max(w.PeakPerSecond, int64(len(w.recent)))
}

func (o *Outcome) noteServed(c *calls.Call, at int64) {
	count := c.Count()
	if !c.Is(calls.Served | calls.Refused) {
		o.failedOtherwise += count // for a reason that no limit changes
		return
	}
	o.input, o.output, o.cacheRead = o.input+count*float64(c.Input), o.output+count*float64(c.Output), o.cacheRead+count*float64(c.CacheRead)
	if at > c.At && count > 0 {
		o.Waits.Add(stats.Clamp32(timeline.Milliseconds(at-c.At)), count)
	}
}

func (o *Outcome) noteFailure(c *calls.Call, neverFits bool) {
	o.Failed += c.Count()
	if neverFits {
		o.NeverFit += c.Count()
	}
}

// Totals returns the totals that a log of the replay would have.
func (o *Outcome) Totals() findings.Totals {
	t := findings.Totals{
		Calls: stats.Round(o.calls), Attempts: stats.Round(o.attempts), FailedCalls: stats.Round(o.Failed + o.failedOtherwise),
		InputTokens: stats.Round(o.input), OutputTokens: stats.Round(o.output), CacheReadTokens: stats.Round(o.cacheRead),
	}
	for _, n := range o.Causes() {
		t.ThrottledAttempts += n
	}
	return t
}

// Causes counts the refused attempts by the budget that was shortest.
func (o *Outcome) Causes() map[record.Budget]int64 {
	causes := map[record.Budget]int64{}
	for b, n := range o.throttled {
		if n > 0 {
			causes[record.Budget(b)] = stats.Round(n)
		}
	}
	return causes
}

// Waves returns the calls' first retries, second retries and so on.
func (o *Outcome) Waves() (waves []findings.Wave) {
	for _, w := range o.waves {
		waves = append(waves, w.Wave)
	}
	return waves
}

// Effect summarises the outcome, with shares of that many calls.
func (o *Outcome) Effect(of int64) findings.Effect {
	count := func(n float64) int64 { return min(stats.Round(n), of) }
	return findings.Effect{
		RefusedCalls: count(o.Refused), RefusedShare: stats.Share(count(o.Refused), of),
		FailedCalls: count(o.Failed), FailedShare: stats.Share(count(o.Failed), of),
		ChangedCalls: count(o.Changed), ChangedShare: stats.Share(count(o.Changed), of),
		Waits: o.Waits.Waits(), UnsentCalls: stats.Round(o.Unsent), LongestJobMS: timeline.Milliseconds(o.LongestJob),
	}
}

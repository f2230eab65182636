package calls

import (
	"cmp"
	"slices"
	"time"

	"github.com/ratelog/ratelog/analyze/findings"
	"github.com/ratelog/ratelog/analyze/internal/attempts"
	"github.com/ratelog/ratelog/analyze/internal/headers"
	"github.com/ratelog/ratelog/analyze/internal/timeline"
	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/bucket"
	"github.com/ratelog/ratelog/internal/provider"
	"github.com/ratelog/ratelog/internal/spool"
	"github.com/ratelog/ratelog/internal/table"
)

// Calls are the calls of one pool as they were logged, and sums over them.
type Calls struct {
	// Series holds those that are demand: all but the ones that more quota would not serve.
	*Series
	// Stated is the rule and the limits under which they were sized.
	headers.Stated
	// First and Last are the starts of the pool's first and last attempt.
	First, Last int64
	// Repeats counts the repeated records that were dropped.
	Repeats int64
	// LongestHold is the longest that a client-side limiter held a call.
	LongestHold int64

	Counts
	Causes        Causes
	Retries       Retries
	Conversations Conversations
	Minutes       Minutes
	// Peaks are by per-minute budget.
	Peaks [len(Measures{})]Peak
	// Services gives the time of each service's first call.
	Services map[findings.Name]int64
	Watch    Watch

	// Vacant is true for a pool that only a scenario sends calls to.
	Vacant bool

	pool *attempts.Pool
	// summed are the meters whose charges the minutes hold.
	summed   []*provider.Meter
	examples []example
	traffic  trafficByLabels
}

func newCalls(pool *attempts.Pool, links *Links, stated *headers.Stated, in *spool.Spool) *Calls {
	c := &Calls{
		Series: newSeries(in), Stated: *stated, First: links.First, Last: links.Last, Repeats: links.Repeats, LongestHold: links.longestHold,
		Outcomes: links.outcomes,
		Retries:  Retries{Health: links.retries.health, Unlogged: links.retries.unlogged, Unsure: links.retries.unsure, RetryTiming: links.retries.timing},
		Services: map[findings.Name]int64{}, Watch: links.watch, pool: pool, examples: links.examples.Values,
	}
	for b, n := range links.namedLater {
		c.Causes.count(&c.Causes.Stated, record.Budget(b), n)
	}
	// A configured TPM is the input limit, where the provider calls that TPM and its refusals name ITPM.
	tpm, itpm := &c.Limits[record.TPM], &c.Limits[record.ITPM]
	if c.Terms.Rule.TPMMeansInput() && (links.named[record.ITPM] || itpm.Shown()) && tpm.Basis() == findings.Configured {
		if !itpm.Shown() {
			*itpm = *tpm
		}
		*tpm = headers.Limit{}
	}
	return c
}

// None returns the calls of a pool that has none, for a scenario to send some to.
func None(pool *attempts.Pool, stated *headers.Stated, period timeline.Period, in *spool.Spool) *Calls {
	c := &Calls{Series: newSeries(in), Stated: *stated, First: period.First, Last: period.Last, Vacant: true, pool: pool}
	for b := record.RPM; b <= record.OTPM; b++ {
		c.summed = append(c.summed, c.Terms.Rule.Meter(b))
	}
	return c
}

// mayBeMetered reports whether Metered can turn out to list a budget.
func (c *Calls) mayBeMetered(b record.Budget, links *Links) bool {
	return c.isMetered(b) || links.named[b] || c.Readings[b] != nil
}

func (c *Calls) isMetered(b record.Budget) bool {
	m := c.Terms.Rule.Meter(b)
	return m != nil && !m.Optional || c.Limits[b].Shown() || c.Causes.Of(b) > 0
}

// Metered lists the budgets that the rule always meters, and those that a limit or a refusal shows.
func (c *Calls) Metered() []record.Budget {
	all := record.MeteredBudgets()
	return slices.DeleteFunc(all[:], func(b record.Budget) bool { return !c.isMetered(b) })
}

// Measurable reports whether the calls' charges to a budget are known or estimated.
func (c *Calls) Measurable(b record.Budget) bool {
	switch {
	case c.Terms.Rule.Meter(b) == nil:
		return false
	case c.Len() == 0:
		return c.Vacant
	case b == record.OTPM:
		return c.WithOutput > 0 || c.outputsShown
	}
	return !b.CountsTokens() || c.SizedFrom[FromNothing] == 0
}

// Keep stores other calls of the pool, which are mostly within some spans, and sums them by minute
// as its own are. The series is best released.
func (c *Calls) Keep(in *spool.Spool, stream Stream, within timeline.Spans) (*Series, Minutes) {
	expected := 0
	for run := range c.Minutes.Runs(within) {
		expected += len(run)
	}
	s, counter := newSeries(in), minuteCounter{meters: c.summed, minutes: make(Minutes, 0, expected+expected/8)}
	for some := range stream {
		s.append(some)
		if slices.ContainsFunc(some, isLeftOut) {
			some = slices.DeleteFunc(slices.Clone(some), isLeftOut)
		}
		counter.add(some)
	}
	return s, counter.minutes
}

func isLeftOut(c Call) bool { return c.Is(LeftOut) }

// Labels returns what a call's labels stand for.
func (c *Calls) Labels(id table.LabelsID) record.Labels { return c.pool.Table.Labels(id) }

// ConversationName returns the text of a conversation's id, given a time at or before any of its calls.
func (c *Calls) ConversationName(id table.ID, at int64) string {
	return c.pool.Name(table.Conversation, id, at)
}

// HasRetryAfter reports whether any response says when to come back.
func (c *Calls) HasRetryAfter() bool { return c.pool.Has(table.RetryAfterMS) }

// PeakDay returns the demand on a daily budget in its busiest day. zone is as for DayZone.
func (c *Calls) PeakDay(b record.Budget, zone *time.Location) float64 {
	return c.Minutes.PeakDay(b, c.DayZone(b, zone))
}

// DayZone returns where a budget's day is counted: where the provider resets it, or else in that zone.
func (c *Calls) DayZone(b record.Budget, zone *time.Location) *time.Location {
	if m := c.Terms.Rule.Meter(b); m.Algorithm == bucket.Fixed {
		return cmp.Or(m.Zone, time.UTC)
	}
	return zone
}

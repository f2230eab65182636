package metering

import (
	"maps"
	"math"
	"slices"
	"sort"

	"github.com/ratelog/ratelog/analyze/findings"
	"github.com/ratelog/ratelog/analyze/internal/calls"
	"github.com/ratelog/ratelog/analyze/internal/headers"
	"github.com/ratelog/ratelog/analyze/internal/stats"
	"github.com/ratelog/ratelog/analyze/internal/timeline"
	"github.com/ratelog/ratelog/instrument/record"
)

// Outside is what the remainders of one budget show of traffic that is not in the logs.
type Outside struct {
	// Share is its part of what was taken. If that is nil, Withheld says why.
	Share    *float64
	Withheld string

	// The rest is set only if there is any.
	Minutes    []OutsideMinute
	Taken      float64
	ShareRange findings.Range
	Readings   int64
	// OwnCharge is the size of our own calls that a token of ours usually comes in, and Limit the latest limit.
	OwnCharge, Limit float64
	// OtherModels is true where it is the account's other models, whose calls are in the logs, the refused ones too.
	OtherModels bool
	// nearFull is true if most of it was seen in a bucket that was nearly full, where a reading out of its order looks the same.
	nearFull bool
}

// An OutsideMinute is what outside traffic took in the Seconds up to the last reading of a minute.
type OutsideMinute struct {
	Index          int64
	Taken, Seconds float64
}

// Exists reports whether there is outside traffic. o may be nil.
func (o *Outside) Exists() bool { return o != nil && o.Minutes != nil }

// TakenIn returns what outside traffic took in the minutes that start within the spans. o may be nil.
func (o *Outside) TakenIn(spans timeline.Spans) (taken float64) {
	if o == nil {
		return 0
	}
	for _, s := range spans {
		i := sort.Search(len(o.Minutes), func(i int) bool { return o.Minutes[i].Index*timeline.Minute >= s.From })
		for ; i < len(o.Minutes) && o.Minutes[i].Index*timeline.Minute <= s.To; i++ {
			taken += o.Minutes[i].Taken
		}
	}
	return taken
}

// WithHiddenWaits returns the model of a log whose attempts were sent later than it says. That
// puts their readings out of order, so it keeps only the outside traffic which that cannot explain.
func (m Model) WithHiddenWaits() *Model {
	for b, o := range m.Outside {
		if o.Exists() && o.nearFull {
			m.Outside[b] = &Outside{Withheld: "Calls waited for longer than the log says, which puts their readings out of order, so our own would pass for outside traffic."}
		}
	}
	return &m
}

// SharingDailyCap returns the model with the demand of the account's other models on its daily cap. own is the pool's.
func (m Model) SharingDailyCap(own calls.Minutes, others []calls.Minutes) *Model {
	o, byMinute, count := &Outside{OtherModels: true, Limit: math.Inf(1)}, map[int64]float64{}, 0.0
	for _, minutes := range others {
		for i := range minutes {
			byMinute[minutes[i].Index] += minutes[i].Demand[record.TPM]
		}
		o.Taken, count = o.Taken+minutes.Total(record.TPM), count+minutes.Total(record.RPM)
	}
	for _, index := range slices.Sorted(maps.Keys(byMinute)) {
		o.Minutes = append(o.Minutes, OutsideMinute{Index: index, Taken: byMinute[index]})
	}
	if o.Taken > 0 {
		o.OwnCharge, o.Share = o.Taken/count, stats.Ratio(o.Taken, o.Taken+own.Total(record.TPM))
		o.ShareRange, m.Outside[record.TPD] = findings.Range{Low: *o.Share, High: *o.Share}, o
	}
	return &m
}

// Each of these is a share of what the rule charges our own calls.
const (
	// leastOutside is the least drain that counts. Our own estimates of charges are out by about 1%.
	leastOutside = 0.015
	// If the headers show less being taken by the first share, ours cannot be subtracted.
	// By the second, the budget cannot be sized either.
	undercharged, farUndercharged = 0.25, 0.6
)

// A drainSums is a drain over the minutes that can be trusted.
type drainSums struct {
	*headers.Drain
	// minutes hold only the deep stretches if the readings are out of order.
	minutes    []headers.DrainMinute
	outOfOrder bool
	// net is the signed sum of the drain, in which timing noise cancels. It is a lower
	// bound on what was taken, since a bucket that fills up forgets what it lost.
	own, net, hidden float64
	// rounding is the headers' unit, and noise adds to it the minutes that show more left than can be.
	rounding, noise float64
}

func sumDrain(readings *headers.Readings) *drainSums {
	// Readings are out of order if this many are too high, and this many for each one too low.
	const fewestTooHigh, tooHighPerTooLow = 3, 0.4
	d := &drainSums{Drain: readings.Drain, minutes: readings.Drain.Minutes(), rounding: float64(readings.Rounding), noise: float64(readings.Rounding)}
	// Skewed clocks and calls in flight show one call's charge in another's reading.
	// Near a full bucket that is never cancelled out, so only deep stretches count.
	if d.TooHigh >= fewestTooHigh && float64(d.TooHigh) > tooHighPerTooLow*float64(d.TooLow) && !d.showsLessTaken() {
		d.outOfOrder = true
		for i, m := range d.minutes {
			d.minutes[i] = headers.DrainMinute{Index: m.Index, Own: m.Deep.Own, Seconds: m.Deep.Seconds, Exact: m.Deep.Drain, ExactSeconds: m.Deep.Seconds, Deep: m.Deep}
		}
	}
	for i := range d.minutes {
		m := &d.minutes[i]
		d.own, d.net, d.hidden = d.own+m.Own, d.net+m.Exact+m.Partial, d.hidden+m.Hidden
		d.noise += max(-m.Exact-m.Partial, 0)
	}
	return d
}

func (d *drainSums) showsLessTaken() bool {
	return d.Drift.Drain < -undercharged*d.Drift.Charges.Sum-d.rounding
}

// alwaysShort reports whether a bucket that should long have been full is short at
// nine readings in ten. That says nothing of the time between them.
func (d *drainSums) alwaysShort() bool { return d.RestedShort*10 > d.Rested*9 }

// unlikeABucket reports whether the budget never seems to fill, or stays part full for
// long. A bucket soon ends up full or empty; a window that slides or resets stays in between.
func (d *drainSums) unlikeABucket() bool {
	const fewestRested, fewestMinutes, mostMidway = 20, 15, 0.85
	hovers := len(d.minutes) >= fewestMinutes && float64(d.Midway) > mostMidway*float64(d.Intervals)
	return hovers || d.Rested >= fewestRested && d.alwaysShort()
}

// overcharged reports whether a budget refused calls while its headers show far less being taken than the rule charges.
func overcharged(logged *calls.Calls, b record.Budget) bool {
	d := logged.Readings[b].Drain
	farLessTaken := d.Varied && d.Drift.Drain < -farUndercharged*d.Drift.Charges.Sum
	return b.CountsTokens() && logged.Causes.Load(b) >= fewestToJudge && farLessTaken
}

// judgeDrain decides whether a budget's drain is outside traffic.
func judgeDrain(logged *calls.Calls, b record.Budget) *Outside {
	d := sumDrain(logged.Readings[b])
	if why := d.whyWithheld(logged); why != "" {
		return &Outside{Withheld: why}
	}
	if d.net < leastOutside*d.own || d.net <= d.noise {
		return &Outside{Share: new(0.0)}
	}
	o := &Outside{Minutes: d.takenByMinute(), Readings: d.Intervals + 1, OwnCharge: d.Drift.Charges.MeanBySize(), Limit: d.Limit}
	for _, m := range o.Minutes {
		o.Taken += m.Taken
	}
	deep := 0.0
	for i := range d.minutes {
		deep += d.minutes[i].Deep.Drain
	}
	o.nearFull = 2*deep < d.net
	// It took at least what was measured, and at most twice what is estimated on top of that.
	least, most := d.net-d.noise, d.net+d.noise+2*max(o.Taken-d.net, d.hidden)
	o.Share = stats.Ratio(o.Taken, d.own+o.Taken)
	o.ShareRange = findings.Range{Low: stats.Share(least, max(d.own, servedCharge(logged, b))+least), High: stats.Share(most, d.own+most)}
	return o
}

func (d *drainSums) whyWithheld(logged *calls.Calls) string {
	switch matters := d.net > leastOutside*d.own; {
	case logged.Sampled:
		return "The traces are sampled, so our own missing calls would pass for outside traffic."
	case logged.Limits.MixedAccounts():
		return "The readings come from more than one account."
	case float64(d.Unknowns) > mostWithoutUsage*float64(d.Intervals+d.Unknowns):
		return "Too many of our own attempts have no usage, and would pass for outside traffic."
	case d.outOfOrder && d.own == 0:
		return "The budget stayed nearly full, where calls in flight and skewed clocks would pass for outside traffic."
	case d.own == 0:
		return "It takes two readings of the remainder, with usage for the calls between them."
	case d.showsLessTaken():
		return "The headers show less being taken than the rule charges our own calls, so the two cannot be subtracted."
	case matters && d.Drift.FollowsOurCharges(d.Filled*2 > d.Intervals):
		return "The headers show more being taken than the rule charges, in step with our own calls: the charge differs, so it is not counted as outside traffic."
	case matters && d.unlikeABucket():
		return "The remainders do not refill as a token bucket's do, so our own earlier calls would pass for outside traffic."
	}
	return ""
}

// servedCharge is about what our served calls took from a per-minute budget.
func servedCharge(logged *calls.Calls, b record.Budget) (sum float64) {
	for i := range logged.Minutes {
		m := &logged.Minutes[i]
		sum += m.Demand[b] * (1 - m.LostTokens/max(m.Demand[calls.RawTokens], 1))
	}
	return sum
}

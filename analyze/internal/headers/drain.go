package headers

import (
	"cmp"

	"github.com/ratelog/ratelog/analyze/internal/stats"
	"github.com/ratelog/ratelog/analyze/internal/timeline"
	"github.com/ratelog/ratelog/internal/spool"
)

// A Drain measures what a token bucket lost besides our own charges. It holds
// measurements only; whether they show outside traffic is for the metering to judge.
type Drain struct {
	// Limit is the latest.
	Limit float64
	// Intervals between two readings were measured, and Unknowns were left out for a
	// charge of ours that is unknown.
	Intervals, Unknowns int64
	// Filled counts the intervals in which the bucket could have been full. Rested
	// counts those in which it long since should have, and RestedShort those of them that ended below that.
	Filled, Rested, RestedShort int64
	// Midway counts the readings that are neither near full nor near empty.
	Midway int64
	// TooLow and TooHigh count the surprising readings of a nearly full bucket.
	TooLow, TooHigh int64
	// Varied is true once a reading has been neither empty nor the same as the first.
	Varied bool
	// Drift tells whether the drain moves with our own charges.
	Drift Drift

	// minutes are kept in a spool, since a year of them is large and they are read once.
	minutes        *spool.Array[DrainMinute]
	latest         *DrainMinute
	firstRemaining int64
	// deep is true within a stretch that has taken the bucket far from full.
	deep bool
}

// A DrainMinute sums the intervals that end in one minute.
type DrainMinute struct {
	// Index counts minutes since 1970.
	Index int64
	// Own is what our attempts took in Seconds.
	Own, Seconds float64
	// Exact is the drain in the ExactSeconds in which the bucket was never full, and Partial the rest.
	Exact, ExactSeconds, Partial float64
	// Hidden estimates what was taken and refilled again before a reading. Cautious is
	// the same, trusting no shortfall for more than cautiousMultiple times its size.
	Hidden, Cautious float64
	// Deep holds the same sums for the intervals far from full.
	Deep struct{ Own, Seconds, Drain float64 }
}

const (
	// A reading is midway between these shares of the limit.
	nearlyEmpty, nearlyFull = 0.25, 0.97
	// A deep stretch begins below the first share of the limit, and lasts until the second.
	deepFrom, deepUntil = 0.75, 0.95
	// A bucket is rested once the refill it would have spilled is this many times what it lacked.
	restedMultiple = 2
	// cautiousMultiple bounds what one shortfall can stand for, since a single call
	// of another client just before ours looks like steady traffic.
	cautiousMultiple = 12
)

// Minutes returns a copy of those in which an interval ends, in order.
func (d *Drain) Minutes() []DrainMinute {
	list := make([]DrainMinute, 0, d.minutes.Len())
	for page := range d.minutes.Range(0, d.minutes.Len()) {
		list = append(list, page...)
	}
	return list
}

func (d *Drain) add(intervals []interval) {
	for i := range intervals {
		iv := &intervals[i]
		limit, remaining := float64(iv.limit), float64(iv.remaining)
		deep := d.deep && !iv.filled
		d.deep = remaining < deepFrom*limit || deep && remaining < deepUntil*limit
		if !d.Varied {
			d.firstRemaining = cmp.Or(d.firstRemaining, iv.remaining)
			d.Varied = iv.remaining != 0 && iv.remaining != d.firstRemaining
		}
		if iv.unknown {
			d.Unknowns += int64(stats.OneIf(!iv.refused))
			continue
		}
		d.Intervals++
		d.Midway += int64(stats.OneIf(remaining > nearlyEmpty*limit) & stats.OneIf(remaining < nearlyFull*limit))
		if d.latest == nil || iv.end >= (d.latest.Index+1)*timeline.Minute {
			d.latest = d.minutes.Add()
			*d.latest = DrainMinute{Index: timeline.Index(iv.end, timeline.Minute)}
		}
		m, seconds := d.latest, iv.seconds()
		m.Own, m.Seconds = m.Own+iv.own, m.Seconds+seconds
		switch {
		case deep:
			m.Deep.Own, m.Deep.Seconds, m.Deep.Drain = m.Deep.Own+iv.own, m.Deep.Seconds+seconds, m.Deep.Drain+iv.drain
		case iv.surprising && iv.drain > 0:
			d.TooLow++
		case iv.surprising:
			d.TooHigh++
		}
		if iv.filled {
			d.addFilled(m, iv, limit*seconds/60)
		} else {
			m.Exact, m.ExactSeconds = m.Exact+iv.drain, m.ExactSeconds+seconds
		}
		if iv.own > 0 {
			d.Drift.add(driftPoint{iv.own, seconds, iv.drain})
		}
	}
}

// addFilled adds an interval in which the bucket may have been full, given its refill.
func (d *Drain) addFilled(m *DrainMinute, iv *interval, refill float64) {
	spilled := refill - iv.toRefill
	rested := int64(stats.OneIf(spilled > restedMultiple*iv.toRefill))
	d.Filled, d.Rested, m.Partial = d.Filled+1, d.Rested+rested, m.Partial+iv.drain
	if iv.drain <= 0 || spilled <= 0 {
		return
	}
	d.RestedShort += rested
	hidden := spilled * takenShare(spilled, iv.drain)
	m.Hidden, m.Cautious = m.Hidden+hidden, m.Cautious+min(hidden, cautiousMultiple*iv.drain)
}

// takenShare is the part of the refill that others took, in an interval that ends
// with a shortfall. A bucket is short as often at our readings as at any other time,
// and while it is short all its refill goes to somebody. So a long interval counts
// almost whole. One that is short beside the shortfall counts half, as the others'
// call came halfway through it on average.
func takenShare(spilled, shortfall float64) float64 {
	const ofShort, ofLong = 0.5, 0.95
	long := spilled / (spilled + 2*shortfall)
	return ofShort + (ofLong-ofShort)*long
}

func (d *Drain) finish(f *follower) {
	d.Limit = f.meter.Limit()
	d.Drift.closeBlock()
}

package metering

import (
	"github.com/ratelog/ratelog/analyze/internal/headers"
	"github.com/ratelog/ratelog/analyze/internal/stats"
)

// takenByMinute estimates what outside traffic took: what was measured, and what a
// full bucket forgot. How that is estimated depends on how the traffic comes.
func (d *drainSums) takenByMinute() []OutsideMinute {
	var all headers.DrainMinute
	var gross float64
	for i := range d.minutes {
		m := &d.minutes[i]
		gross += max(m.Exact+m.Partial, 0)
		all.Exact, all.ExactSeconds, all.Partial = all.Exact+m.Exact, all.ExactSeconds+m.ExactSeconds, all.Partial+m.Partial
		all.Seconds, all.Hidden, all.Cautious = all.Seconds+m.Seconds, all.Hidden+m.Hidden, all.Cautious+m.Cautious
	}
	// unseen is what the traffic took while the bucket may have been full, if it kept its rate.
	rate := all.Exact / max(all.ExactSeconds, 1)
	unseen := func(m *headers.DrainMinute) float64 { return max(rate*(m.Seconds-m.ExactSeconds)-max(m.Partial, 0), 0) }
	steady := d.steady()
	smooth := steady && d.smooth(rate)
	// Steady traffic in large pieces leaves shortfalls that caution would cut by this factor or more.
	const largePieces = 1.5
	// Those are believed as far as the rate at other times bears them out, with a margin for its error.
	const mostBelieved = 1.15
	inLargePieces := steady && !smooth && all.Hidden > largePieces*all.Cautious

	minutes, active := make([]OutsideMinute, len(d.minutes)), d.activeMinutes()
	for i := range d.minutes {
		m := &d.minutes[i]
		// Noise moves drain between minutes, so the minutes share out the net.
		taken := max(m.Exact+m.Partial, 0) * d.net / gross
		switch {
		case smooth && active[i]:
			taken += unseen(m)
		case inLargePieces:
			taken += m.Hidden * min(mostBelieved, unseen(&all)/all.Hidden)
		case !d.alwaysShort():
			taken += m.Cautious * d.net / gross
		}
		minutes[i] = OutsideMinute{Index: m.Index, Taken: taken, Seconds: m.Seconds}
	}
	return minutes
}

// steady reports whether the drain keeps much the same rate wherever it can be measured exactly.
func (d *drainSums) steady() bool {
	// A rate is taken over at least so many seconds, which evens out single calls.
	const rateSeconds, fewestRates = 10, 6
	// The middle two fifths of the rates must be within this ratio of each other.
	const lowQuantile, highQuantile, leastRatio = 0.3, 0.7, 0.6
	var rates []float64
	var drain, seconds float64
	for i := range d.minutes {
		drain, seconds = drain+d.minutes[i].Exact, seconds+d.minutes[i].ExactSeconds
		if seconds >= rateSeconds {
			rates, drain, seconds = append(rates, drain/seconds), 0, 0
		}
	}
	return len(rates) >= fewestRates && stats.Quantile(rates, lowQuantile) >= leastRatio*stats.Quantile(rates, highQuantile)
}

// smooth reports whether traffic at that rate a second comes in pieces too small to
// see. In visible pieces, it would leave a rested bucket short for the share of the
// time that it takes of the refill.
func (d *drainSums) smooth(rate float64) bool {
	const mostSeen = 0.2
	expectedShort := float64(d.Rested) * rate * 60 / d.Limit
	return float64(d.RestedShort) < mostSeen*expectedShort
}

// activeMinutes marks the minutes that have measured drain shortly before and after.
func (d *drainSums) activeMinutes() []bool {
	const longestBreak = 15 // minutes; after a longer one, the other client may have stopped
	active, last := make([]bool, len(d.minutes)), -1
	for i := range d.minutes {
		if d.minutes[i].Exact <= 0 {
			continue
		}
		from := i
		if last >= 0 && d.minutes[i].Index-d.minutes[last].Index <= longestBreak {
			from = last
		}
		for k := from; k <= i; k++ {
			active[k] = true
		}
		last = i
	}
	return active
}

package headers

import (
	"math"

	"github.com/ratelog/ratelog/analyze/internal/stats"
)

// A Drift finds a drain that moves with our own charges. That is a wrong charge
// rule or unrecorded usage of ours, and not another client.
type Drift struct {
	// Charges are ours, and Drain is the rest, over the intervals in which we took anything.
	Charges stats.Moments
	Drain   float64

	seconds stats.Moments
	points  stats.EvenSample[driftPoint]

	// Intervals are compared only within a short block, since other clients may well
	// be busy in the same hours as our largest calls. A block with no drain has nothing to explain.
	block   [blockIntervals]driftPoint
	inBlock int
	// These sum over the blocks with drain: our charges, the degrees of freedom, and
	// the products of each two measures' distances from their block's mean.
	blockCharges, freedom                                                  float64
	ownOwn, ownSeconds, ownDrain, secondsSeconds, secondsDrain, drainDrain float64
}

// blockIntervals is a few seconds to a few minutes of traffic, and enough for a slope.
const blockIntervals = 12

// A driftPoint is an interval's own charge, length and drain.
type driftPoint struct{ own, seconds, drain float64 }

func (d *Drift) add(p driftPoint) {
	d.points.Add(p)
	d.block[d.inBlock] = p
	d.inBlock++
	if d.inBlock == blockIntervals {
		d.closeBlock()
	}
}

func (d *Drift) closeBlock() {
	block := d.block[:d.inBlock]
	var sum, squares driftPoint
	for _, p := range block {
		sum = driftPoint{sum.own + p.own, sum.seconds + p.seconds, sum.drain + p.drain}
		squares = driftPoint{squares.own + p.own*p.own, squares.seconds + p.seconds*p.seconds, squares.drain + p.drain*p.drain}
	}
	n, drain, drainDrain := float64(len(block)), sum.drain, squares.drain
	charges, seconds := stats.Moments{N: n, Sum: sum.own, Squares: squares.own}, stats.Moments{N: n, Sum: sum.seconds, Squares: squares.seconds}
	d.Charges.Merge(charges)
	d.seconds.Merge(seconds)
	d.Drain, d.inBlock = d.Drain+drain, 0
	if drainDrain == 0 {
		return
	}
	mean := driftPoint{charges.Sum / n, seconds.Sum / n, drain / n}
	var ownSeconds, ownDrain, secondsDrain float64
	for _, p := range block {
		own, length := p.own-mean.own, p.seconds-mean.seconds
		ownSeconds, ownDrain, secondsDrain = ownSeconds+own*length, ownDrain+own*p.drain, secondsDrain+length*p.drain
	}
	d.blockCharges, d.freedom = d.blockCharges+charges.Sum, d.freedom+n-1
	d.ownOwn += charges.Spread()
	d.secondsSeconds += seconds.Spread()
	d.drainDrain += drainDrain - drain*mean.drain
	d.ownSeconds, d.ownDrain, d.secondsDrain = d.ownSeconds+ownSeconds, d.ownDrain+ownDrain, d.secondsDrain+secondsDrain
}

// FollowsOurCharges reports whether most of the drain moves with our own charges.
// mostlyFull says that the bucket was usually full before a reading.
func (d *Drift) FollowsOurCharges(mostlyFull bool) bool {
	const fewestIntervals = 5
	if d.points.Seen < fewestIntervals {
		return false
	}
	// Steady traffic between evenly spaced calls is a fixed multiple too, unless a full bucket forgot it.
	const evenSpacing = 1.05
	uneven := d.seconds.MeanBySize() > evenSpacing*d.seconds.Mean()
	return d.isFixedMultiple() && (mostlyFull || uneven) || d.risesWithOurCharge()
}

// isFixedMultiple reports whether the middle 70% of the intervals drain much the same multiple of our charge.
func (d *Drift) isFixedMultiple() bool {
	const tail, leastMultiple, widestSpread = 0.15, 0.02, 1.15
	multiple := func(p driftPoint) float64 { return p.drain / p.own }
	middle := d.points.Quantiles(multiple, tail, 1-tail)
	low, high := middle[0], middle[1]
	return low > leastMultiple && high < widestSpread*low
}

// risesWithOurCharge regresses drain on our charge, with the interval's length held
// fixed. The slope must explain much of the drain, and be well clear of its error.
func (d *Drift) risesWithOurCharge() bool {
	const explainedShare, standardErrors, leastFreedom, dust = 0.4, 4, 3, 1e-6
	secondsSeconds := max(d.secondsSeconds, dust)
	ownOwn := d.ownOwn - d.ownSeconds*d.ownSeconds/secondsSeconds
	ownDrain := d.ownDrain - d.ownSeconds*d.secondsDrain/secondsSeconds
	drainDrain := d.drainDrain - d.secondsDrain*d.secondsDrain/secondsSeconds
	if d.freedom < leastFreedom || ownOwn <= dust*d.blockCharges*d.Charges.Mean() {
		return false
	}
	slope := ownDrain / ownOwn
	scatter := max(drainDrain-slope*ownDrain, 0) / (d.freedom - 2)
	return slope*d.blockCharges > explainedShare*d.Drain && slope > standardErrors*math.Sqrt(scatter/ownOwn)
}

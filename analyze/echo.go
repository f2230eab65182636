package analyze

import (
	"math"
)

// An echo finds a drain that follows our own charges. That is a wrong charge
// rule or unrecorded usage of ours, and not another client.
type echo struct {
	charges moments
	drain   float64
	points  thinned[echoPoint]
	lengths moments

	// Intervals are compared only within a short block, since other clients
	// may well be busy in the same hours as our largest calls.
	block  [12]echoPoint
	filled int
	// stirred is true if the block has any drain, and stirredOwn sums our charges in such blocks.
	stirred    bool
	stirredOwn float64
	// products sums the products of their distances from their block's mean.
	products [3][3]float64
	freedom  float64
}

// An echoPoint is an interval's own charge, length and drain.
type echoPoint [3]float64

func (e *echo) add(own, seconds, drain float64) {
	e.charges.add(own)
	e.lengths.add(seconds)
	e.drain += drain
	p := &e.block[e.filled]
	p[0], p[1], p[2] = own, seconds, drain
	if e.points.next() {
		e.points.keep(*p)
	}
	e.stirred = e.stirred || drain != 0
	if e.filled++; e.filled == len(e.block) {
		e.closeBlock()
	}
}

// closeBlock passes over a block with no drain, which has nothing to explain.
func (e *echo) closeBlock() {
	block := e.block[:e.filled]
	if e.stirred {
		var mean echoPoint
		for _, p := range block {
			e.stirredOwn += p[0]
			for i := range mean {
				mean[i] += p[i] / float64(len(block))
			}
		}
		for _, p := range block {
			for i := range p {
				for j := range p {
					e.products[i][j] += (p[i] - mean[i]) * (p[j] - mean[j])
				}
			}
		}
		e.freedom += float64(len(block) - 1)
	}
	e.filled, e.stirred = 0, false
}

// heard reports whether most of the drain moves with our own charge. mostlyFull
// says that the bucket was usually full before a reading.
func (e *echo) heard(mostlyFull bool) bool {
	if e.points.seen < 5 {
		return false
	}
	// A fixed multiple of our charge. Steady traffic between evenly spaced calls looks the same.
	multiple := func(p echoPoint) float64 { return p[2] / p[0] }
	low, high := e.points.quantile(0.15, multiple), e.points.quantile(0.85, multiple)
	if uneven := e.lengths.bySize() > 1.05*e.lengths.mean(); low > 0.02 && high < 1.15*low && (mostlyFull || uneven) {
		return true
	}
	// The slope of drain on our charge, with the interval's length held fixed.
	e.closeBlock()
	p := &e.products
	apart := func(i, j int) float64 { return p[i][j] - p[i][1]*p[j][1]/max(p[1][1], 1e-6) }
	spread := apart(0, 0)
	if e.freedom < 3 || spread <= 1e-6*e.stirredOwn*e.charges.mean() {
		return false
	}
	slope := apart(0, 2) / spread
	scatter := max(apart(2, 2)-slope*slope*spread, 0) / (e.freedom - 2)
	return slope*e.stirredOwn > 0.4*e.drain && slope > 4*math.Sqrt(scatter/spread)
}

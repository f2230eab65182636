package analyze

import "math"

// An echo finds a drain that follows our own charges. That is a wrong charge
// rule or unrecorded usage of ours, and not another client.
type echo struct {
	charges moments
	drain   float64
	// ratios holds drain over own charge.
	ratios  thinned[float64]
	lengths moments

	// Intervals are compared only within a short block, since other clients
	// may well be busy in the same hours as our largest calls.
	block []echoPoint
	// products sums the products of their distances from their block's mean.
	products [3][3]float64
	freedom  float64
}

// An echoPoint is an interval's own charge, length and drain.
type echoPoint [3]float64

const echoBlock = 12

func (e *echo) add(own, seconds, drain float64) {
	e.charges.add(own)
	e.drain += drain
	e.ratios.add(drain / own)
	e.lengths.add(seconds)
	if e.block = append(e.block, echoPoint{own, seconds, drain}); len(e.block) == echoBlock {
		e.closeBlock()
	}
}

func (e *echo) closeBlock() {
	var sum echoPoint
	var own, length, drain, ownLength, ownDrain, lengthDrain float64
	for _, p := range e.block {
		sum = echoPoint{sum[0] + p[0], sum[1] + p[1], sum[2] + p[2]}
		own, length, drain = own+p[0]*p[0], length+p[1]*p[1], drain+p[2]*p[2]
		ownLength, ownDrain, lengthDrain = ownLength+p[0]*p[1], ownDrain+p[0]*p[2], lengthDrain+p[1]*p[2]
	}
	n := max(float64(len(e.block)), 1)
	for i, row := range [3][3]float64{{own, ownLength, ownDrain}, {ownLength, length, lengthDrain}, {ownDrain, lengthDrain, drain}} {
		for j, product := range row {
			e.products[i][j] += product - sum[i]*sum[j]/n
		}
	}
	e.freedom += n - 1
	e.block = e.block[:0]
}

// heard reports whether most of the drain moves with our own charge. mostlyFull
// says that the bucket was usually full before a reading.
func (e *echo) heard(mostlyFull bool) bool {
	if e.ratios.seen < 5 {
		return false
	}
	// A fixed multiple of our charge. Steady traffic between evenly spaced calls looks the same.
	same := func(v float64) float64 { return v }
	low, high := e.ratios.quantile(0.15, same), e.ratios.quantile(0.85, same)
	if uneven := e.lengths.bySize() > 1.05*e.lengths.mean(); low > 0.02 && high < 1.15*low && (mostlyFull || uneven) {
		return true
	}
	// The slope of drain on our charge, with the interval's length held fixed.
	e.closeBlock()
	p := &e.products
	apart := func(i, j int) float64 { return p[i][j] - p[i][1]*p[j][1]/max(p[1][1], 1e-6) }
	spread := apart(0, 0)
	if spread <= 1e-6*e.charges.squares {
		return false
	}
	slope := apart(0, 2) / spread
	scatter := max(apart(2, 2)-slope*slope*spread, 0) / (e.freedom - 2)
	return slope*e.charges.sum > 0.4*e.drain && slope > 4*math.Sqrt(scatter/spread)
}

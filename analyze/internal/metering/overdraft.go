package metering

import (
	"cmp"
	"math"
	"slices"

	"github.com/ratelog/ratelog/analyze/internal/calls"
	"github.com/ratelog/ratelog/analyze/internal/timeline"
	"github.com/ratelog/ratelog/internal/provider"
)

// Overdrafts finds where a budget is too small for some calls.
//
// Calls can be refused only where a meter that is made to take them all is
// overdrawn, and a higher limit is overdrawn only within those same stretches.
// So each pass over the calls leaves less for the next to read.
type Overdrafts struct {
	Calls calls.Source
	Meter *provider.Meter
	// Suspects, if set, gives stretches outside which a limit refuses nothing, without reading the calls.
	Suspects func(limit float64) timeline.Spans
	// found holds the passes so far, by rising limit.
	found []Overdraft
}

// An Overdraft is what one limit lacks.
type Overdraft struct {
	Limit float64
	// Spans each run from a time when the budget was full to the last call that did not fit.
	Spans timeline.Spans
	// needed is the highest limit that any of them showed to be necessary.
	needed float64
}

// At finds where a limit is overdrawn.
func (o *Overdrafts) At(limit float64) Overdraft {
	place, known := slices.BinarySearchFunc(o.found, limit, func(d Overdraft, limit float64) int { return cmp.Compare(d.Limit, limit) })
	if known {
		return o.found[place]
	}
	within := timeline.Always()
	if place > 0 {
		within = o.found[place-1].Spans
	}
	if o.Suspects != nil {
		within = within.Intersect(o.Suspects(limit))
	}
	d, g := Overdraft{Limit: limit}, FixedGauge(o.Meter, limit)
	g.Account(o.Calls(within), func(c *calls.Call, charge float64) bool {
		if !g.Fits(c.At, charge) {
			d.needed, d.Spans = max(d.needed, g.Needed(charge)), d.Spans.With(g.Memory(), c.At)
		}
		return true
	})
	o.found = slices.Insert(o.found, place, d)
	return d
}

// Tried returns the limits that At has been asked about, lowest first.
func (o *Overdrafts) Tried() []Overdraft { return o.found }

// Least returns the smallest limit, whole or not, that is never overdrawn. guess is
// best a little below it. Each overdrawn stretch shows a limit that is necessary,
// so raising the limit to the greatest of those closes in from below.
func (o *Overdrafts) Least(guess float64) float64 {
	d := o.At(guess)
	for shrink := 0.8; len(d.Spans) == 0 && d.Limit > 0; shrink *= shrink {
		d = o.At(math.Floor(d.Limit * shrink))
	}
	for len(d.Spans) > 0 {
		d = o.At(max(d.needed, d.Limit*(1+1e-12)))
	}
	return d.Limit
}

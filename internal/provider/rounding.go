package provider

import "github.com/ratelog/ratelog/instrument/record"

// coarsestUnit is the coarsest rounding known: Anthropic gives tokens to the nearest thousand.
const coarsestUnit = 1000

// A Rounding is the unit in which a provider's headers give a budget's remainder.
type Rounding int64

// RoundingOf returns what is assumed of a budget before any reading.
func RoundingOf(b record.Budget) Rounding {
	if b.CountsTokens() {
		return coarsestUnit
	}
	return 1
}

// After returns the coarsest rounding that also allows one more reading. A full
// budget shows its limit, which need not be round.
func (r Rounding) After(limit, remaining int64) Rounding {
	for r > 1 && remaining != limit && remaining%int64(r) != 0 {
		r /= 10
	}
	return r
}

// Bounds returns what a budget may truly hold when its header shows that remainder.
// Whole numbers are rounded down, and coarser units to the nearest.
func (r Rounding) Bounds(remaining int64) (least, most float64) {
	least = float64(remaining - int64(r)/2)
	return least, least + float64(r)
}

// Allows reports whether a header may show that remainder for what is held, give or take slack.
func (r Rounding) Allows(remaining int64, held, slack float64) bool {
	least, most := r.Bounds(remaining)
	return held >= least-slack && held < most+slack
}

package demand

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ratelog/ratelog/analyze/internal/calls"
	"github.com/ratelog/ratelog/analyze/internal/timeline"
	"github.com/ratelog/ratelog/instrument/record"
)

type charge struct {
	at     int64
	amount float64
}

// minutesOf sums charges the slow way.
func minutesOf(charges []charge) (minutes calls.Minutes) {
	for i, c := range charges {
		index := c.at / timeline.Minute
		if n := len(minutes); n == 0 || minutes[n-1].Index != index {
			if minutes = append(minutes, calls.Minute{Index: index}); n > 0 && minutes[n-1].Index == index-1 {
				minutes[n].Sliding = minutes[n-1].Demand
			}
		}
		m, sliding := &minutes[len(minutes)-1], 0.0
		for _, earlier := range charges[:i+1] {
			if earlier.at > c.at-timeline.Minute {
				sliding += earlier.amount
			}
		}
		m.Demand[record.TPM], m.Sliding[record.TPM] = m.Demand[record.TPM]+c.amount, max(m.Sliding[record.TPM], sliding)
	}
	return minutes
}

func TestSuspectsHoldTheWorstRunAtEveryOverflow(t *testing.T) {
	for seed := range uint64(20_000) {
		r := rand.New(rand.NewPCG(seed, 1))
		charges, at := make([]charge, 2+r.IntN(8)), timeline.Day
		for i := range charges {
			at += r.Int64N(70 * timeline.Second)
			charges[i] = charge{at, float64(1 + r.IntN(100))}
		}
		limit := float64(40 + r.IntN(80))
		spans := ceilingsOf(minutesOf(charges), record.TPM, nil).suspects(limit)
		for k, last := range charges {
			// The most by which a run that ends here overflows: of all, and of those within a span.
			var sum, worst, worstHeld float64
			for _, first := range slices.Backward(charges[:k+1]) {
				sum += first.amount
				over := sum - limit*(1+float64(last.at-first.at)/float64(timeline.Minute))
				if worst = max(worst, over); slices.ContainsFunc(spans, func(s timeline.Span) bool { return s.From <= first.at && last.at <= s.To }) {
					worstHeld = max(worstHeld, over)
				}
			}
			if worstHeld != worst {
				t.Fatalf("seed %d: an overflow of %g shows as %g within %v", seed, worst, worstHeld, spans)
			}
		}
	}
}

package provider

import (
	"time"

	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/bucket"
)

// Rivals returns the other ways in which providers are known to meter a
// per-minute budget. Those with the meter's own algorithm and window come first.
func (m *Meter) Rivals() []Meter {
	shapes := []bucket.Shape{m.Shape}
	for _, window := range []time.Duration{time.Minute, 10 * time.Second, time.Second} {
		for _, algorithm := range []bucket.Algorithm{bucket.TokenBucket, bucket.Sliding, bucket.Fixed} {
			if algorithm != m.Algorithm || window != m.Span() {
				shapes = append(shapes, bucket.Shape{Budget: m.Budget, Algorithm: algorithm, Window: window})
			}
		}
	}
	var rivals []Meter
	for _, shape := range shapes {
		rival := *m
		if rival.Shape = shape; shape != m.Shape {
			rivals = append(rivals, rival)
		}
		for _, rival.Admit = range m.knownCharges() {
			if rival.Admit != m.Admit {
				rivals = append(rivals, rival)
			}
		}
	}
	return rivals
}

func (m *Meter) knownCharges() []Formula {
	switch {
	case m.Settle != nil:
		return nil // only the provider that documents a reservation is known to settle one
	case m.Budget == record.ITPM:
		return []Formula{allInput, uncachedInput}
	case m.Budget == record.TPM:
		return []Formula{allInput, uncachedInput, allTokens, uncachedTotal, inputOrCap, inputPlusCap}
	}
	return nil
}

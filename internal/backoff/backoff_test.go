package backoff

import (
	"testing"
	"time"
)

func TestWait(t *testing.T) {
	const s, none = time.Second, -1
	plain := Default()
	plain.Jitter = NoJitter
	for name, c := range map[string]struct {
		policy              Policy
		retried             int
		elapsed, hint, want time.Duration
	}{
		"doubles":                   {plain, 3, 0, 0, 8 * s},
		"is capped":                 {plain, 7, 0, 0, 30 * s},
		"full jitter":               {Default(), 3, 0, 0, 4 * s},
		"quarter jitter":            {SDK(), 1, 0, 0, 875 * time.Millisecond},
		"hint comes first":          {SDK(), 0, 0, 20 * s, 20 * s},
		"hint is spread":            {Default(), 0, 0, 20 * s, 22 * s},
		"spread keeps the deadline": {Default(), 0, 39 * s, 20 * s, 20500 * time.Millisecond},
		"out of retries":            {Default(), 8, 0, 0, none},
		"hint past the deadline":    {Default(), 0, 41 * s, 20 * s, none},
		"wait past the deadline":    {plain, 3, 53 * s, 0, none},
	} {
		got, ok := c.policy.Wait(c.retried, c.elapsed, c.hint, 0.5)
		if !ok {
			got = none
		}
		if got != c.want {
			t.Errorf("%s: wait = %v, want %v", name, got, c.want)
		}
	}
}

package instrument_test

import (
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/ratelog/ratelog/analyze"
	"github.com/ratelog/ratelog/ingest"
	"github.com/ratelog/ratelog/instrument"
	"github.com/ratelog/ratelog/instrument/spanfile"
	"github.com/ratelog/ratelog/internal/mockllm"
	"github.com/ratelog/ratelog/internal/table"
)

// runHour sends the same hour of traffic each time: 30 calls a minute of 1,000
// tokens on average, and three times that for two minutes in every ten. It returns
// the waits in the limiter, sorted, and writes the spans to path.
func runHour(t *testing.T, url, model string, l mockllm.Limits, path string, opts ...instrument.Option) (waits []time.Duration, tally mockllm.Tally) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.Date(2027, 1, 4, 9, 0, 0, 0, time.UTC)))
		pool := &mockllm.Provider{Limits: l, Latency: 2 * time.Second}
		h := newHarness(t, pool, opts...)
		exporter, err := spanfile.Append(path)
		if err != nil {
			t.Fatal(err)
		}
		h.provider.RegisterSpanProcessor(sdktrace.NewBatchSpanProcessor(exporter, sdktrace.WithBlocking()))
		var calls sync.WaitGroup
		random := rand.New(rand.NewPCG(1, 2))
		for start := time.Now(); time.Since(start) < time.Hour; {
			gap := 2 * time.Second
			if time.Now().Minute()%10 >= 8 {
				gap /= 3
			}
			time.Sleep(time.Duration(random.ExpFloat64() * float64(gap)))
			body, ctx := sized(model, 200+random.IntN(1600), 100, false), instrument.WithConversation(t.Context(), strconv.Itoa(random.Int()))
			calls.Go(func() {
				if got := h.post(ctx, url, body); got.status != http.StatusOK && got.status != http.StatusTooManyRequests {
					t.Error(got.err)
				}
			})
		}
		calls.Wait()
		if err := h.provider.Shutdown(t.Context()); err != nil {
			t.Fatal(err)
		}
		for _, s := range h.spans() {
			if ms, _ := strconv.Atoi(s["ratelog.queue_ms"]); ms > 0 {
				waits = append(waits, time.Duration(ms)*time.Millisecond)
			}
		}
		tally = pool.Tally()
	})
	slices.Sort(waits)
	return waits, tally
}

func predict(t *testing.T, path string) analyze.Waits {
	attempts := table.New(table.Options{})
	defer attempts.Close()
	if err := ingest.Read(t.Context(), []string{path}, ingest.Options{}, attempts); err != nil {
		t.Fatal(err)
	}
	result, err := analyze.Replay(t.Context(), attempts, analyze.Options{}, analyze.Scenario{Pace: true, MaxWait: 5 * time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	return result.Waits
}

func TestReplayPredictsTheLimitersWaits(t *testing.T) {
	for name, c := range map[string]struct {
		url, model string
		limits     mockllm.Limits
	}{
		"openai tokens":      {chatURL, "gpt-4o", mockllm.Limits{RPM: 500, TPM: 48_000}},
		"anthropic requests": {claudeURL, "claude-sonnet-5", mockllm.Limits{RPM: 48, ITPM: 1_000_000, OTPM: 100_000}},
	} {
		t.Run(name, func(t *testing.T) {
			throttled, paced := filepath.Join(t.TempDir(), "throttled.jsonl"), filepath.Join(t.TempDir(), "paced.jsonl")
			_, before := runHour(t, c.url, c.model, c.limits, throttled)
			waits, after := runHour(t, c.url, c.model, c.limits, paced, instrument.WithLimiter(instrument.Limiter{MaxWait: 5 * time.Minute}))
			if before.Refused < 100 || after.Refused > 0 {
				t.Fatalf("%d refusals without the limiter and %d with it", before.Refused, after.Refused)
			}
			agree := func(what string, live, predicted int64) {
				t.Logf("%s: %d live, %d predicted", what, live, predicted)
				between(t, what, float64(live)/float64(predicted), 0.9, 1.1)
			}
			p := predict(t, throttled)
			agree("calls that waited", int64(len(waits)), p.Calls)
			agree("p50", waits[len(waits)/2].Milliseconds(), p.P50MS)
			agree("p95", waits[len(waits)*95/100].Milliseconds(), p.P95MS)
			agree("longest", waits[len(waits)-1].Milliseconds(), p.LongestMS)
			// The paced hour has no refusal, and must still show the same shortage.
			agree("p95 replayed from the paced hour", predict(t, paced).P95MS, p.P95MS)
		})
	}
}

package samples

import (
	"context"
	"net/http"
	"time"

	"github.com/ratelog/ratelog/instrument"
	"github.com/ratelog/ratelog/internal/mockllm"
)

// No request leaves the process: each client's transport is its mock.
const (
	openAIURL    = "https://api.openai.com/v1/chat/completions"
	anthropicURL = "https://api.anthropic.com/v1/messages"
	bedrockModel = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"
	bedrockURL   = "https://bedrock-runtime.us-east-1.amazonaws.com/model/" + bedrockModel + "/converse"
)

func route(name string) context.Context { return instrument.WithRoute(context.Background(), name) }

// growingChats sends the whole history with every turn. Each week there are more
// chats, and the documents retrieved for each turn are longer.
func growingChats(w *world) {
	pool := &mockllm.Provider{Limits: mockllm.Limits{RPM: 500, TPM: 30_000}}
	s := w.service("support-chat", openAIURL, "gpt-4.1", pool, instrument.WithAccount("production"))
	tenants := []string{"tenant-a", "tenant-a", "tenant-a", "tenant-a", "tenant-b", "tenant-b", "tenant-c", "tenant-d"}
	w.arrivals("chats", 25, func() float64 { return (17 + 6*progress()) * busy() }, func(d dice) {
		ctx := instrument.WithTenant(route("answer"), tenants[d.IntN(len(tenants))])
		var h history
		h.add(d, "system", 1400)
		for turns := d.tokens(4.5, 0.65); turns > 0 && h.tokens() < 24_000; turns-- {
			h.add(d, "user", d.tokens(520+280*progress(), 0.5))
			output := min(d.tokens(230, 0.5), 1024)
			if !s.call(ctx, d, &h, 1024, mockllm.Answer{Output: output}) {
				return
			}
			h.cached = h.tokens() / 128 * 128
			h.add(d, "assistant", output)
			time.Sleep(seconds(d.around(28, 0.6)))
		}
	})
}

// busyAgent reviews a change with several workers, each in a quick loop of small,
// mostly cached steps.
func busyAgent(w *world) {
	pool := &mockllm.Provider{Limits: mockllm.Limits{RPM: 50, ITPM: 50_000, OTPM: 10_000}}
	s := w.service("review-agent", anthropicURL, "claude-haiku-4-5", pool, instrument.WithAccount("engineering"))
	w.arrivals("reviews", 1, func() float64 { return (0.5 + 0.1*progress()) * busy() }, func(d dice) {
		together(d, 2+d.IntN(4), func(d dice) {
			h := prompt(d, d.tokens(1500, 0.2))
			for steps := d.tokens(16, 0.25); steps > 0; steps-- {
				output := d.tokens(55, 0.4)
				if !s.call(route("review"), d, h, 4096, mockllm.Answer{Output: output, Latency: seconds(d.around(1.1, 0.3))}) {
					return
				}
				h.cached = h.tokens()
				h.add(d, "assistant", output)
				h.add(d, "tool", d.tokens(120, 0.6))
				time.Sleep(seconds(d.around(0.4, 0.7)))
			}
		})
	})
}

// sharedKey has search share its limit with an import, and with an afternoon job
// that nobody has instrumented. The limit is raised after two weeks.
func sharedKey(w *world) {
	pool := &mockllm.Provider{Limits: mockllm.Limits{RPM: 500, TPM: 60_000}}
	w.running.Go(func() {
		time.Sleep(2*week + 9*time.Hour)
		pool.SetLimits(mockllm.Limits{RPM: 500, TPM: 80_000})
	})
	search := w.service("search", openAIURL, "gpt-4.1-mini", pool, instrument.WithAccount("production"))
	w.arrivals("searches", 50, func() float64 { return 42 * busy() }, func(d dice) {
		search.call(route("rerank"), d, prompt(d, d.tokens(3200, 0.35)), 256, mockllm.Answer{Output: d.tokens(90, 0.3)})
	})
	batch := func(s *service, workers int, items float64, pause func() float64) func(dice) {
		return func(d dice) {
			together(d, workers, func(d dice) {
				for n := d.tokens(items, 0.15); n > 0; n-- {
					s.call(route("describe"), d, prompt(d, d.tokens(4500, 0.25)), 512, mockllm.Answer{Output: d.tokens(200, 0.3)})
					time.Sleep(seconds(d.around(pause(), 0.2)))
				}
			})
		}
	}
	w.weekdays("import", 14.1, batch(w.service("catalog-import", openAIURL, "gpt-4.1-mini", pool, instrument.WithAccount("production")), 1, 75, func() float64 { return 6 }))
	unseen := &service{world: w, url: openAIURL, model: "gpt-4.1-mini", client: &http.Client{Transport: pool}}
	w.weekdays("unseen", 14, batch(unseen, 2, 150, func() float64 { return 12 - 8*progress() }))
}

// largeDocuments now and then meets one that is larger than the whole limit. Its
// account also runs out of credit for an afternoon.
func largeDocuments(w *world) {
	pool := &mockllm.Provider{Limits: mockllm.Limits{RPM: 500, TPM: 30_000}}
	s := w.service("contract-summary", openAIURL, "gpt-4o", pool, instrument.WithAccount("legal"))
	broke := begins.Add(3*week + 2*day + 12*time.Hour)
	w.arrivals("contracts", 5, func() float64 { return 5 * busy() }, func(d dice) {
		answer := mockllm.Answer{Output: d.tokens(600, 0.3)}
		if since := time.Since(broke); since > 0 && since < 5*time.Hour {
			answer.Fault = mockllm.NoCredit
		}
		s.call(route("summarise"), d, prompt(d, min(d.tokens(7000, 0.6), 48_000)), 2048, answer)
	})
}

// idleReservations writes its sections all at once, each with a max_tokens that
// Bedrock reserves and the answers never approach.
func idleReservations(w *world) {
	pool := &mockllm.Provider{Limits: mockllm.Limits{RPM: 200, TPM: 200_000}}
	s := w.service("report-writer", bedrockURL, bedrockModel, pool)
	w.arrivals("reports", 1, busy, func(d dice) {
		together(d, []int{2, 3, 3, 4, 4, 4, 5, 5, 5, 7}[d.IntN(10)], func(d dice) {
			s.call(route("section"), d, prompt(d, d.tokens(2500, 0.3)), 32_000, mockllm.Answer{Output: d.tokens(700, 0.3)})
		})
	})
}

package samples

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/ratelog/ratelog/internal/mockllm"
	"github.com/ratelog/ratelog/internal/mockllm/world"
)

// No request leaves the process: each client's transport is its mock.
const (
	openAIURL    = "https://api.openai.com/v1/chat/completions"
	anthropicURL = "https://api.anthropic.com/v1/messages"
	azureURL     = "https://sample.openai.azure.com/openai/deployments/gpt-4.1-nano/chat/completions"
	bedrockModel = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"
	bedrockURL   = "https://bedrock-runtime.us-east-1.amazonaws.com/model/" + bedrockModel + "/converse"
)

const (
	week       = 7 * world.Day
	weeks      = 5
	sdkRetries = 2
)

// stories gives each pool's clients.
var stories = []func(*rand.Rand) []*client{growingChats, busyAgent, sharedKey, largeDocuments, idleReservations, healthyPool}

// inOfficeHours is so many an hour at a weekday's peak.
func inOfficeHours(perHour float64) func(time.Duration) float64 {
	return func(at time.Duration) float64 { return perHour * world.Busy(at) }
}

func single(input, inputSigma, output float64, maxTokens int) *world.Kind {
	k := world.Item
	k.Opening, k.Output, k.MaxTokens = world.Spread{Median: input, Sigma: inputSigma}, world.Spread{Median: output, Sigma: 0.3}, maxTokens
	return &k
}

// together plans some tasks of a kind at about the start of each of some others.
func together(r *rand.Rand, k *world.Kind, occasions []world.Task, counts ...int) (tasks []world.Task) {
	for _, occasion := range occasions {
		for range counts[r.IntN(len(counts))] {
			tasks = append(tasks, k.Task(r, occasion.At+time.Duration(r.IntN(2000))*time.Millisecond))
		}
	}
	slices.SortFunc(tasks, func(a, b world.Task) int { return cmp.Compare(a.At, b.At) })
	return tasks
}

// growingChats sends the whole history with every turn, and loses a user whose turn fails.
// Chats grow in number, ever more slowly, and the documents retrieved for each turn get longer.
func growingChats(r *rand.Rand) []*client {
	s, growth := world.Service{Name: "support-chat", Retries: sdkRetries, OnFailure: world.GivesUp}, world.Slowing(2.6, 3)
	k := world.Chat
	k.MaxTokens, k.MostInput, k.Cached = 1024, 24_000, true
	for n := range weeks {
		k.Message = world.Spread{Median: 450 + 40*float64(n), Sigma: 0.5}
		s.Tasks = append(s.Tasks, k.Arrivals(r, time.Duration(n)*week, time.Duration(n+1)*week, func(at time.Duration) float64 {
			return 12 * world.Busy(at) * growth(float64(at)/float64(week))
		})...)
	}
	return []*client{{
		Service: s, url: openAIURL, model: "gpt-4.1", account: "production", route: "answer",
		pool:    &mockllm.Provider{Limits: mockllm.Limits{RPM: 500, TPM: 30_000}},
		tenants: []string{"tenant-a", "tenant-a", "tenant-a", "tenant-a", "tenant-b", "tenant-b", "tenant-c", "tenant-d"},
	}}
}

// busyAgent reviews a change with several agents, each in a quick loop of small, mostly cached steps.
func busyAgent(r *rand.Rand) []*client {
	k := &world.Kind{
		Turns: world.Spread{Median: 16, Sigma: 0.25}, Opening: world.Spread{Median: 1500, Sigma: 0.2}, Message: world.Spread{Median: 120, Sigma: 0.6},
		Output: world.Spread{Median: 40, Sigma: 0.4}, PauseSeconds: world.Spread{Median: 0.4, Sigma: 0.7}, MaxTokens: 4096, Cached: true,
	}
	reviews := world.Item.Arrivals(r, 0, weeks*week, inOfficeHours(0.55))
	return []*client{{
		Name: "review-agent", Tasks: together(r, k, reviews, 2, 3, 4, 5), Retries: sdkRetries, OnFailure: world.GivesUp,
		url: anthropicURL, model: "claude-haiku-4-5", account: "engineering", route: "review", usesTools: true,
		pool: &mockllm.Provider{Limits: mockllm.Limits{RPM: 50, ITPM: 50_000, OTPM: 10_000}},
	}}
}

// sharedKey has search share its limit with the workers of an import, and with an afternoon
// job that nobody has instrumented. The limit is raised after a week.
func sharedKey(r *rand.Rand) []*client {
	pool := &mockllm.Provider{Limits: mockllm.Limits{RPM: 500, TPM: 60_000}}
	time.AfterFunc(week+9*time.Hour, func() { pool.SetLimits(mockllm.Limits{RPM: 500, TPM: 80_000}) })
	weekdays := func(name string, at time.Duration, workers, tasks int, pauseSeconds float64) world.Service {
		s, k := world.Service{Name: name, Workers: workers, Retries: sdkRetries}, single(4500, 0.25, 200, 512)
		k.PauseSeconds = world.Spread{Median: pauseSeconds, Sigma: 0.2}
		for day := time.Duration(0); day < weeks*week; day += world.Day {
			if day%week < 5*world.Day {
				s.Tasks = append(s.Tasks, k.Batch(r, day+at, tasks)...)
			}
		}
		return s
	}
	searches := world.Service{Name: "search", Tasks: single(3200, 0.35, 90, 256).Arrivals(r, 0, weeks*week, inOfficeHours(42)), Retries: sdkRetries}
	all := []*client{
		{Service: searches, route: "rerank"},
		{Service: weekdays("catalog-import", 14*time.Hour+6*time.Minute, 2, 80, 8), route: "describe"},
		{Service: weekdays("unseen", 14*time.Hour, 2, 200, 10), unlogged: true},
	}
	for _, c := range all {
		c.url, c.model, c.account, c.pool = openAIURL, "gpt-4.1-mini", "production", pool
	}
	return all
}

// largeDocuments now and then meets one that is larger than the whole limit. Its
// account also runs out of credit for an afternoon.
func largeDocuments(r *rand.Rand) []*client {
	const broke = 3*week + 2*world.Day + 12*time.Hour
	return []*client{{
		Name: "contract-summary", Tasks: single(7000, 0.6, 600, 2048).Arrivals(r, 0, weeks*week, inOfficeHours(5)), Retries: sdkRetries,
		url: openAIURL, model: "gpt-4o", account: "legal", route: "summarise",
		pool:        &mockllm.Provider{Limits: mockllm.Limits{RPM: 500, TPM: 30_000}},
		outOfCredit: func(at time.Duration) bool { return at > broke && at < broke+5*time.Hour },
	}}
}

// idleReservations writes its sections all at once, each with a max_tokens that
// Bedrock reserves and the answers never approach.
func idleReservations(r *rand.Rand) []*client {
	reports := world.Item.Arrivals(r, 0, weeks*week, inOfficeHours(1))
	return []*client{{
		Name: "report-writer", Tasks: together(r, single(2500, 0.3, 700, 32_000), reports, 2, 3, 3, 4, 4, 4, 4, 5, 5, 6), Retries: sdkRetries,
		url: bedrockURL, model: bedrockModel, route: "section",
		pool: &mockllm.Provider{Limits: mockllm.Limits{RPM: 200, TPM: 200_000}},
	}}
}

// healthyPool sorts tickets, well within its limits.
func healthyPool(r *rand.Rand) []*client {
	return []*client{{
		Name: "ticket-triage", Tasks: single(900, 0.4, 30, 128).Arrivals(r, 0, weeks*week, inOfficeHours(15)), Retries: sdkRetries,
		url: azureURL, model: "gpt-4.1-nano", route: "classify",
		pool: &mockllm.Provider{Limits: mockllm.Limits{RPM: 120, TPM: 20_000}},
	}}
}

package main

import (
	"fmt"
	"strings"
	"testing"
)

// somePrices are made up, per token.
const somePrices = `{
	"sample_spec": {"input_cost_per_token": 0},
	"gpt-5.4": {"litellm_provider": "openai", "input_cost_per_token": 2e-6, "output_cost_per_token": 1e-5, "input_cost_per_token_batches": 1e-6, "output_cost_per_token_batches": 5e-6},
	"claude-opus-5": {"litellm_provider": "anthropic", "input_cost_per_token": 5e-6, "output_cost_per_token": 2e-5, "cache_read_input_token_cost": 5e-7}
}`

func TestScenarios(t *testing.T) {
	search, chat := everySecond("openai", "gpt-5.4", `"service":"search"`), everySecond("openai", "gpt-5.4", `"service":"chat",`+cachedCall)
	onClaude := everySecond("anthropic", "claude-opus-5", `"service":"review"`)
	const exactly = "--headroom 0% --target 100% "
	// Each service sends 60 calls of 1,000 input tokens a minute, and a bucket of a minute's worth lasts through the five with a sixth less.
	near := func(path string, want float64) string {
		return fmt.Sprintf(`%q:{"between":[%g,%g]}`, path, 0.99*want, 1.01*want)
	}
	const atTarget = "pools.0.budgets.tpm.sizing.at_target"
	// A month is 8,669 times the log's 299 s.
	const months = 30 * 86400 / 299.0
	checkRules(t, map[string]ruleCase{
		"one service triples": {
			log: search + chat, flags: exactly + "--scale search=3x",
			want: near(atTarget, 200_000) + "," + near("pools.0.budgets.tpm.required", 100_000) + `,"pools.0.scenario.calls":1200`,
		},
		"and all doubles too": {log: search + chat, flags: exactly + "--scale search=3x --scale 2x", want: near(atTarget, 400_000)},
		"on top of growth": {
			log: search + chat, flags: exactly + "--scale 2x --growth 10%/week --horizon 2026-12-21T10:05",
			want: near("pools.0.budgets.tpm.sizing.unrounded", 242_000) + `,"settings.horizon_days":14`,
		},
		"without a service": {log: search + chat, flags: exactly + "--without chat", want: near(atTarget, 50_000)},
		// On Claude the cached 900 of each call do not count.
		"a move beside the pool's own traffic": {
			log: search + chat + onClaude, flags: exactly + "--move chat=anthropic/claude-opus-5 --pool anthropic --limit itpm=52k",
			want: near("pools.0.budgets.itpm.sizing.at_target", 55_000) + `,"pools.0.advice":"ask","pools.0.scenario.moved_in":300,"pools.0.totals.calls":300,"pools.0.caveats.0.code":"moved_tokens"`,
		},
		"the pool that it leaves": {log: search + chat + onClaude, flags: exactly + "--move chat=anthropic/claude-opus-5 --pool openai", want: near(atTarget, 50_000)},
		"a move to a pool that is new": {
			log: search + chat, flags: exactly + "--move search=claude/claude-opus-5 --scale search=50x --pool anthropic",
			want: near("pools.0.budgets.itpm.sizing.at_target", 2_500_000) + `,"pools.0.grant.name":"Build","pools.0.totals.calls":0`,
		},
		// A call costs 0.003 at OpenAI, and on Claude 0.007, or 0.00295 with its cache.
		"a month's cost": {
			log: search + chat, flags: "--prices prices.json --move chat=anthropic/claude-opus-5 --scale search=2x",
			want: near("monthly.today", 1.8*months) + "," + near("monthly.scenario", (1.8+0.885)*months) + "," + near("monthly.services.1.scenario", 0.885*months) + "," + near("pools.0.cost", 1.8),
		},
		"configured prices come first": {
			log: search, flags: "--prices prices.json", config: "[[pool]]\nprices = { input = 1, output = 0 }", want: near("monthly.today", 0.3*months),
		},
		"a batch has its own": {log: everySecond("openai", "gpt-5.4", `"service_tier":"batch"`), flags: "--prices prices.json", want: near("monthly.today", 0.45*months)},
		"an unknown price is not zero": {
			log: search + everySecond("openai", "gpt-4.1", ""), flags: "--prices prices.json", want: `"monthly.unpriced_pools":1,"pools.0.monthly.today":null,"coverage.caveats.0.code":"no_price"`,
		},
	})
}

func TestAScenarioWithAnUnknownNameListsTheKnownOnes(t *testing.T) {
	log := everySecond("openai", "gpt-5.4", `"service":"search"`) + everySecond("openai", "text-embedding-3-small", `"service":"index"`) +
		everySecond("anthropic", "claude-opus-5", `"service":"chat","account":"a"`) + everySecond("anthropic", "claude-opus-5", `"service":"chat","account":"b"`)
	t.Chdir(folder{"calls.jsonl": []byte(log), "empty.json": []byte("{}")}.save(t))
	for flags, want := range map[string]string{
		"--scale serch=3x":                      "they come from chat, index, search",
		"--without serch":                       "they come from chat, index, search",
		"--move serch=openai/gpt-5":             "they come from chat, index, search",
		"--move search=anthropic/claude-opus-9": "claude-opus-4-8, claude-opus-5, ",
		"--move search=antropic/claude-opus-5":  "anthropic, aws.bedrock",
		"--move search=anthropic/claude-opus-5": "anthropic/claude-opus-5@a, anthropic/claude-opus-5@b; give the whole name",
		"--move search=openai/gpt-5.4":          "has no call that could move",
		"--move index=openai/gpt-5":             "has no call that could move",
		"--move chat=openai/o3 --without chat":  "both moved and left out",
		"--scale 100x --scale search=100x":      "at most 1000",
		"--horizon 2026-03-01":                  "runs from 2026-12-07 to 2026-12-07",
		"--horizon 2027-02-30":                  "like 2027-03-01, 90d",
		"--prices empty.json":                   "empty.json: this is not a price catalogue",
	} {
		if _, failure := tryReport(t, append(strings.Fields(flags), "calls.jsonl")...); !strings.Contains(failure, want) {
			t.Errorf("%s: got the error %q, want %q", flags, failure, want)
		}
	}
}

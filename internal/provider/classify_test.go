package provider

import (
	"strings"
	"testing"
	"time"

	"github.com/ratelog/ratelog/instrument/record"
)

// headers makes a lookup from "name: value" lines.
func headers(lines ...string) func(string) string {
	values := map[string]string{}
	for _, line := range lines {
		name, value, _ := strings.Cut(line, ": ")
		values[name] = value
	}
	return func(name string) string { return values[name] }
}

// describe spells out a verdict: outcome and budget, then each known figure.
func describe(v Verdict) string {
	parts := []string{v.Outcome.String()}
	if v.Exhausted != record.NoBudget {
		parts = append(parts, v.Exhausted.String())
	}
	add := func(name string, c record.Count) {
		if c.Known() {
			parts = append(parts, name+"="+c.String())
		}
	}
	add("requested", v.Requested)
	add("wait", v.RetryAfterMS)
	for _, b := range record.MeteredBudgets() {
		add(b.String(), v.Readings[b].Limit)
		add(b.String()+".left", v.Readings[b].Remaining)
		add(b.String()+".reset", v.Readings[b].ResetMS)
	}
	return strings.Join(parts, " ")
}

const (
	openAIThrottle = `Rate limit reached for gpt-4o in organization org-x on tokens per min (TPM): Limit 30000, Used 14567, Requested 24754. Please try again in 18.642s.`
	noQuota        = `{"error":{"message":"You exceeded your current quota, please check your plan and billing details.","type":"insufficient_quota","code":"insufficient_quota"}}`
	claudeThrottle = `{"type":"error","error":{"type":"rate_limit_error","message":"This request would exceed the rate limit for your organization (0-1) of 50,000 input tokens per minute. Reduce the maximum tokens requested, or try again later."}}`
)

func geminiError(violations string) string {
	return `{"error":{"code":429,"message":"You exceeded your current quota, please check your plan and billing details.","status":"RESOURCE_EXHAUSTED",
"details":[{"violations":[` + violations + `]},{"retryDelay": "36s"}]}}`
}

var verdicts = []struct {
	name string
	in   Evidence
	want string
}{
	{"nothing", Evidence{}, "unknown"},
	{"unrecognised text", Evidence{Text: "something odd"}, "unknown"},
	{"served", Evidence{Status: 200, Header: headers("retry-after: 25")}, "ok"},
	{"bare 429", Evidence{Status: 429}, "throttled unknown"},
	{"stated figures", Evidence{Provider: "openai", Status: 429, Text: openAIThrottle}, "throttled tpm requested=24754 wait=18642 tpm=30000 tpm.left=15433"},
	{"no status", Evidence{Text: "Failed after 3 attempts. Last error: " + openAIThrottle}, "throttled tpm requested=24754 wait=18642 tpm=30000 tpm.left=15433"},
	{"inside a 200", Evidence{Status: 200, Text: `{"code":"rate_limit_exceeded"}`}, "throttled unknown"},
	{"daily", Evidence{Status: 429, Text: "Rate limit reached for m on requests per day (RPD): Limit 200, Used 200, Requested 1. Please try again in 7m12s."}, "throttled rpd requested=1 wait=432000 rpd=200 rpd.left=0"},
	{"type alone", Evidence{Status: 429, Text: `{"error":{"type":"tokens"}}`}, "throttled tokens"},
	{"empty balance", Evidence{Provider: "openai", Status: 429, Text: noQuota}, "billing"},
	{"empty balance as an SDK words it", Evidence{Provider: "openai", Text: "RateLimitError: Error code: 429 - " + noQuota}, "billing"},
	{"the same code from Alibaba", Evidence{Provider: Detect("dashscope-intl.aliyuncs.com", ""), Status: 429, Text: noQuota}, "throttled unknown"},
	{"the same code from an unlisted vendor", Evidence{Provider: "acme", Status: 429, Text: noQuota}, "throttled unknown"},
	{"ramp", Evidence{Provider: "openai", Status: 429, Text: `{"type":"rate_limit_error","code":"slow_down"}`}, "ramp"},
	{"flex tier", Evidence{Provider: "openai", Status: 429, Text: "Resource Unavailable"}, "overloaded"},
	{"daily headers", Evidence{Provider: "openai", Status: 200, Header: headers("x-ratelimit-limit-requests: 10000", "x-ratelimit-remaining-requests: 9999", "x-ratelimit-reset-requests: 8.64s")}, "ok rpd=10000 rpd.left=9999 rpd.reset=8640"},
	{"a tighter project limit", Evidence{Provider: "openai", Status: 200, Header: headers("x-ratelimit-limit-tokens: 900", "x-ratelimit-limit-project-tokens: 500")}, "ok tpm=500"},
	{"the longer of two empty budgets", Evidence{Status: 429, Header: headers("x-ratelimit-remaining-requests: 0", "x-ratelimit-reset-requests: 2s", "x-ratelimit-remaining-tokens: 0", "x-ratelimit-reset-tokens: 9s")}, "throttled tpm rpm.left=0 rpm.reset=2000 tpm.left=0 tpm.reset=9000"},
	{"a date to wait for", Evidence{Status: 503, Header: headers("date: Sat, 02 Jan 2027 10:00:00 GMT", "retry-after: Sat, 02 Jan 2027 10:00:07 GMT")}, "overloaded wait=7000"},
	{"a date by our clock", Evidence{Status: 503, At: time.Date(2027, 1, 2, 10, 0, 4, 0, time.UTC), Header: headers("retry-after: Sat, 02 Jan 2027 10:00:07 GMT")}, "overloaded wait=3000"},
	{"milliseconds first", Evidence{Status: 503, Header: headers("retry-after: 1", "retry-after-ms: 250")}, "overloaded wait=250"},
	{"zero milliseconds", Evidence{Status: 503, Header: headers("retry-after: 1", "retry-after-ms: 0")}, "overloaded wait=1000"},
	{"an echoed prompt", Evidence{Status: 400, Text: "cannot parse: " + openAIThrottle[:40] + " overloaded"}, "client_error"},
	{"standard fields", Evidence{Status: 429, Header: headers(`ratelimit-policy: "m";q=100;w=60, "d";q=900;w=86400`, `ratelimit: "d";r=7;t=9, "m";r=0;t=30`)}, "throttled rpm rpm=100 rpm.left=0 rpd=900 rpd.left=7"},

	{"Anthropic", Evidence{Provider: "anthropic", Text: "429 " + claudeThrottle}, "throttled itpm itpm=50000"},
	{"Anthropic, budget full", Evidence{Provider: "anthropic", Status: 429, Text: claudeThrottle, Header: headers("anthropic-ratelimit-input-tokens-limit: 50000", "anthropic-ratelimit-input-tokens-remaining: 50000")}, "oversize itpm itpm=50000 itpm.left=50000"},
	{"Anthropic's summed tokens", Evidence{Provider: "anthropic", Status: 200, Header: headers("anthropic-ratelimit-input-tokens-limit: 80", "anthropic-ratelimit-output-tokens-limit: 20", "anthropic-ratelimit-tokens-limit: 100")}, "ok itpm=80 otpm=20"},
	{"a workspace's tokens", Evidence{Provider: "anthropic", Status: 200, Header: headers("anthropic-ratelimit-input-tokens-limit: 80", "anthropic-ratelimit-output-tokens-limit: 20", "anthropic-ratelimit-tokens-limit: 30")}, "ok tpm=30 itpm=80 otpm=20"},
	{"spend limit", Evidence{Provider: "anthropic", Status: 429, Text: `{"type":"rate_limit_error","details":{"error_code":"enforced_spend_limit_reached"}}`}, "billing"},
	{"low credit", Evidence{Provider: "anthropic", Status: 400, Text: "Your credit balance is too low"}, "billing"},
	{"acceleration", Evidence{Provider: "anthropic", Status: 429, Text: "would exceed your organization's maximum usage increase rate for input tokens per minute"}, "ramp"},

	{"Gemini by the day", Evidence{Provider: "gemini", Status: 429, Text: geminiError(`{"quotaId":"GenerateRequestsPerDayPerProjectPerModel-FreeTier","quotaValue":"250"}`)}, "throttled rpd wait=36000 rpd=250"},
	{"Gemini by the minute", Evidence{Provider: "gemini", Status: 429, Text: geminiError(`{"quotaId":"GenerateRequestsPerMinutePerProjectPerModel","quotaValue":"10"}`)}, "throttled rpm wait=36000 rpm=10"},
	{"Gemini, both, through OpenAI's SDK", Evidence{Provider: "openai", Status: 429, Text: geminiError(`{'quotaId': 'GenerateRequestsPerMinutePerProjectPerModel'},{'quotaId': 'GenerateRequestsPerDayPerProjectPerModel'}`)}, "throttled rpd wait=36000"},
	{"Vertex's shared pool", Evidence{Provider: "vertex_ai", Status: 429, Text: `{"status":"RESOURCE_EXHAUSTED"}`}, "overloaded"},
	{"Vertex's quota", Evidence{Provider: "vertex_ai", Text: "429 RESOURCE_EXHAUSTED Quota exceeded for aiplatform.googleapis.com/online_prediction_output_tokens_per_minute_per_base_model"}, "throttled otpm"},

	{"Azure's -1", Evidence{Provider: "azure", Status: 429, Header: headers("x-ratelimit-limit-tokens: -1", "x-ratelimit-remaining-tokens: -1", "x-ratelimit-reset-tokens: 0")}, "throttled unknown"},
	{"Azure's other spelling", Evidence{Provider: "azure", Status: 429, Header: headers("x-rate-limit-reset-tokens: 55", "policy-id: DeploymentRatelimit-Token")}, "throttled tpm wait=55000"},
	{"Azure's text", Evidence{Provider: "azure", Status: 429, Text: "have exceeded call rate limit of your current tier. Please retry after 6 seconds."}, "throttled rpm wait=6000"},
	{"Foundry", Evidence{Provider: "azure", Status: 429, Text: "Rate limit of 250000 per 60s exceeded for UserByModelByMinuteUncachedInputTokens."}, "throttled itpm itpm=250000"},

	{"Bedrock's tokens", Evidence{Text: "StatusCode: 429, ThrottlingException: Too many tokens, please wait before trying again."}, "throttled tpm"},
	{"Bedrock's day", Evidence{Provider: "bedrock", Status: 429, Text: "Too many tokens per day, please wait"}, "throttled tpd"},
	{"a cold model", Evidence{Provider: "bedrock", Status: 429, Header: headers("x-amzn-errortype: ModelNotReadyException:http://x")}, "overloaded"},

	{"a gateway's key limit", Evidence{Provider: "openai", Status: 429, Header: headers("x-ratelimit-limit-tokens: 9"), Text: "Rate limit exceeded for api_key: k. Limit type: tokens. Current limit: 9, Remaining: 0."}, "gateway"},
	{"a gateway relaying", Evidence{Text: "litellm.RateLimitError: AnthropicException - " + claudeThrottle}, "throttled itpm itpm=50000"},
	{"Envoy", Evidence{Status: 429, Header: headers("x-envoy-ratelimited: true")}, "gateway"},
	{"Groq's 413", Evidence{Provider: "groq", Status: 413, Text: "Request too large for model m on tokens per minute (TPM): Limit 6000, Requested 12089, please reduce"}, "oversize tpm requested=12089 tpm=6000"},
	{"Cerebras", Evidence{Provider: "cerebras", Status: 429, Text: `{"message":"Tokens per minute limit exceeded","code":"token_quota_exceeded"}`}, "throttled tpm"},
	{"xAI", Evidence{Provider: "xai", Status: 429, Text: "Tokens per Minute (actual/limit): 65605/16000"}, "throttled tpm tpm=16000"},
	{"DeepSeek", Evidence{Provider: "deepseek", Status: 429}, "throttled concurrency"},
	{"OpenRouter's credits", Evidence{Provider: "openrouter", Status: 402}, "billing"},
	{"a timeout", Evidence{Text: "APITimeoutError: Request timed out."}, "network_error"},
	{"a status as the type", Evidence{Text: "500"}, "server_error"},
}

func TestClassify(t *testing.T) {
	for _, c := range verdicts {
		if got := describe(Classify(c.in)); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func FuzzClassify(f *testing.F) {
	for _, c := range verdicts {
		f.Add(c.in.Provider, c.in.Status, c.in.Text, "0")
	}
	f.Fuzz(func(t *testing.T, name string, status int, text, header string) {
		v := Classify(Evidence{Provider: name, Status: status, Text: text, Header: func(string) string { return header }})
		if v.Outcome.Refused() != (v.Exhausted != record.NoBudget) {
			t.Errorf("a budget is named for refusals, and only for them: %s", describe(v))
		}
	})
}

func BenchmarkClassify(b *testing.B) {
	for b.Loop() {
		Classify(Evidence{Provider: "openai", Status: 429, Text: openAIThrottle})
	}
}

package instrument_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ratelog/ratelog/instrument"
	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/mockllm"
)

var (
	throttle = mockllm.Answer{Fault: mockllm.Throttle}
	serve    = mockllm.Answer{}
)

func scripted(answers ...mockllm.Answer) *mockllm.Provider {
	var p mockllm.Provider
	p.Script(answers...)
	return &p
}

func TestCountedRetriesShareACall(t *testing.T) {
	// Two calls with the same body overlap, and a third follows a refusal.
	h := newHarness(t, scripted(throttle, throttle, throttle, serve, throttle, serve))
	for _, count := range []string{"0", "0", "1", "1", "2", "0"} {
		h.post(t.Context(), chatURL, hello, "X-Stainless-Retry-Count: "+count)
	}
	equal(t, "calls", h.pattern("ratelog.call.id"), "a b a b a c")
	equal(t, "retries", h.column("ratelog.retries"), "0 0 1 1 2 0")
	equal(t, "resends", h.column("http.request.resend_count"), "- - 1 1 2 -")
}

func TestAWSRetriesShareACall(t *testing.T) {
	h := newHarness(t, scripted(throttle, throttle))
	for _, c := range [][2]string{{"x", "1"}, {"y", "1"}, {"y", "2"}, {"x", "2"}} {
		h.post(t.Context(), bedrockURL, hello, "Amz-Sdk-Invocation-Id: "+c[0], "Amz-Sdk-Request: ttl=1; attempt="+c[1]+"; max=3")
	}
	equal(t, "calls", h.pattern("ratelog.call.id"), "a b b a")
	equal(t, "retries", h.column("ratelog.retries"), "0 0 1 1")
}

func TestUnmarkedRetryIsAnIdenticalRequestSoonAfterAFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t, scripted(throttle, serve, throttle, serve, throttle))
		for _, body := range []string{hello, helloStream, hello, hello, hello} {
			h.post(t.Context(), geminiURL, body)
			time.Sleep(30 * time.Second)
		}
		time.Sleep(5 * time.Minute)
		h.post(t.Context(), geminiURL, hello)
		equal(t, "calls", h.pattern("ratelog.call.id"), "a b a a c d")
		equal(t, "retries", h.column("ratelog.retries"), "0 0 1 2 0 0")
	})
}

func TestStartCallJoinsTheCallersOwnRetries(t *testing.T) {
	h := newHarness(t, scripted(throttle, mockllm.Answer{Input: 100, Output: 7}, mockllm.Answer{Input: 10, Output: 1}))
	ctx, call := instrument.StartCall(t.Context(), "summarise", instrument.WithTracerProvider(h.provider))
	for _, body := range []string{helloStream, hello, hello} {
		h.post(ctx, chatURL, body, "X-Stainless-Retry-Count: 0")
	}
	call.End()
	equal(t, "calls", h.pattern("ratelog.call.id"), "a a b -")
	equal(t, "retries", h.column("ratelog.retries"), "0 1 0 -")
	h.spans()[3].want(t, "ratelog.call.attempts=3", "gen_ai.usage.input_tokens=110", "gen_ai.usage.output_tokens=8", "ratelog.outcome=ok")
	ended := h.recorder.Ended()
	equal(t, "parent", ended[0].Parent().SpanID(), ended[3].SpanContext().SpanID())
}

func TestRecordServesClientsWithoutHTTP(t *testing.T) {
	h := newHarness(t, nil)
	ctx, parent := h.provider.Tracer("app").Start(instrument.WithTenant(t.Context(), "acme"), "handler")
	defer parent.End()
	_, call := instrument.StartCall(ctx, "predict", instrument.WithProvider("vertex"))
	attempt := record.Attempt{Model: "gemini-2.5-pro", Duration: time.Second}
	call.Record(attempt, errors.New("rpc error: code = ResourceExhausted desc = Quota exceeded for aiplatform.googleapis.com/x_requests_per_base_model"))
	attempt.Usage.Input = record.CountOf(12)
	call.Record(attempt, nil)
	call.End()
	equal(t, "calls", h.pattern("ratelog.call.id"), "a a -")
	h.spans()[0].want(t, "gen_ai.provider.name=gcp.vertex_ai", "ratelog.outcome=throttled", "ratelog.limit.exhausted=rpm", "ratelog.tenant=acme")
	h.spans()[1].want(t, "ratelog.outcome=ok", "ratelog.retries=1", "gen_ai.usage.input_tokens=12", "gen_ai.usage.output_tokens=")
}

const longKey = "Authorization: Bearer made-up-key-that-is-long-enough"

func TestConversationIsFollowedByItsOpening(t *testing.T) {
	system := strings.Repeat("A long shared prompt. ", 5000)
	for name, turns := range map[string]struct{ envelope, first, later string }{
		"chat": {`{"messages":[{"role":"system","content":"` + system + `"},%s]}`, `{"role":"user","content":"%s"}`,
			`,{"role":"assistant","content":null,"tool_calls":[]},{"role":"tool","content":"r"},{"role":"user","content":"more"}`},
		"anthropic": {`{"messages":[%s],"system":[{"type":"text","text":"` + system + `"}]}`, `{"content":[{"text":"%s","type":"text"}],"role":"user"}`,
			`,{"role":"assistant","content":"a"},{"role":"user","content":[{"type":"tool_result","content":"r"}]},{"role":"user","content":"more"}`},
		"gemini": {`{"contents":[%s],"systemInstruction":{"parts":[{"text":"s"}]}}`, `{"parts":[{"text":"%s"}]}`,
			`,{"role":"model","parts":[{"text":"a"}]},{"role":"user","parts":[{"functionResponse":{"name":"f"}}]},{"role":"user","parts":[{"text":"more"}]}`},
		"bedrock": {`{"messages":[%s]}`, `{"role":"user","content":[{"text":"%s"}]}`,
			`,{"role":"assistant","content":[]},{"role":"user","content":[{"toolResult":{"content":[{"text":"r"}]}}]},{"role":"user","content":[{"text":"more"}]}`},
		"responses": {`{"instructions":"s","input":[%s]}`, `{"role":"user","content":"%s"}`,
			`,{"type":"function_call","call_id":"1"},{"type":"function_call_output","call_id":"1","output":"r"},{"role":"user","content":"more"}`},
	} {
		h := newHarness(t, replying(200, answer))
		for _, messages := range []string{fmt.Sprintf(turns.first, "one"), fmt.Sprintf(turns.first, "two"), fmt.Sprintf(turns.first, "one") + turns.later} {
			h.post(t.Context(), chatURL, fmt.Sprintf(turns.envelope, messages), longKey)
		}
		equal(t, name+" conversations", h.pattern("gen_ai.conversation.id"), "a b a")
		equal(t, name+" turns", h.column("ratelog.turn"), "1 1 2")
	}
}

func TestConversationSurvivesAMovingCacheMarker(t *testing.T) {
	h := newHarness(t, replying(200, answer))
	h.post(t.Context(), claudeURL, `{"messages":[{"role":"user","content":[{"type":"text","text":"q","cache_control":{"type":"ephemeral"}}]}]}`)
	h.post(t.Context(), claudeURL, `{"messages":[{"role":"user","content":"q"},{"role":"assistant","content":"a"},{"role":"user","content":"r"}]}`)
	equal(t, "conversations", h.pattern("gen_ai.conversation.id"), "a a")
	equal(t, "messages", h.column("ratelog.messages"), "1 3")
}

func TestConversationFollowsPreviousResponse(t *testing.T) {
	h := newHarness(t, &mockllm.Provider{})
	for _, body := range []string{`"input":"q"`, `"input":"r","previous_response_id":"resp_1"`, `"input":"s","previous_response_id":"resp_2"`, `"input":"q","previous_response_id":"elsewhere"`} {
		h.post(t.Context(), responsesURL, `{"model":"gpt-5",`+body+`}`)
	}
	equal(t, "conversations", h.pattern("gen_ai.conversation.id"), "a a a -")
	equal(t, "messages", h.column("ratelog.messages"), "1 - - -")
}

func TestConversationIDDependsOnASecretThatReplicasShare(t *testing.T) {
	id := func(header string, opts ...instrument.Option) string {
		h := newHarness(t, replying(200, answer), opts...)
		h.post(t.Context(), chatURL, hello, header)
		return h.only()["gen_ai.conversation.id"]
	}
	// These two are pinned because they must be the same in every process.
	equal(t, "under an API key", id(longKey), "5f20937b4fc2e8f7")
	equal(t, "under a configured key", id("Authorization: AWS4-HMAC-SHA256 x", instrument.WithConversationKey("k")), "db91e99dcaec54af")
	equal(t, "another API key gives the same id", id(longKey+"2") == id(longKey), false)
	equal(t, "signatures give the same id", id("Authorization: AWS4-HMAC-SHA256 Signature=1") == id("Authorization: AWS4-HMAC-SHA256 Signature=2"), true)
}

func TestPlaceholderKeyIsNotTakenForASecret(t *testing.T) {
	h := newHarness(t, replying(200, answer))
	h.post(t.Context(), chatURL, hello, "Authorization: Bearer ollama")
	guess := newHarness(t, replying(200, answer), instrument.WithConversationKey("ollama"))
	guess.post(t.Context(), chatURL, hello)
	equal(t, "the guess is right", h.column("gen_ai.conversation.id") == guess.column("gen_ai.conversation.id"), false)
}

func TestTenantsWithTheSameOpeningAreApart(t *testing.T) {
	h := newHarness(t, replying(200, answer))
	for _, tenant := range []string{"x", "y", "x"} {
		h.post(instrument.WithTenant(t.Context(), tenant), chatURL, hello)
	}
	equal(t, "conversations", h.pattern("gen_ai.conversation.id"), "a b a")
}

// instructed returns a request of each API, with those instructions and turns.
var instructed = map[string]func(instructions, turns string) string{
	"chat": func(instructions, turns string) string {
		return `{"messages":[{"role":"system","content":"` + instructions + `"},` + turns + `]}`
	},
	"anthropic": func(instructions, turns string) string {
		return `{"system":"` + instructions + `","messages":[` + turns + `]}`
	},
	"responses": func(instructions, turns string) string {
		return `{"instructions":"` + instructions + `","input":[{"role":"developer","content":"` + instructions + `"},` + turns + `]}`
	},
}

// turnsOf gives the texts to the user and the model by turns.
func turnsOf(texts ...string) string {
	for i, text := range texts {
		texts[i] = fmt.Sprintf(`{"role":%q,"content":%q}`, [...]string{"user", "assistant"}[i%2], text)
	}
	return strings.Join(texts, ",")
}

func TestConversationSurvivesChangingInstructionsOnAnyReplica(t *testing.T) {
	for name, request := range instructed {
		ids := map[string]bool{}
		for day, turns := range []string{turnsOf("q"), turnsOf("q", "a", "r"), turnsOf("q", "a", "r", "b", "s")} {
			replica := newHarness(t, replying(200, answer))
			replica.post(t.Context(), chatURL, request(fmt.Sprint("Today is day ", day), turns), longKey)
			ids[replica.column("gen_ai.conversation.id")] = true
		}
		equal(t, name+" ids", len(ids), 1)
		equal(t, name+" has no id", ids["-"], false)
	}
}

func TestTheSameWordsUnderOtherInstructionsAreAnotherConversation(t *testing.T) {
	for name, request := range instructed {
		h := newHarness(t, replying(200, answer))
		for _, body := range []string{
			request("First document", turnsOf("Sum it up")),
			request("Second document", turnsOf("Sum it up")),
			request("First document", turnsOf("Sum it up", "One", "More")),
			request("Second document, and a search result", turnsOf("Sum it up", "Two", "More")),
			request("First document, and a search result", turnsOf("Sum it up", "One", "More", "Yes", "Again")),
		} {
			h.post(t.Context(), chatURL, body, longKey)
		}
		equal(t, name, h.pattern("gen_ai.conversation.id"), "a b a b a")
	}
}

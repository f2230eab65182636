package instrument_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/ratelog/ratelog/instrument"
	"github.com/ratelog/ratelog/internal/mockllm"
)

func TestSpanOfAServedCall(t *testing.T) {
	h := newHarness(t, replying(200, answer, "X-Request-Id: req_7",
		"X-Ratelimit-Limit-Tokens: 30000", "X-Ratelimit-Remaining-Tokens: 29500", "X-Ratelimit-Reset-Tokens: 1s"))
	ctx, parent := h.provider.Tracer("app").Start(t.Context(), "handler")
	ctx = instrument.WithRoute(instrument.WithTenant(instrument.WithConversation(ctx, "c1"), "acme"), "faq")
	const body = `{"model":"gpt-4o","n":2,"max_completion_tokens":50,"messages":[{"role":"system","content":"s"},{"role":"user","content":"u"}]}`
	h.post(ctx, chatURL, body)

	h.only().want(t, "gen_ai.operation.name=chat", "gen_ai.provider.name=openai", "gen_ai.request.model=gpt-4o",
		"gen_ai.response.model=gpt-4o-2024-08-06", "gen_ai.request.max_tokens=50", "gen_ai.request.choice.count=2",
		"gen_ai.usage.input_tokens=9", "gen_ai.usage.output_tokens=4", "gen_ai.usage.reasoning.output_tokens=",
		"gen_ai.conversation.id=c1", "ratelog.tenant=acme", "ratelog.route=faq", "ratelog.messages=2", "ratelog.turn=1",
		"http.response.status_code=200", "ratelog.outcome=ok", "ratelog.retries=0", "http.request.resend_count=", "error.type=",
		"ratelog.tpm.limit=30000", "ratelog.tpm.remaining=29500", "ratelog.tpm.reset_ms=1000", "ratelog.rpm.limit=",
		"ratelog.request.id=req_7", "server.address=api.openai.com", fmt.Sprint("http.request.body.size=", len(body)))
	s := h.recorder.Ended()[0]
	equal(t, "name", s.Name(), "chat gpt-4o")
	equal(t, "kind", s.SpanKind(), trace.SpanKindClient)
	equal(t, "parent", s.Parent().SpanID(), parent.SpanContext().SpanID())
}

func TestRefusalClosedUnreadIsClassified(t *testing.T) {
	const refusal = `{"error":{"message":"Rate limit reached for gpt-4o on tokens per min (TPM): Limit 30000, Used 14567, Requested 24754."}}`
	h := newHarness(t, replying(429, refusal, "Retry-After: 19"))
	resp, err := h.open(t.Context(), chatURL, strings.NewReader(hello))
	if err != nil {
		t.Fatal(err)
	}
	resp.Body.Close()
	h.only().want(t, "ratelog.outcome=throttled", "ratelog.limit.exhausted=tpm", "ratelog.limit.requested=24754",
		"ratelog.retry_after_ms=19000", "ratelog.tpm.limit=30000", "error.type=throttled", "gen_ai.usage.input_tokens=")
	equal(t, "status", h.recorder.Ended()[0].Status().Code, codes.Error)
}

func TestOtherTrafficHasNoSpan(t *testing.T) {
	for _, url := range []string{
		"https://api.openai.com/v1/files", "https://api.openai.com/v1/threads/t/messages", claudeURL + "/count_tokens", claudeURL + "/batches",
		"https://sms.example/v1/messages", "https://survey.example/responses", "https://lambda.example/functions/f/invoke",
		"https://aiplatform.googleapis.com/v1/publishers/anthropic/models/count-tokens:rawPredict",
	} {
		var sent []byte
		h := newHarness(t, roundTripper(func(r *http.Request) (*http.Response, error) {
			sent, _ = io.ReadAll(r.Body)
			return replying(200, answer)(r)
		}))
		resp, err := h.open(t.Context(), url, io.MultiReader(strings.NewReader(`{"to":"x"}`)))
		if err != nil {
			t.Fatal(err)
		}
		resp.Body.Close()
		if len(h.recorder.Started()) > 0 || string(sent) != `{"to":"x"}` {
			t.Errorf("%s: %d spans, sent %q", url, len(h.recorder.Started()), sent)
		}
	}
}

func TestAddressNamesThePool(t *testing.T) {
	for _, c := range []struct {
		url, body, provider string
		want                []string
	}{
		{unknownURL, hello, "", []string{"gen_ai.provider.name=openai"}},
		{unknownURL, `{"model":"llama-4"}`, "", []string{"gen_ai.provider.name=generic"}},
		{unknownURL, hello, "Azure", []string{"gen_ai.provider.name=azure.ai.openai", "ratelog.deployment=gpt-4o"}},
		{"https://a.openai.azure.com/openai/deployments/blue/embeddings", `{"input":"x"}`, "",
			[]string{"gen_ai.operation.name=embeddings", "ratelog.deployment=blue", "ratelog.messages=", "gen_ai.conversation.id="}},
		{"https://bedrock-mantle.us-west-2.api.aws/v1/responses", hello, "", []string{"ratelog.deployment=mantle", "ratelog.region=us-west-2"}},
		{claudeURL, `{"model":"claude-opus-5","speed":"fast"}`, "", []string{"ratelog.deployment=fast"}},
		{"https://x-aiplatform.googleapis.com/v1/projects/p/locations/us-east5/publishers/google/models/m:streamGenerateContent",
			`{"generationConfig":{"maxOutputTokens":7}}`, "", []string{"ratelog.region=us-east5", "gen_ai.request.max_tokens=7", "gen_ai.request.stream=true"}},
	} {
		h := newHarness(t, replying(200, answer), instrument.WithProvider(c.provider))
		h.post(t.Context(), c.url, c.body)
		h.only().want(t, c.want...)
	}
}

func TestAccountsAreToldApartEvenOnErrorsWithoutTheHeader(t *testing.T) {
	pools := map[string]http.RoundTripper{"one": &mockllm.Provider{Organisation: "org-one"}, "two": &mockllm.Provider{Organisation: "org-two"}}
	base := roundTripper(func(r *http.Request) (*http.Response, error) {
		if r.Header.Get("Break") != "" {
			return nil, errors.New("broken")
		}
		return pools[r.Header.Get("X-Api-Key")].RoundTrip(r)
	})
	h := newHarness(t, base)
	h.post(t.Context(), claudeURL, hello, "X-Api-Key: one")
	h.post(t.Context(), claudeURL, hello, "X-Api-Key: two")
	h.post(t.Context(), claudeURL, hello, "X-Api-Key: one", "Break: yes")
	equal(t, "accounts", h.pattern("ratelog.account"), "a b a")

	h = newHarness(t, base, instrument.WithAccount("prod"))
	h.post(t.Context(), claudeURL, hello, "X-Api-Key: one")
	h.only().want(t, "ratelog.account=prod")
}

func sse(events ...string) string { return "data: " + strings.Join(events, "\n\ndata: ") + "\n\n" }

const (
	eventStream  = "Content-Type: text/event-stream"
	messageStart = `{"type":"message_start","message":{"model":"claude-x","usage":{"input_tokens":25,"output_tokens":1}}}`
	textChunk    = `{"model":"m","choices":[{"index":0,"delta":{"content":"a word or two"},"finish_reason":null}]}`
	stopChunk    = `{"model":"m","choices":[{"index":0,"delta":{"content":"the last word"},"finish_reason":"stop"}]}`
)

func TestStreams(t *testing.T) {
	const usageChunk = `{"choices":[],"usage":{"prompt_tokens":3,"completion_tokens":5}}`
	long := strings.Repeat("x", 200_000)
	for name, c := range map[string]struct {
		body, header string
		want         []string
	}{
		"running totals are not summed": {sse(messageStart, `{"type":"message_delta","usage":{"output_tokens":7}}`,
			`{"type":"message_delta","usage":{"input_tokens":25,"output_tokens":15}}`, `{"type":"message_stop"}`), eventStream,
			[]string{"ratelog.outcome=ok", "gen_ai.usage.input_tokens=25", "gen_ai.usage.output_tokens=15"}},
		"usage that was not asked for is unknown": {sse(textChunk, stopChunk, "[DONE]"), eventStream,
			[]string{"ratelog.outcome=ok", "gen_ai.usage.input_tokens=", "gen_ai.usage.output_tokens="}},
		"a server that sends no DONE":      {sse(textChunk, textChunk, stopChunk), eventStream, []string{"ratelog.outcome=ok", "ratelog.incomplete="}},
		"an end before the model finished": {sse(textChunk, textChunk), eventStream, []string{"ratelog.outcome=network_error", "ratelog.incomplete=true"}},
		"a throttle under 200": {"event: error\n" + sse(`{"type":"error","code":"rate_limit_exceeded","message":"exceeded token rate limit"}`), eventStream,
			[]string{"ratelog.outcome=throttled", "ratelog.limit.exhausted=tpm", "http.response.status_code=200"}},
		"a flat error with no event name": {sse(textChunk, `{"code":"rate_limit_exceeded","message":"Not at this pace","type":"error"}`), eventStream, []string{"ratelog.outcome=throttled"}},
		"overload after the start": {sse(messageStart, `{"type":"error","error":{"type":"overloaded_error"}}`), eventStream,
			[]string{"ratelog.outcome=overloaded", "gen_ai.usage.input_tokens=25", "gen_ai.usage.output_tokens="}},
		"an error that nothing explains":     {sse(textChunk, `{"error":"it went wrong"}`, stopChunk, "[DONE]"), eventStream, []string{"ratelog.outcome=server_error"}},
		"bare JSON after events":             {sse(textChunk) + "{\n \"error\": {\n  \"code\": 503\n }\n}\n", eventStream, []string{"ratelog.outcome=overloaded"}},
		"CRLF, comments and no content type": {strings.ReplaceAll(": wait\n\n"+sse(stopChunk, usageChunk, "[DONE]"), "\n", "\r\n"), "X: y", []string{"gen_ai.usage.output_tokens=5"}},
		"an event over several lines":        {sse(stopChunk, "{\"usage\":\ndata: {\"prompt_tokens\":3}\ndata: }", "[DONE]"), eventStream, []string{"gen_ai.usage.input_tokens=3"}},
		"a broken event before the usage":    {sse(`{"model":"m","choices":[{"x":"`, stopChunk, usageChunk, "[DONE]"), eventStream, []string{"gen_ai.usage.output_tokens=5"}},
		"usage at the end of a long event":   {sse(`{"type":"response.completed","response":{"output":"` + long + `","usage":{"input_tokens":2,"output_tokens":8}}}`), eventStream, []string{"gen_ai.usage.output_tokens=8"}},
		"an array": {`[{"usageMetadata":{"promptTokenCount":4}},` + "\n" + `{"usageMetadata":{"promptTokenCount":4,"candidatesTokenCount":6,"thoughtsTokenCount":3}}]`, "X: y",
			[]string{"gen_ai.usage.output_tokens=9", "gen_ai.usage.reasoning.output_tokens=3"}},
		"compaction": {`{"usage":{"input_tokens":10,"output_tokens":2,"iterations":[{"input_tokens":900,"output_tokens":30,"type":"compaction"},{"type":"message","input_tokens":10,"output_tokens":2}]}}`, "X: y",
			[]string{"gen_ai.usage.input_tokens=910", "gen_ai.usage.output_tokens=32"}},
		"an exception frame": {mockllm.Frame("event", "messageStart", "{}") + mockllm.Frame("exception", "throttlingException", `{"message":"Too many tokens, please wait"}`),
			"Content-Type: application/vnd.amazon.eventstream", []string{"ratelog.outcome=throttled", "ratelog.limit.exhausted=tpm"}},
		"usage after a huge frame": {mockllm.Frame("event", "contentBlockDelta", long+long) + mockllm.Frame("event", "metadata", `{"usage":{"inputTokens":1,"outputTokens":2}}`),
			"Content-Type: application/vnd.amazon.eventstream", []string{"gen_ai.usage.output_tokens=2"}},
		"an answer that looks like usage": {`{"usage":{"prompt_tokens":1,"completion_tokens":2},"content":[{"text":"\\\"},\"usage\":{\"prompt_tokens\":99}\\",` +
			`"input":{"usage":{"prompt_tokens":98},"error":{"code":429},"model":"no"}}]}`, "X: y", []string{"ratelog.outcome=ok", "gen_ai.usage.input_tokens=1", "gen_ai.response.model="}},
		"a page that is not JSON":                   {"<html>\n<p>hello</p>", "Content-Type: text/html", []string{"ratelog.outcome=ok", "gen_ai.usage.input_tokens="}},
		"a body that is not what its encoding says": {answer, "Content-Encoding: gzip", []string{"ratelog.outcome=ok", "gen_ai.usage.input_tokens="}},
	} {
		t.Run(name, func(t *testing.T) {
			for _, size := range []int{2, 1 << 20} {
				h := newHarness(t, streaming(200, func() io.Reader { return trickle{strings.NewReader(c.body), size} }, c.header))
				if got := h.post(t.Context(), unknownURL, helloStream); got.err != nil || got.body != c.body {
					t.Errorf("the body changed, or failed: %v", got.err)
				}
				h.only().want(t, c.want...)
			}
		})
	}
}

func TestErrorsOfTheBaseTransportPassUnchanged(t *testing.T) {
	for outcome, cause := range map[string]error{"network_error": errors.New("refused"), "canceled": context.Canceled} {
		h := newHarness(t, roundTripper(func(*http.Request) (*http.Response, error) { return nil, cause }))
		if err := h.post(t.Context(), chatURL, hello).err; errors.Unwrap(err) != cause { //nolint:errorlint // it must be the very same error
			t.Errorf("error = %v", err)
		}
		h.only().want(t, "ratelog.outcome="+outcome, "http.response.status_code=")
	}
}

package instrument_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/ratelog/ratelog/instrument"
)

// These addresses are only ever given to in-memory transports.
const (
	chatURL      = "https://api.openai.com/v1/chat/completions"
	responsesURL = "https://api.openai.com/v1/responses"
	claudeURL    = "https://api.anthropic.com/v1/messages"
	geminiURL    = "https://generativelanguage.googleapis.com/v1beta/models/gemini-2.5-flash:generateContent"
	bedrockURL   = "https://bedrock-runtime.us-east-1.amazonaws.com/model/anthropic.claude-sonnet-4-5/converse"
	unknownURL   = "https://llm.example/v1/chat/completions"

	hello       = `{"model":"gpt-4o","messages":[{"role":"user","content":"Hello"}]}`
	helloStream = `{"model":"gpt-4o","stream":true,"messages":[{"role":"user","content":"Hello"}]}`
	answer      = `{"model":"gpt-4o-2024-08-06","choices":[{"finish_reason":"stop"}],"usage":{"prompt_tokens":9,"completion_tokens":4}}`
)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// headerOf reads "Name: value" lines.
func headerOf(lines ...string) http.Header {
	h := http.Header{}
	for _, line := range lines {
		name, value, _ := strings.Cut(line, ": ")
		h.Add(name, value)
	}
	return h
}

// replying returns a provider that reads each request and gives the same response.
func replying(status int, body string, headers ...string) roundTripper {
	return streaming(status, func() io.Reader { return strings.NewReader(body) }, headers...)
}

func streaming(status int, body func() io.Reader, headers ...string) roundTripper {
	return func(r *http.Request) (*http.Response, error) {
		if r.Body != nil {
			defer r.Body.Close()
			if _, err := io.Copy(io.Discard, r.Body); err != nil {
				return nil, err
			}
		}
		return &http.Response{StatusCode: status, Header: headerOf(headers...), Body: io.NopCloser(body())}, nil
	}
}

// A harness is an instrumented client and the spans that it has ended.
type harness struct {
	t        testing.TB
	client   *http.Client
	provider *sdktrace.TracerProvider
	recorder *tracetest.SpanRecorder
}

func newHarness(t testing.TB, base http.RoundTripper, opts ...instrument.Option) *harness {
	h := &harness{t: t, recorder: tracetest.NewSpanRecorder()}
	h.provider = sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(h.recorder))
	h.client = &http.Client{Transport: instrument.NewTransport(base, append(opts, instrument.WithTracerProvider(h.provider))...)}
	return h
}

func (h *harness) open(ctx context.Context, url string, body io.Reader, headers ...string) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, body)
	if err != nil {
		return nil, err
	}
	req.Header = headerOf(headers...)
	return h.client.Do(req)
}

// A result is a response that has been read and closed, or the error in its place.
type result struct {
	status int
	header http.Header
	body   string
	err    error
}

func (h *harness) post(ctx context.Context, url, body string, headers ...string) result {
	resp, err := h.open(ctx, url, strings.NewReader(body), headers...)
	if err != nil {
		return result{err: err}
	}
	defer resp.Body.Close()
	got, err := io.ReadAll(resp.Body)
	return result{resp.StatusCode, resp.Header, string(got), err}
}

// A span is the attributes of a span, as text.
type span map[string]string

func (h *harness) spans() []span {
	var list []span
	for _, s := range h.recorder.Ended() {
		attributes := span{}
		for _, kv := range s.Attributes() {
			attributes[string(kv.Key)] = fmt.Sprint(kv.Value.AsInterface())
		}
		list = append(list, attributes)
	}
	return list
}

func (h *harness) only() span {
	h.t.Helper()
	spans := h.spans()
	if len(spans) != 1 {
		h.t.Fatalf("%d spans have ended, want 1: %v", len(spans), spans)
	}
	return spans[0]
}

// column returns one attribute of every span, with "-" where it is absent.
func (h *harness) column(key string) string {
	var values []string
	for _, s := range h.spans() {
		if s[key] == "" {
			s[key] = "-"
		}
		values = append(values, s[key])
	}
	return strings.Join(values, " ")
}

// pattern is column with each distinct value as a letter: "a a b".
func (h *harness) pattern(key string) string {
	letters, values := map[string]string{"-": "-"}, strings.Fields(h.column(key))
	for i, v := range values {
		if letters[v] == "" {
			letters[v] = string(rune('a' + len(letters) - 1))
		}
		values[i] = letters[v]
	}
	return strings.Join(values, " ")
}

// want checks "key=value" pairs. An empty value means that the key is absent.
func (s span) want(t testing.TB, pairs ...string) {
	t.Helper()
	for _, pair := range pairs {
		if key, value, _ := strings.Cut(pair, "="); s[key] != value {
			t.Errorf("%s = %q, want %q", key, s[key], value)
		}
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

// trickle gives at most size bytes to each read.
type trickle struct {
	io.Reader
	size int
}

func (r trickle) Read(p []byte) (int, error) { return r.Reader.Read(p[:min(len(p), r.size)]) }

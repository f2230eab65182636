package instrument_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/ratelog/ratelog/instrument"
	"github.com/ratelog/ratelog/instrument/record"
)

// printer is an exporter that prints some attributes of each span.
type printer []string

func (keys printer) ExportSpans(_ context.Context, spans []sdktrace.ReadOnlySpan) error {
	for _, span := range spans {
		fmt.Print(span.Name())
		for _, key := range keys {
			for _, kv := range span.Attributes() {
				if string(kv.Key) == key {
					fmt.Print(" ", key, "=", kv.Value.AsInterface())
				}
			}
		}
		fmt.Println()
	}
	return nil
}

func (printer) Shutdown(context.Context) error { return nil }

func printing(keys ...string) instrument.Option {
	return instrument.WithTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSyncer(printer(keys))))
}

// busyProvider refuses its first request and serves the rest.
func busyProvider() *httptest.Server {
	refused := false
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if refused {
			fmt.Fprint(w, `{"usage":{"prompt_tokens":9,"completion_tokens":4}}`)
			return
		}
		refused = true
		w.WriteHeader(http.StatusTooManyRequests)
		fmt.Fprint(w, `{"error":{"message":"Rate limit reached for gpt-4o on tokens per min (TPM): Limit 30000. Please try again in 5ms."}}`)
	}))
}

// ask stands for a call through an SDK.
func ask(ctx context.Context, transport http.RoundTripper, server *httptest.Server, prompt string) error {
	body := fmt.Sprintf(`{"model":"gpt-4o","messages":[{"role":"user","content":%q}]}`, prompt)
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, server.URL+"/v1/chat/completions", strings.NewReader(body))
	if err != nil {
		return err
	}
	resp, err := (&http.Client{Transport: transport}).Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	return err
}

func ExampleNewTransport() {
	server := busyProvider()
	defer server.Close()
	transport := instrument.NewTransport(nil, printing("ratelog.outcome", "ratelog.limit.exhausted", "ratelog.tpm.limit"))
	_ = ask(context.Background(), transport, server, "Hello")
	// Output: chat gpt-4o ratelog.outcome=throttled ratelog.limit.exhausted=tpm ratelog.tpm.limit=30000
}

func ExampleWithConversation() {
	server, ctx := busyProvider(), context.Background()
	defer server.Close()

	ctx = instrument.WithConversation(ctx, "chat-42")
	ctx = instrument.WithTenant(ctx, "tenant-a")
	ctx = instrument.WithRoute(ctx, "summarise")

	_ = ask(ctx, instrument.NewTransport(nil, printing("gen_ai.conversation.id", "ratelog.tenant", "ratelog.route")), server, "Hello")
	// Output: chat gpt-4o gen_ai.conversation.id=chat-42 ratelog.tenant=tenant-a ratelog.route=summarise
}

func ExampleStartCall() {
	ctx, start, tracing := context.Background(), time.Now(), printing("ratelog.outcome", "gen_ai.usage.input_tokens")
	var err error // of a client that does not use HTTP

	_, call := instrument.StartCall(ctx, "predict", tracing)
	defer call.End()
	call.Record(record.Attempt{
		Start:  start,
		Source: record.Source{Provider: "vertex", Model: "gemini-2.5-pro"},
		Usage:  record.Usage{Input: record.CountOf(1200), Output: record.CountOf(80)},
	}, err)
	// Output:
	// chat gemini-2.5-pro ratelog.outcome=ok gen_ai.usage.input_tokens=1200
	// predict ratelog.outcome=ok gen_ai.usage.input_tokens=1200
}

func ExampleWithRetry() {
	server, tracing := busyProvider(), printing("ratelog.retries", "ratelog.outcome")
	defer server.Close()

	transport := instrument.NewTransport(nil, tracing, instrument.WithRetry(instrument.Retry{
		MaxRetries: 4,
		DeadLetter: func(_ *http.Request, last record.Attempt) {
			log.Printf("gave up on call %s: %s", last.CallID, last.Outcome)
		},
	}))

	_ = ask(context.Background(), transport, server, "Hello")
	// Output:
	// chat gpt-4o ratelog.retries=0 ratelog.outcome=throttled
	// chat gpt-4o ratelog.retries=1 ratelog.outcome=ok
}

func ExampleWithLimiter() {
	server := busyProvider()
	defer server.Close()

	transport := instrument.NewTransport(nil, instrument.WithLimiter(instrument.Limiter{
		Quotas: []instrument.Quota{
			{Model: "gpt-4o*", Limits: map[record.Budget]int64{record.RPM: 500, record.TPM: 30_000}},
		},
	}))

	err := ask(context.Background(), transport, server, strings.Repeat("word ", 80_000))
	if held, ok := errors.AsType[*instrument.LimitError](err); ok {
		fmt.Println(held.Oversize, held.Budget, held.Limit)
	}
	// Output: true tpm 30000
}

func ExampleLimiter() {
	server := busyProvider()
	defer server.Close()

	transport := instrument.NewTransport(nil,
		instrument.WithLimiter(instrument.Limiter{}),
		instrument.WithRetry(instrument.Retry{}),
	)

	fmt.Println(ask(context.Background(), transport, server, "Hello"))
	// Output: <nil>
}

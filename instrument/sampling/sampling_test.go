package sampling_test

import (
	"context"
	"fmt"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/ratelog/ratelog/instrument"
	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/instrument/sampling"
)

func ExampleKeepLLM() {
	kept := tracetest.NewSpanRecorder()
	tp := sdktrace.NewTracerProvider(
		sdktrace.WithSampler(sampling.KeepLLM(sdktrace.ParentBased(sdktrace.TraceIDRatioBased(0.25)))),
		sdktrace.WithSpanProcessor(kept),
	)

	// A request arrives in a trace that its caller, sampling one in four, has dropped.
	state, _ := trace.ParseTraceState("ot=th:c,vendor=x")
	caller := trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{1}, SpanID: trace.SpanID{1}, TraceState: state})
	ctx, handler := tp.Tracer("app").Start(trace.ContextWithRemoteSpanContext(context.Background(), caller), "handler")
	_, call := instrument.StartCall(ctx, "summarise", instrument.WithTracerProvider(tp))
	call.Record(record.Attempt{Model: "gpt-4o"}, nil)
	call.End()
	handler.End()

	for _, span := range kept.Ended() {
		fmt.Println(span.Name(), span.SpanContext().TraceState())
	}
	// Output:
	// chat gpt-4o ot=th:0,vendor=x
	// summarise ot=th:0,vendor=x
}

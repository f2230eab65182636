package sdks

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/ratelog/ratelog/instrument/spanfile"
)

func TestCollectorDecodesASpanFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "spans.jsonl")
	exporter, err := spanfile.Append(path)
	if err != nil {
		t.Fatal(err)
	}
	tp := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter))
	ctx, parent := tp.Tracer("outer").Start(t.Context(), "parent")
	start := time.Unix(1_800_000_000, 7)
	_, span := tp.Tracer("inner").Start(ctx, "a \"name\"\n", trace.WithTimestamp(start), trace.WithSpanKind(trace.SpanKindClient),
		trace.WithLinks(trace.LinkFromContext(ctx)), trace.WithAttributes(
			attribute.String("text", "é\xff"), attribute.Int64("int", math.MinInt64), attribute.Bool("bool", false), attribute.Float64("inf", math.Inf(1)),
			attribute.Float64Slice("floats", []float64{0.5}), attribute.StringSlice("texts", []string{"", "b"}), attribute.ByteSlice("bytes", []byte{1}),
			attribute.Map("map", attribute.IntSlice("ints", []int{1}))))
	span.AddEvent("event")
	span.SetStatus(codes.Error, "throttled")
	span.End()
	parent.End()
	err = tp.Shutdown(t.Context())
	line, readErr := os.ReadFile(path)
	traces, decodeErr := new(ptrace.JSONUnmarshaler).UnmarshalTraces(line)
	if err := errors.Join(err, readErr, decodeErr); err != nil || traces.SpanCount() != 2 {
		t.Fatalf("%v in %s", err, line)
	}
	scope := traces.ResourceSpans().At(0).ScopeSpans().At(0)
	s := scope.Spans().At(0)
	got := []any{
		scope.Scope().Name(), s.Name(), s.Kind(), s.Status().Code(), s.StartTimestamp().AsTime().UnixNano(), s.Events().At(0).Name(),
		s.TraceID().String(), s.ParentSpanID().String(), s.Links().At(0).SpanID().String(), s.Attributes().AsRaw(),
	}
	id := parent.SpanContext()
	want := []any{
		"inner", "a \"name\"\n", ptrace.SpanKindClient, ptrace.StatusCodeError, start.UnixNano(), "event",
		id.TraceID().String(), id.SpanID().String(), id.SpanID().String(), map[string]any{
			"text": "é\uFFFD", "int": int64(math.MinInt64), "bool": false, "inf": math.Inf(1), "floats": []any{0.5},
			"texts": []any{"", "b"}, "bytes": []byte{1}, "map": map[string]any{"ints": []any{int64(1)}},
		},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("decoded %v\nwant    %v", got, want)
	}
}

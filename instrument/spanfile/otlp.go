package spanfile

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/go-faster/jx"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/ratelog/ratelog/internal/attr"
)

// formatVersion goes on each resource. It rises when an attribute of ratelog's
// changes its meaning.
const formatVersion = 1

// An encoder writes spans in OTLP's JSON encoding.
type encoder struct{ jx.Encoder }

// line returns a batch as one line, after a line break if breakFirst is set. The
// bytes are valid until the next call.
func (e *encoder) line(spans []sdktrace.ReadOnlySpan, breakFirst bool) []byte {
	e.Reset()
	if breakFirst {
		e.RawStr("\n")
	}
	e.ObjStart()
	e.list("resourceSpans", func() {
		runs(spans, func(a, b sdktrace.ReadOnlySpan) bool { return a.Resource() == b.Resource() }, e.resourceSpans)
	})
	e.ObjEnd()
	return append(e.Bytes(), '\n')
}

// runs calls each with every stretch of spans that are alike.
func runs(spans []sdktrace.ReadOnlySpan, alike func(a, b sdktrace.ReadOnlySpan) bool, each func([]sdktrace.ReadOnlySpan)) {
	for len(spans) > 0 {
		n := 1
		for n < len(spans) && alike(spans[0], spans[n]) {
			n++
		}
		each(spans[:n])
		spans = spans[n:]
	}
}

func (e *encoder) resourceSpans(spans []sdktrace.ReadOnlySpan) {
	resource := spans[0].Resource()
	e.ObjStart()
	e.object("resource", func() {
		e.attributes("attributes", append(resource.Attributes(), attribute.Int(attr.FormatVersion, formatVersion)))
	})
	e.list("scopeSpans", func() {
		runs(spans, func(a, b sdktrace.ReadOnlySpan) bool { return a.InstrumentationScope() == b.InstrumentationScope() }, e.scopeSpans)
	})
	e.text("schemaUrl", resource.SchemaURL())
	e.ObjEnd()
}

func (e *encoder) scopeSpans(spans []sdktrace.ReadOnlySpan) {
	scope := spans[0].InstrumentationScope()
	e.ObjStart()
	e.object("scope", func() {
		e.text("name", scope.Name)
		e.text("version", scope.Version)
		e.attributes("attributes", scope.Attributes.ToSlice())
	})
	e.list("spans", func() {
		for _, s := range spans {
			e.span(s)
		}
	})
	e.text("schemaUrl", scope.SchemaURL)
	e.ObjEnd()
}

// statusCodes holds OTLP's numbers, which are not the SDK's.
var statusCodes = map[codes.Code]int{codes.Ok: 1, codes.Error: 2}

func (e *encoder) span(s sdktrace.ReadOnlySpan) {
	e.ObjStart()
	e.ids(s.SpanContext())
	if s.Parent().HasSpanID() {
		e.text("parentSpanId", s.Parent().SpanID().String())
	}
	e.text("name", s.Name())
	e.number("kind", int(s.SpanKind()))
	e.time("startTimeUnixNano", s.StartTime())
	e.time("endTimeUnixNano", s.EndTime())
	e.attributes("attributes", s.Attributes())
	e.number("droppedAttributesCount", s.DroppedAttributes())
	e.events(s.Events())
	e.number("droppedEventsCount", s.DroppedEvents())
	e.links(s.Links())
	e.number("droppedLinksCount", s.DroppedLinks())
	e.object("status", func() {
		e.text("message", s.Status().Description)
		e.number("code", statusCodes[s.Status().Code])
	})
	e.ObjEnd()
}

func (e *encoder) ids(c trace.SpanContext) {
	e.text("traceId", c.TraceID().String())
	e.text("spanId", c.SpanID().String())
	e.text("traceState", c.TraceState().String())
}

func (e *encoder) events(events []sdktrace.Event) {
	if len(events) == 0 {
		return
	}
	e.list("events", func() {
		for _, event := range events {
			e.ObjStart()
			e.time("timeUnixNano", event.Time)
			e.text("name", event.Name)
			e.attributes("attributes", event.Attributes)
			e.ObjEnd()
		}
	})
}

func (e *encoder) links(links []sdktrace.Link) {
	if len(links) == 0 {
		return
	}
	e.list("links", func() {
		for _, link := range links {
			e.ObjStart()
			e.ids(link.SpanContext)
			e.attributes("attributes", link.Attributes)
			e.ObjEnd()
		}
	})
}

func (e *encoder) attributes(field string, list []attribute.KeyValue) {
	if len(list) == 0 {
		return
	}
	e.list(field, func() {
		for _, kv := range list {
			e.ObjStart()
			e.text("key", string(kv.Key))
			e.FieldStart("value")
			e.value(kv.Value)
			e.ObjEnd()
		}
	})
}

func (e *encoder) value(v attribute.Value) {
	e.ObjStart()
	switch v.Type() {
	case attribute.STRING:
		e.FieldStart("stringValue")
		e.Str(strings.ToValidUTF8(v.AsString(), "\uFFFD"))
	case attribute.INT64:
		e.int64("intValue", v.AsInt64())
	case attribute.BOOL:
		e.FieldStart("boolValue")
		e.Bool(v.AsBool())
	case attribute.FLOAT64:
		e.double(v.AsFloat64())
	case attribute.BYTESLICE:
		e.FieldStart("bytesValue")
		e.Base64(v.AsByteSlice())
	case attribute.STRINGSLICE:
		array(e, v.AsStringSlice(), attribute.StringValue)
	case attribute.INT64SLICE:
		array(e, v.AsInt64Slice(), attribute.Int64Value)
	case attribute.BOOLSLICE:
		array(e, v.AsBoolSlice(), attribute.BoolValue)
	case attribute.FLOAT64SLICE:
		array(e, v.AsFloat64Slice(), attribute.Float64Value)
	case attribute.SLICE:
		array(e, v.AsSlice(), func(v attribute.Value) attribute.Value { return v })
	case attribute.MAP:
		e.object("kvlistValue", func() { e.attributes("values", v.AsMap()) })
	case attribute.EMPTY:
	}
	e.ObjEnd()
}

func array[T any](e *encoder, items []T, wrap func(T) attribute.Value) {
	e.object("arrayValue", func() {
		e.list("values", func() {
			for _, item := range items {
				e.value(wrap(item))
			}
		})
	})
}

func (e *encoder) double(f float64) {
	e.FieldStart("doubleValue")
	switch {
	case math.IsNaN(f):
		e.Str("NaN")
	case math.IsInf(f, 1):
		e.Str("Infinity")
	case math.IsInf(f, -1):
		e.Str("-Infinity")
	default:
		e.Float64(f)
	}
}

func (e *encoder) object(field string, fill func()) {
	e.FieldStart(field)
	e.ObjStart()
	fill()
	e.ObjEnd()
}

func (e *encoder) list(field string, fill func()) {
	e.FieldStart(field)
	e.ArrStart()
	fill()
	e.ArrEnd()
}

func (e *encoder) text(field, value string) {
	if value != "" {
		e.FieldStart(field)
		e.Str(strings.ToValidUTF8(value, "\uFFFD"))
	}
}

func (e *encoder) number(field string, n int) {
	if n != 0 {
		e.FieldStart(field)
		e.Int(n)
	}
}

// int64 writes a string, as OTLP does for numbers that JavaScript cannot hold.
func (e *encoder) int64(field string, n int64) {
	var digits [20]byte
	e.FieldStart(field)
	e.ByteStr(strconv.AppendInt(digits[:0], n, 10))
}

func (e *encoder) time(field string, t time.Time) { e.int64(field, max(t.UnixNano(), 0)) }

package span

// The containers whose rows are spans even where they have columns of tokens.
const (
	Langfuse = "Langfuse"
	Phoenix  = "Phoenix spans"
)

// formats names the container that a key or a column gives away, the surest first.
var formats = []struct{ key, format string }{
	{"resourceSpans", "OTLP JSON"}, {"resource_spans", "OTLP JSON"}, {"batches", "OTLP JSON"},
	{"resourceLogs", "OTLP JSON logs"}, {"resource_logs", "OTLP JSON logs"}, {"resourceMetrics", "OTLP JSON metrics"},
	{"SpanContext", "Go stdouttrace"}, {"localEndpoint", "Zipkin"}, {"processes", "Jaeger"}, {"context.span_id", Phoenix},
	{"SpanAttributes", "span table"}, {"span_attributes", "span table"},
	{"observations", Langfuse}, {"parentObservationId", Langfuse}, {"parent_observation_id", Langfuse},
	{"usageDetails", Langfuse}, {"usage_details", Langfuse}, {"bookmarked", Langfuse},
}

// FormatOf returns the name of the container whose records have those keys or
// columns, or nothing if they are not spans.
func FormatOf(keys []string) string {
	has := map[string]bool{}
	var fields [trace + 1]bool
	for _, key := range keys {
		has[key], fields[FieldOf([]byte(key))] = true, true
	}
	for _, f := range formats {
		if has[f.key] {
			return f.format
		}
	}
	switch {
	case has["operationName"] && has["spanID"]:
		return "Jaeger"
	case has["context"] && has["attributes"] && has["start_time"]:
		return "Python console"
	case has["traceId"] && has["id"] && has["timestamp"] && (has["tags"] || has["kind"] || has["duration"]) && !has["model"]:
		return "Zipkin"
	case fields[traceID] && fields[spanID] && fields[start] && fields[Attributes]:
		return "span table"
	}
	return ""
}

package ingest_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// noon is when the spans of these tests begin.
var noon = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)

// attrs are a span's attributes. A value of digits is written as an integer.
type attrs map[string]string

func (a attrs) with(pairs ...string) attrs {
	more := maps.Clone(a)
	for pair := range slices.Chunk(pairs, 2) {
		more[pair[0]] = pair[1]
	}
	return more
}

func (a attrs) json() string {
	var list []string
	for _, key := range slices.Sorted(maps.Keys(a)) {
		kind := "stringValue"
		if strings.Trim(a[key], "0123456789") == "" {
			kind = "intValue"
		}
		list = append(list, fmt.Sprintf(`{"key":%q,"value":{%q:%s}}`, key, kind, quoted(a[key])))
	}
	return "[" + strings.Join(list, ",") + "]"
}

func quoted(text string) string {
	encoded, _ := json.Marshal(text)
	return string(encoded)
}

// A testSpan is a client span that lasts 100 ms unless it says otherwise.
type testSpan struct {
	trace, id, parent int
	at, length        time.Duration
	name, scope       string
	state, failure    string
	kind              int
	attrs             attrs
}

// otlp returns OTLP JSON with a line for each span.
func otlp(spans ...testSpan) string {
	var out strings.Builder
	for _, s := range spans {
		status, parent, start := "{}", "", noon.Add(s.at)
		if s.failure != "" {
			status = `{"code":2,"message":` + quoted(strings.TrimSpace(s.failure)) + "}"
		}
		if s.parent != 0 {
			parent = fmt.Sprintf("%016x", s.parent)
		}
		fmt.Fprintf(&out, `{"resourceSpans":[{"resource":{"attributes":%s},"scopeSpans":[{"scope":{"name":%q},"spans":[{"traceId":"%032x","spanId":"%016x","parentSpanId":%q,`+
			`"traceState":%q,"name":%q,"kind":%d,"startTimeUnixNano":"%d","endTimeUnixNano":"%d","attributes":%s,"status":%s}]}]}]}`+"\n",
			attrs{"service.name": "shop"}.json(), s.scope, cmp.Or(s.trace, 1), s.id, parent, s.state, s.name, cmp.Or(s.kind, 3),
			start.UnixNano(), start.Add(cmp.Or(s.length, 100*time.Millisecond)).UnixNano(), s.attrs.json(), status)
	}
	return out.String()
}

func chat(input, output int) attrs {
	return unanswered.with("gen_ai.usage.input_tokens", fmt.Sprint(input), "gen_ai.usage.output_tokens", fmt.Sprint(output))
}

var unanswered = attrs{"gen_ai.operation.name": "chat", "gen_ai.provider.name": "openai", "gen_ai.request.model": "gpt-4o"}

func post(status string) attrs {
	return attrs{"http.request.method": "POST", "url.full": "https://api.openai.com/v1/chat/completions", "http.response.status_code": status}
}

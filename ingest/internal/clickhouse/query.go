package clickhouse

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ratelog/ratelog/ingest/internal/dialect"
	"github.com/ratelog/ratelog/ingest/internal/span"
	"github.com/ratelog/ratelog/internal/provider"
)

// margin is how long before or after the period a span related to a call in it may begin.
const margin = time.Hour

// Only the text of a refusal leaves the cluster, for the limit and the figures in
// it. Any other error may echo a prompt, so just its status and the classifier's
// own words are sent. The patterns apply to lower case.
const (
	statusPattern  = `(?:^|code|status|error|http|": )["'\\:=\[\s]*([45]\d\d)\b`
	refusalPattern = `rate[ _-]?limit|too[ _]?many|throttl|quota|exhausted|tokens per|requests per`
)

// Query returns the query for the calls that begin in a period. A zero time is no bound.
func (t *Table) Query(since, until time.Time) string {
	p := dialect.Needed()
	from := quote(t.name, '`')
	if t.database != "" {
		from = quote(t.database, '`') + "." + from
	}
	errorText := func(text string) string {
		status := fmt.Sprintf("extract(lower(%s), status_pattern)", text)
		return fmt.Sprintf("if(%[2]s = '429' OR %[2]s IN ('', '413') AND match(lower(%[1]s), refusal_pattern), substring(%[1]s, 1, 2048),\n"+
			"      trimBoth(concat(%[2]s, ' ', arrayStringConcat(arrayFilter(w -> position(lower(%[1]s), w) > 0, if(%[1]s = '', [], wordings)), ' | '))))", text, status)
	}
	var inside []string
	for _, name := range p.Inside {
		holder, path, _ := strings.Cut(name, span.Inside)
		extract := func(keys ...string) string {
			return fmt.Sprintf("JSONExtractRaw(SpanAttributes[%s], %s)", quote(holder, '\''), list(keys))
		}
		value := extract(strings.Split(path, ".")...)
		if strings.Count(path, ".") == 1 {
			value = "concat(" + value + ", " + extract(path) + ")" // the dot may be part of one key
		}
		inside = append(inside, quote(name, '\'')+", "+value)
	}
	return strings.NewReplacer(
		"{plain}", wrapped(p.Plain), "{resource}", wrapped(p.Resource), "{calls}", wrapped(p.Calls), "{wordings}", wrapped(provider.Wordings()),
		"{errors}", list(p.Errors), "{urls}", list(p.URLs), "{names}", list(p.SpanNames), "{databases}", list(p.Databases),
		"{header}", quote(p.HeaderPrefix, '\''), "{marks}", list(p.HeaderMarks), "{inside}", strings.Join(inside, ",\n      "),
		"{status}", quote(statusPattern, '\''), "{refusal}", quote(refusalPattern, '\''),
		"{message}", errorText("StatusMessage"), "{error}", errorText("v"),
		"{table}", from, "{period}", period(since, until, 0), "{wider}", period(since, until, margin),
	).Replace(template)
}

// The columns have names that ratelog reads from a file too, in any of ClickHouse's
// formats JSONEachRow, CSVWithNames and Parquet.
const template = `WITH
  [{wordings}] AS wordings,
  [{calls}] AS call_keys,
  {status} AS status_pattern,
  {refusal} AS refusal_pattern,
  hasAny(mapKeys(SpanAttributes), call_keys) AS is_llm
SELECT
  toUnixTimestamp64Nano(Timestamp) AS start_time_unix_nano,
  Duration AS duration_time_unix_nano,
  TraceId AS trace_id, SpanId AS span_id, ParentSpanId AS parent_span_id, TraceState AS trace_state,
  arrayFirst(prefix -> startsWith(SpanName, prefix), [{names}]) AS name,
  SpanKind AS kind, ServiceName AS service_name, ScopeName AS scope_name, StatusCode AS status_code,
  if(NOT is_llm AND SpanKind NOT IN ('Client', 'SPAN_KIND_CLIENT'), '',
    {message}) AS status_message,
  mapFilter((k, v) -> k IN ({resource}), ResourceAttributes) AS resource_attributes,
  mapConcat(
    mapFilter((k, v) -> k IN ({plain})
      OR startsWith(k, {header}) AND multiSearchAny(replaceAll(lower(k), '_', '-'), [{marks}]), SpanAttributes),
    mapApply((k, v) -> (k, cutQueryStringAndFragment(v)), mapFilter((k, v) -> k IN ({urls}), SpanAttributes)),
    mapApply((k, v) -> (k, {error}),
      mapFilter((k, v) -> is_llm AND k IN ({errors}), SpanAttributes)),
    mapApply((k, v) -> (k, trim(BOTH '"' FROM v)), mapFilter((k, v) -> v NOT IN ('', 'null') AND length(v) < 256, map(
      {inside})))
  ) AS span_attributes,
  arrayMap(event -> mapApply((k, v) -> (k, if(k = 'exception.type', v, {error})),
      mapFilter((k, v) -> k IN ('exception.type', {errors}), event)),
    if(is_llm OR SpanKind IN ('Client', 'SPAN_KIND_CLIENT'), ` + "`Events.Attributes`" + `, [])) AS EventsAttributes
FROM {table}
WHERE {wider}
  AND (is_llm OR NOT hasAny(mapKeys(SpanAttributes), [{databases}]))
  AND cityHash64(TraceId) GLOBAL IN (
    SELECT cityHash64(TraceId) FROM {table}
    WHERE {period} AND hasAny(mapKeys(SpanAttributes), call_keys))
FORMAT JSONEachRow`

func period(since, until time.Time, margin time.Duration) string {
	var bounds []string
	if !since.IsZero() {
		bounds = append(bounds, fmt.Sprintf("Timestamp >= toDateTime(%d)", max(since.Add(-margin).Unix(), 0)))
	}
	if !until.IsZero() {
		bounds = append(bounds, fmt.Sprintf("Timestamp < toDateTime(%d)", min(until.Add(margin).Unix()+1, 1<<32-1)))
	}
	if bounds == nil {
		return "true"
	}
	return strings.Join(bounds, " AND ")
}

// quote returns text as a string, between single quotes, or as an identifier, between backticks.
func quote(text string, mark byte) string {
	quoted := []byte{mark}
	for _, b := range []byte(text) {
		switch {
		case b == mark || b == '\\':
			quoted = append(quoted, '\\', b)
		case b < ' ' || b == 0x7f:
			quoted = fmt.Appendf(quoted, `\x%02x`, b)
		default:
			quoted = append(quoted, b)
		}
	}
	return string(append(quoted, mark))
}

func list(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = quote(text, '\'')
	}
	return strings.Join(quoted, ", ")
}

// wrapped is list, on several lines.
func wrapped(texts []string) string {
	var lines []string
	for some := range slices.Chunk(texts, 4) {
		lines = append(lines, list(some))
	}
	return strings.Join(lines, ",\n      ")
}

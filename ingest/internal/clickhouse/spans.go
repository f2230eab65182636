package clickhouse

import (
	_ "embed"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ratelog/ratelog/ingest/internal/dialect"
	"github.com/ratelog/ratelog/ingest/internal/flat"
	"github.com/ratelog/ratelog/ingest/internal/span"
	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/attr"
	"github.com/ratelog/ratelog/internal/provider"
)

//go:embed spans.sql
var spansTemplate string

const (
	// margin is how long before or after the period a span related to a call in it may begin.
	margin = time.Hour
	// The cluster follows attempts up to their ancestors in a trace of at most mostSpans others, and as deep as deepest.
	mostSpans, deepest = 200, 24
)

// Only the text of a refusal leaves the cluster, for the limit and the figures in
// it. Any other error may echo a prompt, so just its status and the classifier's
// own words are sent. The patterns apply to lower case.
const (
	statusPattern  = `(?:^|code|status|error|http|": )["'\\:=\[\s]*([45]\d\d)\b`
	refusalPattern = `rate[ _-]?limit|too[ _]?many|throttl|quota|exhausted|tokens per|requests per`
)

// SpanQuery returns the query for the attempts in a table of the Collector's exporter. Without
// allIDs it leaves out those that only name an attempt: its parent's, and a served request's.
func (t *Table) SpanQuery(period Period, allIDs bool) string {
	p := dialect.Needed()
	columns, own := callLogColumns(allIDs)
	// A span with any of the foreign attributes cannot be read from ratelog's own alone.
	foreign := slices.DeleteFunc(slices.Concat(p.Plain, p.Holders, p.Errors), func(name string) bool { return slices.Contains(own, name) || slices.Contains(p.Unused, name) })
	shared := slices.DeleteFunc(slices.Clone(p.Resource), func(name string) bool { return slices.Contains(p.Unused, name) })
	refusals, outcomes, budgets := endings()
	return asParquet(strings.NewReplacer(
		"{table}", t.from(), "{period}", period.on("Timestamp", 0), "{wider}", period.on("Timestamp", margin),
		"{columns}", strings.Join(columns, ",\n  "), "{most}", strconv.Itoa(mostSpans), "{deepest}", strconv.Itoa(deepest),

		"{is_llm}", hasAny(p.Calls), "{is_query}", hasAny(p.Databases),
		"{is_header}", fmt.Sprintf("startsWith(k, %s) AND multiSearchAny(replaceAll(lower(k), '_', '-'), [%s])", text(p.HeaderPrefix), list(p.HeaderMarks)),
		"{own}", wrapped(own), "{foreign}", wrapped(foreign), "{shared}", wrapped(shared), "{weights}", list(p.Weights),
		"{conversation}", firstOf(p.Conversation), "{tenant}", firstOf(p.Tenant), "{route}", firstOf(p.Route), "{server_route}", firstOf(p.ServerRoute),

		"{call_id}", text(attr.CallID), "{operation}", text(attr.Operation), "{operations}", list(p.Operations), "{input}", text(attr.Input),
		"{outcome}", text(attr.Outcome), "{exhausted}", text(attr.Exhausted), "{status_code}", text(attr.Status), "{error_type}", text(attr.ErrorType),
		"{version}", text(attr.FormatVersion),
		"{refusals}", list(refusals), "{outcomes}", list(outcomes), "{budgets}", list(budgets),

		"{plain}", wrapped(p.Plain), "{resource}", wrapped(p.Resource), "{errors}", list(p.Errors), "{urls}", list(p.URLs), "{names}", list(p.SpanNames),
		"{inside}", insideJSON(p.Inside), "{message}", errorText("StatusMessage"), "{error}", errorText("v"),
		"{wordings}", wrapped(provider.Wordings()), "{status}", text(statusPattern), "{refusal}", text(refusalPattern),
	).Replace(spansTemplate))
}

// callLogColumns returns the expressions for a call log's columns, and the attributes that they read.
func callLogColumns(allIDs bool) (columns, attributes []string) {
	value := func(name string) string {
		attributes = append(attributes, name)
		return "own[" + text(name) + "]"
	}
	count := func(value string) string { return "accurateCastOrNull(round(toFloat64OrNull(" + value + ")), 'Int64')" }
	or := func(first, second string) string { return fmt.Sprintf("if(%[1]s != '', %[1]s, %[2]s)", first, second) }
	ofAttempt := func(column string) string { return "if(needs_tree, NULL, " + column + ")" }
	// These are not just the value of one attribute.
	particular := map[string]string{
		"time":            ofAttempt("Timestamp"),
		"service":         ofAttempt(or(value(attr.Caller), "toString(ServiceName)")),
		"conversation_id": ofAttempt(or(value(attr.Conversation), "inherited.1")),
		"tenant":          ofAttempt(or(value(attr.Tenant), "inherited.2")),
		"route":           ofAttempt(or(value(attr.Route), "inherited.3")),
		"queue_ms":        "nullIf(" + count(value(attr.Queued)) + ", 0)",
		"request_bytes":   "if(" + value(attr.StoredInput) + " != '', NULL, " + count(or(value(attr.InputBytes), value(attr.RequestBytes))) + ")",
		"trace_id":        ofAttempt("TraceId"),
		"span_id":         ofAttempt("SpanId"),
	}
	if allIDs {
		particular["parent_span_id"] = ofAttempt("ParentSpanId")
	} else {
		particular["request_id"] = "if(" + value(attr.Exhausted) + " = '', '', " + value(attr.RequestID) + ")"
	}
	for _, c := range flat.Columns() {
		expression, isParticular := particular[c.Name]
		switch {
		case isParticular:
		case c.Attribute == "":
			continue
		case c.IsCount:
			expression = count(value(c.Attribute))
		default:
			expression = value(c.Attribute)
		}
		columns = append(columns, expression+" AS "+identifier(c.Name))
	}
	slices.Sort(attributes)
	return append(columns, "if(needs_tree OR Duration = 0, NULL, toInt64(intDiv(Duration, 1000))) AS duration_us"), slices.Compact(attributes)
}

// endings returns the names of the outcomes that are refusals, of the other known ones, and of the budgets that a refusal can name.
func endings() (refusals, others, budgets []string) {
	for o := range record.Outcome(record.NumOutcomes) {
		if o.Refused() {
			refusals = append(refusals, o.String())
		} else if o != record.UnknownOutcome {
			others = append(others, o.String())
		}
	}
	for b := range record.Budget(record.NumBudgets) {
		if b != record.NoBudget {
			budgets = append(budgets, b.String())
		}
	}
	return refusals, others, budgets
}

func hasAny(attributes []string) string {
	return "arrayExists(k -> k IN (" + wrapped(attributes) + "), mapKeys(SpanAttributes))"
}

// firstOf returns the value of the first of some attributes that a span has.
func firstOf(attributes []string) string {
	if len(attributes) == 1 {
		return "SpanAttributes[" + text(attributes[0]) + "]"
	}
	return fmt.Sprintf("SpanAttributes[arraySort(k -> indexOf([%[1]s], k), arrayFilter(k -> k IN (%[1]s), keys))[1]]", wrapped(attributes))
}

// errorText returns what may be sent of the error in an expression.
func errorText(of string) string {
	status := fmt.Sprintf("extract(lower(%s), status_pattern)", of)
	return fmt.Sprintf("if(%[2]s = '429' OR %[2]s IN ('', '413') AND match(lower(%[1]s), refusal_pattern), substring(%[1]s, 1, 2048),\n"+
		"      trimBoth(concat(%[2]s, ' ', arrayStringConcat(arrayFilter(w -> position(lower(%[1]s), w) > 0, if(%[1]s = '', [], wordings)), ' | '))))", of, status)
}

// insideJSON returns, as the arguments of a map, each name and its value within an attribute of JSON.
func insideJSON(names []string) string {
	var pairs []string
	for _, name := range names {
		holder, path, _ := strings.Cut(name, span.Inside)
		extract := func(keys ...string) string {
			return fmt.Sprintf("JSONExtractRaw(SpanAttributes[%s], %s)", text(holder), list(keys))
		}
		value := extract(strings.Split(path, ".")...)
		if strings.Count(path, ".") == 1 {
			value = "concat(" + value + ", " + extract(path) + ")" // the dot may be part of one key
		}
		pairs = append(pairs, text(name)+", "+value)
	}
	return strings.Join(pairs, ",\n        ")
}

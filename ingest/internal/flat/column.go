// Package flat reads and writes call logs: one attempt to a row, in CSV, JSON or
// Parquet. Every format fills the same columns, which [Sink.Flush] completes.
package flat

import (
	"slices"
	"sync"

	"github.com/ratelog/ratelog/ingest/internal/dialect"
	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/attr"
	"github.com/ratelog/ratelog/internal/provider"
	"github.com/ratelog/ratelog/internal/table"
)

// A role is where a value goes: a field of the table, or one of the columns
// below, which only lead to such fields.
type role = table.Field

const (
	providerName = role(table.NumFields) + iota
	modelName
	accountName
	regionName
	deploymentName
	tierName
	hostName
	responseModelName
	serviceName
	routeName
	tenantName
	errorText
	errorType
	errorOrigin
	endTime
	// promptTokens is an input count that includes cache whatever stands beside it, and uncachedTokens one that does not.
	promptTokens
	uncachedTokens
	totalTokens
	// These are counted beside the input or the output, not in it. The last two are the cache writes of each lifetime.
	extraCacheRead
	extraCacheWrite
	extraReasoning
	shortCacheWrite
	longCacheWrite
	// These may be either.
	likelyCacheRead
	likelyCacheWrite
	// upstreamStatus is the one that a gateway got from the provider, and resends how often it tried before that.
	upstreamStatus
	resends
	// fastMode goes beside the service tier, and capShown marks a row that would show its max_tokens if it had any.
	fastMode
	capShown
	// These tell rows that are not calls.
	fromCache
	rowKind
	requestPath
	callCount
	unstored
	numRoles
)

// A kind is how a value is spelled.
type kind uint8

const (
	instant kind = iota
	tokens
	count
	wait     // a count of milliseconds, which may have a fraction
	duration // stored in microseconds
	identifier
	name
	failure // an error's text, or a flag for one
	remark  // a log line's message, which counts beside a level of error
	status
	outcome
	budget
	flag
	category
	path
	weight
	version
	carriedOrigin
	wholeSpan
	header
	webClient  // shows only that the log may be a web server's
	unreadSize // looks like a count of tokens, but of what is not plain
	nested
)

// A column is one way in which logs name a fact.
type column struct {
	// ours is the name of the call log's column that the fact belongs to.
	ours string
	role role
	kind kind
	// names are the spellings, best first. A dot leads into an object.
	names []string
	// micros is the microseconds in a duration's unit.
	micros float64
	// translate, if set, turns a value into one of that kind, or into nothing.
	translate func(text []byte) []byte
	// outermost is set where the names mean nothing inside another object.
	outermost bool
}

func named(ours string, r role, k kind, names ...string) column {
	return column{ours: ours, role: r, kind: k, names: names, micros: 1e3}
}

func (c column) translated(translate func(text []byte) []byte) column {
	c.translate = translate
	return c
}

func (c column) atTheTop() column {
	c.outermost = true
	return c
}

// when translates any of some words into a value, and all else into nothing.
func when(value string, words ...string) func([]byte) []byte {
	return func(text []byte) []byte {
		if isOneOf(text, words...) {
			return []byte(value)
		}
		return nil
	}
}

func ifTier(word []byte) []byte { return []byte(provider.ServiceTier(string(word))) }

func fingerprint(owner []byte) []byte { return []byte(provider.Fingerprint(string(owner))) }

// The columns that mark a file as written by ratelog.
const (
	versionColumn = "ratelog_format"
	originColumn  = "ratelog_origin"
)

// own lists the columns of a call log, in the order in which they are written.
var own = sync.OnceValue(func() []column {
	of := func(ours string, r role, k kind, others ...string) column {
		return named(ours, r, k, append([]string{ours}, others...)...)
	}
	list := []column{
		of("time", table.Time, instant, "start_time", "started_at", "request_time", "timestamp", "ts", "start", "datetime", "time_utc", "timestamp_utc",
			"timestamp_ms", "time_ms", "start_time_unix_nano", "request_created_at", "created_at", "created", "event_time", "TimeGenerated", "TimeGenerated [UTC]",
			"timing_events.timestamp", "time_of_day", "date", "day", "request_date", "log_date", "date_utc", "dt"),
		of("duration_ms", table.DurationUS, duration, "latency_ms", "response_time_ms", "elapsed_ms", "request_duration_ms"),
		of("provider", providerName, name, attr.Provider, "gen_ai.system", "custom_llm_provider", "llm_provider", "provider_name", "vendor", "ls_provider", "model_provider"),
		of("model", modelName, name, attr.Model, "request_model", "model_name", "modelId", "engine", "model_group", "ls_model_name"),
		of("response_model", responseModelName, name, attr.ResponseModel),
		of("account", accountName, name, attr.Account),
		of("region", regionName, name, attr.Region, "aws_region", "aws_region_name"),
		of("deployment", deploymentName, name, attr.Deployment, "deployment_name", "azure_deployment", "model_deployment_name"),
		of("service_tier", tierName, name, attr.Tier, "openai.response.service_tier", "serviceTier.type", "trafficType", attr.RequestedTier).translated(ifTier),
		of("service", serviceName, name, attr.Service, "app", "application"),
		of("route", routeName, name, attr.Route, "http.route"),
		of("tenant", tenantName, name, attr.Tenant, "tenant_id", "customer_id", "team_id"),
		of("conversation_id", table.Conversation, identifier, attr.Conversation, "conversation", "conv_id", "session_id", "session", "thread_id", "chat_id"),
		of("call_id", table.Call, identifier, attr.CallID),
		of("retries", table.Retries, count, attr.Retries, attr.ResendCount, "resend_count", "retry_count"),
		of("retries_hidden", table.RetriesHidden, flag),
		of("status", table.Status, status, attr.Status, "status_code", "http_status", "http_status_code", "response_status", "response_code"),
		of("outcome", table.Outcome, outcome, attr.Outcome),
		of("limit_exhausted", table.Exhausted, budget, attr.Exhausted),
		of("limit_requested", table.Requested, count, attr.Requested),
		of("retry_after_ms", table.RetryAfterMS, wait, attr.RetryAfter),
		of("queue_ms", table.QueuedUS, duration, attr.Queued),
		of("input_tokens", table.Input, tokens, attr.Input, "input_token_count", "tokens_in", "in_tokens", "tokens.input", "usage.input"),
		of("output_tokens", table.Output, tokens, attr.Output, "completion_tokens", "GeneratedTokens", "output_length",
			"output_token_count", "response_tokens", "candidatesTokenCount", "tokens_out", "out_tokens", "tokens.output", "tokens.completion", "usage.output"),
		of("cache_read_tokens", table.CacheRead, tokens, attr.CacheRead, "cached_tokens", "prompt_tokens_details.cached_tokens",
			"input_tokens_details.cached_tokens", "cached_input_tokens", "cachedContentTokenCount", "prompt_cache_hit_tokens", "prefix_tokens"),
		of("cache_write_tokens", table.CacheWrite, tokens, attr.CacheWrite, "cache_creation_tokens", "claude_cache_creation_input_tokens"),
		of("reasoning_tokens", table.Reasoning, tokens, attr.Reasoning, "completion_tokens_details.reasoning_tokens",
			"output_tokens_details.reasoning_tokens", "reasoning_output_tokens"),
		of("max_tokens", table.MaxTokens, count, attr.MaxTokens, "max_completion_tokens", "max_output_tokens"),
		of("choices", table.Choices, count, attr.Choices),
		of("request_bytes", table.RequestBytes, count, attr.RequestBytes),
		of("message_count", table.Messages, count, attr.Messages),
		of("user_turn", table.Turn, count, attr.Turn),
	}
	for _, b := range record.MeteredBudgets() {
		list = append(list,
			of(b.String()+"_limit", table.Limit(b), count, attr.Limit(b.String())),
			of(b.String()+"_remaining", table.Remaining(b), count, attr.Remaining(b.String())),
			of(b.String()+"_reset_ms", table.ResetMS(b), wait, attr.Reset(b.String())))
	}
	return append(list,
		of("tpm_account_limit", table.AccountTPM, count, attr.AccountTPM),
		of("streamed_bytes", table.StreamedBytes, count, attr.StreamedBytes),
		of("request_id", table.Request, identifier, attr.RequestID, "x-request-id"),
		of("trace_id", table.Trace, identifier),
		of("span_id", table.Span, identifier),
		of("parent_span_id", table.Parent, identifier),
		of("sample_weight", table.Weight, weight, attr.SampleWeight, "SampleRate"))
})

// readOnly lists the columns that are understood but never written.
var readOnly = []column{
	named("error_message", errorText, failure, "error_message", "error", "is_error", "error_msg", "error_text", "exception", "status_message"),
	named("error_type", errorType, failure, "error_type", "error_code", "error_class"),
	named("", errorOrigin, failure, "success", "succeeded", "is_success", "ok", "is_ok").translated(when("failed", "false", "0", "no", "f")),
	named("", errorOrigin, failure, "level", "severity", "levelname", "log_level").translated(when("failed", "error", "warn", "warning", "fatal", "critical")).atTheTop(),
	named("", errorText, remark, "msg", "message").atTheTop(),
	named("status", upstreamStatus, status, "upstream_status", "upstream_status_code", "backend_status"),
	named("service_tier", fastMode, flag, "speed").translated(when("true", "fast")),
	named("retries", resends, count, "attempted_retries", "x-litellm-attempted-retries"),
	named("end_time", endTime, instant, "end_time", "ended_at", "end_time_unix_nano"),
	named("host", hostName, name, "api_base", "base_url", attr.ServerAddress, "api_url", "endpoint_url", "azure_endpoint", "url", "host"),
	named("account", accountName, name, "openai-organization", "anthropic-organization-id", "aws_account_id").translated(fingerprint),
	named("response_id", table.Response, identifier, "response_id", "gen_ai.response.id", "message.id", "completion_id"),
	named("response_id", table.Response, identifier, "id", "message_id").translated(ifProviders),
	{ours: "duration_ms", role: table.DurationUS, kind: duration, micros: 1, names: []string{"duration_us", "latency_us"}},
	{ours: "duration_ms", role: table.DurationUS, kind: duration, micros: 1e6, names: []string{"duration_s", "duration_seconds", "latency_s", "latency_seconds"}},

	named("input_tokens", promptTokens, tokens, "prompt_tokens", "ContextTokens", "input_length", "input_tokens_total", "request_tokens", "promptTokenCount", "tokens.prompt"),
	named("total_tokens", totalTokens, tokens, "total_tokens", "totalTokenCount", "gen_ai.usage.total_tokens"),
	named("cache_read_tokens", extraCacheRead, tokens, "cache_read_input_tokens"),
	named("cache_write_tokens", extraCacheWrite, tokens, "cache_creation_input_tokens", "cache_write_input_tokens"),
	named("cache_write_tokens", shortCacheWrite, tokens, "cache_creation.ephemeral_5m_input_tokens", "ephemeral_5m_input_tokens"),
	named("cache_write_tokens", longCacheWrite, tokens, "cache_creation.ephemeral_1h_input_tokens", "ephemeral_1h_input_tokens"),
	named("reasoning_tokens", extraReasoning, tokens, "thoughtsTokenCount"),

	named("", rowKind, category, "run_type", "span_kind", "span_type", "observation_type", "call_type", "role", "message.role", "type", "kind",
		"event", "event_type", "record_type", "step_type").atTheTop(),
	named("", requestPath, path, "path", "uri", "request_uri", "request_path", "url.path", "http.target", "http.path", "req.url", "cs-uri-stem"),
	named("", unstored, webClient, "remote_addr", "remote_ip", "client_ip", "http_referer", "referer", "referrer", "http_user_agent", "user_agent",
		"method", "request_method", "bytes_sent", "body_bytes_sent"),
	named("", callCount, count, "num_model_requests", "num_requests", "n_requests", "request_count", "requests", "api_requests", "total_requests",
		"call_count", "num_calls", "calls", "invocations", "count").atTheTop(),
	named("", unstored, version, versionColumn),
	named("", unstored, carriedOrigin, originColumn),
}

// wrappers are objects whose members mean what they would mean at the top, besides those that look so by their names.
var wrappers = []string{
	"additional_usage_values", "usage_object", "request", "message", "body", "attributes", "properties", "fields", "extra", "data", "llm", "headers", "req",
}

// A Column is one of a call log's.
type Column struct {
	Name string
	// Attribute is the one that holds its value in a span of ratelog's, if any does.
	Attribute string
	IsCount   bool
}

// Columns returns those of a call log.
func Columns() (list []Column) {
	for _, c := range own() {
		one := Column{Name: c.ours, IsCount: c.kind == tokens || c.kind == count || c.kind == wait || c.kind == status}
		if at := slices.IndexFunc(c.names, dialect.Reads); at >= 0 {
			one.Attribute = c.names[at]
		}
		list = append(list, one)
	}
	return list
}

// Names returns the names that a column of a log can be given.
func Names() []string {
	var names []string
	for _, c := range own() {
		names = append(names, c.ours)
	}
	return append(names, "error_message", "error_type", "end_time", "host", "response_id", "total_tokens")
}

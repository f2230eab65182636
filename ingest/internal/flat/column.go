// Package flat reads and writes call logs: one attempt to a row, in CSV, JSON or
// Parquet. Every format fills the same columns, which [Sink.Flush] completes.
package flat

import (
	"sync"

	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/attr"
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
	hostName
	responseModelName
	serviceName
	routeName
	tenantName
	errorText
	errorType
	errorOrigin
	endTime
	// promptTokens is an input count that includes cache whatever stands beside it.
	promptTokens
	// These are counted beside the input or the output, not in it.
	extraCacheRead
	extraCacheWrite
	extraReasoning
	fromCache // the gateway answered by itself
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
	status
	outcome
	budget
	flag
	succeeded
	weight
	version
	carriedOrigin
	bedrockSchema
	header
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
}

// The columns that mark a file as written by ratelog.
const (
	versionColumn = "ratelog_format"
	originColumn  = "ratelog_origin"
)

// own lists the columns of a call log, in the order in which they are written.
var own = sync.OnceValue(func() []column {
	of := func(ours string, r role, k kind, others ...string) column {
		return column{ours, r, k, append([]string{ours}, others...), 1e3}
	}
	list := []column{
		of("time", table.Time, instant, "start_time", "started_at", "request_time", "timestamp", "ts", "start", "datetime", "time_utc", "timestamp_utc",
			"timestamp_ms", "time_ms", "start_time_unix_nano", "request_created_at", "created_at", "created", "event_time", "TimeGenerated", "date", "timing_events.timestamp"),
		of("duration_ms", table.DurationUS, duration, "latency_ms", "response_time_ms", "elapsed_ms", "request_duration_ms"),
		of("provider", providerName, name, attr.Provider, "gen_ai.system", "custom_llm_provider", "llm_provider", "provider_name", "vendor"),
		of("model", modelName, name, attr.Model, "request_model", "model_name", "modelId", "engine", "model_group"),
		of("response_model", responseModelName, name, attr.ResponseModel),
		of("account", accountName, name, attr.Account),
		of("region", regionName, name, attr.Region),
		of("deployment", deploymentName, name, attr.Deployment, "deployment_name"),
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
		of("input_tokens", table.Input, tokens, attr.Input, "input.inputTokenCount", "input_token_count", "tokens_in", "in_tokens", "tokens.input", "usage.input"),
		of("output_tokens", table.Output, tokens, attr.Output, "completion_tokens", "GeneratedTokens", "output_length", "output.outputTokenCount",
			"output_token_count", "response_tokens", "candidatesTokenCount", "tokens_out", "out_tokens", "tokens.output", "tokens.completion", "usage.output"),
		of("cache_read_tokens", table.CacheRead, tokens, attr.CacheRead, "cached_tokens", "prompt_tokens_details.cached_tokens",
			"input_tokens_details.cached_tokens", "cached_input_tokens", "cachedContentTokenCount", "prompt_cache_hit_tokens", "prefix_tokens"),
		of("cache_write_tokens", table.CacheWrite, tokens, attr.CacheWrite, "cache_creation_tokens", "claude_cache_creation_input_tokens"),
		of("reasoning_tokens", table.Reasoning, tokens, attr.Reasoning, "completion_tokens_details.reasoning_tokens",
			"output_tokens_details.reasoning_tokens", "reasoning_output_tokens"),
		of("max_tokens", table.MaxTokens, count, attr.MaxTokens, "max_completion_tokens", "max_output_tokens", "inferenceConfig.maxTokens"),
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
		of("request_id", table.Request, identifier, attr.RequestID, "x-request-id", "response_id", "gen_ai.response.id"),
		of("trace_id", table.Trace, identifier),
		of("span_id", table.Span, identifier),
		of("parent_span_id", table.Parent, identifier),
		of("sample_weight", table.Weight, weight, "SampleRate"))
})

// readOnly lists the columns that are understood but never written.
var readOnly = []column{
	{ours: "error_message", role: errorText, kind: name, names: []string{"error_message", "error_information.error_message", "error", "is_error", "error_msg", "error_text", "exception", "status_message"}},
	{ours: "error_type", role: errorType, kind: name, names: []string{"error_type", "error_code", "error_class", "error_information.error_class"}},
	{ours: "end_time", role: endTime, kind: instant, names: []string{"end_time", "ended_at", "end_time_unix_nano"}},
	{ours: "host", role: hostName, kind: name, names: []string{"api_base", "base_url", attr.ServerAddress}},
	{ours: "status", role: table.Status, kind: status, names: []string{"error_information.error_code"}},
	{ours: "duration_ms", role: table.DurationUS, kind: duration, micros: 1e6, names: []string{"duration_s", "duration_seconds", "latency_s", "latency_seconds"}},
	{ours: "input_tokens", role: promptTokens, kind: tokens, names: []string{"prompt_tokens", "ContextTokens", "input_length", "input_tokens_total",
		"request_tokens", "promptTokenCount", "tokens.prompt"}},
	{ours: "cache_read_tokens", role: extraCacheRead, kind: tokens, names: []string{"cache_read_input_tokens", "input.cacheReadInputTokenCount"}},
	{ours: "cache_write_tokens", role: extraCacheWrite, kind: tokens, names: []string{"cache_creation_input_tokens", "cache_write_input_tokens", "input.cacheWriteInputTokenCount"}},
	{ours: "reasoning_tokens", role: extraReasoning, kind: tokens, names: []string{"thoughtsTokenCount"}},
	{role: errorOrigin, kind: succeeded, names: []string{"success", "succeeded", "is_success"}},
	{role: errorOrigin, kind: name, names: []string{"error_information.error_rate_limit_category"}},
	{role: fromCache, kind: flag, names: []string{"cache_hit"}},
	{ours: "provider", role: providerName, kind: bedrockSchema, names: []string{"schemaType"}},
	{role: unstored, kind: version, names: []string{versionColumn}},
	{role: unstored, kind: carriedOrigin, names: []string{originColumn}},
}

// wrappers are objects whose members mean what they would mean at the top.
var wrappers = []string{
	"usage", "token_usage", "usageMetadata", "additional_usage_values", "usage_object", "request", "response", "message", "body",
	"metadata", "requestMetadata", "attributes", "properties", "fields", "extra", "jsonPayload", "data", "llm", "http", "headers", "response_headers",
	"inputBodyJson",
}

// Names returns the names that a column of a log can be given.
func Names() []string {
	var names []string
	for _, c := range own() {
		names = append(names, c.ours)
	}
	return append(names, "error_message", "error_type", "end_time", "host")
}

package dialect

import (
	"bytes"
	"slices"

	"github.com/ratelog/ratelog/internal/attr"
)

// A dialect is one instrumentation's way of describing calls.
type dialect struct {
	name string
	// A span is in the dialect if its scope's name or its own has one of these
	// prefixes, its resource names this SDK, or it has one of these attributes.
	scopes, spanNames []string
	sdk               string
	marks             []string

	// cacheApart is set if input leaves out the cache wherever the provider's does.
	cacheApart bool
	retries    retryStyle
	// userAgents are prefixes of those that also mark the dialect.
	userAgents []string
}

// A retryStyle says how a dialect shows the retries of a call.
type retryStyle uint8

const (
	hidden  retryStyle = iota // one span covers them, and does not say so
	counted                   // one span covers them, and has their number
	apart                     // each attempt is a span, beside the others
)

// dialects are tried in order, and the last takes any span.
var dialects = [...]dialect{
	{name: "ratelog", marks: []string{attr.CallID, attr.Retries, attr.Outcome, attr.Attempts}, retries: counted},
	{name: "Langfuse", marks: []string{"langfuse.observation.type"}},
	{name: "Anthropic SDK", scopes: []string{"com.anthropic.sdk"}, spanNames: []string{"anthropic.messages.", "anthropic.beta."}, marks: []string{"anthropic.request.id"}, retries: counted},
	{name: "Vercel AI SDK 7", scopes: []string{"gen_ai"}, userAgents: []string{"ai/7", "ai/8", "ai/9"}, marks: []string{"ai.usage.inputTokenDetails.noCacheTokens", "gen_ai.client.operation.duration"}},
	{name: "Vercel AI SDK", marks: []string{"ai.operationId"}, cacheApart: true, retries: apart},
	{name: "OpenInference", marks: []string{"openinference.span.kind"}},
	{name: "OpenLLMetry JS", scopes: []string{"@traceloop/"}, cacheApart: true},
	{name: "OpenLIT", scopes: []string{"openlit"}, sdk: "openlit", cacheApart: true},
	{name: "OpenLLMetry", marks: []string{"llm.request.type", "traceloop.span.kind"}},
	{name: "pydantic-ai", scopes: []string{"pydantic-ai", "pydantic_ai"}},
	{name: "LiteLLM", scopes: []string{"litellm"}, spanNames: []string{"litellm_request", "Received Proxy Server Request"}, marks: []string{"litellm.provider.model"}},
	{name: "Spring AI", scopes: []string{"org.springframework"}, cacheApart: true},
	{name: "OpenTelemetry GenAI"},
}

// A Set is a set of dialects.
type Set uint32

// This does not compile once the dialects outnumber the bits of a Set.
const _ Set = 1 << (len(dialects) - 1)

const ownDialect Set = 1

// Names returns the names of the dialects in the set.
func (s Set) Names() []string {
	var found []string
	for i, d := range dialects {
		if s&(1<<i) != 0 {
			found = append(found, d.name)
		}
	}
	return found
}

// A Role is a span's part in the counting of attempts.
type Role uint8

// The roles.
const (
	// Other is a span that only links its parent and its children, or a wrapper that says so.
	Other Role = iota
	// Tool is a tool's run. The calls under it are not those of the span above it.
	Tool
	// Step is a wrapper around the attempts of one call.
	Step
	// HTTP is a request that may be an attempt of the call above it.
	HTTP
	// Event is a log record of a call, which may also have a span.
	Event
	// Call is a span around a call, or around other such spans.
	Call
	// Attempt is a span of ratelog's own.
	Attempt
)

// roleOf returns the role that an operation's name gives, in lower case, if it gives one.
func roleOf(operation []byte) (Role, bool) {
	switch string(operation) {
	case "chat", "text_completion", "generate_content", "embeddings", "embedding", "completion", "acompletion", "atext_completion", "aembedding",
		"responses", "aresponses", "anthropic_messages", "llm", "call_llm", "generation",
		"ai.generatetext.dogenerate", "ai.streamtext.dostream", "ai.generateobject.dogenerate", "ai.streamobject.dostream", "ai.embed.doembed", "ai.embedmany.doembed":
		return Call, true
	case "execute_tool", "tool", "ai.toolcall":
		return Tool, true
	case "agent_step":
		return Step, true
	case "invoke_agent", "create_agent", "invoke_workflow", "retrieval", "framework", "vectordb", "agent", "chain", "workflow", "task",
		"retriever", "reranker", "guardrail", "evaluator", "prompt", "span", "event",
		"ai.generatetext", "ai.streamtext", "ai.generateobject", "ai.streamobject", "ai.embed", "ai.embedmany":
		return Other, true
	}
	return Other, false
}

// The names of the log records that describe a call, and its failure.
var (
	detailsEvents   = []string{"gen_ai.client.inference.operation.details", "gen_ai.client.inference.details"}
	exceptionEvents = []string{"gen_ai.client.inference.exception", "gen_ai.client.embeddings.exception", "gen_ai.client.operation.exception"}
)

// modelPaths are parts of the paths at which models answer, in lower case.
var modelPaths = []string{
	"/completions", "/messages", "/responses", "/embed", "generatecontent", "embedcontent", "predict", "/converse", "/invoke", "/chat", "/generate",
}

// otherPaths are parts of paths that look like those but run no model.
var otherPaths = []string{"count_tokens", "counttokens", "input_tokens", "/batches"}

// IsModelPath reports whether a model answers at an address, which is in lower case.
func IsModelPath(address []byte) bool {
	contains := func(part string) bool { return bytes.Contains(address, []byte(part)) }
	return slices.ContainsFunc(modelPaths, contains) && !slices.ContainsFunc(otherPaths, contains)
}

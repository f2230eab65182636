package flat

import (
	"bytes"
	"strconv"

	"github.com/ratelog/ratelog/ingest/internal/scalar"
	"github.com/ratelog/ratelog/internal/provider"
	"github.com/ratelog/ratelog/internal/table"
)

// azureDiagnostics is Azure OpenAI's resource log, from a storage account, an event hub or the table AzureDiagnostics.
// A call has a record of the category RequestResponse, and may have another of its usage.
var azureDiagnostics = product{
	name:  "Azure OpenAI diagnostic log",
	marks: [][]string{{"category", "operationName", "resultSignature"}, {"category", "operationName", "correlationId"}, {"resultSignature", "properties_s"}},
	columns: []column{
		// A record's own time is some seconds after the request's.
		named("time", table.Time, instant, "properties.requestTime", "properties_s.requestTime", "time", "TimeGenerated", "TimeGenerated [UTC]").translated(fromTicks),
		named("duration_ms", table.DurationUS, duration, "durationMs"),
		named("status", table.Status, status, "resultSignature"),
		named("model", modelName, name, "modelName"),
		named("deployment", deploymentName, name, "modelDeploymentName"),
		named("region", regionName, name, "location", "location_s").translated(func(title []byte) []byte { return []byte(provider.RegionName(string(title))) }),
		named("account", accountName, name, "resourceId").translated(func(id []byte) []byte {
			return fingerprint(bytes.ToLower(id[bytes.LastIndexByte(id, '/')+1:]))
		}),
		named("request_id", table.Request, identifier, "correlationId"),
		named("request_bytes", table.RequestBytes, count, "requestLength"),
		named("input_tokens", promptTokens, tokens, "promptTokens"),
		named("output_tokens", table.Output, tokens, "completionTokens", "generatedTokens"),
		named("cache_read_tokens", table.CacheRead, tokens, "cachedTokens"),
		named("", rowKind, category, "operationName").translated(unlessInference),
	},
	nothingElse: true,
	wrappers:    []string{"properties", "properties_s"},
	source:      from("azure.ai.openai"),
	mixed:       true,
	joined:      true,
}

// fromTicks turns .NET's count of 100 ns since the year 1 into nanoseconds since 1970, and leaves any other time as it is.
func fromTicks(text []byte) []byte {
	const ticksAt1970, tick = 621_355_968_000_000_000, 100
	ticks, isNumber := scalar.Digits(text)
	if !isNumber || ticks < ticksAt1970 || ticks > ticksAt1970+scalar.Latest/tick {
		return text
	}
	return strconv.AppendInt(nil, (ticks-ticksAt1970)*tick, 10)
}

// unlessInference marks the operations that run no model, such as Create_Thread and ListKey.
func unlessInference(operation []byte) []byte {
	words := wordsOf(string(operation))
	namesInference := words.has("completions", "completion", "embeddings", "embedding", "response", "responses", "messages", "usage")
	if namesInference && !words.has("get", "list", "delete", "cancel") {
		return nil
	}
	return []byte(notACall)
}

package ingest_test

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/ratelog/ratelog/ingest"
	"github.com/ratelog/ratelog/instrument/record"
)

// The records here are our own, made with the fields that each product documents.

func tableOf(rows ...[]string) string {
	var text bytes.Buffer
	_ = csv.NewWriter(&text).WriteAll(rows) // a buffer does not fail
	return text.String()
}

func checkProduct(t *testing.T, texts map[string]string, story string, source record.Source) {
	t.Helper()
	for name, text := range texts {
		got, err := tryText(t, ingest.Options{}, text)
		if err != nil || got.story() != story || got.Skipped+got.BadValues != 0 {
			t.Errorf("%s: got %s, %v from %+v; want %s", name, got.story(), err, got.Origin, story)
		} else if a := got.attempts[0]; a.Source != source || !a.Start.Equal(noon) {
			t.Errorf("%s: got %+v at %v, want %+v", name, a.Source, a.Start, source)
		}
	}
}

// ofResource is the fingerprint of an Azure resource called "shop": the first bytes of the SHA-256 of "ratelog account\x00shop".
const ofResource = "e05bf4cc"

func TestAzureDiagnosticLog(t *testing.T) {
	const (
		resource = "/SUBSCRIPTIONS/0/RESOURCEGROUPS/G/PROVIDERS/MICROSOFT.COGNITIVESERVICES/ACCOUNTS/SHOP"
		model    = `"modelDeploymentName":"chat","modelName":"gpt-4o"`
	)
	header := []string{"TimeGenerated [UTC]", "Category", "OperationName", "ResultSignature", "CorrelationId", "ResourceId", "location_s", "properties_s"}
	rows := [][]string{
		// Noon is 639,080,496,000,000,000 ticks.
		{"2026-03-02T12:00:09Z", "RequestResponse", "ChatCompletions_Create", "200", "a", resource, "East US", `{"requestTime":639080496000000000,` + model + `}`},
		{"2026-03-02T12:00:07Z", "AzureOpenAIRequestUsage", "ChatCompletions_Create", "", "a", resource, "eastus", `{"promptTokens":[5],"generatedTokens":[1],` + model + `}`},
		{"2026-03-02T12:00:10Z", "RequestResponse", "Create_Thread", "200", "b", resource, "eastus", `{}`},
		{"2026-03-02T12:00:11Z", "Audit", "ListKey", "", "c", resource, "eastus", `{}`},
		{"2026-03-02T12:00:12Z", "RequestResponse", "ChatCompletions_Create", "429", "d", resource, "eastus", `{` + model + `}`},
	}
	var records []string
	for _, r := range rows {
		records = append(records, fmt.Sprintf(`{"Tenant":"eastus","time":%q,"category":%q,"operationName":%q,"resultSignature":%q,"correlationId":%q,"resourceId":%q,"location":%q,"properties":%q}`,
			r[0], r[1], r[2], r[3], r[4], r[5], r[6], r[7]))
	}
	checkProduct(t, map[string]string{
		"a storage account": strings.Join(records, "\n"), "an event hub": `{"records":[` + strings.Join(records, ",") + `]}`,
		"Log Analytics": tableOf(append([][]string{header}, rows...)...),
	}, "- ok 5/1, - throttled:unknown", record.Source{Provider: "azure.ai.openai", Model: "gpt-4o", Account: ofResource, Region: "eastus", Deployment: "chat"})
}

func TestAPIManagementGatewayLog(t *testing.T) {
	const (
		backend = "https://shop.openai.azure.com/openai/deployments/chat/chat/completions?api-version=1"
		front   = "https://gateway.example/openai/deployments/chat/chat/completions"
		asked   = `{"model":"chat","max_tokens":64,"messages":[{"role":"user","content":"cut short by the log's lim`
		answer  = `{"id":"chatcmpl-1","created":1,"model":"gpt-4o","usage":{"prompt_tokens":5,"completion_tokens":1}}`
		refusal = `{"error":{"code":"429","message":"Requests have exceeded token rate limit of your current tier."}}`
	)
	header := []string{"TimeGenerated", "CorrelationId", "IsRequestSuccess", "Region", "Url", "ResponseCode", "BackendUrl", "BackendResponseCode", "RequestBody", "ResponseBody"}
	rows := [][]string{
		{at, "a", "true", "West Europe", front, "200", backend, "200", asked, answer},
		{"2026-03-02T12:00:01Z", "b", "false", "West Europe", front, "429", backend, "429", asked, refusal},
		{"2026-03-02T12:00:02Z", "c", "false", "West Europe", front, "429", "", "", asked, `{"statusCode":429,"message":"Token limit is exceeded."}`},
		{"2026-03-02T12:00:03Z", "d", "true", "West Europe", "https://gateway.example/orders", "200", "https://orders.example/", "200", "", ""},
	}
	var records string
	for _, r := range rows {
		records += fmt.Sprintf(`{"time":%q,"correlationId":%q,"isRequestSuccess":%s,"location":%q,"operationName":"Microsoft.ApiManagement/GatewayLogs",`+
			`"properties":{"url":%q,"responseCode":%q,"backendUrl":%q,"backendResponseCode":%q,"requestBody":%q,"responseBody":%q}}`+"\n",
			r[0], r[1], r[2], r[3], r[4], r[5], r[6], r[7], r[8], r[9])
	}
	source := record.Source{Provider: "azure.ai.openai", Model: "chat", Account: ofResource, Deployment: "chat"}
	table := tableOf(append([][]string{header}, rows...)...)
	texts := map[string]string{"records": records, "a table": table}
	got, err := tryRead(t, ingest.Options{FS: filesOf(map[string]string{
		"gateway.csv": strings.Replace(table, `""usage""`, `""cut""`, 1),
		"llm.csv":     "TimeGenerated,CorrelationId,SequenceNumber,ModelName,PromptTokens,CompletionTokens\n" + at + ",a,0,gpt-4o,5,1\n" + at + ",a,1,,0,0\n" + at + ",b,0,,0,0\n",
	})}, ".")
	if got.totals() != (totals{Calls: 3, Attempts: 3, Throttled: 1, Failed: 2, Input: 5, Output: 1}) {
		t.Errorf("with the LLM log: got %s, %v", got.story(), err)
	}
	checkProduct(t, texts, "- ok 5/1, - throttled:tpm, - gateway", source)
}

func TestBedrockInvocationsFromCloudWatch(t *testing.T) {
	const probe = "Permissions are correctly set for Amazon Bedrock logs."
	invocation := `{"schemaType":"ModelInvocationLog","timestamp":"` + at + `","accountId":"123456789012","region":"us-east-1","requestId":"r","modelId":"m",` +
		`"input":{"inputTokenCount":5},"output":{"outputTokenCount":1}}`
	event := func(message string) string {
		return fmt.Sprintf(`{"id":"1","timestamp":%d,"message":%q}`, noon.UnixMilli(), message)
	}
	fields := func(message string) string {
		return fmt.Sprintf(`[{"field":"@timestamp","value":"2026-03-02 12:00:00.000"}, {"field":"@message","value":%q}, {"field":"@ptr","value":"A"}]`, message)
	}
	checkProduct(t, map[string]string{
		"the console's JSON": `[{"@timestamp":"` + at + `","@log":"g","@message":` + invocation + `}]`,
		"the console's CSV":  tableOf([]string{"@timestamp", "@message", "@logStream"}, []string{at, probe, "s"}, []string{at, invocation, "s"}),
		"get-query-results":  `{"queryLanguage":"CWLI","results":[` + fields(probe) + ",\n" + fields(invocation) + `],"status":"Complete"}`,
		"filter-log-events":  `{"events":[` + event(probe) + "," + event(invocation) + `],"searchedLogStreams":[]}`,
		"a subscription":     `{"messageType":"DATA_MESSAGE","logEvents":[` + event(probe) + `]}{"messageType":"DATA_MESSAGE","logEvents":[` + event(invocation) + `]}`,
		"an export task":     gzipped("2026-03-02T11:00:00.000Z " + probe + "\n2026-03-02T12:00:00.000Z " + invocation + "\n"),
	}, "- ok 5/1", record.Source{Provider: "aws.bedrock", Model: "m", Account: "f1b389f0", Region: "us-east-1"})
}

func TestEnvoyAccessLog(t *testing.T) {
	const backend = `"gen_ai.request.model":"gpt-4o","gen_ai.provider.name":"default/azure-openai-east/route/r/rule/0/ref/0",`
	checkProduct(t, map[string]string{"JSON": jsonOf(
		backend+`"response_code":200,"response_flags":"-","gen_ai.usage.input_tokens":5,"gen_ai.usage.output_tokens":1,"upstream_request_attempt_count":2`,
		backend+`"response_code":429,"response_flags":"-","response_code_details":"via_upstream"`,
		`"gen_ai.request.model":"gpt-4o","response_code":429,"response_flags":"RL"`,
		`"gen_ai.request.model":null,"response_code":200,"response_flags":"-","x-envoy-origin-path":"/mcp"`,
	)}, "A0 unknown, A1 ok 5/1, - throttled:unknown, - gateway", record.Source{Provider: "azure.ai.openai", Model: "gpt-4o", Deployment: "azure-openai-east"})
}

func TestPhoenixFrames(t *testing.T) {
	type row struct {
		Span    string    `parquet:"context.span_id"`
		Trace   string    `parquet:"context.trace_id"`
		Parent  string    `parquet:"parent_id,optional"`
		Kind    string    `parquet:"span_kind"`
		Start   time.Time `parquet:"start_time"`
		Status  string    `parquet:"status_code"`
		Message string    `parquet:"status_message"`
		Model   string    `parquet:"attributes.llm.model_name,optional"`
		Prompt  float64   `parquet:"attributes.llm.token_count.prompt,optional"`
	}
	rows := []row{
		{"1", "t", "", "CHAIN", noon, "ERROR", overTPM, "", 5}, {"2", "t", "1", "LLM", noon, "OK", "", "m", 5},
		{"3", "t", "1", "TOOL", noon, "OK", "", "", 0}, {"4", "t", "1", "LLM", noon.Add(time.Second), "ERROR", overTPM, "m", 0},
	}
	var file bytes.Buffer
	if err := parquet.Write(&file, rows); err != nil {
		t.Fatal(err)
	}
	table := [][]string{strings.Fields("context.span_id context.trace_id parent_id span_kind start_time status_code status_message " +
		"attributes.llm.model_name attributes.llm.token_count.prompt events")}
	var lines string
	for _, r := range rows {
		prompt := map[bool]string{true: "5.0", false: "null"}[r.Prompt > 0]
		table = append(table, []string{r.Span, r.Trace, r.Parent, r.Kind, r.Start.Format("2006-01-02 15:04:05+00:00"), r.Status, r.Message, r.Model, prompt, "[{'name': 'exception'}]"})
		lines += fmt.Sprintf(`{"context.span_id":%q,"context.trace_id":"t","parent_id":%q,"span_kind":%q,"start_time":%d,"status_code":%q,"status_message":%q,`+
			`"attributes.llm.model_name":%q,"attributes.llm.token_count.prompt":%s}`+"\n", r.Span, r.Parent, r.Kind, r.Start.UnixMilli(), r.Status, r.Message, r.Model, prompt)
	}
	checkProduct(t, map[string]string{"Parquet": file.String(), "CSV": tableOf(table...), "JSON Lines": lines},
		"- ok 5/unknown hidden, - throttled:tpm hidden", record.Source{Model: "m"})
}

func TestAnAddressOrAHeaderSplitsAPoolWithoutShowingTheAccount(t *testing.T) {
	checkProduct(t, map[string]string{
		"a row":                        csvOf("model,api_base", "gpt-4o,https://shop.openai.azure.com/openai/deployments/chat"),
		"a column named host":          csvOf("model,host,deployment", "gpt-4o,shop.openai.azure.com,chat"),
		"beside the logging machine's": csvOf("model,host,api_base", "gpt-4o,web-17,https://shop.openai.azure.com/openai/deployments/chat"),
	}, "- ok", record.Source{Provider: "azure.ai.openai", Model: "gpt-4o", Account: ofResource, Deployment: "chat"})
	checkProduct(t, map[string]string{
		"a header": csvOf("model,openai-organization", "m,shop"), "a path of the user's own": csvOf("model,openai-organization,url", "m,shop,https://app.example/projects/7/locations/x"),
	}, "- ok", record.Source{Model: "m", Account: ofResource})
	checkProduct(t, map[string]string{"an id as the label": csvOf("model,account", "m,123456789012")}, "- ok", record.Source{Model: "m", Account: "f1b389f0"})
}

func TestDatadogSpanExport(t *testing.T) {
	span := func(second int, kind, rest string) string {
		return fmt.Sprintf(`{"id":"%d","type":"span","attributes":{"start_ns":%d,"duration":83000000,"ml_app":"chat","span_id":"%[1]d","span_kind":%[3]q,`+
			`"model_name":"gpt-4o","model_provider":"openai",%s}}`, second+1, noon.UnixNano()+int64(second)*1e9, kind, rest)
	}
	const usage = `"status":"ok","metrics":{"input_tokens":15,"cache_read_input_tokens":10,"output_tokens":2}`
	page := `{"data":[` + span(0, "llm", usage) + "," + span(1, "workflow", usage) + "," + span(2, "llm", `"status":"error"`) + `],"meta":{}}`
	checkProduct(t, map[string]string{"a page": page}, "- ok 15/2 hidden, - unknown hidden", record.Source{Provider: "openai", Model: "gpt-4o"})
	if got := readText(t, page).attempts[0]; got.Duration != 83*time.Millisecond || got.Service != "chat" || got.Usage.CacheRead.Or(0) != 10 {
		t.Errorf("got %+v", got)
	}
}

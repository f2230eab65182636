package ingest_test

import (
	"bytes"
	"encoding/json"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ratelog/ratelog/ingest"
	"github.com/ratelog/ratelog/internal/shareddata"
)

type truth struct {
	File    string `json:"file"`
	Visible totals `json:"visible"`
	Server  struct {
		Inputs map[string][]int64 `json:"input_tokens_by_conversation"`
	} `json:"server_detail"`
}

// eachExport runs a test on each export that real instrumentation wrote.
func eachExport(t *testing.T, test func(t *testing.T, path string, want truth)) {
	dir := shareddata.Path(t, "data/exports")
	paths, _ := filepath.Glob(filepath.Join(dir, "*.truth.json"))
	if len(paths) < 35 {
		t.Fatalf("found %d exports, want 35", len(paths))
	}
	for _, path := range paths {
		var want truth
		if err := json.Unmarshal(contentOf(t, path), &want); err != nil {
			t.Fatal(err)
		}
		if want.File != "otel-openai-logs.json" {
			t.Run(want.File, func(t *testing.T) { test(t, filepath.Join(dir, want.File), want) })
		}
	}
}

func TestExportsGiveTheirVisibleTotals(t *testing.T) {
	eachExport(t, func(t *testing.T, path string, want truth) {
		got := read(t, path)
		if got.totals() != want.Visible || got.Skipped+got.Duplicates != 0 || len(got.Notes) > 0 {
			t.Errorf("got %+v, want %+v; origin %+v", got.totals(), want.Visible, got.Origin)
		}
		for _, a := range got.attempts {
			// OpenLLMetry's Anthropic scenario exports no conversation id.
			if n, ok := a.Usage.Input.Get(); ok && !strings.HasPrefix(want.File, "traceloop-anthropic") && !slices.Contains(want.Server.Inputs[a.Conversation], n) {
				t.Errorf("the server saw no input of %d in conversation %q", n, a.Conversation)
			}
			if a.Provider != "openai" && a.Provider != "anthropic" || a.Model != "gpt-4o" && a.Model != "claude-sonnet-4-5" || a.Service != "support-bot" || a.MaxTokens.Or(0) != 1024 {
				t.Errorf("an attempt has source %+v, service %q and max_tokens %v", a.Source, a.Service, a.MaxTokens)
			}
		}
	})
}

func TestAnExportReadTwiceCountsOnce(t *testing.T) {
	eachExport(t, func(t *testing.T, path string, want truth) {
		got := read(t, path, writeFile(t, t.TempDir(), "copy", string(contentOf(t, path))))
		if got.totals() != want.Visible || got.Duplicates != want.Visible.Attempts {
			t.Errorf("got %+v and %d duplicates, want %+v", got.totals(), got.Duplicates, want.Visible)
		}
	})
}

func TestContainersOfOneScenarioOverlap(t *testing.T) {
	paths, _ := filepath.Glob(filepath.Join(shareddata.Path(t, "data/exports"), "otel-openai-http-headers-*"))
	paths = slices.DeleteFunc(paths, func(p string) bool { return strings.HasSuffix(p, ".truth.json") })
	got := read(t, paths...)
	if want := (totals{17, 26, 10, 1, 33265, 3865, 0}); got.totals() != want || got.Duplicates != 26*9 {
		t.Errorf("got %+v and %d duplicates from %d files, want %+v", got.totals(), got.Duplicates, len(paths), want)
	}
}

func TestAConvertedExportReadsAsItsSource(t *testing.T) {
	eachExport(t, func(t *testing.T, path string, _ truth) { checkRoundTrip(t, ingest.Options{}, path) })
}

func checkRoundTrip(t *testing.T, opt ingest.Options, inputs ...string) {
	t.Helper()
	source := open(t, opt, inputs...)
	want := logOf(t, source)
	for _, format := range []ingest.Format{ingest.Parquet, ingest.CSV, ingest.JSONLines} {
		var file bytes.Buffer
		if err := ingest.Write(&file, source, ingest.WriteOptions{Format: format}); err != nil {
			t.Fatal(err)
		}
		got := readText(t, file.String())
		got.Files, got.Formats, got.Problems = want.Files, want.Formats, want.Problems
		if !reflect.DeepEqual(got.Origin, want.Origin) || len(got.attempts) != len(want.attempts) {
			t.Fatalf("%s: got %d attempts from %+v, want %d from %+v", format, len(got.attempts), got.Origin, len(want.attempts), want.Origin)
		}
		for i := range want.attempts {
			if got.attempts[i] != want.attempts[i] {
				t.Fatalf("%s: attempt %d is\n%+v, want\n%+v", format, i, got.attempts[i], want.attempts[i])
			}
		}
	}
}

func TestPublicLogsGiveTheirPublishedCounts(t *testing.T) {
	for name, want := range map[string][4]int64{
		"public/llm-otlp/rag_earnings_agent.json":                     {1, 629, 19, 0},
		"public/llm-otlp/smol_deep_research_agent.json":               {6, 17952, 7122, 5504},
		"public/llm-anyagent/OPENAI_trace.json":                       {3, 1020, 76, 0},
		"public/llm-langfuse/openai-agents-2025-09-30.trace.json":     {2, 140, 44, 0},
		"public/llm-langfuse/pydantic-ai-tools-2025-12-04.trace.json": {4, 1315, 209, 0},
		"public/llm-langfuse/vercel-aisdk-2025-11-17.trace.json":      {1, 62, 85, 0},
		"public/llm-langfuse/microsoft-agent-2025-12-17.trace.json":   {2, 293, 106, 0},
		"public/llm-langfuse/claude-agent-2025-12-22.trace.json":      {4, 34, 232, 0},
		"workloads/azure-2023/AzureLLMInferenceTrace_conv.csv":        {19366, 22361870, 4088665, 0},
		"workloads/azure-2023/AzureLLMInferenceTrace_code.csv":        {8819, 18059974, 245896, 0},
		"workloads/tracelab/round_trace.jsonl":                        {19, 418193 + 95819, 9423 + 1912, 394068 + 79488},
	} {
		l := read(t, shareddata.Path(t, "data/"+name))
		if got := l.totals(); [4]int64{got.Calls, got.Input, got.Output, got.CacheRead} != want || got.Failed+l.Skipped+l.Duplicates != 0 {
			t.Errorf("%s: got %+v, want %v; origin %+v", name, got, want, l.Origin)
		}
	}
}

func TestTimesFromZeroNeedTheirUnit(t *testing.T) {
	path := shareddata.Path(t, "data/workloads/mooncake/conversation_trace.jsonl")
	if _, err := tryRead(t, ingest.Options{}, path); err == nil || !strings.Contains(err.Error(), "--time-unit") {
		t.Errorf("got %v, want advice to use --time-unit", err)
	}
	opt := ingest.Options{TimeUnit: time.Millisecond}
	l, err := tryRead(t, opt, path)
	if err != nil {
		t.Fatal(err)
	}
	last := l.attempts[len(l.attempts)-1].Start
	if want := (totals{Calls: 12031, Attempts: 12031, Input: 144793823, Output: 4122048}); l.totals() != want || !l.RelativeTime || last.UnixMilli() != 3536999 {
		t.Errorf("got %+v until %v, want %+v", l.totals(), last, want)
	}
	checkRoundTrip(t, opt, path)
}

func TestFilesWithoutCallsSayWhatTheyHold(t *testing.T) {
	for pattern, want := range map[string]string{
		"exports/otel-openai-logs.json":      "no token usage",
		"public/otlp/trace.json":             "1 span (OTLP JSON)",
		"public/otlp/tempo-batches.json":     "1 span (OTLP JSON)",
		"public/otlp/traces_simple.jsonl":    "3 spans (OTLP JSON)",
		"public/otlp/logs.json":              "1 log record",
		"public/otlp/otlp_traces.pb":         "1 span (OTLP protobuf)",
		"public/jaeger/*":                    "spans (Jaeger)",
		"public/zipkin/yelp.json":            "16 spans (Zipkin)",
		"public/zipkin/messaging-kafka.json": "28 spans (Zipkin)",
		"public/parquet-spans/*":             "19 spans (span table in Parquet)",
		"public/parquet-generic/*":           "a Parquet table with the columns",
	} {
		paths, _ := filepath.Glob(filepath.Join(shareddata.Path(t, "data"), pattern))
		if len(paths) == 0 {
			t.Errorf("no file is %s", pattern)
		}
		for _, path := range paths {
			if _, err := tryRead(t, ingest.Options{}, path); err == nil || !strings.Contains(err.Error(), "no LLM calls") || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want %q", filepath.Base(path), err, want)
			}
		}
	}
}

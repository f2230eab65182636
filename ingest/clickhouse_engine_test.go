//go:build clickhouse

package ingest_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ratelog/ratelog/ingest"
	"github.com/ratelog/ratelog/ingest/internal/clickhouse"
	"github.com/ratelog/ratelog/internal/shareddata"
)

// .ci/suites/clickhouse starts both: the current engine, embedded, and an old but real server.
var (
	engine = "127.0.0.1:" + os.Getenv("ENGINE_PORT")
	server = "127.0.0.1:" + os.Getenv("SERVER_PORT")
)

func sql(t *testing.T, format string, args ...any) string {
	t.Helper()
	resp, err := http.Post("http://"+engine, "text/plain", strings.NewReader(fmt.Sprintf(format, args...)))
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode != http.StatusOK {
		t.Fatalf("%v: %.2000s", err, body)
	}
	return string(body)
}

// newTable makes a table with the column types of the Collector's exporter, and returns its URL.
func newTable(t *testing.T) string {
	const attributes = "Map(LowCardinality(String), String)"
	sql(t, "CREATE DATABASE IF NOT EXISTS otel")
	sql(t, `CREATE OR REPLACE TABLE otel.otel_traces (Timestamp DateTime64(9), TraceId String, SpanId String, ParentSpanId String, TraceState String,
		SpanName LowCardinality(String), SpanKind LowCardinality(String), ServiceName LowCardinality(String), ResourceAttributes %[1]s, ScopeName String,
		SpanAttributes %[1]s, Duration UInt64, StatusCode LowCardinality(String), StatusMessage String,
		Events Nested(Timestamp DateTime64(9), Name LowCardinality(String), Attributes %[1]s))
		ENGINE = MergeTree PARTITION BY toDate(Timestamp) ORDER BY (ServiceName, SpanName, toDateTime(Timestamp))`, attributes)
	return "clickhouse://" + engine + "/otel.otel_traces"
}

func checkSame(t *testing.T, got, want log) {
	t.Helper()
	if len(got.attempts) != len(want.attempts) || got.Skipped != 0 || !slices.Equal(got.Dialects, want.Dialects) {
		t.Errorf("got %d attempts from %+v, want %d from %+v", len(got.attempts), got.Origin, len(want.attempts), want.Origin)
	}
	for i := range min(len(got.attempts), len(want.attempts)) {
		if got.attempts[i] != want.attempts[i] {
			t.Fatalf("attempt %d is\n%+v, want\n%+v", i, got.attempts[i], want.attempts[i])
		}
	}
}

func TestEngineGivesWhatItsParquetExportDoes(t *testing.T) {
	for _, name := range []string{"otel-openai-http-headers-clickhouse.parquet", "vercel5-anthropic-clickhouse.parquet"} {
		path, url := shareddata.Path(t, "data/exports/"+name), newTable(t)
		sql(t, "INSERT INTO otel.otel_traces SELECT Timestamp, TraceId, SpanId, ParentSpanId, TraceState, SpanName, SpanKind, ServiceName, ResourceAttributes, ScopeName, "+
			"SpanAttributes, Duration, StatusCode, StatusMessage, `Events.Timestamp`, `Events.Name`, `Events.Attributes` FROM file('%s')", path)
		want := read(t, path)
		checkSame(t, read(t, url), want)

		query, _ := ingest.Query(url, ingest.Options{KeepIDs: true})
		checkSame(t, read(t, writeFile(t, t.TempDir(), "spans.jsonl", sql(t, "%s", query))), want)
	}
}

// sent returns as text what the query for a table sends.
func sent(t *testing.T, url string, opt ingest.Options) string {
	query, err := ingest.Query(url, opt)
	if err != nil {
		t.Fatal(err)
	}
	return sql(t, "%sJSONEachRow", strings.TrimSuffix(query, "Parquet"))
}

// load fills the table from OTLP JSON, as the exporter would.
func load(t *testing.T, path string) {
	text := func(list string) string {
		return `mapFromArrays(arrayMap(a -> JSONExtractString(a, 'key'), ` + list + `), arrayMap(a -> multiIf(
			JSONHas(a, 'value', 'stringValue'), JSONExtractString(a, 'value', 'stringValue'),
			JSONHas(a, 'value', 'arrayValue'), toJSONString(arrayMap(v -> JSONExtractString(v, 'stringValue'), JSONExtractArrayRaw(a, 'value', 'arrayValue', 'values'))),
			trim(BOTH '"' FROM JSONExtractRaw(a, 'value', 1))), ` + list + `))`
	}
	sql(t, `INSERT INTO otel.otel_traces
		SELECT fromUnixTimestamp64Nano(toInt64(JSONExtractString(s, 'startTimeUnixNano')) AS start), JSONExtractString(s, 'traceId'), JSONExtractString(s, 'spanId'),
			JSONExtractString(s, 'parentSpanId'), JSONExtractString(s, 'traceState'), JSONExtractString(s, 'name'), ['Internal', 'Server', 'Client'][JSONExtractInt(s, 'kind')],
			resource['service.name'], %s AS resource, JSONExtractString(scope, 'scope', 'name'), %s, toInt64(JSONExtractString(s, 'endTimeUnixNano')) - start,
			['Unset', 'Ok', 'Error'][JSONExtractInt(s, 'status', 'code') + 1], JSONExtractString(s, 'status', 'message'),
			arrayMap(e -> 0, JSONExtractArrayRaw(s, 'events') AS events), arrayMap(e -> JSONExtractString(e, 'name'), events), arrayMap(e -> %s, events)
		FROM file('%s', JSONAsString)
		ARRAY JOIN JSONExtractArrayRaw(json, 'resourceSpans') AS r ARRAY JOIN JSONExtractArrayRaw(r, 'scopeSpans') AS scope ARRAY JOIN JSONExtractArrayRaw(scope, 'spans') AS s`,
		text("JSONExtractArrayRaw(r, 'resource', 'attributes')"), text("JSONExtractArrayRaw(s, 'attributes')"), text("JSONExtractArrayRaw(e, 'attributes')"), path)
}

func TestEngineGivesEveryDialectAndNoPrompt(t *testing.T) {
	paths, _ := filepath.Glob(filepath.Join(shareddata.Path(t, "data/exports"), "*-otlp.json"))
	if len(paths) < 14 {
		t.Fatalf("found %d exports", len(paths))
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			url := newTable(t)
			load(t, path)
			checkSame(t, read(t, url), read(t, path))
			if regexp.MustCompile("concise assistant|Answer 1|node_modules").MatchString(sent(t, url, ingest.Options{})) {
				t.Error("a prompt, an answer or a stack trace left the engine")
			}
		})
	}
}

func TestEngineSelectsAndTrims(t *testing.T) {
	url := newTable(t)
	start := time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)
	echo := "Error code: 400 - maximum context length exceeded by: SECRET about a rate limit"
	load(t, writeFile(t, t.TempDir(), "spans.json", otlp(
		testSpan{trace: 1, id: 1, at: -time.Minute, name: "SECRET", failure: "SECRET", attrs: attrs{"session.id": "early"}},
		testSpan{trace: 1, id: 2, parent: 1, failure: echo, attrs: attrs{"gen_ai.operation.name": "chat", "url.full": "http://x/v1/chat?key=SECRET", "error.message": echo}},
		testSpan{trace: 1, id: 3, parent: 1, attrs: attrs{"db.system": "redis"}},
		testSpan{trace: 2, id: 4, attrs: attrs{"session.id": "no call"}},
		testSpan{trace: 3, id: 5, at: -time.Minute, attrs: attrs{"gen_ai.operation.name": "chat"}},
		testSpan{trace: 4, id: 6, at: time.Hour, attrs: attrs{"gen_ai.operation.name": "chat"}},
	)))
	opt := ingest.Options{Since: start, Until: start.Add(time.Minute)}
	if rows := sent(t, url, opt); strings.Count(rows, "\n") != 2 || strings.Contains(strings.ToUpper(rows), "SECRET") {
		t.Errorf("the engine sent:\n%s", rows)
	}
	got, err := tryRead(t, opt, url)
	if err != nil || len(got.attempts) != 1 || got.attempts[0].Conversation != "early" || got.attempts[0].Outcome.String() != "context_length" {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := tryRead(t, opt, url+"%60%20UNION%20ALL%20SELECT%201%20--"); err == nil || !strings.Contains(err.Error(), "Code: 60") {
		t.Errorf("got %v, want an unknown table", err)
	}
}

// This server cannot write Parquet, so each row is the four bytes that end such a file.
func TestRealServer(t *testing.T) {
	const row = "SELECT toFixedString('PAR1', 4)"
	run := func(user, secret, query string) (string, error) {
		table, _ := clickhouse.Parse("clickhouse://" + server)
		rows, err := clickhouse.Client{User: user, Password: secret}.Open(t.Context(), table, query+" FORMAT RowBinary")
		if err != nil {
			return "", err
		}
		defer rows.Close()
		text, err := io.ReadAll(rows)
		return string(text), err
	}
	for _, user := range []string{"default", "reader"} {
		if text, err := run(user, password, row+" FROM system.numbers LIMIT 300000"); err != nil || len(text) != 4*300_000 {
			t.Errorf("as %s: got %d bytes, %v", user, len(text), err)
		}
	}
	if text, err := run("", password, row+" FROM system.numbers WHERE NOT throwIf(number = 900000)"); err == nil || text == "" || !strings.Contains(err.Error(), "Code: 395") {
		t.Errorf("got %d bytes and %v, want rows and then the server's error", len(text), err)
	}
	if _, err := run("", password, "CREATE TABLE t ENGINE = Memory AS SELECT 1"); err == nil || !strings.Contains(err.Error(), "Code: 164") {
		t.Errorf("got %v, want a refusal to write", err)
	}
	if _, err := run("", "wrong", "SELECT 1"); err == nil || !strings.Contains(err.Error(), "CLICKHOUSE_PASSWORD") {
		t.Errorf("got %v, want a refusal of the password", err)
	}
}

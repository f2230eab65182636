//go:build clickhouse

package ingest_test

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ratelog/ratelog/ingest"
)

// The tests of this file are for what the engine sends as the columns of a call log.

func TestEngineSendsOwnAttemptsInAHundredBytes(t *testing.T) {
	paths, _ := filepath.Glob("../samples/data/traces/*-1.jsonl.zst")
	url := newTable(t)
	for _, path := range paths {
		absolute, _ := filepath.Abs(path)
		load(t, absolute)
	}
	want := read(t, paths...)
	checkSame(t, read(t, url), want)
	query, _ := ingest.Query(url, ingest.Options{KeepIDs: true})
	if size := len(sql(t, "%s", query)); size > 100*len(want.attempts) {
		t.Errorf("%d attempts took %d bytes", len(want.attempts), size)
	}
}

// ownEndings are the ways in which an attempt of ratelog's can end.
var ownEndings = [][]string{
	{"ratelog.outcome", "ok", "http.response.status_code", "200", "gen_ai.usage.input_tokens", "900", "gen_ai.usage.output_tokens", "40"},
	{"ratelog.outcome", "ok", "http.response.status_code", "200", "gen_ai.usage.input_tokens", "900", "gen_ai.usage.cache_read.input_tokens", "800"},
	{"ratelog.outcome", "ok", "http.response.status_code", "200", "ratelog.response.streamed_bytes", "1200"},
	{"ratelog.outcome", "throttled", "http.response.status_code", "429", "error.type", "throttled", "ratelog.limit.exhausted", "tpm", "ratelog.limit.requested", "700"},
	{"ratelog.outcome", "throttled", "http.response.status_code", "429", "ratelog.limit.exhausted", "rpm", "ratelog.retry_after_ms", "1500"},
	{"ratelog.outcome", "throttled", "http.response.status_code", "429"},
	{"ratelog.outcome", "overloaded", "http.response.status_code", "529", "error.type", "overloaded"},
	{"ratelog.outcome", "canceled"},
	{"ratelog.outcome", "of a later release", "http.response.status_code", "418"},
	{"http.response.status_code", "200", "gen_ai.usage.input_tokens", "30"},
}

// ownExtras may each be on such an attempt.
var ownExtras = [][]string{
	{"gen_ai.provider.name", "aws.bedrock", "gen_ai.request.model", "us.anthropic.claude-sonnet-4-5-20250929-v1:0", "ratelog.region", "us-east-1"},
	{"gen_ai.request.max_tokens", "4096"}, {"ratelog.messages", "5", "ratelog.turn", "3"}, {"gen_ai.request.choice.count", "2"},
	{"gen_ai.request.stream", "true"}, {"gen_ai.response.service_tier", "flex"}, {"gen_ai.request.service_tier", "priority"},
	{"gen_ai.response.model", "gpt-4o-2024-08-06"}, {"server.address", "api.openai.com"}, {"ratelog.deployment", "east"}, {"ratelog.account", "a1b2c3"},
	{"gen_ai.conversation.id", "own"}, {"ratelog.tenant", "own"}, {"ratelog.route", "/own"}, {"ratelog.service", "caller"},
	{"ratelog.queue_ms", "250"}, {"ratelog.request.id", "req_1"}, {"http.request.body.size", "3600"}, {"ratelog.request.input_bytes", "3000"},
	{"ratelog.request.stored_input", "true"}, {"ratelog.tpm.limit", "30000", "ratelog.tpm.remaining", "0", "ratelog.tpm.reset_ms", "900"},
}

// neighbours are the spans that may stand above an attempt in its trace.
var neighbours = []testSpan{
	{kind: 1}, {kind: 1}, {kind: 1, attrs: attrs{"session.id": "inherited"}}, {kind: 1, attrs: attrs{"ratelog.tenant": "inherited"}},
	{kind: 2, attrs: attrs{"http.route": "/inherited"}}, {kind: 1, attrs: attrs{"http.route": "/not a server's"}},
	{attrs: attrs{"db.system": "redis"}}, {attrs: post("200")}, {attrs: chat(900, 40)}, {kind: 1, attrs: attrs{"ratelog.call.attempts": "2", "ratelog.call.id": "c"}},
}

func randomTraces(random *rand.Rand, n int) (spans []testSpan) {
	for trace := 1; trace <= n; trace++ {
		first, state := len(spans)+1, ""
		if random.IntN(20) == 0 {
			state = "ot=th:8"
		}
		for range 1 + random.IntN(4) {
			s := neighbours[random.IntN(len(neighbours))]
			if random.IntN(2) == 0 {
				s = testSpan{attrs: unanswered.with(ownEndings[random.IntN(len(ownEndings))]...).with("ratelog.call.id", fmt.Sprint(len(spans)), "ratelog.retries", "0")}
				for range random.IntN(5) {
					s.attrs = s.attrs.with(ownExtras[random.IntN(len(ownExtras))]...)
				}
			}
			s.trace, s.id, s.state, s.at = trace, len(spans)+1, state, time.Duration(len(spans))*1_000_000_777
			if s.id > first {
				s.parent = first + random.IntN(s.id-first)
			}
			spans = append(spans, s)
		}
	}
	return spans
}

func TestEngineGivesWhatAFileOfRandomTracesDoes(t *testing.T) {
	url := newTable(t)
	path := writeFile(t, t.TempDir(), "spans.json", otlp(randomTraces(rand.New(rand.NewPCG(1, 2)), 4000)...))
	load(t, path)
	checkSame(t, read(t, url), read(t, path))
	rows := sent(t, url, ingest.Options{})
	if columns, spans := strings.Count(rows, `"ratelog_span":null`), strings.Count(rows, `"ratelog_span":"`); min(columns, spans) < 500 {
		t.Errorf("%d attempts came as columns and %d spans as JSON; both ways need trying", columns, spans)
	}
}

// newCallLog puts one of the sample's call logs in a table, with a prompt in each row.
func newCallLog(t *testing.T) (path, url string) {
	path, _ = filepath.Abs("../samples/data/logs/search.parquet")
	sql(t, "CREATE OR REPLACE TABLE calls ENGINE = MergeTree ORDER BY tuple() SETTINGS index_granularity = 128 AS SELECT *, 'SECRET' AS prompt FROM file('%s')", path)
	return path, "clickhouse://" + engine + "/calls"
}

func TestEngineGivesACallLog(t *testing.T) {
	path, url := newCallLog(t)
	want := read(t, path)
	want.Dialects = nil // The file's metadata names its writer.
	checkSame(t, read(t, url), want)

	opt := ingest.Options{Since: want.attempts[100].Start, Until: want.attempts[900].Start}
	got, err := tryRead(t, opt, url)
	if err != nil {
		t.Fatal(err)
	}
	want.attempts = want.attempts[100:901]
	checkSame(t, got, want)
}

func TestEngineNeverCutsAResultShort(t *testing.T) {
	_, calls := newCallLog(t)
	spans := newTable(t)
	load(t, writeFile(t, t.TempDir(), "spans.json", otlp(randomTraces(rand.New(rand.NewPCG(3, 4)), 1000)...)))
	for _, c := range []struct{ url, limit, mode string }{
		{calls, "max_rows_to_read", "read_overflow_mode"}, {calls, "max_result_rows", "result_overflow_mode"},
		{spans, "max_rows_to_read", "read_overflow_mode"}, {spans, "max_rows_in_set", "set_overflow_mode"},
		{spans, "max_rows_to_group_by", "group_by_overflow_mode"}, {spans, "max_rows_in_join", "join_overflow_mode"},
	} {
		sql(t, "SET %s = 200, %s = 'break'", c.limit, c.mode)
		_, err := tryRead(t, ingest.Options{}, c.url)
		sql(t, "SET %s = 0, %s = 'throw'", c.limit, c.mode)
		if !strings.Contains(strings.ToLower(fmt.Sprint(err)), "limit") {
			t.Errorf("under %s: got %v, want the limit to fail the run", c.limit, err)
		}
	}
}

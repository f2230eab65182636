package main

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// An input is a file, or a folder, of simulated attempts.
type input struct {
	name, title string
	attempts    int
	// make writes the input, with that many attempts, at a path.
	make func(path string, attempts int) error
}

const (
	logAttempts   = 8_000_000
	traceAttempts = 134_000 // 300 MB of OTLP JSON
	shapeAttempts = 1_000_000
)

// callLogs and traces are the inputs that DuckDB's summary can read too.
var callLogs = []input{
	{"calls.parquet", "Parquet call log: a week, six pools", logAttempts, busyWeek.callLog("*", "")},
	{"six-weeks.parquet", "Parquet call log: six weeks, four pools, outside traffic", logAttempts, sixWeeks.callLog("*", "")},
	{"one-pool.parquet", "Parquet call log: a week, one pool", logAttempts, onePool.callLog("*", "")},
}

var traces = []input{
	{"spans.jsonl", "OTLP JSON Lines", traceAttempts, file(jsonLines)},
	{"spans.jsonl.zst", "OTLP JSON Lines, zstd", traceAttempts, compressed(func(w io.Writer) (io.WriteCloser, error) { return zstd.NewWriter(w) })},
	{"spans.jsonl.gz", "OTLP JSON Lines, gzip", traceAttempts, compressed(func(w io.Writer) (io.WriteCloser, error) { return gzip.NewWriter(w), nil })},
}

var otherFormats = []input{
	{"spans.pb", "OTLP protobuf", traceAttempts, file(func(w io.Writer, n int) error { return writeOTLP(w, n, spansPerRequest, protoFrame) })},
	{"otel_traces.parquet", "Span table in Parquet", traceAttempts, spanTable},
	{"calls.csv", "CSV call log", shapeAttempts, file(busyWeek.writeCSV)},
	{"small.jsonl", "A small file, OTLP JSON Lines", 200, file(jsonLines)},
}

var shapes = []input{
	{"plain.parquet", "Parquet call log", shapeAttempts, busyWeek.callLog("*", "")},
	{"shuffled.parquet", "Shuffled rows", shapeAttempts, busyWeek.callLog("*", "ORDER BY hash(call_id, retries)")},
	{"pools.parquet", "5,000 pools", shapeAttempts, busyWeek.callLog("* REPLACE ('model-' || hash(conversation_id) % 5000 AS model, 'openai' AS provider)", "")},
	{"single-turns.parquet", "A conversation per call", shapeAttempts, busyWeek.callLog("* REPLACE (call_id AS conversation_id)", "")},
	{"endless.parquet", "One endless conversation", shapeAttempts, busyWeek.callLog("* REPLACE ('only' AS conversation_id)", "")},
	{"refused.parquet", "Every attempt refused", shapeAttempts, busyWeek.callLog(
		"* REPLACE (429 AS status, 'tpm' AS limit_exhausted, NULL::BIGINT AS input_tokens, NULL::BIGINT AS output_tokens, NULL::BIGINT AS cache_read_tokens)", "")},
	{"many-files", "10,000 small files", 100_000, manyFiles},
	{"one-line.json", "One huge line", traceAttempts, file(oneLine)},
}

var scaled = []input{
	{"calls-10m.parquet", "Parquet call log", 10_000_000, busyWeek.callLog("*", "")},
	{"calls-100m.parquet", "Parquet call log", 100_000_000, repeated("calls-10m.parquet", 10_000_000)},
}

// prepare returns the input's path in a folder, and makes it if it is not there.
func (in input) prepare(dir string) (string, error) {
	path := filepath.Join(dir, in.name)
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	fmt.Fprintln(os.Stderr, "generating", path)
	partial := filepath.Join(dir, "partial-"+in.name)
	if err := errors.Join(os.MkdirAll(dir, 0o777), os.RemoveAll(partial), in.make(partial, in.attempts)); err != nil {
		return "", fmt.Errorf("generating %s: %w", in.name, err)
	}
	return path, os.Rename(partial, path)
}

func file(write func(io.Writer, int) error) func(string, int) error {
	return func(path string, n int) error {
		f, err := os.Create(path)
		if err != nil {
			return err
		}
		w := bufio.NewWriterSize(f, 1<<20)
		return errors.Join(write(w, n), w.Flush(), f.Close())
	}
}

func jsonLines(w io.Writer, n int) error { return writeOTLP(w, n, spansPerRequest, jsonLine) }

func compressed(wrap func(io.Writer) (io.WriteCloser, error)) func(string, int) error {
	return file(func(w io.Writer, n int) error {
		z, err := wrap(w)
		if err != nil {
			return err
		}
		return errors.Join(jsonLines(z, n), z.Close())
	})
}

// oneLine writes a single request that holds every batch.
func oneLine(w io.Writer, n int) error {
	const before, after = `{"resourceSpans":[`, "]}\n"
	lead := before
	err := writeOTLP(w, n, spansPerRequest, func(service string, spans []otlpSpan) []byte {
		line := jsonLine(service, spans)
		line, lead = append([]byte(lead), line[len(before):len(line)-len(after)]...), ","
		return line
	})
	_, closing := io.WriteString(w, after)
	return errors.Join(err, closing)
}

// A folder writes each Write to a file of its own.
type folder struct {
	path  string
	files int
}

func (f *folder) Write(data []byte) (int, error) {
	f.files++
	return len(data), os.WriteFile(filepath.Join(f.path, fmt.Sprintf("spans-%05d.json", f.files)), data, 0o666)
}

func manyFiles(path string, n int) error {
	return errors.Join(os.Mkdir(path, 0o777), writeOTLP(&folder{path: path}, n, 20, jsonLine))
}

// callLog has DuckDB write a Parquet file, so that it is another tool's and not ours.
func (t *traffic) callLog(columns, order string) func(string, int) error {
	var types []string
	for i, name := range strings.Split(csvHeader, ",") {
		kind := "BIGINT"
		if i == 0 {
			kind = "TIMESTAMPTZ"
		} else if i >= 2 && i <= 6 || name == "limit_exhausted" {
			kind = "VARCHAR"
		}
		types = append(types, fmt.Sprintf("'%s': '%s'", name, kind))
	}
	return viaDuckDB(t.writeCSV, fmt.Sprintf("SELECT %s FROM read_csv('/dev/stdin', header = true, auto_detect = false, columns = {%s}) %s", columns, strings.Join(types, ", "), order))
}

// repeated makes a log from copies of the shorter one beside it, each nine days
// after the last and with ids of its own. That is ten times as fast as simulating it.
func repeated(name string, attempts int) func(string, int) error {
	return func(path string, n int) error {
		copies := strings.Repeat(sqlString(filepath.Join(filepath.Dir(path), name))+", ", n/attempts)
		query := `SELECT * REPLACE (make_timestamptz(epoch_us("time") + file_index::BIGINT * 9 * 86400 * 1000000) AS "time",
			hex(file_index) || call_id[2:] AS call_id, hex(file_index) || conversation_id[2:] AS conversation_id) FROM read_parquet([` + copies + `])`
		return viaDuckDB(func(io.Writer, int) error { return nil }, query)(path, n)
	}
}

func sqlString(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// spanTable has the columns of the Collector's ClickHouse exporter.
var spanTable = viaDuckDB(jsonLines, `
WITH spans AS (
  SELECT json ->> '$.resourceSpans[0].resource.attributes[0].value.stringValue' AS service,
    unnest(json_transform(json -> '$.resourceSpans[0].scopeSpans[0].spans', '[{"traceId": "VARCHAR", "spanId": "VARCHAR", "parentSpanId": "VARCHAR",
      "name": "VARCHAR", "kind": "INTEGER", "startTimeUnixNano": "BIGINT", "endTimeUnixNano": "BIGINT", "status": {"code": "INTEGER"},
      "attributes": [{"key": "VARCHAR", "value": {"stringValue": "VARCHAR", "intValue": "VARCHAR"}}]}]')) AS s
  FROM read_ndjson_objects('/dev/stdin'))
SELECT make_timestamp_ns(s.startTimeUnixNano) AS Timestamp, s.traceId AS TraceId, s.spanId AS SpanId, s.parentSpanId AS ParentSpanId,
  s.name AS SpanName, if(s.kind = 3, 'Client', 'Server') AS SpanKind, service AS ServiceName, MAP {'service.name': service} AS ResourceAttributes,
  'bench' AS ScopeName, map_from_entries(list_transform(s.attributes, lambda a: (a.key, coalesce(a.value.stringValue, a.value.intValue)))) AS SpanAttributes,
  s.endTimeUnixNano - s.startTimeUnixNano AS Duration, if(s.status.code = 2, 'Error', 'Unset') AS StatusCode, '' AS StatusMessage
FROM spans`)

func viaDuckDB(feed func(io.Writer, int) error, query string) func(string, int) error {
	return func(path string, n int) error {
		copyTo := fmt.Sprintf("SET autoinstall_known_extensions = false; SET temp_directory = %s; COPY (%s) TO %s (FORMAT parquet, COMPRESSION zstd)",
			sqlString(path+".tmp"), query, sqlString(path))
		cmd := exec.Command(cmp.Or(os.Getenv("DUCKDB"), "duckdb"), "-bail", "-c", copyTo)
		var stderr bytes.Buffer
		cmd.Stderr = &stderr
		in, err := cmd.StdinPipe()
		if err != nil {
			return err
		}
		if err := cmd.Start(); err != nil {
			return fmt.Errorf("%w; install DuckDB, or name it in $DUCKDB", err)
		}
		if err := errors.Join(feed(in, n), in.Close(), cmd.Wait()); err != nil {
			return fmt.Errorf("%w: %s", err, &stderr)
		}
		return nil
	}
}

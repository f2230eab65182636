package main

import (
	_ "embed"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/ratelog/ratelog/ingest"
	"github.com/ratelog/ratelog/internal/prose"
)

var (
	//go:embed clickhouse-table.sql
	clickHouseTable string
	//go:embed clickhouse-summary.sql
	clickHouseSummary string
)

// clusterAttempts each have two spans in the table.
const clusterAttempts = 5_000_000

// besideClickHouse times a report on a table of spans, and its parts. The engine must be able to read the benchmark's files.
func (b *bench) besideClickHouse(address string) error {
	source, err := filepath.Abs(filepath.Join(b.dir, formats[0].name))
	if err != nil {
		return err
	}
	statements := strings.NewReplacer("CALL_LOG", sqlString(source), "ATTEMPTS", strconv.Itoa(clusterAttempts)).Replace(clickHouseTable)
	for statement := range strings.SplitSeq(statements+";\nOPTIMIZE TABLE bench_traces FINAL", ";\n") {
		if _, _, err := ask(address, statement, io.Discard); err != nil {
			return err
		}
	}
	url := "clickhouse://" + address + "/bench_traces"
	report, err := measure(b.runs, []string{b.ratelog, "report", url})
	if err != nil {
		return err
	}
	var summary strings.Builder
	summarised, _, err := ask(address, clickHouseSummary, &summary)
	if err != nil {
		return err
	}
	header(prose.Count(2*clusterAttempts)+" spans", "Seconds", "Bytes an attempt")
	row("ClickHouse's own summary", seconds(summarised), "")
	row("`ratelog report` on the table", seconds(report[0].wall), "")
	return b.partsOfReport(address, url, []byte(summary.String()))
}

// partsOfReport times ratelog's queries, and a report on the saved result, which must have the summary's totals.
func (b *bench) partsOfReport(address, url string, summary []byte) error {
	saved := filepath.Join(b.dir, "out.parquet")
	for _, command := range []string{"convert", "report"} {
		query, err := ingest.Query(url, ingest.Options{KeepIDs: command == "convert"})
		if err != nil {
			return err
		}
		result, err := os.Create(saved)
		if err != nil {
			return err
		}
		took, size, err := ask(address, query, result)
		if err := errors.Join(err, result.Close()); err != nil {
			return err
		}
		row("The query of `"+command+"` alone", seconds(took), fmt.Sprint(size/clusterAttempts))
	}
	report := []string{b.ratelog, "report", saved}
	t, err := measure(b.runs, report)
	if err != nil {
		return err
	}
	row("The report on its result alone", seconds(t[0].wall), "")
	return b.check(report, summary)
}

// ask runs a query, and returns how long that took and the size of its result.
func ask(address, query string, result io.Writer) (took time.Duration, size int64, err error) {
	start := time.Now()
	// This is how ratelog itself asks.
	resp, err := http.Post("http://"+address+"?output_format_parquet_write_bloom_filter=0", "text/plain", strings.NewReader(query)) //nolint:noctx // the benchmark runs to its end
	if err != nil {
		return 0, 0, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		message, _ := io.ReadAll(resp.Body)
		return 0, 0, fmt.Errorf("ClickHouse: %.500s", message)
	}
	size, err = io.Copy(result, resp.Body)
	return time.Since(start), size, err
}

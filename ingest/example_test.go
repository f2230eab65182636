package ingest_test

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/ratelog/ratelog/ingest"
	"github.com/ratelog/ratelog/internal/table"
)

func ExampleRead() {
	attempts := table.New(table.Options{})
	defer attempts.Close()
	if err := ingest.Read(context.Background(), []string{"testdata/spans.pb"}, ingest.Options{}, attempts); err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(attempts.Len(), attempts.Origin.Formats, attempts.Origin.Dialects)
	// Output: 26 [OTLP protobuf] [OpenTelemetry GenAI]
}

func ExampleWrite() {
	attempts := table.New(table.Options{KeepText: true})
	defer attempts.Close()
	log := strings.NewReader("TIMESTAMP,ContextTokens,GeneratedTokens\n2026-03-02 12:00:00,8151,344\n")
	err := ingest.Read(context.Background(), []string{"-"}, ingest.Options{Stdin: log}, attempts)
	if err == nil {
		err = ingest.Write(os.Stdout, attempts, ingest.WriteOptions{Format: ingest.JSONLines})
	}
	if err != nil {
		fmt.Println(err)
	}
	// Output: {"ratelog_format":1,"time":"2026-03-02T12:00:00Z","outcome":"ok","input_tokens":8151,"output_tokens":344,"ratelog_origin":"{\"files\":0,\"skipped\":0,\"duplicates\":0}"}
}

func ExampleCheckColumns() {
	fmt.Println(ingest.CheckColumns(map[string]string{"ContextTokens": "input_tokens"}))
	// Output: unknown column "ContextTokens"; ratelog's name comes first, as in input_tokens=ContextTokens
}

func ExampleQuery() {
	query, err := ingest.Query("clickhouse://db.example/otel.otel_traces", ingest.Options{})
	fmt.Println(strings.Contains(query, "FROM `otel`.`otel_traces`"), err)
	// Output: true <nil>
}

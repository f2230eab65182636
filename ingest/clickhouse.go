package ingest

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/ratelog/ratelog/ingest/internal/clickhouse"
)

// IsDatabase reports whether an input is a ClickHouse URL.
func IsDatabase(input string) bool { return clickhouse.IsURL(input) }

// Query returns the SQL that Read would run for the URL of a ClickHouse table of spans. Read also
// takes its result from a file.
func Query(input string, opt Options) (string, error) {
	if !IsDatabase(input) {
		return "", errors.New("only a ClickHouse URL has a query, as in clickhouse://host/otel.otel_traces")
	}
	t, err := clickhouse.Parse(input)
	if err != nil {
		return "", err
	}
	return t.SpanQuery(clickhouse.Period{Since: opt.Since, Until: opt.Until}, opt.KeepIDs), nil
}

func (r *run) openDatabase(ctx context.Context, t *clickhouse.Table) (io.ReadCloser, error) {
	client := clickhouse.Client{User: r.Getenv("CLICKHOUSE_USER"), Password: r.Getenv("CLICKHOUSE_PASSWORD")}
	columns, err := client.Columns(ctx, t)
	if err != nil {
		return nil, err
	}
	query, err := r.queryOf(t, columns)
	if err != nil {
		return nil, err
	}
	return client.Open(ctx, t, query)
}

// queryOf returns the query that suits a table with those columns.
func (r *run) queryOf(t *clickhouse.Table, columns []clickhouse.Column) (string, error) {
	period := clickhouse.Period{Since: r.Since, Until: r.Until}
	var names []string
	for _, c := range columns {
		switch {
		case c.Name == "SpanAttributes" && strings.HasPrefix(c.Type, "Map("):
			return t.SpanQuery(period, r.KeepIDs), nil
		case c.Name == "SpanAttributes":
			return "", errors.New("its SpanAttributes are not a Map; make a view that has them as one, or export the table as JSON Lines")
		}
		names = append(names, c.Name)
	}
	layout := r.schema.Layout(names)
	if !layout.HasTime {
		return "", notCallLog("a table with the columns", names, layout)
	}
	return t.CallLogQuery(columns, layout, period), nil
}

package clickhouse

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ratelog/ratelog/ingest/internal/flat"
)

// A Column is one of a table's.
type Column struct {
	Name string `json:"name"`
	Type string `json:"type"`
	// Default says how its value is made. One that is EPHEMERAL is not stored.
	Default string `json:"default_type"`
}

// CallLogQuery returns the query for a table that has a row for each attempt. The columns that are not read
// come empty, since their names may still tell whose log it is.
func (t *Table) CallLogQuery(columns []Column, layout *flat.Layout, period Period) string {
	var selected []string
	within := "true"
	for i, c := range columns {
		name, kind := identifier(c.Name), unwrapped(c.Type)
		value := "t." + name
		mayBeRead := layout.ReadsColumn(i) && !strings.HasPrefix(kind, "Array(") || strings.HasPrefix(kind, "Map(")
		switch {
		case c.Default == "EPHEMERAL" || !mayBeRead:
			value = "''"
		case slices.ContainsFunc(asText, func(prefix string) bool { return strings.HasPrefix(kind, prefix) }):
			value = "toString(" + value + ")"
		case strings.HasPrefix(kind, "DateTime") && i == layout.TimeColumn():
			within = period.on(value, 0)
		}
		selected = append(selected, value+" AS "+name)
	}
	return asParquet(fmt.Sprintf("SELECT %s\nFROM %s AS t\nWHERE %s", strings.Join(selected, ", "), t.from(), within))
}

// asText are the types that Parquet would hold as bare numbers or bytes.
var asText = []string{"Enum", "UUID", "JSON", "FixedString"}

// unwrapped returns a type without Nullable or LowCardinality before it.
func unwrapped(kind string) string {
	return strings.TrimPrefix(strings.TrimPrefix(kind, "LowCardinality("), "Nullable(")
}

package clickhouse

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// This file writes the pieces of SQL that any query needs.

// unabridged holds the settings with which a result is whole or fails. Under a profile that has others, a
// server that meets a limit or lacks a shard ends the result early, and does not say so.
var unabridged = []struct{ name, value string }{
	{"read_overflow_mode", "throw"}, {"read_overflow_mode_leaf", "throw"}, {"result_overflow_mode", "throw"},
	{"timeout_overflow_mode", "throw"}, {"timeout_overflow_mode_leaf", "throw"}, {"set_overflow_mode", "throw"},
	{"group_by_overflow_mode", "throw"}, {"join_overflow_mode", "throw"}, {"transfer_overflow_mode", "throw"},
	{"skip_unavailable_shards", "0"},
}

// asParquet ends a query. The settings are in its text too, for a user who runs it by hand.
func asParquet(query string) string {
	var settings []string
	for _, s := range unabridged {
		settings = append(settings, s.name+" = "+text(s.value))
	}
	return strings.TrimSpace(query) + "\nSETTINGS " + strings.Join(settings, ", ") + "\nFORMAT Parquet"
}

// from returns the table's name as a query spells it.
func (t *Table) from() string {
	if t.database == "" {
		return identifier(t.name)
	}
	return identifier(t.database) + "." + identifier(t.name)
}

// A Period bounds the times that are read. A zero time is no bound.
type Period struct{ Since, Until time.Time }

// on returns the condition that a column is within the period, or within a margin of it.
func (p Period) on(column string, margin time.Duration) string {
	var bounds []string
	if !p.Since.IsZero() {
		bounds = append(bounds, fmt.Sprintf("%s >= toDateTime(%d)", column, max(p.Since.Add(-margin).Unix(), 0)))
	}
	if !p.Until.IsZero() {
		bounds = append(bounds, fmt.Sprintf("%s < toDateTime(%d)", column, min(p.Until.Add(margin).Unix()+1, math.MaxUint32)))
	}
	return cmp.Or(strings.Join(bounds, " AND "), "true")
}

func text(s string) string       { return quote(s, '\'') }
func identifier(s string) string { return quote(s, '`') }

func quote(s string, mark byte) string {
	quoted := []byte{mark}
	for _, b := range []byte(s) {
		switch {
		case b == mark || b == '\\':
			quoted = append(quoted, '\\', b)
		case b < ' ' || b == 0x7f:
			quoted = fmt.Appendf(quoted, `\x%02x`, b)
		default:
			quoted = append(quoted, b)
		}
	}
	return string(append(quoted, mark))
}

func list(texts []string) string {
	quoted := make([]string, len(texts))
	for i, s := range texts {
		quoted[i] = text(s)
	}
	return strings.Join(quoted, ", ")
}

// wrapped is list, on several lines.
func wrapped(texts []string) string {
	var lines []string
	for some := range slices.Chunk(texts, 4) {
		lines = append(lines, list(some))
	}
	return strings.Join(lines, ",\n      ")
}

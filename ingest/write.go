package ingest

import (
	"fmt"
	"io"
	"time"

	"github.com/ratelog/ratelog/ingest/internal/flat"
	"github.com/ratelog/ratelog/internal/table"
)

// A Format is a way to store a call log. Its value is its file extension, without the dot.
type Format string

// The formats.
const (
	Parquet   Format = "parquet"
	CSV       Format = "csv"
	JSONLines Format = "jsonl"
)

// WriteOptions say what to write. The zero value is all of the table, as Parquet.
type WriteOptions struct {
	Format Format
	// Since and Until bound the attempts' starts: Since is included and Until is not.
	Since, Until time.Time
}

// Write writes a table as a call log, in order of time and without repeats.
// Reading the log gives the same attempts, and the same counts of what was lost.
// The table must have been made with KeepText.
func Write(w io.Writer, from *table.Table, opt WriteOptions) error {
	var bounds [2]int64
	for i, t := range [...]time.Time{opt.Since, opt.Until} {
		if !t.IsZero() {
			bounds[i] = table.TimeCell(t)
		}
	}
	export, err := flat.NewExport(from, bounds[0], bounds[1])
	switch {
	case err != nil:
		return err
	case opt.Format == Parquet || opt.Format == "":
		return export.Parquet(w)
	case opt.Format == CSV:
		return export.CSV(w)
	case opt.Format == JSONLines:
		return export.JSONLines(w)
	}
	return fmt.Errorf("unknown format %q", opt.Format)
}

package ingest

import (
	"errors"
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

// WriteOptions say what to write. The zero value is all of the log, as Parquet.
type WriteOptions struct {
	Format Format
	// Since and Until bound the attempts' starts: Since is included and Until is not.
	Since, Until time.Time
}

// Write writes a log as a call log, in order of time and without repeats.
// Reading that gives the same attempts, and the same counts of what was lost.
// The log must have been read with Options.KeepIDs.
func Write(w io.Writer, log *Log, opt WriteOptions) error {
	if !log.table().KeepsText() {
		return errors.New("this log has no ids to write; read it with Options.KeepIDs")
	}
	var bounds [2]int64
	for i, t := range [...]time.Time{opt.Since, opt.Until} {
		if !t.IsZero() {
			bounds[i] = table.TimeCell(t)
		}
	}
	export, err := flat.NewExport(log.table(), bounds[0], bounds[1])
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

package analyze

import (
	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/provider"
	"github.com/ratelog/ratelog/internal/table"
)

// A sighting is what one attempt was, as far as charges go.
type sighting struct {
	at      int64
	outcome record.Outcome
	// size has -1 for an unknown input or output.
	size provider.Size
	// hidden is true if the record may stand for several attempts.
	admitted, hidden bool
}

// read fills in s from a row. An embedding model's output is known to be nothing.
func (s *sighting) read(r *table.Row, embeds bool) {
	s.at, s.outcome, s.hidden = r.Time, r.Outcome(), r.Cell(table.RetriesHidden) != 0
	s.admitted = s.outcome == record.OK || (s.outcome == record.Canceled || s.outcome == record.NetworkError) && r.Cell(table.Status) == 200
	if s.admitted && s.outcome == record.Canceled {
		s.outcome = record.OK // a stream that the caller left was served
	}
	s.size.Input, s.size.Output, s.size.CacheRead = cell32(r, table.Input), cell32(r, table.Output), max(cell32(r, table.CacheRead), 0)
	s.size.MaxTokens = clamp32(int64(max(cell32(r, table.MaxTokens), 0)) * int64(max(cell32(r, table.Choices), 1)))
	if embeds && s.size.Input >= 0 {
		s.size.Output = max(s.size.Output, 0)
	}
}

func cell32(r *table.Row, f table.Field) int32 { return clamp32(r.Cell(f) - 1) }

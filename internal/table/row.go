package table

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/ratelog/ratelog/instrument/record"
)

// A Row is a view of one attempt. It is valid only during the call that delivers it.
type Row struct {
	// Time is the attempt's start, in Unix nanoseconds.
	Time   int64
	layout *layout
	bytes  []byte
}

// Cell returns a field's cell.
func (r *Row) Cell(f Field) int64 {
	c := &r.layout.cells[f]
	return c.base + int64(binary.LittleEndian.Uint64(r.bytes[c.offset:])>>(c.shift%8)&c.mask)
}

// Count returns a field that holds a count.
func (r *Row) Count(f Field) record.Count { return record.CountOf(r.Cell(f) - 1) }

// ID returns a field that holds an identifier.
func (r *Row) ID(f Field) ID { return ID(r.Cell(f)) }

// Text returns an identifier's text, if the table keeps text. It must not be changed.
func (r *Row) Text(f Field) []byte {
	offset := int(r.layout.texts[f-firstID])
	if offset == 0 {
		return nil
	}
	return r.bytes[offset+1:][:r.bytes[offset]]
}

// Outcome returns how the attempt ended.
func (r *Row) Outcome() record.Outcome { return record.Outcome(r.Cell(Outcome)) }

// Exhausted returns the budget that a refusal names.
func (r *Row) Exhausted() record.Budget { return record.Budget(r.Cell(Exhausted)) }

// Weight returns how many attempts the row stands for, or 0 if that is unknown.
func (r *Row) Weight() float32 { return math.Float32frombits(uint32(r.Cell(Weight))) }

// Attempt returns the row as a record. Its identifiers are set only if the table keeps text.
func (t *Table) Attempt(r *Row) record.Attempt {
	a := record.Attempt{
		Start:         time.Unix(0, r.Time).UTC(),
		Duration:      time.Duration(r.Count(DurationUS).Or(0)) * time.Microsecond,
		Queued:        time.Duration(r.Count(QueuedUS).Or(0)) * time.Microsecond,
		Source:        t.Source(SourceID(r.Cell(Source))),
		Labels:        t.Labels(LabelsID(r.Cell(Labels))),
		RetriesHidden: r.Cell(RetriesHidden) != 0,
		Status:        int(r.Cell(Status)),
		Outcome:       r.Outcome(),
		Exhausted:     r.Exhausted(),
		Weight:        float64(r.Weight()),
	}
	for i, c := range counts(&a) {
		*c = r.Count(Retries + Field(i))
	}
	for i, text := range identifiers(&a) {
		*text = string(r.Text(firstID + Field(i)))
	}
	return a
}

// MayHave reports false only if no row from those sources has a value for the field.
func (t *Table) MayHave(sources []SourceID, f Field) bool {
	for _, id := range sources {
		for _, r := range t.runs[id] {
			if c := r.layout.cells[f]; c.base != 0 || c.mask != 0 {
				return true
			}
		}
	}
	return false
}

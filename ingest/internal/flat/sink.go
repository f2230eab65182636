package flat

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"unicode"

	"github.com/ratelog/ratelog/ingest/internal/dialect"
	"github.com/ratelog/ratelog/ingest/internal/scalar"
	"github.com/ratelog/ratelog/ingest/internal/walk"
	"github.com/ratelog/ratelog/ingest/origin"
	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/table"
)

// Version is that of the call logs written. Newer ones are refused.
const Version = 1

// A Tally counts what a sink made of its rows.
type Tally struct {
	// Absolute and Relative count the attempts, by the kind of their time.
	Absolute, Relative int64
	// NeedUnit counts the rows that were skipped for want of a unit of time.
	NeedUnit int64
	// FromCache counts the rows that a gateway answered without a provider.
	FromCache int64
	// Carried is the origin that a converted log has kept.
	Carried []origin.Origin
}

// A Sink gathers rows and moves them into a table. It belongs to one goroutine.
type Sink struct {
	Tally
	// Skip is told of each row that is left out.
	Skip func(line int64, reason error)

	schema   *Schema
	table    *table.Table
	batch    *table.Batch
	defaults record.Source
	clock    scalar.Clock
	layout   *Layout
	fatal    error
	// decimalComma is set for the CSV of countries that write 1,5 and so separate by semicolons.
	decimalComma bool

	extra [numRoles - providerName][]int64
	// ranks holds that of the binding which last wrote each role.
	ranks [numRoles]int
	// lines holds each row's line. Without it, rows count on from firstLine.
	lines     []int64
	firstLine int64
	// rejected holds why rows are left out, and nil for those that are no loss.
	rejected map[int]error
	headers  map[int][]dialect.Field

	names   nameSet
	root    binding // of JSON rows
	holders map[string]*binding
	inner   walk.Cursor
	// inNested is set while inner is in use.
	inNested    bool
	text, field []byte
	parquet     parquetState
}

// NewSink returns a sink for a table. Defaults gives the provider and model of
// rows that lack them.
func NewSink(schema *Schema, into *table.Table, defaults record.Source, clock scalar.Clock) *Sink {
	s := &Sink{
		schema: schema, table: into, batch: into.NewBatch(), defaults: defaults, clock: clock,
		rejected: map[int]error{}, headers: map[int][]dialect.Field{}, holders: map[string]*binding{},
	}
	s.names.reset()
	return s
}

// Begin starts a part of a log. Order places it among all parts, and leaves room
// for a million batches.
func (s *Sink) Begin(l *Layout, order uint64) {
	s.layout, s.batch.Order, s.Tally = l, order, Tally{}
	s.decimalComma = false
	s.clock.Relative = s.clock.Unit != 0 || l.ours
}

// addRow begins a row of a text log.
func (s *Sink) addRow(line int64) (row int, err error) {
	if s.batch.Full() || s.fatal != nil {
		err = s.Flush()
	}
	s.lines = append(s.lines, line)
	s.batch.Grow(1)
	return s.batch.Len() - 1, err
}

func (s *Sink) line(row int) int64 {
	if len(s.lines) > 0 {
		return s.lines[row]
	}
	return s.firstLine + int64(row)
}

// cells returns a role's column, one cell for each row.
func (s *Sink) cells(r role) []int64 {
	if r < providerName {
		return s.batch.Column(r)
	}
	c := &s.extra[r-providerName]
	if missing := s.batch.Len() - len(*c); missing > 0 {
		*c = append(*c, make([]int64, missing)...)
	}
	return *c
}

// filled is cells, but nil if no row has a value.
func (s *Sink) filled(r role) []int64 {
	if r < providerName && !s.batch.Has(r) || r >= providerName && len(s.extra[r-providerName]) == 0 {
		return nil
	}
	return s.cells(r)
}

// set gives a row a value, unless a better column has given it one.
func (s *Sink) set(b *binding, row int, text []byte) {
	if text = bytes.TrimSpace(text); scalar.Null(text) {
		return
	}
	if b.holder && text[0] == '{' && s.setNested(b, row, text) {
		return
	}
	if b.role == unstored {
		s.note(b, row, text)
		return
	}
	cells := s.cells(b.role)
	if cells[row] != 0 && b.rank >= s.ranks[b.role] {
		return
	}
	s.ranks[b.role] = b.rank
	if b.kind == identifier {
		s.batch.SetID(b.role, row, text)
		return
	}
	switch cell, err := s.parse(b, text); {
	case err != nil:
		s.reject(b, row, text, err)
	case cell != 0:
		cells[row] = cell
		// In JSON, a worse name for the same fact may have come first with a bad value.
		if len(s.rejected) > 0 {
			if bad, ok := errors.AsType[*valueError](s.rejected[row]); ok && bad.column.role == b.role && bad.column.rank > b.rank {
				delete(s.rejected, row)
			}
		}
	}
}

// note takes a value that has no column of its own.
func (s *Sink) note(b *binding, row int, text []byte) {
	switch b.kind {
	case header:
		s.headers[row] = append(s.headers[row], dialect.Field{Name: b.names[0], Value: string(text)})
	case version:
		if err := checkVersion(text); err != nil {
			s.fatal = err
		}
	case carriedOrigin:
		s.carry(text)
	}
}

func checkVersion(text []byte) error {
	if n, ok := scalar.Digits(text); ok && n > Version {
		return fmt.Errorf("it is a call log of format %d, and this ratelog reads up to %d; upgrade ratelog", n, Version)
	}
	return nil
}

func (s *Sink) carry(text []byte) {
	var o origin.Origin
	if len(text) < 1<<16 && json.Unmarshal(text, &o) == nil && min(o.Skipped, o.Duplicates, o.OtherSpans) >= 0 {
		s.Carried = append(s.Carried, o)
	}
}

// reject leaves a row out for a bad value.
func (s *Sink) reject(b *binding, row int, text []byte, cause error) {
	// A guess at what a nested or loosely named field means is not worth a row.
	if b.role == endTime || b.rank >= wrappedRank && b.kind != tokens && b.kind != instant {
		return
	}
	if _, already := s.rejected[row]; already {
		return
	}
	err := &valueError{column: b, cause: cause}
	// Only what looks like a number or a date is shown: the rest may be a prompt.
	words := bytes.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) })
	if len(text) <= 40 && bytes.ContainsAny(text, "0123456789") && len(bytes.Join(words, nil)) <= len("T UTC") {
		err.value = string(text)
	}
	s.rejected[row] = err
}

type valueError struct {
	column *binding
	value  string
	cause  error
}

func (e *valueError) Unwrap() error { return e.cause }

func (e *valueError) Error() string {
	if e.value == "" {
		return fmt.Sprintf("%s %v", table.Printable(e.column.path), e.cause)
	}
	return fmt.Sprintf("%s %q %v", table.Printable(e.column.path), e.value, e.cause)
}

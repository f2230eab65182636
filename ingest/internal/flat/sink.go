package flat

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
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

// A Sink gathers rows and moves them into a table. It belongs to one goroutine.
type Sink struct {
	Tally
	// Skip is told of each row that is lost, and Spoil of each value that is.
	Skip, Spoil func(line int64, reason error)
	// Span takes a row that is a span in JSON.
	Span func(line int64, text []byte)

	schema *Schema
	table  *table.Table
	// earlier holds the attempts that the rows of batch only count.
	batch, earlier *table.Batch
	defaults       record.Source
	clock          scalar.Clock
	layout         *Layout
	// product is the layout's, or that of the records inside its cells.
	product *product
	fatal   error
	// decimalComma is set for the CSV of countries that write 1,5 and so separate by semicolons.
	decimalComma bool

	extra [numRoles - providerName]table.Cells
	// ranks holds that of the binding which last wrote each role.
	ranks [numRoles]int
	// lines holds each row's line. Without it, rows count on from firstLine.
	lines     []int64
	firstLine int64
	// ignored lists the rows that hold nothing, and doubtful those that need more than a time to be calls.
	ignored, doubtful []int
	// damaged lists the rows whose message begins as a record of JSON and is not one.
	damaged []int
	// isCall and callsHavePaths are findCalls's.
	isCall         []bool
	callsHavePaths bool
	// bad lists the values that could not be read, and newer the versions that cannot be.
	bad, newer []valueError
	// halves holds a row's day and time of day, where they are in columns of their own.
	halves  map[int]*[2]string
	headers map[int][]dialect.Field

	names nameSet
	// sources holds, by id, those that the sink has met.
	sources []knownSource
	// holders are the bindings of JSON rows and of the objects in cells, by path.
	holders map[string]*binding
	// inner are for JSON inside a cell, and nesting is how many are in use.
	inner   [3]walk.Cursor
	nesting int
	// tried counts the part's cells that were searched for a product's marks.
	tried       int
	text, field []byte
	parquet     parquetState
}

// NewSink returns a sink for a table. Defaults gives the provider and model of
// rows that lack them.
func NewSink(schema *Schema, into *table.Table, defaults record.Source, clock scalar.Clock) *Sink {
	s := &Sink{
		schema: schema, table: into, batch: into.NewBatch(), earlier: into.NewBatch(), defaults: defaults, clock: clock,
		halves: map[int]*[2]string{}, headers: map[int][]dialect.Field{}, holders: map[string]*binding{}, sources: make([]knownSource, 1),
	}
	s.names.reset()
	return s
}

// Begin starts a part of a log. Order places it among all parts, and leaves room
// for a million batches. dates is the order of dates in numbers, if it is known.
func (s *Sink) Begin(l *Layout, order uint64, dates scalar.DateOrders) {
	s.layout, s.batch.Order, s.decimalComma, s.fatal, s.tried = l, order, false, nil, 0
	s.Tally = Tally{ShowsEndings: l.hasErrors, HasInput: s.schema.taken["input_tokens"], HasOutput: s.schema.taken["output_tokens"]}
	s.clock.Relative, s.clock.Order, s.clock.Seen = s.clock.Unit != 0 || l.ours, dates, scalar.Seen{}
	s.readAs(l.product)
}

// readAs forgets what names meant in another product's log.
func (s *Sink) readAs(p *product) {
	if p != s.product {
		clear(s.holders)
		s.names.sources = combinations{all: map[combination]int64{}}
	}
	s.product, s.Product = p, p.name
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
	return s.extra[r-providerName].First(s.batch.Len())
}

// filled is cells, but nil if no row has a value.
func (s *Sink) filled(r role) []int64 {
	if r < providerName && !s.batch.Has(r) || r >= providerName && len(s.extra[r-providerName]) == 0 {
		return nil
	}
	return s.cells(r)
}

// cell returns a row's cell, without making a column for it.
func (s *Sink) cell(r role, row int) int64 {
	if cells := s.filled(r); cells != nil {
		return cells[row]
	}
	return 0
}

// set gives a row a value, unless a better column has given it one. It reports whether the value shows an LLM call.
func (s *Sink) set(b *binding, row int, text []byte) (call bool) {
	// Most of a log is plain digits, which need none of the care below.
	if b.kind.numeric() && b.kind != instant && b.translate == nil {
		if n, ok := scalar.Digits(text); ok {
			if cell, err := s.whole(b, n); err == nil {
				s.put(b, row, cell)
				return b.marksCall
			}
		}
	}
	text = bytes.TrimSpace(text)
	if b.holder && b.kind != failure && len(text) > 0 && text[0] == '{' {
		call, isObject := s.setNested(b, row, text)
		if isObject {
			return call
		}
		if b.kind == remark && bytes.HasPrefix(text, []byte(`{"`)) {
			s.damaged = append(s.damaged, row)
		}
	}
	if b.translate != nil && !scalar.Null(text) {
		text = b.translate(text)
	}
	switch {
	case scalar.Null(text):
		return false
	case b.role == unstored:
		s.note(b, row, text)
	case b.kind == identifier:
		s.setID(b, row, text)
	case b.kind == remark && s.cell(errorOrigin, row) == 0:
	case b.kind == status || b.kind == category || s.isOpen(b, row):
		cell, err := s.parse(b, text)
		if err != nil {
			s.reject(b, row, text, err)
		}
		s.put(b, row, cell)
	}
	return b.marksCall
}

// isOpen reports whether a row has no value in a binding's role, or a worse one than it would give.
func (s *Sink) isOpen(b *binding, row int) bool {
	return s.cells(b.role)[row] == 0 || b.rank < s.ranks[b.role]
}

func (s *Sink) put(b *binding, row int, cell int64) {
	old := &s.cells(b.role)[row]
	better := *old == 0 || b.rank < s.ranks[b.role]
	switch {
	case b.kind == category:
		better = cell > *old
	case b.kind == status && min(cell, *old) < 0 && max(cell, *old) >= http.StatusBadRequest:
		better = cell > 0 // the code of an error says more than any word
	}
	if cell != 0 && better {
		*old, s.ranks[b.role] = cell, b.rank
	}
}

func (s *Sink) setID(b *binding, row int, text []byte) {
	if scalar.NoID(text) || !s.isOpen(b, row) {
		return
	}
	field, rank := b.role, b.rank
	if field == table.Response {
		s.put(b, row, int64(table.IDOf(dialect.SharedText(text))))
		if s.cell(table.Request, row) != 0 {
			return
		}
		field, rank = table.Request, guessedRank // for want of a better
	}
	s.ranks[field] = rank
	s.batch.SetID(field, row, text)
}

// note takes a value that has no column of its own.
func (s *Sink) note(b *binding, row int, text []byte) {
	switch b.kind {
	case header:
		s.headers[row] = append(s.headers[row], dialect.Field{Name: b.names[0], Value: string(text)})
	case version:
		if err := checkVersion(text); err != nil {
			s.newer = append(s.newer, valueError{row: row, column: b, cause: err})
		}
	case carriedOrigin:
		s.carry(text)
	case wholeSpan:
		s.ignored = append(s.ignored, row)
		s.Span(s.line(row), text)
	case unreadSize:
		n, _ := scalar.Whole(text)
		if n > 0 {
			s.UnreadSize = max(s.UnreadSize, b.path)
		}
	}
}

// refuseNewer fails if a call is of a later format. A spreadsheet's row of totals has the sum of the versions, but no time.
func (s *Sink) refuseNewer() error {
	for _, v := range s.newer {
		if s.cell(table.Time, v.row) != 0 {
			return v.cause
		}
	}
	return nil
}

func checkVersion(text []byte) error {
	if n, ok := scalar.Digits(text); ok && n > Version {
		return fmt.Errorf("it is a call log of format %d, and this ratelog reads up to %d; upgrade ratelog", n, Version)
	}
	return nil
}

func (s *Sink) carry(text []byte) {
	const mostBytes = 64 << 10
	var o origin.Origin
	if len(text) >= mostBytes || json.Unmarshal(text, &o) != nil {
		return
	}
	if min(o.Skipped, o.BadValues, o.Duplicates, o.OtherSpans, o.OtherRows) >= 0 {
		s.Carried = append(s.Carried, o)
	}
}

// reject notes a bad value, which is then unknown. It may be half of a time.
func (s *Sink) reject(b *binding, row int, text []byte, cause error) {
	if b.role == table.Time {
		s.keepHalf(row, text, cause)
	}
	// A guess at what a nested or loosely named field means is no loss.
	isGuess := b.outermost && b.role != table.Time || b.guessed() || b.loose() && b.kind != tokens && b.kind != instant
	if isGuess || b.role == endTime {
		return
	}
	v := valueError{row: row, column: b, cause: cause}
	// Only what looks like a number or a date is shown: the rest may be a prompt.
	letters := bytes.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) })
	if len(text) <= 40 && bytes.ContainsAny(text, "0123456789") && len(bytes.Join(letters, nil)) <= len("T UTC") {
		v.value = string(text)
	}
	s.bad = append(s.bad, v)
}

type valueError struct {
	row    int
	column *binding
	value  string
	cause  error
}

func (v valueError) Unwrap() error { return v.cause }

func (v valueError) Error() string {
	if v.value == "" {
		return fmt.Sprintf("%s %v", table.Printable(v.column.path), v.cause)
	}
	return fmt.Sprintf("%s %q %v", table.Printable(v.column.path), v.value, v.cause)
}

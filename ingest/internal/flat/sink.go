package flat

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"
	"unicode"

	"github.com/ratelog/ratelog/ingest/internal/dialect"
	"github.com/ratelog/ratelog/ingest/internal/scalar"
	"github.com/ratelog/ratelog/ingest/internal/walk"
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
	Carried []table.Origin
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
	case origin:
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
	var o table.Origin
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

var (
	errNegative = errors.New("is negative")
	errStatus   = errors.New("is not an HTTP status")
)

// parse returns the cell for a value's text, which is not null.
func (s *Sink) parse(b *binding, text []byte) (int64, error) {
	switch b.kind {
	case instant:
		return s.clock.Text(text)
	case tokens, count:
		n, err := scalar.Whole(text)
		if err != nil {
			return 0, err
		}
		return s.whole(b, n)
	case duration, wait, weight:
		if n, ok := scalar.Digits(text); ok {
			return s.whole(b, n)
		}
		if s.decimalComma && bytes.IndexByte(text, '.') < 0 {
			text = bytes.Replace(text, []byte(","), []byte("."), 1)
		}
		f, err := scalar.Float(text)
		if err != nil {
			if d, bad := time.ParseDuration(strings.ReplaceAll(string(text), " ", "")); bad == nil && b.kind != weight {
				return s.fraction(b, float64(d)/1e3/b.micros)
			}
			return 0, err
		}
		return s.fraction(b, f)
	case name:
		if b.role >= errorText && (isSuccess(text) || isOneOf(text, "false", "0", "no", "none")) && !isOneOf(text, "true") {
			return 0, nil
		}
		return s.names.id(text), nil
	case succeeded:
		if isOneOf(text, "false", "0", "no", "f") {
			return s.names.id([]byte("failed")), nil
		}
	case status, outcome:
		return s.parseEnding(b, text)
	case budget:
		if parsed, ok := record.ParseBudget(string(text)); ok {
			return int64(parsed), nil
		}
		return int64(record.UnknownBudget), nil
	case flag:
		if isOneOf(text, "true", "1", "t", "yes") {
			return 1, nil
		}
	case bedrockSchema:
		if string(text) == "ModelInvocationLog" {
			return s.names.id([]byte("aws.bedrock")), nil
		}
	}
	return 0, nil
}

// unexplained is the cell of a status or an outcome that says only "not served".
// Cells below it stand for words that may say more.
const unexplained = -1

func (s *Sink) parseEnding(b *binding, text []byte) (int64, error) {
	if b.kind == outcome {
		if o, ok := record.ParseOutcome(string(text)); ok && o != record.UnknownOutcome {
			return int64(o), nil
		} else if ok {
			return unexplained, nil
		}
	} else if word, _, _ := bytes.Cut(text, []byte(" ")); text[0] == '-' || text[0]-'0' < 10 {
		n, err := scalar.Whole(word)
		if err != nil {
			return 0, errStatus
		}
		return s.whole(b, n)
	}
	// Among a user's own metadata, a status may be that of anything.
	if isSuccess(text) || b.rank >= wrappedRank && !isOneOf(text, "failure", "failed", "error") {
		return 0, nil
	}
	return unexplained - s.names.id(text), nil
}

func isSuccess(text []byte) bool {
	return isOneOf(text, "ok", "success", "successful", "succeeded", "completed", "complete", "done", "served", "true", "unset", "incomplete")
}

func isOneOf(text []byte, words ...string) bool {
	for _, word := range words {
		if len(word) == len(text) && strings.EqualFold(word, string(text)) {
			return true
		}
	}
	return false
}

// maxCount is the largest believable figure that is not a token count.
const maxCount = 1e15

// whole returns the cell for a whole number.
func (s *Sink) whole(b *binding, n int64) (int64, error) {
	switch b.kind {
	case instant:
		return s.clock.Number(n, 0)
	case tokens:
		if n < -1 {
			return 0, errNegative
		} else if n > scalar.MaxTokens {
			return 0, scalar.ErrTooLarge
		}
		return n + 1, nil
	case count, wait:
		if n > maxCount {
			return 0, scalar.ErrTooLarge
		}
		return max(n+1, 0), nil
	case status:
		if n == 0 || n == -1 {
			return unexplained, nil // how clients log that no response came
		} else if n < 100 || n > 599 {
			return 0, errStatus
		}
		return n, nil
	case flag:
		return min(max(n, 0), 1), nil
	}
	return s.fraction(b, float64(n))
}

// fraction returns the cell for any number.
func (s *Sink) fraction(b *binding, f float64) (int64, error) {
	switch {
	case math.IsNaN(f):
		return 0, nil
	case b.kind == instant:
		return s.clock.Float(f)
	case b.kind == weight:
		return int64(math.Float32bits(float32(dialect.Weight(f)))), nil
	case b.kind == wait:
		f = math.Round(f)
	case b.kind == duration:
		if f *= b.micros; f < 0 || f > float64(dialect.MaxDuration.Microseconds()) {
			return 0, nil
		}
		return int64(f+0.5) + 1, nil
	}
	n, err := scalar.WholeOf(f)
	if err != nil {
		return 0, err
	}
	return s.whole(b, n)
}

// numeric reports whether whole and fraction can read a kind.
func (k kind) numeric() bool { return k <= duration || k == status || k == flag || k == weight }

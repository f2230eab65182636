package flat

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/ratelog/ratelog/ingest/internal/pq"
	"github.com/ratelog/ratelog/ingest/internal/scalar"
	"github.com/ratelog/ratelog/internal/table"
)

// The keys of a Parquet call log's metadata.
const (
	versionKey = "ratelog.format.version"
	originKey  = "ratelog.origin"
)

// ParquetLayout returns the meaning of a file's columns.
func (s *Schema) ParquetLayout(f *pq.File) (*Layout, error) {
	names := make([]string, len(f.Columns))
	for i := range f.Columns {
		switch c := &f.Columns[i]; {
		case f.IsMap(i):
			names[i] = strings.Join(c.Path[:len(c.Path)-2], ".")
			if !s.Holds(names[i]) {
				names[i] = "attributes" // any map is of the row's own facts
			}
		case c.Repeats == 0:
			names[i] = c.Name()
		case i == 0 || !f.IsMap(i-1):
			names[i] = "a list"
		}
	}
	l := s.Layout(names)
	if version := f.Lookup(versionKey); version != "" {
		l.ours, l.HasCalls = true, l.HasTime
		return l, checkVersion([]byte(version))
	}
	return l, nil
}

// Reads reports whether the column at that place is read.
func (l *Layout) Reads(f *pq.File, column int) bool {
	if column > 0 && f.IsMap(column-1) {
		column--
	}
	return l.ReadsColumn(column)
}

// Outside reports whether a row group is known to lie outside a period.
func (l *Layout) Outside(f *pq.File, group int, since, until time.Time) bool {
	at := slices.IndexFunc(l.columns, func(b *binding) bool { return b != nil && b.role == table.Time && b.rank <= 1 })
	if at < 0 || f.Columns[at].Tick == 0 || l.HasSpans() {
		return false
	}
	c := &f.Columns[at]
	least, most, ok := f.Bounds(group, c)
	// The margin covers a wall clock's zone.
	margin := time.Duration(0)
	if c.Local {
		margin = 15 * time.Hour
	}
	return ok && (!since.IsZero() && most < since.Add(-margin).UnixNano()/c.Tick || !until.IsZero() && least > until.Add(margin).UnixNano()/c.Tick)
}

type parquetState struct {
	readers []*columnReader
	// keys are those of the map at hand, by entry.
	keys  []*binding
	cells []int64
	texts [][]byte
}

// A columnReader moves one Parquet column into a sink.
type columnReader struct {
	pq.Cursor
	binding *binding
	column  *pq.Column
	// values reads those of a map, whose keys are the column.
	values pq.Cursor
	// whole is set if the column is the first for its role, and holds plain values.
	whole bool
	// dictionary holds the cells of the dictionary's values, as of a generation of
	// names. It is not used if one of them is bad.
	dictionary []int64
	generation int
	clean      bool
}

// CarryOrigin adds to the tally the origin that a converted file has kept.
func (s *Sink) CarryOrigin(f *pq.File) { s.carry([]byte(f.Lookup(originKey))) }

// Parquet reads a row group, whose first row has that number.
func (s *Sink) Parquet(f *pq.File, group int, firstRow int64) error {
	order := s.layout.byRank()
	for len(s.parquet.readers) < len(order) {
		s.parquet.readers = append(s.parquet.readers, new(columnReader))
	}
	readers := s.parquet.readers[:len(order)]
	var taken [numRoles]bool
	for i, r := range readers {
		b := s.layout.columns[order[i]]
		r.binding, r.column, r.generation = b, &f.Columns[order[i]], 0
		r.whole = !taken[b.role] && b.isPlain() && !r.column.IsCalendar()
		taken[b.role] = true
		err := r.Seek(f, group, r.column)
		if err == nil && r.column.Repeats > 0 {
			err = r.values.Seek(f, group, &f.Columns[order[i]+1])
		}
		if err != nil {
			return err
		}
	}
	for done, rows := 0, 0; done < f.Rows(group); done += rows {
		rows = min(f.Rows(group)-done, s.batch.Size())
		s.firstLine = firstRow + int64(done)
		s.batch.Grow(rows)
		for row := 0; s.layout.nestsCalls && row < rows; row++ {
			s.doubtful = append(s.doubtful, row)
		}
		for _, r := range readers {
			if err := s.setColumn(r); err != nil {
				return err
			}
		}
		if err := s.Flush(); err != nil {
			return err
		}
	}
	return nil
}

// isPlain reports whether a value's cell follows from that value alone.
func (b *binding) isPlain() bool {
	return b.role != unstored && b.role != table.Response && b.kind != remark && b.translate == nil
}

// setColumn reads a column's values for all the rows of the batch.
func (s *Sink) setColumn(r *columnReader) error {
	for row := 0; row < s.batch.Len(); {
		if r.column.Repeats > 0 {
			if err := s.setMap(r, row); err != nil {
				return err
			}
			row++
			continue
		}
		run, err := r.Next(s.batch.Len() - row)
		if err != nil {
			return err
		}
		s.setRun(r, &run, row)
		row += run.Len
	}
	return nil
}

// setMap reads one row's map as it would an object.
func (s *Sink) setMap(r *columnReader, row int) error {
	holder, keys := s.holder(r.binding.path), s.parquet.keys[:0]
	err := r.EachOfRow(func(entry int, values *pq.Values, i int) {
		if entry == len(keys) && entry < maxMembers {
			s.field = values.AppendText(s.field[:0], i)
			keys = append(keys, s.member(holder, s.field))
		}
	})
	s.parquet.keys = keys
	clear(s.ranks[:])
	return cmp.Or(err, r.values.EachOfRow(func(entry int, values *pq.Values, i int) {
		if entry < len(keys) && keys[entry] != nil {
			s.field = values.AppendText(s.field[:0], i)
			s.set(keys[entry], row, s.field)
		}
	}))
}

func (s *Sink) setRun(r *columnReader, run *pq.Run, row int) {
	b := r.binding
	switch {
	case run.First == run.Last:
		return
	case r.whole && b.kind == identifier && (run.Values.IsBytes() || r.Dictionary.IsBytes()) && r.column.IsText():
		s.setIDs(r, run, row)
		return
	case r.whole && b.kind != identifier && s.setCells(r, run, s.cells(b.role)[row:row+run.Len]):
		return
	}
	r.Each(run, func(entry int, values *pq.Values, i int) {
		clear(s.ranks[:]) // columns come best first, so a value that is there stays
		if !b.isPlain() || !b.kind.numeric() || values.IsBytes() || r.column.IsCalendar() {
			s.field = r.column.AppendText(s.field[:0], values, i)
			s.set(b, row+entry, s.field)
			return
		}
		cell, err := s.cellOf(r, values, i)
		if err != nil {
			s.reject(b, row+entry, values.AppendText(nil, i), err)
		}
		s.put(b, row+entry, cell)
	})
}

// setIDs is Each and set, spelled out: ids are most of a log's bytes.
func (s *Sink) setIDs(r *columnReader, run *pq.Run, row int) {
	texts, next := slices.Grow(s.parquet.texts[:0], run.Len)[:run.Len], 0
	for entry := range texts {
		var text []byte
		switch {
		case run.Levels != nil && run.Levels[entry] != run.Present:
			next--
		case run.Indexes != nil:
			text = r.Dictionary.Bytes(int(run.Indexes[next]))
		default:
			text = run.Values.Bytes(run.First + next)
		}
		next++
		if len(text) <= len("undefined") || text[0] <= ' ' || text[len(text)-1] <= ' ' || text[0] == '0' && text[len(text)-1] == '0' {
			text = bytes.TrimSpace(text)
			if scalar.Null(text) || scalar.NoID(text) {
				text = nil
			}
		}
		texts[entry] = text
	}
	s.parquet.texts = texts
	s.batch.SetIDs(r.binding.role, row, texts)
}

// setCells converts a run all at once. It does nothing, and returns false, if a value is bad.
func (s *Sink) setCells(r *columnReader, run *pq.Run, out []int64) bool {
	cells := out
	if run.Levels != nil {
		s.parquet.cells = slices.Grow(s.parquet.cells[:0], len(out)+1)[:len(out)+1]
		cells = s.parquet.cells
	}
	if run.Indexes == nil {
		if !s.convert(r, run.Values, run.First, cells[:run.Last-run.First]) {
			clear(out)
			return false
		}
	} else {
		if r.generation != s.names.generation {
			r.dictionary = slices.Grow(r.dictionary[:0], r.Dictionary.Len())[:r.Dictionary.Len()]
			r.generation, r.clean = s.names.generation, s.convert(r, &r.Dictionary, 0, r.dictionary)
		}
		if !r.clean {
			return false
		}
		dictionary, gathered := r.dictionary, cells[:len(run.Indexes)]
		for i, index := range run.Indexes {
			gathered[i] = dictionary[index]
		}
	}
	// Nulls fall at random, so this loop has no branch to mispredict.
	next, defined := 0, run.Present
	for i, level := range run.Levels {
		present := 0
		if level == defined {
			present = 1
		}
		out[i] = cells[next] & int64(-present)
		next += present
	}
	return true
}

// convert fills out with the cells of the values from first on, and reports whether all are good.
func (s *Sink) convert(r *columnReader, values *pq.Values, first int, out []int64) bool {
	// Within bounds, the common kinds of whole number need only a multiplication.
	var scale, offset, least, most int64
	switch b, c := r.binding, r.column; {
	case b.kind == instant && c.Tick != 0 && (!c.Local || s.clock.Zone == nil || s.clock.Zone == time.UTC):
		scale, least, most = c.Tick, scalar.Earliest/c.Tick, scalar.Latest/c.Tick-1
	case b.kind == tokens, b.kind == count, b.kind == wait:
		scale, offset, most = 1, 1, scalar.MaxTokens
	}
	if scale != 0 && len(values.Ints) > 0 {
		outside := int64(0)
		for i, n := range values.Ints[first : first+len(out)] {
			outside |= (n - least) | (most - n) | n
			out[i] = n*scale + offset
		}
		if outside >= 0 {
			return true
		}
	}
	for i := range out {
		var err error
		if out[i], err = s.cellOf(r, values, first+i); err != nil {
			return false
		}
	}
	return true
}

// errNested sends a run of values to be read one by one.
var errNested = errors.New("holds an object")

// cellOf converts one value of any type.
func (s *Sink) cellOf(r *columnReader, values *pq.Values, i int) (int64, error) {
	b, c := r.binding, r.column
	switch {
	case values.IsBytes():
		text := bytes.TrimSpace(values.Bytes(i))
		if scalar.Null(text) {
			return 0, nil
		} else if b.holder && b.kind != failure && text[0] == '{' {
			return 0, errNested
		}
		return s.parse(b, text)
	case !b.kind.numeric():
		s.field = values.AppendText(s.field[:0], i)
		if scalar.Null(s.field) {
			return 0, nil
		}
		return s.parse(b, s.field)
	case len(values.Floats) > 0:
		return s.fraction(b, values.Floats[i])
	case b.kind != instant || c.Tick == 0:
		return s.whole(b, values.Ints[i])
	case values.Ints[i] < 0 || values.Ints[i] > scalar.Latest/c.Tick:
		return 0, scalar.ErrWildTime
	case c.Local:
		return s.clock.Check(s.clock.Wall(values.Ints[i] * c.Tick))
	}
	return s.clock.Check(values.Ints[i] * c.Tick)
}

// Package pq reads the columns of a Parquet file, page by page, into buffers that
// it reuses. It builds on parquet-go's metadata types and encodings, and not on
// its reader, which allocates whatever size a damaged file declares.
package pq

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// Limits on what a file may declare.
const (
	maxFooter     = 64 << 20
	maxPageBytes  = 256 << 20
	maxPageValues = 1 << 25
	maxStructs    = 1 << 18 // in one list, or nested
	maxDepth      = 64
)

// Magic begins and ends a Parquet file.
const Magic = "PAR1"

// A File is an open Parquet file. It is safe for concurrent use.
type File struct {
	// Columns are the leaves of the schema.
	Columns []Column

	data io.ReaderAt
	size int64
	meta format.FileMetaData
	// fetched are the parts of remote data that are under way.
	fetched []section
}

// A Column is a leaf of the schema.
type Column struct {
	// Path names the fields from the root down.
	Path []string
	// Repeats counts the lists and maps that the column is inside.
	Repeats int
	// Tick is the nanoseconds in a unit of a timestamp, and 0 for other types.
	Tick int64
	// Local marks a timestamp that is a wall-clock reading in an unstated zone.
	Local bool

	// date marks a count of days, and dayTick is the nanoseconds in a unit of a time of day.
	date    bool
	dayTick time.Duration
	// binary marks bytes that are not declared to be text.
	binary   bool
	index    int
	physical format.Type
	length   int
	unsigned bool
	divisor  float64 // of a decimal; otherwise 0
	maxDef   uint8
}

// Name returns the column's path, joined by dots.
func (c *Column) Name() string { return strings.Join(c.Path, ".") }

// IsText reports whether the column is declared to hold text.
func (c *Column) IsText() bool { return c.physical == format.ByteArray && !c.binary && c.divisor == 0 }

// IsCalendar reports whether the column holds days, or times of day, which AppendText spells.
func (c *Column) IsCalendar() bool { return c.date || c.dayTick != 0 }

// IsMap reports whether the column at that place holds the keys of a map, and the next one its plain values.
func (f *File) IsMap(i int) bool {
	ends := func(i int, leaf string) bool {
		c := &f.Columns[i]
		return c.Repeats == 1 && len(c.Path) > 2 && c.Path[len(c.Path)-1] == leaf
	}
	return i+1 < len(f.Columns) && ends(i, "key") && ends(i+1, "value")
}

// Open reads a file's footer.
func Open(data io.ReaderAt, size int64) (f *File, err error) {
	defer recovered(&err)
	var tail [8]byte
	_, err = data.ReadAt(tail[:], max(size-8, 0))
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if string(tail[4:]) != Magic {
		return nil, errors.New("the Parquet file has no footer: it is cut off or still being written")
	}
	length := int64(binary.LittleEndian.Uint32(tail[:]))
	if length > min(size-12, maxFooter) {
		return nil, fmt.Errorf("the Parquet footer is damaged: it claims %d bytes", length)
	}
	footer := make([]byte, length)
	if _, err := data.ReadAt(footer, size-8-length); err != nil {
		return nil, err
	}
	f = &File{data: data, size: size}
	_, err = unmarshal(footer, &f.meta)
	if err == nil {
		err = f.check()
	}
	if err != nil {
		return nil, fmt.Errorf("the Parquet footer is damaged: %w", err)
	}
	return f, nil
}

func (f *File) check() error {
	rest, err := f.walk(f.meta.Schema, Column{}, 0)
	if err != nil {
		return err
	}
	if len(rest) > 0 {
		return errors.New("the schema has stray fields")
	}
	var rows int64
	for _, g := range f.meta.RowGroups {
		if len(g.Columns) != len(f.Columns) || g.NumRows < 0 || g.NumRows > math.MaxInt32 {
			return errors.New("a row group does not match the schema")
		}
		for i := range g.Columns {
			m, c := &g.Columns[i].MetaData, &f.Columns[i]
			hasItsName := len(m.PathInSchema) > 0 && strings.EqualFold(m.PathInSchema[len(m.PathInSchema)-1], c.Path[len(c.Path)-1])
			if m.Type != c.physical || !hasItsName {
				return errors.New("a column does not match the schema")
			}
		}
		rows += g.NumRows
	}
	if rows != f.meta.NumRows {
		return fmt.Errorf("it claims %d rows, but its row groups have %d", f.meta.NumRows, rows)
	}
	return nil
}

// walk adds the leaves under the first element, and returns the elements after them.
func (f *File) walk(schema []format.SchemaElement, c Column, depth int) (rest []format.SchemaElement, err error) {
	if len(schema) == 0 || depth > maxDepth {
		return nil, errors.New("the schema is cut off or nested too deeply")
	}
	e, rest := &schema[0], schema[1:]
	if depth > 0 {
		c.Path = append(c.Path[:len(c.Path):len(c.Path)], e.Name)
		if e.RepetitionType.V != format.Required {
			c.maxDef++
		}
		if e.RepetitionType.V == format.Repeated {
			c.Repeats++
		}
		if e.NumChildren.V == 0 && e.Type.Valid {
			c.index = len(f.Columns)
			c.describe(e)
			f.Columns = append(f.Columns, c)
		}
	}
	for range e.NumChildren.V {
		if rest, err = f.walk(rest, c, depth+1); err != nil {
			return nil, err
		}
	}
	return rest, nil
}

func (c *Column) describe(e *format.SchemaElement) {
	c.physical, c.length = e.Type.V, int(e.TypeLength.V)
	c.binary = !e.ConvertedType.Valid && e.LogicalType.Value == nil
	if c.physical == format.Int96 {
		c.Tick = 1
	}
	if e.ConvertedType.Valid {
		switch e.ConvertedType.V {
		case deprecated.TimestampMillis:
			c.Tick = 1e6
		case deprecated.TimestampMicros:
			c.Tick = 1e3
		case deprecated.Date:
			c.date = true
		case deprecated.TimeMillis:
			c.dayTick = time.Millisecond
		case deprecated.TimeMicros:
			c.dayTick = time.Microsecond
		case deprecated.Decimal:
			c.divisor = math.Pow10(int(e.Scale.V))
		case deprecated.Uint32:
			c.unsigned = true
		}
	}
	switch t := e.LogicalType.Value.(type) {
	case *format.DecimalType:
		c.divisor = math.Pow10(int(t.Scale))
	case *format.UUIDType:
		c.binary = true
	case *format.TimestampType:
		c.Local, c.Tick = !t.IsAdjustedToUTC, int64(tickOf(t.Unit))
	case *format.TimeType:
		c.dayTick = tickOf(t.Unit)
	case *format.DateType:
		c.date = true
	}
}

func tickOf(unit format.TimeUnit) time.Duration {
	switch unit.Value.(type) {
	case *format.MilliSeconds:
		return time.Millisecond
	case *format.MicroSeconds:
		return time.Microsecond
	}
	return time.Nanosecond
}

// Groups returns the number of row groups.
func (f *File) Groups() int { return len(f.meta.RowGroups) }

// Rows returns the number of rows that a row group claims to have.
func (f *File) Rows(group int) int { return int(f.meta.RowGroups[group].NumRows) }

// Lookup returns the value of a key in the file's metadata.
func (f *File) Lookup(key string) string {
	for _, kv := range f.meta.KeyValueMetadata {
		if kv.Key == key {
			return kv.Value
		}
	}
	return ""
}

// Bounds returns the least and greatest value of a 64-bit column in a row group,
// if the file states them.
func (f *File) Bounds(group int, c *Column) (least, most int64, ok bool) {
	s := &f.meta.RowGroups[group].Columns[c.index].MetaData.Statistics
	if c.physical != format.Int64 || len(s.MinValue) != 8 || len(s.MaxValue) != 8 {
		return 0, 0, false
	}
	return int64(binary.LittleEndian.Uint64(s.MinValue)), int64(binary.LittleEndian.Uint64(s.MaxValue)), true
}

// recovered turns a panic into an error: parquet-go's decoders index past the
// end of damaged input.
func recovered(err *error) {
	if p := recover(); p != nil {
		*err = fmt.Errorf("the Parquet data is damaged: %v", p)
	}
}

// unmarshal decodes a Thrift structure and returns its size.
func unmarshal[T any](data []byte, into *T) (int, error) {
	r := &boundedThrift{thriftReader: new(thrift.CompactProtocol).NewReaderFromBytes(data), size: len(data)}
	err := thrift.NewDecoder(r).Decode(into)
	return r.BytesRead(), err
}

// A boundedThrift refuses lists and nesting that would exhaust the decoder's memory.
type boundedThrift struct {
	thriftReader
	size int
	open int // structures begun or announced, and not yet ended
}

type thriftReader = thrift.Reader

var errThrift = errors.New("impossible size or nesting")

func (r *boundedThrift) ReadField() (thrift.Field, error) {
	f, err := r.thriftReader.ReadField()
	switch f.Type {
	case thrift.STOP:
		r.open--
	case thrift.STRUCT:
		r.open++
	case thrift.MAP, thrift.SET:
		return f, errThrift
	}
	if r.open > maxStructs {
		return f, errThrift
	}
	return f, err
}

func (r *boundedThrift) ReadList() (thrift.List, error) {
	l, err := r.thriftReader.ReadList()
	switch l.Type {
	case thrift.STRUCT:
		r.open += int(l.Size)
	case thrift.LIST, thrift.MAP, thrift.SET:
		return l, errThrift
	}
	if int(l.Size) > r.size-r.BytesRead() || r.open > maxStructs {
		return l, errThrift
	}
	return l, err
}

// Discard lets the decoder skip an unknown field.
func (r *boundedThrift) Discard(n int) (int, error) {
	return r.thriftReader.(interface{ Discard(int) (int, error) }).Discard(n)
}

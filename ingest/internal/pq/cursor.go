package pq

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/parquet-go/parquet-go/format"

	"github.com/ratelog/ratelog/internal/buffer"
)

// A Cursor reads one column of one row group. The zero value is ready for Seek,
// and a cursor that is used again keeps its buffers.
type Cursor struct {
	// Dictionary holds the values that a Run's Indexes refer to. It is set once
	// the first such run has been read.
	Dictionary Values

	data      io.ReaderAt
	column    *Column
	codec     format.CompressionCodec
	at, end   int64 // the pages not yet read
	mostBytes int64 // in one page
	entries   int64 // not yet in a page that was read
	// unreachable is set if the data could not be read, which is no fault of its own.
	unreachable bool

	// The current page, less what was delivered.
	left       int
	defs, reps []uint8
	indexes    []int32
	indexed    bool
	values     Values
	next       int // the first value not yet delivered

	page, dictionaryPage, defBuffer, repBuffer []byte
	indexBuffer                                []int32
}

// A Run is consecutive entries of a column. It is valid until the cursor moves.
type Run struct {
	// Len is the number of entries, nulls included.
	Len int
	// Levels is nil if every entry has a value. Otherwise those whose level is
	// Present have one.
	Levels  []uint8
	Present uint8
	// Indexes gives each value's place in the cursor's Dictionary. If it is nil,
	// the values are those of Values from First to Last, which is excluded.
	Indexes     []int32
	Values      *Values
	First, Last int
}

// Seek moves to the start of a column in a row group.
func (c *Cursor) Seek(f *File, group int, column *Column) error {
	m := &f.meta.RowGroups[group].Columns[column.index].MetaData
	c.column, c.codec, c.entries, c.left = column, m.Codec, m.NumValues, 0
	c.mostBytes = min(m.TotalUncompressedSize, maxPageBytes)
	c.Dictionary.reset()
	c.at, c.end = f.extent(group, column)
	if !f.holds(c.at, c.end) {
		return c.fault(errors.New("it lies outside the file"))
	}
	if rows := int64(f.Rows(group)); m.NumValues < rows || column.Repeats == 0 && m.NumValues != rows {
		return c.fault(fmt.Errorf("it has %d values for %d rows", m.NumValues, rows))
	}
	c.data = f.reader(c.at, c.end)
	return nil
}

func (c *Cursor) fault(err error) error {
	return fmt.Errorf("column %.80q is damaged or unsupported: %w", c.column.Name(), err)
}

// Next returns at least one and at most n entries of a column that does not repeat.
func (c *Cursor) Next(n int) (Run, error) {
	if err := c.fill(); err != nil {
		return Run{}, err
	}
	return c.take(min(n, c.left)), nil
}

// EachOfRow moves over the next row, and calls f as Each does.
func (c *Cursor) EachOfRow(f func(entry int, values *Values, i int)) error {
	if c.column.Repeats == 0 && c.left > 0 && c.defs == nil {
		// The usual case needs no run.
		c.left, c.next = c.left-1, c.next+1
		if c.indexed {
			f(0, &c.Dictionary, int(c.indexes[c.next-1]))
		} else {
			f(0, &c.values, c.next-1)
		}
		return nil
	}
	// A row's entries may go on in the next page.
	for done, n := 0, 1; done == 0 || c.column.Repeats > 0 && c.left == 0 && c.entries > 0; done, n = done+n, 0 {
		if err := c.fill(); err != nil {
			return err
		}
		if c.column.Repeats > 0 {
			for n < c.left && c.reps[n] != 0 {
				n++
			}
			c.reps = c.reps[n:]
		}
		run := c.take(n)
		c.each(&run, done, f)
	}
	return nil
}

func (c *Cursor) take(n int) Run {
	run := Run{Len: n, Present: c.column.maxDef, Values: &c.values}
	values := n
	if c.defs != nil {
		run.Levels, c.defs = c.defs[:n], c.defs[n:]
		values = bytes.Count(run.Levels, []byte{run.Present})
	}
	if c.indexed {
		run.Indexes = c.indexes[c.next : c.next+values]
	}
	run.First, run.Last = c.next, c.next+values
	c.left, c.next = c.left-n, run.Last
	return run
}

func (c *Cursor) fill() error {
	for c.left == 0 {
		c.unreachable = false
		err := c.readPage()
		if c.unreachable {
			return err
		} else if err != nil {
			return c.fault(err)
		}
	}
	return nil
}

func (c *Cursor) readPage() (err error) {
	defer recovered(&err)
	scratch := borrow()
	defer scratch.giveBack()
	h, body, err := c.readRaw(scratch)
	if err != nil {
		return err
	}
	size := int(h.UncompressedPageSize)
	switch {
	case h.Type == format.DictionaryPage && h.DictionaryPageHeader.Valid:
		if c.Dictionary.Len() > 0 {
			return errors.New("it has two dictionaries")
		}
		if c.dictionaryPage, err = scratch.decompress(c.codec, c.dictionaryPage, body, size); err != nil {
			return err
		}
		return c.Dictionary.decode(c.column, format.Plain, c.dictionaryPage, int(h.DictionaryPageHeader.V.NumValues))
	case h.Type == format.DataPage && h.DataPageHeader.Valid:
		if c.page, err = scratch.decompress(c.codec, c.page, body, size); err != nil {
			return err
		}
		var reps, defs []byte
		rest := c.page
		if c.column.Repeats > 0 {
			reps, rest = cutPrefixed(rest)
		}
		if c.column.maxDef > 0 {
			defs, rest = cutPrefixed(rest)
		}
		return c.decode(int(h.DataPageHeader.V.NumValues), h.DataPageHeader.V.Encoding, reps, defs, rest)
	case h.Type == format.DataPageV2 && h.DataPageHeaderV2.Valid:
		v2, codec := &h.DataPageHeaderV2.V, c.codec
		if v2.IsCompressed.Valid && !v2.IsCompressed.V {
			codec = format.Uncompressed
		}
		reps, levels := int(v2.RepetitionLevelsByteLength), int(v2.RepetitionLevelsByteLength)+int(v2.DefinitionLevelsByteLength)
		if c.page, err = scratch.decompress(codec, c.page, body[levels:], size-levels); err != nil {
			return err
		}
		return c.decode(int(v2.NumValues), v2.Encoding, body[:reps], body[reps:levels], c.page)
	}
	return errors.New("a page is of no known type")
}

// cutPrefixed splits off bytes that follow their own length.
func cutPrefixed(data []byte) (first, rest []byte) {
	end := 4 + int(binary.LittleEndian.Uint32(data))
	return data[4:end], data[end:]
}

// readRaw reads the next page's header and its compressed bytes.
func (c *Cursor) readRaw(s *scratch) (h format.PageHeader, body []byte, err error) {
	if c.at >= c.end {
		return h, nil, errors.New("it ends before the last row")
	}
	// A header is small unless its statistics hold long strings.
	for _, guess := range [...]int64{512, 16 << 20} {
		var head []byte
		if head, err = c.read(s, min(guess, c.end-c.at)); err != nil {
			return h, nil, err
		}
		var n int
		h = format.PageHeader{}
		n, err = unmarshal(head, &h)
		if err == nil {
			c.at += int64(n)
			break
		}
	}
	size, expanded := int64(h.CompressedPageSize), int64(h.UncompressedPageSize)
	switch {
	case err != nil:
		return h, nil, fmt.Errorf("page header: %w", err)
	case min(size, expanded) < 0 || size > min(c.end-c.at, maxPageBytes) || expanded > c.mostBytes:
		return h, nil, fmt.Errorf("a page claims %d bytes, %d compressed; the most is the column's size, or %d MiB", expanded, size, maxPageBytes>>20)
	}
	if body, err = c.read(s, size); err != nil {
		return h, nil, err
	}
	c.at += int64(len(body))
	if h.CRC != 0 && uint32(h.CRC) != crc32.ChecksumIEEE(body) {
		return h, nil, errors.New("a page fails its checksum")
	}
	return h, body, nil
}

func (c *Cursor) read(s *scratch, n int64) ([]byte, error) {
	s.raw = buffer.Resize(s.raw, int(n))
	if got, err := c.data.ReadAt(s.raw, c.at); got < len(s.raw) {
		c.unreachable = !errors.Is(err, io.EOF)
		return nil, err
	}
	return s.raw[:n:n], nil
}

func (c *Cursor) decode(n int, encoding format.Encoding, reps, defs, data []byte) (err error) {
	if n < 0 || int64(n) > min(c.entries, maxPageValues) {
		return fmt.Errorf("a page claims %d values", n)
	}
	c.defs = nil
	values := n
	if c.column.Repeats > 0 {
		if c.repBuffer, err = decodeLevels(c.repBuffer, reps, uint8(c.column.Repeats), n); err != nil {
			return err
		}
		c.reps = c.repBuffer
	}
	if c.column.maxDef > 0 {
		if c.defBuffer, err = decodeLevels(c.defBuffer, defs, c.column.maxDef, n); err != nil {
			return err
		}
		values = bytes.Count(c.defBuffer, []byte{c.column.maxDef})
		if values < n {
			c.defs = c.defBuffer
		}
	}
	c.indexed = values > 0 && (encoding == format.RLEDictionary || encoding == format.PlainDictionary) //nolint:staticcheck // older writers use it
	if c.indexed {
		c.indexBuffer, err = decodeIndexes(c.indexBuffer, data, c.Dictionary.Len(), values)
		c.indexes = c.indexBuffer
	} else {
		err = c.values.decode(c.column, encoding, data, values)
	}
	if err == nil {
		c.left, c.next, c.entries = n, 0, c.entries-int64(n)
	}
	return err
}

// Each calls f with each of the run's values, and the entry that it belongs to.
func (c *Cursor) Each(run *Run, f func(entry int, values *Values, i int)) { c.each(run, 0, f) }

func (c *Cursor) each(run *Run, first int, f func(entry int, values *Values, i int)) {
	next := 0
	for entry := range run.Len {
		switch {
		case run.Levels != nil && run.Levels[entry] != run.Present:
			continue
		case run.Indexes != nil:
			f(first+entry, &c.Dictionary, int(run.Indexes[next]))
		default:
			f(first+entry, run.Values, run.First+next)
		}
		next++
	}
}

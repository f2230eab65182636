package table

import (
	"math/bits"
	"slices"

	"github.com/ratelog/ratelog/internal/buffer"
	"github.com/ratelog/ratelog/internal/spool"
)

// A run is some rows of one source in order of time, stored as one block: a packed
// column for each of its fields, then the text of each of its texts.
type run struct {
	block       spool.Block
	rows        int
	first, last int64
	source      SourceID
	// fields are those with a value in any row, and texts those whose text is kept too.
	fields, texts fieldSet
}

type fieldSet uint64

func (s fieldSet) has(f Field) bool { return s>>f&1 != 0 }

// pack returns the batch's rows as runs, whose blocks are slices of one.
func (b *Batch) pack(rows []int32) []run {
	times, sources := b.Column(Time), b.Column(Source)
	var runs []run
	var ends []int
	b.packed = b.packed[:0]
	for len(rows) > 0 {
		source := sources[rows[0]]
		n, _ := slices.BinarySearchFunc(rows, source+1, func(row int32, next int64) int { return int(sources[row] - next) })
		r := run{rows: n, first: times[rows[0]], last: times[rows[n-1]], source: SourceID(source)}
		b.packRun(&r, rows[:n])
		runs, ends, rows = append(runs, r), append(ends, len(b.packed)), rows[n:]
	}
	block, start := b.table.spool.Put(b.packed), 0
	for i, end := range ends {
		runs[i].block, start = block.Slice(start, end), end
	}
	return runs
}

func (b *Batch) packRun(r *run, rows []int32) {
	b.gathered = buffer.Resize(b.gathered, len(rows))
	for f := range Field(NumFields) {
		if !b.Has(f) {
			continue
		}
		if varying := gather(b.gathered, b.Column(f), rows); varying != 0 || b.gathered[0] != 0 {
			r.fields |= 1 << f
			b.packed = appendPacked(b.packed, b.gathered, varying)
		}
	}
	for f := firstID; f <= lastID && b.table.keepText; f++ {
		if !r.fields.has(f) {
			continue
		}
		// Text is a packed column of where each row's ends, and then the bytes.
		r.texts |= 1 << f
		texts, end := &b.texts[f-firstID], int64(0)
		for i, row := range rows {
			end += int64(len(texts.get(int(row))))
			b.gathered[i] = end
		}
		b.packed = appendPacked(b.packed, b.gathered, end)
		for _, row := range rows {
			b.packed = append(b.packed, texts.get(int(row))...)
		}
	}
	b.packed = append(b.packed, make([]byte, padding)...)
}

// A cursor is a run that is being read.
type cursor struct {
	*run
	// columns holds the run's packed columns, in order of field.
	columns []packed
	texts   [numIDs]packed
	// The rows from start up to end are in the chunk at hand, and the later ones are still to come.
	start, end int
	scratch    []byte
}

// load points the cursor at the start of a run. It reports false if the run cannot be read.
func (c *cursor) load(r *run, from *spool.Spool) bool {
	data := from.Get(r.block, &c.scratch)
	if data == nil {
		return false
	}
	c.run, c.columns, c.start, c.end = r, c.columns[:0], 0, 0
	for range r.fields.count() {
		var column packed
		column, data = cutPacked(data, r.rows)
		c.columns = append(c.columns, column)
	}
	for f := firstID; f <= lastID; f++ {
		if r.texts.has(f) {
			ends := &c.texts[f-firstID]
			*ends, data = cutPacked(data, r.rows)
			data = data[ends.cell(r.rows-1):]
		}
	}
	return true
}

// column returns a field that the run has.
func (c *cursor) column(f Field) *packed { return &c.columns[(c.fields & (1<<f - 1)).count()] }

func (c *cursor) time(row int) int64 { return c.column(Time).cell(row) }

func (c *cursor) text(f Field, row int) []byte {
	if !c.run.texts.has(f) {
		return nil
	}
	ends, start := &c.texts[f-firstID], int64(0)
	if row > 0 {
		start = ends.cell(row - 1)
	}
	return ends.cells[c.rows*ends.width:][start:ends.cell(row)]
}

func (s fieldSet) count() int { return bits.OnesCount64(uint64(s)) }

package table

import (
	"math"
	"slices"
	"sort"
	"time"

	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/buffer"
)

// A Chunk is consecutive rows of a selection, by column. A column is unpacked
// only when it is asked for. A chunk belongs to one goroutine.
type Chunk struct {
	// Repeats is how many repeated records were dropped from it.
	Repeats int

	table *Table
	// The rows are those that the pieces have at hand, end to end: stored of them.
	pieces []*cursor
	stored int
	// order gives each row's place among those, and moved lists the rows whose place differs.
	order, moved []int32

	// fields are those that any piece has, and unpacked and texted those that are ready.
	fields, unpacked, texted fieldSet
	columns                  [NumFields][]int64
	texts                    [numIDs][][]byte

	zeros, spare []int64
	spareTexts   [][]byte
	sorter       sorter
	ties         ties
}

// Len returns the number of rows.
func (c *Chunk) Len() int { return len(c.order) }

// Has reports false only if no row has a value for the field.
func (c *Chunk) Has(f Field) bool { return c.fields.has(f) }

// Column returns a field's cells, one for each row. They must not be changed.
func (c *Chunk) Column(f Field) []int64 {
	if !c.fields.has(f) {
		return c.zeros[:c.Len()]
	}
	if !c.unpacked.has(f) {
		c.unpack(f)
	}
	return c.columns[f][:c.Len()]
}

func (c *Chunk) unpack(f Field) {
	column := buffer.Resize(c.columns[f], c.stored)
	c.columns[f], c.unpacked = column, c.unpacked|1<<f
	for _, piece := range c.pieces {
		n := piece.end - piece.start
		if piece.fields.has(f) {
			piece.column(f).unpack(column[:n], piece.start)
		} else {
			clear(column[:n])
		}
		column = column[n:]
	}
	c.spare = arrange(c, c.columns[f], c.spare)
}

// arrange puts a column that is as stored in the order of the chunk's rows.
func arrange[T any](c *Chunk, column, spare []T) []T {
	spare = buffer.Resize(spare, len(c.moved))
	for i, row := range c.moved {
		spare[i] = column[c.order[row]]
	}
	for i, row := range c.moved {
		column[row] = spare[i]
	}
	return spare
}

// Texts returns an identifier's text for each row, if the table keeps text. It must not be changed.
func (c *Chunk) Texts(f Field) [][]byte {
	texts := &c.texts[f-firstID]
	if !c.texted.has(f) {
		*texts, c.texted = (*texts)[:0], c.texted|1<<f
		for _, piece := range c.pieces {
			for row := piece.start; row < piece.end; row++ {
				*texts = append(*texts, piece.text(f, row))
			}
		}
		c.spareTexts = arrange(c, *texts, c.spareTexts)
	}
	return (*texts)[:c.Len()]
}

// reset makes the chunk the rows that those cursors have at hand.
func (c *Chunk) reset(t *Table, open []*cursor) {
	c.table, c.pieces, c.stored, c.Repeats = t, c.pieces[:0], 0, 0
	c.fields, c.unpacked, c.texted = 0, 0, 0
	for _, piece := range open {
		if piece.end > piece.start {
			c.pieces, c.stored, c.fields = append(c.pieces, piece), c.stored+piece.end-piece.start, c.fields|piece.fields
		}
	}
	c.order, c.moved, c.zeros = buffer.Resize(c.order, c.stored), c.moved[:0], buffer.Resize(c.zeros, c.stored)
	for i := range c.order {
		c.order[i] = int32(i)
	}
	c.sortOverlaps()
}

// sortOverlaps sorts the stretches in which the pieces overlap in time. In a log
// that is nearly in order, those are only the pieces' edges.
func (c *Chunk) sortOverlaps() {
	times := c.Column(Time)
	sortStretch := func(from, to int) {
		for i, row := range c.sorter.sort(times[from:to], nil) {
			c.order[from+i] = int32(from) + row
		}
		c.noteMoves(from, to)
	}
	// earliest[i] is the earliest time in the pieces from i on.
	earliest := buffer.Resize(c.spare, len(c.pieces)+1)
	earliest[len(c.pieces)] = math.MaxInt64
	for i, piece := range slices.Backward(c.pieces) {
		earliest[i] = min(earliest[i+1], piece.time(piece.start))
	}
	unsorted, start, latest := 0, 0, int64(math.MinInt64)
	for i, piece := range c.pieces {
		own := times[start:][:piece.end-piece.start]
		// The rows that follow all earlier pieces and precede all later ones are in place.
		from, _ := slices.BinarySearch(own, latest)
		to := sort.Search(len(own), func(row int) bool { return own[row] > earliest[i+1] })
		if from < to {
			sortStretch(unsorted, start+from)
			unsorted = start + to
		}
		start, latest = start+len(own), max(latest, own[len(own)-1])
	}
	sortStretch(unsorted, c.stored)
	c.spare = arrange(c, times, earliest)
}

func (c *Chunk) noteMoves(from, to int) {
	for row := from; row < to; row++ {
		if c.order[row] != int32(row) {
			c.moved = append(c.moved, int32(row))
		}
	}
}

// Attempt returns a row as a record. Its identifiers are set only if the table keeps text.
func (c *Chunk) Attempt(row int) record.Attempt {
	cell := func(f Field) int64 { return c.Column(f)[row] }
	a := record.Attempt{
		Start:         TimeOf(cell(Time)).UTC(),
		Duration:      time.Duration(Count(cell(DurationUS)).Or(0)) * time.Microsecond,
		Queued:        time.Duration(Count(cell(QueuedUS)).Or(0)) * time.Microsecond,
		Source:        c.table.Source(SourceID(cell(Source))),
		Labels:        c.table.Labels(LabelsID(cell(Labels))),
		RetriesHidden: cell(RetriesHidden) != 0,
		Status:        int(cell(Status)),
		Outcome:       record.Outcome(cell(Outcome)),
		Exhausted:     record.Budget(cell(Exhausted)),
		Weight:        float64(math.Float32frombits(uint32(cell(Weight)))),
	}
	for i, count := range counts(&a) {
		*count = Count(cell(Retries + Field(i)))
	}
	for i, text := range identifiers(&a) {
		*text = string(c.Texts(firstID + Field(i))[row])
	}
	return a
}

package table

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/ratelog/ratelog/internal/spool"
)

// padding follows packed rows, so that any cell can be loaded as eight bytes.
const padding = 8

// A layout says where a batch's rows keep each field. A cell is stored as its
// distance from the column's base, in as few bits as the greatest needs.
type layout struct {
	cells [NumFields]cell
	texts [numIDs]uint16 // offset of a length byte and the text; 0 if not kept
	// A row is stride bytes, of which the cells take the first cellBytes.
	stride, cellBytes int
	order             uint64
	block             spool.Block
}

type cell struct {
	base   int64
	mask   uint64
	offset uint16
	shift  uint8
}

// A run is the rows of one batch from one source, in order of time.
type run struct {
	layout      *layout
	first       int64 // the first row's time
	start, rows int32
}

func (b *Batch) store() error {
	times, sources := b.Column(Time), b.Column(Source)
	keys := b.sorter.sort(times, sources)
	if len(keys) == 0 {
		return nil
	}
	b.logNames()
	positions := b.Column(position)
	for row := range positions {
		positions[row] = int64(row)
	}
	l := b.plan()
	t := b.table
	var err error
	if l.block, err = t.spool.Put(b.pack(l, keys)); err != nil {
		return err
	}
	names, err := t.spool.Put(b.names.entries)
	if err != nil {
		return err
	}
	b.names.entries = b.names.entries[:0]

	t.mu.Lock()
	defer t.mu.Unlock()
	t.names = append(t.names, names)
	t.rows += int64(len(keys))
	b.lastRuns = 0
	for start, end := 0, 0; start < len(keys); start = end {
		source, first := sources[keys[start].row()], times[keys[start].row()]
		for end < len(keys) && sources[keys[end].row()] == source {
			end++
		}
		b.lastRuns++
		t.runs[SourceID(source)] = append(t.runs[SourceID(source)], run{l, first, int32(start), int32(end - start)})
		t.first, t.last = min(t.first, first), max(t.last, times[keys[end-1].row()])
	}
	return nil
}

// extent returns a base for a column's cells, and a number with as many bits as
// the greatest distance from it.
func extent(f Field, column []int64) (base int64, span uint64) {
	if f == Time {
		least, most := slices.Min(column), slices.Max(column)
		return least, uint64(most - least)
	}
	// Other cells are small or random. Bits that they all share go into the base.
	first, differ := column[0], int64(0)
	for ; len(column) >= 4; column = column[4:] {
		differ |= (column[0] ^ first) | (column[1] ^ first) | (column[2] ^ first) | (column[3] ^ first)
	}
	for _, v := range column {
		differ |= v ^ first
	}
	return first &^ (1<<bits.Len64(uint64(differ)) - 1), uint64(differ)
}

func (b *Batch) plan() *layout {
	l, used := &layout{order: b.Order}, 0
	for f := range b.columns {
		if len(b.columns[f]) == 0 {
			continue
		}
		column := b.Column(Field(f))
		base, span := extent(Field(f), column)
		width := bits.Len64(span)
		if used%8+width > 64 {
			used = (used + 7) / 8 * 8 // a cell is read with one load, from a whole byte
		}
		if l.cells[f].base = base; width > 0 {
			l.cells[f] = cell{base, 1<<width - 1, uint16(used / 8), uint8(used % 8)}
			used += width
		}
	}
	l.cellBytes = (used + 7) / 8
	l.stride = max(l.cellBytes, 1)
	for i := range b.texts {
		if !b.table.keepText || len(b.texts[i].spans) == 0 {
			continue
		}
		longest := uint32(0)
		for _, s := range b.texts[i].spans {
			longest = max(longest, s.end-s.start)
		}
		l.texts[i] = uint16(l.stride)
		l.stride += 1 + int(longest)
	}
	return l
}

// pack returns the rows in the order of their keys.
func (b *Batch) pack(l *layout, keys []sortKey) []byte {
	size := len(keys)*l.stride + padding
	b.packed = slices.Grow(b.packed[:0], size)[:size]
	// Cells are joined into words a column at a time, in loops that read in order,
	// so that only the words have to be gathered.
	words := (l.cellBytes + 7) / 8
	b.words = slices.Grow(b.words[:0], (words+1)*b.rows)[:(words+1)*b.rows]
	clear(b.words)
	for f, c := range l.cells {
		if c.mask == 0 {
			continue
		}
		column, base, shift := b.columns[f][:b.rows], c.base, uint(c.offset%8*8)+uint(c.shift)
		word := b.words[int(c.offset/8)*b.rows:][:len(column)]
		if c.mask<<shift>>shift == c.mask {
			for i, v := range column {
				word[i] |= uint64(v-base) << (shift % 64)
			}
			continue
		}
		next := b.words[int(c.offset/8+1)*b.rows:][:len(column)]
		for i, v := range column {
			word[i] |= uint64(v-base) << (shift % 64)
			next[i] = uint64(v-base) >> ((64 - shift) % 64)
		}
	}
	// A row's last word spills into the next row, whose first word is written after it.
	for w := words - 1; w >= 0; w-- {
		word, out, at, stride := b.words[w*b.rows:][:b.rows], b.packed, 8*w, l.stride
		for _, key := range keys {
			binary.LittleEndian.PutUint64(out[at:at+8], word[key.row()])
			at += stride
		}
	}
	for i, offset := range l.texts {
		for at, key := range keys {
			if offset == 0 {
				break
			}
			out := b.packed[at*l.stride+int(offset):]
			out[0] = byte(copy(out[1:], b.texts[i].get(key.row())))
		}
	}
	return b.packed
}

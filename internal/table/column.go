package table

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// A packed column is the high bytes that all of its cells share, as a base, and the
// low bytes of each. A column with one value therefore has no cells.
type packed struct {
	base  int64
	width int
	cells []byte
}

const (
	// headerBytes hold a packed column's width and base.
	headerBytes = 1 + 8
	// padding follows the last column, so that any cell can be loaded as eight bytes.
	padding = 8
)

var le = binary.LittleEndian

// gather copies those rows of a column to out, and returns the bits in which they differ.
func gather(out, column []int64, rows []int32) (varying int64) {
	first, out := column[rows[0]], out[:len(rows)]
	for i, row := range rows {
		cell := column[row]
		out[i], varying = cell, varying|(cell^first)
	}
	return varying
}

// appendPacked appends cells that differ in no higher bit than those as a packed column.
func appendPacked(to []byte, cells []int64, varying int64) []byte {
	p := packed{width: (bits.Len64(uint64(varying)) + 7) / 8}
	to = le.AppendUint64(append(to, byte(p.width)), uint64(cells[0])&^p.mask())
	if p.width == 0 {
		return to
	}
	at, end := len(to), len(to)+len(cells)*p.width
	to = slices.Grow(to, end+padding-at)[:end+padding]
	for _, cell := range cells {
		le.PutUint64(to[at:at+8], uint64(cell)) // the next cell overwrites the excess
		at += p.width
	}
	return to[:end]
}

// cutPacked splits off the packed column of that many rows at the start of data.
func cutPacked(data []byte, rows int) (p packed, rest []byte) {
	p = packed{base: int64(le.Uint64(data[1:])), width: int(data[0]), cells: data[headerBytes:]}
	return p, p.cells[rows*p.width:]
}

func (p *packed) mask() uint64 { return 1<<(8*p.width) - 1 }

func (p *packed) cell(row int) int64 {
	return p.base | int64(le.Uint64(p.cells[row*p.width:])&p.mask())
}

// unpack fills out with the cells from that row on.
func (p *packed) unpack(out []int64, from int) {
	base, width, mask := p.base, p.width, p.mask()
	if width == 0 {
		fill(out, base)
		return
	}
	cells := p.cells[from*width:]
	// Most columns are narrow enough for one load to give four cells.
	for shift := uint(8*width) % 64; width <= 2 && len(out) >= 4; out, cells = out[4:], cells[4*width:] {
		a := le.Uint64(cells)
		b := a >> shift
		c := b >> shift
		out[0], out[1], out[2], out[3] = base|int64(a&mask), base|int64(b&mask), base|int64(c&mask), base|int64(c>>shift&mask)
	}
	at := 0
	for i := range out {
		out[i] = base | int64(le.Uint64(cells[at:at+8])&mask)
		at += width
	}
}

// fill doubles what it has written, as copy is several times as fast as a loop.
func fill(out []int64, cell int64) {
	if len(out) > 0 {
		out[0] = cell
	}
	for done := 1; done < len(out); done *= 2 {
		copy(out[done:], out[:done])
	}
}

package table

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
)

// A packed column is a base, and each cell's distance from it in as few bytes as
// the greatest needs. A column with one value therefore has no cells.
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

// gather copies those rows of a column to out, and returns their least and greatest cell.
func gather(out, column []int64, rows []int32) (least, most int64) {
	least, most, out = math.MaxInt64, math.MinInt64, out[:len(rows)]
	for i, row := range rows {
		cell := column[row]
		out[i], least, most = cell, min(least, cell), max(most, cell)
	}
	return least, most
}

// appendPacked appends cells that lie between least and most as a packed column.
func appendPacked(to []byte, cells []int64, least, most int64) []byte {
	width := (bits.Len64(uint64(most-least)) + 7) / 8
	to = le.AppendUint64(append(to, byte(width)), uint64(least))
	if width == 0 {
		return to
	}
	at, end := len(to), len(to)+len(cells)*width
	to = slices.Grow(to, end+padding-at)[:end+padding]
	for _, cell := range cells {
		le.PutUint64(to[at:at+8], uint64(cell-least)) // the next cell overwrites the excess
		at += width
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
	return p.base + int64(le.Uint64(p.cells[row*p.width:])&p.mask())
}

// unpack fills out with the cells from that row on.
func (p *packed) unpack(out []int64, from int) {
	base, width, mask := p.base, p.width, p.mask()
	switch cells := p.cells[from*width:]; width {
	case 0:
		fill(out, base)
	case 1:
		for i, cell := range cells[:len(out)] {
			out[i] = base + int64(cell)
		}
	default:
		at := 0
		for i := range out {
			out[i] = base + int64(le.Uint64(cells[at:at+8])&mask)
			at += width
		}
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

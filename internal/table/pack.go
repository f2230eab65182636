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
// distance from the column's least, in as few bytes as the greatest needs.
type layout struct {
	cells  [NumFields]cell
	texts  [numIDs]uint16 // offset of a length byte and the text; 0 if not kept
	stride int
	order  uint64
	block  spool.Block
}

type cell struct {
	base   int64
	mask   uint64
	offset uint16
}

// A run is the rows of one batch from one source, in order of time.
type run struct {
	layout      *layout
	first       int64 // the first row's time
	start, rows int32
}

// A packer holds the buffers that packing a batch needs.
type packer struct {
	keys, spare []sortKey
	bytes       []byte
}

type sortKey struct {
	time   int64
	source SourceID
	row    int32
}

func (b *Batch) store() error {
	keys := b.packer.sort(b.Column(Time), b.Column(Source))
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
	for start, end := 0, 0; start < len(keys); start = end {
		source := keys[start].source
		for end < len(keys) && keys[end].source == source {
			end++
		}
		t.runs[source] = append(t.runs[source], run{l, keys[start].time, int32(start), int32(end - start)})
		t.first, t.last = min(t.first, keys[start].time), max(t.last, keys[end-1].time)
	}
	return nil
}

func (b *Batch) plan() *layout {
	l := &layout{order: b.Order}
	for f := range b.columns {
		if len(b.columns[f]) == 0 {
			continue
		}
		column := b.Column(Field(f))
		least, most := column[0], column[0]
		for _, v := range column {
			least, most = min(least, v), max(most, v)
		}
		width := (bits.Len64(uint64(most-least)) + 7) / 8
		l.cells[f] = cell{base: least, mask: 1<<(8*width) - 1}
		if width > 0 {
			l.cells[f].offset = uint16(l.stride)
			l.stride += width
		}
	}
	l.stride = max(l.stride, 1)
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

func (b *Batch) pack(l *layout, keys []sortKey) []byte {
	type stored struct {
		column []int64
		base   int64
		offset int
	}
	fields := make([]stored, 0, NumFields)
	for f, c := range l.cells {
		if c.mask != 0 {
			fields = append(fields, stored{b.columns[f], c.base, int(c.offset)})
		}
	}
	size := len(keys)*l.stride + padding
	b.packer.bytes = slices.Grow(b.packer.bytes[:0], size)[:size]
	out := b.packer.bytes
	for _, key := range keys {
		// Each store spills into the next cell, which is written after it.
		for i := range fields {
			f := &fields[i]
			binary.LittleEndian.PutUint64(out[f.offset:f.offset+8], uint64(f.column[key.row]-f.base))
		}
		if b.table.keepText {
			for i, offset := range l.texts {
				if offset != 0 {
					out[offset] = byte(copy(out[offset+1:], b.texts[i].get(int(key.row))))
				}
			}
		}
		out = out[l.stride:]
	}
	return b.packer.bytes
}

// sort returns the rows that have a time, by source and then time. Rows of one
// instant keep their order.
func (p *packer) sort(times, sources []int64) []sortKey {
	p.keys = p.keys[:0]
	ordered := true
	for row, at := range times {
		if at != 0 {
			ordered = ordered && (len(p.keys) == 0 || at >= p.keys[len(p.keys)-1].time)
			p.keys = append(p.keys, sortKey{at, SourceID(sources[row]), int32(row)})
		}
	}
	if !ordered {
		p.radix(func(k sortKey) int64 { return k.time })
	}
	p.radix(func(k sortKey) int64 { return int64(k.source) })
	return p.keys
}

// radix sorts the keys stably. It is four times as fast as slices.SortFunc on a log.
func (p *packer) radix(of func(sortKey) int64) {
	if len(p.keys) == 0 {
		return
	}
	const digit = 11
	least, most := of(p.keys[0]), of(p.keys[0])
	for _, k := range p.keys {
		least, most = min(least, of(k)), max(most, of(k))
	}
	p.spare = slices.Grow(p.spare[:0], len(p.keys))[:len(p.keys)]
	for shift := 0; shift < bits.Len64(uint64(most-least)); shift += digit {
		var starts [1 << digit]int32
		for _, k := range p.keys {
			starts[uint64(of(k)-least)>>shift%(1<<digit)]++
		}
		sum := int32(0)
		for i, n := range starts {
			starts[i], sum = sum, sum+n
		}
		for _, k := range p.keys {
			at := &starts[uint64(of(k)-least)>>shift%(1<<digit)]
			p.spare[*at] = k
			*at++
		}
		p.keys, p.spare = p.spare, p.keys
	}
}

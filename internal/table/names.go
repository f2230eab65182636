package table

import (
	"github.com/ratelog/ratelog/instrument/record"
)

// A table keeps the text of conversations, and of refused attempts' request ids,
// since a report names a few. Each batch stores a block of names, each after a
// length byte. A row's cell holds the block's number from 1, then the offset in it.
const offsetBits = 26 // room for two names of maxText in each of maxBatchRows

// A nameLog gathers a batch's names.
type nameLog struct {
	text []byte
	// rows remembers, by id, a row whose conversation is likely to be in text already.
	rows [1 << 12]uint16
}

// add returns the offset of a name, plus one.
func (l *nameLog) add(name []byte) int64 {
	if len(name) > maxText {
		name = appendText(nil, name)
	}
	at := len(l.text)
	l.text = append(append(l.text, byte(len(name))), name...)
	return int64(at) + 1
}

// place returns the offset, plus one, of the conversation in a row of ids. places holds those of the earlier rows.
func (l *nameLog) place(ids, places []int64, row int, name []byte) int64 {
	earlier := &l.rows[uint64(ids[row]>>1)%uint64(len(l.rows))]
	if other := int(*earlier); other < row && ids[other] == ids[row] {
		return places[other]
	}
	*earlier = uint16(row)
	return l.add(name)
}

// storeNames adds the request ids, now that each row's outcome is known, and stores the block.
func (b *Batch) storeNames() {
	requests := &b.texts[Request-firstID]
	for row := range requests.spans {
		if record.Outcome(b.Column(Outcome)[row]).Refused() {
			b.Column(requestName)[row] = b.names.add(requests.get(row))
		}
	}
	if len(b.names.text) == 0 {
		return
	}
	t, block := b.table, b.table.nameSpool.Put(b.names.text)
	t.mu.Lock()
	t.names = append(t.names, block)
	number := int64(len(t.names))
	t.mu.Unlock()
	for _, f := range [...]Field{conversationName, requestName} {
		if b.Has(f) {
			places := b.Column(f)
			for row := range places {
				places[row] += number << offsetBits
			}
		}
	}
}

// Name returns the text of a Conversation, or of a refused attempt's Request id, or
// nothing if no row has it from that time on. It is quickest if one has it soon after.
func (s *Selection) Name(f Field, id ID, from int64) string {
	placeField := conversationName
	if f == Request {
		placeField = requestName
	}
	c := cursors.Get().(*cursor)
	defer cursors.Put(c)
	for _, r := range s.runs {
		if r.last < from || !r.fields.has(f) || !r.fields.has(placeField) || !c.load(r, s.table.spool) {
			continue
		}
		ids, places := c.column(f), c.column(placeField)
		for row := c.seek(from); row < r.rows; row++ {
			place := places.cell(row)
			if offset := int(place % (1 << offsetBits)); ids.cell(row) == int64(id) && offset > 0 {
				block := s.table.names[place>>offsetBits-1]
				name := s.table.nameSpool.Get(block.Slice(offset-1, min(offset+maxText, block.Len())), new([]byte))
				if name == nil {
					return ""
				}
				return Printable(string(name[1:][:name[0]]))
			}
		}
	}
	return ""
}

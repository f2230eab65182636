package table

import (
	"encoding/binary"

	"github.com/ratelog/ratelog/instrument/record"
)

// A nameLog collects identifiers' text for Names, as entries of an 8-byte ID, a
// length byte and the text.
type nameLog struct {
	entries []byte
	// recent remembers most of the IDs already logged. A miss only logs one twice.
	recent *[1 << 14]ID
}

func (l *nameLog) add(id ID, text []byte) {
	if l.recent == nil {
		l.recent = new([1 << 14]ID)
	}
	slot := &l.recent[uint64(id>>1)%uint64(len(l.recent))]
	if *slot == id || len(text) == 0 {
		return
	}
	*slot = id
	if len(text) > maxText {
		text = appendText(nil, text)
	}
	l.entries = append(append(binary.LittleEndian.AppendUint64(l.entries, uint64(id)), byte(len(text))), text...)
}

// logNames adds to the log what SetID could not: only now is each row's outcome known.
func (b *Batch) logNames() {
	for row := range b.texts[Conversation-firstID].spans {
		b.names.add(ID(b.columns[Conversation][row]), b.texts[Conversation-firstID].get(row))
	}
	for row := range b.texts[Request-firstID].spans {
		if record.Outcome(b.Column(Outcome)[row]).Refused() {
			b.names.add(ID(b.columns[Request][row]), b.texts[Request-firstID].get(row))
		}
	}
}

// Names returns the text of those IDs that are a conversation, or the request id
// of a refused attempt. Each call reads every name, so ask for all at once.
func (t *Table) Names(ids []ID) (map[ID]string, error) {
	names := make(map[ID]string, len(ids))
	var maybe [1 << 12]bool
	for _, id := range ids {
		names[id], maybe[int(id>>1)%len(maybe)] = "", true
	}
	if len(ids) == 0 {
		return names, nil
	}
	var scratch []byte
	for _, block := range t.names {
		data, err := t.spool.Get(block, &scratch)
		if err != nil {
			return nil, err
		}
		for len(data) > 0 {
			id, end := ID(binary.LittleEndian.Uint64(data)), 9+int(data[8])
			if maybe[int(id>>1)%len(maybe)] {
				if name, wanted := names[id]; wanted && name == "" {
					names[id] = Printable(string(data[9:end]))
				}
			}
			data = data[end:]
		}
	}
	return names, nil
}

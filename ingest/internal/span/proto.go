package span

import (
	"errors"
	"math"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/ratelog/ratelog/ingest/internal/scalar"
)

var errProto = errors.New("not a valid OTLP protobuf message")

// A wire walks the fields of a protobuf message.
type wire struct {
	rest []byte
	bad  *bool // shared by a message and all those inside it

	// The current field.
	number protowire.Number
	typ    protowire.Type
	bytes  []byte
	value  uint64
}

// next moves to the next field. It returns false at the end, or at damage.
func (w *wire) next() bool {
	if len(w.rest) == 0 || *w.bad {
		return false
	}
	var n, m int
	w.bytes, w.value = nil, 0
	w.number, w.typ, n = protowire.ConsumeTag(w.rest)
	if n > 0 {
		switch w.typ {
		case protowire.BytesType:
			w.bytes, m = protowire.ConsumeBytes(w.rest[n:])
		case protowire.VarintType:
			w.value, m = protowire.ConsumeVarint(w.rest[n:])
		case protowire.Fixed64Type:
			w.value, m = protowire.ConsumeFixed64(w.rest[n:])
		case protowire.Fixed32Type:
			_, m = protowire.ConsumeFixed32(w.rest[n:])
		}
	}
	if m <= 0 {
		*w.bad = true
		return false
	}
	w.rest = w.rest[n+m:]
	return true
}

// inside returns a walker of the current field's message.
func (w *wire) inside() wire { return wire{rest: w.bytes, bad: w.bad} }

func (w *wire) instant() int64 {
	if at := int64(w.value); scalar.Believable(at) {
		return at
	}
	return 0
}

// Proto decodes an OTLP export request of traces or of logs. The two have the
// same envelope; field numbers are those of opentelemetry-proto.
func (d *Decoder) Proto(message []byte) error {
	bad := false
	for request := (wire{rest: message, bad: &bad}); request.next(); {
		if request.number != 1 || request.typ != protowire.BytesType {
			bad = true
			break
		}
		d.resource = nil
		for group := request.inside(); group.next(); {
			if group.number == 1 {
				holder := d.begin()
				d.protoAttributes(&holder, group.inside(), 1)
				d.resource = d.attrs[holder.firstAttr:]
			}
		}
		for group := request.inside(); group.next(); {
			if group.number == 2 || group.number == 1000 {
				d.protoScope(group.inside())
			}
		}
	}
	if bad {
		return d.finish(errProto)
	}
	return d.finish(nil)
}

func (d *Decoder) protoScope(w wire) {
	d.scope = nil
	for first := w; first.next(); {
		for scope := first.inside(); first.number == 1 && scope.next(); {
			if scope.number == 1 {
				d.scope = scope.bytes
			}
		}
	}
	for w.next() {
		if w.number != 2 {
			continue
		}
		s := d.begin()
		if isLogRecord(w.inside()) {
			d.protoLog(&s, w.inside())
		} else {
			d.protoSpan(&s, w.inside())
		}
		if !*w.bad {
			d.add(&s)
		}
	}
}

// isLogRecord tells the two apart by a field that both have, with different types.
func isLogRecord(w wire) bool {
	for w.next() {
		switch w.number {
		case 1, 11:
			return w.typ == protowire.Fixed64Type
		case 7:
			return w.typ != protowire.Fixed64Type
		}
	}
	return false
}

func (d *Decoder) protoSpan(s *Span, w wire) {
	for w.next() {
		switch w.number {
		case 1:
			s.TraceID = d.binaryID(w.bytes)
		case 2:
			s.ID = d.binaryID(w.bytes)
		case 3:
			s.TraceState = w.bytes
		case 4:
			s.ParentID = d.binaryID(w.bytes)
		case 5:
			s.Name = w.bytes
		case 6:
			s.Kind = kindOf([]byte{'0' + byte(min(w.value, 9))})
		case 7:
			s.Start = w.instant()
		case 8:
			s.End = w.instant()
		case 9:
			d.protoAttribute(s, w.inside())
		case 11:
			d.protoAttributes(s, w.inside(), 3)
		case 15:
			for status := w.inside(); status.next(); {
				if status.number == 2 {
					s.Message = status.bytes
				}
				s.Failed = s.Failed || status.number == 3 && status.value == 2
			}
		}
	}
}

func (d *Decoder) protoLog(s *Span, w wire) {
	s.Log = true
	for w.next() {
		switch w.number {
		case 1, 11:
			if at := w.instant(); at != 0 && (s.Start == 0 || at < s.Start) {
				s.Start = at
			}
		case 6:
			d.protoAttribute(s, w.inside())
		case 9:
			s.TraceID = d.binaryID(w.bytes)
		case 10:
			s.ParentID = d.binaryID(w.bytes)
		case 12:
			d.named(s, eventNameKey, w.bytes)
		}
	}
}

func (d *Decoder) protoAttributes(s *Span, w wire, number protowire.Number) {
	for w.next() {
		if w.number == number {
			d.protoAttribute(s, w.inside())
		}
	}
}

func (d *Decoder) protoAttribute(s *Span, w wire) {
	var name, value []byte
	for w.next() {
		switch w.number {
		case 1:
			name = w.bytes
		case 2:
			value = w.bytes
		}
	}
	if key := d.Keys(name); key != 0 {
		d.attr(s, key, name, d.protoValue(wire{rest: value, bad: w.bad}, false))
	}
}

func (d *Decoder) protoValue(w wire, inList bool) []byte {
	if !w.next() {
		return nil
	}
	switch w.number {
	case 1:
		return w.bytes
	case 2:
		return d.keep(strconv.AppendBool(d.arena, w.value != 0))
	case 3:
		return d.keep(strconv.AppendInt(d.arena, int64(w.value), 10))
	case 4:
		return d.keep(strconv.AppendFloat(d.arena, math.Float64frombits(w.value), 'g', -1, 64))
	case 5:
		if list := w.inside(); !inList && list.next() {
			return d.protoValue(list.inside(), true)
		}
	}
	return nil
}

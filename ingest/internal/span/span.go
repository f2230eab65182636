// Package span decodes the containers that traces are exported in. It yields
// spans with the attributes that its caller asks for, and knows nothing of LLMs.
package span

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"

	"github.com/ratelog/ratelog/ingest/internal/scalar"
	"github.com/ratelog/ratelog/ingest/internal/walk"
)

// A Kind is a span's part in a remote call.
type Kind uint8

// The kinds that matter here.
const (
	Unspecified Kind = iota
	Local            // internal, producer or consumer
	Server
	Client
)

// A Span is one span or log record. Its bytes are valid only while it is delivered.
type Span struct {
	// The ids are in lower-case hex wherever they stand for bytes.
	TraceID, ID, ParentID []byte
	TraceState            []byte
	Name, Scope           []byte
	// Start and End are Unix nanoseconds, or 0 if absent or not believable.
	Start, End int64
	Kind       Kind
	Failed     bool
	Message    []byte
	// Log marks a log record. Its ParentID is the span that it was written in.
	Log bool
	// Attrs are the span's own attributes and then its events'.
	Attrs []Attr
	// Resource are the attributes that the span shares with others.
	Resource []Attr

	duration              int64
	shared                bool
	hasScope, hasResource bool
	session               []byte
	process               []byte
	firstAttr             int
}

// A Key is the caller's number for an attribute's name. It is 0 for an unwanted one.
type Key uint16

// An Attr is an attribute. A number is in decimal, and a list is its first element.
type Attr struct {
	Key         Key
	Name, Value []byte
}

const (
	// batchSpans is how many spans a decoder gathers before it delivers them, at
	// the end of the group that they are in. At four times that it does not wait.
	batchSpans = 1 << 12
	// maxAttrs is the most wanted attributes that are kept of one span.
	maxAttrs = 512
	maxDepth = 32
)

var errDeep = errors.New("nested too deeply")

// A Decoder turns documents into spans. It delivers a document's spans only once
// the whole document has proved readable, unless there are thousands of them.
type Decoder struct {
	// Keys returns the key of an attribute's name.
	Keys func(name []byte) Key
	// Deliver receives each span.
	Deliver func(*Span)

	spans []Span
	// delivered counts the spans that have left spans.
	delivered int
	attrs     []Attr
	arena     []byte
	// The resource and the scope that the envelope has given so far.
	resource []Attr
	scope    []byte
	inner    walk.Cursor
}

// finish ends a document.
func (d *Decoder) finish(err error) error {
	if err == nil {
		d.deliver()
	}
	d.spans, d.attrs, d.arena, d.resource, d.scope = d.spans[:0], d.attrs[:0], d.arena[:0], nil, nil
	return err
}

func (d *Decoder) deliver() {
	for i := range d.spans {
		d.Deliver(&d.spans[i])
	}
	d.delivered += len(d.spans)
	d.spans = d.spans[:0]
}

// flush delivers the spans so far, in the middle of a document.
func (d *Decoder) flush() {
	d.deliver()
	// The envelope's resource still points into the old attributes and arena.
	d.attrs, d.arena = make([]Attr, 0, len(d.attrs)), make([]byte, 0, len(d.arena))
}

// mark returns a place among the spans, for since.
func (d *Decoder) mark() int { return d.delivered + len(d.spans) }

// since returns the undelivered spans that were added after a mark.
func (d *Decoder) since(mark int) []Span { return d.spans[max(mark-d.delivered, 0):] }

func (d *Decoder) begin() Span { return Span{firstAttr: len(d.attrs)} }

func (d *Decoder) add(s *Span) {
	if s.shared {
		*s = d.begin() // Zipkin's second half of a span that it already has
	}
	if s.End == 0 && s.Start != 0 && s.duration > 0 {
		s.End = s.Start + s.duration
	}
	if s.session != nil {
		d.named(s, sessionID, s.session)
	}
	s.Attrs = d.attrs[s.firstAttr:]
	if s.Resource == nil {
		s.Resource = d.resource
	}
	if !s.hasScope {
		s.Scope = d.scope
	}
	d.spans = append(d.spans, *s)
	if len(d.spans) >= 4*batchSpans {
		d.flush()
	}
}

// attr adds an attribute to the span, or to the resource, that is being read.
func (d *Decoder) attr(s *Span, key Key, name, value []byte) {
	if key != 0 && len(value) > 0 && len(d.attrs)-s.firstAttr < maxAttrs {
		d.attrs = append(d.attrs, Attr{})
		a := &d.attrs[len(d.attrs)-1] // filled in place, which is twice as fast as a copy
		a.Key, a.Name, a.Value = key, name, value
	}
}

// named is attr for a name whose key is not yet known.
func (d *Decoder) named(s *Span, name, value []byte) { d.attr(s, d.Keys(name), name, value) }

// keep returns the bytes that were appended to the arena to make grown.
func (d *Decoder) keep(grown []byte) []byte {
	kept := grown[len(d.arena):]
	d.arena = grown
	return kept
}

// id returns an id in lower-case hex, or nothing for one of zeros.
func (d *Decoder) id(text []byte) []byte {
	text = bytes.TrimPrefix(text, []byte("0x"))
	if n := len(text); (n == 12 || n == 24) && text[n-1] == '=' {
		var raw [18]byte
		if size, err := base64.StdEncoding.Decode(raw[:], text); err == nil {
			return d.binaryID(raw[:size])
		}
	}
	if len(text) == 16 || len(text) == 32 {
		// Digits and lower-case letters all have this bit.
		const lower = 0x2020202020202020
		all := uint64(lower)
		for at := 0; at < len(text); at += 8 {
			all &= binary.LittleEndian.Uint64(text[at:])
		}
		if all != lower {
			text = bytes.ToLower(text)
		}
	}
	if scalar.Null(text) || text[0] == '0' && len(bytes.TrimLeft(text, "0")) == 0 {
		return nil
	}
	return text
}

func (d *Decoder) binaryID(raw []byte) []byte {
	if len(bytes.TrimLeft(raw, "\x00")) == 0 {
		return nil
	}
	return d.keep(hex.AppendEncode(d.arena, raw[:min(len(raw), 32)]))
}

func instant(text []byte) int64 {
	if ns, ok := scalar.Digits(text); ok && scalar.Believable(ns) {
		return ns
	}
	var clock scalar.Clock
	ns, _ := clock.Text(text)
	return ns
}

func kindOf(text []byte) Kind {
	text = bytes.TrimPrefix(bytes.TrimPrefix(text, []byte("SPAN_KIND_")), []byte("SpanKind."))
	switch string(text) {
	case "3", "CLIENT", "Client", "client":
		return Client
	case "2", "SERVER", "Server", "server":
		return Server
	case "", "0", "UNSPECIFIED", "Unspecified", "unspecified":
		return Unspecified
	}
	return Local
}

func isError(status []byte) bool {
	switch string(status) {
	case "2", "ERROR", "Error", "error", "STATUS_CODE_ERROR", "StatusCode.ERROR":
		return true
	}
	return false
}

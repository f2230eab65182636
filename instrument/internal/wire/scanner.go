package wire

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/go-faster/jx"

	"github.com/ratelog/ratelog/instrument/record"
)

// A slot names a value that a visitor wants. Zero is none.
type slot uint8

// A node describes the wanted parts of a JSON value. Because values are found by
// their place in the document, text inside an answer is never taken for one.
type node struct {
	slot slot
	kind kind
	// fields and elem lead into an object and an array.
	fields map[string]*node
	elem   *node
}

// A kind says how a node's value is handed to the visitor.
type kind uint8

const (
	short    kind = iota // a string or literal, whole, to value
	streamed             // a string of any length, in parts, to text
	verbatim             // any value, as the start of its JSON text, to value
)

const (
	maxShort    = 512
	maxVerbatim = 16 << 10
	maxDepth    = 12 // of wanted values; the rest may nest without limit
)

// A visitor receives the wanted values. The bytes are valid only during the call,
// and strings come without their quotes and with their escapes.
type visitor interface {
	// enter and leave bracket an object.
	enter(slot)
	leave(slot)
	value(slot, []byte)
	text(slot, []byte)
}

// A scanner walks JSON that is pushed to it in pieces. Decoders pull their input,
// which would take a goroutine for each body or a copy of all of it. The scanner
// does not validate: on text that is not JSON it finds nothing.
type scanner struct {
	root    *node
	visitor visitor

	stack [maxDepth]frame
	depth int
	// next describes the value that comes next or is being read. Nil means unwanted.
	next *node
	// skipping is the depth inside a container that is not being walked.
	skipping int
	state    state
	escaped  bool // the last byte of a string so far is an unpaired backslash
	token    []byte
	// documents counts the top-level values that have ended.
	documents int
	// passed counts the bytes of the strings and containers that no node wants.
	passed int64
}

type frame struct {
	node   *node
	object bool
}

type state uint8

const (
	beforeValue state = iota
	beforeKey
	inKey
	inString
	inLiteral
)

func (s *scanner) reset(root *node, v visitor) {
	*s = scanner{root: root, visitor: v, next: root, token: s.token[:0]}
}

// open reports whether a document has begun and not ended.
func (s *scanner) open() bool { return s.depth > 0 || s.skipping > 0 }

func (s *scanner) write(p []byte) {
	for len(p) > 0 {
		switch {
		case s.skipping > 0:
			p = s.skip(p)
		case s.state == inKey || s.state == inString:
			p = s.readString(p)
		case s.state == inLiteral:
			p = s.readLiteral(p)
		default:
			p = s.readStructure(p)
		}
	}
}

// readStructure consumes punctuation up to and including the start of a value.
func (s *scanner) readStructure(p []byte) []byte {
	for i, c := range p {
		switch c {
		case ' ', '\n', '\r', '\t', ':', ',':
			continue
		case '"':
			s.token = s.token[:0]
			if s.state == beforeKey {
				s.state = inKey
			} else {
				s.state = inString
			}
		case '{', '[':
			s.push(c)
		case '}', ']':
			s.pop()
		default:
			s.token, s.state = s.token[:0], inLiteral
			return p[i:]
		}
		return p[i+1:]
	}
	return nil
}

func (s *scanner) push(bracket byte) {
	n, object := s.next, bracket == '{'
	if n != nil && object && n.slot != 0 {
		s.visitor.enter(n.slot)
	}
	if n == nil || s.depth == maxDepth || (object && n.fields == nil) || (!object && n.elem == nil) {
		s.skipping, s.state, s.token = 1, beforeValue, append(s.token[:0], bracket)
		return
	}
	s.stack[s.depth] = frame{n, object}
	s.depth++
	s.advance()
}

func (s *scanner) pop() {
	if s.depth == 0 {
		return
	}
	s.depth--
	if f := s.stack[s.depth]; f.object && f.node.slot != 0 {
		s.visitor.leave(f.node.slot)
	}
	s.endContainer()
}

func (s *scanner) endContainer() {
	if s.depth == 0 {
		s.documents++
	}
	s.advance()
}

// advance prepares for what follows a value, or the opening of a container.
func (s *scanner) advance() {
	switch {
	case s.depth == 0:
		s.state, s.next = beforeValue, s.root
	case s.stack[s.depth-1].object:
		s.state, s.next = beforeKey, nil
	default:
		s.state, s.next = beforeValue, s.stack[s.depth-1].node.elem
	}
}

var structural = [256]bool{'"': true, '{': true, '}': true, '[': true, ']': true}

func (s *scanner) skip(p []byte) []byte {
	i := 0
	for i < len(p) && s.skipping > 0 {
		if s.state == inString {
			n, closed := s.stringEnd(p[i:])
			i += n
			if closed {
				s.state = beforeValue
				i++
			}
			continue
		}
		for i < len(p)-1 && !structural[p[i]] {
			i++
		}
		switch p[i] {
		case '"':
			s.state = inString
		case '{', '[':
			s.skipping++
		case '}', ']':
			s.skipping--
		}
		i++
	}
	wanted := s.next != nil && s.next.kind == verbatim
	if wanted {
		s.keep(p[:i], maxVerbatim)
	} else if s.next == nil {
		s.passed += int64(i)
	}
	if s.skipping == 0 {
		if wanted {
			s.visitor.value(s.next.slot, s.token)
		}
		s.endContainer()
	}
	return p[i:]
}

// stringEnd returns how much of p is inside the current string, and whether its
// closing quote follows.
func (s *scanner) stringEnd(p []byte) (n int, closed bool) {
	for {
		start := n
		quote := bytes.IndexByte(p[n:], '"')
		n += quote
		if quote < 0 {
			n = len(p)
		} else if quote >= 2 && p[n-1] == '\\' && p[n-2] != '\\' { // the usual escaped quote
			n, s.escaped = n+1, false
			continue
		}
		run := n
		for run > start && p[run-1] == '\\' {
			run--
		}
		odd := (n-run)%2 == 1
		if run == start && s.escaped {
			odd = !odd
		}
		s.escaped = odd && quote < 0
		if quote < 0 || !odd {
			return n, quote >= 0
		}
		n++
	}
}

func (s *scanner) readString(p []byte) []byte {
	n, closed := s.stringEnd(p)
	wanted := s.state == inString && s.next != nil && s.next.slot != 0
	switch {
	case s.state == inKey, wanted && s.next.kind == short:
		s.keep(p[:n], maxShort)
	case wanted && s.next.kind == verbatim:
		s.keep(p[:n], maxVerbatim)
	case wanted:
		s.visitor.text(s.next.slot, p[:n])
	default:
		s.passed += int64(n)
	}
	switch {
	case !closed:
		return nil
	case s.state == inKey:
		s.state, s.next = beforeValue, s.stack[s.depth-1].node.fields[string(s.token)]
		return p[n+1:]
	case wanted:
		s.visitor.value(s.next.slot, s.token)
	}
	s.advance()
	return p[n+1:]
}

var endsLiteral = [256]bool{',': true, '}': true, ']': true, ' ': true, '\n': true, '\r': true, '\t': true}

func (s *scanner) readLiteral(p []byte) []byte {
	n := 0
	for n < len(p) && !endsLiteral[p[n]] {
		n++
	}
	s.keep(p[:n], maxShort)
	if n == len(p) {
		return nil
	}
	if s.next != nil && s.next.slot != 0 && s.next.kind == short && string(s.token) != "null" {
		s.visitor.value(s.next.slot, s.token)
	}
	s.advance()
	return p[n:]
}

func (s *scanner) keep(p []byte, limit int) { s.token = appendUpTo(s.token, p, limit) }

func appendUpTo(dst, p []byte, limit int) []byte {
	return append(dst, p[:min(len(p), max(limit-len(dst), 0))]...)
}

// maxCount is above any real count of tokens, and keeps sums inside an int32.
const maxCount = 1 << 28

// count reads a number of tokens. Anything else is unknown.
func count(token []byte) record.Count {
	n, err := strconv.ParseFloat(string(token), 64)
	if err != nil || !(n >= 0 && n <= maxCount) {
		return record.Count{}
	}
	return record.CountOf(int64(n))
}

// name returns a string's value as valid UTF-8, which exporters require.
func name(token []byte) string {
	s := string(token)
	if strings.Contains(s, `\`) {
		s, _ = jx.DecodeStr(`"` + s + `"`).Str() // "" if malformed
	}
	return strings.ToValidUTF8(s, "")
}

type fields = map[string]*node

func object(f fields) *node { return &node{fields: f} }
func leaf(s slot) *node     { return &node{slot: s} }

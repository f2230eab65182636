// Package walk steps through JSON in memory. It reads the punctuation and the
// plain strings itself, which is most of a trace export and several times faster
// than a call into jx for each, and gives jx every other value. Everything is
// validated, including what is skipped. NaN and Infinity, which Python writes, are read as null.
package walk

import (
	"encoding/binary"
	"errors"
	"math/bits"

	"github.com/go-faster/jx"
)

// ErrInvalid is the only error. It quotes nothing of the input.
var ErrInvalid = errors.New("not valid JSON, or nested too deeply")

// maxDepth is how deeply a skipped value may nest. Callers bound what they descend into.
const maxDepth = 1000

// A Cursor is a place in some JSON. The bytes that it returns stay valid as long as the JSON.
type Cursor struct {
	data []byte
	at   int
	jx   jx.Decoder
	// skipping is how deep the cursor is in a value that it is skipping.
	skipping int
}

// New returns a cursor at the start of data.
func New(data []byte) *Cursor { return &Cursor{data: data} }

// Reset moves the cursor to the start of data.
func (c *Cursor) Reset(data []byte) { c.data, c.at = data, 0 }

// Offset returns how many bytes lie before the cursor.
func (c *Cursor) Offset() int { return c.at }

// Seek moves the cursor back to an earlier offset.
func (c *Cursor) Seek(offset int) { c.at = offset }

// Peek returns the first byte of the next token, or 0 at the end.
func (c *Cursor) Peek() byte {
	for ; c.at < len(c.data); c.at++ {
		if b := c.data[c.at]; b > ' ' || b != ' ' && b != '\n' && b != '\t' && b != '\r' {
			return b
		}
	}
	return 0
}

// AtEnd reports whether only white space is left.
func (c *Cursor) AtEnd() bool { return c.Peek() == 0 && c.at == len(c.data) }

// Take moves past exactly that text, if it comes next.
func (c *Cursor) Take(text string) bool {
	if rest := c.data[c.at:]; len(rest) < len(text) || string(rest[:len(text)]) != text {
		return false
	}
	c.at += len(text)
	return true
}

func (c *Cursor) token(b byte) bool {
	if c.Peek() != b {
		return false
	}
	c.at++
	return true
}

// Plain moves past a string that comes next and has no escapes, and returns its content.
func (c *Cursor) Plain() (text []byte, ok bool) {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	data, start := c.data, c.at+1
	if start > len(data) || data[start-1] != '"' {
		return nil, false
	}
	for end := start; end+8 <= len(data); end += 8 {
		// The lowest bit set marks the first quote, backslash or control character.
		word := binary.LittleEndian.Uint64(data[end:])
		if stops := ((word ^ '"'*ones - ones) | (word ^ '\\'*ones - ones) | (word - ' '*ones)) &^ word & highs; stops != 0 {
			end += bits.TrailingZeros64(stops) / 8
			if data[end] != '"' {
				break
			}
			c.at = end + 1
			return data[start:end:end], true
		}
	}
	return nil, false
}

// Raw moves past the next value and returns its source.
func (c *Cursor) Raw() (raw []byte, err error) {
	first := c.Peek()
	start := c.at
	if first == '{' || first == '[' {
		c.skipping++
		switch {
		case c.skipping > maxDepth:
			err = ErrInvalid
		case first == '{':
			err = c.Members(func([]byte) error { return c.Skip() })
		default:
			err = c.Elements(c.Skip)
		}
		c.skipping--
	} else if _, ok := c.Plain(); !ok && !c.digit() {
		c.jx.ResetBytes(c.data[start:])
		raw, err = c.jx.Raw()
		switch {
		case err == nil:
			c.at += len(raw)
		case c.Take("NaN") || c.Take("Infinity") || c.Take("-Infinity"):
			return []byte("null"), nil
		default:
			return nil, ErrInvalid
		}
	}
	return c.data[start:c.at], err
}

// digit moves past a number of one digit, as most enumerations are.
func (c *Cursor) digit() bool {
	if rest := c.data[c.at:]; len(rest) < 2 || rest[0]-'0' > 9 || rest[1] != ',' && rest[1] != '}' {
		return false
	}
	c.at++
	return true
}

// Skip moves past the next value.
func (c *Cursor) Skip() error {
	_, err := c.Raw()
	return err
}

// Text returns the next value as text: a string's content, nothing for null, and
// the source of anything else.
func (c *Cursor) Text() ([]byte, error) {
	first := c.Peek()
	if text, ok := c.Plain(); ok {
		return text, nil
	}
	raw, err := c.Raw()
	if err != nil || raw[0] == 'n' {
		return nil, err
	} else if first != '"' {
		return raw, nil
	}
	c.jx.ResetBytes(raw)
	if raw, err = c.jx.StrBytes(); err != nil {
		return nil, ErrInvalid
	}
	return raw, nil
}

// Members calls f with each key of an object, and f must move past its value.
// Any other value is skipped.
func (c *Cursor) Members(f func(key []byte) error) error {
	if !c.token('{') {
		return c.Skip()
	}
	for more := !c.token('}'); more; more = !c.token('}') {
		key, ok := c.Plain()
		if !ok {
			var err error
			if c.Peek() != '"' {
				return ErrInvalid
			} else if key, err = c.Text(); err != nil {
				return err
			}
		}
		if !c.token(':') {
			return ErrInvalid
		}
		if err := f(key); err != nil {
			return err
		}
		if c.Peek() != '}' && (!c.token(',') || c.Peek() != '"') {
			return ErrInvalid
		}
	}
	return nil
}

// Elements calls f at each element of a list, and f must move past it. Any other
// value is skipped.
func (c *Cursor) Elements(f func() error) error {
	if !c.token('[') {
		return c.Skip()
	}
	for more := !c.token(']'); more; more = !c.token(']') {
		if err := f(); err != nil {
			return err
		}
		if c.Peek() != ']' && (!c.token(',') || c.Peek() == ']') {
			return ErrInvalid
		}
	}
	return nil
}

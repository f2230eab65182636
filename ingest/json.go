package ingest

import (
	"bytes"
	"fmt"

	"github.com/ratelog/ratelog/ingest/internal/flat"
	"github.com/ratelog/ratelog/ingest/internal/span"
	"github.com/ratelog/ratelog/ingest/internal/walk"
)

const space = " \t\r\n"

func opens(b byte) bool  { return b == '{' || b == '[' }
func closes(b byte) bool { return b == '}' || b == ']' }

// cutJSON cuts at a line break between a closing bracket and an opening one,
// which valid JSON has only between documents, however it is indented.
func cutJSON(data []byte, atEnd bool) (int, int64) {
	for end := len(data); !atEnd; {
		end = lastLineFeed(data[:end])
		if end < 0 {
			return 0, 0
		}
		before, after := bytes.TrimRight(data[:end], space), bytes.TrimLeft(data[end:], space)
		if len(before) > 0 && len(after) > 0 && closes(before[len(before)-1]) && opens(after[0]) {
			data = data[:end+1]
			break
		}
		end = len(before)
	}
	return len(data), countLines(data)
}

func (s *stream) json() func(*worker) (func() error, error) {
	in := s.job.input
	s.divisible = true
	return s.chunks(cutJSON, func(w *worker, c chunk) (func() error, error) {
		if c.part == 0 {
			if err := in.sniffJSON(w.run.schema, c.data); err != nil || in.readBefore() {
				return nil, err
			}
		}
		if in.layout == nil {
			return func() error {
				return w.spans(c.part, func(d *span.Decoder) error { return w.documents(c, d.JSON) })
			}, nil
		}
		return func() error {
			return w.rows(c.part, func(sink *flat.Sink) error {
				return w.documents(c, func(j *walk.Cursor) error { return sink.JSON(j, w.line) })
			})
		}, nil
	})
}

// maxOverruns is how many documents in a row may be left unclosed. Each may have
// made the decoder read the rest of the chunk.
const maxOverruns = 500

// A documentReader steps through the JSON documents of a chunk, whether they come one
// to a line, indented, or as the elements of a list.
type documentReader struct {
	*worker
	decode func(*walk.Cursor) error
	// rest is what is left of the chunk.
	rest   []byte
	inList bool
	// overruns counts the documents in a row that were left unclosed.
	overruns int
	// badIndent is the indent of the last document if that was bad, and otherwise negative.
	badIndent int
}

// documents calls decode for each document in a chunk. A bad one loses only itself.
func (w *worker) documents(c chunk, decode func(*walk.Cursor) error) error {
	d := documentReader{worker: w, decode: decode, rest: c.data, badIndent: -1}
	w.line = c.line
	for w.err == nil {
		indent := d.skipGap(len(d.rest) == len(c.data))
		if len(d.rest) == 0 {
			break
		}
		line := w.line
		size, err := d.next(indent)
		if d.overruns > maxOverruns {
			return fmt.Errorf("line %d: hundreds of records in a row are %w", w.line, walk.ErrInvalid)
		}
		isCutOff := c.cutOff && size == len(d.rest)
		if err != nil && !isCutOff {
			w.skip(line, walk.ErrInvalid)
		}
		d.rest = d.rest[size:]
	}
	return nil
}

// midLine stands for the indent of a document that does not begin a line.
const midLine = -1

// skipGap passes over what parts documents, and returns the indent of the next.
func (d *documentReader) skipGap(beginsChunk bool) (indent int) {
	after := bytes.TrimLeft(d.rest, space+",")
	gap := d.rest[:len(d.rest)-len(after)]
	d.rest, d.line = after, d.line+countLines(gap)
	lineStart := bytes.LastIndexByte(gap, '\n') + 1
	if lineStart == 0 && !beginsChunk {
		return midLine
	}
	return len(gap) - lineStart
}

// next decodes what comes next, and returns its size. What is not JSON goes on to the end of its line.
func (d *documentReader) next(indent int) (size int, err error) {
	first, beginsLine := d.rest[0], indent != midLine
	// After a bad document, the lines indented more than it was are its own.
	if d.badIndent >= 0 && beginsLine && (indent > d.badIndent || closes(first)) {
		return d.lineSize(), nil
	}
	if beginsLine && !d.inList && opens(first) {
		if size := d.lineSize(); d.standsAlone(size) {
			d.overruns, d.badIndent = 0, -1
			return size, d.decodeLine(bytes.TrimRight(d.rest[:size], space), d.decode)
		}
	}
	switch {
	case d.inList && first == ']', !d.inList && first == '[':
		d.inList, d.badIndent = !d.inList, -1
		return 1, nil
	case !opens(first):
		return d.lineSize(), walk.ErrInvalid
	}
	d.json.Reset(d.rest)
	raw, err := d.json.Raw()
	if err != nil {
		d.overruns, d.badIndent = d.overruns+1, max(indent, 0)
		return d.lineSize(), err
	}
	d.overruns, d.badIndent = 0, -1
	err = d.decodeLine(raw, d.decode)
	d.line += countLines(raw)
	return len(raw), err
}

func (d *documentReader) lineSize() int {
	line, _, _ := bytes.Cut(d.rest, []byte("\n"))
	return len(line)
}

// standsAlone reports whether the line at hand, of that size, ends a document that no later line continues.
func (d *documentReader) standsAlone(size int) bool {
	line, after := bytes.TrimRight(d.rest[:size], space), bytes.TrimLeft(d.rest[size:], space)
	isContinued := len(after) > 0 && (after[0] == ',' || closes(after[0]))
	return closes(line[len(line)-1]) && !isContinued
}

// decodeLine decodes text that should be whole documents and nothing else.
func (w *worker) decodeLine(text []byte, decode func(*walk.Cursor) error) error {
	j := &w.json
	for j.Reset(text); j.Peek() == '{' || j.Peek() == '['; {
		if err := decode(j); err != nil {
			return err
		}
	}
	if !j.AtEnd() {
		return walk.ErrInvalid
	}
	return nil
}

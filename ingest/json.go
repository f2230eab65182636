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
		if end = lastLineFeed(data[:end]); end < 0 {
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

// documents calls decode for each JSON document in a chunk, whether they come one
// to a line, indented, or as the elements of a list. A bad one loses only itself.
func (w *worker) documents(c chunk, decode func(*walk.Cursor) error) error {
	data := c.data
	inList, overruns := false, 0
	// After a bad document, the lines indented more than it was are its own.
	badIndent := -1
	for w.line = c.line; w.err == nil; {
		rest := bytes.TrimLeft(data, space+",")
		if len(rest) == 0 {
			break
		}
		gap := data[:len(data)-len(rest)]
		w.line += countLines(gap)
		lineStart := bytes.LastIndexByte(gap, '\n') + 1
		fresh, indent := lineStart > 0 || len(data) == len(c.data), len(gap)-lineStart
		data = rest
		line := data
		if fresh {
			line, _, _ = bytes.Cut(data, []byte("\n"))
		}
		var err error
		size := 0
		switch trimmed, after := bytes.TrimRight(line, space), bytes.TrimLeft(data[len(line):], space); {
		case badIndent >= 0 && fresh && (indent > badIndent || closes(data[0])):
			data = data[len(line):]
			continue
		case inList && data[0] == ']':
			inList, size = false, 1
		case !opens(data[0]):
			err = walk.ErrInvalid
		case fresh && !inList && closes(trimmed[len(trimmed)-1]) && (len(after) == 0 || after[0] != ',' && !closes(after[0])):
			err = w.decodeLine(trimmed, decode)
			size, overruns = len(line), 0
		case data[0] == '[' && !inList:
			inList, size = true, 1
		default:
			var raw []byte
			w.json.Reset(data)
			if raw, err = w.json.Raw(); err == nil {
				err, size, overruns = w.decodeLine(raw, decode), len(raw), 0
			} else if overruns++; overruns > maxOverruns {
				return fmt.Errorf("line %d: hundreds of records in a row are %w", w.line, walk.ErrInvalid)
			} else {
				badIndent = indent
			}
		}
		if size == 0 {
			if size = bytes.IndexByte(data, '\n'); size < 0 {
				size = len(data)
			}
		} else {
			badIndent = -1
		}
		if err != nil && (!c.cutOff || size < len(data)) {
			w.skip(w.line, walk.ErrInvalid)
		}
		if size != len(line) || !fresh {
			w.line += countLines(data[:size])
		}
		data = data[size:]
	}
	return nil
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

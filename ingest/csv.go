package ingest

import (
	"bytes"
	"strings"

	"github.com/ratelog/ratelog/ingest/internal/flat"
	"github.com/ratelog/ratelog/ingest/internal/span"
	"github.com/ratelog/ratelog/ingest/internal/walk"
)

// cutCSV cuts at the last line break that is not inside quotes.
func cutCSV(data []byte, atEnd bool) (int, int64) {
	if atEnd {
		return len(data), countLines(data)
	}
	last := lastLineFeed(data)
	end, quotes := last, bytes.Count(data[:last+1], []byte(`"`))
	for end >= 0 && quotes%2 == 1 {
		previous := bytes.LastIndexByte(data[:end], '\n')
		end, quotes = previous, quotes-bytes.Count(data[previous+1:end], []byte(`"`))
	}
	if end < 0 && len(data) >= 2*largeRecord {
		end = last // a quote that stays open so long is a stray one
	}
	return end + 1, countLines(data[:end+1])
}

func (w *worker) openDelimited(s *stream, head []byte) error {
	in, schema := s.job.input, w.run.schema
	// Old Macs, and one of Excel's formats, end lines with a carriage return alone.
	if !bytes.Contains(head, []byte("\n")) && bytes.Contains(head, []byte("\r")) {
		s.reader = &lineFeeds{s.reader}
		toLineFeeds(head)
	}
	header, ok := flat.FindHeader(head, func(names []string) int {
		if span.FormatOf(names) != "" {
			return 1000 + len(names)
		}
		return schema.Score(names)
	})
	layout := schema.Layout(header.Names)
	if !ok && len(header.Names) < 2 {
		return foreignError{"it is text, but neither JSON nor a table with a header"}
	}
	if err := in.identify(schema, "CSV", header.Names, layout); err != nil || in.readBefore() {
		return err
	}
	s.rest, s.line = s.rest[header.Size:], s.line+header.Lines
	s.job.take = s.chunks(cutCSV, func(w *worker, c chunk) (func() error, error) {
		if c.cutOff {
			c.data = c.data[:bytes.LastIndexByte(c.data, '\n')+1]
		}
		return func() error {
			if in.layout != nil {
				return w.rows(c.part, func(sink *flat.Sink) error { return sink.CSV(&header, c.data, c.line) })
			}
			return w.spans(c.part, func(d *span.Decoder) error { return w.spanRows(d, &header, c) })
		}, nil
	})
	return nil
}

func (w *worker) spanRows(d *span.Decoder, header *flat.Header, c chunk) error {
	fields, attributes := make([]span.Field, len(header.Names)), make([]span.Attr, len(header.Names))
	for i, name := range header.Names {
		column := []byte(strings.TrimSpace(name))
		fields[i], attributes[i] = span.FieldOf(column), d.Attr(span.Attributes, span.AttributeOf(column))
	}
	return header.Rows(c.data, c.line, func(cells [][]byte, line int64) error {
		row := d.Row()
		for i, cell := range cells {
			if fields[i] != span.Ignored {
				row.Set(fields[i], bytes.TrimSpace(cell))
			} else {
				row.Cell(&attributes[i], bytes.TrimSpace(cell))
			}
		}
		w.line = line
		if row.End() != nil {
			w.skip(line, walk.ErrInvalid)
		}
		return nil
	}, w.skip)
}

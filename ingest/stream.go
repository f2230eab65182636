package ingest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/ratelog/ratelog/ingest/internal/s3"
)

const (
	// chunkBytes is about how much of a stream a worker decodes at a time.
	chunkBytes = 1 << 20
	// largeRecord is the size past which a JSON document is divided, if it can be.
	largeRecord = 4 << 20
	// maxRecord is the longest line, span, row or message.
	maxRecord = 64 << 20
)

// A stream is an input that can only be read in order. It is cut into chunks of
// whole records, which workers decode side by side.
type stream struct {
	reader io.Reader
	job    *job
	// rest has been read and is in no chunk yet.
	rest []byte
	// end is why the reader has no more: io.EOF, or io.ErrUnexpectedEOF if it is cut off.
	end error
	// line is the number of rest's first line, or of its first record in a binary format.
	line  int64
	parts int
	// divisible is set for JSON.
	divisible bool
}

// A chunk is a part of a stream. It is valid until the worker takes another.
type chunk struct {
	data []byte
	line int64
	part int
	// cutOff is set on the last chunk of a compressed stream that ends too soon.
	cutOff bool
}

// peek returns the start of the stream. Size is the file's, and exact if so.
func (s *stream) peek(size int64, exact bool) ([]byte, error) {
	want := int64(headBytes)
	if exact && size > 0 {
		want = min(want, size+1)
	}
	var err error
	s.rest, err = s.fill(make([]byte, 0, want), int(want))
	return s.rest, err
}

// whole returns the stream from its start.
func (s *stream) whole() io.Reader { return io.MultiReader(bytes.NewReader(s.rest), s.reader) }

// fill reads until the buffer, which must have the room, is of that size or the stream ends.
func (s *stream) fill(buffer []byte, size int) ([]byte, error) {
	for s.end == nil && len(buffer) < size {
		n, err := s.reader.Read(buffer[len(buffer):size])
		buffer = buffer[:len(buffer)+n]
		switch {
		case err == io.EOF || errors.Is(err, io.ErrUnexpectedEOF):
			s.end = err
		case err != nil && s.job.root.decoded.Load() > 0 && !errors.Is(err, errExplodes) && !errors.As(err, new(*s3.Error)):
			return buffer, fmt.Errorf("the compressed data is damaged: %w", err)
		case err != nil:
			return buffer, err
		}
	}
	return buffer, nil
}

// A cutter returns the length of the whole records at the start of data, and the
// number of lines or records in that length. At the end of the stream it takes all.
type cutter func(data []byte, atEnd bool) (size int, lines int64)

var errCutOff = errors.New("the compressed file is cut off here")

// chunks returns a job's take. Prepare is called in order, and what it returns in parallel.
func (s *stream) chunks(cut cutter, prepare func(*worker, chunk) (func() error, error)) func(*worker) (func() error, error) {
	return func(w *worker) (func() error, error) {
		if s.end != nil && len(s.rest) == 0 {
			if errors.Is(s.end, io.ErrUnexpectedEOF) {
				s.job.skip(s.line, errCutOff)
			}
			return nil, nil
		}
		c, err := s.next(w, cut)
		if err != nil {
			return nil, err
		}
		return prepare(w, c)
	}
}

// next reads until it has at least one whole record, and returns the whole ones.
func (s *stream) next(w *worker, cut cutter) (c chunk, err error) {
	data := s.rest
	if s.end == nil {
		w.buffer = append(w.buffer[:0], s.rest...)
		data = w.buffer
	}
	var d division
	var lines int64
	for want := len(data) + chunkBytes; ; want *= 2 {
		if s.end == nil {
			if data, err = s.extend(data, want); err != nil {
				return c, err
			}
			w.buffer = data
		}
		d, lines = s.divide(data, cut)
		if d.end > 0 || s.end != nil {
			break
		}
	}
	c = chunk{line: s.line, part: s.parts, cutOff: errors.Is(s.end, io.ErrUnexpectedEOF)}
	s.line, s.parts = s.line+lines, s.parts+1
	if s.end != nil {
		s.rest = nil
	} else {
		s.rest = append(append(s.rest[:0], d.reopening...), data[d.resume:]...)
	}
	c.data = append(data[:d.end], d.closing...) //nolint:gocritic // the rest has been copied out
	return c, nil
}

// extend reads on until data, which has no whole record, is of that size.
func (s *stream) extend(data []byte, size int) ([]byte, error) {
	if len(data) >= maxRecord {
		return nil, fmt.Errorf("line %d: a line or record is longer than %d MiB, the most that is read", s.line, maxRecord>>20)
	}
	size = min(size, maxRecord)
	if size > 4*largeRecord && cap(data) < maxRecord {
		// Memory that is never written costs nothing, and growing by steps would.
		data = append(make([]byte, 0, maxRecord), data...)
	}
	return s.fill(slices.Grow(data, size-len(data)), size)
}

// divide ends a chunk after the last whole record or, failing that, inside a large JSON document.
func (s *stream) divide(data []byte, cut cutter) (d division, lines int64) {
	end, lines := cut(data, s.end != nil)
	if end == 0 && s.divisible && len(data) >= largeRecord {
		if inside, ok := divideJSON(data); ok {
			return inside, countLines(data[:inside.end])
		}
	}
	return division{end: end, resume: end}, lines
}

func countLines(data []byte) int64 { return int64(bytes.Count(data, []byte("\n"))) }

// lastLineFeed is bytes.LastIndexByte, but as fast as IndexByte over a long line.
func lastLineFeed(data []byte) int {
	const step = 4 << 10
	for len(data) > step && bytes.IndexByte(data[len(data)-step:], '\n') < 0 {
		data = data[:len(data)-step]
	}
	return bytes.LastIndexByte(data, '\n')
}

package ingest

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/klauspost/compress/zstd"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/ratelog/ratelog/ingest/internal/span"
	"github.com/ratelog/ratelog/ingest/internal/walk"
)

// maxFrame is the most that one compressed message may expand to.
const maxFrame = 128 << 20

// A framing returns the first message in data and the bytes that it takes up,
// or 0 if it is not all there.
type framing func(data []byte) (message []byte, size int)

// lengthPrefixed is the framing of the Collector's file exporter.
func lengthPrefixed(data []byte) ([]byte, int) {
	if len(data) < 4 || int64(binary.BigEndian.Uint32(data)) > int64(len(data)-4) {
		return nil, 0
	}
	size := 4 + int(binary.BigEndian.Uint32(data))
	return data[4:size], size
}

// protoField takes a bare request a resource at a time, each a request in itself.
func protoField(data []byte) ([]byte, int) {
	if len(data) == 0 {
		return nil, 0
	}
	_, size := protowire.ConsumeBytes(data[1:])
	if size < 0 {
		return nil, 0
	}
	return data[:1+size], 1 + size
}

func (s *stream) frames(first framing) func(*worker) (func() error, error) {
	cut := func(data []byte, atEnd bool) (size int, records int64) {
		for _, n := first(data); n > 0; _, n = first(data[size:]) {
			size, records = size+n, records+1
		}
		if atEnd {
			size = len(data)
		}
		return size, records
	}
	return s.chunks(cut, func(w *worker, c chunk) (func() error, error) {
		return func() error {
			return w.spans(c.part, func(d *span.Decoder) error { return w.decodeFrames(d, c, first) })
		}, nil
	})
}

func (w *worker) decodeFrames(d *span.Decoder, c chunk, first framing) error {
	for w.line = c.line; len(c.data) > 0; w.line++ {
		message, size := first(c.data)
		if size == 0 {
			if !c.cutOff {
				w.skip(w.line, fmt.Errorf("the last %d bytes are not a whole message", len(c.data)))
			}
			break
		}
		c.data = c.data[size:]
		var err error
		if bytes.HasPrefix(message, []byte(zstdMagic)) {
			message, err = w.decompressFrame(message)
			if refusal := w.in.expand(int64(len(message))); refusal != nil {
				return refusal
			}
		}
		switch {
		case errors.Is(err, zstd.ErrDecoderSizeExceeded), errors.Is(err, zstd.ErrWindowSizeExceeded):
			return fmt.Errorf("message %d expands to more than %d MiB", w.line, maxFrame>>20)
		case err != nil:
			err = errors.New("a compressed message is damaged")
		case bytes.HasPrefix(message, []byte("{")):
			w.json.Reset(message)
			if d.JSON(&w.json) != nil {
				err = walk.ErrInvalid
			}
		default:
			err = d.Proto(message)
		}
		if err != nil {
			w.skip(w.line, err)
		}
	}
	return nil
}

func (w *worker) decompressFrame(frame []byte) (_ []byte, err error) {
	if w.zstd == nil {
		if w.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxFrame)); err != nil {
			return nil, err
		}
	}
	w.frame, err = w.zstd.DecodeAll(frame, w.frame[:0])
	return w.frame, err
}

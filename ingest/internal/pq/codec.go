package pq

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"

	"github.com/ratelog/ratelog/internal/buffer"
)

// slack follows a page, where the decoders may load and store whole words.
const slack = 64

// A scratch holds what is needed only while a page is read, for all cursors to share.
type scratch struct {
	raw  []byte
	zstd *zstd.Decoder
	gzip gzip.Reader
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

func borrow() *scratch       { return scratches.Get().(*scratch) }
func (s *scratch) giveBack() { scratches.Put(s) }

// decompress returns exactly size bytes, in to's memory, and never makes more.
func (s *scratch) decompress(codec format.CompressionCodec, to, from []byte, size int) (_ []byte, err error) {
	if size < 0 || size > maxPageBytes {
		return to, errShort
	}
	to = buffer.Resize(to, size+slack)[:size]
	n := 0
	switch {
	case size == 0:
	case codec == format.Uncompressed:
		n = copy(to, from)
	case codec == format.Snappy:
		n, err = s2.DecodedLen(from)
		if err == nil && n == size {
			_, err = s2.Decode(to, from)
		}
	case codec == format.Zstd:
		if s.zstd == nil {
			if s.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderLowmem(false)); err != nil {
				return to, err
			}
		}
		var out []byte
		out, err = s.zstd.DecodeAll(from, to[:0])
		n = len(out)
	case codec == format.Gzip:
		err = s.gzip.Reset(bytes.NewReader(from))
		if err == nil {
			n, err = io.ReadFull(&s.gzip, to)
		}
	case codec == format.Brotli:
		n, err = io.ReadFull(brotli.NewReader(bytes.NewReader(from)), to)
	case codec == format.Lz4 && len(from) > 8 && int(binary.BigEndian.Uint32(from[4:])) == len(from)-8:
		// Hadoop puts the two sizes before the block.
		n, err = lz4.UncompressBlock(from[8:], to)
	case codec == format.Lz4, codec == format.Lz4Raw:
		n, err = lz4.UncompressBlock(from, to)
	default:
		return to, fmt.Errorf("compression %v", codec)
	}
	if err == nil && n != size {
		err = errors.New("a page is not of the size that it claims")
	}
	return to, err
}

package wire

import (
	"compress/gzip"
	"compress/zlib"
	"io"
	"strings"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
)

// maxWindow is the largest zstd window that HTTP allows (RFC 9659).
const maxWindow = 8 << 20

// Decode copies src to dst, undoing a Content-Encoding, until either fails or src
// ends. A body in an unknown encoding gives nothing.
func Decode(dst io.Writer, src io.Reader, encoding string) {
	var err error
	switch strings.ToLower(encoding) {
	case "", "identity":
	case "gzip", "x-gzip":
		src, err = gzip.NewReader(src)
	case "deflate":
		src, err = zlib.NewReader(src)
	case "br":
		src = brotli.NewReader(src)
	case "zstd":
		var d *zstd.Decoder
		d, err = zstd.NewReader(src, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
		if err == nil {
			defer d.Close()
			src = d
		}
	default:
		return
	}
	if err == nil {
		_, _ = io.Copy(dst, src) // what was decoded before a fault still counts
	}
}

// A Decoder is [Decode] for bytes that are pushed to it. It holds a goroutine
// until it is closed.
type Decoder struct {
	pipe *io.PipeWriter
	done chan struct{}
}

// NewDecoder returns a decoder that writes to dst, which is the decoder's alone
// until Close returns.
func NewDecoder(dst io.Writer, encoding string) *Decoder {
	r, w := io.Pipe()
	d := &Decoder{pipe: w, done: make(chan struct{})}
	go func() {
		defer close(d.done)
		defer r.Close()
		Decode(dst, r, encoding)
	}()
	return d
}

// Write takes the next encoded bytes. It fails once decoding has stopped.
func (d *Decoder) Write(p []byte) (int, error) { return d.pipe.Write(p) }

// Close waits until everything written has been decoded.
func (d *Decoder) Close() {
	_ = d.pipe.Close() // never fails
	<-d.done
}

package ingest

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ratelog/ratelog/ingest/internal/pq"
)

const (
	// headBytes is how much of a file tells its format.
	headBytes = 64 << 10
	// maxLayers is how many times a file may have been compressed.
	maxLayers = 3
	// maxWindow is the most memory that a zstd stream may ask for; zstd --long's default.
	maxWindow = 128 << 20
	// Beyond freeBytes, a file may expand at most maxExpansion times. Logs expand
	// 5 to 100 times, and gzip of a single repeated byte 1,030 times.
	freeBytes    = 256 << 20
	maxExpansion = 800
)

var errJustBegun = foreignError{"it has no whole record, and may still be being written"}

// A foreignError says that a file is not a log at all, as opposed to a damaged one.
type foreignError struct{ what string }

func (e foreignError) Error() string { return e.what }

// open tells an input's format and sets the job's take.
func (w *worker) open(j *job) error {
	file, err := j.open(w.ctx)
	if errors.Is(err, fs.ErrNotExist) && j.inFolder {
		return errGone
	} else if err != nil {
		return err
	}
	j.closers = append(j.closers, file)
	var r io.Reader = &counter{file, func(n int64) error {
		if j.root != j.input {
			return j.expand(n)
		}
		j.stored.Add(n)
		w.run.advance(n)
		return nil
	}}
	for layer := range maxLayers + 2 {
		s := &stream{reader: r, job: j, line: 1}
		head, err := s.peek(j.size, layer == 0)
		if err != nil {
			return err
		}
		is := func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) }
		r = s.whole()
		switch {
		case is(gzipMagic):
			r, err = gzip.NewReader(r)
			if errors.Is(err, io.ErrUnexpectedEOF) {
				return errJustBegun
			} else if err != nil {
				return fmt.Errorf("the gzip header is damaged: %w", err)
			}
		case isBzip2(head):
			r = bzip2.NewReader(r)
		case isZstd(head):
			z, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow), zstd.WithDecoderLowmem(false))
			if err != nil {
				return err
			}
			r, j.closers = z, append(j.closers, z.IOReadCloser())
		case is("\xff\xfe"), is("\xfe\xff"), is("\xef\xbb\xbf"):
			r = transform.NewReader(r, unicode.BOMOverride(transform.Nop))
			continue
		case is(pq.Magic), is(zipMagic), isTar(head):
			at, seeks := file.(io.ReaderAt)
			// An archive in a bucket would take a request for every few bytes.
			_, remote := file.(pq.Remote)
			if seeks && layer == 0 && j.size > 0 && (is(pq.Magic) || !remote) {
				return w.openAtRandom(j, head, at, j.size)
			}
			return w.openCopy(j, head, r)
		default:
			return w.openStream(s, head)
		}
		r = &counter{r, j.expand}
	}
	return fmt.Errorf("it is compressed more than %d times over", maxLayers)
}

func (w *worker) openStream(s *stream, head []byte) error {
	for _, a := range otherFormats {
		if bytes.HasPrefix(head, []byte(a.magic)) {
			return foreignError{a.what}
		}
	}
	// Protobuf has control bytes from the start: 0x12 is the tag of a second field.
	start := head[:min(len(head), 4<<10)]
	isBinary := slices.ContainsFunc(start, func(b byte) bool { return b < '\t' || b == 0x12 })
	text := bytes.TrimLeft(head, " \t\r\n")
	switch {
	case len(text) == 0 && len(head) < headBytes:
		s.job.format = "empty"
	case isLengthPrefixed(head):
		s.job.format, s.job.take = "OTLP length-prefixed", s.frames(lengthPrefixed)
	case isBinary && head[0] == '\n':
		s.job.format, s.job.take = "OTLP protobuf", s.frames(protoField)
	case len(text) == 0 || text[0] == '{' || text[0] == '[':
		s.job.take = s.json()
	case !isBinary && stampedJSON().Match(start):
		lines := &stream{reader: &unstamped{reader: bufio.NewReaderSize(s.whole(), headBytes)}, job: s.job, line: 1}
		s.job.take = lines.json()
	default:
		err := w.openDelimited(s, head)
		if _, ok := errors.AsType[foreignError](err); ok && bytes.Contains(head, []byte("\n{")) {
			s.job.take, err = s.json(), nil // JSON among a program's other output
		} else if ok && isBinary {
			err = foreignError{"it is binary, and neither Parquet, gzip, zstd nor OTLP protobuf"}
		}
		return err
	}
	return nil
}

// openAtRandom opens one of the formats that are not read in order.
func (w *worker) openAtRandom(j *job, head []byte, data io.ReaderAt, size int64) error {
	var unread int64
	if j.root == j.input {
		unread = max(j.size-j.stored.Load(), 0)
		j.stored.Add(unread)
	}
	if bytes.HasPrefix(head, []byte(pq.Magic)) {
		return w.openParquet(j, data, size, unread)
	}
	w.run.advance(unread)
	if isTar(head) {
		return w.openArchive(j, data, size, listTar)
	}
	return w.openArchive(j, data, size, listZip)
}

// openCopy opens such a file from a stream, by way of a temporary one.
func (w *worker) openCopy(j *job, head []byte, r io.Reader) error {
	temp, err := os.CreateTemp("", "ratelog-")
	if err != nil {
		return err
	}
	// A file without a name is gone however the process ends.
	if os.Remove(temp.Name()) != nil {
		j.closers = append(j.closers, remover(temp.Name()))
	}
	j.closers = append(j.closers, temp)
	size, err := io.Copy(temp, r)
	if err != nil {
		return err
	}
	return w.openAtRandom(j, head, temp, size)
}

type remover string

func (name remover) Close() error { return os.Remove(string(name)) }

// A counter tells a function how much passes through it.
type counter struct {
	io.Reader
	count func(int64) error
}

func (c *counter) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	if refusal := c.count(int64(n)); refusal != nil {
		return n, refusal
	}
	return n, err
}

var errExplodes = fmt.Errorf("it expands to more than %d times its size, which no log does; if it is one, decompress it first", maxExpansion)

// expand counts decompressed bytes, and refuses a file that is made to explode.
func (in *input) expand(n int64) error {
	if total := in.root.decoded.Add(n); total > freeBytes && total/maxExpansion > in.root.stored.Load() {
		return errExplodes
	}
	return nil
}

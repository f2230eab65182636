// Package tree finds the attempts among spans. A span's meaning depends on its
// ancestors and descendants, which may come much later or in another file, so
// spans are first stored by trace, on disk if need be, and then counted a trace
// at a time.
package tree

import (
	"encoding/binary"
	"math"
	"sync"

	"github.com/cespare/xxhash/v2"

	"github.com/ratelog/ratelog/ingest/internal/dialect"
	"github.com/ratelog/ratelog/ingest/internal/span"
	"github.com/ratelog/ratelog/internal/spool"
)

const (
	// parts is how many ways traces are divided. One part must fit in memory.
	parts = 256
	// blockBytes is how much of a part a writer gathers before it stores it.
	blockBytes = 16 << 10
	// maxProducers is how many producers have their habits followed.
	maxProducers = 1 << 12
)

// A Store holds spans until all have been read.
type Store struct {
	spool *spool.Spool

	mu     sync.Mutex
	blocks [parts][]spool.Block
	census Census
}

// A Census counts the spans in a store.
type Census struct {
	Spans, Logs int64
	// Messages counts the log records that hold a prompt or an answer.
	Messages int64
	// Calls counts those that describe an LLM call, wrappers included.
	Calls int64

	// cacheVotes says, for each producer, by how many calls those whose input
	// leaves out the cache outnumber those whose input may include it.
	cacheVotes map[uint32]int64
}

// NewStore returns a store that keeps up to that many bytes in memory. It must be closed.
func NewStore(memory int64) *Store {
	return &Store{spool: spool.New(memory), census: Census{cacheVotes: map[uint32]int64{}}}
}

// Close removes the store's temporary file.
func (s *Store) Close() error { return s.spool.Close() }

// Census returns the counts, once every writer is closed.
func (s *Store) Census() Census { return s.census }

// A Writer adds spans to a store. It belongs to one goroutine.
type Writer struct {
	store   *Store
	pending [parts][]byte
	census  Census
}

// NewWriter returns a writer, which must be closed.
func (s *Store) NewWriter() *Writer {
	return &Writer{store: s, census: Census{cacheVotes: map[uint32]int64{}}}
}

// An entry is a stored node: the fields below, the three labels, each after its
// length in two bytes, and the body.
type entry []byte

const (
	sizeAt     = 0  // 4 bytes
	traceAt    = 4  // 8
	spanAt     = 12 // 8
	parentAt   = 20 // 8
	startAt    = 28 // 8
	endAt      = 36 // 8
	weightAt   = 44 // 4
	producerAt = 48 // 4
	responseAt = 52 // 4
	tokensAt   = 56 // 4
	roleAt     = 60
	flagsAt    = 61
	labelsAt   = 62

	maxLabel = 1 << 10
)

var le = binary.LittleEndian

func (e entry) u64(at int) uint64           { return le.Uint64(e[at:]) }
func (e entry) u32(at int) uint32           { return le.Uint32(e[at:]) }
func (e entry) start() int64                { return int64(e.u64(startAt)) }
func (e entry) end() int64                  { return int64(e.u64(endAt)) }
func (e entry) role() dialect.Role          { return dialect.Role(e[roleAt]) }
func (e entry) is(flags dialect.Flags) bool { return dialect.Flags(e[flagsAt])&flags != 0 }

func (e entry) contents() (labels [3][]byte, body []byte) {
	body = e[labelsAt:]
	for i := range labels {
		end := 2 + int(le.Uint16(body))
		labels[i], body = body[2:end], body[end:]
	}
	return labels, body
}

func hash(id []byte) uint64 {
	if len(id) == 0 {
		return 0
	}
	return xxhash.Sum64(id) | 1
}

// Add stores a span's node. Place tells the span from every other in the input,
// and stands in for a missing trace id.
func (w *Writer) Add(s *span.Span, n *dialect.Node, place uint64) error {
	w.count(s, n)
	if n.Role < dialect.HTTP && (s.Log || s.TraceID == nil) {
		return nil
	}
	trace := hash(s.TraceID)
	if trace == 0 {
		trace = hash(s.ID)
	}
	if trace == 0 {
		trace = hash(le.AppendUint64(nil, place))
	}
	end := s.End
	if end < s.Start || end-s.Start > int64(dialect.MaxDuration) {
		end = s.Start
	}
	part := trace >> 56 % parts
	b := w.pending[part]
	if cap(b) > blockBytes/16 && cap(b) < blockBytes {
		b = append(make([]byte, 0, blockBytes+blockBytes/8), b...) // the input is large enough to fill it
	}
	from := len(b)
	b = le.AppendUint32(b, 0)
	for _, v := range [...]uint64{trace, hash(s.ID), hash(s.ParentID), uint64(s.Start), uint64(end)} {
		b = le.AppendUint64(b, v)
	}
	for _, v := range [...]uint32{math.Float32bits(n.Weight), n.Producer, n.Response, n.Tokens} {
		b = le.AppendUint32(b, v)
	}
	b = append(b, byte(n.Role), byte(n.Flags))
	for _, label := range n.Labels {
		label = label[:min(len(label), maxLabel)]
		b = append(le.AppendUint16(b, uint16(len(label))), label...)
	}
	b = append(b, n.Body...)
	le.PutUint32(b[from+sizeAt:], uint32(len(b)-from))
	w.pending[part] = b
	if len(b) < blockBytes {
		return nil
	}
	return w.flush(int(part))
}

func (w *Writer) count(s *span.Span, n *dialect.Node) {
	c := &w.census
	if s.Log {
		c.Logs++
	} else {
		c.Spans++
	}
	if n.Flags&dialect.Message != 0 {
		c.Messages++
	}
	if n.Role > dialect.HTTP {
		c.Calls++
	}
	if n.Flags&dialect.Cached != 0 && len(c.cacheVotes) < maxProducers {
		c.cacheVotes[n.Producer]--
		if n.Flags&dialect.CacheExceeds != 0 {
			c.cacheVotes[n.Producer] += 2
		}
	}
}

func (w *Writer) flush(part int) error {
	block := w.store.spool.Put(w.pending[part])
	w.pending[part] = w.pending[part][:0]
	w.store.mu.Lock()
	defer w.store.mu.Unlock()
	w.store.blocks[part] = append(w.store.blocks[part], block)
	return w.store.spool.Err()
}

// Close stores what is left.
func (w *Writer) Close() error {
	for part := range w.pending {
		if len(w.pending[part]) > 0 {
			if err := w.flush(part); err != nil {
				return err
			}
		}
	}
	w.store.mu.Lock()
	defer w.store.mu.Unlock()
	total, c := &w.store.census, &w.census
	total.Spans, total.Logs, total.Messages, total.Calls = total.Spans+c.Spans, total.Logs+c.Logs, total.Messages+c.Messages, total.Calls+c.Calls
	for producer, votes := range c.cacheVotes {
		total.cacheVotes[producer] += votes
	}
	return nil
}

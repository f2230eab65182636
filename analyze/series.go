package analyze

import (
	"iter"
	"math"
	"sort"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/ratelog/ratelog/internal/agenda"
	"github.com/ratelog/ratelog/internal/spool"
)

const chunkCalls = 4096

// A series is calls in order of time, kept in a spool. It is written by one
// goroutine; once that is done, any number may read it.
type series struct {
	store  *store
	chunks []chunk
	tail   []call // the newest calls, not yet a chunk
	len    int64
}

type chunk struct {
	block spool.Block
	last  int64 // the time of its last call
}

// A store is the spool of an analysis. It keeps the first error, so that loops
// over calls need not carry one; the analysis checks it before giving a result.
type store struct {
	*spool.Spool
	err atomic.Pointer[error]
}

func (s *store) fail(err error) {
	if err != nil {
		s.err.CompareAndSwap(nil, &err)
	}
}

func (s *store) failure() error {
	if err := s.err.Load(); err != nil {
		return *err
	}
	return nil
}

// A span is a stretch of time with both ends included.
type span struct{ from, to int64 }

func always() []span { return []span{{math.MinInt64, math.MaxInt64}} }

// extend adds a span to a list that is in order of ending, merging those that touch.
func extend(list []span, s span) []span {
	for n := len(list); n > 0 && list[n-1].to >= s.from-1; n-- {
		s.from, list = min(s.from, list[n-1].from), list[:n-1]
	}
	return append(list, s)
}

// intersect returns the time that two ordered lists of spans share.
func intersect(a, b []span) (both []span) {
	for len(a) > 0 && len(b) > 0 {
		if s := (span{max(a[0].from, b[0].from), min(a[0].to, b[0].to)}); s.from <= s.to {
			both = append(both, s)
		}
		if a[0].to > b[0].to {
			a, b = b, a
		}
		a = a[1:]
	}
	return both
}

func (s *series) append(c *call) {
	s.tail = append(s.tail, *c)
	s.len++
	if len(s.tail) < chunkCalls {
		return
	}
	block, err := s.store.Put(unsafe.Slice((*byte)(unsafe.Pointer(&s.tail[0])), chunkCalls*unsafe.Sizeof(call{})))
	if s.store.fail(err); err == nil {
		s.chunks = append(s.chunks, chunk{block, c.at})
	}
	s.tail = s.tail[:0]
}

// release gives the series' memory back. The series must not be used again.
func (s *series) release() {
	for _, c := range s.chunks {
		s.store.Release(c.block)
	}
	s.chunks, s.tail = nil, nil
}

// within yields the calls inside the spans, which are in order and apart. The
// slices must not be changed or kept.
func (s *series) within(spans []span) iter.Seq[[]call] {
	return func(yield func([]call) bool) {
		scratch := scratchPool.Get().(*[]byte)
		defer scratchPool.Put(scratch)
		spans := spans
		for i := 0; i <= len(s.chunks) && len(spans) > 0; i++ {
			if i < len(s.chunks) && s.chunks[i].last < spans[0].from {
				continue
			}
			for calls := s.load(i, scratch); len(calls) > 0 && len(spans) > 0; {
				calls = calls[sort.Search(len(calls), func(i int) bool { return calls[i].at >= spans[0].from }):]
				n := sort.Search(len(calls), func(i int) bool { return calls[i].at > spans[0].to })
				if n > 0 && !yield(calls[:n]) {
					return
				}
				if calls = calls[n:]; len(calls) > 0 {
					spans = spans[1:]
				}
			}
		}
	}
}

var scratchPool = sync.Pool{New: func() any { return new([]byte) }}

func (s *series) load(i int, scratch *[]byte) []call {
	if i == len(s.chunks) {
		return s.tail
	}
	data, err := s.store.Get(s.chunks[i].block, scratch)
	if s.store.fail(err); err != nil {
		return nil
	}
	return unsafe.Slice((*call)(unsafe.Pointer(&data[0])), chunkCalls)
}

// each yields the calls inside the spans one by one. They must not be changed or kept.
func (s *series) each(spans []span) iter.Seq[*call] {
	return func(yield func(*call) bool) {
		for calls := range s.within(spans) {
			for i := range calls {
				if !yield(&calls[i]) {
					return
				}
			}
		}
	}
}

// A sorter orders calls that come a little out of order.
type sorter struct {
	into    func(*call)
	waiting agenda.Agenda[call]
}

// add holds a call back until release reaches its time.
func (s *sorter) add(c *call) { s.waiting.Push(c.at, *c) }

// release passes on the calls up to that time.
func (s *sorter) release(until int64) {
	for s.waiting.Due(until) {
		_, c := s.waiting.Pop()
		s.into(&c)
	}
}

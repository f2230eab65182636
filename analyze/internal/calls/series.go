package calls

import (
	"iter"
	"math"
	"sort"

	"github.com/ratelog/ratelog/analyze/internal/timeline"
	"github.com/ratelog/ratelog/internal/agenda"
	"github.com/ratelog/ratelog/internal/spool"
)

// A Stream yields calls in order of time, a slice at a time. The slices must not be changed or kept.
type Stream = iter.Seq[[]Call]

// A Source gives the calls that were wanted within some spans.
type Source func(timeline.Spans) Stream

// All gives every call.
func (s Source) All() Stream { return s(timeline.Always()) }

// Each yields a stream's calls one by one. They must not be changed or kept.
func Each(stream Stream) iter.Seq[*Call] {
	return func(yield func(*Call) bool) {
		for some := range stream {
			for i := range some {
				if !yield(&some[i]) {
					return
				}
			}
		}
	}
}

// Streamed returns as a stream the calls that produce hands to add, in order of time.
// Once add returns false, no more are wanted.
func Streamed(produce func(add func(*Call) bool)) Stream {
	const sliceCalls = 256
	return func(yield func([]Call) bool) {
		some, more := make([]Call, 0, sliceCalls), true
		produce(func(c *Call) bool {
			if some = append(some, *c); len(some) == sliceCalls {
				some, more = some[:0], more && yield(some)
			}
			return more
		})
		if more && len(some) > 0 {
			yield(some)
		}
	}
}

// A Series is calls in order of time, kept in a spool. Once it is made, it is safe for concurrent use.
type Series struct {
	calls *spool.Array[Call]
	// pageEnds holds the time of each page's last call.
	pageEnds []int64
}

// Keep stores a stream, for reading many times. The series is best released.
func Keep(in *spool.Spool, stream Stream) *Series {
	s := newSeries(in)
	for some := range stream {
		s.append(some)
	}
	return s
}

func newSeries(in *spool.Spool) *Series { return &Series{calls: spool.NewArray[Call](in)} }

func (s *Series) append(some []Call) {
	for pageLen := s.calls.PageLen(); len(some) > 0; {
		used := s.calls.Len() % pageLen
		if used == 0 {
			s.pageEnds = append(s.pageEnds, 0)
		}
		n := min(len(some), pageLen-used)
		s.calls.Append(some[:n]...)
		s.pageEnds[len(s.pageEnds)-1], some = some[n-1].At, some[n:]
	}
}

// Len returns the number of calls.
func (s *Series) Len() int64 { return int64(s.calls.Len()) }

// Release gives the series' room back. It must not be used again.
func (s *Series) Release() { s.calls.Release() }

// Within is the series as a Source.
func (s *Series) Within(spans timeline.Spans) Stream {
	return func(yield func([]Call) bool) {
		ahead := spans
		wanted := func(yield func(int) bool) {
			for i := 0; i < len(s.pageEnds) && len(ahead) > 0; i++ {
				if s.pageEnds[i] >= ahead[0].From && !yield(i) {
					return
				}
			}
		}
		for page := range s.calls.Pages(wanted) {
			for len(page) > 0 && len(ahead) > 0 {
				page = page[sort.Search(len(page), func(i int) bool { return page[i].At >= ahead[0].From }):]
				n := sort.Search(len(page), func(i int) bool { return page[i].At > ahead[0].To })
				if n > 0 && !yield(page[:n]) {
					return
				}
				if page = page[n:]; len(page) > 0 {
					ahead = ahead[1:]
				}
			}
		}
	}
}

// Held is calls that wait for their turn, in a stream whose calls come a little out
// of order. The zero value is empty.
type Held struct {
	waiting agenda.Agenda[Call]
	due     Call
}

// Add holds a call back.
func (h *Held) Add(c *Call) { h.waiting.Push(c.At, *c) }

// Release passes on the calls up to that time, and reports whether more are wanted.
func (h *Held) Release(until int64, to func(*Call) bool) bool {
	for h.waiting.Due(until) {
		if _, h.due = h.waiting.Pop(); !to(&h.due) {
			return false
		}
	}
	return true
}

// ReleaseAll passes on every call.
func (h *Held) ReleaseAll(to func(*Call) bool) { h.Release(math.MaxInt64, to) }

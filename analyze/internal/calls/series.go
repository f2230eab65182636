package calls

import (
	"iter"
	"math"
	"sort"
	"sync"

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

const sliceCalls = 256

var streamRooms = sync.Pool{New: func() any { return new([sliceCalls]Call) }}

// Streamed returns as a stream the calls that produce hands to add, in order of time.
// Once add returns false, no more are wanted.
func Streamed(produce func(add func(*Call) bool)) Stream {
	return func(yield func([]Call) bool) {
		room := streamRooms.Get().(*[sliceCalls]Call)
		defer streamRooms.Put(room)
		some, more := room[:0], true
		produce(func(c *Call) bool {
			some = append(some, *c)
			if len(some) == sliceCalls {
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
	// marks holds the time of the first call, and of one in every markEvery from there.
	marks []int64
}

const markEvery = 64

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
	for i := len(s.marks)*markEvery - s.calls.Len(); i < len(some); i += markEvery {
		s.marks = append(s.marks, some[i].At)
	}
	s.calls.Append(some...)
}

// Len returns the number of calls.
func (s *Series) Len() int64 { return int64(s.calls.Len()) }

// Release gives the series' room back. It must not be used again.
func (s *Series) Release() { s.calls.Release() }

// Within is the series as a Source.
func (s *Series) Within(spans timeline.Spans) Stream {
	return func(yield func([]Call) bool) {
		for _, span := range spans {
			from := sort.Search(len(s.marks), func(i int) bool { return s.marks[i] >= span.From })
			to := sort.Search(len(s.marks), func(i int) bool { return s.marks[i] > span.To })
			for some := range s.calls.Range(max(from-1, 0)*markEvery, min(to*markEvery, s.calls.Len())) {
				some = within(some, span)
				if len(some) > 0 && !yield(some) {
					return
				}
			}
		}
	}
}

func within(list []Call, span timeline.Span) []Call {
	list = list[sort.Search(len(list), func(i int) bool { return list[i].At >= span.From }):]
	return list[:sort.Search(len(list), func(i int) bool { return list[i].At > span.To })]
}

// Listed is a Source of calls that are at hand, in order of time.
func Listed(list []Call) Source {
	return func(spans timeline.Spans) Stream {
		return func(yield func([]Call) bool) {
			for _, span := range spans {
				if !yield(within(list, span)) {
					return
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
		_, h.due = h.waiting.Pop()
		if !to(&h.due) {
			return false
		}
	}
	return true
}

// ReleaseAll passes on every call.
func (h *Held) ReleaseAll(to func(*Call) bool) { h.Release(math.MaxInt64, to) }

// Merged returns the calls of two streams in one order.
func Merged(a, b Stream) Stream {
	return Streamed(func(add func(*Call) bool) {
		next, stop := iter.Pull(b)
		defer stop()
		var ahead []Call
		// passBefore adds the second stream's calls up to a time, and reports whether more are wanted.
		passBefore := func(at int64) bool {
			for more := true; more; ahead, more = next() {
				for ; len(ahead) > 0; ahead = ahead[1:] {
					if ahead[0].At >= at {
						return true
					}
					if !add(&ahead[0]) {
						return false
					}
				}
			}
			return true
		}
		for c := range Each(a) {
			if !passBefore(c.At) || !add(c) {
				return
			}
		}
		passBefore(math.MaxInt64)
	})
}

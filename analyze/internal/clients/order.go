package clients

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/ratelog/ratelog/analyze/internal/calls"
	"github.com/ratelog/ratelog/internal/buffer"
)

// A placed is a call, and its time.
type placed struct {
	at   int64
	call *calls.Call
}

// An order is calls in order of time. It keeps its memory from one use to the next.
type order struct{ calls, spare []placed }

// set puts the calls of some tasks in order, dating none before the earliest. Those of one instant keep the order of the tasks.
func (o *order) set(tasks []task, earliest int64) {
	size := 0
	for _, t := range tasks {
		size += len(t)
	}
	o.calls = buffer.Resize(o.calls, size)[:0]
	latest := earliest
	for c := range each(tasks) {
		c.At = max(c.At, earliest)
		o.calls, latest = append(o.calls, placed{c.At, c}), max(latest, c.At)
	}
	// A radix sort by the upper bits leaves each call among the few of its own short stretch of time.
	const digitBits, digits, few = 11, 2, 256
	o.spare = buffer.Resize(o.spare, len(o.calls))
	shift := max(bits.Len64(uint64(latest-earliest))-digits*digitBits, 0)
	for digit := 0; digit < digits && len(o.calls) > few; digit++ {
		var starts [1<<digitBits + 1]int32
		digitOf := func(p placed) int64 { return (p.at - earliest) >> (shift + digit*digitBits) % (1 << digitBits) }
		for _, p := range o.calls {
			starts[digitOf(p)+1]++
		}
		for i := range 1 << digitBits {
			starts[i+1] += starts[i]
		}
		for _, p := range o.calls {
			o.spare[starts[digitOf(p)]] = p
			starts[digitOf(p)]++
		}
		o.calls, o.spare = o.spare, o.calls
	}
	slices.SortStableFunc(o.calls, func(a, b placed) int { return cmp.Compare(a.at, b.at) })
}

// before yields the calls before that time, and reports whether more are wanted. It returns the rest.
func (o *order) before(at int64, yield func([]calls.Call) bool) (rest task, more bool) {
	more = true
	for some := range calls.Streamed(func(add func(*calls.Call) bool) {
		for _, p := range o.calls {
			if p.at >= at {
				rest = append(rest, *p.call)
			} else if !add(p.call) {
				return
			}
		}
	}) {
		more = yield(some)
		if !more {
			break
		}
	}
	return rest, more
}

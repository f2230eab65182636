package table

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
)

// A sortKey is, from the top, a row's source, the leading bits of its time, and its number.
type sortKey uint64

const (
	digitBits = 9
	rowBits   = 28
	timeBits  = 2 * digitBits
)

func (k sortKey) row() int { return int(k % (1 << rowBits)) }

// A sorter orders the rows of a batch by radix, several times as fast as slices.SortFunc.
type sorter struct{ keys, spare []sortKey }

// sort returns the rows that have a time, by source and then time. Rows of one
// instant keep their order.
func (s *sorter) sort(times, sources []int64) []sortKey {
	least, most, lastSource := int64(math.MaxInt64), int64(math.MinInt64), int64(0)
	for row, at := range times {
		if at != 0 {
			least, most, lastSource = min(least, at), max(most, at), max(lastSource, sources[row])
		}
	}
	shift := uint(max(bits.Len64(uint64(most-least))-timeBits, 0))
	s.keys = s.keys[:0]
	for row, at := range times {
		if at != 0 {
			s.keys = append(s.keys, sortKey(sources[row])<<(timeBits+rowBits)|sortKey(at-least)>>(shift%64)<<rowBits|sortKey(row))
		}
	}
	if len(s.keys) < 64 {
		slices.Sort(s.keys)
	} else {
		for at := rowBits; at < rowBits+timeBits+bits.Len64(uint64(lastSource)); at += digitBits {
			s.pass(uint(at))
		}
	}
	// The few rows whose times share their leading bits are still as they came.
	for start, end := 0, 1; end <= len(s.keys); end++ {
		if end < len(s.keys) && s.keys[end]>>rowBits == s.keys[start]>>rowBits {
			continue
		}
		if end-start > 1 {
			slices.SortFunc(s.keys[start:end], func(a, b sortKey) int { return cmp.Or(cmp.Compare(times[a.row()], times[b.row()]), cmp.Compare(a, b)) })
		}
		start = end
	}
	return s.keys
}

// pass sorts the keys stably by the digit at that bit.
func (s *sorter) pass(at uint) {
	var starts [1 << digitBits]int32
	for _, k := range s.keys {
		starts[k>>(at%64)%(1<<digitBits)]++
	}
	sum := int32(0)
	for i, n := range starts {
		starts[i], sum = sum, sum+n
	}
	sorted := slices.Grow(s.spare[:0], len(s.keys))[:len(s.keys)]
	for _, k := range s.keys {
		next := &starts[k>>(at%64)%(1<<digitBits)]
		sorted[*next] = k
		*next++
	}
	s.keys, s.spare = sorted, s.keys
}

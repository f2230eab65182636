package table

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	"github.com/ratelog/ratelog/internal/buffer"
)

// A sortKey is, from the top, a row's source, the leading bits of its time, and its number.
type sortKey uint64

const (
	rowBits = 28
	// Two passes sort by few sources and enough of the time that few rows tie. More sources take a third.
	digitBits     = 11
	leastTimeBits = 16
	// fewRows are sorted more quickly by insertion.
	fewRows = 48
)

func (k sortKey) row() int32 { return int32(k % (1 << rowBits)) }

// A sorter orders rows by radix, several times as fast as slices.SortFunc.
type sorter struct {
	keys, spare []sortKey
	rows        []int32
}

// sort returns the rows that have a time, by source and then time. Rows of one
// instant keep their order. sources may be nil. The result is valid until the next call.
func (s *sorter) sort(times, sources []int64) []int32 {
	least, most, anySource := int64(math.MaxInt64), int64(math.MinInt64), int64(0)
	s.rows = s.rows[:0]
	for row, at := range times {
		if at != 0 {
			least, most, s.rows = min(least, at), max(most, at), append(s.rows, int32(row))
		}
	}
	for _, source := range sources {
		anySource |= source
	}
	if anySource == 0 && (len(s.rows) <= fewRows || slices.IsSorted(times)) {
		insertionSort(s.rows, times)
		return s.rows
	}
	sourceBits := bits.Len64(uint64(anySource))
	passes := (sourceBits + leastTimeBits + digitBits - 1) / digitBits
	timeBits := passes*digitBits - sourceBits
	shift := uint(max(bits.Len64(uint64(most-least))-timeBits, 0))
	s.keys = buffer.Resize(s.keys, len(s.rows))
	for i, row := range s.rows {
		s.keys[i] = sortKey(times[row]-least)>>(shift%64)<<rowBits | sortKey(row)
		if sources != nil {
			s.keys[i] |= sortKey(sources[row]) << ((timeBits + rowBits) % 64)
		}
	}
	for pass := range passes {
		s.pass(uint(rowBits + pass*digitBits))
	}
	s.breakTies(times)
	return s.rows
}

// pass sorts the keys stably by the digit at that bit.
func (s *sorter) pass(at uint) {
	var starts [1 << digitBits]int32
	for _, k := range s.keys {
		starts[k>>(at%64)%(1<<digitBits)]++
	}
	sum := int32(0)
	for i, n := range &starts {
		starts[i], sum = sum, sum+n
	}
	sorted := buffer.Resize(s.spare, len(s.keys))
	for _, k := range s.keys {
		next := &starts[k>>(at%64)%(1<<digitBits)]
		sorted[*next] = k
		*next++
	}
	s.keys, s.spare = sorted, s.keys
}

// breakTies sets the rows from the keys, and sorts the few whose times share their leading bits.
func (s *sorter) breakTies(times []int64) {
	keys, rows := s.keys, s.rows[:len(s.keys)]
	for i, k := range keys {
		rows[i] = k.row()
	}
	for start := 0; start+1 < len(keys); start++ {
		end := start + 1
		for end < len(keys) && keys[end]>>rowBits == keys[start]>>rowBits {
			end++
		}
		if end-start > fewRows {
			slices.SortFunc(rows[start:end], func(a, b int32) int { return cmp.Or(cmp.Compare(times[a], times[b]), cmp.Compare(a, b)) })
		} else if end-start > 1 {
			insertionSort(rows[start:end], times)
		}
		start = end - 1
	}
}

func insertionSort(rows []int32, times []int64) {
	for i, row := range rows {
		for ; i > 0 && times[rows[i-1]] > times[row]; i-- {
			rows[i] = rows[i-1]
		}
		rows[i] = row
	}
}

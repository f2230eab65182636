package pq

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"time"

	"github.com/parquet-go/parquet-go/encoding/delta"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/format"

	"github.com/ratelog/ratelog/internal/buffer"
)

// Values are the decoded values of a page: whole numbers, other numbers or
// byte strings, by the column's type. A timestamp is a number of ticks.
type Values struct {
	Ints   []int64
	Floats []float64

	data  []byte
	spans []extent
	// Buffers for the encodings that cannot be read in place.
	own     []byte
	offsets []uint32
	narrow  []int32
}

type extent struct{ start, end uint32 }

// Len returns the number of values.
func (v *Values) Len() int { return len(v.Ints) + len(v.Floats) + len(v.spans) }

// IsBytes reports whether the values are byte strings.
func (v *Values) IsBytes() bool { return len(v.spans) > 0 }

// Bytes returns a byte string.
func (v *Values) Bytes(i int) []byte { return v.data[v.spans[i].start:v.spans[i].end] }

// AppendText appends a value of any type as text.
func (v *Values) AppendText(to []byte, i int) []byte {
	switch {
	case v.IsBytes():
		return append(to, v.Bytes(i)...)
	case len(v.Ints) > 0:
		return strconv.AppendInt(to, v.Ints[i], 10)
	}
	return strconv.AppendFloat(to, v.Floats[i], 'f', -1, 64)
}

func (v *Values) reset() { v.Ints, v.Floats, v.spans = v.Ints[:0], v.Floats[:0], v.spans[:0] }

var errShort = errors.New("a page does not hold the values that it claims")

func (v *Values) decode(c *Column, encoding format.Encoding, data []byte, n int) (err error) {
	v.reset()
	switch {
	case n == 0:
		return nil
	case n < 0 || n > maxPageValues:
		return errShort
	case encoding == format.Plain:
		err = v.plain(c, data, n)
	case encoding == format.ByteStreamSplit && len(data) >= n:
		width := len(data) / n
		v.own = buffer.Resize(v.own, len(data))
		for i := range n * width {
			v.own[i%n*width+i/n] = data[i]
		}
		err = v.plain(c, v.own, n)
	case encoding == format.RLE && c.physical == format.Boolean:
		runs, _ := cutPrefixed(data)
		v.own, err = decodeLevels(v.own, runs, 1, n)
		for _, b := range v.own {
			v.Ints = append(v.Ints, int64(b))
		}
	case encoding == format.DeltaBinaryPacked, encoding == format.DeltaLengthByteArray, encoding == format.DeltaByteArray:
		err = v.delta(c, encoding, data, n)
	default:
		return fmt.Errorf("encoding %v", encoding)
	}
	if err == nil && v.Len() != n {
		return errShort
	}
	if err == nil && c.divisor != 0 {
		v.decimal(c.divisor)
	}
	return err
}

func (v *Values) plain(c *Column, data []byte, n int) error {
	width := [...]int{format.Int32: 4, format.Int64: 8, format.Int96: 12, format.Float: 4, format.Double: 8, format.ByteArray: 4, format.FixedLenByteArray: max(c.length, 1)}[c.physical]
	if len(data) < max(n*width, n/8) {
		return errShort
	}
	le := binary.LittleEndian
	switch c.physical {
	case format.Boolean:
		v.Ints = fill(v.Ints, n, func(i int) int64 { return int64(data[i/8] >> (i % 8) & 1) })
	case format.Int32:
		v.Ints = fill(v.Ints, n, func(i int) int64 { return c.widen(int32(le.Uint32(data[4*i:]))) })
	case format.Int64:
		v.Ints = buffer.Resize(v.Ints, n)
		for i := range v.Ints {
			v.Ints[i] = int64(le.Uint64(data[8*i : 8*i+8]))
		}
	case format.Int96:
		v.Ints = fill(v.Ints, n, func(i int) int64 {
			const julianEpoch, day = 2_440_588, 86_400e9
			days := min(max(int64(le.Uint32(data[12*i+8:]))-julianEpoch, -1), math.MaxInt64/int64(day)-1)
			return days*day + int64(le.Uint64(data[12*i:]))
		})
	case format.Float:
		v.Floats = fill(v.Floats, n, func(i int) float64 { return float64(math.Float32frombits(le.Uint32(data[4*i:]))) })
	case format.Double:
		v.Floats = fill(v.Floats, n, func(i int) float64 { return math.Float64frombits(le.Uint64(data[8*i:])) })
	case format.FixedLenByteArray:
		v.data, v.spans = data, fill(v.spans, n, func(i int) extent { return extent{uint32(i * width), uint32((i + 1) * width)} })
	case format.ByteArray:
		v.data, v.spans = data, buffer.Resize(v.spans, n)
		end := 0
		for i := range v.spans {
			start := end + 4
			end = start + int(le.Uint32(data[end:]))
			if end > len(data) {
				return errShort
			}
			v.spans[i] = extent{uint32(start), uint32(end)}
		}
	}
	return nil
}

func fill[T any](s []T, n int, value func(int) T) []T {
	s = buffer.Resize(s, n)
	for i := range s {
		s[i] = value(i)
	}
	return s
}

func (c *Column) widen(n int32) int64 {
	if c.unsigned {
		return int64(uint32(n))
	}
	return int64(n)
}

// decimal turns a decimal's unscaled integers into numbers.
func (v *Values) decimal(divisor float64) {
	for _, n := range v.Ints {
		v.Floats = append(v.Floats, float64(n)/divisor)
	}
	for i := range v.spans {
		f := 0.0
		for at, b := range v.Bytes(i) {
			f = f*256 + float64(b)
			if at == 0 {
				f = float64(int8(b))
			}
		}
		v.Floats = append(v.Floats, f/divisor)
	}
	v.Ints, v.spans = v.Ints[:0], v.spans[:0]
}

func (v *Values) delta(c *Column, encoding format.Encoding, data []byte, n int) (err error) {
	rest, err := skipDeltas(data, n)
	if err != nil {
		return err
	}
	var packed delta.BinaryPackedEncoding
	switch {
	case encoding == format.DeltaBinaryPacked && c.physical == format.Int64:
		v.Ints, err = packed.DecodeInt64(v.Ints, data)
		return err
	case encoding == format.DeltaBinaryPacked:
		v.narrow, err = packed.DecodeInt32(v.narrow, data)
		v.Ints = fill(v.Ints, len(v.narrow), func(i int) int64 { return c.widen(v.narrow[i]) })
		return err
	case encoding == format.DeltaLengthByteArray:
		v.own, v.offsets, err = new(delta.LengthByteArrayEncoding).DecodeByteArray(v.own, data, v.offsets)
	default:
		if _, err := skipDeltas(rest, n); err != nil {
			return err
		}
		if v.narrow, err = packed.DecodeInt32(v.narrow, data[:len(data)-len(rest)]); err != nil {
			return err
		}
		size := len(rest)
		for _, prefix := range v.narrow {
			size += int(uint32(prefix))
		}
		if size > maxPageBytes {
			return errShort
		}
		v.own, v.offsets, err = new(delta.ByteArrayEncoding).DecodeByteArray(v.own, data, v.offsets)
	}
	if err != nil || len(v.offsets) != n+1 || !slices.IsSorted(v.offsets) || int(v.offsets[n]) > len(v.own) {
		return errors.Join(errShort, err)
	}
	v.data, v.spans = v.own, fill(v.spans, n, func(i int) extent { return extent{v.offsets[i], v.offsets[i+1]} })
	return nil
}

// skipDeltas checks that a delta-packed sequence claims n values, before the
// decoder allocates what it claims, and returns what follows it.
func skipDeltas(data []byte, n int) (rest []byte, err error) {
	next := func() int {
		u, size := binary.Uvarint(data)
		if size <= 0 {
			err = errShort
			return 0
		}
		data = data[size:]
		return int(u)
	}
	block, minis, total, _ := next(), next(), next(), next()
	if err != nil || total != n || minis <= 0 || block < minis || block > 1<<16 {
		return nil, errShort
	}
	for left := n - 1; left > 0 && err == nil; {
		next()
		widths := data[:minis]
		data = data[minis:]
		for i := 0; i < minis && left > 0; i, left = i+1, left-block/minis {
			data = data[min(block/minis*int(widths[i])/8, len(data)):]
		}
	}
	return data, err
}

// cutRuns returns the run-length and bit-packed runs that hold n values, so that
// the decoder, which trusts their lengths, makes few more than that.
func cutRuns(data []byte, width, n int) ([]byte, error) {
	at := 0
	for left := n; left > 0; {
		header, size := binary.Uvarint(data[at:])
		if size <= 0 || header>>1 > uint64(left)+1<<10 {
			return nil, errShort
		}
		at += size
		count, isPacked := int(header>>1), header&1 == 1
		if isPacked {
			at, left = at+count*width, left-8*count
		} else if count > 0 {
			at, left = at+(width+7)/8, left-count
		}
		if at > len(data) || left < -1<<13 {
			return nil, errShort
		}
	}
	return data[:at], nil
}

func decodeLevels(to, data []byte, most uint8, n int) ([]byte, error) {
	encoding := rle.Encoding{BitWidth: bits.Len8(most)}
	runs, err := cutRuns(data, encoding.BitWidth, n)
	if err == nil {
		to, err = encoding.DecodeLevels(buffer.Resize(to, n+slack), runs)
	}
	if err != nil {
		return to[:0], err
	}
	return to[:n], nil
}

func decodeIndexes(to []int32, data []byte, dictionary, n int) ([]int32, error) {
	runs, err := cutRuns(data[1:], int(data[0]), n)
	if err == nil {
		to, err = new(rle.DictionaryEncoding).DecodeInt32(buffer.Resize(to, n+slack), data[:1+len(runs)])
	}
	if err != nil {
		return to, err
	}
	for _, i := range to[:n] {
		if uint32(i) >= uint32(dictionary) {
			return to, errors.New("a value is not in the dictionary")
		}
	}
	return to[:n], nil
}

// AppendText appends one of the column's values as text. An id kept as 8 or 16
// raw bytes is written in hex.
func (c *Column) AppendText(to []byte, v *Values, i int) []byte {
	switch {
	case c.date && len(v.Ints) > 0:
		return time.Unix(0, 0).UTC().AddDate(0, 0, int(v.Ints[i])).AppendFormat(to, time.DateOnly)
	case c.dayTick != 0 && len(v.Ints) > 0:
		return time.Unix(0, v.Ints[i]*int64(c.dayTick)).UTC().AppendFormat(to, "15:04:05.999999999")
	case c.binary && v.IsBytes():
		raw := v.Bytes(i)
		hasSizeOfID := len(raw) == 8 || len(raw) == 16
		if hasSizeOfID && (c.length > 0 || slices.ContainsFunc(raw, func(b byte) bool { return b < ' ' || b > '~' })) {
			return hex.AppendEncode(to, raw)
		}
	}
	return v.AppendText(to, i)
}

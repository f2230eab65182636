package flat

import (
	"bytes"
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/ratelog/ratelog/ingest/internal/dialect"
	"github.com/ratelog/ratelog/ingest/internal/scalar"
	"github.com/ratelog/ratelog/instrument/record"
)

var errNegative = errors.New("is negative")

// parse returns the cell for a value's text, which is not null.
func (s *Sink) parse(b *binding, text []byte) (int64, error) {
	switch b.kind {
	case instant:
		return s.clock.Text(text)
	case tokens, count:
		n, err := scalar.Whole(text)
		if err != nil {
			return 0, err
		}
		return s.whole(b, n)
	case duration, wait, weight:
		if n, ok := scalar.Digits(text); ok {
			return s.whole(b, n)
		}
		if s.decimalComma && bytes.IndexByte(text, '.') < 0 {
			text = bytes.Replace(text, []byte(","), []byte("."), 1)
		}
		f, err := scalar.Float(text)
		if err != nil {
			if d, bad := time.ParseDuration(strings.ReplaceAll(string(text), " ", "")); bad == nil && b.kind != weight {
				return s.fraction(b, float64(d)/1e3/b.micros)
			}
			return 0, err
		}
		return s.fraction(b, f)
	case name:
		return s.names.id(text), nil
	case failure, remark:
		return s.parseFailure(b, text), nil
	case status, outcome:
		return s.parseEnding(b, text), nil
	case category:
		return s.names.kindOf(text), nil
	case path:
		address, _, _ := bytes.Cut(text, []byte("?"))
		if dialect.IsModelPath(bytes.ToLower(address)) {
			return modelPath, nil
		}
		return otherPath, nil
	case budget:
		if parsed, ok := record.ParseBudget(string(text)); ok {
			return int64(parsed), nil
		}
		return int64(record.UnknownBudget), nil
	case flag:
		if isOneOf(text, "true", "1", "t", "yes") {
			return 1, nil
		}
	}
	return 0, nil
}

func isOneOf(text []byte, words ...string) bool {
	for _, word := range words {
		if len(word) == len(text) && strings.EqualFold(word, string(text)) {
			return true
		}
	}
	return false
}

// maxCount is the largest believable figure that is not a token count.
const maxCount = 1e15

// whole returns the cell for a whole number.
func (s *Sink) whole(b *binding, n int64) (int64, error) {
	switch b.kind {
	case instant:
		return s.clock.Number(n, 0)
	case tokens:
		if n < -1 {
			return 0, errNegative
		} else if n > scalar.MaxTokens {
			return 0, scalar.ErrTooLarge
		}
		return n + 1, nil
	case count, wait:
		if n > maxCount {
			return 0, scalar.ErrTooLarge
		}
		return max(n+1, 0), nil
	case status:
		if !isHTTP(n) {
			return s.parseEnding(b, strconv.AppendInt(nil, n, 10)), nil
		}
		s.ShowsEndings = true
		return n, nil
	case flag:
		return min(max(n, 0), 1), nil
	}
	return s.fraction(b, float64(n))
}

// fraction returns the cell for any number.
func (s *Sink) fraction(b *binding, f float64) (int64, error) {
	switch {
	case math.IsNaN(f):
		return 0, nil
	case b.kind == instant:
		return s.clock.Float(f)
	case b.kind == weight:
		return int64(math.Float32bits(float32(dialect.Weight(f)))), nil
	case b.kind == wait:
		f = math.Round(f)
	case b.kind == duration:
		f *= b.micros
		if f < 0 || f > float64(dialect.MaxDuration.Microseconds()) {
			return 0, nil
		}
		return int64(f+0.5) + 1, nil
	}
	n, err := scalar.WholeOf(f)
	if err != nil {
		return 0, err
	}
	return s.whole(b, n)
}

// numeric reports whether whole and fraction can read a kind.
func (k kind) numeric() bool { return k <= duration || k == status || k == flag || k == weight }

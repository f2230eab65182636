// Package scalar reads numbers and times as logs and people spell them, and
// rejects the values that no real attempt could have.
package scalar

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// The ways in which a value can be unusable. Each completes a sentence that
// begins with the value.
var (
	ErrNotNumber = errors.New("is not a number")
	ErrNotWhole  = errors.New("is not a whole number")
	ErrTooLarge  = errors.New("is too large to be real")
	// ErrAmbiguousNumber is no fault of one row: the whole file is spelled so.
	ErrAmbiguousNumber = errors.New("could be a decimal or have a thousands separator; export the numbers without separators")
)

// MaxTokens is the largest believable token count of one attempt.
const MaxTokens = 1_000_000_000

// Digits returns the value of up to 19 decimal digits.
func Digits(text []byte) (int64, bool) {
	if len(text) == 0 || len(text) > 19 {
		return 0, false
	}
	var n uint64
	for ; len(text) >= 8; text = text[8:] {
		// Eight digits at a time: pairs, then fours, then all.
		w := binary.LittleEndian.Uint64(text) - 0x3030303030303030
		if (w|(w+0x7676767676767676))&0x8080808080808080 != 0 {
			return 0, false
		}
		w = (w*10 + w>>8) & 0x00ff00ff00ff00ff
		w = (w*100 + w>>16) & 0x0000ffff0000ffff
		n = n*1e8 + (w*10000+w>>32)&0xffffffff
	}
	for _, c := range text {
		c -= '0'
		if c > 9 {
			return 0, false
		}
		n = n*10 + uint64(c)
	}
	return int64(n), n <= math.MaxInt64
}

// Null reports whether text is one of the ways in which tools write "no value".
func Null(text []byte) bool {
	if len(text) > 5 {
		return false
	}
	switch string(text) {
	case "", "-", "null", "NULL", "Null", "None", "NaN", "nan", "NaT", "NA", "N/A", "n/a", "#N/A", "<NA>", "<nil>", `\N`:
		return true
	}
	return false
}

var (
	grouped = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^-?[1-9]\d{0,2}(?:((?:,\d{2})*(?:,\d{3})+)(?:\.\d+)?|((?:\.\d{3}){2,}(?:,\d+)?|\.\d{3},\d+)|((?:[ '’\x{a0}\x{202f}]\d{3})+)(?:[.,]\d+)?)$`)
	})
	notDigit = func(r rune) bool { return r < '0' || r > '9' }
)

// Float reads a number, which may have thousands separators or a decimal comma.
// It takes 1,234 for a thousand and more, and 1.234 for a little over one.
func Float(text []byte) (float64, error) {
	if n, ok := Digits(text); ok {
		return float64(n), nil
	}
	f, err := strconv.ParseFloat(string(text), 64)
	if err != nil && len(text) <= 40 {
		f, err = strconv.ParseFloat(string(plain(text)), 64)
	}
	if err != nil || math.IsNaN(f) {
		return 0, ErrNotNumber
	}
	return f, nil
}

// plain removes a number's thousands separators and makes its decimal mark a point.
func plain(text []byte) []byte {
	if m := grouped().FindSubmatch(text); m != nil {
		drop := " '’\u00a0\u202f"
		if m[1] != nil {
			drop = ","
		} else if m[2] != nil {
			drop = "."
		}
		text = bytes.Join(bytes.FieldsFunc(text, func(r rune) bool { return bytes.ContainsRune([]byte(drop), r) }), nil)
	}
	return bytes.Replace(text, []byte(","), []byte("."), 1)
}

// Whole reads a whole number.
func Whole(text []byte) (int64, error) {
	if n, ok := Digits(text); ok {
		return n, nil
	}
	before, after, _ := bytes.Cut(text, []byte("."))
	mayPartThousands := len(after) == 3 && len(before) > 0 && len(before) <= 3 && before[0] != '0'
	if mayPartThousands && !bytes.ContainsFunc(before, notDigit) && !bytes.ContainsFunc(after, notDigit) {
		return 0, ErrAmbiguousNumber
	}
	f, err := Float(text)
	if err != nil {
		return 0, err
	}
	return WholeOf(f)
}

// WholeOf returns f if it is a whole number.
func WholeOf(f float64) (int64, error) {
	switch {
	case math.Abs(f) > 1<<62:
		return 0, ErrTooLarge
	case f != math.Trunc(f):
		return 0, ErrNotWhole
	}
	return int64(f), nil
}

// NoID reports whether text is what tools write where they have no identifier. It must not be Null.
func NoID(text []byte) bool {
	if text[0] == '0' {
		return len(text) >= 8 && len(bytes.Trim(text, "0-x")) == 0
	}
	return len(text) <= len("undefined") && slices.ContainsFunc(placeholders, func(word string) bool { return strings.EqualFold(word, string(text)) })
}

var placeholders = []string{"unknown", "undefined", "none", "nil", "missing"}

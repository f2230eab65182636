package table

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/cespare/xxhash/v2"
)

// maxText is the most bytes of a name or an identifier that are kept as text.
const maxText = 255

// Printable returns text as valid UTF-8 of at most 255 bytes, with nothing that
// steers a terminal. Text that had to change ends in a hash of what it was, so
// that different names stay different.
func Printable(text string) string {
	if len(text) <= maxText && isPlain(text) {
		return text
	}
	clean := strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			return utf8.RuneError
		}
		return r
	}, text[:min(len(text), maxText+1)])
	if clean == text && len(text) <= maxText {
		return text
	}
	suffix := "~" + strconv.FormatUint(xxhash.Sum64String(text)>>16, 16)
	return strings.ToValidUTF8(clean[:min(len(clean), maxText-len(suffix))], "") + suffix
}

func isPlain[T string | []byte](text T) bool {
	for i := range len(text) {
		if text[i]-' ' > '~'-' ' {
			return false
		}
	}
	return true
}

// appendText appends text as Printable returns it.
func appendText(to, text []byte) []byte {
	if len(text) <= maxText && isPlain(text) {
		return append(to, text...)
	}
	return append(to, Printable(string(text))...)
}

package cli

import (
	"bytes"
	jsonv1 "encoding/json"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"io"
	"unicode"
	"unicode/utf8"
)

// writeJSON encodes as it writes, since a result may have thousands of pools.
func writeJSON(w io.Writer, value answer) error {
	out := jsontext.NewEncoder(escaper{w}, jsonv1.DefaultOptionsV1(), jsontext.WithIndent("  "))
	return json.MarshalEncode(out, value)
}

// An escaper escapes the control characters that JSON allows bare and a terminal obeys. An encoder gives it whole tokens.
type escaper struct{ to io.Writer }

func (e escaper) Write(data []byte) (int, error) {
	unsafe := func(r rune) bool { return r >= unicode.MaxASCII && steers(r) }
	var escaped []byte
	rest := data
	for i := bytes.IndexFunc(rest, unsafe); i >= 0; i = bytes.IndexFunc(rest, unsafe) {
		r, size := utf8.DecodeRune(rest[i:])
		escaped, rest = fmt.Appendf(escaped, `%s\u%04x`, rest[:i], r), rest[i+size:]
	}
	if _, err := e.to.Write(append(escaped, rest...)); err != nil {
		return 0, err
	}
	return len(data), nil
}

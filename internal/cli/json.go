package cli

import (
	"bufio"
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
	out := bufio.NewWriter(w)
	if err := json.MarshalEncode(jsontext.NewEncoder(escaper{out}, jsonv1.DefaultOptionsV1(), jsontext.WithIndent("  ")), value); err != nil {
		return err
	}
	return out.Flush()
}

// An escaper escapes the control characters that JSON allows bare and a terminal obeys. An encoder gives it whole tokens.
type escaper struct{ out *bufio.Writer }

func (e escaper) Write(data []byte) (int, error) {
	unsafe := func(r rune) bool { return r >= unicode.MaxASCII && steers(r) }
	rest := data
	for i := bytes.IndexFunc(rest, unsafe); i >= 0; i = bytes.IndexFunc(rest, unsafe) {
		r, size := utf8.DecodeRune(rest[i:])
		fmt.Fprintf(e.out, `%s\u%04x`, rest[:i], r) // The next write reports any failure.
		rest = rest[i+size:]
	}
	_, err := e.out.Write(rest)
	return len(data), err
}

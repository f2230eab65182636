package cli

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"unicode"
	"unicode/utf8"

	"github.com/ratelog/ratelog/analyze/findings"
)

// writeJSON also escapes the control characters that JSON allows bare and a terminal obeys.
func writeJSON(w io.Writer, value answer) error {
	out := bufio.NewWriter(w) // it keeps the first error for Flush
	// A result's pools are encoded one at a time, since there may be thousands.
	const indent, listBegins = "  ", "\n  \"pools\": ["
	var pools []findings.Pool
	if whole, isResult := value.(*findings.Result); isResult && len(whole.Pools) > 0 {
		rest := *whole
		pools, rest.Pools, value = whole.Pools, []findings.Pool{}, &rest
	}
	data, err := json.MarshalIndent(value, "", indent)
	if err != nil {
		return err
	}
	if pools != nil {
		end := bytes.Index(data, []byte(listBegins)) + len(listBegins)
		writeEscaped(out, data[:end])
		data = append([]byte("\n"+indent), data[end:]...)
	}
	for i := range pools {
		pool, err := json.MarshalIndent(&pools[i], indent+indent, indent)
		if err != nil {
			return err
		}
		if i > 0 {
			_ = out.WriteByte(',')
		}
		writeEscaped(out, append([]byte("\n"+indent+indent), pool...))
	}
	writeEscaped(out, append(data, '\n'))
	return out.Flush()
}

// writeEscaped writes JSON with escapes for the characters that would steer a terminal.
func writeEscaped(out *bufio.Writer, data []byte) {
	unsafe := func(r rune) bool { return r >= unicode.MaxASCII && steers(r) }
	for i := bytes.IndexFunc(data, unsafe); i >= 0; i = bytes.IndexFunc(data, unsafe) {
		r, size := utf8.DecodeRune(data[i:])
		fmt.Fprintf(out, `%s\u%04x`, data[:i], r)
		data = data[i+size:]
	}
	_, _ = out.Write(data)
}

package ingest

import (
	"bytes"
	"slices"

	"github.com/ratelog/ratelog/ingest/internal/flat"
	"github.com/ratelog/ratelog/ingest/internal/span"
)

// maxReopening is the most text that is repeated at the start of each piece of a document.
const maxReopening = 256 << 10

// A division cuts a JSON document that is too long for one chunk into two that
// are each whole: data[:end] with closing, and reopening with data[resume:].
type division struct {
	end, resume        int
	closing, reopening []byte
}

// An opening is a bracket that has not been closed.
type opening struct {
	at int
	// divisible is set if it and all those around it hold only spans or rows.
	divisible bool
}

// divideJSON finds the outermost place between two spans or rows, past the first
// quarter of data. It validates nothing, since the pieces are parsed in full.
func divideJSON(data []byte) (d division, ok bool) {
	const deepest = 12
	var open, best []opening
	var key []byte
	for at := 0; at < len(data) && len(open) < 1<<10; at++ {
		switch b := data[at]; b {
		case '"':
			start := at + 1
			at = start + stringLength(data[start:])
			key = data[start:at]
		case '{', '[':
			divisible := len(open) == 0
			if n := len(open); n > 0 && n < deepest && open[n-1].divisible {
				divisible = data[open[n-1].at] == '[' || span.FieldOf(key).HoldsSpans() || flat.IsList(key)
			}
			open = append(open, opening{at, divisible})
		case '}', ']':
			open = open[:max(len(open)-1, 0)]
			if len(open) == 0 {
				d.end, d.resume, best, ok = at+1, at+1, nil, true
			}
		case ',':
			if n := len(open); n > 0 && open[n-1].divisible && data[open[n-1].at] == '[' && at > len(data)/4 && (!ok || n <= len(best)) {
				d.end, d.resume, best, ok = at, at+1, append(best[:0], open...), true
			}
		}
	}
	for i, o := range best {
		if data[o.at] == '[' {
			d.closing, d.reopening = append(d.closing, ']'), append(d.reopening, '[')
		} else {
			// What comes before the list says whose spans they are.
			d.closing, d.reopening = append(d.closing, '}'), append(d.reopening, data[o.at:best[i+1].at]...)
		}
	}
	slices.Reverse(d.closing)
	d.reopening = bytes.ReplaceAll(d.reopening, []byte("\n"), []byte(" "))
	return d, ok && len(d.reopening) <= maxReopening
}

// stringLength returns the offset of the quote that ends a string, or the length of data.
func stringLength(data []byte) int {
	for at := 0; ; at++ {
		quote := bytes.IndexByte(data[at:], '"')
		if quote < 0 {
			return len(data)
		}
		at += quote
		escapes := 0
		for escapes < at && data[at-1-escapes] == '\\' {
			escapes++
		}
		if escapes%2 == 0 {
			return at
		}
	}
}

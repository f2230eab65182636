package wire

import "bytes"

// maxLine is the longest line that is held. A longer one is scanned as it arrives.
const maxLine = 32 << 10

// A lineReader is the state of a stream of server-sent events between writes.
type lineReader struct {
	partial []byte
	// long is set while the rest of a line goes straight to the scanner.
	long bool
	// unread is the latest event, if it was passed over.
	unread []byte
}

func (l *lineReader) emptied() lineReader {
	return lineReader{partial: l.partial[:0], unread: l.unread[:0]}
}

func (r *ResponseReader) writeLines(p []byte) {
	l := &r.lines
	for len(p) > 0 {
		line, complete := p, false
		if p[0] == '\n' { // every other line is blank
			line, p, complete = nil, p[1:], true
		} else if end := bytes.IndexByte(p, '\n'); end >= 0 {
			line, p, complete = p[:end], p[end+1:], true
		} else {
			p = nil
		}
		switch {
		case l.long:
			r.readEvent(line)
			l.long = !complete
		case complete && len(l.partial) == 0:
			r.readLine(line)
		case len(l.partial)+len(line) > maxLine:
			r.events++
			r.readEvent(bytes.TrimPrefix(l.partial, []byte("data:")))
			r.readEvent(bytes.TrimPrefix(line, []byte("data:"[min(len(l.partial), len("data:")):])))
			l.partial, l.long = l.partial[:0], !complete
		default:
			l.partial = append(l.partial, line...)
			if complete {
				r.readLine(l.partial)
				l.partial = l.partial[:0]
			}
		}
	}
}

func (r *ResponseReader) readLine(line []byte) {
	line = bytes.TrimSpace(line)
	if len(line) == 0 {
		r.endEvent()
		return
	}
	data, isData := bytes.CutPrefix(line, []byte("data:"))
	switch {
	case isData:
		data = bytes.TrimPrefix(data, []byte(" "))
	case bytes.HasPrefix(line, []byte("event:")):
		r.errorEvent = string(bytes.TrimSpace(line[len("event:"):])) == "error"
		return
	case line[0] != '{' && !r.scanner.open(): // Gemini ends a failed stream with bare JSON
		return
	}
	if len(data) == 0 {
		return
	}
	r.events++
	switch {
	case string(data) == "[DONE]":
		r.ended = true
	case r.scanner.open() || data[len(data)-1] != '}' || r.worthReading(data):
		r.readEvent(data)
		r.scanner.write([]byte{'\n'})
	case r.measures:
		r.readChoices(data)
	default:
		r.lines.unread = appendUpTo(r.lines.unread[:0], data, maxLine)
	}
}

// readChoices reads a chunk from its choices on. What precedes them is the same in every chunk.
func (r *ResponseReader) readChoices(chunk []byte) {
	if at := bytes.Index(chunk, []byte(`"choices"`)); at >= 0 {
		r.scanner.push('{')
		r.scanner.write(chunk[at:])
		r.endEvent()
	}
}

// flushLines reads what a stream's end makes worth reading: a last line with no
// line break, and the last text event, which says whether the model had finished.
func (r *ResponseReader) flushLines() {
	r.readLine(r.lines.partial)
	r.endEvent()
	if !r.ended && !r.finished {
		r.readEvent(r.lines.unread)
		r.endEvent()
	}
	r.lines = r.lines.emptied()
}

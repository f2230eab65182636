package flat

import (
	"bytes"
	"encoding/json"
	"errors"

	"github.com/ratelog/ratelog/ingest/internal/walk"
)

const (
	// maxMembers is how many keys of one object have their meaning remembered.
	maxMembers = 1 << 10
	maxDepth   = 6
)

// IsList reports whether a key is one under which exports keep their rows.
func IsList(key []byte) bool {
	switch string(key) {
	case "data", "rows", "records", "Records", "calls", "requests", "attempts", "logs", "items", "results":
		return true
	}
	return false
}

var (
	errNotObject = errors.New("the row is not a JSON object")
	errNotCall   = errors.New("the row has no model, token count or status")
)

// JSON reads one document: a row, a list of rows, or an object that holds such a
// list. The error is about the document, which then adds no row beyond those
// that were complete in a list. Errors that stop the file come from Flush.
func (s *Sink) JSON(j *walk.Cursor, line int64) error {
	return s.jsonRows(j, line, 0)
}

func (s *Sink) jsonRows(j *walk.Cursor, line int64, depth int) error {
	switch next := j.Peek(); {
	case next == '[' && depth < 2:
		return j.Elements(func() error { return s.jsonRows(j, line, depth+1) })
	case next != '{':
		if err := j.Skip(); err != nil {
			return err
		}
		s.Skip(line, errNotObject)
		return nil
	}
	row, err := s.addRow(line)
	if err != nil {
		s.fatal = err
		return j.Skip()
	}
	var call, unknown, filled bool
	err = j.Members(func(key []byte) error {
		if row < 0 {
			return j.Skip()
		}
		if filled = true; depth == 0 && s.layout.Wrapped && IsList(key) && j.Peek() == '[' {
			s.rejected[row], row = nil, -1
			return s.jsonRows(j, line, 1)
		}
		b := s.member(&s.root, key)
		unknown = unknown || b == nil || b.kind == nested
		shown, err := s.value(b, row, j, 0)
		call = call || shown
		return err
	})
	switch {
	case row < 0:
	case err != nil || !filled:
		s.rejected[row] = nil
	case unknown && !call:
		s.rejected[row] = errNotCall
	}
	return err
}

// member returns the binding of a key inside an object.
func (s *Sink) member(outer *binding, key []byte) *binding {
	b, ok := outer.members[string(key)]
	if ok {
		return b
	}
	if outer.path == "" {
		b = s.schema.bind(string(key))
	} else {
		b = s.schema.bind(outer.path + "." + string(key))
	}
	if outer.members == nil {
		outer.members = map[string]*binding{}
	}
	if len(outer.members) < maxMembers && len(key) < 200 {
		outer.members[string(key)] = b
	}
	return b
}

// value reads the value of a key, and reports whether it shows an LLM call.
func (s *Sink) value(b *binding, row int, j *walk.Cursor, depth int) (call bool, err error) {
	next := j.Peek()
	switch {
	case b == nil || depth > maxDepth:
		return false, j.Skip()
	case next == '{' && b.holder && b.role != errorText:
		err = j.Members(func(key []byte) error {
			shown, err := s.value(s.member(b, key), row, j, depth+1)
			call = call || shown
			return err
		})
		return call, err
	case next == '[' && (b.holder || b.kind == header):
		first := true
		err = j.Elements(func() (err error) {
			if !first {
				return j.Skip()
			}
			first = false
			call, err = s.value(b, row, j, depth+1)
			return err
		})
		return call, err
	case next == '[', next == '{' && b.role != errorText, b.kind == nested && next != '"':
		return false, j.Skip()
	}
	text, err := j.Text()
	if err != nil || next == 'f' && (b.role == errorText || b.role == errorType) {
		return false, err
	}
	if next != '"' && b.kind.numeric() && b.kind != instant {
		// In JSON a point is never a thousands separator.
		if at := bytes.IndexByte(text, '.'); at >= 0 && at == len(text)-len(".000") {
			s.text = append(append(s.text[:0], text...), '0')
			text = s.text
		}
	}
	s.set(b, row, text)
	return b.showsCall() || b.kind == nested && s.layout.HasCalls, nil
}

// setNested reads a cell that holds a JSON object, and reports whether that is all it is.
func (s *Sink) setNested(b *binding, row int, text []byte) bool {
	if b.role == errorText {
		return false // the classifier reads an error's body whole
	}
	if s.inNested || !json.Valid(text) {
		return b.kind == nested
	}
	// The layout's bindings are shared, and a holder's members are filled in as it is read.
	holder := s.holders[b.path]
	if holder == nil {
		holder = &binding{column: column{role: unstored, kind: nested}, path: b.path, holder: true}
		s.holders[b.path] = holder
	}
	s.inNested = true
	s.inner.Reset(text)
	_, _ = s.value(holder, row, &s.inner, 1) // the text is valid
	s.inNested = false
	return true
}

package flat

import (
	"bytes"
	"errors"

	"github.com/ratelog/ratelog/ingest/internal/walk"
	"github.com/ratelog/ratelog/internal/table"
)

const (
	// maxMembers is how many keys of one object have their meaning remembered.
	maxMembers = 1 << 10
	maxDepth   = 6
)

// IsList reports whether a key is one under which exports keep their rows.
func IsList(key []byte) bool {
	switch string(key) {
	case "data", "rows", "records", "Records", "calls", "requests", "attempts", "logs", "items", "results", "events", "logEvents":
		return true
	}
	return false
}

var errNotObject = errors.New("the row is not a JSON object")

// IsRow reports whether the next value is an object, or a list of fields and values as a CloudWatch query gives one.
func IsRow(j *walk.Cursor) bool {
	if j.Peek() != '[' {
		return j.Peek() == '{'
	}
	defer j.Seek(j.Offset())
	return j.Take("[") && j.Peek() == '{' && j.Take("{") && j.Peek() == '"' && j.Take(`"field"`)
}

// Fields calls f with each key of a row, and f must move past its value.
func Fields(j *walk.Cursor, f func(key []byte) error) error {
	if j.Peek() == '{' {
		return j.Members(f)
	}
	return j.Elements(func() error {
		var field []byte
		return j.Members(func(key []byte) (err error) {
			if string(key) == "value" {
				return f(field)
			}
			field, err = j.Text()
			return err
		})
	})
}

// JSON reads one document: a row, a list of rows, or an object that holds such a
// list. The error is about the document, which then adds no row beyond those
// that were complete in a list. Errors that stop the file come from Flush.
func (s *Sink) JSON(j *walk.Cursor, line int64) error {
	return s.jsonRows(j, line, 0)
}

func (s *Sink) jsonRows(j *walk.Cursor, line int64, depth int) error {
	switch {
	case IsRow(j):
	case j.Peek() == '[' && depth < 2:
		return j.Elements(func() error { return s.jsonRows(j, line, depth+1) })
	default:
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
	root := s.holder("")
	err = Fields(j, func(key []byte) error {
		if row < 0 {
			return j.Skip()
		}
		filled = true
		if depth == 0 && s.layout.Wrapped && IsList(key) && j.Peek() == '[' {
			s.ignored, row = append(s.ignored, row), -1
			return s.jsonRows(j, line, 1)
		}
		b := s.member(root, key)
		unknown = unknown || b == nil || b.onlyHints()
		shown, err := s.value(b, row, j, 0)
		call = call || shown
		return err
	})
	switch {
	case row < 0:
	case err != nil || !filled:
		s.ignored = append(s.ignored, row)
	case unknown && !call:
		s.doubtful = append(s.doubtful, row)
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
		b = s.schema.bind(s.product, string(key))
	} else {
		b = s.schema.bind(s.product, outer.path+"."+string(key))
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
	case next == '{' && b.holder && b.kind != failure:
		err = j.Members(func(key []byte) error {
			shown, err := s.value(s.member(b, key), row, j, depth+1)
			call = call || shown
			return err
		})
		return call, err
	case next == '[' && (b.holder && b.kind != failure || b.kind == header || b.kind == tokens && s.product.nothingElse):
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
	case (next == '[' || next == '{') && b.kind != failure, b.kind == nested && next != '"':
		return false, j.Skip()
	}
	text, err := j.Text()
	if err != nil {
		return false, err
	}
	s.ShowsEndings = s.ShowsEndings || b.showsErrors()
	if next != '"' && b.kind.numeric() && b.kind != instant {
		// In JSON a point is never a thousands separator.
		if at := bytes.IndexByte(text, '.'); at >= 0 && at == len(text)-len(".000") {
			s.text = append(append(s.text[:0], text...), '0')
			text = s.text
		}
	}
	// A conversation has other records than its calls.
	return s.set(b, row, text) && (b.role != table.Conversation || !s.layout.HasTokens), nil
}

// holder returns the binding of an object. The layout's own are shared, and a holder's members are filled in as it is read.
func (s *Sink) holder(path string) *binding {
	if s.holders[path] == nil {
		s.holders[path] = &binding{role: unstored, kind: nested, path: path, holder: true}
	}
	return s.holders[path]
}

// setNested reads a cell that may hold a JSON object, and reports whether it does and whether that shows a call.
// A logged body may have been cut short; what comes before the cut holds.
func (s *Sink) setNested(b *binding, row int, text []byte) (call, isObject bool) {
	if s.nesting == len(s.inner) {
		return false, b.kind == nested
	}
	j, holder := &s.inner[s.nesting], b.path
	// A log service keeps each line of another program's log as its message.
	if b.kind == remark {
		holder = ""
		s.recognise(j, text)
	}
	s.nesting++
	j.Reset(text)
	call, err := s.value(s.holder(holder), row, j, 1)
	s.nesting--
	return call, err == nil || b.kind == nested
}

// recognise reads the rest of the part as a product's log, if an object is one of its records.
func (s *Sink) recognise(j *walk.Cursor, object []byte) {
	// Most messages are of no product, so only the first few of a part are tried.
	const mostTried = 20
	if s.product != anyProduct || s.tried == mostTried {
		return
	}
	var keys []string
	j.Reset(object)
	_ = j.Members(func(key []byte) error { // the keys before any damage will do
		keys = append(keys, string(key))
		return j.Skip()
	})
	s.tried++
	s.readAs(productOf(keys))
}

package ingest

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"

	"github.com/ratelog/ratelog/ingest/internal/flat"
	"github.com/ratelog/ratelog/ingest/internal/span"
	"github.com/ratelog/ratelog/ingest/internal/walk"
)

// A sample is the keys at the start of some JSON.
type sample struct {
	schema *flat.Schema
	// keys are those of the records and of what is around them. Paths are those of
	// the records, and of the objects in them that may hold a column.
	keys, paths []string
	wrapped     bool
}

const (
	sampleRecords = 200
	sampleKeys    = 500
	sampleDepth   = 4
)

var errEnough = errors.New("enough has been seen")

// sniffJSON sets an input's format, and its layout if it is a call log.
func (in *input) sniffJSON(schema *flat.Schema, data []byte) error {
	s := sample{schema: schema}
	data = bytes.TrimLeft(data, space)
	for records := 0; records < sampleRecords && len(data) > 0; records++ {
		if opens(data[0]) {
			before := len(s.keys)
			// A record that is damaged or cut off still shows its first keys.
			_ = s.value(walk.New(data), 0)
			if len(s.keys) > before {
				layout := schema.Layout(s.keys)
				in.format = spanFormat(s.keys, layout)
				if in.format != "" {
					return nil
				}
				if layout.HasTime && layout.HasTokens {
					break
				}
			}
		}
		next := bytes.Index(data, []byte("\n{"))
		if next < 0 {
			break
		}
		data = data[next+1:]
	}
	in.format, in.layout = "JSON call log", schema.Partition(schema.Layout(s.paths), in.name)
	in.layout.Wrapped, in.layout.Unasked = s.wrapped, in.inFolder
	const longestEmpty = 64 // as in [] or {}, with white space
	isOneLine := len(bytes.TrimSpace(data)) > 0 && !bytes.Contains(data, []byte("\n"))
	switch {
	case len(s.keys) == 0 && len(data) < longestEmpty && json.Valid(data):
		in.format = "empty"
	case len(s.keys) == 0 || !in.layout.HasTime && isOneLine && !json.Valid(data):
		return foreignError{"it begins like JSON, but has no object that can be read; it may still be being written"}
	case !in.layout.HasTime:
		return notCallLog("JSON with the keys", s.paths, in.layout)
	}
	return nil
}

// spanFormat returns the container that a table's rows or a document's records are spans of, or nothing if they may be a call log's.
func spanFormat(names []string, layout *flat.Layout) string {
	format := span.FormatOf(names)
	if format == span.Langfuse || format == span.Phoenix || !layout.HasTime || !layout.HasTokens {
		return format
	}
	return ""
}

// identify sets the format of a table with those columns, and its layout if it is a call log.
func (in *input) identify(schema *flat.Schema, container string, names []string, layout *flat.Layout) error {
	switch format := spanFormat(names, layout); {
	case format != "":
		in.format = format + " in " + container
	case !layout.HasCalls:
		return notCallLog("a "+container+" table with the columns", names, layout)
	default:
		in.format, in.layout = container+" call log", schema.Partition(layout, in.name)
		layout.Unasked = in.inFolder
	}
	return nil
}

// value samples a record, the first of a list of them, or an envelope.
func (s *sample) value(j *walk.Cursor, depth int) error {
	switch {
	case depth > sampleDepth:
	case j.Peek() == '[' && !flat.IsRow(j):
		return j.Elements(func() error { return errors.Join(s.value(j, depth+1), errEnough) })
	case flat.IsRow(j):
		return flat.Fields(j, func(key []byte) error {
			s.keys = appendNew(s.keys, string(key))
			switch name := string(key); {
			case span.FormatOf([]string{name}) != "" && j.Peek() == '[':
				return errEnough
			case depth == 0 && flat.IsList(key) && j.Peek() == '[' && !s.schema.Layout(s.paths).HasTime:
				s.wrapped = true
				return s.value(j, depth+1)
			case name == "spans" || name == "trace" || name == "result":
				return s.value(j, depth+1)
			default:
				return s.path(j, name, 0)
			}
		})
	}
	return j.Skip()
}

func (s *sample) path(j *walk.Cursor, path string, depth int) error {
	s.paths = appendNew(s.paths, path)
	switch next := j.Peek(); {
	case depth > sampleDepth || next != '{' && next != '[' || len(s.paths) == sampleKeys || !s.schema.Holds(path):
		return j.Skip()
	case next == '[':
		return j.Elements(func() error { return s.path(j, path, depth+1) })
	}
	return j.Members(func(key []byte) error { return s.path(j, path+"."+string(key), depth+1) })
}

func appendNew(list []string, name string) []string {
	if len(list) == sampleKeys || slices.Contains(list, name) {
		return list
	}
	return append(list, name)
}

package span

import (
	"github.com/ratelog/ratelog/ingest/internal/walk"
)

// JSON decodes one document: a span, an envelope of spans, or a list of either.
// The JSON containers differ in little but their keys, so one walk reads them all.
func (d *Decoder) JSON(j *walk.Cursor) error {
	return d.finish(d.values(j, groups, 0))
}

// values reads the objects that a key of that field holds.
func (d *Decoder) values(j *walk.Cursor, f Field, depth int) error {
	if depth > maxDepth {
		return errDeep
	}
	switch j.Peek() {
	case '[':
		return j.Elements(func() error { return d.values(j, f, depth+1) })
	case '{':
		return d.object(j, f, depth)
	}
	return j.Skip()
}

// object reads a span or an envelope; only its keys tell which.
func (d *Decoder) object(j *walk.Cursor, in Field, depth int) error {
	s, mark := d.begin(), d.mark()
	outerResource, outerScope := d.resource, d.scope
	var byProcess map[string][]Attr
	envelope := false
	err := j.Members(func(key []byte) error {
		switch f := FieldOf(key); {
		case f == Ignored && AttributeOf(key) != nil:
			return d.pair(&s, AttributeOf(key), j, false, depth)
		case f == Ignored:
			return j.Skip()
		case f.HoldsSpans():
			// Langfuse's download repeats the observations inside the trace.
			if in == trace && string(key) == "observations" || f != spans && s.Start != 0 {
				return j.Skip()
			}
			envelope = true
			if s.Resource != nil {
				d.resource = s.Resource
			}
			if s.hasScope {
				d.scope = s.Scope
			}
			return d.values(j, f, depth+1)
		case f == processes:
			byProcess = map[string][]Attr{}
			return d.processes(j, byProcess, depth)
		default:
			return d.field(&s, f, j, depth)
		}
	})
	d.resource, d.scope = outerResource, outerScope
	switch {
	case err != nil:
		return err
	case envelope:
		d.complete(d.since(mark), &s, byProcess)
		s.firstAttr = len(d.attrs)
		if s.session != nil {
			d.addRecord(&s)
		}
		if len(d.spans) >= batchSpans {
			d.flush()
		}
	case in == logRecords:
		s.Log, s.ParentID, s.ID = true, s.ID, nil
		d.add(&s)
	case in == spans || s.TraceID != nil || s.ID != nil:
		d.addRecord(&s)
	}
	return nil
}

// addRecord adds a span, or a Langfuse trace: its id is the trace id of others.
func (d *Decoder) addRecord(s *Span) {
	if s.TraceID == nil {
		s.TraceID, s.ID = s.ID, nil
	}
	d.add(s)
}

// complete gives spans what their envelope stated after them.
func (d *Decoder) complete(inside []Span, envelope *Span, byProcess map[string][]Attr) {
	for i := range inside {
		s := &inside[i]
		if s.Resource == nil {
			s.Resource = envelope.Resource
			if byProcess != nil {
				s.Resource = byProcess[string(s.process)]
			}
		}
		if s.Scope == nil {
			s.Scope = envelope.Scope
		}
	}
}

func (d *Decoder) processes(j *walk.Cursor, into map[string][]Attr, depth int) error {
	return j.Members(func(id []byte) error {
		var holder Span
		err := d.structure(&holder, process, j, depth+1)
		into[string(id)] = holder.Resource
		return err
	})
}

func (d *Decoder) field(s *Span, f Field, j *walk.Cursor, depth int) error {
	if next := j.Peek(); f >= Attributes && (next == '{' || next == '[') {
		return d.structure(s, f, j, depth+1)
	}
	if j == &d.inner && f >= Attributes {
		return j.Skip() // JSON inside a string inside a string
	}
	text, err := j.Text()
	if err != nil {
		return err
	}
	return d.set(s, f, text)
}

func (d *Decoder) structure(s *Span, f Field, j *walk.Cursor, depth int) error {
	if depth > maxDepth {
		return errDeep
	}
	switch f {
	case Attributes, ResourceAttributes, EventAttributes, tags:
		return d.attributes(s, j, f == tags, depth)
	case resource, process:
		// The attributes of the span so far stay together, after the resource's.
		if s.hasResource {
			return j.Skip()
		}
		s.hasResource = true
		own := d.attrs[s.firstAttr:]
		holder := d.begin()
		err := d.attributes(&holder, j, false, depth)
		s.Resource, s.firstAttr = d.attrs[holder.firstAttr:], len(d.attrs)
		d.attrs = append(d.attrs, own...)
		return err
	}
	if j.Peek() == '[' {
		return j.Elements(func() error { return d.structure(s, f, j, depth+1) })
	}
	return j.Members(func(key []byte) error {
		switch inner := FieldOf(key); {
		case f == context && inner < Attributes && inner != Ignored, f == status && (inner == statusCode || inner == message):
			return d.field(s, inner, j, depth)
		case f == scope && inner == name:
			return d.field(s, scopeName, j, depth)
		case (f == parent || f == references) && inner == spanID && s.ParentID == nil:
			return d.field(s, parentID, j, depth)
		case f == events && (inner == Attributes || inner == EventAttributes), f == metadata && inner == Attributes:
			return d.field(s, Attributes, j, depth)
		case f == metadata && string(key) == ProviderInMetadata:
			return d.pair(s, providerInMetadata, j, false, depth)
		case f == metadata && string(key) == "resourceAttributes":
			return d.field(s, ResourceAttributes, j, depth)
		}
		return j.Skip()
	})
}

// attributes reads a list of key-value pairs, an object, or a list of objects.
func (d *Decoder) attributes(s *Span, j *walk.Cursor, tagged bool, depth int) error {
	if depth > maxDepth {
		return errDeep
	}
	if j.Peek() != '[' {
		return d.pairs(s, j, tagged, depth)
	}
	return j.Elements(func() error {
		if taken, err := d.otlpPair(s, j); taken {
			return err
		}
		if j.Peek() == '"' && j != &d.inner {
			return d.field(s, Attributes, j, depth)
		}
		return d.pairs(s, j, tagged, depth)
	})
}

// otlpPair reads an attribute with a string or an integer, if it is spelled as
// exporters spell it. That is most of an export, so it is matched as a whole.
func (d *Decoder) otlpPair(s *Span, j *walk.Cursor) (taken bool, err error) {
	start := j.Offset()
	if j.Take(`{"key":`) {
		name, ok := j.Plain()
		if ok && (j.Take(`,"value":{"stringValue":`) || j.Take(`,"value":{"intValue":`)) {
			key := d.Keys(name)
			value, plain := j.Plain()
			if !plain && key == 0 {
				err = j.Skip()
			} else if !plain {
				value, err = j.Text()
			}
			if err != nil || j.Take("}}") {
				d.attr(s, key, name, value)
				return true, err
			}
		}
	}
	j.Seek(start)
	return false, nil
}

// pairs reads an object that is one key-value pair, or whose members each are.
func (d *Decoder) pairs(s *Span, j *walk.Cursor, tagged bool, depth int) error {
	var name, early []byte
	return j.Members(func(key []byte) (err error) {
		switch string(key) {
		case "key", "Key":
			name, err = j.Text()
			if err != nil || early == nil {
				return err
			}
			return d.pair(s, name, walk.New(early), tagged, depth)
		case "value", "Value":
			if name != nil {
				return d.pair(s, name, j, tagged, depth)
			}
			early, err = j.Raw()
			return err
		case "attributes", "tags":
			return d.attributes(s, j, tagged, depth+1)
		case "serviceName":
			key = serviceName
		}
		return d.pair(s, key, j, tagged, depth)
	})
}

func (d *Decoder) pair(s *Span, name []byte, j *walk.Cursor, tagged bool, depth int) error {
	if tagged {
		if taken, err := d.tag(s, name, j); taken {
			return err
		}
	}
	key := d.Keys(name)
	if key == 0 {
		return j.Skip()
	}
	value, err := attributeValue(j, depth)
	d.attr(s, key, name, value)
	return err
}

// attributeValue returns the text of a value, whether or not it is wrapped with its type.
func attributeValue(j *walk.Cursor, depth int) (text []byte, err error) {
	if depth > maxDepth {
		return nil, errDeep
	}
	switch j.Peek() {
	case '[':
		err = j.Elements(func() (err error) {
			if text != nil {
				return j.Skip()
			}
			text, err = attributeValue(j, depth+1)
			return err
		})
	case '{':
		err = j.Members(func(key []byte) (err error) {
			switch string(key) {
			case "stringValue", "intValue", "doubleValue", "boolValue", "string_value", "int_value", "double_value", "bool_value":
				text, err = j.Text()
			case "arrayValue", "array_value", "values", "Value":
				text, err = attributeValue(j, depth+1)
			default:
				err = j.Skip()
			}
			return err
		})
	default:
		text, err = j.Text()
	}
	return text, err
}

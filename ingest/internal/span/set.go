package span

import (
	"bytes"

	"github.com/ratelog/ratelog/ingest/internal/scalar"
	"github.com/ratelog/ratelog/ingest/internal/walk"
)

// The attributes that stand for fields of other containers.
var (
	serviceName           = []byte("service.name")
	eventNameKey          = []byte("event.name")
	openInferenceKindKey  = []byte("openinference.span.kind")
	providerInMetadata    = []byte(ProviderInMetadata)
	sessionID             = []byte("session.id")
	observationAttributes = [...][]byte{
		observationType:       []byte("langfuse.observation.type"),
		observationModel:      []byte("langfuse.observation.model.name"),
		observationUsage:      []byte("langfuse.observation.usage_details"),
		observationParameters: []byte("langfuse.observation.model.parameters"),
	}
)

// set gives a span one field, from its text.
func (d *Decoder) set(s *Span, f Field, text []byte) error {
	if len(text) == 0 {
		return nil
	}
	switch f {
	case traceID:
		s.TraceID = d.id(text)
	case spanID:
		s.ID = d.id(text)
	case parentID:
		s.ParentID = d.id(text)
	case traceState:
		s.TraceState = text
	case name:
		s.Name = text
	case scopeName:
		s.Scope, s.hasScope = text, true
	case kind:
		s.Kind = kindOf(text)
	case start:
		// A log record has two times; the earlier is when it happened.
		if at := instant(text); at != 0 && (s.Start == 0 || at < s.Start) {
			s.Start = at
		}
	case end:
		s.End = instant(text)
	case durationNS, durationUS:
		if n, err := scalar.Float(text); err == nil && n < 1e15 {
			s.duration = int64(n)
			if f == durationUS {
				s.duration = int64(n * 1e3)
			}
		}
	case statusCode, status:
		s.Failed = s.Failed || isError(text)
	case message:
		s.Message = text
	case service:
		d.named(s, serviceName, text)
	case shared:
		s.shared = string(text) == "true"
	case processID:
		s.process = text
	case eventName:
		d.named(s, eventNameKey, text)
	case session:
		s.session = text
	case openInferenceKind:
		// Tables of other spans have this column too, for the kind that OpenTelemetry defines.
		s.Kind = kindOf(text)
		if s.Kind == Local && !bytes.Contains(bytes.ToLower(text), []byte("internal")) {
			d.named(s, openInferenceKindKey, text)
		}
	case metadata:
		if text[0] == '{' {
			d.inner.Reset(text)
			_ = d.structure(s, f, &d.inner, maxDepth-4) // it is the user's own, and may be cut short
		}
	case observationType, observationModel, observationUsage, observationParameters:
		d.named(s, observationAttributes[f], text)
	case Attributes, ResourceAttributes, EventAttributes, events:
		// A table keeps these as JSON inside a string. A data frame writes its events as Python prints them.
		if (text[0] == '{' || text[0] == '[') && !bytes.HasPrefix(text, []byte("[{'")) {
			d.inner.Reset(text)
			return d.structure(s, f, &d.inner, maxDepth-4)
		}
	}
	return nil
}

// tag takes an attribute of Jaeger or Zipkin, which keep some fields among them.
func (d *Decoder) tag(s *Span, name []byte, j *walk.Cursor) (taken bool, err error) {
	var f Field
	switch string(name) {
	case "span.kind":
		f = kind
	case "otel.scope.name", "otel.library.name":
		f = scopeName
	case "otel.status_code":
		f = statusCode
	case "otel.status_description", "error":
		f = message
	case "w3c.tracestate":
		f = traceState
	default:
		return false, nil
	}
	text, err := j.Text()
	if err != nil {
		return true, err
	}
	if string(name) == "error" {
		s.Failed = s.Failed || string(text) != "false"
		if bytes.EqualFold(text, []byte("true")) || string(text) == "false" {
			return true, nil
		}
	}
	return true, d.set(s, f, text)
}

package span

import (
	"bytes"
)

// A Field is what a JSON key or a table's column holds.
type Field uint8

// The fields. Those from Attributes on may hold a structure.
const (
	Ignored Field = iota
	traceID
	spanID
	parentID
	traceState
	name
	scopeName
	kind
	start
	end
	durationNS
	durationUS
	statusCode
	message
	service
	shared
	processID
	eventName
	observationType
	observationModel
	observationUsage
	observationParameters
	session
	openInferenceKind

	Attributes
	ResourceAttributes
	EventAttributes
	events
	resource
	scope
	status
	context
	parent
	references
	tags
	process
	processes
	metadata

	groups
	spans
	logRecords
	trace
)

// IsID reports whether the field is an id, which a table may keep as raw bytes.
func (f Field) IsID() bool { return f == traceID || f == spanID || f == parentID }

// HoldsSpans reports whether the field is a part of an envelope that spans are inside.
func (f Field) HoldsSpans() bool { return f >= groups }

// FieldOf returns the field of a key or a column, in whichever container uses that name.
func FieldOf(key []byte) Field {
	switch string(key) {
	case "traceId", "trace_id", "TraceId", "traceID", "TraceID", "context.trace_id":
		return traceID
	case "spanId", "span_id", "SpanId", "spanID", "SpanID", "id", "context.span_id":
		return spanID
	case "parentSpanId", "parent_span_id", "ParentSpanId", "parentSpanID", "parentId", "parent_id", "parentObservationId", "parent_observation_id":
		return parentID
	case "traceState", "trace_state", "TraceState":
		return traceState
	case "name", "Name", "SpanName", "operationName":
		return name
	case "ScopeName", "scope_name":
		return scopeName
	case "kind", "SpanKind":
		return kind
	case "startTimeUnixNano", "start_time_unix_nano", "StartTime", "startTime", "start_time", "timestamp", "Timestamp",
		"timeUnixNano", "time_unix_nano", "observedTimeUnixNano", "observed_time_unix_nano":
		return start
	case "endTimeUnixNano", "end_time_unix_nano", "EndTime", "endTime", "end_time":
		return end
	case "Duration", "duration_time_unix_nano":
		return durationNS
	case "duration":
		return durationUS
	case "code", "Code", "StatusCode", "status_code", "level":
		return statusCode
	case "message", "Description", "description", "StatusMessage", "statusMessage", "status_message", "status_status_message":
		return message
	case "ServiceName", "service_name", "serviceName":
		return service
	case "shared":
		return shared
	case "processID":
		return processID
	case "eventName", "event_name":
		return eventName
	case "type":
		return observationType
	case "model", "provided_model_name", "providedModelName":
		return observationModel
	case "usageDetails", "usage_details":
		return observationUsage
	case "modelParameters", "model_parameters":
		return observationParameters
	case "sessionId", "session_id":
		return session
	case "span_kind":
		return openInferenceKind
	case "attributes", "Attributes", "SpanAttributes", "span_attributes":
		return Attributes
	case "ResourceAttributes", "resource_attributes":
		return ResourceAttributes
	case "Events.Attributes", "EventsAttributes", "fields":
		return EventAttributes
	case "events", "Events", "events_json", "logs":
		return events
	case "resource", "Resource":
		return resource
	case "scope", "instrumentationLibrary", "instrumentation_library", "InstrumentationScope", "InstrumentationLibrary":
		return scope
	case "status", "Status":
		return status
	case "context", "SpanContext", "localEndpoint":
		return context
	case "Parent":
		return parent
	case "references":
		return references
	case "tags":
		return tags
	case "process":
		return process
	case "processes":
		return processes
	case "metadata":
		return metadata
	case "resourceSpans", "resource_spans", "batches", "scopeSpans", "scope_spans", "instrumentationLibrarySpans", "instrumentation_library_spans",
		"resourceLogs", "resource_logs", "scopeLogs", "scope_logs", "data", "result":
		return groups
	case "spans", "observations":
		return spans
	case "logRecords", "log_records":
		return logRecords
	case "trace":
		return trace
	}
	return Ignored
}

// AttributeOf returns the attribute that a data frame's column holds, or nothing.
func AttributeOf(column []byte) []byte {
	if name, found := bytes.CutPrefix(column, []byte("attributes.")); found {
		return name
	}
	return nil
}

// ProviderInMetadata is the attribute that stands for LangChain's provider, among an observation's metadata.
const ProviderInMetadata = "ls_provider"

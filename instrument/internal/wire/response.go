package wire

import (
	"bytes"
	"cmp"
	"net/http"
	"strings"

	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/provider"
)

// A Response is what the body of a successful HTTP response showed.
type Response struct {
	Model string
	// Tier is the service tier that served it, or Anthropic's fast mode.
	Tier string
	// ID is the digest of the response's id; see Request.Previous.
	ID uint64
	// Usage has no Output unless the answer reached its end.
	Usage record.Usage
	// Failure is the text of an error that came in place of the answer or in the
	// middle of it. It is for classifying, and must not be recorded.
	Failure string
	// Cut is set if the body stopped before the answer's end.
	Cut bool
	// Events is set if the body is a stream of them.
	Events bool
	// TextBytes is the size of the streamed answer, if the reader was told to measure it and found any.
	TextBytes record.Count
}

type framing uint8

const (
	undecided framing = iota
	document
	serverEvents
	awsEvents
)

// A ResponseReader finds a [Response] in the decoded bytes written to it.
type ResponseReader struct {
	scanner scanner
	framing framing
	lines   lineReader
	frames  frameReader

	model       string
	tier, speed string
	id          uint64
	counts      counts
	stated      counts // by headers, which win
	compaction  compaction
	failure     string
	// textBytes is the size of the answer so far. It is whole only if measures is set.
	textBytes int64
	measures  bool
	// events counts the events of a stream.
	events int
	// errorEvent is set while reading an event that is an error as a whole.
	errorEvent bool
	// finished is set once the model has stopped, and counted once usage has come
	// with that or after it. ended is set when nothing more is to come.
	finished, counted, ended bool
}

// Reset readies r for the body of a response with those headers.
func (r *ResponseReader) Reset(h http.Header) {
	*r = ResponseReader{scanner: r.scanner, lines: r.lines.emptied(), frames: r.frames.emptied()}
	r.scanner.reset(responseSchema(), r)
	r.stated.readHeaders(h)
	switch kind := h.Get("Content-Type"); {
	case strings.Contains(kind, "amazon.eventstream"):
		r.framing = awsEvents
	case strings.Contains(kind, "event-stream"), strings.Contains(kind, "ndjson"):
		r.framing = serverEvents
	}
}

// MeasureText makes r measure the answer in a stream of OpenAI's chunks. That takes
// a look at every event, so it is for streams that are not expected to give usage.
func (r *ResponseReader) MeasureText() { r.measures = true }

// Write takes the next bytes of the body. It never fails.
func (r *ResponseReader) Write(p []byte) (int, error) {
	size := len(p)
	if r.framing == undecided {
		p = bytes.TrimLeft(p, " \t\r\n")
		if len(p) == 0 {
			return size, nil
		}
		r.framing = serverEvents
		if p[0] == '{' || p[0] == '[' {
			r.framing = document
		}
	}
	switch r.framing {
	case serverEvents:
		r.writeLines(p)
	case awsEvents:
		r.writeFrames(p)
	default:
		r.scanner.write(p)
		r.ended = r.scanner.documents > 0
	}
	return size, nil
}

// Ended reports whether the last of the answer has been written.
func (r *ResponseReader) Ended() bool { return r.ended }

// Begun reports whether a whole event has been written, or the body is no stream.
func (r *ResponseReader) Begun() bool { return r.events > 0 || r.framing == document }

// Failed reports whether an error has been written.
func (r *ResponseReader) Failed() bool { return r.failure != "" }

// Response returns what the body showed. atEOF says that it was read to a clean end.
func (r *ResponseReader) Response(atEOF bool) Response {
	if r.framing == serverEvents {
		r.flushLines()
	}
	whole := r.ended || (r.finished && r.counted)
	if atEOF && !whole {
		// A body in which nothing could be read is not known to be cut.
		whole = r.finished || (r.events == 0 && !r.scanner.open())
	}
	usage := r.counts.usage()
	if r.compaction.input > 0 && usage.Input.Known() {
		usage.Input = record.CountOf(usage.Input.Or(0) + r.compaction.input)
		usage.Output = record.CountOf(usage.Output.Or(0) + r.compaction.output)
	}
	if !whole || (r.failure != "" && !r.ended) {
		usage.Output, usage.Reasoning = record.Count{}, record.Count{}
	}
	if r.stated[bareInput].Known() && !r.counts[wholeInput].Known() {
		reasoning := usage.Reasoning
		usage = r.stated.usage()
		usage.Reasoning = reasoning
	}
	tier := cmp.Or(r.tier, r.speed)
	if r.speed == fast {
		tier = fast
	}
	response := Response{Model: r.model, Tier: tier, ID: r.id, Usage: usage, Failure: r.failure, Cut: !whole && r.failure == "", Events: r.framing >= serverEvents}
	if r.measures && r.textBytes > 0 && !usage.Output.Known() {
		response.TextBytes = record.CountOf(r.textBytes)
	}
	return response
}

// eagerEvents is how many events of a stream are read whatever they hold: the
// model is in the first, or in the one after Azure's content filter results.
const eagerEvents = 3

// worthReading reports whether an event could hold usage, an error or the end of
// the stream. Most hold only text, and searching is far cheaper than scanning.
func (r *ResponseReader) worthReading(event []byte) bool {
	const shortEvent = 48 // such as Anthropic's message_stop
	return (r.model == "" && r.events <= eagerEvents) || len(event) < shortEvent || r.errorEvent ||
		mayMention(event)
}

// readEvent scans an event, or the next part of one.
func (r *ResponseReader) readEvent(event []byte) {
	r.scanner.write(event)
	if r.errorEvent && r.failure == "" {
		r.failure = string(event[:min(len(event), maxVerbatim)])
	}
}

// endEvent forgets any JSON that the event left open.
func (r *ResponseReader) endEvent() {
	r.errorEvent = false
	if r.scanner.open() || r.scanner.state != beforeValue {
		r.scanner.reset(responseSchema(), r)
	}
}

func (r *ResponseReader) enter(s slot) {
	switch s {
	case resUsage:
		r.compaction = compaction{}
	case resLastUsage:
		r.finished = true
	}
}

func (r *ResponseReader) leave(s slot) {
	if s == resIteration {
		r.compaction.endIteration()
	}
}

func (r *ResponseReader) text(_ slot, p []byte) { r.textBytes += int64(len(p)) }

func (r *ResponseReader) value(s slot, token []byte) {
	if s < numCounts {
		if n := count(token); n.Known() {
			r.counts[s], r.counted = n, true
		}
		return
	}
	switch s {
	case resModel:
		if len(token) > 0 && string(token) != r.model {
			r.model = name(token)
		}
	case resTier:
		r.tier = cmp.Or(provider.ServiceTier(string(token)), r.tier)
	case resSpeed:
		r.speed = provider.ServiceTier(string(token))
	case resID:
		if r.id == 0 {
			r.id = digestOf(token)
		}
	case resType:
		r.eventType(token)
	case resFinish:
		r.finished = r.finished || len(token) > 0
	case resError:
		if r.failure == "" && len(token) > len("{}") {
			r.failure = string(token)
		}
	case resIterationType:
		r.compaction.current.compacts = string(token) == "compaction"
	case resIterationInput:
		r.compaction.current.input += count(token).Or(0)
	case resIterationOutput:
		r.compaction.current.output += count(token).Or(0)
	}
}

func (r *ResponseReader) eventType(token []byte) {
	switch string(token) {
	case "error":
		r.errorEvent = true
	case "message_delta", "response.completed", "response.incomplete", "response.failed", "interaction.complete", "interaction.completed":
		r.finished = true
	case "message_stop":
		// Bedrock adds its own count to this event, which is yet to be read.
		r.finished, r.counted = true, true
	}
}

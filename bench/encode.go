package main

import (
	"bufio"
	"encoding/binary"
	"encoding/hex"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/go-faster/jx"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/attr"
)

const csvHeader = "time,duration_ms,provider,model,service,conversation_id,call_id,retries,status,limit_exhausted,input_tokens,output_tokens," +
	"cache_read_tokens,max_tokens,request_bytes,retry_after_ms,rpm_limit,rpm_remaining,tpm_limit,tpm_remaining"

func idBytes(words ...uint64) []byte {
	var raw []byte
	for _, w := range words {
		raw = binary.BigEndian.AppendUint64(raw, w)
	}
	return raw
}

func (a *attempt) callID() string { return hex.EncodeToString(idBytes(a.call[0])) }

// conversationID is spelled as a UUID.
func (a *attempt) conversationID() string {
	h := hex.EncodeToString(idBytes(a.conversation[:]...))
	return h[:8] + "-" + h[8:12] + "-" + h[12:16] + "-" + h[16:20] + "-" + h[20:]
}

func (t *traffic) writeCSV(w io.Writer, n int) error {
	out := bufio.NewWriterSize(w, 1<<20)
	_, _ = out.WriteString(csvHeader + "\n") // Flush reports any error
	var line []byte
	t.simulate(n, func(a *attempt) {
		served := a.exhausted == record.NoBudget
		text := func(s string, known bool) {
			line = append(line, ',')
			if known {
				line = append(line, s...)
			}
		}
		numbers := func(known bool, values ...int64) {
			for _, v := range values {
				line = append(line, ',')
				if known {
					line = strconv.AppendInt(line, v, 10)
				}
			}
		}
		line = time.Unix(0, a.start).UTC().AppendFormat(line[:0], time.RFC3339Nano)
		numbers(true, (a.end-a.start)/1e6)
		for _, s := range [...]string{a.provider, a.name, a.service, a.conversationID(), a.callID()} {
			text(s, true)
		}
		numbers(true, a.retries, a.status())
		text(a.exhausted.String(), !served)
		numbers(served, a.input, a.output, a.cached)
		numbers(true, a.maxTokens, a.bytes)
		numbers(!served, a.retryAfterMS)
		numbers(true, a.rpm, a.rpmLeft, a.tpm, a.tpmLeft)
		_, _ = out.Write(append(line, '\n'))
	})
	return out.Flush()
}

type keyValue struct {
	key, text string
	number    int64
}

type otlpSpan struct {
	trace, id, parent []byte
	name              string
	kind, status      int
	start, end        int64
	attrs             []keyValue
}

var prompt = strings.Repeat(`{"role":"user","parts":[{"type":"text","content":"My order has not arrived, and the tracking page has said \"in transit\" for nine days. `+
	`Could you find out where it is, and tell me whether I can still change the delivery address? I will be away from Thursday."}]},`, 8)

// spans returns an attempt's span, a fifth of them with a 2 KB prompt, and its parent.
func (a *attempt) spans() [2]otlpSpan {
	id := a.call[1] + uint64(a.retries)*2
	trace, parent := idBytes(a.call[:]...), idBytes(id+1)
	llm := otlpSpan{trace, idBytes(id), parent, "chat " + a.name, 3, 0, a.start, a.end, []keyValue{
		{attr.Operation, "chat", 0}, {attr.Provider, a.provider, 0}, {attr.Model, a.name, 0}, {attr.Conversation, a.conversationID(), 0},
		{attr.CallID, a.callID(), 0}, {attr.Retries, "", a.retries}, {attr.Status, "", a.status()}, {attr.MaxTokens, "", a.maxTokens},
		{attr.RequestBytes, "", a.bytes}, {attr.Limit("rpm"), "", a.rpm}, {attr.Remaining("rpm"), "", a.rpmLeft},
		{attr.Limit("tpm"), "", a.tpm}, {attr.Remaining("tpm"), "", a.tpmLeft},
	}}
	if a.exhausted == record.NoBudget {
		llm.attrs = append(llm.attrs, keyValue{attr.Input, "", a.input}, keyValue{attr.Output, "", a.output}, keyValue{attr.CacheRead, "", a.cached})
	} else {
		llm.status = 2
		llm.attrs = append(llm.attrs, keyValue{attr.Exhausted, a.exhausted.String(), 0}, keyValue{attr.RetryAfter, "", a.retryAfterMS})
	}
	if a.call[0]%5 == 0 {
		llm.attrs = append(llm.attrs, keyValue{"gen_ai.input.messages", prompt, 0})
	}
	return [...]otlpSpan{llm, {trace, parent, nil, "POST /api/turn", 2, 0, a.start - 2e6, a.end + 1e6, []keyValue{
		{"http.request.method", "POST", 0}, {"http.route", "/api/turn", 0}, {attr.Status, "", 200}, {"client.address", "10.0.3.17", 0},
	}}}
}

// spansPerRequest is the default batch of the OpenTelemetry SDKs.
const spansPerRequest = 512

// writeOTLP writes the spans of n attempts, a service's batch to a request.
func writeOTLP(w io.Writer, n, batch int, encode func(service string, spans []otlpSpan) []byte) (err error) {
	pending := map[string][]otlpSpan{}
	flush := func(service string) {
		if len(pending[service]) > 0 && err == nil {
			_, err = w.Write(encode(service, pending[service]))
		}
		pending[service] = pending[service][:0]
	}
	busyWeek.simulate(n, func(a *attempt) {
		pair := a.spans()
		pending[a.service] = append(pending[a.service], pair[:]...)
		if len(pending[a.service]) >= batch {
			flush(a.service)
		}
	})
	for _, m := range busyWeek.models {
		flush(m.service)
	}
	return err
}

func jsonLine(service string, spans []otlpSpan) []byte {
	var e jx.Encoder
	text := func(key, value string) { e.Field(key, func(e *jx.Encoder) { e.Str(value) }) }
	object := func(key string, members func()) {
		e.Field(key, func(e *jx.Encoder) { e.Obj(func(*jx.Encoder) { members() }) })
	}
	list := func(key string, n int, members func(i int)) {
		e.FieldStart(key)
		e.ArrStart()
		for i := range n {
			e.Obj(func(*jx.Encoder) { members(i) })
		}
		e.ArrEnd()
	}
	attributes := func(attrs []keyValue) {
		list("attributes", len(attrs), func(i int) {
			text("key", attrs[i].key)
			object("value", func() {
				if attrs[i].text != "" {
					text("stringValue", attrs[i].text)
				} else {
					text("intValue", strconv.FormatInt(attrs[i].number, 10))
				}
			})
		})
	}
	e.ObjStart()
	list("resourceSpans", 1, func(int) {
		object("resource", func() { attributes([]keyValue{{attr.Service, service, 0}}) })
		list("scopeSpans", 1, func(int) {
			object("scope", func() { text("name", "bench") })
			list("spans", len(spans), func(i int) {
				s := &spans[i]
				text("traceId", hex.EncodeToString(s.trace))
				text("spanId", hex.EncodeToString(s.id))
				text("parentSpanId", hex.EncodeToString(s.parent))
				text("name", s.name)
				e.Field("kind", func(e *jx.Encoder) { e.Int(s.kind) })
				text("startTimeUnixNano", strconv.FormatInt(s.start, 10))
				text("endTimeUnixNano", strconv.FormatInt(s.end, 10))
				attributes(s.attrs)
				object("status", func() { e.Field("code", func(e *jx.Encoder) { e.Int(s.status) }) })
			})
		})
	})
	e.ObjEnd()
	return append(e.Bytes(), '\n')
}

// protoFrame is a request as the Collector's file exporter writes it, after its length.
func protoFrame(service string, spans []otlpSpan) []byte {
	field := func(to []byte, number protowire.Number, content []byte) []byte {
		return protowire.AppendBytes(protowire.AppendTag(to, number, protowire.BytesType), content)
	}
	varint := func(to []byte, number protowire.Number, v int64) []byte {
		return protowire.AppendVarint(protowire.AppendTag(to, number, protowire.VarintType), uint64(v))
	}
	pair := func(kv keyValue) []byte {
		value := varint(nil, 3, kv.number)
		if kv.text != "" {
			value = field(nil, 1, []byte(kv.text))
		}
		return field(field(nil, 1, []byte(kv.key)), 2, value)
	}
	scope := field(nil, 1, field(nil, 1, []byte("bench")))
	for _, s := range spans {
		m := varint(field(field(field(field(nil, 1, s.trace), 2, s.id), 4, s.parent), 5, []byte(s.name)), 6, int64(s.kind))
		m = protowire.AppendFixed64(protowire.AppendTag(m, 7, protowire.Fixed64Type), uint64(s.start))
		m = protowire.AppendFixed64(protowire.AppendTag(m, 8, protowire.Fixed64Type), uint64(s.end))
		for _, kv := range s.attrs {
			m = field(m, 9, pair(kv))
		}
		scope = field(scope, 2, field(m, 15, varint(nil, 3, int64(s.status))))
	}
	request := field(nil, 1, field(field(nil, 1, field(nil, 1, pair(keyValue{attr.Service, service, 0}))), 2, scope))
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(request))), request...)
}

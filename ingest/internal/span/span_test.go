package span_test

import (
	"fmt"
	"testing"

	"github.com/ratelog/ratelog/ingest/internal/span"
	"github.com/ratelog/ratelog/ingest/internal/walk"
)

// A request with one span: ids 01 and 02, name "n", and the attribute k = 7. Then one with a log record.
const (
	protoSpan = "\x0a\x18\x12\x16\x12\x14\x0a\x01\x01\x12\x01\x02\x2a\x01n\x4a\x09\x0a\x01k\x12\x04\x18\x87\x80\x00"
	protoLog  = "\x0a\x15\x12\x13\x12\x11\x09\x00\x00\x00\x00\x00\x00\x00\x18\x52\x01\x02\x62\x03abc"
)

func collect(decode func(*span.Decoder) error) (spans []string, err error) {
	err = decode(&span.Decoder{
		Keys: func([]byte) span.Key { return 1 },
		Deliver: func(s *span.Span) {
			text := fmt.Sprintf("%s/%s/%s %s %v", s.TraceID, s.ParentID, s.ID, s.Name, s.Log)
			for _, a := range s.Attrs {
				text += fmt.Sprintf(" %s=%s", a.Name, a.Value)
			}
			spans = append(spans, text)
		},
	})
	return spans, err
}

func TestProtoTellsSpansFromLogRecords(t *testing.T) {
	got, err := collect(func(d *span.Decoder) error { return d.Proto([]byte(protoSpan + protoLog)) })
	if want := "[01//02 n false k=7 /02/  true event.name=abc]"; err != nil || fmt.Sprint(got) != want {
		t.Errorf("got %v, %v; want %s", got, err, want)
	}
}

func FuzzADocumentGivesAllOrNothing(f *testing.F) {
	for _, seed := range []string{
		protoSpan, protoLog, protoSpan[:20],
		`{"spans":[{"spanId":"0x0A","attributes":[{"key":"k","value":{"arrayValue":{"values":[{"intValue":"1"}]}}}],"events":"[{\"attributes\":{\"a\":1}}]"}],"resource":{}}`,
		`[{"id":"1","tags":{"error":"x"},"localEndpoint":{"serviceName":"s"},"shared":true,"process":{"tags":[]}}]`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, decode := range []func(*span.Decoder) error{
			func(d *span.Decoder) error { return d.Proto(data) },
			func(d *span.Decoder) error { return d.JSON(walk.New(data)) },
		} {
			if spans, err := collect(decode); err != nil && len(spans) > 0 && len(data) < 8000 {
				t.Errorf("got %v and %v", spans, err)
			}
		}
	})
}

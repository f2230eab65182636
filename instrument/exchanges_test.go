package instrument_test

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"compress/zlib"
	"encoding/json"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"

	"github.com/ratelog/ratelog/internal/shareddata"
)

type recording struct {
	Request struct {
		URL, Body string
	}
	Response struct {
		Status  int
		Headers map[string]string
		Body    string
		Binary  []byte `json:"body_base64"`
	}
	Want struct {
		Input          json.Number `json:"input_tokens"`
		Output         json.Number `json:"output_tokens"`
		CacheRead      json.Number `json:"cache_read_tokens"`
		CacheWrite     json.Number `json:"cache_write_tokens"`
		Model, Outcome string
		Exhausted      string `json:"limit_exhausted"`
	}
}

func compress(t *testing.T, encoding, text string) string {
	var out bytes.Buffer
	var w io.WriteCloser
	var err error
	switch encoding {
	case "":
		return text
	case "gzip":
		w = gzip.NewWriter(&out)
	case "deflate":
		w = zlib.NewWriter(&out)
	case "br":
		w = brotli.NewWriterLevel(&out, 1)
	case "zstd":
		w, err = zstd.NewWriter(&out, zstd.WithEncoderLevel(zstd.SpeedFastest))
	}
	if err == nil {
		_, err = io.WriteString(w, text)
	}
	if err != nil || w.Close() != nil {
		t.Fatal("cannot compress:", err)
	}
	return out.String()
}

func TestRecordedExchanges(t *testing.T) {
	root := shareddata.Path(t, "data/exchanges")
	paths, _ := filepath.Glob(filepath.Join(root, "*", "*.json"))
	if len(paths) < 67 {
		t.Fatalf("found %d recordings", len(paths))
	}
	deliveries := []struct {
		size     int
		encoding string
	}{{1 << 30, ""}, {1, ""}, {3, ""}, {61, ""}, {7, "gzip"}, {1 << 30, "deflate"}, {100, "br"}, {100, "zstd"}}
	for _, path := range paths {
		t.Run(strings.TrimPrefix(path, root), func(t *testing.T) {
			var r recording
			data, err := os.ReadFile(path)
			if err = cmp.Or(err, json.Unmarshal(data, &r)); err != nil {
				t.Fatal(err)
			}
			var recorded []string
			for name, value := range r.Response.Headers {
				recorded = append(recorded, name+": "+value)
			}
			for _, d := range deliveries {
				headers := append([]string{"Content-Encoding: " + d.encoding}, recorded...)
				body := compress(t, d.encoding, r.Response.Body+string(r.Response.Binary))
				h := newHarness(t, streaming(r.Response.Status, func() io.Reader { return trickle{strings.NewReader(body), d.size} }, headers...))
				if got := h.post(t.Context(), r.Request.URL, r.Request.Body); got.err != nil || got.body != body {
					t.Fatalf("%+v: the body changed, or failed: %v", d, got.err)
				}
				s := h.only()
				s.want(t, "ratelog.outcome="+r.Want.Outcome, "ratelog.limit.exhausted="+r.Want.Exhausted, "ratelog.incomplete=",
					"gen_ai.usage.input_tokens="+string(r.Want.Input), "gen_ai.usage.output_tokens="+string(r.Want.Output),
					"gen_ai.usage.cache_read.input_tokens="+string(r.Want.CacheRead), "gen_ai.usage.cache_write.input_tokens="+string(r.Want.CacheWrite))
				equal(t, "model", cmp.Or(s["gen_ai.response.model"], s["gen_ai.request.model"]), r.Want.Model)
				if vendor := filepath.Base(filepath.Dir(path)); !strings.Contains(strings.ReplaceAll(s["gen_ai.provider.name"], "_", ""), vendor) {
					t.Errorf("provider = %q", s["gen_ai.provider.name"])
				}
				if t.Failed() {
					t.Fatalf("delivered as %+v", d)
				}
			}
			// Behind a gateway the host says nothing.
			u, _ := url.Parse(r.Request.URL)
			u.Host = "llm.example"
			h := newHarness(t, replying(r.Response.Status, r.Response.Body+string(r.Response.Binary), recorded...))
			h.post(t.Context(), u.String(), r.Request.Body)
			h.only().want(t, "ratelog.outcome="+r.Want.Outcome, "ratelog.limit.exhausted="+r.Want.Exhausted, "gen_ai.usage.input_tokens="+string(r.Want.Input))
		})
	}
}

package samples

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cespare/xxhash/v2"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/ratelog/ratelog/instrument"
	"github.com/ratelog/ratelog/instrument/spanfile"
	"github.com/ratelog/ratelog/internal/mockllm"
)

const (
	day    = 24 * time.Hour
	week   = 7 * day
	length = 5 * week
)

var begins = time.Date(2026, time.October, 12, 0, 0, 0, 0, time.UTC) // a Monday

// progress is how much of the five weeks has passed, from 0 to 1.
func progress() float64 { return float64(time.Since(begins)) / float64(length) }

// busy is the share of the weekday peak at this time: office hours, with a dip at
// lunch, and quiet nights and weekends.
func busy() float64 {
	now := time.Now().UTC()
	hour := float64(now.Hour()) + float64(now.Minute())/60
	bump := func(at, width float64) float64 { return math.Exp(-(hour - at) * (hour - at) / (2 * width * width)) }
	level := min(0.02+0.8*bump(10.3, 1.4)+0.97*bump(15, 1.9), 1)
	return level * [...]float64{0.18, 1, 1, 0.95, 0.92, 0.8, 0.22}[now.Weekday()]
}

// A world runs services, and keeps each one's spans in a folder of its own.
type world struct {
	t        *testing.T
	dir      string
	running  sync.WaitGroup
	services []*service
}

// A service is an instrumented client of one pool.
type service struct {
	*world
	name, url, model string
	client           *http.Client
	tracing          *sdktrace.TracerProvider
}

func (w *world) service(name, url, model string, pool *mockllm.Provider, opts ...instrument.Option) *service {
	exporter, err := spanfile.New(w.dir+"/"+name, spanfile.Options{RotateAfter: week, KeepFor: -1})
	if err != nil {
		w.t.Fatal(err)
	}
	s := &service{world: w, name: name, url: url, model: model}
	s.tracing = sdktrace.NewTracerProvider(
		sdktrace.WithBatcher(exporter, sdktrace.WithBatchTimeout(time.Hour), sdktrace.WithBlocking()),
		sdktrace.WithIDGenerator(&serialIDs{service: byte(len(w.services) + 1)}),
		sdktrace.WithResource(resource.NewSchemaless(attribute.String("service.name", name))))
	opts = append(opts, instrument.WithTracerProvider(s.tracing), instrument.WithConversationKey("sample"))
	s.client = &http.Client{Transport: instrument.NewTransport(pool, opts...)}
	w.services = append(w.services, s)
	return s
}

// serialIDs are numbered in order, which keeps the sample small.
type serialIDs struct {
	service byte
	last    atomic.Uint32
}

func (g *serialIDs) NewIDs(ctx context.Context) (t trace.TraceID, s trace.SpanID) {
	s = g.NewSpanID(ctx, t)
	copy(t[8:], s[:])
	return t, s
}

func (g *serialIDs) NewSpanID(context.Context, trace.TraceID) (s trace.SpanID) {
	s[0] = g.service
	binary.BigEndian.PutUint32(s[4:], g.last.Add(1))
	return s
}

// dice are one job's own random numbers.
type dice struct{ *rand.Rand }

func (d dice) fork() dice { return dice{rand.New(rand.NewPCG(d.Uint64(), 0))} }

// around returns a log-normal number with that median.
func (d dice) around(median, spread float64) float64 {
	return median * math.Exp(spread*d.NormFloat64())
}

func (d dice) tokens(median, spread float64) int { return int(d.around(median, spread)) + 1 }

func seconds(s float64) time.Duration { return time.Duration(s*1000) * time.Millisecond }

// arrivals starts jobs at random, perHour() of them an hour and never above peak.
func (w *world) arrivals(name string, peak float64, perHour func() float64, job func(dice)) {
	d := dice{rand.New(rand.NewPCG(xxhash.Sum64String(name), 0))}
	w.running.Go(func() {
		for {
			if time.Sleep(seconds(d.ExpFloat64() / peak * 3600)); progress() >= 1 {
				return
			}
			if own := d.fork(); d.Float64()*peak < perHour() {
				w.running.Go(func() { job(own) })
			}
		}
	})
}

// weekdays runs a job at about that hour from Monday to Friday.
func (w *world) weekdays(name string, hour float64, job func(dice)) {
	d := dice{rand.New(rand.NewPCG(xxhash.Sum64String(name), 0))}
	w.running.Go(func() {
		for date := begins; date.Before(begins.Add(length)); date = date.Add(day) {
			if date.Weekday() != time.Saturday && date.Weekday() != time.Sunday {
				time.Sleep(time.Until(date.Add(seconds(hour*3600 + d.Float64()*240))))
				job(d)
			}
		}
	})
}

// together runs n workers, which start within a moment of each other.
func together(d dice, n int, work func(dice)) {
	var workers sync.WaitGroup
	for range n {
		own := d.fork()
		workers.Go(func() {
			time.Sleep(seconds(own.Float64() * 2))
			work(own)
		})
	}
	workers.Wait()
}

// A history is the messages of a conversation, at four bytes to a token.
type history struct {
	messages []byte
	// cached is how many tokens the provider has seen before.
	cached int
}

var filler = strings.Repeat("word ", 60_000)

func (h *history) add(d dice, role string, tokens int) {
	if len(h.messages) > 0 {
		h.messages = append(h.messages, ',')
	}
	text := fmt.Sprintf("%016x %s", d.Uint64(), filler[:min(tokens*4, len(filler))])
	if role == "tool" {
		h.messages = fmt.Appendf(h.messages, `{"role":"user","content":[{"type":"tool_result","content":"%s"}]}`, text)
	} else {
		h.messages = fmt.Appendf(h.messages, `{"role":"%s","content":[{"text":"%s"}]}`, role, text)
	}
}

func (h *history) tokens() int { return len(h.messages) / 4 }

func prompt(d dice, tokens int) *history {
	var h history
	h.add(d, "user", tokens)
	return &h
}

// call sends a history as an SDK would, with two retries, and reports whether it was served.
func (s *service) call(ctx context.Context, d dice, h *history, maxTokens int, answer mockllm.Answer) bool {
	body := fmt.Appendf(nil, `{"model":%q,"max_tokens":%d,"messages":[%s]}`, s.model, maxTokens, h.messages)
	answer.Cached = h.cached
	if answer.Latency == 0 {
		answer.Latency = seconds(d.around(0.5, 0.3) + float64(answer.Output)/70)
	}
	for retries := 0; ; retries++ {
		req, _ := http.NewRequestWithContext(mockllm.WithAnswer(ctx, answer), http.MethodPost, s.url, bytes.NewReader(body))
		req.Header.Set("X-Stainless-Retry-Count", strconv.Itoa(retries))
		resp, err := s.client.Do(req)
		if err != nil {
			s.t.Error(err)
			return false
		}
		_, _ = io.Copy(io.Discard, resp.Body)
		resp.Body.Close()
		if resp.StatusCode == http.StatusOK || retries == 2 || resp.Header.Get("X-Should-Retry") == "false" {
			return resp.StatusCode == http.StatusOK
		}
		wait := seconds(0.5 * float64(int(1)<<retries) * (1 - d.Float64()/4))
		if ms, err := strconv.Atoi(resp.Header.Get("Retry-After-Ms")); err == nil {
			wait = time.Duration(ms) * time.Millisecond
		} else if s, err := strconv.Atoi(resp.Header.Get("Retry-After")); err == nil {
			wait = time.Duration(s) * time.Second
		}
		time.Sleep(wait)
	}
}

package mockllm

import (
	"bytes"
	"context"
	"io"
	"maps"
	"net/http"
	"time"
)

// refusalLatency is how long an error takes where answers take any time.
const refusalLatency = 40 * time.Millisecond

// ServeHTTP implements [http.Handler].
func (p *Provider) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	resp, err := p.RoundTrip(req)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	defer resp.Body.Close()
	maps.Copy(w.Header(), resp.Header)
	w.WriteHeader(resp.StatusCode)
	buffer := make([]byte, 4<<10)
	for err == nil {
		var n int
		n, err = resp.Body.Read(buffer)
		_, _ = w.Write(buffer[:n]) // a client that has gone cancels the context
		_ = http.NewResponseController(w).Flush()
	}
}

// RoundTrip implements [http.RoundTripper].
func (p *Provider) RoundTrip(req *http.Request) (*http.Response, error) {
	sent := bytes.NewBuffer(make([]byte, 0, max(req.ContentLength, 0)+bytes.MinRead))
	if req.Body != nil {
		defer req.Body.Close()
		if _, err := sent.ReadFrom(req.Body); err != nil {
			return nil, err
		}
	}
	c, err := parse(req.URL.Path, sent.Bytes())
	if err != nil {
		return nil, err
	}
	ctx := req.Context()
	p.decide(ctx, c)
	r := &reply{status: http.StatusOK, header: http.Header{"Date": {time.Now().UTC().Format(http.TimeFormat)}}}
	c.vendor.reply(c, r)
	if !c.served() {
		c.Latency = min(c.Latency, refusalLatency)
	}
	body := &events{ctx: ctx, queue: r.events, gap: c.Latency / time.Duration(len(r.events)), done: func() { p.settle(c) }}
	if err := body.next(); err != nil {
		body.done()
		return nil, err
	}
	return &http.Response{
		Status: http.StatusText(r.status), StatusCode: r.status, Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: r.header, Body: body, ContentLength: -1, Request: req,
	}, nil
}

// events is a body that gives one event at a time, each after a gap.
type events struct {
	ctx     context.Context
	current string
	queue   []string
	gap     time.Duration
	done    func()
}

func (e *events) next() error {
	if len(e.queue) == 0 {
		return io.EOF
	}
	if e.gap > 0 {
		select {
		case <-time.After(e.gap):
		case <-e.ctx.Done():
			return e.ctx.Err()
		}
	}
	e.current, e.queue = e.queue[0], e.queue[1:]
	if len(e.queue) == 0 {
		e.done()
	}
	return nil
}

func (e *events) Read(p []byte) (int, error) {
	if e.current == "" {
		if err := e.next(); err != nil {
			return 0, err
		}
	}
	n := copy(p, e.current)
	e.current = e.current[n:]
	return n, nil
}

func (e *events) Close() error {
	e.done()
	return nil
}

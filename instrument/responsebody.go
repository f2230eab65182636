package instrument

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/ratelog/ratelog/instrument/internal/wire"
)

// A tap is the means by which an attempt sees its response go by.
type tap struct {
	body   io.ReadCloser
	reader *wire.ResponseReader
	// decoder stands before reader if the body is compressed.
	decoder *wire.Decoder
	// unwatch stops watching the request's context.
	unwatch func() bool
}

var responseReaders = sync.Pool{New: func() any { return new(wire.ResponseReader) }}

// watch puts the attempt between a successful response's body and its reader.
func (a *attempt) watch() {
	a.mu.Lock()
	defer a.mu.Unlock()
	t, h := &a.tap, a.response.Header
	t.body, t.reader = a.response.Body, responseReaders.Get().(*wire.ResponseReader)
	t.reader.Reset(h)
	if t.body == nil || t.body == http.NoBody {
		a.finish(io.EOF)
		return
	}
	if encoding := first(h, "Content-Encoding"); encoding != "" {
		t.decoder = wire.NewDecoder(t.reader, encoding)
	}
	a.response.Body = (*tappedBody)(a)
	if a.ctx.Done() != nil { // a caller that cancels may never close
		t.unwatch = context.AfterFunc(a.ctx, func() { a.stop(a.ctx.Err()) })
	}
}

// A tappedBody is an attempt in its role as the response's body.
type tappedBody attempt

func (b *tappedBody) Read(p []byte) (int, error) {
	a := (*attempt)(b)
	n, err := a.tap.body.Read(p)
	a.mu.Lock()
	defer a.mu.Unlock()
	switch t := &a.tap; {
	case a.ended:
		return n, err
	case t.decoder != nil:
		_, _ = t.decoder.Write(p[:n]) // a body that cannot be decoded is the caller's to judge
	default:
		_, _ = t.reader.Write(p[:n])        // never fails
		if err == nil && t.reader.Ended() { // a JSON decoder stops here, short of EOF
			a.finish(io.EOF)
		}
	}
	if err != nil {
		a.finish(err)
	}
	return n, err
}

func (b *tappedBody) Close() error {
	(*attempt)(b).stop(context.Canceled)
	return b.tap.body.Close()
}

func (a *attempt) stop(why error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.ended {
		a.finish(why)
	}
}

// finish ends an attempt whose body will give no more. The caller holds mu.
func (a *attempt) finish(why error) {
	t := &a.tap
	if t.unwatch != nil {
		t.unwatch()
	}
	if t.decoder != nil {
		t.decoder.Close()
	}
	a.read(t.reader.Response(errors.Is(why, io.EOF)), why)
	responseReaders.Put(t.reader)
	t.reader = nil
	a.end()
}

const (
	// maxErrorBody is how much of an error is read to classify it.
	maxErrorBody = 64 << 10
	// errorPatience is how long an error's body may take before the response is
	// handed on without it.
	errorPatience = time.Second
)

// errorText returns the start of an error's body and leaves the body as it was.
// It cannot wait for the caller to read it: SDKs close what they retry unread.
func errorText(resp *http.Response) string {
	if resp.Body == nil || resp.Body == http.NoBody {
		return ""
	}
	body := &prefetched{rejoined: rejoined{tail: resp.Body}, ready: make(chan struct{})}
	resp.Body = body
	go body.fetch()
	timer := time.NewTimer(errorPatience)
	defer timer.Stop()
	select {
	case <-body.ready:
	case <-timer.C:
		return ""
	}
	var text boundedText
	wire.Decode(&text, bytes.NewReader(body.head), first(resp.Header, "Content-Encoding"))
	return text.text.String()
}

// A prefetched is a body whose head is being read ahead of its caller.
type prefetched struct {
	rejoined
	ready chan struct{}
}

func (p *prefetched) fetch() {
	defer close(p.ready)
	p.head, p.err = io.ReadAll(io.LimitReader(p.tail, maxErrorBody))
	if p.err == nil && len(p.head) < maxErrorBody {
		p.err = io.EOF
	}
}

func (p *prefetched) Read(b []byte) (int, error) {
	<-p.ready
	return p.rejoined.Read(b)
}

// A boundedText stops a compressed error from growing without limit.
type boundedText struct{ text strings.Builder }

func (b *boundedText) Write(p []byte) (int, error) {
	if b.text.Len() >= maxErrorBody {
		return 0, io.ErrShortWrite
	}
	return b.text.Write(p)
}

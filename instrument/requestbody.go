package instrument

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"sync"

	"github.com/ratelog/ratelog/instrument/internal/wire"
)

// How much of a request is held in memory when there is no other way to see it
// before it is sent. The remedies need all of it, to size it and to send it again.
const (
	maxHeld            = 1 << 20
	maxHeldForRemedies = 32 << 20
)

// A requestBody reads a request's body without using it up.
type requestBody struct {
	facts wire.Request
	// held is the body, or its start, if it had to be taken from the request.
	held []byte
	// rest is what follows held, if anything does.
	rest *remainder
	// next is the body to send, if that is not the request's own.
	next io.ReadCloser
}

type requestScratch struct {
	reader wire.RequestReader
	buffer [32 << 10]byte
}

var requestScratches = sync.Pool{New: func() any { return new(requestScratch) }}

func (b *requestBody) read(req *http.Request, forRemedies bool) {
	if req.Body == nil || req.Body == http.NoBody {
		return
	}
	scratch := requestScratches.Get().(*requestScratch)
	scratch.reader.Reset()
	if !scratch.readCopy(req) {
		limit := int64(maxHeld)
		if forRemedies {
			limit = maxHeldForRemedies
		}
		b.hold(req, limit, &scratch.reader)
	}
	b.facts = scratch.reader.Request()
	b.facts.Bytes = max(b.facts.Bytes, req.ContentLength)
	if b.rest == nil {
		requestScratches.Put(scratch)
	}
}

// readCopy reads the body by way of GetBody, and reports whether it could.
func (s *requestScratch) readCopy(req *http.Request) bool {
	if req.GetBody == nil {
		return false
	}
	body, err := req.GetBody()
	if err != nil {
		return false
	}
	for err == nil {
		var n int
		n, err = body.Read(s.buffer[:])
		_, _ = s.reader.Write(s.buffer[:n]) // never fails
	}
	body.Close()
	// The Stainless SDKs' GetBody can rewind and return the very reader that Body
	// is, so it is called once more to leave that at its start.
	body, err = req.GetBody()
	if err == nil {
		body.Close()
	}
	return true
}

func (b *requestBody) hold(req *http.Request, limit int64, reader *wire.RequestReader) {
	held := bytes.NewBuffer(make([]byte, 0, min(max(req.ContentLength, 0), limit)+bytes.MinRead))
	n, err := held.ReadFrom(io.LimitReader(req.Body, limit))
	b.held = held.Bytes()
	_, _ = reader.Write(b.held) // never fails
	if err == nil && n < limit {
		req.Body.Close()
		b.next = b.replay()
		return
	}
	b.rest = &remainder{body: req.Body, reader: reader}
	b.next = &rejoined{head: b.held, err: err, tail: b.rest}
}

func (b *requestBody) replay() io.ReadCloser { return &rejoined{head: b.held, tail: http.NoBody} }

// whole returns all of the body, if it can be had without using it up.
func (b *requestBody) whole(req *http.Request) ([]byte, bool) {
	if b.held != nil || req.GetBody == nil || b.facts.Bytes > maxHeldForRemedies {
		return b.held, b.held != nil && b.rest == nil
	}
	body, err := req.GetBody()
	if err != nil {
		return nil, false
	}
	text, err := io.ReadAll(body)
	body.Close()
	// As in readCopy, that may have been the request's own reader.
	b.discard(req)
	return text, b.rewind(req) && err == nil
}

// rewind readies the body to be sent again, and reports whether it can be.
func (b *requestBody) rewind(req *http.Request) bool {
	switch {
	case b.rest != nil:
		return false
	case b.held != nil:
		b.next = b.replay()
	case req.GetBody != nil:
		body, err := req.GetBody()
		b.next = body
		return err == nil
	}
	return true
}

// attach returns a copy of req to send under ctx.
func (b *requestBody) attach(ctx context.Context, req *http.Request) *http.Request {
	req = req.WithContext(ctx)
	if b.next != nil {
		req.Body = b.next
	}
	return req
}

// repeatable returns req with a GetBody, if the body is at hand.
func (b *requestBody) repeatable(req *http.Request) *http.Request {
	if b.held != nil && b.rest == nil {
		kept := requestBody{held: b.held}
		req = req.WithContext(req.Context())
		req.GetBody = func() (io.ReadCloser, error) { return kept.replay(), nil }
	}
	return req
}

// discard closes a body that will not be sent.
func (b *requestBody) discard(req *http.Request) {
	if b.next != nil {
		b.next.Close()
	} else if req.Body != nil {
		req.Body.Close()
	}
}

// A remainder is the part of a large body that is read as it is sent. Some SDKs
// put the model after the messages.
type remainder struct {
	body   io.ReadCloser
	mu     sync.Mutex // the base transport may still be sending when the response ends
	reader *wire.RequestReader
}

func (r *remainder) Read(p []byte) (int, error) {
	n, err := r.body.Read(p)
	r.mu.Lock()
	defer r.mu.Unlock()
	_, _ = r.reader.Write(p[:n]) // never fails
	return n, err
}

func (r *remainder) Close() error { return r.body.Close() }

func (r *remainder) facts() wire.Request {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.reader.Request()
}

// A rejoined is a body whose head has been read already. It gives the same bytes,
// and then the same error, as the body would have.
type rejoined struct {
	head []byte
	// err is what stopped the reading of head, if anything did.
	err  error
	tail io.ReadCloser
}

func (r *rejoined) Read(p []byte) (int, error) {
	switch {
	case len(r.head) > 0:
		n := copy(p, r.head)
		r.head = r.head[n:]
		if len(r.head) == 0 {
			r.head = nil // a stream can keep its request alive for minutes
		}
		return n, nil
	case r.err != nil:
		return 0, r.err
	}
	return r.tail.Read(p)
}

func (r *rejoined) Close() error { return r.tail.Close() }

package instrument

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/ratelog/ratelog/instrument/internal/wire"
)

const (
	// maxErrorBody is how much of an error is read to classify it.
	maxErrorBody = 64 << 10
	// handOnAfter is how long a response waits for its error's text, unless a retry depends on that.
	handOnAfter = time.Second
	// judgeAfter is when an error is judged by as much of its text as has come.
	judgeAfter = 30 * time.Second
)

// An errorBody is the body of an error, whose start is read ahead of the caller:
// SDKs close what they retry unread. The attempt ends when that start has come.
type errorBody struct {
	attempt *attempt
	// header is a copy, since the caller may change the response's.
	header  http.Header
	judged  sync.Once
	fetched chan struct{}

	// mu guards rejoined until fetched is closed.
	mu sync.Mutex
	rejoined
}

// readError ends an attempt that was answered with an error. If the text is slow, it
// returns after patience and the attempt ends later, so that it is still judged by that text.
func (a *attempt) readError(patience time.Duration) {
	resp := a.response
	body := &errorBody{attempt: a, header: resp.Header.Clone(), fetched: make(chan struct{}), tail: resp.Body}
	if resp.Body == nil || resp.Body == http.NoBody {
		body.judge()
		return
	}
	resp.Body = body
	go body.fetch()
	timer := time.NewTimer(patience)
	defer timer.Stop()
	select {
	case <-body.fetched:
	case <-timer.C:
	}
}

func (b *errorBody) fetch() {
	defer close(b.fetched)
	defer b.judge()
	defer time.AfterFunc(judgeAfter, b.judge).Stop()
	buffer := make([]byte, 4<<10)
	for b.err == nil && len(b.head) < maxErrorBody {
		n, err := b.tail.Read(buffer)
		b.mu.Lock()
		b.head, b.err = append(b.head, buffer[:n]...), err
		b.mu.Unlock()
	}
}

func (b *errorBody) judge() {
	b.judged.Do(func() {
		var text boundedText
		b.mu.Lock()
		wire.Decode(&text, bytes.NewReader(b.head), first(b.header, "Content-Encoding"))
		b.mu.Unlock()
		a := b.attempt
		a.mu.Lock()
		defer a.mu.Unlock()
		a.answered(b.header, text.text.String())
		a.end()
	})
}

func (b *errorBody) Read(p []byte) (int, error) {
	<-b.fetched
	return b.rejoined.Read(p)
}

// Close ends the attempt first, so that the caller's retry finds its call.
func (b *errorBody) Close() error {
	b.judge()
	return b.tail.Close()
}

// A boundedText stops a compressed error from growing without limit.
type boundedText struct{ text strings.Builder }

func (b *boundedText) Write(p []byte) (int, error) {
	if b.text.Len() >= maxErrorBody {
		return 0, io.ErrShortWrite
	}
	return b.text.Write(p)
}

package instrument

import (
	"encoding/binary"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
	"go.opentelemetry.io/otel/trace"

	"github.com/ratelog/ratelog/instrument/record"
)

// A chain is a call so far. SDKs give each retry a new request and context, so a
// failed attempt leaves its chain for the next one to find.
type chain struct {
	id       string
	attempts int
	// start is when the retry's time began, and before how many attempts came earlier.
	before int
	start  time.Time
	// expires is when a retry is no longer expected.
	expires time.Time
	// givenUp is set once our own retries have ended, and held if the limiter ended them.
	givenUp bool
	held    *LimitError
	// afterGivingUp counts the failures handed to an unmarked SDK since then.
	afterGivingUp int
}

// retryWindow is how long after any Retry-After a retry is still expected. The
// slowest SDK backs off for a minute.
const retryWindow = 90 * time.Second

// A marker is what an SDK says about a request's place in its call.
type marker struct {
	kind markerKind
	// retries is how many the SDK has made before this request.
	retries int
}

type markerKind uint8

const (
	unmarked   markerKind = iota // an identical request soon after a failure is its retry
	counted                      // the Stainless SDKs, OpenAI's and Anthropic's, count their retries
	identified                   // the AWS SDKs also give each call an id
)

func markerOf(h http.Header) marker {
	if first(h, "Amz-Sdk-Invocation-Id") != "" {
		_, rest, _ := strings.Cut(first(h, "Amz-Sdk-Request"), "attempt=")
		number, _, _ := strings.Cut(rest, ";")
		n, _ := strconv.ParseUint(number, 10, 16)
		return marker{identified, max(int(n)-1, 0)}
	}
	if number := first(h, "X-Stainless-Retry-Count"); number != "" {
		if n, err := strconv.ParseUint(number, 10, 16); err == nil {
			return marker{counted, int(n)}
		}
	}
	return marker{}
}

// chainKey returns the key under which the SDK's retry of that number finds its chain.
func (x *exchange) chainKey(retries int) uint64 {
	if x.marker.kind == identified {
		return xxhash.Sum64String(first(x.request.Header, "Amz-Sdk-Invocation-Id"))
	}
	if x.marker.kind == unmarked {
		retries = 0
	}
	// The trace, not the parent span: other instrumentation may make one for each attempt.
	traceID := trace.SpanContextFromContext(x.request.Context()).TraceID()
	var buffer [512]byte
	key := append(buffer[:0], traceID[:]...)
	for _, n := range [...]uint64{x.body.facts.Digest, x.credential.digest(), uint64(retries)} {
		key = binary.LittleEndian.AppendUint64(key, n)
	}
	for _, s := range [...]string{x.host, x.request.URL.Path, x.scope.conversation, x.scope.Tenant, x.scope.Service} {
		key = append(append(key, s...), 0)
	}
	return xxhash.Sum64(key)
}

// join finds the call that the request continues, or begins one.
func (x *exchange) join() {
	now := time.Now()
	x.marker = markerOf(x.request.Header)
	x.chain = chain{attempts: x.marker.retries, start: now}
	switch {
	case x.scope.call != nil:
		x.scope.call.resume(&x.chain)
	case x.marker.kind == unmarked || x.marker.retries > 0:
		x.transport.failed.update(x.chainKey(x.marker.retries), func(waiting []chain) ([]chain, bool) {
			waiting = unexpired(waiting, now)
			if len(waiting) > 0 {
				x.chain, waiting = waiting[0], waiting[1:]
			}
			return waiting, len(waiting) > 0
		})
	}
	// What the caller sends again has time and retries of its own. Otherwise one
	// failure could doom a request that is repeated every minute.
	if c := &x.chain; x.marker.retries == 0 {
		c.start, c.before, c.held = now, c.attempts, nil
		c.givenUp = c.givenUp && x.retriesUnmarked()
	}
}

func unexpired(waiting []chain, now time.Time) []chain {
	for len(waiting) > 0 && (now.After(waiting[0].expires) || len(waiting) > generation) {
		waiting = waiting[1:]
	}
	return waiting
}

// leave keeps the chain of an attempt that the caller has been given, if it may be retried.
func (x *exchange) leave(a *record.Attempt) {
	switch {
	case a.Outcome == record.OK:
		return
	case x.scope.call != nil:
		x.scope.call.suspend(x.chain)
		return
	case x.marker.kind == unmarked && !x.mayComeBack(a):
		return
	}
	now, c := time.Now(), x.chain
	c.expires = now.Add(retryWindow + min(retryAfter(a), time.Hour))
	x.transport.failed.update(x.chainKey(x.marker.retries+1), func(waiting []chain) ([]chain, bool) {
		return append(unexpired(waiting, now), c), true
	})
}

// retriesUnmarked reports whether the request comes from Google's SDK, the one that
// retries without saying so.
func (x *exchange) retriesUnmarked() bool {
	return x.marker.kind == unmarked && first(x.request.Header, "X-Goog-Api-Client") != ""
}

// retried returns how many attempts count against the retry's budget.
func (c *chain) retried() int { return c.attempts - c.before }

// genaiRetries is the most retries that Google's SDK makes by default, once asked to.
const genaiRetries = 4

// mayComeBack reports whether an identical request would be a retry of a, with no
// marker to say so.
func (x *exchange) mayComeBack(a *record.Attempt) bool {
	if x.chain.givenUp {
		// Past this, an identical request is a new call and has retries of its own.
		x.chain.afterGivingUp++
		return x.retriesUnmarked() && x.chain.afterGivingUp <= genaiRetries
	}
	switch a.Outcome {
	case record.Canceled, record.ContextLength:
		return false
	case record.ClientError:
		return a.Status == http.StatusRequestTimeout || a.Status == http.StatusConflict
	}
	return true
}

func retryAfter(a *record.Attempt) time.Duration {
	const year = 365 * 24 * time.Hour
	return time.Duration(min(a.RetryAfterMS.Or(0), year.Milliseconds())) * time.Millisecond
}

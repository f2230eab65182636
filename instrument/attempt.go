package instrument

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/ratelog/ratelog/instrument/internal/wire"
	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/pace"
	"github.com/ratelog/ratelog/internal/provider"
)

// An attempt is one HTTP exchange while it is under way.
type attempt struct {
	exchange *exchange
	ctx      context.Context
	span     trace.Span
	ticket   *pace.Ticket
	// response and err are what the caller will be given.
	response *http.Response
	err      error

	// mu guards the rest. Reading, closing and cancelling can all end an attempt.
	mu              sync.Mutex
	record          record.Attempt
	details         details
	tap             tap
	ended, handedOn bool
	// turnedAway is set if the response shows that no work was done.
	turnedAway          bool
	blamesStreamOptions bool
}

// send makes an attempt, and another if the server rejects what [WithStreamUsage] added.
func (x *exchange) send(limit *deadline) *attempt {
	a := x.sendOnce(limit)
	if !a.rejectsUsageRequest() || !x.body.rewind(x.request) {
		return a
	}
	a.response.Body.Close()
	x.transport.rejectsUsage.put(x.serverKey(), struct{}{})
	x.usageRequest = nil
	return x.sendOnce(limit)
}

// sendOnce makes one attempt. If it fails before an answer begins, it has ended on return,
// unless the text of its error is slow to come.
func (x *exchange) sendOnce(limit *deadline) *attempt {
	a := &attempt{exchange: x, ctx: x.request.Context()}
	a.details = details{operation: x.endpoint.Operation, host: x.host, upstream: x.transport.settings.upstream, stream: x.streams(), paced: x.transport.limiter != nil}
	x.fill(&a.record, &a.details, &x.body.facts)
	if x.transport.limiter != nil {
		a.err = a.queue(limit)
	}
	a.record.Start, a.record.Retries = time.Now(), record.CountOf(int64(x.chain.attempts))
	a.ctx, a.span = x.transport.recorder.start(a.ctx, &a.record, a.details.operation)
	a.record.Weight = x.transport.sampler.weigh(x.request.Context(), a.span, &a.record)
	x.chain.count(a.span)
	a.record.CallID = x.chain.id
	if a.err != nil {
		x.body.discard(x.request)
	} else {
		a.roundTrip(limit)
	}
	if a.err != nil {
		a.fail(a.err)
		x.locate(&a.record, nil)
		a.end()
		return a
	}
	a.record.Status, a.record.RequestID = a.response.StatusCode, requestID(a.response.Header)
	x.locate(&a.record, a.response.Header)
	if a.response.StatusCode >= http.StatusMultipleChoices {
		a.readError(limit.patience())
		return a
	}
	a.answered(a.response.Header, "")
	a.watch()
	return a
}

// count adds an attempt to the chain. A call's id is that of its first span.
func (c *chain) count(span trace.Span) {
	c.attempts++
	if c.id == "" {
		id := span.SpanContext().SpanID()
		c.id = hexOf(id[:])
	}
}

func (a *attempt) roundTrip(limit *deadline) {
	x, ctx := a.exchange, a.ctx
	if limit != nil && limit.cuts {
		var cancel context.CancelCauseFunc
		ctx, cancel = context.WithCancelCause(ctx)
		timer := time.AfterFunc(time.Until(limit.at), func() { cancel(context.DeadlineExceeded) })
		defer func() {
			if !timer.Stop() && a.err != nil {
				a.err = errRetryDeadline
			}
			if a.err != nil {
				cancel(nil)
			} else if a.response.Body != nil {
				a.response.Body = releasing{a.response.Body, cancel}
			}
		}()
	}
	req := x.body.attach(ctx, x.request)
	if x.usageRequest != nil {
		req = x.withUsageRequest(req)
	}
	a.response, a.err = x.transport.base.RoundTrip(req) //nolint:bodyclose // it is handed to the caller
}

// answered takes in the response's status and headers, and its text if it is an error.
func (a *attempt) answered(header http.Header, text string) {
	verdict := provider.Classify(provider.Evidence{
		Provider: a.record.Provider, Tier: a.record.Tier, Status: a.record.Status, Header: lookup(header), Text: text, At: time.Now(),
	})
	apply(&a.record, &verdict)
	a.turnedAway, a.blamesStreamOptions = verdict.TurnedAway, blamesStreamOptions(a.record.Status, text)
	if a.ticket != nil {
		a.ticket.Answered(&verdict)
	}
}

// apply copies a verdict into a record. Readings that it lacks stay as they were.
func apply(a *record.Attempt, v *provider.Verdict) {
	a.Outcome, a.Exhausted, a.Requested, a.RetryAfterMS = v.Outcome, v.Exhausted, v.Requested, v.RetryAfterMS
	if v.Relocates() {
		a.Source = v.Locate(provider.WithInput(a.Source, v.Requested.Or(0)))
		a.Deployment = label(a.Deployment)
	}
	a.AccountTPM = cmp.Or(v.AccountTPM, a.AccountTPM)
	for b, reading := range v.Readings {
		if reading != (record.Reading{}) {
			a.Readings[b] = reading
		}
	}
}

// lookup finds headers by their lower-case names, without allocating.
func lookup(h http.Header) func(string) string {
	return func(name string) string {
		var buffer [64]byte
		canonical := append(buffer[:0], name...)
		for i, c := range canonical {
			if c >= 'a' && c <= 'z' && (i == 0 || name[i-1] == '-') {
				canonical[i] = c - 'a' + 'A'
			}
		}
		if values := h[string(canonical)]; len(values) > 0 {
			return values[0]
		}
		return ""
	}
}

// fail records an error that took the place of a response, or of the rest of one.
func (a *attempt) fail(err error) {
	held, isHeld := errors.AsType[*LimitError](err)
	switch {
	case isHeld:
		a.record.Outcome, a.details.errorType = record.Gateway, "ratelog.limiter"
		a.record.Exhausted = held.Budget
	case errors.Is(err, context.Canceled), errors.Is(a.ctx.Err(), context.Canceled):
		a.record.Outcome = record.Canceled
	case a.exchange.transport.limiter != nil && a.ticket == nil: // its time ran out in the queue
		a.record.Outcome, a.details.errorType = record.Canceled, "timeout"
	case errors.Is(err, context.DeadlineExceeded), a.ctx.Err() != nil:
		a.record.Outcome, a.details.errorType = record.NetworkError, "timeout"
	default:
		a.record.Outcome = record.NetworkError
	}
}

// read takes in what the body of a successful response showed. stop is the error
// that ended the reading early, if one did.
func (a *attempt) read(r wire.Response, stop error) {
	a.record.ResponseModel, a.record.Usage = label(provider.PublicModel(r.Model)), r.Usage
	a.record.StreamedBytes = r.TextBytes
	a.record.Source = provider.WithInput(a.record.Source, r.Usage.Input.Or(0))
	if r.Tier != "" && a.record.Tier != provider.Spillover {
		a.record.Source = provider.InTier(a.record.Source, r.Tier)
	}
	switch {
	case r.Failure != "":
		verdict := provider.Classify(provider.Evidence{Provider: a.record.Provider, Header: lookup(a.response.Header), Text: r.Failure, At: time.Now()})
		apply(&a.record, &verdict)
		a.turnedAway = verdict.TurnedAway
		if o := verdict.Outcome; o == record.UnknownOutcome || o == record.NetworkError || o == record.Canceled {
			a.record.Outcome = record.ServerError // whatever it was, it happened at the provider
		}
	case r.Cut:
		a.details.incomplete = true
		// An answer that is not streamed was whole before the caller left it unread.
		if a.details.stream || r.Events || !errors.Is(stop, context.Canceled) {
			a.fail(stop)
		}
	}
	if x := a.exchange; x.endpoint.Chained && r.ID != 0 && a.record.Conversation != "" {
		x.transport.threads.put(r.ID, a.record.Conversation)
	}
}

// end closes the span. The caller holds mu, or has not shared the attempt yet.
func (a *attempt) end() {
	x := a.exchange
	a.ended = true
	a.record.Duration = time.Since(a.record.Start)
	if x.body.rest != nil { // the body was too large to see before it was sent
		facts, located := x.body.rest.facts(), a.record.Source
		x.fill(&a.record, &a.details, &facts)
		a.record.Account, a.record.Region = located.Account, located.Region
		a.record.Deployment, a.record.Tier = cmp.Or(located.Deployment, a.record.Deployment), cmp.Or(located.Tier, a.record.Tier)
		a.record.Source = provider.WithInput(a.record.Source, a.record.Usage.Input.Or(0))
		a.details.stream = a.details.stream || facts.Stream
		x.transport.recorder.rename(a.span, &a.record, a.details.operation)
	}
	if a.ticket != nil {
		a.ticket.Done(&a.record)
	}
	x.transport.recorder.end(a.ctx, a.span, &a.record, a.details)
	if x.scope.call != nil {
		x.scope.call.add(&a.record)
	}
	if a.handedOn {
		x.leave(&a.record)
	}
}

// handOn gives the attempt to the caller, after which it is not ours to retry.
func (a *attempt) handOn() (*http.Response, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.exchange.usageRequest != nil && a.response != nil {
		hideUsage(a.response)
	}
	a.exchange.body.held, a.exchange.usageRequest = nil, nil
	a.handedOn = true
	if a.ended {
		a.exchange.leave(&a.record)
	}
	return a.response, a.err
}

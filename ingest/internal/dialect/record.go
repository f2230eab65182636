package dialect

import (
	"cmp"
	"encoding/binary"
	"strings"
	"time"
	"unsafe"

	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/provider"
)

// A Record is what one span says of a call or an attempt.
type Record struct {
	record.Attempt
	Dialect Set
	// Address is the host and path that the request went to.
	Address string
	// Resends counts the attempts that are known to have come before.
	Resends int64
	// ShowsRetries is set if the span's dialect would have told of retries.
	ShowsRetries bool

	failed  bool
	summary bool // whether it is ratelog's span around a whole call
	stated  bool // whether Outcome is the span's own word
	text    string
	headers []Field
}

// MaxResends is the most earlier attempts that one span is believed to stand for.
const MaxResends = 100

// Unpack sets r from a node's body. Its strings share the body's memory, so one that
// is to outlast the body must be cloned. cacheApart says that the node's producer has
// been seen to leave the cache out of its input.
func (r *Record) Unpack(body []byte, flags Flags, cacheApart bool) {
	d := &dialects[body[0]]
	*r = Record{Dialect: 1 << body[0], ShowsRetries: d.retries != hidden, failed: flags&Failed != 0, headers: r.headers[:0]}
	var texts [input - providerName]string
	var counts [numFacts - int(input)]record.Count
	all := SharedText(body)
	for at, name := 1, ""; at < len(body); {
		f := fact(body[at])
		if f >= input {
			value, size := binary.Uvarint(body[at+1:])
			counts[f-input], at = record.CountOf(int64(value)), at+1+size
			continue
		}
		start := at + 3
		at = start + int(binary.LittleEndian.Uint16(body[at+1:]))
		texts[f-providerName] = all[start:at]
		switch {
		case f == header && name == "":
			name, _ = Header(all[start:at])
		case f == header:
			r.headers, name = append(r.headers, Field{name, all[start:at]}), ""
		}
	}
	text := func(f fact) string { return texts[f-providerName] }
	count := func(f fact) record.Count { return counts[f-input] }

	r.Source = record.Source{
		Provider: text(providerName), Model: text(model), Account: cmp.Or(text(account), provider.Fingerprint(text(owner))),
		Region: text(region), Deployment: text(deployment), Tier: text(tier),
	}
	r.ResponseModel, r.Service, r.CallID, r.RequestID = provider.PublicModel(text(responseModel)), text(service), text(callID), text(requestID)
	r.TraceID, r.SpanID, r.ParentID = text(traceID), text(spanID), text(parentID)
	if r.Dialect != ownDialect {
		r.Address = text(url)
	}
	if text(outcome) != "" {
		r.Outcome, r.stated = record.ParseOutcome(text(outcome))
	}
	if text(exhausted) != "" {
		var known bool
		r.Exhausted, known = record.ParseBudget(text(exhausted))
		if !known {
			r.Exhausted = record.UnknownBudget
		}
	}
	if r.failed {
		r.text = join(text(errorMessage), text(exceptionMessage), text(errorType), text(exceptionType))
	}
	r.Status, r.Retries, r.RetryAfterMS, r.Requested = int(count(status).Or(0)), count(retries), count(retryAfter), count(requested)
	r.MaxTokens, r.Choices, r.RequestBytes, r.Messages, r.Turn = count(maxTokens), count(choices), count(requestBytes), count(messages), count(turn)
	r.AccountTPM, r.StreamedBytes = count(accountTPM), count(streamedBytes)
	r.Queued = time.Duration(min(count(queued).Or(0), MaxDuration.Milliseconds())) * time.Millisecond
	r.Resends = min(max(count(resends).Or(0), count(attempts).Or(1)-1), MaxResends)
	r.summary = count(attempts).Known()
	r.ShowsRetries = r.ShowsRetries && count(attempts).Or(1) > 0 && !strings.Contains(r.text, "AI_RetryError")
	for i, b := range record.MeteredBudgets() {
		f := firstReading + fact(3*i)
		r.Readings[b] = record.Reading{Limit: count(f), Remaining: count(f + 1), ResetMS: count(f + 2)}
	}
	r.Usage = usage(count, flags&CacheExceeds != 0 || flags&Cached != 0 && (cacheApart || d.cacheApart))
	r.Usage = WithTotal(r.Usage, count(total).Or(0), record.Source{Provider: r.Provider, Model: cmp.Or(r.Model, r.ResponseModel)})
}

// SharedText returns bytes as a string without copying them. It is valid until they change.
func SharedText(text []byte) string { return unsafe.String(unsafe.SliceData(text), len(text)) }

// SharedBytes is the inverse of SharedText. The bytes must not be changed.
func SharedBytes(text string) []byte { return unsafe.Slice(unsafe.StringData(text), len(text)) }

func join(parts ...string) string {
	joined := ""
	for _, part := range parts {
		if joined == "" {
			joined = part
		} else if !strings.Contains(joined, part) {
			joined += "\n" + part
		}
	}
	return joined
}

// Describe fills in what r leaves unsaid of the request, from a span around it.
func (r *Record) Describe(outer *Record) {
	if r.Model == "" && r.ResponseModel == "" {
		r.Model, r.ResponseModel = outer.Model, outer.ResponseModel
	}
	r.Provider, r.Service, r.MaxTokens, r.Choices = cmp.Or(r.Provider, outer.Provider), cmp.Or(r.Service, outer.Service), cmp.Or(r.MaxTokens, outer.MaxTokens), cmp.Or(r.Choices, outer.Choices)
	r.Account, r.Region, r.Deployment = cmp.Or(r.Account, outer.Account), cmp.Or(r.Region, outer.Region), cmp.Or(r.Deployment, outer.Deployment)
	r.Tier = cmp.Or(r.Tier, outer.Tier)
	if r.Dialect != ownDialect {
		r.Address = cmp.Or(r.Address, outer.Address)
	}
}

// Conclude fills in what r leaves unsaid of the response, from a span that ended with it.
func (r *Record) Conclude(outer *Record) {
	if r.Dialect == ownDialect && outer.Dialect == ownDialect && outer.Retries.Known() && !outer.summary {
		r.CallID, r.Retries = outer.CallID, outer.Retries // a client knows its retries better than its proxy
	}
	if !r.failed && !r.Usage.Input.Known() {
		r.Usage = outer.Usage
	}
	r.ResponseModel, r.RequestID = cmp.Or(r.ResponseModel, outer.ResponseModel), cmp.Or(r.RequestID, outer.RequestID)
	if outer.failed && !r.stated && !r.Usage.Output.Known() {
		r.failed, r.text, r.Status = true, join(outer.text, r.text), cmp.Or(r.Status, outer.Status)
	}
}

// Judge settles how the attempt ended, and whose limits it met. Its source must be canonical.
func (r *Record) Judge() {
	r.Source = provider.WithInput(r.Source, cmp.Or(r.Usage.Input, r.Requested).Or(0))
	// ratelog's transport counts the messages of each request that it can read, and would have seen a cap.
	if r.Dialect == ownDialect && r.Messages.Known() && !r.MaxTokens.Known() && provider.ReservesWhenUnset(r.Provider) {
		r.MaxTokens = record.CountOf(0)
	}
	claim := Claim{Exhausted: r.Exhausted, Status: r.Status, Failed: r.failed, Answered: r.Usage.Output.Or(0) > 0}
	if r.stated {
		claim.Outcome, claim.Unserved = r.Outcome, r.Outcome == record.UnknownOutcome
	}
	r.Outcome = claim.Obvious()
	if r.Outcome == record.UnknownOutcome || len(r.headers) > 0 || r.text != "" && !r.stated {
		v := provider.Classify(provider.Evidence{Provider: r.Provider, Tier: r.Tier, Status: r.Status, Text: r.text, Header: Lookup(r.headers), At: r.Start.Add(r.Duration)})
		r.Outcome, r.Exhausted = claim.Judge(&v)
		r.Requested, r.RetryAfterMS, r.Readings = cmp.Or(r.Requested, v.Requested), cmp.Or(r.RetryAfterMS, v.RetryAfterMS), cmp.Or(r.Readings, v.Readings)
		r.Source, r.AccountTPM = Locate(r.Source, &v), cmp.Or(r.AccountTPM, v.AccountTPM)
	}
	if r.Outcome != record.OK && r.Usage.Input.Or(0)+r.Usage.Output.Or(0) == 0 {
		r.Usage = record.Usage{} // some tools write zeros for a call that has no usage
	}
}

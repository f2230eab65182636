package tree

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/ratelog/ratelog/ingest/internal/dialect"
	"github.com/ratelog/ratelog/instrument/record"
)

// A call numbers attempts that are known to belong together.
type call struct {
	id       string
	attempts int64
	// end is that of the last attempt.
	end int64
}

const (
	// clockSlack is how far the clocks behind two spans may disagree.
	clockSlack = int64(5 * time.Millisecond)
	// twinSlack is how far apart two records of one response may be.
	twinSlack = int64(time.Second)
	// maxWrappers is how many spans around a call are asked for what it leaves unsaid.
	maxWrappers = 4
)

// count adds the attempts of the linked trace to the batch.
func (r *resolver) count() {
	r.Others += int64(len(r.nodes))
	r.order = slices.DeleteFunc(r.order, func(i int32) bool { return r.nodes[i].role() < dialect.HTTP })
	slices.SortFunc(r.order, func(i, j int32) int {
		a, b := &r.nodes[i], &r.nodes[j]
		return cmp.Or(cmp.Compare(a.start(), b.start()), cmp.Compare(a.end(), b.end()), cmp.Compare(i, j))
	})
	r.assignRequests()
	if len(r.order) > 1 {
		r.dropTwins()
	}
	// open holds, by parent, the calls whose last attempt failed.
	var open map[uint64][]call
	for at, i := range r.order {
		n := &r.nodes[i]
		switch _, body := n.contents(); {
		case len(body) == 0: // rejected as it was read
		case n.role() == dialect.HTTP:
			r.countStray(n)
		case n.role() == dialect.Attempt && n.innermost():
			r.describe(&r.inner, n)
			r.emit(&r.inner, n)
		case n.innermost():
			parent := n.u64(parentAt)
			var c call
			if waiting := open[parent]; len(waiting) > 0 && r.follows(n) && waiting[0].end <= n.start()+clockSlack {
				c, open[parent] = waiting[0], waiting[1:]
			}
			later := at+1 < len(r.order)
			if r.countCall(n, &c, later && r.isFollowed(n, r.order[at+1:])) && later && parent != 0 {
				if open == nil {
					open = map[uint64][]call{}
				}
				open[parent] = append(open[parent], c)
			}
		case n.relayed && !n.underAttempt:
			r.countGatewayRefusals(n)
		}
	}
}

// follows reports whether a call span is a retry if a failed one stands before it.
func (r *resolver) follows(n *node) bool {
	if n.call != none && r.nodes[n.call].leaves > 1 && r.nodes[n.call].served <= 1 {
		return true // the LLM span around them got at most one answer
	}
	return n.is(dialect.Follows) || n.parent != none && r.nodes[n.parent].role() == dialect.Step
}

// isFollowed reports whether a span soon after a failed one declares itself a retry.
func (r *resolver) isFollowed(n *node, later []int32) bool {
	return n.is(dialect.Failed) && slices.ContainsFunc(later[:min(len(later), 64)], func(i int32) bool {
		return r.nodes[i].u64(parentAt) == n.u64(parentAt) && r.nodes[i].is(dialect.Follows)
	})
}

// isRequest reports whether a node is an HTTP exchange that no other span describes better.
func (n *node) isRequest() bool {
	return n.role() == dialect.HTTP && n.below&calls == 0 && !n.below.has(dialect.HTTP) && !n.underAttempt
}

func (r *resolver) assignRequests() {
	for _, i := range r.order {
		if n := &r.nodes[i]; n.isRequest() && n.call != none {
			owner := &r.nodes[n.call]
			if owner.firstHTTP == none {
				owner.firstHTTP = i
			} else {
				r.nodes[owner.lastHTTP].nextHTTP = i
			}
			owner.lastHTTP = i
		}
	}
}

// dropTwins drops one of two records of a call that stand side by side, as they
// do when an instrumentation does not make its span the current one.
func (r *resolver) dropTwins() {
	// Twins start together, so only the last few calls need be searched.
	recent := r.stack[:0]
	for _, i := range r.order {
		n := &r.nodes[i]
		if !n.innermost() || n.role() == dialect.Attempt {
			continue
		}
		for _, j := range recent[max(len(recent)-16, 0):] {
			twin := &r.nodes[j]
			if twin.dropped || n.start() > twin.end()+twinSlack {
				continue
			}
			answer := n.u32(responseAt) != 0 && n.u32(responseAt) == twin.u32(responseAt) && (n.u32(producerAt) != twin.u32(producerAt) || n.role() != twin.role())
			failure := n.is(dialect.Remark) != twin.is(dialect.Remark) && n.is(dialect.Failed) && twin.is(dialect.Failed) && n.u64(parentAt) == twin.u64(parentAt)
			if !answer && !failure {
				continue
			}
			if twin.firstHTTP != none || n.role() == dialect.Event && !twin.is(dialect.Remark) {
				n.dropped, twin.event = true, i
			} else {
				twin.dropped, n.event = true, j
			}
			break
		}
		recent = append(recent, i)
	}
	r.stack = recent
}

func (r *resolver) unpack(into *dialect.Record, n *node) bool {
	_, body := n.contents()
	if len(body) == 0 {
		return false
	}
	into.Unpack(body, dialect.Flags(n.entry[flagsAt]), n.is(dialect.Cached) && r.store.census.cacheVotes[n.u32(producerAt)] > 0)
	into.Start, into.Duration = time.Unix(0, n.start()), time.Duration(n.end()-n.start())
	return true
}

// describe unpacks a call, with what the spans around it add.
func (r *resolver) describe(into *dialect.Record, n *node) {
	r.unpack(into, n)
	r.Dialects |= into.Dialect
	if n.event != none && r.unpack(&r.outer, &r.nodes[n.event]) {
		into.Describe(&r.outer)
		into.Conclude(&r.outer)
	}
	for at, depth := n.call, 0; at != none && depth < maxWrappers; at, depth = r.nodes[at].call, depth+1 {
		wrapper := &r.nodes[at]
		if !r.unpack(&r.outer, wrapper) {
			continue
		}
		into.Describe(&r.outer)
		if wrapper.leaves == 1 || wrapper.served == 1 && !n.is(dialect.Failed) && !wrapper.is(dialect.Failed) {
			into.Conclude(&r.outer)
		}
	}
}

// countCall adds the attempts of an innermost call span to a call. It reports
// whether the last of them failed, and is numbered so that a retry can follow it.
func (r *resolver) countCall(n *node, c *call, followed bool) bool {
	span := &r.owner
	r.describe(span, n)
	if n.firstHTTP == none {
		span.RetriesHidden = !span.ShowsRetries && span.Resends == 0 && !followed
		if !span.ShowsRetries && span.Resends == 0 && !followed && !r.follows(n) {
			// Whether it repeats an earlier span is left for the analysis to guess.
			r.emit(span, n)
			return false
		}
		r.number(span, n, c)
		return span.Outcome != record.OK
	}
	for i := n.firstHTTP; i != none; i = r.nodes[i].nextHTTP {
		request := &r.inner
		r.unpack(request, &r.nodes[i])
		request.Describe(span)
		request.ParentID, request.CallID = span.ParentID, span.CallID
		if i == n.lastHTTP {
			request.Conclude(span)
			request.Resends = max(request.Resends, span.Resends)
			// A stream goes on after some HTTP spans have ended.
			request.Duration = max(request.Duration, time.Duration(n.end()-r.nodes[i].start()))
		}
		r.number(request, &r.nodes[i], c)
		if request.Outcome == record.OK {
			*c = call{}
		}
	}
	return c.attempts > 0
}

// number emits an attempt as the next of a call, after any that it says came before.
func (r *resolver) number(a *dialect.Record, n *node, c *call) {
	if c.attempts == 0 {
		c.id = cmp.Or(a.CallID, strconv.FormatUint(n.u64(traceAt)*31+n.id+uint64(n.start()/1e9), 16))
	}
	for ; c.attempts < a.Resends; c.attempts++ {
		earlier := dialect.Record{Address: a.Address, Attempt: record.Attempt{
			Start: a.Start, Source: a.Source, Labels: a.Labels, ResponseModel: a.ResponseModel, MaxTokens: a.MaxTokens, RequestBytes: a.RequestBytes,
			TraceID: a.TraceID, SpanID: a.SpanID, ParentID: a.ParentID, CallID: c.id, Retries: record.CountOf(c.attempts),
		}}
		r.label(&earlier, n)
		r.add(&earlier.Attempt, n)
	}
	a.CallID, a.Retries = c.id, record.CountOf(c.attempts)
	c.attempts, c.end = c.attempts+1, n.end()
	r.emit(a, n)
}

// countGatewayRefusals adds the requests of a call that its gateway did not pass on.
func (r *resolver) countGatewayRefusals(n *node) {
	if !r.unpack(&r.owner, n) {
		return
	}
	for i := n.firstHTTP; i != none; i = r.nodes[i].nextHTTP {
		if request := &r.nodes[i]; request.is(dialect.Failed) {
			r.unpack(&r.inner, request)
			r.inner.Describe(&r.owner)
			r.label(&r.inner, request)
			r.inner.Judge()
			if r.inner.Outcome.Refused() {
				r.inner.Outcome, r.inner.Exhausted, r.inner.Readings = record.Gateway, record.NoBudget, record.Readings{}
			}
			r.Others--
			r.add(&r.inner.Attempt, request)
		}
	}
}

// countStray deals with a request to a model that has no LLM span above it. Such
// a span may be elsewhere, so the request counts only in an input that has none.
func (r *resolver) countStray(n *node) {
	switch {
	case n.call != none || !n.isRequest() || !n.is(dialect.ToProvider):
	case r.OnlyHTTP:
		r.unpack(&r.inner, n)
		r.emit(&r.inner, n)
	case n.is(dialect.Failed):
		r.StraysFailed++
		fallthrough
	default:
		r.Strays++
	}
}

func (r *resolver) emit(a *dialect.Record, n *node) {
	r.label(a, n)
	a.Judge()
	r.Others--
	r.add(&a.Attempt, n)
}

// label gives an attempt its canonical source, and what it inherits.
func (r *resolver) label(a *dialect.Record, n *node) {
	for l, into := range [...]*string{&a.Conversation, &a.Tenant, &a.Route} {
		if from := n.labelled[l]; from != none {
			labels, _ := r.nodes[from].contents()
			*into = dialect.SharedText(labels[l])
		}
	}
	if from := n.labelled[3]; from != none {
		a.Weight = float64(math.Float32frombits(r.nodes[from].u32(weightAt)))
	}
	a.Model = cmp.Or(a.Model, a.ResponseModel)
	a.Source, a.Labels = r.names.source(rawSource{a.Source, a.Address}), r.names.labels(a.Labels)
}

func (r *resolver) add(a *record.Attempt, n *node) {
	r.Duplicates += int64(n.copies)
	if r.batch.Full() {
		r.err = cmp.Or(r.err, r.batch.Flush())
		r.batch.Order++
	}
	r.err = cmp.Or(r.err, r.batch.Append(a))
}

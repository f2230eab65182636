package analyze

import (
	"math/bits"

	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/table"
)

// A draft is a call whose attempts are still being gathered.
type draft struct {
	call
	id table.ID
	// message tells apart the user messages of a conversation: a turn number or a parent span.
	message table.ID

	// resumes is set if it is the late retry of a call that was passed on as failed.
	resumes ending

	// The facts of its latest attempt.
	lastEnd      int64
	retryAfterMS int32
	retries      int32 // -1 if the row has no count
	outcome      record.Outcome
	hidden       bool
	// heldBack is true if ratelog's own limiter never sent it, for want of quota.
	heldBack bool

	attempts int32
	// refusals counts its refused attempts. Of them, unnamed name no metered
	// budget, and otherwise name one other than cause.
	refusals, unnamed, otherwise int32
	queuedMS                     int32

	// What is known of its size; -1 is unknown. call.size has 0 there.
	input, output, cacheWrite int32
	bytes, messages           int32
	// requested is the provider's figure for its charge to requestedOf.
	requested   int32
	requestedOf record.Budget
	// remaining is what the budgets up to TPD held at its first refusal; -1 is unknown.
	remaining [record.TPD + 1]int32
}

// setAside reports whether the call failed in a way that more quota would not cure.
func (d *draft) setAside() bool {
	switch d.outcome {
	case record.Billing, record.ContextLength:
		return true
	case record.Gateway, record.Overloaded, record.Ramp, record.ClientError:
		return !d.is(refused|admitted) && !d.heldBack
	default:
		return false
	}
}

const (
	// lookAhead is how many calls are held back, so that the sizes and limits of
	// later calls inform an earlier one's. A small pool is held whole.
	lookAhead, smallPool = 1 << 10, 1 << 15
	// Behind those, a failed call waits this long for its retry, after any Retry-After.
	retryPatience = looseGap
	// mostDrafts bounds the memory that waiting takes.
	mostDrafts = 1 << 19
)

// A folder joins attempts into calls.
type folder struct {
	*pool
	// ring holds the drafts numbered from head up to next.
	ring       []draft
	head, next int64
	held       int64 // the fewest drafts to hold
	// open gives the draft of each call id that is not yet served.
	open idMap
	// gone remembers the calls that were passed on as failed.
	gone gone
	// loose lists the failed drafts that have no call id.
	loose map[looseKey][]int64
}

func newFolder(p *pool) *folder {
	held := int64(lookAhead)
	if p.rows <= smallPool {
		held = p.rows
	}
	return &folder{pool: p, held: held, ring: make([]draft, 1<<bits.Len64(uint64(held))), loose: map[looseKey][]int64{}}
}

func (f *folder) draft(n int64) *draft { return &f.ring[n&int64(len(f.ring)-1)] }

func (f *folder) add(r *table.Row) {
	id, retries := r.ID(table.Call), cell32(r, table.Retries)
	var n int64
	var found bool
	if id != 0 {
		n, found = f.open.get(id)
	} else if retries != 0 {
		n, found = f.findLoose(r, retries)
	}
	if found {
		f.retries.retry(f.draft(n), r.Time, retries)
	} else {
		n = f.begin(r, id, retries)
	}
	d := f.draft(n)
	f.attempt(d, r, retries)
	switch {
	case id == 0 && !d.is(served):
		f.addLoose(r, n)
	case found && d.is(served):
		f.open.delete(id)
	case !found && !d.is(served):
		f.open.put(id, n)
	}
}

// begin starts the draft of a new call.
func (f *folder) begin(r *table.Row, id table.ID, retries int32) int64 {
	for f.next-f.head >= f.held {
		d := f.draft(f.head)
		if !d.is(served) && f.next-f.head < mostDrafts && r.Time < d.lastEnd+int64(d.retryAfterMS)*millisecond+retryPatience {
			break
		}
		f.finish()
	}
	if f.next-f.head == int64(len(f.ring)) {
		grown := make([]draft, 2*len(f.ring))
		for n := f.head; n < f.next; n++ {
			grown[n&int64(len(grown)-1)] = *f.draft(n)
		}
		f.ring = grown
	}
	if f.next == 0 {
		f.first = r.Time
	}
	d := f.draft(f.next)
	*d = draft{}
	d.id, d.at, d.conversation, d.labels = id, r.Time, r.ID(table.Conversation), table.LabelsID(r.Cell(table.Labels))
	if id != 0 && retries != 0 {
		d.resumes = f.gone.take(id)
	}
	if retries > 0 && d.resumes == 0 {
		f.retries.unlogged += int64(retries)
	}
	d.input, d.output, d.bytes, d.messages, d.requested = -1, -1, -1, -1, -1
	if d.weight = r.Weight(); d.weight == 0 {
		d.weight = 1
	}
	if d.message = r.ID(table.Turn); d.message == 0 {
		d.message = -r.ID(table.Trace)
	}
	if r.Outcome().Refused() {
		d.flags = refusedFirst
	}
	if f.mayQueue {
		if d.queuedMS = clamp32(r.Count(table.QueuedUS).Or(0) / 1000); d.queuedMS > 0 {
			d.flags |= paced
			f.longestHold = max(f.longestHold, int64(d.queuedMS)*millisecond)
		}
	}
	f.next++
	return f.next - 1
}

// finish passes on the oldest draft.
func (f *folder) finish() {
	d := f.draft(f.head)
	if d.id != 0 && !d.is(served) {
		f.open.delete(d.id)
		f.gone.add(d)
	}
	f.accept(d)
	if f.head++; f.head%lookAhead == 0 {
		f.forgetLoose()
	}
}

func (f *folder) flush() {
	for f.head < f.next {
		f.finish()
	}
}

// attempt adds a row's facts to its call and to the pool.
func (f *folder) attempt(d *draft, r *table.Row, retries int32) {
	var s sighting
	s.read(r, f.embeds)
	outcome, u := s.outcome, &s.size
	duration := max(r.Cell(table.DurationUS)-1, 0) * 1000
	f.last = r.Time
	f.outcomes[r.Outcome()]++
	d.attempts++
	d.outcome, d.retries, d.lastEnd, d.retryAfterMS = outcome, retries, r.Time+duration, 0
	d.hidden = d.hidden || s.hidden
	d.bytes, d.messages = max(d.bytes, cell32(r, table.RequestBytes)), max(d.messages, cell32(r, table.Messages))
	if d.conversation == 0 {
		d.conversation = r.ID(table.Conversation)
	}

	if u.MaxTokens > 0 {
		d.size.MaxTokens = u.MaxTokens
	}
	// A refused attempt has no usage, but some logs give it their own count.
	if outcome == record.OK && u.Input >= 0 || u.Input > d.input {
		d.input, d.size.Input, d.size.CacheRead = u.Input, u.Input, u.CacheRead
		d.cacheWrite = max(cell32(r, table.CacheWrite), 0)
	}
	if outcome == record.OK || u.Output > max(d.output, 0) {
		d.output, d.size.Output = u.Output, max(u.Output, 0)
	}
	if s.admitted {
		d.flags |= admitted
		d.delayMS, d.durationMS = clamp32((r.Time-d.at+millisecond/2)/millisecond), clamp32(duration/millisecond)
	}
	if outcome == record.OK {
		d.flags |= served
		f.sizer.learn(d)
	} else {
		d.retryAfterMS = max(cell32(r, table.RetryAfterMS), 0)
		if outcome.Refused() {
			f.refusal(d, r)
		}
		d.heldBack = outcome == record.Gateway && r.Cell(table.Status) == 0 && (d.is(paced) || r.Exhausted().Metered() && d.id != 0 && d.bytes > 0)
	}
	for _, b := range f.stated {
		l, limit, remaining := &f.limits[b], r.Cell(table.Limit(b))-1, r.Cell(table.Remaining(b))-1
		if limit >= 0 {
			l.observe(r.Time, limit)
			// The text of a refusal gives a limit too, with what was requested or no remainder.
			l.headers = l.headers || !outcome.Refused() || r.Cell(table.Requested) == 0 && remaining >= 0
		} else {
			limit = l.current()
		}
		if remaining >= 0 && 50*remaining < limit {
			l.dry++
		}
		if f.drains[b] != nil {
			f.drains[b].add(&s, limit, remaining)
		}
	}
	f.watch.attempt(d, r)
}

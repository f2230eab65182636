package calls

import (
	"cmp"

	"github.com/ratelog/ratelog/analyze/internal/attempts"
	"github.com/ratelog/ratelog/analyze/internal/stats"
	"github.com/ratelog/ratelog/analyze/internal/timeline"
	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/provider"
	"github.com/ratelog/ratelog/internal/table"
)

// A chain gathers the attempts of a call that was not served at its first. Most
// calls are, and need none. It holds no pointers, so that it can be kept as bytes.
type chain struct {
	// began is the start of the first attempt, and lastEnd the end of the latest.
	began, lastEnd int64
	conversation   table.ID

	// What is known of its size; -1 is unknown.
	size                        provider.Size
	cacheWrite, bytes, messages int32
	// requested is the provider's figure for its charge to requestedOf.
	requested int32
	// remaining is what each budget up to TPD held at its first refusal, or -1.
	remaining [record.TPD + 1]int32

	durationMS, delayMS int32
	attempts            int32
	// refusals counts its refused attempts. Of them, unnamed name no metered budget,
	// and otherwise name one other than cause.
	refusals, unnamed, otherwise int32

	// The facts of its latest attempt. retries is -1 if the row has no count.
	retryAfterMS, retries int32
	outcome               record.Outcome

	flags              Flags
	cause, requestedOf record.Budget
	// hidden is true if a record of it may stand for several attempts, and layered if
	// it was retried by two loops, one inside the other.
	hidden, layered bool
	// heldBack is true if ratelog's own limiter never sent it, for want of quota.
	heldBack bool
}

// setAside reports whether the call failed in a way that more quota would not cure.
func (ch *chain) setAside() bool {
	switch ch.outcome {
	case record.Billing, record.ContextLength:
		return true
	case record.Gateway, record.Overloaded, record.Ramp, record.ClientError:
		return ch.flags&(Refused|Admitted) == 0 && !ch.heldBack
	default:
		return false
	}
}

// columns are those of a batch that a chain is made from.
type columns struct {
	*attempts.Batch
	outcomes                                         []record.Outcome
	sizes                                            []provider.Size
	times, durations, conversations, bytes, messages []int64
	retries, retryAfters, exhausted, requested       []int64
	hidden, queued, cacheWrites, requests            []int64
	remaining                                        [record.TPD + 1][]int64
}

func (c *columns) load(b *attempts.Batch) {
	*c = columns{
		Batch: b, outcomes: b.Outcomes(), sizes: b.Sizes(),
		times: b.Column(table.Time), durations: b.Column(table.DurationUS), conversations: b.Column(table.Conversation),
		bytes: b.Column(table.RequestBytes), messages: b.Column(table.Messages),
		retries: b.Column(table.Retries), retryAfters: b.Column(table.RetryAfterMS), exhausted: b.Column(table.Exhausted), requested: b.Column(table.Requested),
		hidden: b.Column(table.RetriesHidden), queued: b.Column(table.QueuedUS), cacheWrites: b.Column(table.CacheWrite), requests: b.Column(table.Request),
	}
	for budget := record.RPM; budget <= record.TPD; budget++ {
		c.remaining[budget] = b.Column(table.Remaining(budget))
	}
}

// milliseconds returns the length of time in a cell of microseconds, or 0 if it is unknown.
func milliseconds(cell int64) int32 { return stats.Clamp32(int64(uint64(max(cell-1, 0)) / 1000)) }

// begin makes the chain that of a first attempt, which add is then to be given.
func (ch *chain) begin(c *columns, row int) {
	*ch = chain{began: c.times[row], size: provider.Size{Input: -1, Output: -1}, bytes: -1, messages: -1, requested: -1}
	if c.outcomes[row].Refused() {
		ch.flags |= RefusedFirst
	}
	if milliseconds(c.queued[row]) > 0 {
		ch.flags |= Paced
	}
}

// add adds an attempt's facts, other than those of a refusal.
func (ch *chain) add(c *columns, row int, hasID bool) {
	outcome, size, at := c.outcomes[row], c.sizes[row], c.times[row]
	served := outcome == record.OK
	ch.attempts++
	ch.outcome, ch.retries, ch.lastEnd = outcome, attempts.Count(c.retries[row]), at+max(c.durations[row]-1, 0)*1000
	ch.hidden = ch.hidden || c.hidden[row] != 0
	ch.bytes, ch.messages = max(ch.bytes, attempts.Count(c.bytes[row])), max(ch.messages, attempts.Count(c.messages[row]))
	if ch.conversation == 0 {
		ch.conversation = table.ID(c.conversations[row])
	}
	if size.MaxTokens > 0 {
		ch.size.MaxTokens = size.MaxTokens
	}
	// A refused attempt has no usage, but some logs give it their own count.
	if served && size.Input >= 0 || size.Input > ch.size.Input {
		ch.size.Input, ch.size.CacheRead, ch.cacheWrite = size.Input, size.CacheRead, max(attempts.Count(c.cacheWrites[row]), 0)
	}
	if served || size.Output > max(ch.size.Output, 0) {
		ch.size.Output = size.Output
	}
	if served || c.CutShort(row) {
		ch.flags |= Admitted
		ch.delayMS, ch.durationMS = stats.Clamp32((at-ch.began+timeline.Millisecond/2)/timeline.Millisecond), milliseconds(c.durations[row])
	}
	if served {
		ch.flags |= Served
		return
	}
	ch.retryAfterMS = max(attempts.Count(c.retryAfters[row]), 0)
	neverSent := outcome == record.Gateway && c.Column(table.Status)[row] == 0
	ch.heldBack = neverSent && (ch.flags&Paced != 0 || record.Budget(c.exhausted[row]).Metered() && hasID && ch.bytes > 0)
}

// addRefusal adds what a refused attempt says of its cause. It returns the budget
// that the attempt names, if that is other than the one that first refused the call.
func (ch *chain) addRefusal(c *columns, row int) (other record.Budget) {
	named := record.Budget(c.exhausted[row])
	if named == record.UnknownBudget {
		named = record.NoBudget
	}
	if ch.refusals++; ch.refusals == 1 {
		ch.flags, ch.remaining[record.NoBudget] = ch.flags|Refused, -1
		for b := record.RPM; b <= record.TPD; b++ {
			ch.remaining[b] = attempts.Count(c.remaining[b][row])
		}
	}
	if !ch.cause.Metered() && named != record.NoBudget {
		ch.cause = named
	}
	if c.outcomes[row] == record.Oversize {
		ch.flags |= Oversize
	}
	if n := attempts.Count(c.requested[row]); n > ch.requested {
		ch.requested, ch.requestedOf = n, cmp.Or(named, record.Tokens)
	}
	switch {
	case !named.Metered():
		ch.unnamed++
	case named != ch.cause:
		ch.otherwise++
		return named
	}
	return record.NoBudget
}

package calls

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/ratelog/ratelog/analyze/internal/attempts"
	"github.com/ratelog/ratelog/analyze/internal/timeline"
	"github.com/ratelog/ratelog/internal/provider"
	"github.com/ratelog/ratelog/internal/spool"
	"github.com/ratelog/ratelog/internal/table"
)

// A retryMatcher finds the retries that have no call id, by what each shares with a failed attempt.
type retryMatcher struct {
	rule   *provider.Rule
	failed map[matchKey][]candidate
	// nextSweep is the number of keys at which those that have run out are dropped.
	nextSweep int
	// unsure counts the failed attempts whose retry, if any, could not be told from a new call.
	unsure int64
	// lastUnlinkable is the time of the latest failed attempt that nothing at all could link.
	lastUnlinkable int64
}

type matchKey struct {
	// scope is the conversation or, failing that, the parent span.
	scope int64
	// retries is the count that the retry will carry, or -1 in a log without counts.
	retries int32
	// labels is set only where there is no scope.
	labels table.LabelsID
}

// A candidate is a chain whose retry may come until that time.
type candidate struct {
	chain int
	until int64
}

const (
	// longestWait is the longest wait for such a retry, after any Retry-After.
	longestWait = 5 * timeline.Minute
	// mostCandidates bounds those kept under one key.
	mostCandidates = 256
	// requestedError is how far a provider's figure for a refused attempt may be from its retry's charge.
	requestedError = 0.05
)

func matchKeyOf(c *columns, row int) matchKey {
	key := matchKey{scope: cmp.Or(c.conversations[row], c.Column(table.Parent)[row]), retries: attempts.Count(c.retries[row])}
	if key.scope == 0 {
		key.labels = table.LabelsID(c.Column(table.Labels)[row])
	}
	return key
}

// add notes a failed attempt, the latest of the chain with that number.
func (l *retryMatcher) add(c *columns, row int, chain *retryChain, number int) {
	key := matchKeyOf(c, row)
	switch {
	case key.retries >= 0:
		key.retries++
	case key.scope == 0 && chain.setAside():
		return
	case key.scope == 0:
		l.lastUnlinkable = c.times[row]
		return
	}
	if len(l.failed) >= l.nextSweep {
		l.sweep(c.times[row])
	}
	list := l.failed[key]
	until := chain.lastEnd + int64(chain.retryAfterMS)*timeline.Millisecond + longestWait
	l.failed[key] = append(list[max(len(list)-mostCandidates, 0):], candidate{number, until})
}

func (l *retryMatcher) sweep(now int64) {
	const leastKeys = 1 << 10
	if l.failed == nil {
		l.failed = map[matchKey][]candidate{}
	}
	maps.DeleteFunc(l.failed, func(_ matchKey, list []candidate) bool {
		return !slices.ContainsFunc(list, func(c candidate) bool { return c.until >= now })
	})
	l.nextSweep = max(2*len(l.failed), leastKeys)
}

// find returns the chain that a row is a retry of. The sizes must be known to match,
// unless the row's own count says that it is a retry.
func (l *retryMatcher) find(c *columns, row int, chains *spool.Array[retryChain]) (number int, found bool) {
	at := c.times[row]
	if l.lastUnlinkable != 0 && at-l.lastUnlinkable < longestWait {
		l.unsure, l.lastUnlinkable = l.unsure+1, 0
	}
	if len(l.failed) == 0 {
		return 0, false
	}
	key := matchKeyOf(c, row)
	list, waiting := l.failed[key]
	if !waiting {
		return 0, false
	}
	list = slices.DeleteFunc(list, func(c candidate) bool { return at > c.until })
	if i, sure := l.match(c, row, list, chains); i >= 0 {
		number, found = list[i].chain, sure || key.retries > 0
		list = slices.Delete(list, i, i+1)
		if !found && !chains.At(number).setAside() {
			l.unsure++
		}
	}
	l.failed[key] = list
	if len(list) == 0 {
		delete(l.failed, key)
	}
	return number, found
}

// match returns the first candidate of the row's size or, failing that, the first of unknown size, or -1.
func (l *retryMatcher) match(c *columns, row int, list []candidate, chains *spool.Array[retryChain]) (i int, sure bool) {
	at, counted, possible := c.times[row], c.retries[row] != 0, -1
	for i := range list {
		chain := chains.At(list[i].chain)
		sentBeforeItFailed := at <= chain.began || at < chain.lastEnd-timeline.Millisecond
		if sentBeforeItFailed && !counted {
			continue
		}
		if same, known := l.sameSize(chain, c, row); same {
			return i, true
		} else if !known && possible < 0 {
			possible = i
		}
	}
	return possible, false
}

// sameSize compares a row with a failed call, by the best measure that both have.
func (l *retryMatcher) sameSize(chain *retryChain, c *columns, row int) (same, known bool) {
	size := c.sizes[row]
	for _, pair := range [...][2]int32{
		{chain.bytes, attempts.Count(c.bytes[row])},
		{chain.size.Input, size.Input},
		{chain.requested, attempts.Count(c.requested[row])},
		{chain.messages, attempts.Count(c.messages[row])},
	} {
		if pair[0] > 0 && pair[1] > 0 {
			return pair[0] == pair[1], true
		}
	}
	if chain.requested <= 0 || size.Input < 0 || !chain.requestedOf.Metered() || !chain.requestedOf.CountsTokens() {
		return false, false
	}
	// The evidence may yet show another charge than the rule's, so any known one will do.
	size.Output = max(size.Output, 0)
	same = slices.ContainsFunc(l.rule.Meter(chain.requestedOf).Charges(), func(f provider.Formula) bool {
		return math.Abs(f.Of(size)/float64(chain.requested)-1) < requestedError
	})
	return same, same
}

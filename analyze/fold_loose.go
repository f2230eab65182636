package analyze

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/ratelog/ratelog/internal/table"
)

// Without a call id, a retry is found by what it shares with a failed attempt.
type looseKey struct {
	// scope is the conversation or, failing that, the parent span.
	scope table.ID
	// retries is the count that the retry will carry, or -1 in a log without counts.
	retries int32
	// labels is set only where there is no scope.
	labels table.LabelsID
}

const (
	// looseGap is the longest wait for such a retry, after any Retry-After.
	looseGap = 5 * minuteNS
	// mostLoose bounds the candidates kept under one key.
	mostLoose = 256
)

func looseKeyOf(r *table.Row, retries int32) looseKey {
	key := looseKey{scope: cmp.Or(r.ID(table.Conversation), r.ID(table.Parent)), retries: retries}
	if key.scope == 0 {
		key.labels = table.LabelsID(r.Cell(table.Labels))
	}
	return key
}

// addLoose notes a failed attempt that has no call id.
func (f *folder) addLoose(r *table.Row, n int64) {
	key := looseKeyOf(r, f.draft(n).retries)
	if key.retries >= 0 {
		key.retries++
	} else if key.scope == 0 {
		if !f.draft(n).setAside() {
			f.retries.lastUnscoped = r.Time
		}
		return
	}
	list := f.loose[key]
	f.loose[key] = append(list[max(len(list)-mostLoose, 0):], n)
}

// findLoose returns the draft that a row without a call id is a retry of. The
// sizes must be known to match, unless the row's own count says that it is a retry.
func (f *folder) findLoose(r *table.Row, retries int32) (int64, bool) {
	if at := f.retries.lastUnscoped; at != 0 && r.Time-at < looseGap {
		f.retries.unsure++
		f.retries.lastUnscoped = 0
	}
	if len(f.loose) == 0 {
		return 0, false
	}
	key := looseKeyOf(r, retries)
	list := slices.DeleteFunc(f.loose[key], func(n int64) bool {
		return n < f.head || r.Time > f.draft(n).lastEnd+int64(f.draft(n).retryAfterMS)*millisecond+looseGap
	})
	match, possible := -1, -1
	for i := 0; i < len(list) && match < 0; i++ {
		d := f.draft(list[i])
		if retries < 0 && (r.Time <= d.at || r.Time < d.lastEnd-millisecond) {
			continue // it was sent before the other had failed
		}
		if same, known := f.sameSize(d, r); same {
			match = i
		} else if !known && possible < 0 {
			possible = i
		}
	}
	n, found := int64(0), match >= 0 || possible >= 0 && retries > 0
	if match < 0 && possible >= 0 {
		if match = possible; !found && !f.draft(list[match]).setAside() {
			f.retries.unsure++
		}
	}
	if match >= 0 {
		n = list[match]
		list = slices.Delete(list, match, match+1)
	}
	if f.loose[key] = list; len(list) == 0 {
		delete(f.loose, key)
	}
	return n, found
}

// sameSize compares a row with a failed call, by the best measure that both have.
func (f *folder) sameSize(d *draft, r *table.Row) (same, known bool) {
	for _, pair := range [...][2]int32{
		{d.bytes, cell32(r, table.RequestBytes)},
		{d.input, cell32(r, table.Input)},
		{d.requested, cell32(r, table.Requested)},
		{d.messages, cell32(r, table.Messages)},
	} {
		if pair[0] > 0 && pair[1] > 0 {
			return pair[0] == pair[1], true
		}
	}
	// The provider's figure for a refused attempt is an estimate of its retry's charge.
	var s sighting
	s.read(r, false)
	if u := s.size; d.requested > 0 && u.Input >= 0 && d.requestedOf.Metered() && d.requestedOf.CountsTokens() {
		u.Output = max(u.Output, 0)
		same = math.Abs(f.meters[d.requestedOf].Admit.Of(u)/float64(d.requested)-1) < 0.05
		return same, same
	}
	return false, false
}

// forgetLoose drops the keys whose drafts have all been passed on.
func (f *folder) forgetLoose() {
	maps.DeleteFunc(f.loose, func(_ looseKey, list []int64) bool { return slices.Max(list) < f.head })
}

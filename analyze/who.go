package analyze

import (
	"maps"
	"slices"
	"sort"

	. "github.com/ratelog/ratelog/analyze/findings"

	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/table"
)

// mostShares is how many names a list of shares holds.
const mostShares = 5

// fewTalks is how many conversations' shares are held before the idle small ones are dropped.
const fewTalks = 1 << 12

// A use is what some traffic took from a budget, and how many of its calls were refused.
type use struct {
	used, refused float64
	lastAt        int64
}

// who shares out a budget in the throttled minutes.
func (p *pool) who(b record.Budget) *Who {
	spans := p.throttledSpans()
	if len(spans) == 0 {
		return nil
	}
	if b == record.Tokens {
		b = p.inputBudget()
	}
	if !b.Metered() || !p.measurable(b) {
		b = record.RPM
	}
	w := &Who{Budget: b}
	w.Minutes, _ = p.countMinutes(func(m *minute) bool { return m.refused > 0 })
	if daily(b) {
		spans = p.daysUpTo(spans, b)
	}
	var all use
	var byLabels, byTalk keyed[use]
	nextPrune := fewTalks
	for c := range p.calls.each(spans) {
		if c.is(outside) {
			continue
		}
		one := use{lastAt: c.at}
		if c.is(admitted) {
			one.used = c.finalCharge(p.meters[b])
		}
		if c.is(refused) {
			one.refused = float64(c.weight)
		}
		all.add(one)
		u, _ := byLabels.at(labelKey(c.labels))
		u.add(one)
		if c.conversation != 0 {
			if len(byTalk.ids) >= nextPrune {
				nextPrune = pruneTalks(&byTalk, c.at)
			}
			u, _ = byTalk.at(c.conversation)
			u.add(one)
		}
	}
	if d := p.drains[b]; d != nil && d.share != nil {
		taken := p.outsideIn(b, spans)
		all.used += taken
		w.OutsideShare = new(share(taken, all.used))
	}
	w.Services = p.labelShares(&byLabels, all, func(l record.Labels) string { return l.Service })
	w.Routes = p.labelShares(&byLabels, all, func(l record.Labels) string { return l.Route })
	w.Tenants = p.labelShares(&byLabels, all, func(l record.Labels) string { return l.Tenant })
	if len(byTalk.ids) > 0 {
		name := func(i int, place *string) { p.nameLater(byTalk.ids[i], place) }
		w.Conversations = topShares(byTalk.values, all, name)
	}
	return w
}

func (u *use) add(o use) { u.used, u.refused, u.lastAt = u.used+o.used, u.refused+o.refused, o.lastAt }

// daysUpTo stretches each span back to the start of its day: all of that filled a daily budget.
func (p *pool) daysUpTo(spans []span, b record.Budget) (days []span) {
	for _, s := range spans {
		days = extend(days, span{midnight(s.from, 0, p.dayZone(b)), s.to})
	}
	return days
}

// pruneTalks drops the conversations that are idle and far from the top, and
// returns the size at which to do so again.
func pruneTalks(talks *keyed[use], now int64) int {
	var most use
	for _, u := range talks.values {
		most.used, most.refused = max(most.used, u.used), max(most.refused, u.refused)
	}
	for idle, part := hour, 0.25; ; idle, part = idle/4, part*2 {
		leaders := 0
		talks.keep(func(_ table.ID, u *use) bool {
			if now-u.lastAt < idle {
				return true
			}
			leads := u.used >= most.used || u.refused >= max(most.refused, 1)
			if leads {
				leaders++
			}
			return leads && leaders <= 100 || u.used > part*most.used || u.refused > max(part*most.refused, 1)
		})
		if len(talks.ids) <= mostTalks/2 {
			return max(2*len(talks.ids), fewTalks)
		}
	}
}

func (p *pool) labelShares(byLabels *keyed[use], all use, label func(record.Labels) string) *Shares {
	byName := map[string]*use{}
	for i, key := range byLabels.ids {
		name := label(p.table.Labels(keyLabels(key)))
		if byName[name] == nil {
			byName[name] = &use{}
		}
		byName[name].add(byLabels.values[i])
	}
	if len(byName) == 1 && byName[""] != nil {
		return nil
	}
	names := slices.Sorted(maps.Keys(byName))
	uses := make([]use, len(names))
	for i, name := range names {
		uses[i] = *byName[name]
	}
	return topShares(uses, all, func(i int, place *string) { *place = names[i] })
}

// topShares ranks uses both ways. name writes the name of the ith.
func topShares(uses []use, all use, name func(i int, place *string)) *Shares {
	rank := func(of func(use) float64) []Share {
		var top []int
		for i, u := range uses {
			at := sort.Search(len(top), func(k int) bool { return of(uses[top[k]]) < of(u) })
			if of(u) > 0 && at < mostShares {
				top = slices.Insert(top, at, i)
				top = top[:min(len(top), mostShares)]
			}
		}
		shares := make([]Share, len(top))
		for k, i := range top {
			shares[k] = Share{Amount: round(of(uses[i])), Share: share(of(uses[i]), of(all))}
			name(i, &shares[k].Name)
		}
		return shares
	}
	return &Shares{Used: rank(func(u use) float64 { return u.used }), Refused: rank(func(u use) float64 { return u.refused })}
}

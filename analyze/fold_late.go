package analyze

import (
	. "github.com/ratelog/ratelog/analyze/findings"
	"github.com/ratelog/ratelog/internal/table"
)

// An ending says how a failed call was counted. The zero value is no such call.
type ending uint8

const (
	endedFailed ending = 1 + iota
	endedRefused
)

// mostGone is how many failed calls are remembered, at the least.
const mostGone = 1 << 18

// A gone remembers failed calls by id, so that a retry which comes after the
// wait for it is over is still not a new call.
type gone struct {
	// fresh is indexed only when a look-up needs it, which most logs never do.
	fresh        []idSlot
	newer, older idMap
}

func (g *gone) add(d *draft) {
	how := endedFailed
	if d.is(refused) || d.resumes == endedRefused {
		how = endedRefused
	}
	if len(g.fresh) == 2*mostGone {
		g.fresh = g.fresh[:copy(g.fresh, g.fresh[mostGone:])]
	}
	g.fresh = append(g.fresh, idSlot{d.id, int64(how)})
}

func (g *gone) take(id table.ID) ending {
	for _, s := range g.fresh {
		if g.newer.len == mostGone {
			g.newer, g.older = idMap{}, g.newer
		}
		g.newer.put(s.id, s.value)
	}
	g.fresh = g.fresh[:0]
	for _, m := range [...]*idMap{&g.newer, &g.older} {
		if how, ok := m.get(id); ok {
			m.delete(id)
			return ending(how)
		}
	}
	return 0
}

// resume counts the late retries of a call whose demand is already recorded.
func (p *pool) resume(d *draft) {
	p.retries.Retries++
	p.totals.Add(Totals{Attempts: int64(d.attempts), ThrottledAttempts: int64(d.refusals)})
	p.setAside.ThrottledAttempts += int64(d.refusals)
	if !d.is(served) {
		return
	}
	p.totals.Add(Totals{FailedCalls: -1, InputTokens: int64(d.size.Input), OutputTokens: int64(d.size.Output), CacheReadTokens: int64(d.size.CacheRead)})
	if d.resumes == endedRefused {
		p.refusedAndFailed--
	}
}

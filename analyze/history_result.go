package analyze

import (
	"cmp"
	"math"
	"slices"

	. "github.com/ratelog/ratelog/analyze/findings"

	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/provider"
)

func (p *pool) historyFindings() History {
	h := &p.history
	r := History{
		Conversations: h.count, GrowthPerTurn: h.steps.median(), Steps: h.steps.n, Compactions: h.compactions,
		MeanContext: ratio(h.input, h.turns), MeanCharged: ratio(h.charged, h.turns),
		CallsPerMessage: ratio(h.messageCalls, h.messages), Heaviest: p.heaviest(),
	}
	switch {
	case h.count == 0:
		r.Withheld = "No call has a conversation id. ratelog's spans carry one; in a call log it is the column conversation_id."
		return r
	case h.steps.n == 0:
		r.Withheld = "No conversation has two served calls with token counts; one is needed."
		return r
	}
	quartiles := h.steps.ranked(nearestRank(0.25, h.steps.n), nearestRank(0.75, h.steps.n))
	r.GrowthRange = &Range{float64(quartiles[0]), float64(quartiles[1])}
	r.ResentShare = ratio(h.resent, h.input)
	input := func(s turnSize) float64 { return float64(s.input) }
	for i := range h.byTurn {
		t := &h.byTurn[i]
		if t.seen < min(5, (h.byTurn[0].seen+1)/2) {
			break
		}
		r.Turns = append(r.Turns, Turn{
			Turn: i + 1, Conversations: t.seen, P50: round(t.quantile(0.5, input)), P90: round(t.quantile(0.9, input)),
			ChargedP50: round(t.quantile(0.5, func(s turnSize) float64 { return float64(s.charged) })),
		})
	}
	r.Outgrows = p.outgrows(float64(r.Turns[0].P50), *r.GrowthPerTurn)
	return r
}

// outgrows finds the first turn that a limit can never admit, for a conversation
// that opens with that input and grows by that step.
func (p *pool) outgrows(opening, step float64) *Outgrows {
	var first *Outgrows
	h := &p.history
	for _, b := range []record.Budget{record.TPM, record.ITPM} {
		limit, f := p.limits[b].current(), p.meters[b].Admit
		if limit <= 0 || step <= 0 || f.Input == 0 {
			continue
		}
		size := provider.Size{Output: clamp32(round(h.output / h.turns)), MaxTokens: clamp32(round(p.retries.caps.mean()))}
		fitCharge(&size, &f, float64(limit))
		turn := max(int64(math.Floor((float64(size.Input)-opening)/step))+2, 1)
		if first == nil || turn < first.Turn {
			first = &Outgrows{Budget: b, Limit: limit, Turn: turn, OnCacheMiss: f.CacheRead < f.Input && h.caching.y > 0, LongestSeen: h.longest}
		}
	}
	return first
}

// heaviest reads the heaviest conversations' calls again, for their median steps.
func (p *pool) heaviest() []Conversation {
	type followed struct {
		steps tally
		input int32
		begun bool
	}
	var talks keyed[followed]
	var spans []span
	for _, h := range slices.SortedFunc(slices.Values(p.history.heaviest), func(a, b heavy) int { return cmp.Compare(a.lastAt, b.lastAt) }) {
		talks.at(h.id)
		spans = extend(spans, span{h.firstAt - p.longestHold, h.lastAt})
	}
	for c := range p.calls.each(spans) {
		if i, ok := talks.index.get(c.conversation); ok && c.is(measured) {
			f := &talks.values[i]
			if f.begun {
				f.steps.add(c.size.Input - f.input)
			}
			f.input, f.begun = c.size.Input, true
		}
	}
	list := make([]Conversation, len(p.history.heaviest))
	for i, h := range p.history.heaviest {
		f, _ := talks.at(h.id)
		list[i] = Conversation{
			Service: p.table.Labels(h.labels).Service, Turns: int64(h.turns), InputTokens: h.totalInput,
			Share: share(h.totalInput, p.input), FirstInput: int64(h.firstInput), MaxInput: int64(h.maxInput),
			GrowthPerTurn: f.steps.median(), Compactions: int64(h.compactions),
		}
		p.nameLater(h.id, &list[i].Name)
	}
	return list
}

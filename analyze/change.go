package analyze

import (
	"math"

	. "github.com/ratelog/ratelog/analyze/findings"
)

const quarterHour = 15 * minuteNS

// A quarter holds the sums from which a change in input is split, for a quarter
// of an hour: weeks begin on one in every time zone.
type quarter struct {
	index int64
	makeup
}

type makeup struct {
	conversations, calls float64
	// depth sums the turns before each call, and opening the input that its conversation began with.
	depth, opening float64
	input, charged float64
}

type quarterLog struct{ list []quarter }

func (l *quarterLog) add(d *draft, talk *conversation, charged float64) {
	if n := len(l.list); n == 0 || d.at >= (l.list[n-1].index+1)*quarterHour {
		l.list = append(l.list, quarter{index: floorDiv(d.at, quarterHour)})
	}
	q, w := &l.list[len(l.list)-1], float64(d.weight)
	opening := d.size.Input
	if talk == nil || talk.firstAt == d.at {
		q.conversations += w
	}
	if talk != nil && talk.turns > 0 {
		q.depth += w * float64(talk.turns)
		opening = min(opening, talk.firstInput)
	}
	q.calls += w
	q.opening += w * float64(opening)
	q.input += w * float64(d.size.Input)
	q.charged += w * charged
}

func (l *quarterLog) sum(from, to int64) (m makeup) {
	for _, q := range l.list {
		if at := q.index * quarterHour; at >= from && at < to {
			m = makeup{m.conversations + q.conversations, m.calls + q.calls, m.depth + q.depth, m.opening + q.opening, m.input + q.input, m.charged + q.charged}
		}
	}
	m.conversations = max(m.conversations, 1)
	return m
}

// change splits the change between two weeks, each given by its edges.
//
// Charged input = conversations x turns each x input per call x share charged. A
// logarithmic-mean split gives each factor a part, and the parts sum to the
// whole. Input per call = opening + depth x step, whose change is shared out in
// turn: deeper history is an effect of more turns, not of bigger ones.
func (p *pool) change(earlier, later []int64) *Change {
	a, b := p.quarters.sum(earlier[0], earlier[1]), p.quarters.sum(later[0], later[1])
	if a.charged == 0 || b.charged == 0 {
		return nil
	}
	weight := logMean(a.charged, b.charged) / a.charged
	part := func(before, after float64) float64 { return weight * math.Log(after/before) }
	perToken := weight / logMean(a.input/a.calls, b.input/b.calls)
	step := func(m makeup) float64 { return (m.input - m.opening) / max(m.depth, 1e-9) }
	stepA, stepB, depthA, depthB := step(a), step(b), a.depth/a.calls, b.depth/b.calls
	if a.depth == 0 || b.depth == 0 {
		stepA, stepB = max(stepA, stepB), max(stepA, stepB)
	}
	return &Change{
		From: p.time(earlier[0]), To: p.time(later[0]), Before: round(a.charged), After: round(b.charged),
		Total:             tidy(b.charged/a.charged - 1),
		MoreConversations: tidy(part(a.conversations, b.conversations)),
		MoreTurns:         tidy(part(a.calls/a.conversations, b.calls/b.conversations) + perToken*(depthB-depthA)*(stepA+stepB)/2),
		BiggerTurns:       tidy(perToken * (stepB - stepA) * (depthA + depthB) / 2),
		BiggerPrompt:      tidy(perToken * (b.opening/b.calls - a.opening/a.calls)),
		CacheRate:         tidy(part(a.charged/a.input, b.charged/b.input)),
		NoConversations:   p.history.count == 0,
	}
}

func logMean(a, b float64) float64 {
	if math.Abs(a-b) <= 1e-9*a {
		return a
	}
	return (a - b) / math.Log(a/b)
}

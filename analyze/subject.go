package analyze

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/table"
)

// A Subject picks the attempt to explain. The zero value picks the first refusal
// of the worst incident.
type Subject struct {
	// ID is a trace, span, call or request id. Of its attempts, the first refused one is picked.
	ID string
	// At picks the refused attempt nearest to that time or, if none is within a minute, the nearest of all.
	At time.Time
}

// A pick is one attempt, and how well it answers a Subject: lower is better.
type pick struct {
	group *group
	score [2]int64
	at    int64
	// ordinal is its place among its pool's attempts, from 1.
	ordinal int64
}

func (p *pick) beats(o *pick) bool {
	return o.group == nil || p.group != nil && cmp.Or(slices.Compare(p.score[:], o.score[:]), cmp.Compare(p.group.Name, o.group.Name)) < 0
}

// find returns the attempt that a subject names.
func (a *analysis) find(s Subject) (pick, error) {
	groups, err := a.groups()
	if err != nil {
		return pick{}, err
	}
	picks := make([]pick, len(groups))
	inParallel(len(groups), func(i int) {
		if s.ID == "" && s.At.IsZero() {
			picks[i] = a.worstIncident(groups[i])
		} else {
			picks[i] = a.bestMatch(groups[i], s)
		}
	})
	var best pick
	for i := range picks {
		if picks[i].beats(&best) {
			best = picks[i]
		}
	}
	switch err := a.store.failure(); {
	case err != nil || best.group != nil:
		return best, err
	case s.ID != "":
		return best, fmt.Errorf("no attempt has the trace, span, call or request id %q; check the period and --pool, or pick one with --at", s.ID)
	case s.At.IsZero():
		return best, errors.New("no attempt was refused, so there is no incident to explain; pick an attempt with --id or --at")
	}
	return best, fmt.Errorf("no attempt is within an hour of %s; the input runs from %s to %s",
		s.At.Format(time.RFC3339), a.time(a.first).Format(time.RFC3339), a.time(a.last).Format(time.RFC3339))
}

func (a *analysis) bestMatch(g *group, s Subject) (best pick) {
	ids := []table.ID{table.Hash([]byte(s.ID)), table.Hash([]byte(strings.TrimPrefix(strings.ToLower(s.ID), "0x")))}
	at, ordinal := s.At.UnixNano(), int64(0)
	a.scan(g.sources, func(r *table.Row) bool {
		ordinal++
		this := pick{group: g, at: r.Time, ordinal: ordinal}
		if s.ID != "" {
			if !slices.ContainsFunc([]table.Field{table.Span, table.Request, table.Call, table.Trace, table.Parent},
				func(f table.Field) bool { return slices.Contains(ids, r.ID(f)) }) {
				return true
			}
			this.score = [2]int64{int64(rank(!r.Outcome().Refused())), r.Time}
		} else {
			distance := max(r.Time-at, at-r.Time)
			if distance > hour {
				return r.Time < at
			}
			this.score = [2]int64{int64(rank(!r.Outcome().Refused() || distance > minuteNS)), distance}
		}
		if this.beats(&best) {
			best = this
		}
		return true
	})
	return best
}

// worstIncident picks the first refused attempt of a pool's worst incident.
func (a *analysis) worstIncident(g *group) (first pick) {
	own := *g
	own.terms.Rule = g.terms.Rule.Clone()
	p := a.read(&own, nil)
	defer p.release()
	incidents := p.incidents(record.UnknownBudget, true)
	if len(incidents) == 0 {
		return first
	}
	worst, ordinal := incidents[0], int64(0)
	a.scan(g.sources, func(r *table.Row) bool {
		if ordinal++; r.Outcome().Refused() && r.Time >= worst.Start.UnixNano() {
			first = pick{g, [2]int64{-worst.FailedCalls, -worst.RefusedCalls}, r.Time, ordinal}
		}
		return first.group == nil
	})
	return first
}

// A watch follows one attempt through the reading of its pool. A nil watch follows none.
type watch struct {
	table *table.Table
	// left counts down to the attempt.
	left int64

	row     record.Attempt
	request table.ID
	// number is its place in its call, which ended as call with a size from origin.
	number int32
	call   draft
	origin origin
}

func (w *watch) attempt(d *draft, r *table.Row) {
	if w == nil {
		return
	}
	if w.left--; w.left == 0 {
		w.row, w.request, w.number = w.table.Attempt(r), r.ID(table.Request), d.attempts
		d.flags |= watched
	}
}

func (w *watch) accept(d *draft, from origin) {
	if d.is(watched) {
		w.call, w.origin = *d, from
	}
}

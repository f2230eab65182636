package demand

import (
	"math"
	"sort"

	"github.com/ratelog/ratelog/analyze/internal/calls"
	"github.com/ratelog/ratelog/analyze/internal/metering"
	"github.com/ratelog/ratelog/analyze/internal/stats"
	"github.com/ratelog/ratelog/analyze/internal/timeline"
	"github.com/ratelog/ratelog/instrument/record"
)

// Outside is what traffic outside the logs wanted of one budget. It joins the demand
// as calls of about our own size, spread evenly through each minute.
type Outside struct {
	// Wanted is what it took, and what it was probably refused.
	Wanted  int64
	budget  record.Budget
	spreads []spread
}

// A spread is an amount in equal pieces, the first at from and the last before to.
type spread struct {
	from, to, pieces int64
	// before is the sum of the earlier spreads, so that rounding the pieces loses nothing.
	amount, before float64
}

const (
	// A piece is at most largestPiece of the limit, unless that would make too many in a minute.
	largestPiece = 0.1
	// Too many is piecesPerCall for each call of ours, within these bounds. So the work follows the size of the log.
	piecesPerCall, fewPieces, manyPieces = 4, 24, 240
	// leastServed bounds how much more than it took outside traffic can have wanted: four times.
	leastServed = 0.25
)

func newOutside(logged *calls.Calls, b record.Budget, taken *metering.Outside) *Outside {
	o := &Outside{budget: b, spreads: make([]spread, 0, len(taken.Minutes))}
	piece := max(min(taken.OwnCharge, largestPiece*taken.Limit), 1)
	mostPieces := min(max(piecesPerCall*logged.Len()/max(int64(len(logged.Minutes)), 1), fewPieces), manyPieces)
	covered, last, before := logged.First, logged.Last, 0.0
	amounts := wanted(logged.Minutes, taken.Minutes)
	if taken.OtherModels {
		covered, last = math.MinInt64, math.MaxInt64-1
		for i, m := range taken.Minutes {
			amounts[i] = m.Taken
		}
	}
	for i, amount := range amounts {
		// A minute's first reading can close an interval that began minutes before.
		m := taken.Minutes[i]
		to := min((m.Index+1)*timeline.Minute, last+1)
		from := max(min(m.Index*timeline.Minute, to-int64(m.Seconds*1e9)), covered)
		if pieces := min(stats.Ceil(amount/piece), mostPieces); pieces > 0 {
			o.spreads = append(o.spreads, spread{from, to, pieces, amount, before})
			before += amount
		}
		covered, o.Wanted = to, o.Wanted+stats.Round(amount)
	}
	return o
}

// wanted estimates what outside traffic asked for in each minute. It was refused too:
// at least it lost what we lost for good, and at most it never retried and lost what we
// were refused at first. Between those, it is taken to have wanted what it takes when
// nothing is refused.
func wanted(ours calls.Minutes, taken []metering.OutsideMinute) []float64 {
	least, most := make([]float64, len(taken)), make([]float64, len(taken))
	var calm stats.Moments
	for i, m := range taken {
		for len(ours) > 0 && ours[0].Index < m.Index-1 {
			ours = ours[1:]
		}
		var all, refused, lost float64
		for k := 0; k < len(ours) && ours[k].Index <= m.Index+1; k++ {
			all, refused, lost = all+ours[k].Demand[calls.RawTokens], refused+ours[k].RefusedTokens, lost+ours[k].LostTokens
		}
		all = max(all, 1)
		least[i], most[i] = m.Taken/max(1-lost/all, leastServed), m.Taken/max(1-refused/all, leastServed)
		if refused == 0 {
			calm.Add(m.Taken)
		}
	}
	for i := range least {
		least[i] = max(math.Sqrt(least[i]*most[i]), min(calm.Mean(), most[i]))
	}
	return least
}

// pieces walks through the pieces of some spreads that are within some spans.
type pieces struct {
	spreads []spread
	spans   timeline.Spans
	piece   calls.Call
	next    int64
	// at is the next piece's time, or math.MaxInt64 after the last.
	at int64
}

// seek moves on to the first piece at or after that time.
func (p *pieces) seek(at int64) {
	if n := sort.Search(len(p.spreads), func(i int) bool { return p.spreads[i].to > at }); n > 0 {
		p.spreads, p.next = p.spreads[n:], 0
	}
	for p.locate(); p.at < at; {
		p.advance()
	}
}

func (p *pieces) locate() {
	p.at = math.MaxInt64
	if len(p.spreads) > 0 {
		s := &p.spreads[0]
		p.at = s.from + (s.to-s.from)*p.next/s.pieces
	}
}

func (p *pieces) advance() {
	p.next++
	if p.next == p.spreads[0].pieces {
		p.spreads, p.next = p.spreads[1:], 0
	}
	p.locate()
}

func (p *pieces) amount() int32 {
	s := &p.spreads[0]
	each := s.amount / float64(s.pieces)
	return stats.Clamp32(int64(s.before+each*float64(p.next+1)+0.5) - int64(s.before+each*float64(p.next)+0.5))
}

// before hands over the pieces that are within the spans and before that time, and reports whether more are wanted.
func (p *pieces) before(at int64, add func(*calls.Call) bool) bool {
	for p.at < at {
		switch {
		case p.at <= p.spans[0].To:
			p.piece.At, p.piece.Input = p.at, p.amount()
			if p.piece.Input > 0 && !add(&p.piece) {
				return false
			}
			p.advance()
		case len(p.spans) > 1:
			p.spans = p.spans[1:]
			p.seek(p.spans[0].From)
		default:
			p.at = math.MaxInt64
		}
	}
	return true
}

// beside returns a source of other calls and this traffic, in one order.
func (o *Outside) beside(others calls.Source) calls.Source {
	return func(spans timeline.Spans) calls.Stream {
		return calls.Streamed(func(add func(*calls.Call) bool) {
			if len(spans) == 0 {
				return
			}
			p := pieces{spreads: o.spreads, spans: spans, piece: calls.Call{Flags: calls.Outside, Cause: o.budget, Weight: 1, Share: 1}}
			p.seek(spans[0].From)
			for c := range calls.Each(others(spans)) {
				if !p.before(c.At, add) || !add(c) {
					return
				}
			}
			p.before(math.MaxInt64, add)
		})
	}
}

// ceilings bounds the traffic in any 60 s by the most that each spread can put in them.
func (o *Outside) ceilings() (list ceilings) {
	// Any 60 s that end in a minute lie within it and the one before, so they hold no more
	// than the highest rate in those two gives, and one more piece of each spread.
	expected := len(o.spreads) + len(o.spreads)/8
	list = make(ceilings, 0, expected)
	rates, extras := make([]float64, 0, expected), make([]float64, 0, expected)
	for _, s := range o.spreads {
		perMinute, piece := s.amount*float64(timeline.Minute)/float64(max(s.to-s.from, 1)), s.amount/float64(s.pieces)+1
		for index := timeline.Index(s.from, timeline.Minute); index <= timeline.Index(s.to-1, timeline.Minute)+1; index++ {
			i := len(list)
			for i > 0 && list[i-1].index >= index {
				i--
			}
			if i == len(list) {
				list, rates, extras = append(list, ceiling{index: index}), append(rates, 0), append(extras, 0)
			}
			rates[i], extras[i] = max(rates[i], perMinute), extras[i]+piece
			list[i].most = rates[i] + extras[i]
		}
	}
	return list
}

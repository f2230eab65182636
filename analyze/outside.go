package analyze

import (
	"cmp"
	"iter"
	"slices"
	"sort"

	. "github.com/ratelog/ratelog/analyze/findings"

	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/bucket"
)

// A drain measures the traffic that takes from one budget and is not in the logs.
type drain struct {
	follower
	minutes []drainMinute
	// intervals were measured, and unknowns left out for a charge of ours that is unknown.
	intervals, unknowns int64
	// filled counts the intervals in which the bucket could have been full. ample
	// counts those in which it long since should, and short those of them that ended below it.
	filled, ample, short int64
	// midway counts the readings that are neither near full nor near empty.
	midway int64
	// lower and higher count the surprising readings of a nearly full bucket.
	lower, higher int64
	echo          echo

	// varied is true once a reading has been neither empty nor the same as the first.
	varied         bool
	firstRemaining int64

	// The findings.
	share    *float64
	outside  *Outside
	withheld string
}

type drainMinute struct {
	index int64
	own   float64
	// exact is the drain while the bucket was never full, and partial the rest.
	exact, partial       float64
	exactTime, totalTime float64
	// hidden estimates what was taken and refilled again before a reading. cautious
	// is the same, trusting no shortfall for more than twelve times its size.
	hidden, cautious float64
	// deep holds the same sums for the intervals far from full.
	deep struct{ own, drain, time float64 }
	// taken is the estimate of all that outside traffic took.
	taken float64
}

func (p *pool) watchDrains() {
	for _, b := range p.stated {
		if p.hasRemainders(b) && p.meters[b].Algorithm == bucket.TokenBucket {
			p.drains[b] = &drain{follower: newFollower(p.meters[b])}
		}
	}
}

func (d *drain) add(s *sighting, limit, remaining int64) {
	if !d.attempt(s, limit, remaining) {
		return
	}
	iv := &d.interval
	d.firstRemaining = cmp.Or(d.firstRemaining, remaining)
	d.varied = d.varied || remaining != 0 && remaining != d.firstRemaining
	if iv.unknown {
		if !s.outcome.Refused() {
			d.unknowns++
		}
		return
	}
	d.intervals++
	if 100*remaining < 97*limit && 100*remaining > 25*limit {
		d.midway++
	}
	if n := len(d.minutes); n == 0 || s.at >= (d.minutes[n-1].index+1)*minuteNS {
		d.minutes = append(d.minutes, drainMinute{index: floorDiv(s.at, minuteNS)})
	}
	m, seconds := &d.minutes[len(d.minutes)-1], iv.seconds
	m.own += iv.own
	m.totalTime += seconds
	switch {
	case iv.deep:
		m.deep.own, m.deep.drain, m.deep.time = m.deep.own+iv.own, m.deep.drain+iv.drain, m.deep.time+seconds
	case iv.surprise > 0:
		d.lower++
	case iv.surprise < 0:
		d.higher++
	}
	if iv.filled {
		m.partial += iv.drain
		d.filled++
		if iv.ample {
			d.ample++
			d.short += int64(rank(iv.drain > 0))
		}
		if iv.drain > 0 {
			// The bucket is short as often at our readings as at any other time,
			// and whenever it is short the refill is going to somebody.
			hidden := iv.spare * (0.5 + 0.45*iv.spare/(iv.spare+2*iv.drain))
			m.hidden += hidden
			m.cautious += min(hidden, 12*iv.drain)
		}
	} else {
		m.exact += iv.drain
		m.exactTime += seconds
	}
	if iv.own > 0 {
		d.echo.add(iv.own, seconds, iv.drain)
	}
}

// hovers reports whether the budget stays part full for long. A bucket soon ends
// up full or empty; a window that slides or resets stays in between.
func (d *drain) hovers() bool { return len(d.minutes) >= 15 && d.midway*100 > d.intervals*85 }

// overcharged reports whether the rule charges our calls far more than the readings show.
func (d *drain) overcharged() bool { return d.echo.drain < -0.25*d.echo.charges.sum-d.unit }

// chargeDisproved reports whether the provider served several times what a limit
// would allow under the rule's charge, with headers that show why.
func (p *pool) chargeDisproved(b record.Budget) bool {
	d := p.drains[b]
	return d != nil && b.CountsTokens() && p.causes.load(b) >= 10 && d.echo.drain < -0.6*d.echo.charges.sum && d.varied
}

// findOutside measures outside traffic on each budget, and adds it to the demand.
func (p *pool) findOutside() {
	var extra []iter.Seq[*call]
	for _, b := range p.stated {
		if d := p.drains[b]; d != nil && p.judgeDrain(d) {
			extra = append(extra, p.outsideCalls(d))
		}
	}
	for _, calls := range extra {
		merged := &series{store: p.store}
		next, stop := iter.Pull(calls)
		o, more := next()
		for c := range p.calls.each(always()) {
			for ; more && o.at < c.at; o, more = next() {
				merged.append(o)
			}
			merged.append(c)
		}
		for ; more; o, more = next() {
			merged.append(o)
		}
		stop()
		p.calls.release()
		p.calls = merged
	}
}

// judgeDrain sets a drain's findings, and reports whether there is outside traffic.
func (p *pool) judgeDrain(d *drain) bool {
	// Skewed clocks and calls in flight show one call's charge in another's reading.
	// Near a full bucket that is never cancelled out, so only deep stretches count.
	disordered := d.higher >= 3 && 5*d.higher > 2*d.lower && !d.overcharged()
	var own, net, against, hidden float64
	for i := range d.minutes {
		m := &d.minutes[i]
		if disordered {
			*m = drainMinute{index: m.index, own: m.deep.own, exact: m.deep.drain, exactTime: m.deep.time, totalTime: m.deep.time}
		}
		own, hidden = own+m.own, hidden+m.hidden
		net += m.exact + m.partial
		against += max(-m.exact-m.partial, 0)
	}
	noise := d.unit + against
	switch {
	case p.isSampled:
		d.withheld = "The traces are sampled, so our own missing calls would pass for outside traffic."
	case p.mixedAccounts():
		d.withheld = "The readings come from more than one account."
	case d.unknowns*5 > d.intervals+d.unknowns:
		d.withheld = "Too many of our own attempts have no usage, and would pass for outside traffic."
	case disordered && own == 0:
		d.withheld = "The budget stayed nearly full, where calls in flight and skewed clocks would pass for outside traffic."
	case d.intervals == 0 || own == 0:
		d.withheld = "It takes two readings of the remainder, with usage for the calls between them."
	case d.overcharged():
		d.withheld = "The headers show less being taken than the rule charges our own calls, so the two cannot be subtracted."
	case net > 0.01*own && d.echo.heard(d.filled*2 > d.intervals):
		d.withheld = "The headers show more being taken than the rule charges, in step with our own calls: the charge differs, so it is not counted as outside traffic."
	case net > 0.015*own && (d.ample >= 20 && d.short*10 > d.ample*9 || d.hovers()):
		d.withheld = "The remainders do not refill as a token bucket's do, so our own earlier calls would pass for outside traffic."
	case net < 0.015*own || net <= noise:
		d.share = new(0.0)
	default:
		taken := d.estimate(net)
		most := noise + max(2*taken-net, net+2*hidden)
		d.share = ratio(taken, own+taken)
		d.outside = &Outside{
			Basis: Headers, Consumed: round(taken), Readings: d.intervals + 1,
			ShareRange: Range{share(net-noise, max(own, p.servedCharge(d.budget))+net-noise), share(most, own+most)},
		}
	}
	return d.outside != nil
}

// servedCharge is about what our served calls took from a per-minute budget.
func (p *pool) servedCharge(b record.Budget) (sum float64) {
	for _, m := range p.minutes.list {
		sum += m.demand[b] * (1 - share(float64(m.lostTokens), m.demand[rawTokens]))
	}
	return sum
}

// outsideIn returns what outside traffic took from a budget in those minutes.
func (p *pool) outsideIn(b record.Budget, spans []span) (taken float64) {
	d := p.drains[b]
	if d == nil || d.outside == nil {
		return 0
	}
	for _, s := range spans {
		i := sort.Search(len(d.minutes), func(i int) bool { return d.minutes[i].index*minuteNS >= s.from })
		for ; i < len(d.minutes) && d.minutes[i].index*minuteNS <= s.to; i++ {
			taken += d.minutes[i].taken
		}
	}
	return taken
}

func (p *pool) hasOutside() bool {
	return slices.ContainsFunc(p.drains[:], func(d *drain) bool { return d != nil && d.outside != nil })
}

package analyze

import (
	"iter"
	"math"
	"slices"
	"sort"

	"github.com/ratelog/ratelog/instrument/record"
)

// A drain measures the traffic that takes from one budget and is not in the logs.
type drain struct {
	follower
	minutes []drainMinute
	// intervals were measured, and unknowns left out for a charge of ours that is unknown.
	intervals, unknowns int64
	// filled counts the intervals in which the bucket could have been full, and short those that ended below it.
	filled, short int64
	// lower and higher count the surprising readings of a nearly full bucket.
	lower, higher int64
	echo          echo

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
		if p.followable(b) {
			p.drains[b] = &drain{follower: newFollower(p.meters[b], p.meters[b].Admit)}
		}
	}
}

func (d *drain) add(s *sighting, limit, remaining int64) {
	if !d.attempt(s, limit, remaining) {
		return
	}
	iv := &d.interval
	if iv.unknown {
		if !s.outcome.Refused() {
			d.unknowns++
		}
		return
	}
	d.intervals++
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
		if d.filled++; iv.drain > 0 {
			// The bucket is short as often at our readings as at any other time,
			// and whenever it is short the refill is going to somebody.
			d.short++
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

// overcharged reports whether the rule charges our calls far more than the readings show.
func (d *drain) overcharged() bool { return d.echo.drain < -0.25*d.echo.charges.sum-d.unit }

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
	var own, net, against float64
	for i := range d.minutes {
		m := &d.minutes[i]
		if disordered {
			*m = drainMinute{index: m.index, own: m.deep.own, exact: m.deep.drain, exactTime: m.deep.time, totalTime: m.deep.time}
		}
		own += m.own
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
	case net < 0.015*own || net <= noise:
		d.share = new(0.0)
	default:
		taken := d.estimate(net)
		d.share = ratio(taken, own+taken)
		d.outside = &Outside{
			Basis: Headers, Consumed: round(taken), Readings: d.intervals + 1,
			ShareRange: Range{share(net-noise, max(own, p.servedCharge(d.budget))+net-noise), share(2*taken-net+noise, own+2*taken-net+noise)},
		}
	}
	return d.outside != nil
}

// estimate sets what was taken in each minute, and returns the sum. net is the
// measured drain, a lower bound: a bucket that fills up forgets what it lost.
func (d *drain) estimate(net float64) (sum float64) {
	var all drainMinute
	var positive float64
	var rates []float64
	for _, m := range d.minutes {
		positive += max(m.exact+m.partial, 0)
		all.exact, all.partial, all.exactTime, all.totalTime = all.exact+m.exact, all.partial+m.partial, all.exactTime+m.exactTime, all.totalTime+m.totalTime
		all.hidden, all.cautious = all.hidden+m.hidden, all.cautious+m.cautious
		if m.exactTime >= 10 {
			rates = append(rates, m.exact/m.exactTime)
		}
	}
	// atRate is what it took while the bucket could fill, if it kept up the rate seen at other times.
	atRate := 0.0
	if all.exactTime >= 60 {
		atRate = max(all.exact/all.exactTime*(all.totalTime-all.exactTime)-all.partial, 0)
	}
	// Traffic that comes in small pieces shows a steady rate, and seldom a shortfall in a full bucket.
	steady := len(rates) >= 6 && quantile(rates, 0.3) >= 0.6*quantile(rates, 0.7)
	smooth := steady && float64(d.short) < 0.1*float64(d.filled)*all.exact/all.exactTime*60/d.meter.Limit()
	if !smooth {
		atRate = min(atRate, 1.15*all.hidden)
	}
	for i := range d.minutes {
		m := &d.minutes[i]
		// Noise moves drain between minutes, so the minutes share out the net.
		m.taken = max(m.exact+m.partial, 0) * net / positive
		switch {
		case smooth || steady && all.hidden > 1.5*all.cautious:
			m.taken += atRate * share(m.totalTime-m.exactTime, all.totalTime-all.exactTime)
		case d.short*10 < d.filled*9: // a shortfall at every reading says nothing of the time between
			m.taken += m.cautious * net / positive
		}
		sum += m.taken
	}
	return sum
}

// wanted estimates what outside traffic asked for in each minute. It was refused
// too: at least it lost what we lost for good, and at most it never retried and
// lost what we were refused at first. Between those, it is taken to have wanted
// what it takes when nothing is refused.
func (p *pool) wanted(d *drain) []float64 {
	type bounds struct{ low, high float64 }
	list := make([]bounds, len(d.minutes))
	var calm moments
	for i, m := range d.minutes {
		var all, refused, lost float64
		for _, near := range p.minutes.between((m.index-1)*minuteNS, (m.index+2)*minuteNS) {
			all, refused, lost = all+near.demand[rawTokens], refused+float64(near.refusedTokens), lost+float64(near.lostTokens)
		}
		list[i] = bounds{m.taken / max(1-share(lost, all), 0.25), m.taken / max(1-share(refused, all), 0.25)}
		if refused == 0 {
			calm.add(m.taken)
		}
	}
	wanted := make([]float64, len(list))
	for i, b := range list {
		wanted[i] = max(math.Sqrt(b.low*b.high), min(calm.mean(), b.high))
	}
	return wanted
}

// outsideCalls yields the outside demand as calls of about our own size, spread
// evenly through each minute.
func (p *pool) outsideCalls(d *drain) iter.Seq[*call] {
	const mostPerMinute = 240
	wanted := p.wanted(d)
	for _, w := range wanted {
		d.outside.Wanted += round(w)
	}
	piece := min(d.echo.charges.bySize(), d.meter.Limit()/10)
	return func(yield func(*call) bool) {
		c := call{flags: outside, cause: d.budget, weight: 1}
		owed := 0.0
		for i, m := range d.minutes {
			from, to := max(m.index*minuteNS, p.first), min((m.index+1)*minuteNS, p.last+1)
			n := min(ceil(wanted[i]/max(piece, 1)), mostPerMinute)
			for k := range n {
				owed += wanted[i] / float64(n)
				c.at, c.size.Input = from+(to-from)*k/n, clamp32(round(owed))
				if owed -= float64(c.size.Input); c.size.Input > 0 && !yield(&c) {
					return
				}
			}
		}
	}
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

// servedCharge is about what our served calls took from a per-minute budget.
func (p *pool) servedCharge(b record.Budget) (sum float64) {
	for _, m := range p.minutes.list {
		sum += m.demand[b] * (1 - share(float64(m.lostTokens), m.demand[rawTokens]))
	}
	return sum
}

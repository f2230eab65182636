package analyze

import (
	"iter"
	"math"
)

// estimate sets what was taken in each minute, and returns the sum. net is the
// measured drain, a lower bound: a bucket that fills up forgets what it lost.
func (d *drain) estimate(net float64) (sum float64) {
	var all, run drainMinute
	var gross float64
	var rates []float64
	for _, m := range d.minutes {
		gross += positive(m.exact + m.partial)
		all.exact, all.partial, all.exactTime, all.totalTime = all.exact+m.exact, all.partial+m.partial, all.exactTime+m.exactTime, all.totalTime+m.totalTime
		all.hidden, all.cautious = all.hidden+m.hidden, all.cautious+m.cautious
		if run.exact, run.exactTime = run.exact+m.exact, run.exactTime+m.exactTime; run.exactTime >= 10 {
			rates, run = append(rates, run.exact/run.exactTime), drainMinute{}
		}
	}
	steady := len(rates) >= 6 && quantile(rates, 0.3) >= 0.6*quantile(rates, 0.7)
	rate := all.exact / max(all.exactTime, 1)
	// Traffic in small pieces shows a steady rate, and seldom a shortfall in a full bucket.
	smooth := steady && float64(d.short) < 0.2*float64(d.ample)*rate*60/d.meter.Limit()
	seenAround := d.seenAround()
	for i := range d.minutes {
		m := &d.minutes[i]
		// Noise moves drain between minutes, so the minutes share out the net.
		m.taken = positive(m.exact+m.partial) * net / gross
		switch {
		case smooth && seenAround[i]:
			m.taken += positive(rate*(m.totalTime-m.exactTime) - positive(m.partial))
		case steady && !smooth && all.hidden > 1.5*all.cautious:
			// Large shortfalls are believed as far as the rate at other times bears them out.
			m.taken += m.hidden * min(1.15, positive(rate*(all.totalTime-all.exactTime)-all.partial)/all.hidden)
		case d.short*10 <= d.ample*9: // a shortfall at every reading says nothing of the time between
			m.taken += m.cautious * net / gross
		}
		sum += m.taken
	}
	return sum
}

// seenAround marks the minutes that have measured drain shortly before and after.
func (d *drain) seenAround() []bool {
	const longestBreak = 15
	marks, last := make([]bool, len(d.minutes)), -1
	for i, m := range d.minutes {
		if m.exact <= 0 {
			continue
		}
		marks[i] = true
		for k := last + 1; last >= 0 && m.index-d.minutes[last].index <= longestBreak && k < i; k++ {
			marks[k] = true
		}
		last = i
	}
	return marks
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
		owed, covered := 0.0, p.first
		for i, m := range d.minutes {
			// A minute's first reading can close an interval that began minutes before.
			to := min((m.index+1)*minuteNS, p.last+1)
			from := max(min(m.index*minuteNS, to-int64(m.totalTime*1e9)), covered)
			covered = to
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

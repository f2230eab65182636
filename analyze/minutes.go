package analyze

import (
	"cmp"
	"iter"
	"slices"
	"sort"
	"time"

	. "github.com/ratelog/ratelog/analyze/findings"

	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/bucket"
	"github.com/ratelog/ratelog/internal/provider"
)

// rawTokens indexes a measures' input plus output, where no budget has a place.
const rawTokens = record.NoBudget

// measures holds charges to the per-minute budgets, by budget.
type measures [record.OTPM + 1]float64

// measureOf returns the per-minute budget that counts the same thing as b.
func measureOf(b record.Budget) record.Budget {
	switch b {
	case record.RPM, record.TPM, record.ITPM, record.OTPM:
		return b
	case record.TPD:
		return record.TPM
	default:
		return record.RPM
	}
}

// A minute is the demand of one calendar minute.
type minute struct {
	// index counts minutes since 1970.
	index  int64
	demand measures
	// sliding is the most in any 60 s that end in this minute.
	sliding measures
	// failed and oversize calls are among the refused.
	calls, refused, failed, oversize int32
	// refusedTokens and lostTokens are the raw tokens of the refused and the failed calls.
	refusedTokens, lostTokens float32
}

func (m *minute) start() int64 { return m.index * minuteNS }

// A minuteLog gathers demand by calendar minute, and finds the sliding peaks.
type minuteLog struct {
	// split is true if input and output are gathered apart too.
	split bool
	// list holds only the minutes that have a call.
	list              []minute
	newest, minuteEnd int64

	// window holds the calls of the last 60 s from index oldest on, and sum their charges.
	window []windowed
	oldest int
	sum    windowSums
	peak   measures
	peakAt [len(measures{})]int64
}

type windowed struct {
	at     int64
	charge windowSums
}

// windowSums is measures as a struct, which the compiler keeps in registers.
type windowSums struct{ rpm, tpm, itpm, otpm float64 }

func (l *minuteLog) add(c *call, meters *[record.NumMetered]*provider.Meter) {
	if c.at >= l.minuteEnd || len(l.list) == 0 {
		l.beginMinute(c.at)
	}
	sum := l.sum
	for l.oldest < len(l.window) && l.window[l.oldest].at <= c.at-minuteNS {
		old := &l.window[l.oldest].charge
		sum = windowSums{sum.rpm - old.rpm, sum.tpm - old.tpm, sum.itpm - old.itpm, sum.otpm - old.otpm}
		l.oldest++
	}
	if len(l.window) == cap(l.window) && l.oldest > len(l.window)/2 {
		l.window, l.oldest = l.window[:copy(l.window, l.window[l.oldest:])], 0
	}
	w := float64(c.weight)
	charge := windowSums{rpm: w, tpm: w * meters[record.TPM].Final(c.size)}
	if l.split {
		charge.itpm, charge.otpm = w*meters[record.ITPM].Final(c.size), w*meters[record.OTPM].Final(c.size)
	}
	sum = windowSums{sum.rpm + charge.rpm, sum.tpm + charge.tpm, sum.itpm + charge.itpm, sum.otpm + charge.otpm}
	l.window, l.sum, l.newest = append(l.window, windowed{}), sum, c.at
	newest := &l.window[len(l.window)-1]
	newest.at, newest.charge = c.at, charge

	m, raw := &l.list[len(l.list)-1], w*(float64(c.size.Input)+float64(c.size.Output))
	m.demand[rawTokens] += raw
	l.note(m, record.RPM, charge.rpm, sum.rpm)
	l.note(m, record.TPM, charge.tpm, sum.tpm)
	if l.split {
		l.note(m, record.ITPM, charge.itpm, sum.itpm)
		l.note(m, record.OTPM, charge.otpm, sum.otpm)
	}
	m.calls++
	if c.is(refused) {
		m.refused++
		m.refusedTokens += float32(raw)
		if !c.is(served) {
			m.failed++
			m.lostTokens += float32(raw)
		}
		if c.is(oversize) {
			m.oversize++
		}
	}
}

func (l *minuteLog) beginMinute(at int64) {
	m := minute{index: floorDiv(at, minuteNS)}
	if n := len(l.list); n > 0 && l.list[n-1].index == m.index-1 {
		m.sliding = l.list[n-1].demand
	}
	l.list, l.minuteEnd = append(l.list, m), m.start()+minuteNS
}

func (l *minuteLog) note(m *minute, b record.Budget, charge, sliding float64) {
	m.demand[b] += charge
	if sliding > m.sliding[b] {
		if m.sliding[b] = sliding; sliding > l.peak[b] {
			l.peak[b], l.peakAt[b] = sliding, l.newest
		}
	}
}

// suspects returns stretches that hold the runs of calls which most overflow a
// per-minute limit. Such a run, cut into 60 s pieces from its end, has
// more than the limit in the average piece, and each piece ends in its own minute.
func (l *minuteLog) suspects(b record.Budget, limit float64) (spans []span) {
	excess, from := 0.0, int64(0)
	for i := range l.list {
		m := &l.list[i]
		if i > 0 && m.index-l.list[i-1].index > 1 && excess > 0 {
			// The piece that ends in the first empty minute can hold the minute before.
			excess += l.list[i-1].demand[b] - limit*float64(m.index-l.list[i-1].index-1)
		}
		if excess <= 0 {
			excess, from = 0, m.start()-minuteNS
		}
		if excess += m.sliding[b] - limit; excess > 0 {
			spans = extend(spans, span{from, m.start() + minuteNS - 1})
		}
	}
	return spans
}

// between returns the minutes that start in the half-open stretch.
func (l *minuteLog) between(from, to int64) []minute {
	at := func(t int64) int { return sort.Search(len(l.list), func(i int) bool { return l.list[i].start() >= t }) }
	return l.list[at(from):at(to)]
}

// minuteFigures gives the percentiles of one measure. The pool must have demand.
func (p *pool) minuteFigures(measure record.Budget) *Minutes {
	list := p.minutes.list
	values, busiest := make([]float64, len(list)), 0
	for i := range list {
		if values[i] = list[i].demand[measure]; values[i] > values[busiest] {
			busiest = i
		}
	}
	slices.Sort(values)
	count := list[len(list)-1].index - list[0].index + 1
	at := func(q float64) int64 {
		if i := nearestRank(q, count) - 1 - (count - int64(len(values))); i >= 0 {
			return round(values[i])
		}
		return 0
	}
	return &Minutes{P50: at(0.5), P90: at(0.9), Max: at(1), MaxAt: p.time(list[busiest].start()), Count: count}
}

func (p *pool) activeMinutes() *ActiveMinutes {
	list := p.minutes.list
	if len(list) == 0 || 2*int64(len(list)) > list[len(list)-1].index-list[0].index+1 {
		return nil
	}
	middle := func(measure record.Budget) int64 {
		values := make([]float64, len(list))
		for i := range list {
			values[i] = list[i].demand[measure]
		}
		return round(quantile(values, 0.5))
	}
	a := &ActiveMinutes{Count: len(list), Requests: middle(record.RPM)}
	if p.measurable(record.TPM) {
		a.Tokens = new(middle(rawTokens))
	}
	return a
}

// midnight returns the start of the day that is some days after the one holding that time.
func midnight(at int64, days int, zone *time.Location) int64 {
	y, m, d := time.Unix(0, at).In(zone).Date()
	return time.Date(y, m, d+days, 0, 0, 0, 0, zone).UnixNano()
}

// days yields the start and the minutes of each day that has a call.
func (l *minuteLog) days(zone *time.Location) iter.Seq2[int64, []minute] {
	return func(yield func(int64, []minute) bool) {
		for rest := l.list; len(rest) > 0; {
			end := midnight(rest[0].start(), 1, zone)
			n := max(sort.Search(len(rest), func(i int) bool { return rest[i].start() >= end }), 1)
			if !yield(midnight(rest[0].start(), 0, zone), rest[:n]) {
				return
			}
			rest = rest[n:]
		}
	}
}

// countMinutes counts the minutes of some kind, and the days that have one.
func (p *pool) countMinutes(counts func(*minute) bool) (minutes, days int) {
	for _, list := range p.minutes.days(p.Zone) {
		before := minutes
		for i := range list {
			if counts(&list[i]) {
				minutes++
			}
		}
		if minutes > before {
			days++
		}
	}
	return minutes, days
}

func total(list []minute, measure record.Budget) (sum float64) {
	for i := range list {
		sum += list[i].demand[measure]
	}
	return sum
}

func busiest(list []minute, measure record.Budget) (most float64) {
	for i := range list {
		most = max(most, list[i].demand[measure])
	}
	return most
}

// dayZone is where a daily budget's day is counted.
func (p *pool) dayZone(b record.Budget) *time.Location {
	if m := p.meters[b]; m.Algorithm == bucket.Fixed {
		return cmp.Or(m.Zone, time.UTC)
	}
	return p.Zone
}

func (p *pool) peakDay(b record.Budget) (most float64) {
	for _, list := range p.minutes.days(p.dayZone(b)) {
		most = max(most, total(list, measureOf(b)))
	}
	return most
}

func daily(b record.Budget) bool { return b.Period() == 24*time.Hour }

// throttledSpans returns the minutes in which a call was refused.
func (p *pool) throttledSpans() []span {
	var spans []span
	for i := range p.minutes.list {
		if m := &p.minutes.list[i]; m.refused > 0 {
			spans = extend(spans, span{m.start(), m.start() + minuteNS - 1})
		}
	}
	return spans
}

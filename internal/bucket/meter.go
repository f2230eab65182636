// Package bucket is the arithmetic of rate limits: what a budget holds, whether
// a charge fits, and when it would. It has no clock and no lock, so a replay
// and a live limiter run the same code.
//
// Times are Unix nanoseconds. A time earlier than one already seen is treated
// as that later time.
package bucket

import (
	"math"
	"time"

	"github.com/ratelog/ratelog/internal/agenda"
)

// Never is the wait of a charge that no amount of time will admit.
const Never = time.Duration(math.MaxInt64)

// slack absorbs floating-point error, so that a charge which fits exactly fits.
const slack = 1e-6

// A Meter tracks one budget. It is not safe for concurrent use.
type Meter struct {
	Shape
	limit    float64
	capacity float64 // the share of limit that one window holds
	rate     float64 // refill per nanosecond
	window   int64

	now    int64
	used   float64
	rested int64 // TokenBucket, InFlight: when it was last unused. Fixed: the window's start.
	ends   int64 // Fixed: the window's end

	taken   ledger // Sliding: the charges inside the window
	pending agenda.Agenda[settlement]
}

// A settlement corrects a charge once its attempt has ended.
type settlement struct {
	admitted int64
	delta    float64
}

// NewMeter returns a full meter.
func NewMeter(shape Shape, limit float64) *Meter {
	m := &Meter{Shape: shape, window: int64(shape.Span())}
	m.Reset(limit)
	return m
}

// Reset makes m full, with no history, under a new limit.
func (m *Meter) Reset(limit float64) {
	const longAgo = math.MinInt64 / 4
	m.now, m.rested, m.ends, m.used = longAgo, longAgo, longAgo, 0
	m.taken.clear()
	m.pending.Clear()
	m.SetLimit(longAgo, limit)
}

// SetLimit changes the limit from that time on. What is in use stays in use.
func (m *Meter) SetLimit(at int64, limit float64) {
	m.advance(at)
	m.limit, m.capacity = limit, limit
	if period := float64(m.Budget.Period()); period > 0 {
		m.rate = limit / period
		m.capacity = limit * float64(m.window) / period
	}
}

// Limit returns the limit, over the budget's own period.
func (m *Meter) Limit() float64 { return m.limit }

// Capacity returns what the meter holds when it is full.
func (m *Meter) Capacity() float64 { return m.capacity }

// Remaining returns what the budget holds. It is negative when overdrawn.
func (m *Meter) Remaining(at int64) float64 {
	m.advance(at)
	return m.capacity - m.used
}

// Fits reports whether the charge would be admitted. Where the window is
// shorter than the period, an unused meter admits any charge up to the limit,
// or a large request could never be served.
func (m *Meter) Fits(at int64, charge float64) bool {
	m.advance(at)
	return m.used+charge <= m.capacity+slack || charge == 0 || (m.used <= slack && charge <= m.limit+slack)
}

// Debit takes the charge, whether or not it fits.
func (m *Meter) Debit(at int64, charge float64) {
	m.advance(at)
	m.used += charge
	if m.Algorithm == Sliding {
		m.taken.push(m.now, charge)
	}
}

// Settle corrects, at time at, a charge that was admitted earlier: a negative
// delta is a refund. The time may lie ahead. A charge whose window has passed by
// then is left as it was.
func (m *Meter) Settle(admitted, at int64, delta float64) {
	if delta != 0 {
		m.pending.Push(at, settlement{admitted, delta})
	}
}

// Observe makes the meter agree with a provider's statement of what remains.
func (m *Meter) Observe(at int64, remaining float64) {
	m.advance(at)
	delta := max(m.capacity-remaining, 0) - m.used
	if m.Algorithm == Sliding && delta < 0 {
		m.taken.forgive(-delta)
		m.used += delta
		return
	}
	m.Debit(at, delta)
}

// Wait returns how long from at until the charge fits, if nothing else is taken
// meanwhile. It does not count settlements that lie ahead, except for InFlight:
// there it is the wait for the next one, or Never if none is known.
func (m *Meter) Wait(at int64, charge float64) time.Duration {
	if m.Fits(at, charge) {
		return 0
	}
	if charge > m.limit+slack {
		return Never
	}
	excess := m.used - max(m.capacity-charge, 0)
	var until int64
	switch m.Algorithm {
	case TokenBucket:
		refill := math.Ceil((excess - slack/2) / m.rate)
		if pastTheEndOfTime := refill >= float64(math.MaxInt64-max(m.now, 0)); pastTheEndOfTime {
			return Never
		}
		until = m.now + int64(refill)
	case Sliding:
		until = m.taken.covering(excess-slack/2) + m.window
	case Fixed:
		until = m.ends
	case InFlight:
		if m.pending.Len() == 0 {
			return Never
		}
		until = m.pending.Next()
	}
	return time.Duration(max(until, m.now+1) - at)
}

// Needed returns the smallest limit that could have admitted the charges since
// Memory, and one more. If that one does not fit, it is above the limit.
func (m *Meter) Needed(charge float64) float64 {
	period, used := float64(m.Budget.Period()), m.used+charge
	switch m.Algorithm {
	case TokenBucket:
		busy := float64(m.now - m.rested)
		return (used + m.rate*busy) * period / (float64(m.window) + busy)
	case Sliding, Fixed:
		return used * period / float64(m.window)
	case InFlight:
	}
	return used
}

// Memory returns the earliest time whose charges still shape the meter. A full
// meter given the same charges from then on would be in the same state.
func (m *Meter) Memory() int64 {
	if m.Algorithm == Sliding {
		return m.now - m.window
	}
	return m.rested
}

func (m *Meter) advance(at int64) {
	if at > m.now || m.pending.Len() > 0 {
		m.catchUp(at)
	}
}

func (m *Meter) catchUp(at int64) {
	if m.Algorithm == TokenBucket && m.pending.Len() == 0 {
		m.refill(at)
		return
	}
	at = max(at, m.now)
	for m.pending.Due(at) {
		due, s := m.pending.Pop()
		m.elapse(max(due, m.now))
		m.apply(s)
	}
	m.elapse(at)
}

// refill moves a bucket on. Whether it fills up falls at random, so there is no branch on that.
func (m *Meter) refill(at int64) {
	bits, rested := int64(math.Float64bits(m.used-float64(at-m.now)*m.rate)), m.rested
	if bits <= 0 {
		bits, rested = 0, at
	}
	m.used, m.rested, m.now = math.Float64frombits(uint64(bits)), rested, at
}

func (m *Meter) elapse(at int64) {
	switch m.Algorithm {
	case TokenBucket, InFlight:
		rested := m.rested
		m.refill(at)
		if m.pending.Len() > 0 { // a charge that is still to be settled is not yet forgotten
			m.rested = rested
		}
	case Sliding:
		m.used -= m.taken.expire(at - m.window)
		if m.taken.empty() {
			m.used = 0
		}
	case Fixed:
		if at >= m.ends {
			m.used = 0
			m.rested, m.ends = m.fixedWindow(at)
		}
	}
	m.now = at
}

func (m *Meter) apply(s settlement) {
	switch m.Algorithm {
	case Sliding:
		if s.admitted <= m.now-m.window || !m.taken.adjust(s.admitted, s.delta) {
			return
		}
	case Fixed:
		if s.admitted < m.rested {
			return
		}
	case TokenBucket, InFlight:
	}
	m.used = max(m.used+s.delta, 0)
}

func (m *Meter) fixedWindow(at int64) (start, end int64) {
	if m.Zone != nil && m.window == int64(24*time.Hour) {
		y, mo, d := time.Unix(0, at).In(m.Zone).Date()
		return time.Date(y, mo, d, 0, 0, 0, 0, m.Zone).UnixNano(), time.Date(y, mo, d+1, 0, 0, 0, 0, m.Zone).UnixNano()
	}
	start = at - (at%m.window+m.window)%m.window
	return start, start + m.window
}

package pace

import (
	"math"
	"time"

	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/bucket"
	"github.com/ratelog/ratelog/internal/provider"
)

const (
	// staleAfter is how long a learned limit stands without being stated again.
	// One that came in a refusal would otherwise hide that it has been raised.
	staleAfter = 10 * time.Minute
	// rivalMemory is how quickly the traffic of other processes is forgotten.
	rivalMemory = 2 * time.Minute
	// sharedReserve is the part of a budget left untouched while others draw on
	// it. It absorbs what they take between two of our responses.
	sharedReserve = 0.4
	// inTransit is about how long a request may take to reach the provider's limiter.
	inTransit = 250 * time.Millisecond
	// deference is how much of the others' likely traffic is set aside for them. At 1
	// any split of the quota would persist; below it, the small shares grow.
	deference = 0.75
	// maxCrowd caps how many times our own traffic the whole is taken to be.
	maxCrowd = 8
)

// A gauge is this process's picture of one of the provider's budgets.
type gauge struct {
	rule *provider.Meter
	// meter is nil while the limit is unknown.
	meter *bucket.Meter
	// whole is the lower of the configured and the stated limit, before share is applied.
	configured, stated, whole, share float64
	statedAt                         time.Time
	rounding                         provider.Rounding

	// unanswered is the charge of the tickets that have had no response.
	unanswered float64
	// squares is the sum of the squared charges of the open tickets, and unwritten
	// the part of their charges that is for output, which no header has counted yet.
	squares, unwritten float64
	// justSent is the charge of the tickets that may still be in transit at sentAt.
	justSent float64
	sentAt   time.Time
	// miss is the mean error of the estimates, and relativeMiss that per unit of charge.
	miss, relativeMiss ratio

	// totals run from the start. A claim holds a copy, so that a header, which
	// tells of the moment of admission, can be compared with the picture then.
	totals totals
	// synced is the totals of the latest ticket whose header was applied, and
	// firstMetered the number of the first ticket that the meter was there for.
	synced       totals
	firstMetered int
	syncedAt     time.Time
	// everyone and ours are recent consumption, by the headers and by our own count.
	everyone, ours float64
}

type totals struct {
	ticket int
	// debited is own plus the padding added for other processes.
	own, debited float64
	// corrected is what headers have added to the remainder.
	corrected float64
}

// A claim is what one ticket took from a gauge.
type claim struct {
	totals
	// output is the part of charge that is for output.
	charge, output, padding float64
	// expected is what the header should say, by our picture.
	expected float64
	// overtakable is the charge of earlier tickets that it may reach the provider before.
	overtakable float64
	// confirmed is set once a header has accounted for the real charge.
	confirmed bool
}

func newGauge(rule *provider.Meter, configured, share float64) *gauge {
	g := &gauge{rule: rule, configured: configured, share: share, rounding: provider.RoundingOf(rule.Budget)}
	g.resize(time.Now())
	return g
}

// resize brings the meter in line with the limits that are known.
func (g *gauge) resize(now time.Time) {
	g.whole = g.configured
	if g.stated > 0 && (g.whole == 0 || g.stated < g.whole) {
		g.whole = g.stated
	}
	limit := max(g.whole*g.share, 1)
	switch {
	case g.whole == 0:
		g.meter = nil
	case g.meter == nil:
		g.meter = bucket.NewMeter(g.rule.Shape, limit)
		g.meter.Debit(now.UnixNano(), max(g.unanswered, 0))
		g.synced, g.syncedAt, g.firstMetered = g.totals, now, g.totals.ticket+1
	case limit != g.meter.Limit():
		g.meter.SetLimit(now.UnixNano(), limit)
	}
}

func (g *gauge) forgetStale(now time.Time) {
	if g.stated > 0 && now.Sub(g.statedAt) > staleAfter {
		g.stated = 0
		g.resize(now)
	}
}

// crowd returns how many times our own traffic the budget's whole traffic is.
func (g *gauge) crowd() float64 {
	if others := g.everyone - g.ours; others < g.ours/10 || others < max(g.meter.Capacity()/50, 2) {
		return 1
	}
	return min(g.everyone/max(g.ours, 1), maxCrowd)
}

// wait returns how long until the charge fits with a margin for what this process
// cannot see: the error in its open estimates, and other processes.
func (g *gauge) wait(now time.Time, charge float64, open int) time.Duration {
	if g.meter == nil || (charge == 0 && g.miss.or(0) == 0) {
		return 0
	}
	capacity := g.meter.Capacity()
	// Input is missed in proportion to its size, and output by about the same each time.
	miss := max(g.relativeMiss.or(0)*math.Sqrt(max(g.squares, 0)+charge*charge), g.miss.or(0)*math.Sqrt(float64(open+1)))
	margin := min(3*miss, capacity/4)
	if g.crowd() > 1 {
		margin += capacity * sharedReserve
	}
	// A call that looks larger than the budget goes when the budget is full.
	return g.meter.Wait(now.UnixNano(), min(charge+margin, capacity))
}

// take debits a charge, and most of what other processes are likely to take meanwhile.
func (g *gauge) take(now time.Time, ticket int, size provider.Size) claim {
	charge := g.rule.Admit.Of(size)
	c := claim{charge: charge, output: g.rule.Admit.Output * float64(size.Output)}
	c.overtakable = g.justSent * math.Exp(-float64(now.Sub(g.sentAt))/float64(inTransit))
	g.justSent, g.sentAt = c.overtakable+charge, now
	g.squares += charge * charge
	g.unwritten += c.output
	if g.meter != nil {
		c.padding = min(charge*(g.crowd()-1)*deference, g.meter.Capacity()*sharedReserve)
		g.meter.Debit(now.UnixNano(), charge+c.padding)
		c.expected = g.meter.Remaining(now.UnixNano()) + g.unwritten
	}
	g.unanswered += charge
	g.totals.ticket = ticket
	g.totals.own += charge
	g.totals.debited += charge + c.padding
	c.totals = g.totals
	return c
}

// settle closes a claim, and corrects it by delta; a negative one is a refund.
func (g *gauge) settle(admitted, now time.Time, c *claim, delta float64) {
	g.squares -= c.charge * c.charge
	g.unwritten -= c.output
	if g.meter != nil && (c.ticket >= g.firstMetered || g.rule.Algorithm == bucket.InFlight) {
		g.meter.Settle(admitted.UnixNano(), now.UnixNano(), delta)
	}
}

// refused learns from a refusal by this budget, and returns the reading to go by.
func (g *gauge) refused(now time.Time, r record.Reading) record.Reading {
	switch {
	case !r.Remaining.Known() && g.meter == nil:
		r.Remaining = record.CountOf(0)
	case g.rule.Budget == record.RPM && r.Remaining.Or(0) > 1 && g.rule.Span() == time.Minute:
		// Refused with requests to spare: the limit is enforced by the second.
		g.rule.Window, g.meter, g.everyone, g.ours = time.Second, nil, 0, 0
		g.resize(now)
	}
	return r
}

// observe corrects the picture by a response's reading. served says that the
// attempt was charged.
func (g *gauge) observe(admitted, now time.Time, c *claim, r record.Reading, served bool) {
	fresh := g.meter == nil
	if limit := r.Limit.Or(0); limit > 0 {
		g.stated, g.statedAt = float64(limit), now
		g.resize(now)
	}
	remaining, known := r.Remaining.Get()
	// A remainder for the minute says nothing about a shorter window.
	if g.meter == nil || !known || g.rule.Span() != g.rule.Budget.Period() || g.rule.Algorithm == bucket.InFlight {
		if fresh && g.meter != nil {
			g.meter.Debit(now.UnixNano(), c.charge)
		}
		return
	}
	at := now.UnixNano()
	if fresh {
		used := max(g.whole-float64(remaining), 0) * g.share
		if g.rule.Algorithm == bucket.TokenBucket {
			used -= g.meter.Limit() * float64(now.Sub(admitted)) / float64(g.rule.Budget.Period())
		}
		g.meter.Debit(at, max(used, 0))
		return
	}
	// Where we keep to a part of the limit, more than we expect may rightly remain.
	exact := g.meter.Limit() >= g.stated
	c.confirmed = exact
	if c.ticket <= g.synced.ticket {
		return // a later ticket's header has told of this one too
	}
	delta := float64(remaining) - (c.expected + g.totals.corrected - c.corrected)
	if delta > 0 {
		delta = max(delta-c.overtakable, 0)
	}
	g.rounding = g.rounding.After(r.Limit.Or(0), remaining)
	// A header that shows nothing left is taken at its word.
	rounded := remaining > 0 && g.rounding.Allows(remaining, float64(remaining)-delta, 0)
	if rounded || (!exact && delta > 0) {
		delta = 0
	}
	g.weighRivals(now, c, delta, served)
	if delta != 0 {
		g.meter.Observe(at, g.meter.Remaining(at)+delta)
		g.totals.corrected += delta
	}
}

// weighRivals updates the recent consumption from the stretch that ends with c.
func (g *gauge) weighRivals(now time.Time, c *claim, delta float64, served bool) {
	fade := math.Exp(-float64(now.Sub(g.syncedAt)) / float64(rivalMemory))
	own := c.own - g.synced.own
	if !served {
		own -= c.charge
	}
	g.everyone = g.everyone*fade + c.debited - g.synced.debited - delta
	g.ours = g.ours*fade + own
	g.synced, g.syncedAt = c.totals, now
}

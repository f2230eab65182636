package analyze

import (
	"cmp"
	"math"

	. "github.com/ratelog/ratelog/analyze/findings"

	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/table"
)

// causes counts a pool's refused attempts by the budget that was empty.
type causes struct {
	// These count load only: attempts that could have fitted.
	stated, headers [record.NumBudgets]int64
	// confirmed counts the calls whose headers show the budget that they name to be short.
	confirmed [record.TPD + 1]int64
	// roomy counts refusals whose headers show room in every budget.
	roomy int64
	// leading is the budget with the most so far.
	leading record.Budget

	oversize      Oversize
	oversizeBy    [record.NumBudgets]int64
	oversizeBasis Basis
	largestCharge float64
	examples      thinned[example]
}

type example struct {
	at      int64
	request table.ID
}

func (c *causes) load(b record.Budget) int64 { return c.stated[b] + c.headers[b] }
func (c *causes) of(b record.Budget) int64   { return c.load(b) + c.oversizeBy[b] }
func (c *causes) leader() record.Budget      { return c.leading }

func (c *causes) count(by *[record.NumBudgets]int64, b record.Budget, n int32) {
	if by[b] += int64(n); c.load(b) > c.load(c.leading) {
		c.leading = b
	}
}

// refusal notes what a refused attempt says of its cause.
func (p *pool) refusal(d *draft, r *table.Row) {
	named := r.Exhausted()
	if named == record.UnknownBudget {
		named = record.NoBudget
	}
	if d.refusals++; d.refusals == 1 {
		d.flags |= refused
		for b := range d.remaining {
			d.remaining[b] = -1
		}
		for _, b := range p.stated {
			if int(b) < len(d.remaining) {
				d.remaining[b] = cell32(r, table.Remaining(b))
			}
		}
		if id := r.ID(table.Request); id != 0 {
			p.causes.examples.add(example{r.Time, id})
		}
	}
	if !d.cause.Metered() {
		d.cause = cmp.Or(named, d.cause)
	}
	if r.Outcome() == record.Oversize {
		d.flags |= oversize
	}
	if n := cell32(r, table.Requested); n > d.requested {
		d.requested, d.requestedOf = n, cmp.Or(named, record.Tokens)
	}
	switch {
	case !named.Metered():
		d.unnamed++
	case named == d.cause:
	default: // a later attempt met another budget
		p.causes.count(&p.causes.stated, named, 1)
		d.otherwise++
	}
}

// attribute finds the budget that refused a call, now that its size is known.
func (p *pool) attribute(d *draft) {
	c := &p.causes
	if p.checkOversize(d) {
		return
	}
	if named := d.refusals - d.unnamed - d.otherwise; named > 0 {
		c.count(&c.stated, d.cause, named)
		if b := d.cause; b <= record.TPD && d.remaining[b] >= 0 && float64(d.remaining[b]) < 2*p.meters[b].Admit.Of(d.size) {
			c.confirmed[b] += int64(named)
		}
	}
	if d.unnamed == 0 {
		return
	}
	short, seen := p.shortByHeaders(d)
	switch {
	case short != record.NoBudget:
		c.count(&c.headers, short, d.unnamed)
		if !d.cause.Metered() {
			d.cause = short
		}
	case d.cause == record.Requests || d.cause == record.Tokens:
		c.count(&c.stated, d.cause, d.unnamed)
	case seen:
		c.roomy += int64(d.unnamed)
	}
}

// allows reports whether b can be meant by a refusal that named only a kind of budget, or none.
func allows(named, b record.Budget) bool {
	switch named {
	case record.Requests:
		return b == record.RPM || b == record.RPD
	case record.Tokens:
		return b.CountsTokens()
	default:
		return true
	}
}

// shortByHeaders returns the budget whose remainder was furthest from admitting
// the call, and whether the refusal had any remainder at all.
func (p *pool) shortByHeaders(d *draft) (short record.Budget, seen bool) {
	longest, nearest, least := 0.0, record.NoBudget, math.Inf(1)
	for i, remaining := range d.remaining {
		b, left := record.Budget(i), float64(remaining)
		if remaining < 0 || !allows(d.cause, b) {
			continue
		}
		seen = true
		need, limit := max(p.meters[b].Admit.Of(d.size), 1), float64(p.limits[b].at(d.at))
		if limit <= 0 {
			limit = 60 * need
		}
		if wait := (need - left) / limit * b.Period().Seconds(); wait > longest {
			longest, short = wait, b
		}
		if !b.CountsTokens() {
			continue
		}
		// A size can be underestimated, and a remainder rounded up.
		doubt := 1.1 * need
		switch {
		case d.size.Input == 0:
			doubt = limit / 20
		case d.input < 0 && (d.is(roughSize) || b == record.OTPM):
			doubt = 3 * need
		case d.input < 0:
			doubt = 1.3*need + 2*float64(d.size.Output)*p.meters[b].Admit.Output
		}
		if remaining%1000 == 0 {
			left -= 500
		}
		if left < doubt && left < 0.9*limit && left/doubt < least {
			least, nearest = left/doubt, b
		}
	}
	return cmp.Or(short, nearest), seen
}

// checkOversize reports whether a refused call was larger than a whole limit.
func (p *pool) checkOversize(d *draft) bool {
	if d.is(admitted) && !d.is(oversize) {
		return false
	}
	b, basis := d.cause, Stated
	if !d.is(oversize) || !b.Metered() {
		over := p.exceededLimit(d)
		if over == record.NoBudget && !d.is(oversize) {
			return false
		}
		if !b.Metered() && over != record.NoBudget {
			if basis = Replayed; int(over) < len(d.remaining) && d.remaining[over] >= 0 {
				basis = Headers
			}
		}
		b = cmp.Or(over, b, record.UnknownBudget)
	}
	d.flags, d.cause = d.flags|oversize, b
	c := &p.causes
	c.oversize.Calls++
	c.oversize.Attempts += int64(d.refusals)
	c.oversizeBy[b] += int64(d.refusals)
	if c.oversizeBy[b] >= c.oversizeBy[c.oversize.Budget] && c.largestCharge == 0 {
		c.oversize.Budget, c.oversizeBasis = b, basis
	}
	if b.Metered() && b.CountsTokens() {
		p.noteLargest(d, b, basis)
	}
	return true
}

// exceededLimit returns a token budget whose whole limit is below the call's charge.
func (p *pool) exceededLimit(d *draft) record.Budget {
	if d.is(roughSize) {
		return record.NoBudget
	}
	margin := 1.0
	if d.input < 0 && d.requested < 0 {
		margin = 1.05 // the size is an estimate
	}
	for _, b := range [...]record.Budget{record.TPM, record.ITPM, record.OTPM} {
		if limit := p.limits[b].at(d.at); limit >= 0 && allows(d.cause, b) && (!d.cause.Metered() || d.cause == b) &&
			p.meters[b].Admit.Of(d.size) > margin*float64(limit) {
			return b
		}
	}
	return record.NoBudget
}

func (p *pool) noteLargest(d *draft, b record.Budget, basis Basis) {
	c, f, limit := &p.causes, &p.meters[b].Admit, p.limits[b].at(d.at)
	if d.input < 0 && f.Of(d.size) <= float64(limit) {
		fitCharge(&d.size, f, float64(limit+1)) // the least that it can have been
	}
	charge := f.Of(d.size)
	if charge <= c.largestCharge {
		return
	}
	c.largestCharge, c.oversizeBasis = charge, basis
	o := &c.oversize
	o.Budget, o.FitsAt, o.Estimated = b, new(ceil(charge)), d.requested < 0 && (d.input < 0 || d.output < 0)
	if o.Limit, o.Over = nil, nil; limit >= 0 {
		o.Limit, o.Over = new(limit), new(max(ceil(charge)-limit, 0))
	}
}

func (p *pool) examples() []Example {
	const most = 5
	all := p.causes.examples.values
	list := make([]Example, min(len(all), most))
	for i := range list {
		e := all[i*len(all)/len(list)]
		list[i].Time = p.time(e.at)
		p.nameLater(e.request, &list[i].RequestID)
	}
	return list
}

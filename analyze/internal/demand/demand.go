// Package demand gives what was wanted of a pool. From its calls and its model it
// makes a [Demand]: the logged calls, and the traffic outside the logs as calls beside
// them. Restoring it, leaving a stretch out and a scenario are functions from one demand
// to another. The package also finds the incidents, and whose traffic they were.
package demand

import (
	"github.com/ratelog/ratelog/analyze/internal/calls"
	"github.com/ratelog/ratelog/analyze/internal/clients"
	"github.com/ratelog/ratelog/analyze/internal/metering"
	"github.com/ratelog/ratelog/analyze/internal/timeline"
	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/provider"
	"github.com/ratelog/ratelog/internal/spool"
)

// A Demand is the calls that were wanted, each at the time that it was first wanted.
type Demand struct {
	Calls calls.Source
	// Outside is what traffic outside the logs wanted of each budget, where there is any.
	Outside [record.NumMetered]*Outside
	// Minutes sum the calls, apart from outside traffic. They are nil for a sample, and for a scenario until it is kept.
	Minutes calls.Minutes
	// Clients is nil while the calls are as logged. Whole is true once every one has been restored.
	Clients *clients.Account
	Whole   bool

	logged *calls.Calls
	model  *metering.Model
	// own is the calls without outside traffic. It is nil for a sample, which has that among its calls.
	own calls.Source
	// sized is the time that is to set a limit.
	sized timeline.Spans
	kept  *calls.Series
}

// Of returns a pool's demand as it was logged.
func Of(logged *calls.Calls, model *metering.Model) Demand {
	return Demand{Minutes: logged.Minutes, logged: logged, own: logged.Within, sized: timeline.Always()}.Beside(model)
}

// Beside returns a demand that has its minutes, with the outside traffic of that model.
func (d Demand) Beside(model *metering.Model) Demand {
	d.model, d.Outside = model, [record.NumMetered]*Outside{}
	for b, taken := range model.Outside {
		if taken.Exists() {
			d.Outside[b] = newOutside(d.logged, record.Budget(b), taken)
		}
	}
	return d.withOwn(d.own)
}

func (d Demand) withOwn(own calls.Source) Demand {
	d.own, d.Calls = own, own
	for _, o := range d.Outside {
		if o != nil {
			d.Calls = o.beside(d.Calls)
		}
	}
	return d
}

// edited returns the demand with a change made to its calls, which is to leave outside traffic as it is.
func (d Demand) edited(edit func(calls.Source) calls.Source) Demand {
	d.Minutes, d.kept = nil, nil
	if d.own == nil {
		d.Calls = edit(d.Calls)
		return d
	}
	return d.withOwn(edit(d.own))
}

// Kept returns the demand with its calls stored, for reading many times. It is to be released.
func (d Demand) Kept(in *spool.Spool) Demand {
	if d.own == nil {
		d.kept = calls.Keep(in, d.Calls.All())
		d.Calls = d.kept.Within
		return d
	}
	d.kept, d.Minutes = d.logged.Keep(in, d.own.All(), timeline.Always())
	return d.withOwn(d.kept.Within)
}

// Release gives back the room of a demand that was stored. None that was made from it must be used again.
func (d Demand) Release() { d.kept.Release() }

// LeavingOut returns the demand with some stretches that are not to set a limit. Its calls are still all there.
func (d Demand) LeavingOut(stretches timeline.Spans) Demand {
	d.sized = stretches.Others()
	if len(stretches) > 0 && d.Minutes != nil {
		d.Minutes = d.Minutes.Within(d.sized)
	}
	return d
}

// Sized gives the calls that are to set a limit.
func (d Demand) Sized(spans timeline.Spans) calls.Stream { return d.Calls(spans.Intersect(d.sized)) }

// Own is Sized without outside traffic, for a demand that has its minutes.
func (d Demand) Own(spans timeline.Spans) calls.Stream { return d.own(spans.Intersect(d.sized)) }

// Overdrafts returns the means to find where one budget is too small for the demand. A scenario must have been kept.
func (d Demand) Overdrafts(m *provider.Meter) *metering.Overdrafts {
	if d.own == nil {
		return &metering.Overdrafts{Calls: d.Sized, Meter: m}
	}
	// Other budgets' outside traffic takes nothing from this one.
	outside := d.Outside[m.Budget]
	d.Calls = d.own
	if outside != nil {
		d.Calls = outside.beside(d.own)
	}
	o := &metering.Overdrafts{Calls: d.Sized, Meter: m}
	if timeline.PerMinute(m.Budget) && m.Span() == m.Budget.Period() && m.Settle == nil {
		o.Suspects = ceilingsOf(d.Minutes, m.Budget, outside).suspects
	}
	return o
}

// Package demand gives what was wanted of a pool. From its calls and its model it
// makes a [Demand]: the logged calls, and the traffic outside the logs as calls beside
// them. A scenario is a function from one demand to another. The package also finds
// the incidents, and whose traffic they were.
package demand

import (
	"github.com/ratelog/ratelog/analyze/internal/calls"
	"github.com/ratelog/ratelog/analyze/internal/metering"
	"github.com/ratelog/ratelog/analyze/internal/timeline"
	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/provider"
)

// A Demand is the calls that were wanted, each at the time that it was first wanted.
type Demand struct {
	Calls calls.Source
	// Outside is what traffic outside the logs wanted of each budget, where there is any.
	Outside [record.NumMetered]*Outside

	logged *calls.Calls
	// asLogged is true while the calls are those that the logged minutes sum.
	asLogged bool
}

// Of returns a pool's demand.
func Of(logged *calls.Calls, model *metering.Model) Demand {
	d := Demand{Calls: logged.Within, logged: logged, asLogged: true}
	for b, taken := range model.Outside {
		if taken.Exists() {
			d.Outside[b] = newOutside(logged, record.Budget(b), taken)
			d.Calls = d.Outside[b].beside(d.Calls)
		}
	}
	return d
}

// With returns the demand with other calls in place of its own, such as a sample of them.
func (d Demand) With(source calls.Source) Demand {
	d.Calls, d.asLogged = source, false
	return d
}

// Overdrafts returns the means to find where one budget is too small for the demand.
func (d Demand) Overdrafts(m *provider.Meter) *metering.Overdrafts {
	o := &metering.Overdrafts{Calls: d.Calls, Meter: m}
	if !d.asLogged {
		return o
	}
	// Other budgets' outside traffic takes nothing from this one.
	outside := d.Outside[m.Budget]
	o.Calls = d.logged.Within
	if outside != nil {
		o.Calls = outside.beside(o.Calls)
	}
	if timeline.PerMinute(m.Budget) && m.Span() == m.Budget.Period() && m.Settle == nil {
		o.Suspects = ceilingsOf(d.logged.Minutes, m.Budget, outside).suspects
	}
	return o
}

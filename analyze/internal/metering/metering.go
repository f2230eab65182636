// Package metering finds how a pool is metered. From its calls and what the
// responses state, it gives a [Model]: the limits, inferred where need be; the budget
// that binds; and what traffic outside the logs took.
package metering

import (
	"slices"

	"github.com/ratelog/ratelog/analyze/findings"
	"github.com/ratelog/ratelog/analyze/internal/calls"
	"github.com/ratelog/ratelog/analyze/internal/headers"
	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/provider"
	"github.com/ratelog/ratelog/internal/spool"
)

// A Model is how one pool is metered.
type Model struct {
	Rule   *provider.Rule
	Limits headers.Limits
	// Metered lists the budgets that are metered, and Enforced those of them that calls
	// can be held to: their limit is known, and the charges are.
	Metered, Enforced []record.Budget
	// Binding lacks what only the sized budgets can tell.
	Binding findings.Binding
	// Outside is nil for a budget whose remainders cannot be followed.
	Outside [record.NumMetered]*Outside

	// Exceeded marks the known limits beyond which the provider served traffic.
	Exceeded [record.NumMetered]bool
	// Overcharged marks the budgets from which the headers show far less being taken than the rule charges.
	Overcharged [record.NumMetered]bool
	// Differs is set where the refusals fit a limit other than the known one.
	Differs *Difference
}

// A Difference is a known limit and the other one that the refusals fit.
type Difference struct {
	Budget        record.Budget
	Known, Fitted int64
}

// HasOutside reports whether traffic outside the logs draws on any budget.
func (m *Model) HasOutside() bool {
	return slices.ContainsFunc(m.Outside[:], func(o *Outside) bool { return o.Exists() })
}

// Evidence is what a model is fitted to.
type Evidence struct {
	Logged *calls.Calls
	// Sample is the part of the calls that ledgers are kept over, and Scratch holds them meanwhile.
	Sample  *calls.Sample
	Scratch *spool.Spool
}

// A fitter builds a model from the evidence.
type fitter struct {
	Model
	Evidence
	// recorded is the sample as the provider met it. It is made when first needed.
	recorded *calls.Series
}

func newFitter(e Evidence) *fitter {
	f := &fitter{Evidence: e, Rule: &e.Logged.Terms.Rule, Limits: e.Logged.Limits, Metered: e.Logged.Metered()}
	f.findEnforced()
	for b, readings := range e.Logged.Readings {
		if readings != nil && readings.Drain != nil {
			f.Outside[b], f.Overcharged[b] = judgeDrain(e.Logged, record.Budget(b)), overcharged(e.Logged, record.Budget(b))
		}
	}
	return f
}

func (f *fitter) findEnforced() {
	f.Enforced = slices.DeleteFunc(slices.Clone(f.Metered), func(b record.Budget) bool { return !f.Logged.Measurable(b) || !f.Limits[b].Known() })
}

func (f *fitter) release() {
	if f.recorded != nil {
		f.recorded.Release()
	}
}

// Fit returns the model. If the refusals show that a budget is metered otherwise than
// the rule says, it returns those terms in its place, and the calls are to be sized
// again under them. With settled, it keeps to the rule.
func Fit(e Evidence, settled bool) (*Model, *provider.Terms) {
	f := newFitter(e)
	defer f.release()
	if !settled {
		if terms, changed := f.termsFromRefusals(); changed {
			return nil, &terms
		}
	}
	f.Binding = f.findBinding()
	if b := f.Binding.Budget; b.Metered() && f.Limits[b].Latest() == 0 {
		f.Binding.Budget = record.NoQuota
	}
	return &f.Model, nil
}

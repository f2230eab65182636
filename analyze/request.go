package analyze

import (
	"slices"

	"github.com/ratelog/ratelog/instrument/record"
)

// A Request is the case for raising one pool's limits, or the finding that there is none.
type Request struct {
	SchemaVersion int      `json:"schema_version"`
	Period        Period   `json:"period"`
	Settings      Settings `json:"settings"`
	Coverage      Coverage `json:"coverage"`
	// Supported is true where the data argues for an increase. Pool.Advice says why not.
	Supported bool             `json:"supported"`
	Limits    []RequestedLimit `json:"limits,omitempty"`
	Gate      Gate             `json:"gate"`
	Form      Form             `json:"form"`
	// Tier is the lowest published tier that covers every budget. AboveTiers is true
	// where none does, and BelowTiers where a present limit is under the lowest,
	// which suggests one that the customer set.
	Tier       *Tier `json:"tier,omitempty"`
	AboveTiers bool  `json:"above_tiers,omitempty"`
	BelowTiers bool  `json:"below_tiers,omitempty"`
	// UseCase is the user's own text.
	UseCase string `json:"use_case,omitempty"`
	// Pool has the evidence, without costs or shares by name.
	Pool Pool `json:"pool"`
}

// A RequestedLimit is one line of a request.
type RequestedLimit struct {
	Budget    record.Budget `json:"budget"`
	Present   int64         `json:"present"`
	Requested int64         `json:"requested"`
	// Units is Requested in the form's own unit, rounded up, where it has one.
	Units int64 `json:"units,omitempty"`
}

// A Gate is a provider's condition for taking a request.
type Gate struct {
	// State is "passed", "not_passed", "unknown", or "none" where no condition is known.
	State     string `json:"state"`
	Condition string `json:"condition,omitempty"`
	// Use is the busiest calendar minute's demand over the limit of Budget, the fullest.
	Use    *float64      `json:"use,omitempty"`
	Budget record.Budget `json:"budget,omitempty"`
}

// Request makes the case for the ith pool. It shares memory with r.
func (r *Result) Request(i int, useCase string) *Request {
	p := r.Pools[i]
	p.Cost, p.Who, p.History.Heaviest, p.Trend.NewServices = nil, nil, nil, nil
	q := &Request{
		SchemaVersion: SchemaVersion, Period: r.Period, Settings: r.Settings, Coverage: r.Coverage,
		Supported: p.Advice == AdviceAsk, Form: formOf(p.Rule.Name), UseCase: useCase, Pool: p,
	}
	q.Coverage.Problems = nil
	q.Gate = q.Form.judge(&p)
	if !q.Supported {
		return q
	}
	for _, budget := range record.MeteredBudgets() {
		b := p.Budgets[budget]
		if b == nil || b.Ask == nil || b.Limit == nil {
			continue
		}
		l := RequestedLimit{Budget: budget, Present: *b.Limit, Requested: *b.Ask}
		if unit := q.Form.TokenUnit; unit > 0 && budget.CountsTokens() {
			l.Units = (l.Requested + unit - 1) / unit
		}
		if q.Limits = append(q.Limits, l); budget == p.Binding.Budget {
			last := len(q.Limits) - 1
			q.Limits = append(q.Limits[last:], q.Limits[:last]...)
		}
	}
	if q.Supported = len(q.Limits) > 0; q.Supported && len(p.Models) > 0 {
		q.place(q.Form.tiers(p.Models[0]))
	}
	return q
}

func (f *Form) judge(p *Pool) Gate {
	g := Gate{State: "unknown", Condition: f.gate}
	for _, budget := range record.MeteredBudgets() {
		b := p.Budgets[budget]
		if b == nil || b.Limit == nil || *b.Limit == 0 {
			continue
		}
		var use float64
		switch {
		case b.PeakDay != nil:
			use = float64(*b.PeakDay) / float64(*b.Limit)
		case b.Minutes != nil && budget != record.Concurrency:
			use = float64(b.Minutes.Max) / float64(*b.Limit)
		default:
			continue
		}
		if g.Use == nil || use > *g.Use {
			g.Use, g.Budget = &use, budget
		}
	}
	switch {
	case f.gate == "":
		g.State = "none"
	case g.Use == nil:
	case p.Binding.BelowLimit == "reservation" || p.Binding.BelowLimit == "outside":
		g.State = "passed" // the provider saw the whole limit in use
	case *g.Use >= f.gateShare && (p.Oversize == nil || p.Outcomes[record.Throttled] > 0):
		// An oversize call is demand that used nothing.
		g.State = "passed"
	case *g.Use < f.gateShare && !p.hidesUse():
		g.State = "not_passed"
	}
	return g
}

// hidesUse is true where the provider sees more use than these logs do.
func (p *Pool) hidesUse() bool {
	for _, b := range p.Budgets {
		if b.OutsideShare != nil && *b.OutsideShare >= notable {
			return true
		}
	}
	return p.Advice == AdviceUnexplained || p.Totals.CallsWithoutUsage*10 > p.Totals.Calls
}

// place finds the request among a model's tiers.
func (q *Request) place(tiers []Tier) {
	if len(tiers) == 0 || slices.ContainsFunc(q.Limits, func(l RequestedLimit) bool { return tiers[0].Limits[l.Budget] == 0 }) {
		return
	}
	q.BelowTiers = slices.ContainsFunc(q.Limits, func(l RequestedLimit) bool { return l.Present < tiers[0].Limits[l.Budget] })
	for _, t := range tiers {
		covers := true
		for budget, limit := range t.Limits {
			b := q.Pool.Budgets[budget]
			covers = covers && (b == nil || b.Sizing == nil || b.Sizing.Enough <= limit)
		}
		if covers {
			q.Tier = &t
			return
		}
	}
	q.AboveTiers = true
}

package findings

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/prose"
	"github.com/ratelog/ratelog/internal/provider"
)

// A Form is what one provider wants in a quota request.
type Form struct {
	// AsOf is the date on which Source was last seen to say this.
	AsOf   string `json:"as_of,omitempty"`
	Source string `json:"source,omitempty"`
	// Route says where a request goes.
	Route string `json:"route,omitempty"`
	// Words are the provider's own names for budgets.
	Words  map[record.Budget]string `json:"words,omitempty"`
	Fields []Field                  `json:"fields,omitempty"`
}

// A Field is one question of a form, and its answer. That is empty where only the sender knows it.
type Field struct {
	Label string `json:"label"`
	Value string `json:"value"`
	// TakesLetter is true for the field into which the letter goes.
	TakesLetter bool `json:"takes_letter,omitempty"`
}

// notRecorded answers a question about what the log does not have.
const notRecorded = "not recorded"

func (q *Request) fillIn(fields []provider.Field) {
	for _, f := range fields {
		value := q.answer(f.Asks)
		mayNotApply := f.Asks == provider.Deployment || f.Asks == provider.Thousands || f.Asks == provider.QuotaName
		if mayNotApply && value == "" {
			continue
		}
		q.Form.Fields = append(q.Form.Fields, Field{Label: f.Label, Value: value, TakesLetter: f.Asks == provider.Justification})
	}
}

func (q *Request) answer(question provider.Question) string {
	p, rates, means := &q.Pool, q.Pool.Rates(), q.Pool.means()
	switch question {
	case provider.Model:
		return cmp.Or(p.Serves, strings.Join(p.Models, ", "))
	case provider.Region:
		return p.Region
	case provider.Deployment:
		return p.Deployment
	case provider.QuotaName:
		var names []string
		for _, named := range q.Grant.Quotas {
			names = append(names, strings.TrimSuffix(named.Name+" ("+named.Code+")", " ()"))
		}
		return strings.Join(names, "; ")
	case provider.PresentLimits:
		return q.presentLimits()
	case provider.RequestedLimits:
		return q.requestedLimits()
	case provider.Thousands:
		if tpm := q.Grant.Limits[record.TPM]; tpm > 0 {
			return prose.Count((tpm + 999) / 1000)
		}
	case provider.Profile:
		return map[string]string{"On-demand": "No", "Cross-region": "Yes, within one geography", "Global cross-region": "Yes, global"}[provider.ProfileKind(p.Source().Model)]
	case provider.SteadyRequests:
		return steady(&rates.Requests)
	case provider.PeakRequests:
		return peak(&rates.Requests)
	case provider.SteadyTokens:
		return steady(rates.Tokens)
	case provider.PeakTokens:
		return peak(rates.Tokens)
	case provider.PeakInput:
		return peak(cmp.Or(rates.Input, rates.Tokens))
	case provider.PeakOutput:
		return peak(rates.Output)
	case provider.MeanInput:
		return written(means.MeanInput, whole)
	case provider.MeanOutput:
		return written(means.MeanOutput, whole)
	case provider.LargeShare:
		return written(means.Over25kShare, prose.Percent)
	case provider.CachedShare:
		return written(means.CachedShare, prose.Percent)
	case provider.Growth:
		return q.growth()
	case provider.UseCase:
		return q.UseCase
	case provider.Sender, provider.Justification:
	}
	return ""
}

func whole(v float64) string { return prose.Count(int64(math.Round(v))) }

func written(v *float64, write func(float64) string) string {
	if v == nil {
		return notRecorded
	}
	return write(*v)
}

func steady(r *Rate) string {
	if r == nil {
		return notRecorded
	}
	return prose.Count(r.Steady)
}

func peak(r *Rate) string {
	switch {
	case r == nil:
		return notRecorded
	case r.Busy == r.Peak || r.Busy == 0:
		return prose.Count(r.Peak)
	}
	return prose.Count(r.Peak) + " (90th percentile " + prose.Count(r.Busy) + ")"
}

func (q *Request) presentLimits() string {
	var parts []string
	if g := &q.Grant; g.PresentUnits > 0 && q.Pool.Tier != "" {
		return prose.Counted(g.PresentUnits, g.Unit, g.Unit+"s")
	}
	for _, id := range slices.Sorted(maps.Keys(q.Grant.Limits)) {
		if b := q.Pool.Budgets[id]; b.firmLimit() {
			parts = append(parts, prose.Count(*b.Limit)+" "+prose.Budget(id))
		}
	}
	return strings.Join(parts, ", ")
}

func (q *Request) requestedLimits() string {
	var parts []string
	for _, id := range slices.Sorted(maps.Keys(q.Grant.Limits)) {
		parts = append(parts, prose.Count(q.Grant.Limits[id])+" "+prose.Budget(id))
	}
	switch g, limits := &q.Grant, strings.Join(parts, ", "); {
	case g.Units > 0:
		return prose.Counted(g.Units, g.Unit, g.Unit+"s") + " (" + limits + ")"
	case q.Tier != nil:
		return g.Name + " tier (" + limits + ")"
	default:
		return limits
	}
}

// growth is empty where the request allows for none, since the sender may know of some.
func (q *Request) growth() string {
	s, days := q.Pool.Budgets[q.Limits[0].Budget].Sizing, prose.Decimal(q.Settings.HorizonDays, 0)
	switch s.GrowthBasis {
	case "measured":
		return fmt.Sprintf("%s over the next %s days, at the rate of recent weeks", prose.Percent(s.Growth-1), days)
	case "given":
		return fmt.Sprintf("%s over the next %s days, by our own estimate", prose.Percent(s.Growth-1), days)
	}
	return ""
}

// Rates returns the pool's steady and peak rates. For a result that was saved without them, they are of the minutes that have a call.
func (p *Pool) Rates() Rates {
	if p.Demand.InUse != nil {
		return *p.Demand.InUse
	}
	of := func(m *Minutes) *Rate {
		if m == nil {
			return nil
		}
		return &Rate{Steady: m.P50, Busy: m.P90, Peak: m.Max}
	}
	ofBudget := func(id record.Budget) *Rate { return of(cmp.Or(p.Budgets[id], &Budget{}).Minutes) }
	r := Rates{Requests: *cmp.Or(ofBudget(record.RPM), &Rate{}), Tokens: of(p.Demand.Tokens), Input: ofBudget(record.ITPM), Output: ofBudget(record.OTPM)}
	if a := p.Demand.Active; a != nil {
		r.Requests = Rate{Steady: a.Requests, Peak: r.Requests.Peak}
		if a.Tokens != nil && r.Tokens != nil {
			r.Tokens = &Rate{Steady: *a.Tokens, Peak: r.Tokens.Peak}
		}
	}
	return r
}

// means returns the demand with the sizes of the scenario's calls, if there is one.
func (p *Pool) means() Demand {
	d := p.Demand
	if s := p.Scenario; s != nil && p.Rates().Tokens != nil {
		d.MeanInput, d.MeanOutput, d.Over25kShare = &s.MeanInput, &s.MeanOutput, &s.LargeShare
		if s.CachedShare > 0 {
			d.CachedShare = &s.CachedShare
		}
	}
	return d
}

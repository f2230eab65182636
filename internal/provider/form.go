package provider

import (
	"regexp"

	"github.com/ratelog/ratelog/instrument/quota"
	"github.com/ratelog/ratelog/instrument/record"
)

// A Form is what a provider wants in a quota request. The zero value asks for the usual figures.
type Form struct {
	// AsOf is the date on which Source was last seen to say this.
	AsOf, Source string
	// Route says where a request goes, and Supply what it needs that no log holds.
	Route, Supply string
	// Words are the provider's own names for budgets.
	Words map[record.Budget]string
	// TokenUnit is the number of tokens in one unit of the form, where that is not 1.
	TokenUnit int64
	// Steady is true where support asks for steady and peak rates before any weighting.
	Steady bool
	// Gate is the provider's condition, and GateShare the use of a limit that meets it.
	Gate      string
	GateShare float64

	ladders []ladder
}

// mostOfALimit stands in where a provider wants a quota to be in use, and gives no figure.
const mostOfALimit = 0.8

// A ladder is the tiers, lowest first, of the models that match a pattern.
type ladder struct {
	models string
	tiers  []Tier
}

// A Tier is a set of limits that a provider publishes.
type Tier struct {
	Name string
	// Purchased is the credit, in US dollars, that reaches it, where that is how.
	Purchased int64
	Limits    quota.Limits
}

// FormOf returns the form for a rule's name.
func FormOf(rule string) Form {
	for _, p := range providers {
		if form, ok := p.forms[rule]; ok {
			return form
		}
	}
	return Form{}
}

// Tiers returns the published tiers of a model, lowest first, or none.
func (f *Form) Tiers(model string) []Tier {
	for _, l := range f.ladders {
		if regexp.MustCompile(`(?i)` + l.models).MatchString(model) {
			return l.tiers
		}
	}
	return nil
}

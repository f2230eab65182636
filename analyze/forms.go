package analyze

import (
	"regexp"

	"github.com/ratelog/ratelog/instrument/record"
)

// A Form is what one provider wants in a quota request. A provider with no entry
// in forms gets the zero value, which asks for the usual figures.
type Form struct {
	// AsOf is the date on which Source was last seen to say this.
	AsOf   string `json:"as_of,omitempty"`
	Source string `json:"source,omitempty"`
	// Route says where a request goes, and Supply what it needs that no log holds.
	Route  string `json:"route,omitempty"`
	Supply string `json:"supply,omitempty"`
	// Words are the provider's own names for budgets.
	Words map[record.Budget]string `json:"words,omitempty"`
	// TokenUnit is the number of tokens in one unit of the form, where that is not 1.
	TokenUnit int64 `json:"token_unit,omitempty"`
	// Steady is true where support asks for steady and peak rates before any weighting.
	Steady bool `json:"steady,omitempty"`

	// gate is the provider's condition, and gateShare the use of a limit that meets it.
	gate      string
	gateShare float64
	ladders   []ladder
}

// A ladder is the tiers, lowest first, of the models that match a pattern.
type ladder struct {
	models string
	tiers  []Tier
}

// A Tier is a set of limits that a provider publishes.
type Tier struct {
	Name string `json:"name"`
	// Purchased is the credit, in US dollars, that reaches it, where that is how.
	Purchased int64                   `json:"purchased_usd,omitempty"`
	Limits    map[record.Budget]int64 `json:"limits"`
}

// formOf returns the form for a rule's name.
func formOf(rule string) Form {
	switch rule {
	case "anthropic":
		return anthropicForm()
	case "openai":
		return openAIForm()
	case "azure":
		return Form{
			AsOf: "2027-01-02", Source: "https://learn.microsoft.com/azure/foundry/openai/how-to/quota",
			Route:     "Send it through the form at https://aka.ms/oai/stuquotarequest.",
			Supply:    "your contact, company, subscription id and deployment type",
			TokenUnit: 1000,
			gate:      "Azure gives priority to accounts that use their allocation", gateShare: nearLimit,
		}
	case "bedrock":
		return Form{
			AsOf: "2026-11-01", Source: "https://docs.aws.amazon.com/bedrock/latest/userguide/quotas-runtime.html",
			Route:  "Request the cross-region tokens-per-minute quota in Service Quotas, and answer support's questions with this text.",
			Supply: "the input and output modalities, and whether you use cross-region inference",
			Steady: true,
			gate:   "AWS gives priority to accounts that consume their quota", gateShare: nearLimit,
		}
	case "bedrock-mantle":
		return Form{
			AsOf: "2027-01-02", Source: "https://docs.aws.amazon.com/bedrock/latest/userguide/quotas-mantle.html",
			Route:  "Open an AWS support case that names the bedrock-mantle endpoint.",
			Steady: true,
		}
	case "gemini":
		return Form{
			AsOf: "2027-01-02", Source: "https://ai.google.dev/gemini-api/docs/rate-limits",
			Route: "Gemini API tiers rise by themselves with spend and account age; beyond that, use the rate limit increase form. AI Studio shows each model's limits.",
			Words: map[record.Budget]string{record.ITPM: "tokens per minute (input)", record.TPM: "tokens per minute (input)"},
		}
	}
	return Form{}
}

func anthropicForm() Form {
	tier := func(name string, rpm, itpm, otpm int64) Tier {
		return Tier{Name: name, Limits: map[record.Budget]int64{record.RPM: rpm, record.ITPM: itpm, record.OTPM: otpm}}
	}
	return Form{
		AsOf: "2026-08-01", Source: "https://platform.claude.com/docs/en/api/rate-limits",
		Route: "Send it from the Limits page of the Claude Console.",
		gate:  "Anthropic takes requests once 50% of the current limits is in use", gateShare: 0.5,
		ladders: []ladder{
			{`fable-5$`, []Tier{tier("Start", 1000, 500e3, 100e3), tier("Build", 2000, 1500e3, 300e3), tier("Scale", 4000, 4e6, 800e3)}},
			{`(opus|sonnet)-(4[-.][5-8]|5)\b|haiku-4[-.]5`, []Tier{tier("Start", 1000, 2e6, 400e3), tier("Build", 5000, 5e6, 1e6), tier("Scale", 10000, 10e6, 2e6)}},
		},
	}
}

func openAIForm() Form {
	tier := func(name string, purchased, rpm, tpm int64) Tier {
		return Tier{name, purchased, map[record.Budget]int64{record.RPM: rpm, record.TPM: tpm}}
	}
	return Form{
		AsOf: "2026-10-06", Source: "https://developers.openai.com/api/docs/guides/rate-limits",
		Route: "OpenAI raises limits by tier, as credit is purchased. The Limits page shows the next tier; beyond the last, write to support.",
		ladders: []ladder{
			{`\bluna\b`, []Tier{tier("Build", 5, 5000, 2e6), tier("Launch", 100, 10000, 10e6), tier("Grow", 500, 30000, 180e6)}},
			{`\b(astra|sol|terra)\b`, []Tier{tier("Build", 5, 5000, 1e6), tier("Launch", 100, 10000, 4e6), tier("Grow", 500, 15000, 40e6)}},
		},
	}
}

// tiers returns the published tiers of a model, or none.
func (f *Form) tiers(model string) []Tier {
	for _, l := range f.ladders {
		if regexp.MustCompile(`(?i)` + l.models).MatchString(model) {
			return l.tiers
		}
	}
	return nil
}

package provider

import (
	"strings"
	"time"

	"github.com/ratelog/ratelog/instrument/quota"
	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/bucket"
)

var openAI = Provider{
	Name:    "openai",
	Title:   "OpenAI",
	Aliases: []string{"openai.chat", "openai.responses", "openai.completion", "openai.embedding", "text-completion-openai"},
	rule:    openAIRule,
	offers:  map[string]*Offer{"openai": &openAIOffer},
	catalog: openAIModels,
	models:  []string{"gpt-3", "gpt-4", "gpt-5", "gpt-6", "chatgpt-", "o1", "o3", "o4", "text-embedding-3", "text-embedding-ada", "ft:gpt-"},
	hosts:   []string{"api.openai.com"},
	limits:  openAILimits,
	markers: []marker{
		means(record.Oversize, "request too large for"),
		means(record.Throttled, "rate limit reached for"),
		means(record.Ramp, "slow_down"),
		exhausts(record.Subscription, "usage_limit_reached"), // a ChatGPT plan
		means(record.Billing, "credit_balance_exhausted"),
		means(record.Billing, "_usage_limit_exceeded"),
		means(record.Billing, "_spend_limit_exceeded"),
		means(record.Billing, "billing_hard_limit_reached"),
		means(record.Billing, "billing_not_active"),
	},
	ownMarkers: append([]marker{
		means(record.Overloaded, "resource unavailable"), // the flex tier
		means(record.Overloaded, "resource_unavailable"),
		means(record.Ramp, "slow down"),
	}, openAIBilling...),
	refusal: openAIRefusal,
}

// Gemini and Alibaba use these words for a passing throttle.
var openAIBilling = []marker{
	means(record.Billing, "insufficient_quota"),
	means(record.Billing, "exceeded your current quota"),
}

var (
	requestHeaders = xRateLimit("requests")
	tokenHeaders   = xRateLimit("tokens")
	projectHeaders = xRateLimit("project-tokens")
	imageHeaders   = xRateLimit("input-images")
)

func openAILimits(q *inquiry) {
	requests, tokens := q.reading(requestHeaders), q.reading(tokenHeaders)
	if project := q.reading(projectHeaders); project.Limit.Known() && project.Limit.Or(0) < tokens.Limit.Or(maxFigure) {
		tokens, q.AccountTPM = project, tokens.Limit
	}
	q.note(byWindow(requests, record.RPM, record.RPD), requests)
	q.note(byWindow(tokens, record.TPM, record.TPD), tokens)
	q.note(record.IPM, q.reading(imageHeaders))
}

// byWindow tells a daily budget from a minute's, which share header names, by how
// long the whole limit would take to refill.
func byWindow(r record.Reading, minute, day record.Budget) record.Budget {
	limit := r.Limit.Or(0)
	used := limit - r.Remaining.Or(limit)
	// A reset of a second or less may be all rounding.
	reset := r.ResetMS.Or(0)
	if used <= 0 || reset <= 1000 {
		return minute
	}
	toRefillWhole := float64(reset) * float64(limit) / float64(used)
	if toRefillWhole > float64(12*time.Hour.Milliseconds()) {
		return day
	}
	return minute
}

// openAIRefusal falls back on the error's type, which gives the unit and not the window.
func openAIRefusal(q *inquiry) {
	if q.has("-" + longContext) {
		q.Deployment = longContext
	}
	if q.Exhausted != record.NoBudget {
		return
	}
	for _, rest, found := strings.Cut(q.text, "type"); found; _, rest, found = strings.Cut(rest, "type") {
		switch leadingWord(skipPunctuation(rest)) {
		case "tokens":
			q.Exhausted = q.inWindow(record.Tokens, record.TPM, record.TPD)
		case "requests":
			q.Exhausted = q.inWindow(record.Requests, record.RPM, record.RPD)
		}
	}
}

// inWindow returns the one of two budgets that the headers report, or else unit.
func (q *inquiry) inWindow(unit, minute, day record.Budget) record.Budget {
	switch {
	case q.Readings[day].Remaining.Or(1) == 0:
		return day
	case q.Readings[minute].Limit.Known():
		return minute
	}
	return unit
}

// hasLongContextPool reports whether a model is known to meter apart the calls with more than LongInput.
// GPT-4.1 has such a pool too, from a size that is not established.
func hasLongContextPool(model string) bool {
	model = strings.TrimPrefix(Undated(model), "openai/")
	return model == "gpt-5.4" || model == "gpt-5.5"
}

func openAIRule(record.Source) Rule {
	return Rule{
		Name:   "openai",
		AsOf:   "2027-01-02",
		Source: "https://developers.openai.com/api/docs/guides/rate-limits",
		Meters: []Meter{
			meter(record.RPM, bucket.TokenBucket, perRequest),
			meter(record.TPM, bucket.TokenBucket, inputOrCap),
			meter(record.RPD, bucket.TokenBucket, perRequest),
			meter(record.TPD, bucket.TokenBucket, inputOrCap),
		},
		RefusalsCount: true,
	}
}

var openAIModels = strings.Fields(`gpt-4o gpt-4o-mini gpt-4.1 gpt-4.1-mini gpt-4.1-nano gpt-5 gpt-5-mini gpt-5-nano gpt-5.1 gpt-5.2 gpt-5.3-codex
	gpt-5.4 gpt-5.4-mini gpt-5.4-nano gpt-5.5 gpt-5.6-sol gpt-5.6-terra gpt-5.6-luna gpt-6-astra gpt-6-sol gpt-6.1-terra
	o1 o1-mini o3 o3-mini o3-pro o4-mini text-embedding-3-small text-embedding-3-large`)

var (
	// The thresholds of the tiers are second-hand.
	openAITiers = quota.Citation{AsOf: "2026-10-06", Source: "https://developers.openai.com/api/docs/guides/rate-limits", SecondHand: true}
	scaleTier   = quota.Citation{Source: "https://openai.com/api-scale-tier"}
)

var openAIOffer = Offer{
	Citation: openAITiers,
	Route:    "OpenAI has no form. Send this to support only if the Limits page shows no tier that will do.",
	ownCap: &ownCap{
		"project limit", "organisation",
		"An owner sets it for each model, on the Limits page of the project's settings or through the admin API.",
	},
	grant: func(n *Need) quota.Grant {
		l := openAILadder(n)
		l.reach = "Tiers rise as credit is purchased."
		l.below = "The present limit is under the lowest published tier. It may be your project's own limit, which you can raise yourself: check first."
		return l.grant(n, quota.Grant{Kind: quota.HigherQuota, Steps: []string{"Write to support, or ask sales about the Scale and Reserved tiers."}})
	},
}

func openAILadder(n *Need) ladder {
	of := func(limits ...[2]int64) ladder {
		l := ladder{Citation: openAITiers}
		for i, tier := range [...]quota.Tier{{Name: "Build", Purchased: 5}, {Name: "Launch", Purchased: 100}, {Name: "Grow", Purchased: 500}} {
			tier.Limits = quota.Limits{record.RPM: limits[i][0], record.TPM: limits[i][1]}
			l.tiers = append(l.tiers, tier)
		}
		return l
	}
	model := Undated(n.Model)
	_, line, _ := strings.Cut(strings.TrimPrefix(model, "gpt-"), "-")
	switch {
	case n.Deployment == longContext && model == "gpt-5.4":
		return of([2]int64{500, 1e6}, [2]int64{2000, 10e6}, [2]int64{8000, 20e6})
	case n.Deployment == longContext || n.Tier == ultrafast:
	case line == "luna" || model == "gpt-5-mini":
		return of([2]int64{5000, 2e6}, [2]int64{10000, 10e6}, [2]int64{30000, 180e6})
	case line == "astra" || line == "sol" || line == "terra" || model == "gpt-5.4":
		return of([2]int64{5000, 1e6}, [2]int64{10000, 4e6}, [2]int64{15000, 40e6})
	}
	return ladder{}
}

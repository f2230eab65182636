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
	forms:   map[string]Form{"openai": openAIForm},
	models:  []string{"gpt-3", "gpt-4", "gpt-5", "gpt-6", "chatgpt-", "o1", "o3", "o4", "text-embedding-3", "text-embedding-ada", "ft:gpt-"},
	hosts:   []string{"api.openai.com"},
	limits:  openAILimits,
	markers: []marker{
		means(record.Oversize, "request too large for"),
		means(record.Throttled, "rate limit reached for"),
		means(record.Ramp, "slow_down"),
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
		tokens = project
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
	if reset := r.ResetMS.Or(0); used > 0 && reset > 1000 && float64(reset)*float64(limit)/float64(used) > float64(12*time.Hour.Milliseconds()) {
		return day
	}
	return minute
}

// openAIRefusal falls back on the error's type, which gives the unit and not the window.
func openAIRefusal(q *inquiry) {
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

var openAIForm = Form{
	AsOf: "2026-10-06", Source: "https://developers.openai.com/api/docs/guides/rate-limits",
	Route: "OpenAI raises limits by tier, as credit is purchased. The Limits page shows the next tier; beyond the last, write to support.",
	ladders: []ladder{
		{`\bluna\b`, []Tier{openAITier("Build", 5, 5000, 2e6), openAITier("Launch", 100, 10000, 10e6), openAITier("Grow", 500, 30000, 180e6)}},
		{`\b(astra|sol|terra)\b`, []Tier{openAITier("Build", 5, 5000, 1e6), openAITier("Launch", 100, 10000, 4e6), openAITier("Grow", 500, 15000, 40e6)}},
	},
}

func openAITier(name string, purchased, rpm, tpm int64) Tier {
	return Tier{name, purchased, quota.Limits{record.RPM: rpm, record.TPM: tpm}}
}

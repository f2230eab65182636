package provider

import (
	"strings"
	"time"

	"github.com/ratelog/ratelog/instrument/quota"
	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/bucket"
)

var gemini = Provider{
	Name:    "gcp.gemini",
	Title:   "Gemini API",
	Aliases: []string{"gemini", "google", "gcp.gen_ai", "google_genai", "google-gla", "google.generative-ai"},
	rule:    geminiRule,
	offers:  map[string]*Offer{"gemini": &geminiOffer},
	catalog: geminiModels,
	silent:  true,
	hosts:   []string{"generativelanguage.googleapis.com"},
	ownsPath: func(path string) bool {
		return !strings.Contains(path, "/publishers/") && !strings.Contains(path, "/locations/") &&
			(strings.HasSuffix(path, "enerateContent") || strings.HasSuffix(path, ":embedContent") || strings.HasSuffix(path, ":batchEmbedContents"))
	},
	markers: []marker{
		means(record.Billing, "exceeded its monthly spending cap"),
		means(record.Billing, "prepayment credits are depleted"),
		means(record.Overloaded, "model_capacity_exhausted"),
		means(record.Overloaded, "no capacity available for model"),
		exhausts(record.Spend, "spend-based rate limit"),
		means(record.Throttled, "quotaid"),
		means(record.Throttled, "quota_id"),
		means(record.Throttled, "quota exceeded for metric"),
		means(record.Throttled, "quota exceeded for quota metric"),
		means(record.Throttled, "gemini-api/docs/rate-limits"),
		means(record.ContextLength, "exceeds the maximum number of tokens allowed"),
	},
	ownMarkers: []marker{means(record.Throttled, "exceeded your current quota")},
	refusal:    geminiRefusal,
}

// geminiRefusal reads the violations of a QuotaFailure. Where several arrive
// together, a daily one outlasts the rest, whatever delay the error suggests.
func geminiRefusal(q *inquiry) {
	key := "quotaid"
	if !q.has(key) {
		key = "quota_id"
	}
	named := record.NoBudget
	_, rest, more := strings.Cut(q.text, key)
	for more {
		var violation string
		violation, rest, more = strings.Cut(rest, key)
		b := geminiBudget(leadingWord(skipPunctuation(violation)))
		q.stateLimit(b, countAfter(violation, "quotavalue", "quota_value"))
		if named == record.NoBudget || b.Period() > named.Period() {
			named = b
		}
	}
	// An SDK's message has the metric and not the id.
	if _, metric, found := strings.Cut(q.text, "metric: generativelanguage.googleapis.com/"); found && named == record.NoBudget {
		named = geminiBudget(strings.ReplaceAll(leadingWord(metric), "_", ""))
		q.stateLimit(named, countAfter(metric, "limit: "))
	}
	if named != record.NoBudget {
		q.Exhausted = named
	}
	if q.has("quota exceeded for metric") && countAfter(q.text, ", limit: ") == record.CountOf(0) {
		q.Exhausted = record.NoQuota
	}
}

func geminiBudget(id string) record.Budget {
	unit, minute, day := record.Requests, record.RPM, record.RPD
	switch {
	case strings.Contains(id, "token"):
		unit, minute, day = record.Tokens, record.ITPM, record.TPD
	case !strings.Contains(id, "request"):
		return record.NoBudget
	}
	switch {
	case strings.Contains(id, "perday"):
		return day
	case strings.Contains(id, "perminute"):
		return minute
	}
	return unit
}

func geminiRule(record.Source) Rule {
	perDay := meter(record.RPD, bucket.Fixed, perRequest)
	perDay.Zone = pacific()
	return Rule{
		Name:   "gemini",
		AsOf:   "2027-01-02",
		Source: "https://ai.google.dev/gemini-api/docs/rate-limits",
		Meters: []Meter{
			meter(record.RPM, bucket.Sliding, perRequest),
			meter(record.ITPM, bucket.Sliding, allInput),
			// Google calls its input budget "TPM", so a limit under that name is on input too.
			optional(meter(record.TPM, bucket.Sliding, allInput)),
			perDay,
		},
		Assumed: true,
	}
}

// pacific is where Gemini's day ends. A host without a zone database gets standard time.
func pacific() *time.Location {
	if zone, err := time.LoadLocation("America/Los_Angeles"); err == nil {
		return zone
	}
	return time.FixedZone("PST", -8*60*60)
}

var geminiModels = strings.Fields(`gemini-2.5-pro gemini-2.5-flash gemini-2.5-flash-lite gemini-3-flash gemini-3.1-pro gemini-3.1-flash-lite gemini-3.5-flash`)

var geminiOffer = Offer{
	Citation: quota.Citation{AsOf: "2027-01-02", Source: "https://ai.google.dev/gemini-api/docs/rate-limits", SecondHand: true},
	Route:    "Tiers rise by themselves. If the highest will not do, send this through the form on the Gemini API's page on rate limits.",
	Words:    map[record.Budget]string{record.ITPM: "tokens per minute (input)", record.TPM: "tokens per minute (input)"},
	grant:    func(n *Need) quota.Grant { return ladder{reach: geminiTiers}.grant(n, quota.Grant{}) },
	unrelated: map[record.Budget][]string{
		record.Spend:   {"In any 10 minutes, Tier 1 may spend $10, Tier 2 $50 or more, and Tier 3 $200. " + geminiTiers},
		record.NoQuota: {geminiTiers},
	},
}

const geminiTiers = "Tier 1 takes a linked payment account, Tier 2 $100 paid and 3 days, and Tier 3 $1,000 paid and 30 days."

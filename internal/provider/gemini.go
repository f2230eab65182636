package provider

import (
	"strings"
	"time"

	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/bucket"
)

var gemini = Provider{
	Name:    "gcp.gemini",
	Title:   "Gemini API",
	Aliases: []string{"gemini", "google", "gcp.gen_ai", "google_genai", "google-gla", "google.generative-ai"},
	rule:    geminiRule,
	forms:   map[string]Form{"gemini": geminiForm},
	silent:  true,
	hosts:   []string{"generativelanguage.googleapis.com"},
	ownsPath: func(path string) bool {
		return !strings.Contains(path, "/publishers/") && !strings.Contains(path, "/locations/") &&
			(strings.HasSuffix(path, "enerateContent") || strings.HasSuffix(path, ":embedContent") || strings.HasSuffix(path, ":batchEmbedContents"))
	},
	markers: []marker{
		means(record.Billing, "exceeded its monthly spending cap"),
		means(record.Billing, "prepayment credits are depleted"),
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

var geminiForm = Form{
	AsOf: "2027-01-02", Source: "https://ai.google.dev/gemini-api/docs/rate-limits",
	Route: "Gemini API tiers rise by themselves with spend and account age; beyond that, use the rate limit increase form. AI Studio shows each model's limits.",
	Words: map[record.Budget]string{record.ITPM: "tokens per minute (input)", record.TPM: "tokens per minute (input)"},
}

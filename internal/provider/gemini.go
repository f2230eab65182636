package provider

import (
	"time"

	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/bucket"
)

var gemini = Provider{
	Name:    "gcp.gemini",
	Title:   "Gemini API",
	Aliases: []string{"gemini", "google", "gcp.gen_ai", "google_genai", "google-gla", "google.generative-ai"},
	rule:    geminiRule,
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

package provider

import (
	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/bucket"
)

var groq = Provider{
	Name:    "groq",
	Title:   "Groq",
	Aliases: []string{"groq.chat"},
	rule:    groqRule,
	hosts:   []string{"api.groq.com"},
	limits:  groqLimits,
}

// Groq's request headers are for the day and its token headers for the minute.
func groqLimits(q *inquiry) {
	q.note(record.RPD, q.reading(requestHeaders))
	q.note(record.TPM, q.reading(tokenHeaders))
}

func groqRule(record.Source) Rule {
	return Rule{
		Name:   "groq",
		AsOf:   "2027-01-02",
		Source: "https://console.groq.com/docs/rate-limits",
		Meters: []Meter{
			meter(record.RPM, bucket.TokenBucket, perRequest),
			meter(record.TPM, bucket.TokenBucket, uncachedTotal),
			meter(record.RPD, bucket.TokenBucket, perRequest),
			meter(record.TPD, bucket.TokenBucket, uncachedTotal),
			optional(meter(record.ITPM, bucket.TokenBucket, uncachedInput)),
		},
	}
}

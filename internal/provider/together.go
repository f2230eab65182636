package provider

import (
	"time"

	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/bucket"
)

var together = Provider{
	Name:           "together",
	Title:          "Together AI",
	Aliases:        []string{"together_ai", "togetherai", "together.ai", "togetherai.chat"},
	rule:           togetherRule,
	hosts:          []string{"api.together.xyz", "api.together.ai"},
	limits:         togetherLimits,
	ownHeadersOnly: true,
	markers: []marker{
		exhausts(record.Requests, "dynamic_request_limited"),
		exhausts(record.Tokens, "dynamic_token_limited"),
	},
}

// Together's headers are per second. The limits carry over to the minute and the
// remainders do not.
func togetherLimits(q *inquiry) {
	q.Readings[record.RPM].Limit = q.number("x-ratelimit-limit", 60)
	q.Readings[record.TPM].Limit = q.number(tokenHeaders.limit, 60)
	q.note(record.Tokens, record.Reading{Remaining: q.count(tokenHeaders.remaining)})
	q.note(record.Requests, record.Reading{Remaining: q.count("x-ratelimit-remaining")})
}

func togetherRule(record.Source) Rule {
	requests, tokens := meter(record.RPM, bucket.TokenBucket, perRequest), meter(record.TPM, bucket.TokenBucket, allTokens)
	requests.Window, tokens.Window = time.Second, time.Second
	return Rule{
		Name:    "together",
		AsOf:    "2027-01-02",
		Source:  "recorded responses",
		Meters:  []Meter{requests, tokens},
		Assumed: true,
	}
}

package provider

import (
	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/bucket"
)

var cerebras = Provider{
	Name:    "cerebras",
	Title:   "Cerebras",
	Aliases: []string{"cerebras.chat"},
	rule:    cerebrasRule,
	hosts:   []string{"api.cerebras.ai"},
	limits:  windowedLimits,
	markers: []marker{
		means(record.Throttled, "token_quota_exceeded"),
		means(record.Throttled, "request_quota_exceeded"),
	},
}

func cerebrasRule(record.Source) Rule {
	tokens := meter(record.TPM, bucket.TokenBucket, inputPlusCap)
	tokens.Settle = &allTokens
	return Rule{
		Name:   "cerebras",
		AsOf:   "2027-01-02",
		Source: "https://inference-docs.cerebras.ai/support/rate-limits",
		Meters: []Meter{
			meter(record.RPM, bucket.TokenBucket, perRequest),
			tokens,
			meter(record.RPD, bucket.TokenBucket, perRequest),
			meter(record.TPD, bucket.TokenBucket, allTokens),
		},
		Assumed: true,
	}
}

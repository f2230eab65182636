package provider

import (
	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/bucket"
)

var openAI = Provider{
	Name:    "openai",
	Title:   "OpenAI",
	Aliases: []string{"openai.chat", "openai.responses", "openai.completion", "openai.embedding", "text-completion-openai"},
	rule:    openAIRule,
}

func openAIRule(record.Source) Rule {
	larger := Formula{Input: 1, CacheRead: 1, Reserve: ReserveLarger}
	return Rule{
		Name:   "openai",
		AsOf:   "2027-01-02",
		Source: "https://developers.openai.com/api/docs/guides/rate-limits",
		Meters: []Meter{
			meter(record.RPM, bucket.TokenBucket, perRequest),
			meter(record.TPM, bucket.TokenBucket, larger),
			meter(record.RPD, bucket.TokenBucket, perRequest),
			meter(record.TPD, bucket.TokenBucket, larger),
		},
		RefusalsCount: true,
	}
}

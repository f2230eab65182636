package provider

import (
	"regexp"
	"strings"

	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/bucket"
)

var anthropic = Provider{
	Name:    "anthropic",
	Title:   "Anthropic",
	Aliases: []string{"anthropic.messages", "claude"},
	rule:    anthropicRule,
	family:  anthropicFamily,
}

var (
	opus4      = regexp.MustCompile(`^claude-opus-4[-.][5-8]$`)
	sonnet4    = regexp.MustCompile(`^claude-sonnet-4[-.][56]$`)
	haiku3dot5 = regexp.MustCompile(`3[-.]5-haiku|haiku-3[-.]5`)
)

func anthropicFamily(model string) string {
	switch {
	case opus4.MatchString(model):
		return "claude-opus-4.x"
	case sonnet4.MatchString(model):
		return "claude-sonnet-4.x"
	}
	return model
}

func anthropicRule(src record.Source) Rule {
	input, total := uncachedInput, uncachedTotal
	if haiku3dot5.MatchString(strings.ToLower(src.Model)) {
		input, total = allInput, allTokens
	}
	return Rule{
		Name:   "anthropic",
		AsOf:   "2026-08-01",
		Source: "https://platform.claude.com/docs/en/api/rate-limits",
		Meters: []Meter{
			meter(record.RPM, bucket.TokenBucket, perRequest),
			meter(record.ITPM, bucket.TokenBucket, input),
			meter(record.OTPM, bucket.TokenBucket, outputOnly),
			optional(meter(record.TPM, bucket.TokenBucket, total)), // a workspace's own limit
		},
	}
}

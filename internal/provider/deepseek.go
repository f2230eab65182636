package provider

import (
	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/bucket"
)

// DeepSeek limits only how many requests are in flight, so any refusal is for that.
var deepSeek = Provider{
	Name:       "deepseek",
	Title:      "DeepSeek",
	Aliases:    []string{"deepseek.chat"},
	rule:       deepSeekRule,
	silent:     true,
	hosts:      []string{"api.deepseek.com"},
	onlyBudget: record.Concurrency,
}

func deepSeekRule(record.Source) Rule {
	return Rule{
		Name:   "deepseek",
		AsOf:   "2027-01-02",
		Source: "https://api-docs.deepseek.com/quick_start/rate_limit",
		// The first meter gives its algorithm to the budgets that are not listed.
		Meters: []Meter{optional(meter(record.RPM, bucket.TokenBucket, perRequest)), concurrency()},
	}
}

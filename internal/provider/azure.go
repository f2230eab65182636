package provider

import (
	"time"

	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/bucket"
)

var azure = Provider{
	Name:    "azure.ai.openai",
	Title:   "Azure OpenAI",
	Aliases: []string{"azure", "az.ai.openai", "azure_openai", "azure-openai", "azureopenai", "azure openai", "azure.openai", "azure.chat", "azure.responses"},
	rule:    azureRule,
}

// Azure resets its counters at instants that it does not publish. Sliding
// windows give the limit that is enough wherever those fall.
func azureRule(record.Source) Rule {
	requests := meter(record.RPM, bucket.Sliding, perRequest)
	requests.Window = 10 * time.Second
	return Rule{
		Name:          "azure",
		AsOf:          "2027-01-02",
		Source:        "https://learn.microsoft.com/azure/foundry/openai/how-to/quota",
		Meters:        []Meter{requests, meter(record.TPM, bucket.Sliding, inputPlusCap)},
		RefusalsCount: true,
	}
}

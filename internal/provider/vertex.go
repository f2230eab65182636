package provider

import (
	"strings"

	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/bucket"
)

var vertex = Provider{
	Name:    "gcp.vertex_ai",
	Title:   "Vertex AI",
	Aliases: []string{"vertex", "vertex_ai", "vertexai", "vertex-ai", "vertex_ai_beta", "google-vertex", "google.vertex.chat"},
	rule:    vertexRule,
}

func vertexRule(src record.Source) Rule {
	rule := Rule{
		Name:    "vertex",
		AsOf:    "2027-01-02",
		Source:  "https://cloud.google.com/vertex-ai/generative-ai/docs/standard-paygo",
		Meters:  []Meter{meter(record.RPM, bucket.Sliding, perRequest)},
		Assumed: true,
	}
	if strings.Contains(strings.ToLower(src.Model), "claude") {
		rule.Name, rule.Source = "vertex-claude", "field reports"
		rule.Meters = append(rule.Meters,
			meter(record.ITPM, bucket.Sliding, allInput),
			meter(record.OTPM, bucket.Sliding, outputOnly))
		return rule
	}
	rule.Shared = true
	rule.Meters = append(rule.Meters, meter(record.TPM, bucket.Sliding, allTokens))
	return rule
}

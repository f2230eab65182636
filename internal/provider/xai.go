package provider

import (
	"strings"

	"github.com/ratelog/ratelog/instrument/record"
)

var xAI = Provider{
	Name:    "x_ai",
	Title:   "xAI",
	Aliases: []string{"xai", "xai.chat", "x-ai"},
	hosts:   []string{"api.x.ai"},
	markers: []marker{
		means(record.ContextLength, "maximum prompt length is"),
		means(record.Billing, "used all available credits"),
	},
	refusal: xAIRefusal,
}

// xAIRefusal reads "Tokens per Minute (actual/limit): 65605/16000".
func xAIRefusal(q *inquiry) {
	if _, figures, found := strings.Cut(q.text, "(actual/limit):"); found {
		q.stateLimit(q.Exhausted, countAfter(figures, "/"))
	}
}

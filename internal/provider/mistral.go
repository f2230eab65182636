package provider

import "github.com/ratelog/ratelog/instrument/record"

var mistral = Provider{
	Name:    "mistral_ai",
	Title:   "Mistral",
	Aliases: []string{"mistral", "mistralai", "mistral.chat"},
	hosts:   []string{"mistral.ai"},
	limits:  windowedLimits,
	markers: []marker{
		means(record.Overloaded, "service tier capacity exceeded"),
		exhausts(record.Requests, "requests rate limit exceeded"),
	},
}

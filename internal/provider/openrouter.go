package provider

import "github.com/ratelog/ratelog/instrument/record"

var openRouter = Provider{
	Name:  "openrouter",
	Title: "OpenRouter",
	hosts: []string{"openrouter.ai"},
	markers: []marker{
		means(record.Overloaded, "rate-limited upstream"), // OpenRouter's budget, not the caller's
		exhausts(record.RPM, "free-models-per-min"),
		exhausts(record.RPD, "free-models-per-day"),
		exhausts(record.Concurrency, "openrouter_in_flight_budget"),
	},
}

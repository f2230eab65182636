package provider

import "github.com/ratelog/ratelog/instrument/record"

// Model Studio sends OpenAI's billing code, insufficient_quota, for a passing
// throttle on tokens.
var alibaba = Provider{
	Name:    "alibaba",
	Title:   "Alibaba Model Studio",
	Aliases: []string{"dashscope", "alibaba_cloud", "alibaba-cloud", "qwen"},
	hosts:   []string{"dashscope*.aliyuncs.com", "maas.aliyuncs.com"},
	markers: []marker{
		means(record.Billing, "arrearage"),
		means(record.Billing, "free allocated quota exceeded"),
		exhausts(record.Tokens, "allocated quota exceeded"),
		exhausts(record.Tokens, "error-code#token-limit"),
		means(record.Throttled, "model-studio/error-code"),
	},
	ownMarkers: []marker{
		means(record.Throttled, "insufficient_quota"),
		means(record.Throttled, "exceeded your current quota"),
	},
}

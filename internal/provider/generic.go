package provider

import (
	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/bucket"
)

var (
	// unnamed classifies traffic that names no provider. Its errors are read as
	// those of OpenAI, whose wording the rest copy.
	unnamed = Provider{ownMarkers: openAIBilling}
	// unlisted classifies the traffic of a named provider that has no file here.
	unlisted Provider
)

func genericRule() Rule {
	return Rule{
		Name: Generic,
		Meters: []Meter{
			meter(record.RPM, bucket.TokenBucket, perRequest),
			meter(record.TPM, bucket.TokenBucket, allTokens),
		},
	}
}

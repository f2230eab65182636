package provider

import (
	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/bucket"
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

package provider

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"strings"
	"sync"

	"github.com/ratelog/ratelog/instrument/record"
)

// A Place is what an address says of whose limits a request draws on, and where. Any part may be empty.
type Place struct {
	// Owner is the provider's own name for the account, which is not to be shown.
	Owner              string
	Region, Deployment string
}

// PlaceOf reads an address. The host has no port.
func PlaceOf(host, path string) Place {
	if _, rest, isBedrock := strings.Cut(host, "bedrock-"); isBedrock {
		service, rest, _ := strings.Cut(rest, ".")
		region, _, _ := strings.Cut(rest, ".")
		if strings.HasPrefix(service, mantle) {
			return Place{Region: region, Deployment: mantle}
		}
		return Place{Region: region}
	}
	p := Place{Owner: SegmentAfter(path, "/projects/"), Region: SegmentAfter(path, "/locations/"), Deployment: SegmentAfter(path, "/openai/deployments/")}
	if strings.Contains(host, ".azure.") && Detect(host, "") == azure.Name {
		p.Owner, _, _ = strings.Cut(host, ".") // the resource, under any of its domains
	}
	return p
}

// AtPath returns a source with what a path shows of its model. On Foundry, Claude is called by a name of the customer's choice.
func AtPath(s record.Source, path string) record.Source {
	if s.Provider == azure.Name && strings.Contains(path, "/anthropic") && !isClaude(s.Model) {
		s.Deployment, s.Model = cmp.Or(s.Deployment, s.Model), "claude"
	}
	return s
}

// SegmentAfter returns the segment of a path that follows lead, or nothing.
func SegmentAfter(path, lead string) string {
	_, rest, _ := strings.Cut(path, lead)
	segment, _, _ := strings.Cut(rest, "/")
	return segment
}

// Fingerprint returns a label for an account, from which its owner's id cannot be read back. That of no owner is empty.
func Fingerprint(owner string) string {
	if owner == "" {
		return ""
	}
	sum := sha256.Sum256([]byte("ratelog account\x00" + owner))
	return hex.EncodeToString(sum[:4])
}

var ownerID = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(org-[A-Za-z0-9]{20,}|\d{12})$`) })

// PublicAccount returns an account's label or, if that is OpenAI's or AWS's own id for it, a fingerprint.
func PublicAccount(label string) string {
	if ownerID().MatchString(label) {
		return Fingerprint(label)
	}
	return label
}

// RegionName returns a region as addresses spell it: "East US 2" is eastus2.
func RegionName(title string) string { return strings.ToLower(strings.ReplaceAll(title, " ", "")) }

var bedrockModel = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(arn:[a-z-]+:bedrock:|((us|us-gov|eu|apac|au|jp|ca|global)\.)?(anthropic|amazon|meta|mistral|cohere|ai21|deepseek|openai|qwen|writer)\.[a-z])`)
})

// Serving returns the provider that a model's name points to, or "", and the name without a gateway's prefix for that provider.
func Serving(model string) (name, bare string) {
	prefix, rest, _ := strings.Cut(model, "/")
	if rest != "" && Lookup(prefix).HasRule() && !strings.HasPrefix(rest, "gpt-oss") {
		return Lookup(prefix).Name, rest
	}
	var host string
	switch {
	case bedrockModel().MatchString(model):
		host = bedrock.Name
	case strings.HasPrefix(model, "claude-") && strings.Contains(model, "@"):
		host = vertex.Name
	}
	return cmp.Or(host, Maker(strings.ToLower(model))), model
}

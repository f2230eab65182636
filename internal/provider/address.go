package provider

import (
	"net"
	"strings"
)

// Detect returns the name of the provider at an address, or "" if it cannot be
// told. The host may have a port. On an unknown host, only a path that belongs to
// one provider names it: many vendors copy OpenAI's and Anthropic's.
func Detect(host, path string) string {
	host = hostname(host)
	for _, p := range providers {
		for _, pattern := range p.hosts {
			if hostMatches(host, pattern) {
				return p.Name
			}
		}
	}
	for _, p := range providers {
		if p.ownsPath != nil && p.ownsPath(path) {
			return p.Name
		}
	}
	return ""
}

// Maker returns the provider that makes a model, or "" if the name does not show
// it. It is the best guess for a call through an unknown host, such as a gateway.
func Maker(model string) string {
	for _, p := range providers {
		for _, prefix := range p.models {
			if strings.HasPrefix(model, prefix) {
				return p.Name
			}
		}
	}
	return ""
}

func hostname(host string) string {
	if strings.Contains(host, ":") {
		if name, _, err := net.SplitHostPort(host); err == nil {
			host = name
		}
	}
	return strings.ToLower(strings.TrimSuffix(host, "."))
}

// hostMatches reports whether host is the pattern's domain or lies under it. A
// pattern with a star matches the hosts that have the part before it anywhere and
// end in the part after it.
func hostMatches(host, pattern string) bool {
	if part, suffix, wild := strings.Cut(pattern, "*"); wild {
		return strings.HasSuffix(host, suffix) && strings.Contains(host, part)
	}
	sub, found := strings.CutSuffix(host, pattern)
	return found && (sub == "" || strings.HasSuffix(sub, "."))
}

// PublicModel returns a model's name without the customer ids that some names
// hold: the account in an ARN, the organisation in a fine-tuned model's name, and
// the project in a Vertex resource name.
func PublicModel(model string) string {
	switch {
	case strings.HasPrefix(model, "ft:"): // ft:base:organisation:suffix:id
		return withoutField(model, ":", 2)
	case strings.Contains(model, ":ft-"): // base:ft-organisation-date
		base, _, _ := strings.Cut(model, ":ft-")
		return base + ":ft"
	case strings.HasPrefix(model, "arn:"): // arn:partition:service:region:account:resource
		// These two kinds of resource are named by a public model id.
		for _, kind := range [...]string{":foundation-model/", ":inference-profile/"} {
			if _, id, found := strings.Cut(model, kind); found {
				return id
			}
		}
		return withoutField(model, ":", 4)
	case strings.HasPrefix(model, "projects/"):
		if _, id, found := strings.Cut(model, "/models/"); found {
			return id
		}
		return withoutField(model, "/", 1)
	}
	// A gateway puts its own prefix before the name, as in "bedrock/arn:…".
	for _, inner := range [...]string{"/arn:", "/ft:"} {
		if i := strings.Index(model, inner); i >= 0 {
			return model[:i+1] + PublicModel(model[i+1:])
		}
	}
	return model
}

func withoutField(s, separator string, i int) string {
	fields := strings.SplitN(s, separator, i+2)
	if len(fields) > i {
		fields[i] = ""
	}
	return strings.Join(fields, separator)
}

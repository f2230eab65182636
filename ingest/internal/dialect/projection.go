package dialect

import (
	"slices"
	"strings"

	"github.com/ratelog/ratelog/internal/attr"
)

// A Projection lists what is read of a span, for a database to send no more.
type Projection struct {
	// Plain are the attributes that hold no content.
	Plain []string
	// Inside are values within attributes of JSON, named as attribute#path. The
	// attribute itself may hold a prompt.
	Inside []string
	// Errors and URLs are the attributes that hold an error's text, and an address that may have a query.
	Errors, URLs []string
	// HeaderPrefix begins the name of a header, which is read if it has one of HeaderMarks.
	HeaderPrefix string
	HeaderMarks  []string
	// Resource are the attributes that are read of a resource.
	Resource []string
	// SpanNames are the only prefixes of a span's name that mean anything.
	SpanNames []string
	// Calls are attributes of which every LLM span has one, and Databases those of a query's span.
	Calls, Databases []string
	// Holders are the attributes of JSON, and Unused those that change nothing in an attempt of ratelog's own.
	Holders, Unused []string
	// Operations are those that such an attempt may name.
	Operations []string
	// These are the attributes that a span's descendants inherit, best first. ServerRoute counts only in a server's span.
	Conversation, Tenant, Route, ServerRoute, Weights []string
}

// Needed returns the projection that follows from the tables of this package.
func Needed() Projection {
	p := Projection{
		HeaderPrefix: responseHeader, HeaderMarks: headerMarks, Databases: names[database], Calls: slices.Clone(dialects[0].marks),
		Unused:       slices.Concat([]string{attr.Operation, attr.Service}, names[errorType], names[resends], names[method], names[sdkName], names[formatVersion]),
		Operations:   []string{"", "chat", "text_completion", "generate_content", "embeddings"},
		Conversation: names[conversation], Tenant: names[tenant], Route: names[route], ServerRoute: names[serverRoute], Weights: names[sampleRate],
	}
	for _, m := range words().meanings[headerKey+1:] {
		switch {
		case m.fact == holder:
			p.Holders = append(p.Holders, m.name)
		case strings.Contains(m.name, in):
			p.Inside = append(p.Inside, m.name)
		case m.fact == errorMessage || m.fact == exceptionMessage:
			p.Errors = append(p.Errors, m.name)
		case m.fact == url || m.fact == path || m.fact == host:
			p.URLs = append(p.URLs, m.name)
		default:
			p.Plain = append(p.Plain, m.name)
			if slices.Contains(resourceFacts, m.fact) {
				p.Resource = append(p.Resource, m.name)
			}
			if m.fact == operation || m.fact == model || m.fact == input || m.fact == output {
				p.Calls = append(p.Calls, m.name)
			}
		}
	}
	for _, d := range dialects {
		p.SpanNames = append(p.SpanNames, d.spanNames...)
	}
	return p
}

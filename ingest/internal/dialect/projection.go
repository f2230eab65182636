package dialect

import (
	"slices"
	"strings"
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
}

// Needed returns the projection that follows from the tables of this package.
func Needed() Projection {
	p := Projection{HeaderPrefix: responseHeader, HeaderMarks: headerMarks, Databases: names[database], Calls: slices.Clone(dialects[0].marks)}
	for _, m := range words().meanings[headerKey+1:] {
		switch {
		case m.fact == holder:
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

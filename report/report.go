// Package report puts the findings of package analyze into words and charts. Each
// constructor builds one [Document], which [Document.Write] renders as text,
// Markdown, HTML or PDF. The same findings give the same bytes.
package report

import (
	"cmp"
	"fmt"
	"io"
	"sync"

	"github.com/ratelog/ratelog/report/internal/doc"
	"github.com/ratelog/ratelog/report/internal/markdown"
	"github.com/ratelog/ratelog/report/internal/page"
	"github.com/ratelog/ratelog/report/internal/pdf"
	"github.com/ratelog/ratelog/report/internal/terminal"
)

// A Document is ready to be rendered, any number of times.
type Document struct {
	// plain is what the Text format shows, and full what the others do.
	plain, full func() *doc.Document
}

// lazily builds each version when it is first rendered.
func lazily(plain, full func() *doc.Document) *Document {
	return &Document{sync.OnceValue(plain), sync.OnceValue(full)}
}

// built is a document that is the same in every format.
func built(d *doc.Document) *Document {
	get := func() *doc.Document { return d }
	return &Document{get, get}
}

// A Format is a way to render a document.
type Format string

// The formats.
const (
	Text     Format = "text"
	Markdown Format = "md"
	HTML     Format = "html"
	PDF      Format = "pdf"
)

// Options say how to render. The zero value gives plain text of 100 columns.
type Options struct {
	Format Format
	// Width and Colour are for Text.
	Width  int
	Colour bool
}

// Write renders d to w.
func (d *Document) Write(w io.Writer, o Options) error {
	switch cmp.Or(o.Format, Text) {
	case Text:
		return terminal.Write(w, d.plain(), cmp.Or(o.Width, 100), o.Colour)
	case Markdown:
		return markdown.Write(w, d.full())
	case HTML:
		return page.Write(w, d.full())
	case PDF:
		return pdf.Write(w, d.full())
	}
	return fmt.Errorf("unknown format %q", o.Format)
}

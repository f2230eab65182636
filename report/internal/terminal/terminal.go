// Package terminal renders a document as plain text, wrapped to a width.
package terminal

import (
	"io"
	"strings"

	"github.com/rivo/uniseg"

	"github.com/ratelog/ratelog/report/internal/doc"
)

// The parameters of the escape sequences that set a style.
const (
	bold   = "1"
	dim    = "2"
	red    = "31"
	green  = "32"
	yellow = "33"
	cyan   = "36"
)

// Write renders d in lines of at most width columns.
func Write(w io.Writer, d *doc.Document, width int, colour bool) error {
	s := screen{width: width, colour: colour}
	if d.Title != "" {
		s.hang("", doc.Join(" · ", "*"+d.Title+"*", d.Subtitle), "")
	}
	var previous doc.Block
	for _, b := range d.Flat() {
		switch b.(type) {
		case doc.Tiles, doc.Figures:
			continue
		}
		_, isAlert := b.(doc.Alert)
		joinsPrevious := isHeading(previous) && !isHeading(b) || isAlert && previous != nil
		if s.Len() > 0 && !joinsPrevious {
			s.WriteByte('\n')
		}
		s.block(b)
		previous = b
	}
	_, err := io.WriteString(w, s.String())
	return err
}

func isHeading(b doc.Block) bool {
	_, ok := b.(doc.Heading)
	return ok
}

type screen struct {
	strings.Builder
	width  int
	colour bool
}

// shown keeps the backticks, which say where something to be typed ends.
func shown(s doc.Span) string {
	if s.Code {
		return "`" + s.Text + "`"
	}
	return s.Text
}

func columns(s doc.Span) float64 { return float64(uniseg.StringWidth(shown(s))) }

const indent = "  "

func (s *screen) block(b doc.Block) {
	switch b := b.(type) {
	case doc.Heading:
		s.hang("", b.Text, bold)
		if !b.Minor {
			s.line(s.paint(strings.Repeat("─", s.width), dim))
		}
	case doc.Lead:
		s.hang("", doc.Text(b), bold)
	case doc.Paragraph:
		s.hang(indent, doc.Text(b), "")
	case doc.Note:
		s.hang(indent, doc.Text(b), dim)
	case doc.Alert:
		s.alert("", b)
	case doc.List:
		for _, item := range b {
			s.hang(indent+"- ", item, "")
		}
	case doc.Verbatim:
		for _, line := range b {
			s.line(line.Bare())
		}
	case doc.Facts:
		s.facts(b.Stated())
	case doc.Card:
		tone := map[doc.Tone]string{doc.Good: green, doc.Warning: yellow, doc.Bad: red}[b.Tone]
		if b.Title != "" {
			s.hang("", "*"+b.Title+"*", tone)
		}
		s.hang(indent, b.Verdict, bold)
		for _, a := range b.Alerts {
			s.alert(indent, a)
		}
		s.facts(b.Facts.Stated())
	case doc.Table:
		s.table(b)
	}
}

func (s *screen) alert(margin string, a doc.Alert) {
	s.hang(margin+"! ", doc.Join(" ", a.Label, a.Text), yellow)
}

func (s *screen) facts(facts doc.Facts) {
	widest := 0
	for _, f := range facts {
		widest = max(widest, uniseg.StringWidth(f.Label.Bare()))
	}
	for _, f := range facts {
		label := f.Label.Bare()
		label = indent + label + strings.Repeat(" ", widest+2-uniseg.StringWidth(label))
		if f.Spark != nil {
			drawn, key := f.Spark.Blocks()
			f.Text = doc.Plain(drawn+key) + " " + f.Text
		}
		s.hang(label, f.Text, "")
	}
}

// hang writes t after a prefix, and its further lines under its first.
func (s *screen) hang(prefix string, t doc.Text, style string) {
	margin := uniseg.StringWidth(prefix)
	for _, spans := range doc.Measure(columns).Wrap(t, float64(max(s.width-margin, 20))) {
		s.line(prefix + s.spans(spans, style))
		prefix = strings.Repeat(" ", margin)
	}
}

func (s *screen) table(t doc.Table) {
	const gap = "  "
	measure := doc.Measure(columns)
	widths := measure.Columns(t, float64(s.width-len(gap)*len(t.Columns)))
	row := func(cells []doc.Text, header bool) {
		wrapped, height := make([][][]doc.Span, len(cells)), 0
		for i, cell := range cells {
			wrapped[i] = measure.Wrap(cell, widths[i])
			height = max(height, len(wrapped[i]))
		}
		for n := range height {
			var line strings.Builder
			for i, lines := range wrapped {
				at, style := n, ""
				if header {
					at, style = n-height+len(lines), dim
				}
				var spans []doc.Span
				if at >= 0 && at < len(lines) {
					spans = lines[at]
				}
				pad := strings.Repeat(" ", max(int(widths[i]-measure.Line(spans)), 0))
				if t.Columns[i].Number {
					line.WriteString(gap + pad + s.spans(spans, style))
				} else {
					line.WriteString(gap + s.spans(spans, style) + pad)
				}
			}
			s.line(line.String())
		}
	}
	var titles []doc.Text
	for _, c := range t.Columns {
		titles = append(titles, c.Title)
	}
	row(titles, true)
	for _, cells := range t.Rows {
		row(cells, false)
	}
}

func (s *screen) spans(spans []doc.Span, style string) string {
	var line strings.Builder
	for _, span := range spans {
		own := style
		if span.Strong {
			own += ";" + bold
		}
		if span.Code {
			own += ";" + cyan
		}
		line.WriteString(s.paint(shown(span), strings.TrimPrefix(own, ";")))
	}
	return line.String()
}

func (s *screen) paint(text, style string) string {
	if !s.colour || style == "" {
		return text
	}
	return "\x1b[" + style + "m" + text + "\x1b[0m"
}

func (s *screen) line(text string) { s.WriteString(strings.TrimRight(text, " ") + "\n") }

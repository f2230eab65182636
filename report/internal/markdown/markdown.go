// Package markdown renders a document as GitHub-flavoured Markdown.
package markdown

import (
	"io"
	"strings"

	"github.com/ratelog/ratelog/report/internal/doc"
)

// Write renders d. Users' names become code spans, the one place where a
// tracker makes no link, mention or emoji of them.
func Write(w io.Writer, d *doc.Document) error {
	parts := []string{"# " + inline(d.Title), inline(d.Subtitle)}
	for _, b := range d.Flat() {
		parts = append(parts, block(b)...)
	}
	_, err := io.WriteString(w, strings.Join(parts, "\n\n")+"\n")
	return err
}

func block(b doc.Block) []string {
	switch b := b.(type) {
	case doc.Heading:
		if b.Minor {
			return []string{"### " + inline(b.Text)}
		}
		return []string{"## " + inline(b.Text)}
	case doc.Lead:
		return []string{"**" + inline(doc.Text(b)) + "**"}
	case doc.Paragraph:
		return []string{opening(doc.Text(b))}
	case doc.Note:
		return []string{opening(doc.Text(b))}
	case doc.Alert:
		return []string{"> **" + inline(b.Label) + "** " + inline(b.Text)}
	case doc.List:
		var lines []string
		for _, item := range b {
			lines = append(lines, "- "+opening(item))
		}
		return []string{strings.Join(lines, "\n")}
	case doc.Verbatim:
		var lines []string
		for _, line := range b {
			lines = append(lines, "- "+codeSpan(line.Bare()))
		}
		return []string{strings.Join(lines, "\n")}
	case doc.Facts:
		var lines []string
		for _, f := range b.Stated() {
			if f.Spark != nil {
				drawn, key := f.Spark.Blocks()
				f.Text = doc.Code(drawn) + doc.Plain(key) + " " + f.Text
			}
			lines = append(lines, "- **"+inline(f.Label)+":** "+inline(f.Text))
		}
		return []string{strings.Join(lines, "\n")}
	case doc.Card:
		var parts []string
		if b.Title != "" {
			parts = block(doc.Heading{Text: b.Title, Minor: true})
		}
		parts = append(parts, block(doc.Lead(b.Verdict))...)
		for _, a := range b.Alerts {
			parts = append(parts, block(a)...)
		}
		return append(parts, block(b.Facts)...)
	case doc.Table:
		return []string{table(b)}
	}
	return nil
}

func table(t doc.Table) string {
	var titles []doc.Text
	var rule strings.Builder
	rule.WriteString("|")
	for _, c := range t.Columns {
		titles = append(titles, c.Title)
		if c.Number {
			rule.WriteString(" --: |")
		} else {
			rule.WriteString(" :-- |")
		}
	}
	lines := []string{row(titles), rule.String()}
	for _, cells := range t.Rows {
		lines = append(lines, row(cells))
	}
	return strings.Join(lines, "\n")
}

// row escapes every pipe: one ends a cell even inside a code span.
func row(cells []doc.Text) string {
	var line strings.Builder
	line.WriteString("|")
	for _, cell := range cells {
		line.WriteString(" " + strings.ReplaceAll(inline(cell), "|", `\|`) + " |")
	}
	return line.String()
}

// opening keeps text at the start of a line from opening a heading or a list.
func opening(t doc.Text) string {
	text := strings.TrimSpace(inline(t))
	rest := strings.TrimLeft(text, "0123456789")
	if strings.IndexAny(text, "#+-=") == 0 || rest != text && (strings.HasPrefix(rest, ". ") || strings.HasPrefix(rest, ") ")) {
		return text[:len(text)-len(rest)] + `\` + rest
	}
	return text
}

func inline(t doc.Text) string {
	var b strings.Builder
	strong := false
	for _, s := range t.Spans() {
		if s.Strong != strong {
			b.WriteString("**")
			strong = s.Strong
		}
		if s.Code || s.Name {
			b.WriteString(codeSpan(s.Text))
			continue
		}
		for _, r := range s.Text {
			if strings.ContainsRune("\\`*_[]<>&~$", r) {
				b.WriteByte('\\')
			}
			b.WriteRune(r)
		}
	}
	if strong {
		b.WriteString("**")
	}
	return b.String()
}

func codeSpan(text string) string {
	fence := "`"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	if fence != "`" {
		text = " " + text + " "
	}
	return fence + text + fence
}

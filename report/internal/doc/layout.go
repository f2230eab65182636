package doc

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rivo/uniseg"
)

// A Measure gives the width of a span, in a renderer's own unit.
type Measure func(Span) float64

// Line returns the width of several spans.
func (m Measure) Line(spans []Span) float64 {
	width := 0.0
	for _, s := range spans {
		width += m(s)
	}
	return width
}

// words splits t where a line may break. A word keeps the space before it apart.
func (t Text) words() []word {
	words := []word{{}}
	t.scan(func(r rune, style Style, breaks bool) {
		if breaks {
			words = append(words, word{space: Span{" ", style}})
			return
		}
		last := &words[len(words)-1]
		last.spans = appendSpan(last.spans, Span{string(r), style})
	})
	return words
}

type word struct {
	space Span
	spans []Span
}

// Wrap breaks t into at least one line of at most width. Only a word that is
// wider than a whole line is cut.
func (m Measure) Wrap(t Text, width float64) [][]Span {
	width += 1e-6
	lines := [][]Span{nil}
	put := func(spans ...Span) bool {
		line := slices.Clone(lines[len(lines)-1])
		empty := len(line) == 0
		for _, s := range spans {
			line = appendSpan(line, s)
		}
		if !empty && m.Line(line) > width {
			return false
		}
		lines[len(lines)-1] = line
		return true
	}
	for i, w := range t.words() {
		if i > 0 {
			if put(append([]Span{w.space}, w.spans...)...) {
				continue
			}
			lines = append(lines, nil)
		}
		if m.Line(w.spans) <= width {
			put(w.spans...)
			continue
		}
		for _, s := range w.spans {
			for _, piece := range m.pieces(s, width, " /@", "-_(") {
				if !put(piece) {
					lines = append(lines, []Span{piece})
				}
			}
		}
	}
	return lines
}

// pieces cuts a span that is too wide: after one of the first marks, then of the
// next, and at last between letters.
func (m Measure) pieces(s Span, width float64, marks ...string) []Span {
	var pieces []Span
	switch {
	case m(s) <= width:
		return []Span{s}
	case len(marks) == 0:
		for g := uniseg.NewGraphemes(s.Text); g.Next(); {
			pieces = append(pieces, Span{g.Str(), s.Style})
		}
		return pieces
	}
	for rest := s.Text; rest != ""; {
		end := cmp.Or(strings.IndexAny(rest, marks[0])+1, len(rest))
		pieces = append(pieces, m.pieces(Span{rest[:end], s.Style}, width, marks[1:]...)...)
		rest = rest[end:]
	}
	return pieces
}

// Columns shares out at most total among a table's columns. Titles wrap first,
// then the widest cells; numbers never do.
func (m Measure) Columns(t Table, total float64) []float64 {
	n := len(t.Columns)
	whole, cells, least := make([]float64, n), make([]float64, n), make([]float64, n)
	for i, c := range t.Columns {
		for _, w := range ("*" + c.Title + "*").words() {
			least[i] = max(least[i], m.Line(w.spans))
		}
		cells[i] = least[i]
		for _, row := range t.Rows {
			cells[i] = max(cells[i], m.Line(row[i].Spans()))
		}
		if c.Number {
			least[i] = cells[i]
		}
		whole[i] = max(cells[i], m.Line(("*" + c.Title + "*").Spans()))
	}
	if sum(whole) <= total {
		return whole
	}
	widths := slices.Clone(cells)
	for i := range widths {
		if sum(widths)-widths[i]+whole[i] <= total {
			widths[i] = whole[i]
		}
	}
	for widest := total; widest > 0 && sum(widths) > total; widest-- {
		for i := range widths {
			widths[i] = max(least[i], min(cells[i], widest))
		}
	}
	return widths
}

func sum(values []float64) float64 {
	total := 0.0
	for _, v := range values {
		total += v
	}
	return total
}

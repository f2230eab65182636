// Package doc is the document that every format renders: blocks of finished
// text and drawn figures. It knows nothing of rate limits.
package doc

import (
	"math"
	"time"
)

// A Document is a title and its blocks.
type Document struct {
	Title, Subtitle Text
	// Footer goes at the foot of each printed page.
	Footer Text
	// Date is for a file's metadata. It comes from the data, never from a clock.
	Date   time.Time
	Blocks []Block
}

// Add appends blocks, leaving out those that are empty.
func (d *Document) Add(blocks ...Block) {
	for _, b := range blocks {
		if !b.empty() {
			d.Blocks = append(d.Blocks, b)
		}
	}
}

// Flat returns the blocks with each fold replaced by its heading and contents, for formats that cannot fold.
func (d *Document) Flat() (flat []Block) {
	for _, b := range d.Blocks {
		fold, isFold := b.(Fold)
		if !isFold {
			flat = append(flat, b)
			continue
		}
		if fold.Title != "" {
			flat = append(flat, Heading{Text: fold.Title})
		}
		flat = append(flat, (&Document{Blocks: fold.Blocks}).Flat()...)
	}
	return flat
}

// Section appends a heading and its blocks, or nothing if they are all empty.
func (d *Document) Section(h Heading, blocks ...Block) {
	before := len(d.Blocks)
	d.Add(h)
	d.Add(blocks...)
	if len(d.Blocks) == before+1 {
		d.Blocks = d.Blocks[:before]
	}
}

// A Block is one of the types in this package that implement it.
type Block interface{ empty() bool }

// A Tone colours a block whose words already say as much.
type Tone uint8

// The tones.
const (
	Neutral Tone = iota
	Good
	Warning
	Bad
)

// A Heading opens a part of the document, or with Minor a section of a part.
type Heading struct {
	Text  Text
	Minor bool
}

// A Fold is blocks that a page hides until they are asked for.
type Fold struct {
	// Title, if set, makes it a part of the document, and Anchor is what links to that part name.
	Title  Text
	Anchor string
	// Summary says what is inside, where that is hidden.
	Summary Text
	Open    bool
	Blocks  []Block
}

// A Lead is the answer that the document opens with.
type Lead Text

// A Paragraph is prose.
type Paragraph Text

// A Note is small print.
type Note Text

// An Alert is something that the reader must not miss.
type Alert struct{ Label, Text Text }

// A List is bullet points.
type List []Text

// Verbatim is paragraphs to be pasted elsewhere, a line each. They are not wrapped in a terminal.
type Verbatim []Text

// Tiles are headline figures. They repeat the prose, so formats without layout leave them out.
type Tiles []Fact

// Facts are labelled statements. Those with no text are left out.
type Facts []Fact

// A Fact is a statement and its label.
type Fact struct {
	Label, Text Text
	// Spark goes before the text.
	Spark *Spark
}

// Stated returns the facts that have text.
func (f Facts) Stated() Facts {
	var stated Facts
	for _, fact := range f {
		if fact.Text != "" {
			stated = append(stated, fact)
		}
	}
	return stated
}

// A Spark is a chart of one line's height.
type Spark struct {
	// Heights are from 0 to 1.
	Heights []float64
	// Line, if it is not 0, is the height of a level that Name names.
	Line float64
	Name Text
}

// Blocks draws the spark in characters, and says which is as high as its line.
func (s *Spark) Blocks() (drawn, key string) {
	blocks := []rune("▁▁▂▃▄▅▆▇█")
	level := func(height float64) int { return int(math.Round(8 * height)) }
	for _, h := range s.Heights {
		n := level(h)
		if s.Line > 0 && h > s.Line {
			n = min(max(n, level(s.Line)+1, 2), 8)
		}
		drawn += string(blocks[n])
	}
	if s.Line > 0 {
		key = " (" + s.Name.Bare() + " " + string(blocks[level(s.Line)]) + ")"
	}
	return drawn, key
}

// A Card is a verdict on one subject, with its grounds.
type Card struct {
	Title, Verdict Text
	Tone           Tone
	Alerts         []Alert
	Facts          Facts
}

// A Table has a cell for each column in each row.
type Table struct {
	Columns []Column
	Rows    [][]Text
	// Links, if set, give the anchor to which each row leads, and Anchors each row's own. Any may be empty.
	Links, Anchors []string
}

// A Column is a table's column. Numbers are set flush right.
type Column struct {
	Title  Text
	Number bool
}

// Row appends a row.
func (t *Table) Row(cells ...Text) { t.Rows = append(t.Rows, cells) }

// Linking returns t with links from only its first rows.
func (t Table) Linking(rows int) Table {
	t.Links = t.Links[:min(rows, len(t.Links))]
	return t
}

// Trimmed returns t without the columns that have nothing in them.
func (t Table) Trimmed() Table {
	trimmed := Table{Rows: make([][]Text, len(t.Rows)), Links: t.Links, Anchors: t.Anchors}
	for i, c := range t.Columns {
		used := false
		for _, row := range t.Rows {
			used = used || row[i] != ""
		}
		if !used {
			continue
		}
		trimmed.Columns = append(trimmed.Columns, c)
		for r, row := range t.Rows {
			trimmed.Rows[r] = append(trimmed.Rows[r], row[i])
		}
	}
	return trimmed
}

// Figures are set side by side where there is room. Formats without graphics leave them out.
type Figures []*Figure

// Drawn returns the figures that are not nil.
func (f Figures) Drawn() Figures {
	var drawn Figures
	for _, figure := range f {
		if figure != nil {
			drawn = append(drawn, figure)
		}
	}
	return drawn
}

func (h Heading) empty() bool   { return h.Text == "" }
func (f Fold) empty() bool      { return len(f.Blocks) == 0 }
func (l Lead) empty() bool      { return l == "" }
func (p Paragraph) empty() bool { return p == "" }
func (n Note) empty() bool      { return n == "" }
func (a Alert) empty() bool     { return a.Text == "" }
func (l List) empty() bool      { return len(l) == 0 }
func (v Verbatim) empty() bool  { return len(v) == 0 }
func (t Tiles) empty() bool     { return len(t) == 0 }
func (f Facts) empty() bool     { return len(f.Stated()) == 0 }
func (c Card) empty() bool      { return c.Verdict == "" }
func (t Table) empty() bool     { return len(t.Rows) == 0 }
func (f Figures) empty() bool   { return len(f.Drawn()) == 0 }

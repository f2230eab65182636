// Package pdf renders a document as A4 pages, with vector charts and selectable text.
package pdf

import (
	"fmt"
	"io"

	"codeberg.org/go-pdf/fpdf"

	"github.com/ratelog/ratelog/report/internal/doc"
)

// The page, in points.
const (
	pageWidth, pageHeight = 595.28, 841.89
	margin                = 46.0
	width                 = pageWidth - 2*margin
	bottom                = pageHeight - 56
)

type rgb uint32

func (c rgb) parts() (r, g, b int) { return int(c >> 16), int(c >> 8 & 255), int(c & 255) }

const (
	black rgb = 0x1b2430
	muted rgb = 0x566273
	faint rgb = 0xdfe4eb
	panel rgb = 0xf5f7fa
	amber rgb = 0x9a6200
	tint  rgb = 0xfdf5e1
)

var (
	inks = [...]rgb{
		doc.Main: 0x2a67b8, doc.Second: 0x0d8573, doc.Alarm: 0xc4372b, doc.Dark: black, doc.Faint: faint,
		doc.Third: 0xc98a1b, doc.Fourth: 0x8a5cc2, doc.Fifth: 0x5fb4d9, doc.Grey: 0x8d97a5,
	}
	tones = [...]rgb{doc.Neutral: muted, doc.Good: inks[doc.Second], doc.Warning: amber, doc.Bad: inks[doc.Alarm]}

	body  = font{size: 9.2, colour: black}
	small = font{size: 7.6, colour: muted}
)

type sheet struct {
	*fpdf.Fpdf
	faces    typefaces
	advances map[letter]float64
}

// A box is something measured, to be drawn with its top left corner at x, y.
type box struct {
	height float64
	draw   func(x, y float64)
}

// A strip is a box of the page's width. Pages break only between strips.
type strip struct {
	box
	// space goes above it, except at the top of a page.
	space float64
	// keep holds it on the page of the next strip, if a page can hold them.
	keep bool
	// header goes above it when it opens a page.
	header *box
	// bookmark names it in the outline.
	bookmark string
}

// Write renders d. The same document gives the same bytes. fonts are TrueType files for the
// characters that the built-in ones lack. It returns the first character that none has, or 0.
func Write(w io.Writer, d *doc.Document, fonts [][]byte) (lacking rune, err error) {
	s := &sheet{Fpdf: fpdf.New("P", "pt", "A4", ""), advances: map[letter]float64{}}
	if err := s.faces.load(fonts); err != nil {
		return 0, err
	}
	s.SetCatalogSort(true)
	s.SetCreationDate(d.Date.UTC())
	s.SetModificationDate(d.Date.UTC())
	s.SetTitle(d.Title.Bare(), true)
	s.SetCreator("ratelog", false)
	s.SetLang("en")
	s.SetAutoPageBreak(false, 0)

	strips := []strip{
		{box: s.text(d.Title, font{20, black, true}, width)},
		{box: s.text(d.Subtitle, font{size: 9.2, colour: muted}, width)},
	}
	for _, b := range d.Flat() {
		strips = append(strips, s.strips(b)...)
	}
	if s.faces.lacking != 0 {
		strips = append(strips, s.strips(doc.Note("Characters that this file's fonts lack are given by their Unicode numbers. "+
			"To print them, name a TrueType font that has them under `fonts` in the config."))...)
	}
	pages := paginate(strips)
	for n, page := range pages {
		s.AddPage()
		for _, p := range page {
			p.draw(margin, p.y)
			if p.bookmark != "" {
				s.Bookmark(p.bookmark, 0, p.y)
			}
		}
		s.rule(margin, bottom+14, width, faint, 0.6)
		s.text(d.Footer, small, width-70).draw(margin, bottom+19)
		s.flush(doc.Plain(fmt.Sprintf("Page %d of %d", n+1, len(pages))), small, width, true).draw(margin, bottom+19)
	}
	return s.faces.lacking, s.Output(w)
}

type placed struct {
	strip
	y float64
}

func paginate(strips []strip) [][]placed {
	pages, y := [][]placed{nil}, margin
	put := func(s strip) {
		pages[len(pages)-1] = append(pages[len(pages)-1], placed{s, y})
		y += s.height
	}
	for i, s := range strips {
		need := s.height
		if i == 0 || !strips[i-1].keep {
			need = kept(strips[i:])
		}
		if y > margin && y+s.space+need > bottom {
			pages, y = append(pages, nil), margin
			if s.header != nil {
				put(strip{box: *s.header})
			}
		} else if y > margin {
			y += s.space
		}
		put(s)
	}
	return pages
}

// kept returns the height of the first strips that belong on one page. If no
// page could hold them, a fair start will do.
func kept(strips []strip) float64 {
	height := -strips[0].space
	for _, s := range strips {
		height += s.space + s.height
		if height > bottom-margin {
			return max(120, strips[0].height)
		}
		if !s.keep {
			break
		}
	}
	return height
}

func (s *sheet) rule(x, y, length float64, c rgb, weight float64) {
	s.SetDrawColor(c.parts())
	s.SetLineWidth(weight)
	s.Line(x, y, x+length, y)
}

func (s *sheet) fill(x, y, w, h float64, c rgb) {
	s.SetFillColor(c.parts())
	s.Rect(x, y, w, h, "F")
}

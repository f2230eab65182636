package pdf

import (
	"slices"

	"codeberg.org/go-pdf/fpdf"

	"github.com/ratelog/ratelog/report/internal/doc"
)

// figures sets two to a row.
func (s *sheet) figures(figures doc.Figures) []strip {
	const gap = 22
	var strips []strip
	for pair := range slices.Chunk(figures, 2) {
		row := s.figure(pair[0], width)
		if len(pair) == 2 {
			half := (width - gap) / 2
			row = beside(s.figure(pair[0], half), half+gap, s.figure(pair[1], half))
		}
		strips = append(strips, strip{box: row, space: 9})
	}
	return strips
}

func (s *sheet) figure(f *doc.Figure, w float64) box {
	return stack(1, s.text(f.Title, font{8.8, black, true}, w), s.legend(f.Legend, w), s.plot(f, w), s.text(f.Caption, small, w))
}

func (s *sheet) legend(keys []doc.Key, w float64) box {
	const sample = 17
	var rows []box
	used := w
	for _, k := range keys {
		need := sample + s.measure(small).Line(k.Text.Spans())
		if used+need > w {
			rows, used = append(rows, stack(0)), 0
		}
		mark := box{0, func(x, y float64) {
			points := []fpdf.PointType{{X: x, Y: y + 5}, {X: x + 13, Y: y + 5}}
			switch k.Stroke {
			case doc.Fill:
				points = []fpdf.PointType{{X: x + 4, Y: y + 2}, {X: x + 13, Y: y + 2}, {X: x + 13, Y: y + 8}, {X: x + 4, Y: y + 8}}
			case doc.Dots, doc.Pins:
				points = []fpdf.PointType{{X: x + 9, Y: y + 5}}
			default:
			}
			s.shape(k.Pen, points)
		}}
		rows[len(rows)-1] = beside(rows[len(rows)-1], used, beside(mark, sample, s.text(k.Text, small, w-sample)))
		used += need + 9
	}
	return stack(0, rows...)
}

func (s *sheet) plot(f *doc.Figure, outer float64) box {
	var left, right, above, below float64
	if len(f.Left) > 0 {
		left, right, above, below = 28, 12, 7, 14
	}
	w, h := outer-left-right, f.Height*9.6
	lettering := func(x, y float64, t doc.Text, f font, anchor float64) {
		s.set(x-anchor*s.measure(f).Line(t.Spans()), y, f, t.Spans())
	}
	return box{above + h + below, func(x, y float64) {
		at := func(p doc.Point) fpdf.PointType { return fpdf.PointType{X: x + left + p.X*w, Y: y + above + (1-p.Y)*h} }
		for _, t := range f.Left {
			p := at(doc.Point{Y: t.At})
			if f.Grid {
				s.rule(p.X, p.Y, w, faint, 0.5)
			}
			lettering(p.X-4, p.Y+2.6, t.Text, small, 1)
		}
		for _, t := range f.Bottom {
			if p := at(doc.Point{X: t.At}); !t.Spare || outer > width/2 {
				s.fill(p.X-0.25, p.Y, 0.5, 3, faint)
				lettering(p.X, p.Y+10.5, t.Text, small, 0.5)
			}
		}
		for _, shape := range f.Shapes {
			points := make([]fpdf.PointType, len(shape.Points))
			for i, p := range shape.Points {
				points[i] = at(p)
			}
			s.shape(shape.Pen, points)
		}
		for _, l := range f.Labels {
			p, anchor := at(l.At), 0.0
			if l.End {
				anchor = 1
			}
			lettering(p.X, p.Y-3.5, l.Text, font{size: small.size, colour: black}, anchor)
		}
	}}
}

func (s *sheet) shape(pen doc.Pen, points []fpdf.PointType) {
	s.SetDrawColor(inks[pen.Ink].parts())
	s.SetFillColor(inks[pen.Ink].parts())
	if pen.Fade > 0 {
		s.SetAlpha(1-pen.Fade, "Normal")
		defer s.SetAlpha(1, "Normal")
	}
	switch pen.Stroke {
	case doc.Fill:
		s.Polygon(points, "F")
	case doc.Dots:
		for _, p := range points {
			s.Circle(p.X, p.Y, 1.8, "F")
		}
	case doc.Pins:
		for _, p := range points {
			s.Polygon([]fpdf.PointType{{X: p.X, Y: p.Y - 2.4}, {X: p.X + 2.4, Y: p.Y + 1.8}, {X: p.X - 2.4, Y: p.Y + 1.8}}, "F")
		}
	default:
		s.SetLineWidth(1.1)
		s.SetLineJoinStyle("round")
		s.SetDashPattern(map[doc.Stroke][]float64{doc.Dashed: {4, 2.5}, doc.Dotted: {1.2, 1.8}}[pen.Stroke], 0)
		s.MoveTo(points[0].X, points[0].Y)
		for _, p := range points[1:] {
			s.LineTo(p.X, p.Y)
		}
		s.DrawPath("D")
		s.SetDashPattern(nil, 0)
	}
}

const sparkWidth = 110

func (s *sheet) spark(spark *doc.Spark) box {
	const tall = 10.5
	return box{body.leading(), func(x, y float64) {
		step, base := sparkWidth/float64(len(spark.Heights)), y+11
		for i, h := range spark.Heights {
			ink := doc.Main
			if spark.Line > 0 && h > spark.Line {
				ink = doc.Alarm
			}
			s.fill(x+float64(i)*step, base, step*0.8, -max(tall*h, 0.5), inks[ink])
		}
		if spark.Line > 0 {
			s.rule(x, base-tall*spark.Line, sparkWidth, black, 0.5)
		}
	}}
}

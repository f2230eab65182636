package chart

import (
	"slices"

	"github.com/ratelog/ratelog/report/internal/doc"
)

// Heat shades a grid by value. A negative value is a cell with no data.
type Heat struct {
	Title, Caption doc.Text
	Rows, Columns  []doc.Text
	Values         [][]int64
	Format         func(float64) doc.Text
}

// Draw returns nil if no cell is above zero.
func (h Heat) Draw() *doc.Figure {
	top := float64(slices.Max(append(slices.Concat(h.Values...), 0)))
	if top == 0 {
		return nil
	}
	shade := func(v float64) doc.Pen { return doc.Pen{Stroke: doc.Fill, Fade: 0.94 * (1 - v/top)} }
	f := &doc.Figure{Title: h.Title, Caption: h.Caption, Height: 1.25 * float64(len(h.Rows))}
	for _, v := range []float64{0, top} {
		f.Legend = append(f.Legend, doc.Key{Pen: shade(v), Text: h.Format(v)})
	}
	width, height := 1/float64(len(h.Columns)), 1/float64(len(h.Rows))
	for c := 0; c < len(h.Columns); c += max(len(h.Columns)/4, 1) {
		f.Bottom = append(f.Bottom, doc.Tick{At: float64(c) * width, Text: h.Columns[c]})
	}
	for r, row := range h.Values[:min(len(h.Values), len(h.Rows))] {
		y := 1 - float64(r+1)*height
		f.Left = append(f.Left, doc.Tick{At: y + height/2, Text: h.Rows[r]})
		for c, v := range row[:min(len(row), len(h.Columns))] {
			if v < 0 {
				continue
			}
			box := Box(float64(c)*width, y+0.08*height, (float64(c)+0.92)*width, y+height)
			f.Shapes = append(f.Shapes, doc.Shape{Pen: shade(float64(v)), Points: box})
			f.Tips = append(f.Tips, doc.Tip{Min: box[0], Max: box[2], Text: h.Rows[r] + " " + h.Columns[c] + ": " + h.Format(float64(v))})
		}
	}
	return f
}

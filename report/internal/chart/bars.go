package chart

import "github.com/ratelog/ratelog/report/internal/doc"

// Bars compares a few values, a labelled bar each.
type Bars struct {
	Title, Caption doc.Text
	Bars           []Bar
	Legend         []doc.Key
	// Mark, if named, crosses every bar at MarkAt.
	Mark   doc.Text
	MarkAt float64
}

// A Bar is a value, its name and how it reads.
type Bar struct {
	Name, Text doc.Text
	// Lesser is drawn paler, on the end of Value.
	Value, Lesser float64
	Ink           doc.Ink
}

// Pale is the pen of a bar's lesser part.
var Pale = doc.Pen{Stroke: doc.Fill, Fade: 0.45}

// Draw returns nil if there is nothing to compare.
func (b Bars) Draw() *doc.Figure {
	top := b.MarkAt
	for _, bar := range b.Bars {
		top = max(top, bar.Value+bar.Lesser)
	}
	if len(b.Bars) == 0 || top <= 0 {
		return nil
	}
	f := &doc.Figure{Title: b.Title, Caption: b.Caption, Legend: b.Legend, Height: 2.5 * float64(len(b.Bars))}
	mark := doc.Pen{Ink: doc.Dark}
	row := 1 / float64(len(b.Bars))
	for i, bar := range b.Bars {
		base := 1 - float64(i+1)*row
		low, high := base+0.18*row, base+0.46*row
		f.Shapes = append(f.Shapes,
			doc.Shape{Ink: doc.Faint, Stroke: doc.Fill, Points: Box(0, low, 1, high)},
			doc.Shape{Pen: Pale, Points: Box(0, low, (bar.Value+bar.Lesser)/top, high)},
			doc.Shape{Ink: bar.Ink, Stroke: doc.Fill, Points: Box(0, low, bar.Value/top, high)})
		if b.Mark != "" {
			x := b.MarkAt / top
			f.Shapes = append(f.Shapes, doc.Shape{Pen: mark, Points: []doc.Point{{X: x, Y: low - 0.08*row}, {X: x, Y: high + 0.04*row}}})
		}
		f.Labels = append(f.Labels,
			doc.Label{At: doc.Point{Y: high}, Text: bar.Name},
			doc.Label{At: doc.Point{X: 1, Y: high}, Text: bar.Text, End: true})
		f.Tips = append(f.Tips, doc.Tip{Min: doc.Point{Y: base}, Max: doc.Point{X: 1, Y: base + row}, Text: bar.Name + ": " + bar.Text})
	}
	if b.Mark != "" {
		f.Legend = append(f.Legend, doc.Key{Pen: mark, Text: b.Mark})
	}
	return f
}

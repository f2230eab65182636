// Package chart draws data as figures, once for every format.
package chart

import (
	"math"
	"slices"

	"github.com/ratelog/ratelog/report/internal/doc"
)

// A Plot is series on two axes. The vertical one starts at zero.
type Plot struct {
	Title, Caption doc.Text
	Height         float64
	// From and To are the ends of the horizontal axis, and Ticks lie between them.
	From, To float64
	Ticks    []doc.Tick
	// Format writes a value of the vertical axis.
	Format func(float64) doc.Text
	// Whole keeps the vertical ticks to whole numbers.
	Whole  bool
	Series []Series
	// Uprights are lines from the bottom to the top.
	Uprights []Upright
	// Tips are in order of X. Each covers the columns nearer to it than to the next.
	Tips []Tip
}

// A Series is points in the data's units. It is in the legend if it has a name.
type Series struct {
	Name doc.Text
	doc.Pen
	Points []doc.Point
}

// An Upright marks a place on the horizontal axis.
type Upright struct {
	Name doc.Text
	doc.Pen
	X float64
}

// A Tip gives the values at X.
type Tip struct {
	X    float64
	Text doc.Text
}

// Draw returns nil if the plot would be blank.
func (p Plot) Draw() *doc.Figure {
	top := 0.0
	for _, s := range p.Series {
		for _, point := range s.Points {
			top = max(top, point.Y)
		}
	}
	if top <= 0 || p.To <= p.From {
		return nil
	}
	step := Step(top, 4, p.Whole)
	top = max(math.Ceil(top/step)*step, top*1.04)
	x := func(v float64) float64 { return min(max((v-p.From)/(p.To-p.From), 0), 1) }

	f := &doc.Figure{Title: p.Title, Caption: p.Caption, Height: p.Height, Grid: true}
	for i := 0.0; i*step <= top; i++ {
		f.Left = append(f.Left, doc.Tick{At: i * step / top, Text: p.Format(i * step)})
	}
	for i, t := range p.Ticks {
		f.Bottom = append(f.Bottom, doc.Tick{At: x(t.At), Text: t.Text, Spare: len(p.Ticks) > 4 && i%2 == 1})
	}
	add := func(name doc.Text, pen doc.Pen, points []doc.Point) {
		f.Shapes = append(f.Shapes, doc.Shape{Pen: pen, Points: points})
		if key := (doc.Key{Pen: pen, Text: name}); name != "" && !slices.Contains(f.Legend, key) {
			f.Legend = append(f.Legend, key)
		}
	}
	for _, s := range p.Series {
		var points []doc.Point
		for _, point := range s.Points {
			points = append(points, doc.Point{X: x(point.X), Y: max(point.Y, 0) / top})
		}
		if len(points) > 0 {
			add(s.Name, s.Pen, points)
		}
	}
	for _, u := range p.Uprights {
		add(u.Name, u.Pen, []doc.Point{{X: x(u.X)}, {X: x(u.X), Y: 1}})
	}
	for i, t := range p.Tips {
		tip := doc.Tip{Max: doc.Point{X: 1, Y: 1}, Text: t.Text}
		if i > 0 {
			tip.Min.X = x((p.Tips[i-1].X + t.X) / 2)
		}
		if i+1 < len(p.Tips) {
			tip.Max.X = x((t.X + p.Tips[i+1].X) / 2)
		}
		f.Tips = append(f.Tips, tip)
	}
	return f
}

// Step returns the smallest round step that covers span in n or fewer.
func Step(span float64, n int, whole bool) float64 {
	least := span / float64(n)
	if whole {
		least = max(least, 1)
	}
	unit := math.Pow(10, math.Floor(math.Log10(least)))
	for _, m := range []float64{1, 2, 5} {
		if m*unit >= least {
			return m * unit
		}
	}
	return 10 * unit
}

// Ticks returns a few round whole numbers between from and to.
func Ticks(from, to float64, format func(float64) doc.Text) []doc.Tick {
	if to <= from {
		return nil
	}
	var ticks []doc.Tick
	step := Step(to-from, 6, true)
	for i := math.Ceil(from / step); i*step <= to; i++ {
		ticks = append(ticks, doc.Tick{At: i * step, Text: format(i * step)})
	}
	return ticks
}

// Peaks thins values to at most n, and returns how many each stands for. Each is
// the largest of those, so that no peak is lost.
func Peaks(values []int64, n int) (peaks []int64, each int) {
	each = max((len(values)+n-1)/n, 1)
	for group := range slices.Chunk(values, each) {
		peaks = append(peaks, slices.Max(group))
	}
	return peaks, each
}

// Spark draws values and, if it has a name, a line at 1.
func Spark(values []float64, line doc.Text) *doc.Spark {
	top := slices.Max(values)
	if top <= 0 {
		return nil
	}
	spark := &doc.Spark{Name: line}
	if line != "" {
		top = max(top, 1)
		spark.Line = 1 / top
	}
	for _, v := range values {
		spark.Heights = append(spark.Heights, max(v, 0)/top)
	}
	return spark
}

// Box returns the corners of a rectangle.
func Box(left, bottom, right, top float64) []doc.Point {
	return []doc.Point{{X: left, Y: bottom}, {X: left, Y: top}, {X: right, Y: top}, {X: right, Y: bottom}}
}

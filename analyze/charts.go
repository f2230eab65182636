package analyze

import (
	. "github.com/ratelog/ratelog/analyze/findings"
	"github.com/ratelog/ratelog/instrument/record"
)

// mostPoints is the most points of a series over time.
const mostPoints = 400

// chartStep returns a round number of minutes that keeps a chart within mostPoints.
func chartStep(minutes int64) int64 {
	for _, step := range []int64{1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720} {
		if minutes/step < mostPoints {
			return step
		}
	}
	return (minutes/1440/mostPoints + 1) * 1440
}

// charts thins the minutes for drawing. hours is the budget to show by weekday and hour.
func (p *pool) charts(hours record.Budget) *Charts {
	list := p.minutes.list
	if len(list) == 0 {
		return nil
	}
	step := chartStep(list[len(list)-1].index - list[0].index + 1)
	first := floorDiv(list[0].index, step) * step
	points := (list[len(list)-1].index-first)/step + 1
	c := &Charts{Start: p.time(first * minuteNS), StepSeconds: step * 60, Demand: map[record.Budget][]int64{}, Refused: make([]int64, points)}
	for i := range list {
		c.Refused[(list[i].index-first)/step] += int64(list[i].refused)
	}
	for _, b := range p.metered() {
		if !p.measurable(b) || b == record.Concurrency || daily(b) && !p.limits[b].any() && p.causes.of(b) == 0 {
			continue
		}
		demand := make([]int64, points)
		for _, minutes := range p.minutes.days(p.dayZone(b)) {
			value := 0.0
			for i := range minutes {
				if !daily(b) {
					value = 0
				}
				value += minutes[i].demand[measureOf(b)]
				at := (minutes[i].index - first) / step
				demand[at] = max(demand[at], round(value))
			}
		}
		c.Demand[b] = demand
	}
	if length := p.analysis.last - p.analysis.first; length >= 2*day {
		c.Hours, c.HoursBudget = p.byHour(hours), hours
	}
	return c
}

// byHour averages each hour's busiest minute, by weekday from Monday and hour.
func (p *pool) byHour(b record.Budget) [][]int64 {
	var cells [7][24]moments
	for at := midnight(max(p.first, p.analysis.last-mostDays*day), 0, p.Zone); at <= p.analysis.last; at += hour {
		if t := p.time(at); at+hour > p.first {
			cells[(t.Weekday()+6)%7][t.Hour()].add(busiest(p.minutes.between(at, at+hour), b))
		}
	}
	grid := make([][]int64, 7)
	for d := range grid {
		for _, cell := range cells[d] {
			mean := int64(-1)
			if cell.n > 0 {
				mean = round(cell.mean())
			}
			grid[d] = append(grid[d], mean)
		}
	}
	return grid
}

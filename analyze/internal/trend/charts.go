package trend

import (
	"github.com/ratelog/ratelog/analyze/findings"
	"github.com/ratelog/ratelog/analyze/internal/calls"
	"github.com/ratelog/ratelog/analyze/internal/metering"
	"github.com/ratelog/ratelog/analyze/internal/stats"
	"github.com/ratelog/ratelog/analyze/internal/timeline"
	"github.com/ratelog/ratelog/instrument/record"
)

// mostPoints is the most points of a series over time.
const mostPoints = 400

// chartStep returns a round number of minutes that keeps a chart within mostPoints.
func chartStep(minutes int64) int64 {
	const day = 1440
	for _, step := range []int64{1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720} {
		if minutes/step < mostPoints {
			return step
		}
	}
	return (minutes/day/mostPoints + 1) * day
}

// Charts thins the minutes for drawing. It is nil if there are none.
func (t *Trend) Charts(logged *calls.Calls, model *metering.Model, period timeline.Period) *findings.Charts {
	list := logged.Minutes
	if len(list) == 0 {
		return nil
	}
	step := chartStep(list[len(list)-1].Index - list[0].Index + 1)
	first := timeline.Index(list[0].Index, step) * step
	pointOf := func(m *calls.Minute) int64 { return (m.Index - first) / step }
	points := pointOf(&list[len(list)-1]) + 1
	c := &findings.Charts{Start: period.Time(first * timeline.Minute), StepSeconds: step * 60, Demand: map[record.Budget][]int64{}, Refused: make([]int64, points)}
	for i := range list {
		c.Refused[pointOf(&list[i])] += int64(list[i].Refused)
	}
	for _, b := range model.Metered {
		daily := timeline.Daily(b)
		outOfSight := daily && !model.Limits[b].Shown() && logged.Causes.Of(b) == 0
		if outOfSight || b == record.Concurrency || !logged.Measurable(b) {
			continue
		}
		demand := make([]int64, points)
		for _, day := range list.Days(logged.DayZone(b, period.Zone)) {
			value := 0.0
			for i := range day {
				if !daily { // a daily budget's demand builds up through the day
					value = 0
				}
				value += day[i].Demand[calls.MeasureOf(b)]
				demand[pointOf(&day[i])] = max(demand[pointOf(&day[i])], stats.Round(value))
			}
		}
		c.Demand[b] = demand
	}
	if period.Last-period.First >= 2*timeline.Day {
		c.Hours, c.HoursBudget = byHour(logged, t.Budget, period), t.Budget
	}
	return c
}

// byHour averages each hour's busiest minute, by weekday from Monday and hour. It has -1 for an hour that never came.
func byHour(logged *calls.Calls, b record.Budget, period timeline.Period) [][]int64 {
	var cells [7][24]stats.Moments
	for at := timeline.Midnight(max(logged.First, period.Last-MostDays*timeline.Day), 0, period.Zone); at <= period.Last; at += timeline.Hour {
		if t := period.Time(at); at+timeline.Hour > logged.First {
			cells[(t.Weekday()+6)%7][t.Hour()].Add(logged.Minutes.Between(at, at+timeline.Hour).Busiest(b))
		}
	}
	grid := make([][]int64, len(cells))
	for day := range grid {
		for _, cell := range cells[day] {
			mean := int64(-1)
			if cell.N > 0 {
				mean = stats.Round(cell.Mean())
			}
			grid[day] = append(grid[day], mean)
		}
	}
	return grid
}

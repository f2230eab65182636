package chart_test

import (
	"slices"
	"testing"

	"github.com/ratelog/ratelog/report/internal/chart"
)

func TestThinningKeepsPeaks(t *testing.T) {
	peaks, each := chart.Peaks([]int64{1, 9, 1, 2, 2, 2, 7}, 3)
	if !slices.Equal(peaks, []int64{9, 2, 7}) || each != 3 {
		t.Errorf("got %v, of %d each", peaks, each)
	}
}

func TestSparkShowsWhatIsOverItsLine(t *testing.T) {
	drawn, key := chart.Spark([]float64{0, 0.5, 1, 1.01, 2}, "limit").Blocks()
	if drawn != "▁▂▄▅█" || key != " (limit ▄)" {
		t.Errorf("got %s%s", drawn, key)
	}
}

func TestABlankPlotIsNotDrawn(t *testing.T) {
	if f := (chart.Plot{To: 1, Series: []chart.Series{{Name: "nothing"}}}).Draw(); f != nil {
		t.Errorf("got %+v", f)
	}
}

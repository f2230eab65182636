package prose

import "testing"

func TestNumbersAreWrittenForReading(t *testing.T) {
	for _, c := range [][2]string{
		{Count(999), "999"}, {Count(-1000), "-1,000"}, {Count(-100_000), "-100,000"}, {Count(12_345_678), "12,345,678"},
		{Counted(1, "stretch", "stretches"), "1 stretch"}, {Counted(2000, "stretch", "stretches"), "2,000 stretches"},
		{Decimal(2.50, 2), "2.5"}, {Decimal(1234.5, 2), "1,235"},
		{Percent(0), "0%"}, {Percent(0.00001), "<0.01%"}, {Percent(0.034), "3.4%"}, {Percent(0.456), "46%"}, {Percent(0.9999), ">99.9%"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %s, want %s", c[0], c[1])
		}
	}
}

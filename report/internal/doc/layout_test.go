package doc_test

import (
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/ratelog/ratelog/report/internal/doc"
)

var letters = doc.Measure(func(s doc.Span) float64 { return float64(utf8.RuneCountInString(s.Text)) })

func TestWrapKeepsTiesAndCodeWhole(t *testing.T) {
	for text, want := range map[doc.Text][]string{
		"ask for 30~TPM":        {"ask for", "30 TPM"},
		"use `proxy --pace` it": {"use", "proxy --pace", "it"},
		"a 0123456789abcdef b":  {"a", "0123456789ab", "cdef b"},
		"":                      {""},
	} {
		var got []string
		for _, line := range letters.Wrap(text, 12) {
			joined := ""
			for _, s := range line {
				joined += s.Text
			}
			got = append(got, joined)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%q wraps to %q, want %q", text, got, want)
		}
	}
}

func TestColumnsNarrowProseAndNeverNumbers(t *testing.T) {
	table := doc.Table{Columns: []doc.Column{{Title: "Pool"}, {Title: "Calls made", Number: true}}}
	table.Row("a pool of twenty ...", "1,000,000")
	for total, want := range map[float64][]float64{30: {20, 10}, 29: {20, 9}, 15: {6, 9}} {
		if got := letters.Columns(table, total); !slices.Equal(got, want) {
			t.Errorf("in %v: %v, want %v", total, got, want)
		}
	}
}

func TestPlainHasNoMarkup(t *testing.T) {
	const name = "*a* `b` {c} ~ \\"
	if got := doc.Plain(name).Spans(); !slices.Equal(got, []doc.Span{{Text: name}}) {
		t.Errorf("got %+v", got)
	}
}

package pdf

import (
	"slices"
	"testing"

	"github.com/ratelog/ratelog/report/internal/doc"
)

func TestATableSplitsOnlyIfNoPageHoldsIt(t *testing.T) {
	header := box{height: 20}
	for rows, want := range map[int][]int{5: {6}, 20: {1, 20}, 40: {12, 30}} {
		// The page holds 740 points: a block of 500, then rows of 20.
		strips := []strip{{height: 500}}
		for i := range rows {
			strips = append(strips, strip{box: header, keep: i+1 < rows})
			if i > 0 {
				strips[i+1].header = &header
			}
		}
		var got []int
		for _, page := range paginate(strips) {
			got = append(got, len(page))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%d rows: pages of %v strips, want %v", rows, got, want)
		}
	}
}

func TestNoCharacterVanishes(t *testing.T) {
	var faces typefaces
	if err := faces.load(nil); err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, r := range faces.runs(doc.Span{Text: "Ж日🙂აb אב"}) {
		got = append(got, r.face.name+":"+string(r.text))
	}
	if want := []string{"regular:Ж[U+65E5][U+1F642]", "fallback0:ა", "regular:b בא"}; !slices.Equal(got, want) || faces.lacking != '日' {
		t.Errorf("got %q, want %q", got, want)
	}
}

package spool

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestBlocksComeBackFromMemoryAndDisk(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	s := New(10)
	texts := []string{"in memory", "on the disk", "", "and there again"}
	var blocks []Block
	for _, text := range texts {
		blocks = append(blocks, s.Put([]byte(text)))
	}
	var scratch []byte
	for i, b := range blocks {
		if got := s.Get(b.Slice(b.Len()/2, b.Len()), &scratch); s.Err() != nil || string(got) != texts[i][b.Len()/2:] {
			t.Errorf("the second half of %q = %q, %v", texts[i], got, s.Err())
		}
	}
	if s.size != int64(len(texts[1])+len(texts[3])) {
		t.Errorf("%d bytes on disk, want those past the budget", s.size)
	}
	if err := s.Close(); err != nil {
		t.Fatal(err)
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestArrayKeepsChangesWhereverItsPagesAre(t *testing.T) {
	type record struct{ a, b, _ int64 }
	const n = 100_000 // eighteen pages and a part
	for _, budget := range []int64{0, 3 * pageBytes, 1 << 30} {
		s := New(budget)
		defer s.Close()
		for round := range 2 { // the second uses the pages of the first
			a := NewArray[record](s)
			for i := range int64(n) {
				a.Append(record{a: i})
				a.At(int(i/2)).b++
			}
			i := int64(0)
			for page := range a.Finish().Range(0, n) {
				for _, got := range page {
					if want := (record{a: i, b: 2 * min(max(n/2-i, 0), 1)}); got != want {
						t.Fatalf("budget %d, round %d: got %v, want %v", budget, round, got, want)
					}
					i++
				}
			}
			if a.Release(); i != n || s.Err() != nil || s.size > 18*pageBytes {
				t.Errorf("budget %d, round %d: got %d records and %d bytes on disk, %v", budget, round, i, s.size, s.Err())
			}
		}
	}
}

func TestFailureToStoreIsKept(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	t.Setenv("TMP", os.Getenv("TMPDIR"))
	s := New(0)
	if got := s.Get(s.Put([]byte("lost")), new([]byte)); got != nil || !strings.Contains(fmt.Sprint(s.Err()), "TMPDIR") {
		t.Errorf("got %q, %v", got, s.Err())
	}
}

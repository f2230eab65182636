package spool

import (
	"os"
	"testing"
)

func TestBlocksComeBackFromMemoryAndDisk(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	s := New(10)
	texts := []string{"in memory", "on the disk", "", "and there again"}
	var blocks []Block
	for _, text := range texts {
		b, err := s.Put([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		blocks = append(blocks, b)
	}
	var scratch []byte
	for i, b := range blocks {
		if got, err := s.Get(b.Slice(b.Len()/2, b.Len()), &scratch); err != nil || string(got) != texts[i][b.Len()/2:] {
			t.Errorf("the second half of %q = %q, %v", texts[i], got, err)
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

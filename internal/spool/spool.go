// Package spool keeps blocks of bytes in memory up to a budget, and in a
// temporary file beyond it.
package spool

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
)

// A Spool stores blocks. It is safe for concurrent use.
type Spool struct {
	mu   sync.Mutex
	free int64 // bytes of the memory budget not yet used
	// spare holds the memory of released blocks, for later ones of the same size.
	spare [][]byte
	file  *os.File
	size  int64 // bytes given out in file
	// linked is true where the system would not remove the open file's name.
	linked bool
}

// A Block is a handle on stored bytes.
type Block struct {
	mem          []byte
	offset, size int64
}

// Len returns the block's size in bytes.
func (b Block) Len() int { return int(b.size) }

// Slice returns a handle on bytes from to to of the block.
func (b Block) Slice(from, to int) Block {
	part := Block{offset: b.offset + int64(from), size: int64(to - from)}
	if b.mem != nil {
		part.mem = b.mem[from:to]
	}
	return part
}

// New returns a spool that holds up to budget bytes in memory.
func New(budget int64) *Spool { return &Spool{free: budget} }

// Put stores a copy of data.
func (s *Spool) Put(data []byte) (Block, error) {
	b := Block{size: int64(len(data))}
	file, err := s.reserve(&b)
	switch {
	case err == nil && file == nil:
		b.mem = append(b.mem, data...)
	case err == nil:
		_, err = file.WriteAt(data, b.offset)
	}
	if err != nil {
		return Block{}, fmt.Errorf("the input needs temporary disk space: %w; free some, set TMPDIR to a folder with room, or raise --memory", err)
	}
	return b, nil
}

// reserve finds room for b. It returns no file if the room is in memory.
func (s *Spool) reserve(b *Block) (*os.File, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if n := len(s.spare); n > 0 && int64(len(s.spare[n-1])) == b.size {
		b.mem, s.spare = s.spare[n-1][:0], s.spare[:n-1]
		s.free -= b.size
		return nil, nil
	}
	s.spare = nil
	if b.size <= s.free {
		s.free -= b.size
		return nil, nil
	}
	if s.file == nil {
		file, err := os.CreateTemp("", "ratelog-")
		if err != nil {
			return nil, err
		}
		// A file without a name is gone however the process ends.
		s.file, s.linked = file, os.Remove(file.Name()) != nil
	}
	b.offset = s.size
	s.size += b.size
	return s.file, nil
}

// Get returns the block's bytes, which must not be changed. A block on disk is
// read into *scratch, which grows as needed.
func (s *Spool) Get(b Block, scratch *[]byte) ([]byte, error) {
	if b.mem != nil || b.size == 0 {
		return b.mem, nil
	}
	*scratch = slices.Grow((*scratch)[:0], b.Len())[:b.size]
	if _, err := s.file.ReadAt(*scratch, b.offset); err != nil {
		return nil, fmt.Errorf("reading the temporary file: %w", err)
	}
	return *scratch, nil
}

// Release returns a block's memory to the budget. The block must not be used again.
func (s *Spool) Release(b Block) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.free += int64(len(b.mem)); len(b.mem) > 0 {
		s.spare = append(s.spare, b.mem)
	}
}

// Close removes the temporary file, if there is one.
func (s *Spool) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.file == nil {
		return nil
	}
	err := s.file.Close()
	if s.linked {
		err = errors.Join(err, os.Remove(s.file.Name()))
	}
	return err
}

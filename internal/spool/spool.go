// Package spool keeps blocks of bytes in memory up to a budget, and in a
// temporary file beyond it.
package spool

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
)

// A Spool stores blocks. It is safe for concurrent use. It keeps its first error,
// so that loops over data need not carry one: data that could not be stored or
// read comes back as zeros or as nothing, and the owner checks Err before giving a result.
type Spool struct {
	mu   sync.Mutex
	free int64 // bytes of the memory budget not yet used
	file *os.File
	size int64 // bytes given out in file
	// linked is true where the system would not remove the open file's name.
	linked bool
	// spareMemory and spareDisk are the pages of released arrays.
	spareMemory [][]byte
	spareDisk   []Block
	err         atomic.Pointer[error]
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

// New returns a spool that holds up to budget bytes in memory. It must be closed.
func New(budget int64) *Spool { return &Spool{free: budget} }

// Err returns the first failure to write or to read the temporary file.
func (s *Spool) Err() error {
	if err := s.err.Load(); err != nil {
		return *err
	}
	return nil
}

func (s *Spool) fail(format string, cause error) {
	s.err.CompareAndSwap(nil, new(fmt.Errorf(format, cause)))
}

const needsDisk = "the input needs temporary disk space: %w; free some, set TMPDIR to a folder with room, or raise --memory"

// Put stores a copy of data.
func (s *Spool) Put(data []byte) Block {
	if s.takeMemory(len(data)) {
		return Block{mem: slices.Clone(data), size: int64(len(data))}
	}
	b := s.takeDisk(len(data))
	s.write(b, data)
	return b
}

func (s *Spool) takeMemory(size int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if int64(size) > s.free {
		return false
	}
	s.free -= int64(size)
	return true
}

func (s *Spool) takeDisk(size int) Block {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.file == nil {
		file, err := os.CreateTemp("", "ratelog-")
		if err != nil {
			s.fail(needsDisk, err)
		} else {
			// A file without a name is gone however the process ends.
			s.file, s.linked = file, os.Remove(file.Name()) != nil
		}
	}
	s.size += int64(size)
	return Block{offset: s.size - int64(size), size: int64(size)}
}

func (s *Spool) write(b Block, data []byte) {
	if s.Err() != nil {
		return
	}
	if _, err := s.file.WriteAt(data, b.offset); err != nil {
		s.fail(needsDisk, err)
	}
}

// Get returns the block's bytes, which must not be changed, or nil after a failure.
// A block on disk is read into *scratch, which grows as needed.
func (s *Spool) Get(b Block, scratch *[]byte) []byte {
	if b.mem != nil || b.size == 0 || s.Err() != nil {
		return b.mem
	}
	*scratch = slices.Grow((*scratch)[:0], b.Len())[:b.size]
	if _, err := s.file.ReadAt(*scratch, b.offset); err != nil {
		s.fail("reading the temporary file: %w", err)
		return nil
	}
	return *scratch
}

// Close removes the temporary file, if there is one.
func (s *Spool) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.file == nil {
		return nil
	}
	if s.linked {
		return errors.Join(s.file.Close(), os.Remove(s.file.Name()))
	}
	// The system takes seconds to free gigabytes, and nothing can be lost by not waiting.
	go s.file.Close()
	return nil
}

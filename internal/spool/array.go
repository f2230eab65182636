package spool

import (
	"iter"
	"slices"
	"sync"
	"unsafe"
)

const (
	// pageBytes is the size of every array's pages, so that one array can use another's.
	pageBytes = 128 << 10
	// recentPages is how many full pages stay in memory while an array is written,
	// whatever the budget, since most changes are to recent records.
	recentPages = 4
)

// An Array is a list of records that is kept in a spool, a page at a time. A record
// must hold no pointers. One goroutine writes it; after Finish, any number may read it.
type Array[T any] struct {
	spool *Spool
	pages []Block
	// settled counts the pages that have their lasting place, in the budget or on disk.
	settled int
	// tail is the last page's records so far.
	tail []T
	len  int

	// borrowed is a copy of the record on disk at home, which At gave out last.
	borrowed []byte
	home     Block
}

// NewArray returns an empty array, which is best released once it is not needed.
func NewArray[T any](s *Spool) *Array[T] { return &Array[T]{spool: s} }

func sizeOf[T any]() int { return int(unsafe.Sizeof(*new(T))) }

func records[T any](data []byte) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(data))), len(data)/sizeOf[T]())
}

func (a *Array[T]) pageLen() int { return pageBytes / sizeOf[T]() }

// Len returns the number of records.
func (a *Array[T]) Len() int { return a.len }

// Add adds a record of any value, for the caller to fill in before the next call.
func (a *Array[T]) Add() *T {
	if len(a.tail) == cap(a.tail) {
		a.addPage()
	}
	a.len++
	a.tail = a.tail[:len(a.tail)+1]
	return &a.tail[len(a.tail)-1]
}

// Append adds records.
func (a *Array[T]) Append(values ...T) {
	for len(values) > 0 {
		if len(a.tail) == cap(a.tail) {
			a.addPage()
		}
		n := min(len(values), cap(a.tail)-len(a.tail))
		a.tail, a.len, values = append(a.tail, values[:n]...), a.len+n, values[n:]
	}
}

func (a *Array[T]) addPage() {
	if len(a.pages)-a.settled > recentPages {
		a.spool.settle(&a.pages[a.settled])
		a.settled++
	}
	page := a.spool.page()
	a.pages, a.tail = append(a.pages, Block{mem: page, size: pageBytes}), records[T](page)[:0]
}

// At returns a record to read or change, until the next call.
func (a *Array[T]) At(i int) *T {
	page, size := &a.pages[i/a.pageLen()], sizeOf[T]()
	offset := i % a.pageLen() * size
	if page.mem != nil {
		return &records[T](page.mem[offset:][:size])[0]
	}
	a.giveBack()
	a.home = page.Slice(offset, offset+size)
	if a.spool.Get(a.home, &a.borrowed) == nil {
		a.borrowed = make([]byte, size)
	}
	return &records[T](a.borrowed)[0]
}

func (a *Array[T]) giveBack() {
	if a.home.size > 0 {
		a.spool.write(a.home, a.borrowed)
		a.home = Block{}
	}
}

// Finish ends the writing, and returns the array.
func (a *Array[T]) Finish() *Array[T] {
	a.giveBack()
	return a
}

var scratchPages = sync.Pool{New: func() any { return new([]byte) }}

// Range yields the records from one place up to another, a page's at a time. They must not be changed or kept.
func (a *Array[T]) Range(from, to int) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		scratch := scratchPages.Get().(*[]byte)
		defer scratchPages.Put(scratch)
		for at, pageLen, size := from, a.pageLen(), sizeOf[T](); at < to; {
			first := at % pageLen
			n := min(pageLen-first, to-at)
			some := records[T](a.spool.Get(a.pages[at/pageLen].Slice(first*size, (first+n)*size), scratch))
			at += n
			if some == nil || !yield(some) {
				return
			}
		}
	}
}

// Release leaves the array's pages to later arrays. The array must not be used again.
func (a *Array[T]) Release() {
	s := a.spool
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, page := range a.pages {
		if page.mem == nil {
			s.spareDisk = append(s.spareDisk, page)
			continue
		}
		s.spareMemory = append(s.spareMemory, page.mem)
		if i < a.settled {
			s.free += pageBytes
		}
	}
	*a = Array[T]{}
}

// page returns memory for a page, which is not yet counted against the budget.
func (s *Spool) page() []byte {
	if page, ok := pop(&s.mu, &s.spareMemory); ok {
		return page
	}
	return make([]byte, pageBytes)
}

// settle counts a full page against the budget, or moves it to disk.
func (s *Spool) settle(page *Block) {
	if s.takeMemory(pageBytes) {
		return
	}
	place, ok := pop(&s.mu, &s.spareDisk)
	if !ok {
		place = s.takeDisk(pageBytes)
	}
	s.write(place, page.mem)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.spareMemory, *page = append(s.spareMemory, page.mem), place
}

func pop[T any](mu *sync.Mutex, list *[]T) (last T, ok bool) {
	mu.Lock()
	defer mu.Unlock()
	n := len(*list)
	if n == 0 {
		return last, false
	}
	last = (*list)[n-1]
	*list = slices.Delete(*list, n-1, n)
	return last, true
}

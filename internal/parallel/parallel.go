// Package parallel runs jobs that cannot fail side by side.
package parallel

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// Each runs jobs 0 to n-1, starting them in that order, on every core.
func Each(n int, job func(i int)) {
	var next atomic.Int64
	work := func() {
		for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
			job(i)
		}
	}
	var others sync.WaitGroup
	for range min(n, runtime.GOMAXPROCS(0)) - 1 {
		others.Go(work)
	}
	work()
	others.Wait()
}

// Do runs the jobs, starting them in that order, on every core.
func Do(jobs ...func()) { Each(len(jobs), func(i int) { jobs[i]() }) }

// A Pipe hands slices to a function that runs beside the sender, in the order sent.
type Pipe[T any] struct{ full, empty chan []T }

// NewPipe returns a pipe to consume, which must not keep its argument. The pipe must be closed.
func NewPipe[T any](consume func([]T)) *Pipe[T] {
	const spares = 2
	p := &Pipe[T]{full: make(chan []T, spares), empty: make(chan []T, spares+1)}
	for range spares {
		p.empty <- nil
	}
	go func() {
		defer close(p.empty)
		for some := range p.full {
			consume(some)
			p.empty <- some[:0]
		}
	}()
	return p
}

// Send hands a slice over, and returns an empty one to fill next.
func (p *Pipe[T]) Send(some []T) []T {
	p.full <- some
	return <-p.empty
}

// Close returns once every slice has been consumed.
func (p *Pipe[T]) Close() {
	close(p.full)
	for open := true; open; {
		_, open = <-p.empty
	}
}

package ingest

import (
	"context"
	"io"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
)

// maxWorkers bounds the memory of buffers on a machine with very many cores.
const maxWorkers = 16

// A job is an input that is being read. Any number of workers take parts of it.
type job struct {
	*input
	mu sync.Mutex
	// take returns the next part as work to be done outside the lock, or nil at the end.
	take    func(*worker) (work func() error, err error)
	closers []io.Closer
	// active counts the workers that are at the job.
	active int
}

func closeAll(closers []io.Closer) {
	for _, c := range slices.Backward(closers) {
		_ = c.Close() // all were only read
	}
}

// A queue gives each worker an input of its own while there are any, and then
// lets it help with the others'.
type queue struct {
	mu      sync.Mutex
	waiting []*input
	open    []*job
}

func (q *queue) join() *job {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) > 0 {
		q.open, q.waiting = append(q.open, &job{input: q.waiting[0], active: 1}), q.waiting[1:]
		return q.open[len(q.open)-1]
	}
	if len(q.open) == 0 {
		return nil
	}
	j := slices.MinFunc(q.open, func(a, b *job) int { return a.active - b.active })
	j.active++
	return j
}

// leave is called when a job has no more parts.
func (q *queue) leave(j *job) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.open = slices.DeleteFunc(q.open, func(other *job) bool { return other == j })
	j.active--
	if j.active == 0 {
		closeAll(j.closers)
		j.closers = nil
	}
}

func (r *run) readAll(ctx context.Context, inputs []*input) error {
	q := &queue{waiting: inputs}
	g, inner := errgroup.WithContext(ctx)
	for range min(runtime.GOMAXPROCS(0), maxWorkers) {
		g.Go(func() error {
			w := &worker{run: r, ctx: inner}
			for j := q.join(); j != nil; j = q.join() {
				err := w.serve(j)
				if q.leave(j); err != nil {
					return err
				}
			}
			return w.close()
		})
	}
	// A worker may be blocked on a pipe, which nothing can interrupt.
	done := make(chan error, 1)
	go func() { done <- g.Wait() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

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

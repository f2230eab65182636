package cli

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// A gcPacer paces garbage collection by the size of the data. The data holds
// no pointers, so a large heap is cheap to collect often, which keeps a run's
// memory close to its data; a small heap is best left alone.
type gcPacer struct {
	// off is true where the user has set GOGC.
	off     bool
	percent int
	// heap holds the bytes that are live, and those that a collection has to read.
	heap [2]metrics.Sample
}

const (
	// leastGarbage is about how many bytes may pile up between collections.
	leastGarbage = 48 << 20
	// garbagePerScanned lets more pile up where collections are slow, as among the results of thousands of pools.
	garbagePerScanned = 2
	// The heap may grow by this much between collections, as with GOGC.
	leastPercent, mostPercent = 10, 800
)

func newGCPacer(env Env) *gcPacer {
	return &gcPacer{off: env.Getenv("GOGC") != "", heap: [2]metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}}
}

// along returns a progress callback that also adjusts the pace.
func (p *gcPacer) along(progress func(done, total int64)) func(done, total int64) {
	return func(done, total int64) {
		progress(done, total)
		if p.off {
			return
		}
		metrics.Read(p.heap[:])
		live, garbage := max(p.heap[0].Value.Uint64(), 1), max(garbagePerScanned*p.heap[1].Value.Uint64(), leastGarbage)
		percent := min(max(int(100*garbage/live), leastPercent), mostPercent)
		// Each change stops the world, so a small one is not made.
		differsMuch := 4*percent < 3*p.percent || 3*percent > 4*p.percent
		if differsMuch {
			p.percent = percent
			debug.SetGCPercent(percent)
		}
	}
}

// paceForProxy paces garbage collection until the returned function is called. Open
// streams make up the heap, and it may grow by a quarter of that. With few of them every fiftieth
// request would then meet a collection, so bytes that are never touched make collections rarer.
func paceForProxy(env Env) (stop func()) {
	if env.Getenv("GOGC") != "" || env.Getenv("GOMEMLIMIT") != "" {
		return func() {}
	}
	ballast, percent := make([]byte, 64<<20), debug.SetGCPercent(25)
	return func() {
		runtime.KeepAlive(ballast)
		debug.SetGCPercent(percent)
	}
}

package demand

import (
	"math/rand/v2"

	"github.com/ratelog/ratelog/analyze/findings"
	"github.com/ratelog/ratelog/analyze/internal/calls"
	"github.com/ratelog/ratelog/analyze/internal/timeline"
	"github.com/ratelog/ratelog/internal/remedy"
)

// Under returns the demand with some fixes made to its calls. Outside traffic stays as it is.
func (d Demand) Under(fixes ...findings.Fix) Demand {
	edits := remedy.Edits(fixes)
	if len(edits) == 0 {
		return d
	}
	return d.With(func(spans timeline.Spans) calls.Stream {
		return func(yield func([]calls.Call) bool) {
			var edited []calls.Call
			var r remedy.Request
			for some := range d.Calls(spans) {
				edited = append(edited[:0], some...)
				for i := range edited {
					if c := &edited[i]; !c.Is(calls.Outside) {
						r = remedy.Request{Size: c.Size, Resent: c.Resent, Warm: c.Is(calls.Warm), Service: d.logged.Labels(c.Labels).Service}
						for _, edit := range edits {
							edit(&r)
						}
						apply(c, &r)
					}
				}
				if !yield(edited) {
					return
				}
			}
		}
	})
}

func apply(c *calls.Call, r *remedy.Request) {
	c.Size, c.Resent = r.Size, r.Resent
	if r.Noticed {
		c.Flags |= calls.Changed
	}
	if r.Moved {
		c.Flags |= calls.Changed | calls.LeftOut
	}
}

// Scaled returns so many times the demand, in calls that each stand for one. Each extra
// copy of a call arrives within a minute of it. The same seed gives the same calls.
func (d Demand) Scaled(factor float64, seed uint64) Demand {
	if factor == 1 && !d.logged.Sampled {
		return d
	}
	return d.With(func(spans timeline.Spans) calls.Stream {
		return calls.Streamed(func(add func(*calls.Call) bool) {
			const stream = 2 // of random numbers, apart from the clients' jitter
			random := rand.New(rand.NewPCG(seed, stream))
			var later calls.Held
			var one calls.Call
			for c := range calls.Each(d.Calls(spans)) {
				copies := 1
				one = *c
				if !c.Is(calls.Outside | calls.LeftOut) {
					one.Weight, copies = 1, int(float64(c.Weight)*factor+random.Float64())
				}
				if copies == 0 {
					one.Flags |= calls.LeftOut
				}
				if !later.Release(c.At, add) || !add(&one) {
					return
				}
				one.Flags &^= calls.Changed
				for range copies - 1 {
					one.At = c.At + random.Int64N(timeline.Minute)
					later.Add(&one)
				}
			}
			later.ReleaseAll(add)
		})
	})
}

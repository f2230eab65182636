package world

import (
	"container/heap"
	"math"
	"math/rand/v2"
	"time"

	"github.com/ratelog/ratelog/internal/mockllm/meter"
)

// An Outcome is what happened in one run.
type Outcome struct {
	// Refused calls met a limit at their first try, and Failed ones were never served.
	Calls, Refused, Failed int
	// Waited sums how long the served calls were kept from being sent for the last time.
	Waited time.Duration
	// LongestJob is the longest time for which workers were never all idle.
	LongestJob time.Duration
	Attempts   []Attempt
}

// An Attempt is one request, as its client saw it.
type Attempt struct {
	Turn
	Service, Task, Call, Retries int
	// Began is when its call was first wanted, and Held how long a limiter kept it before At.
	Began, Held, At time.Duration
	Refusal         *meter.Refusal
	Levels          []meter.Level
	// Last is true if no attempt of its call follows.
	Last bool
}

// Run lets the clients do their tasks.
func (w World) Run() *Outcome {
	r := newRun(w)
	r.logs = true
	return r.finish()
}

// What clients do about a refusal.
const (
	refusalLatency           = 50 * time.Millisecond
	firstBackoff, topBackoff = 500 * time.Millisecond, 8 * time.Second
	// longestHint is the longest Retry-After that is obeyed.
	longestHint = time.Minute
	mostLater   = 3
)

var laterSeconds = Spread{240, 0.6}

type run struct {
	World
	Outcome
	pool, limiter *meter.Pool
	random        *rand.Rand
	now           time.Duration
	events        events
	scheduled     int
	crews         []crew
	// held are the calls in the limiter, which next looks at them at wakes.
	held  []*call
	wakes time.Duration
	logs  bool
	// mostRefused ends the run once it is passed.
	mostRefused int
}

// A crew is the workers of one service.
type crew struct {
	busy    int
	since   time.Duration
	waiting []int
}

// A call is one turn of a task, being made.
type call struct {
	Attempt
	turn, later int
	ready       time.Duration
	// paced is the limiter's ticket, if it has one.
	paced *meter.Ticket
}

func newRun(w World) *run {
	r := &run{
		World: w, pool: meter.NewPool(w.Vendor.Rule, w.Limits), random: rand.New(rand.NewPCG(1, 1)),
		crews: make([]crew, len(w.Services)), mostRefused: math.MaxInt,
	}
	for i := range w.Services {
		r.plan(i, 0)
	}
	return r
}

func (r *run) finish() *Outcome {
	for len(r.events) > 0 && r.Refused <= r.mostRefused {
		next := heap.Pop(&r.events).(*event)
		r.now = next.at
		next.do()
	}
	return &r.Outcome
}

// plan has a service's tasks arrive, from the one with that number on.
func (r *run) plan(service, task int) {
	s, crew := &r.Services[service], &r.crews[service]
	if task == len(s.Tasks) {
		return
	}
	r.after(s.Tasks[task].At-r.now, func() {
		r.plan(service, task+1)
		if s.Workers > 0 && crew.busy == s.Workers {
			crew.waiting = append(crew.waiting, task)
			return
		}
		if crew.busy == 0 {
			crew.since = r.now
		}
		crew.busy++
		r.begin(service, task, 0, 0)
	})
}

// begin makes a call of a task's turn, which has been put off so many times before.
func (r *run) begin(service, task, turn, later int) {
	s := &r.Services[service]
	turns := s.Tasks[task].Turns
	c := &call{Turn: turns[turn], Service: service, Task: task, Call: r.Calls, Began: r.now, turn: turn, later: later}
	r.Calls++
	if s.OwnClock && later == 0 && turn+1 < len(turns) {
		r.after(turns[turn+1].Latency+c.Pause, func() { r.begin(service, task, turn+1, 0) })
	}
	r.offer(c)
}

func (r *run) send(c *call) {
	ticket, refusal := r.pool.Admit(r.now, c.Size)
	c.At, c.Held, c.Refusal = r.now, r.now-c.ready, refusal
	c.Last = refusal == nil || refusal.Oversize() || c.Retries >= r.Services[c.Service].Retries
	if r.logs {
		c.Levels = r.pool.Levels()
		r.Attempts = append(r.Attempts, c.Attempt)
	}
	if refusal == nil {
		r.Waited += r.now - c.Began
		r.after(c.Latency, func() {
			r.pool.Settle(r.now, &ticket)
			r.leaveLimiter(c)
			r.goOn(c)
		})
		return
	}
	r.leaveLimiter(c)
	if c.Retries == 0 {
		r.Refused++
	}
	if c.Last {
		r.after(refusalLatency, func() { r.fail(c) })
		return
	}
	r.after(refusalLatency+r.retryWait(c), func() {
		c.Retries++
		r.offer(c)
	})
}

// hint returns a refusal's Retry-After, or 0.
func (v *Vendor) hint(refusal *meter.Refusal) time.Duration {
	if v.HintUnit == 0 {
		return 0
	}
	return (refusal.Wait + v.HintUnit - 1).Truncate(v.HintUnit)
}

func (r *run) retryWait(c *call) time.Duration {
	if hint := r.Vendor.hint(c.Refusal); hint > 0 && hint <= longestHint {
		return hint
	}
	const jitter, mostDoublings = 0.25, 8
	wait := min(firstBackoff<<min(c.Retries, mostDoublings), topBackoff)
	return time.Duration(float64(wait) * (1 - jitter*r.random.Float64())).Truncate(time.Millisecond)
}

func (r *run) fail(c *call) {
	r.Failed++
	switch reaction := r.Services[c.Service].OnFailure; {
	case reaction == GoesOn:
		r.goOn(c)
	case reaction == TriesLater && c.later < mostLater:
		r.after(laterSeconds.seconds(r.random), func() { r.begin(c.Service, c.Task, c.turn, c.later+1) })
	default:
		r.endTask(c)
	}
}

func (r *run) goOn(c *call) {
	switch s := &r.Services[c.Service]; {
	case c.turn+1 == len(s.Tasks[c.Task].Turns):
		r.endTask(c)
	case !s.OwnClock:
		r.after(c.Pause, func() { r.begin(c.Service, c.Task, c.turn+1, 0) })
	}
}

func (r *run) endTask(c *call) {
	if r.Services[c.Service].Workers == 0 {
		return
	}
	crew := &r.crews[c.Service]
	r.LongestJob = max(r.LongestJob, r.now-crew.since)
	r.after(c.Pause, func() {
		if len(crew.waiting) == 0 {
			crew.busy--
			return
		}
		task := crew.waiting[0]
		crew.waiting = crew.waiting[1:]
		r.begin(c.Service, task, 0, 0)
	})
}

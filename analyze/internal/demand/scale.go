package demand

import (
	"cmp"
	"math"
	"math/rand/v2"
	"sort"

	"github.com/ratelog/ratelog/analyze/findings"
	"github.com/ratelog/ratelog/analyze/internal/calls"
	"github.com/ratelog/ratelog/analyze/internal/index"
	"github.com/ratelog/ratelog/analyze/internal/timeline"
	"github.com/ratelog/ratelog/internal/table"
)

// Scaled returns the demand with each service's tasks multiplied by its factor. A task is a session or a single call.
//
// More users do not repeat each other's chance peaks, but do share the real ones. So a service's time is cut
// into blocks in which tasks begin at a steady rate, and each copy of a block is turned round within it.
// A queue has as many more workers. The same seed gives the same calls.
func (d Demand) Scaled(factorOf func(service findings.Name) float64, seed uint64) Demand {
	return d.edited(func(source calls.Source) calls.Source {
		return func(spans timeline.Spans) calls.Stream {
			s := &scaler{logged: d.logged, factorOf: factorOf, seed: seed, byName: map[findings.Name]*scaledService{}}
			s.findBlocks(source(spans))
			return calls.Merged(s.originals(source(spans)), s.copies(source(spans)))
		}
	})
}

type scaler struct {
	logged   *calls.Calls
	factorOf func(service findings.Name) float64
	seed     uint64
	byName   map[findings.Name]*scaledService
	byLabels index.Table[table.LabelsID, *scaledService]
	// longest is the length of the longest block, and so the most by which a copy can come before its original.
	longest int64
}

type scaledService struct {
	factor float64
	// starts are those of the tasks that are in no block yet.
	starts []int64
	blocks []timeline.Span
}

func (s *scaler) serviceOf(c *calls.Call) *scaledService {
	known := s.byLabels.At(c.Labels)
	if *known == nil {
		name := s.logged.Service(c)
		s.byName[name] = cmp.Or(s.byName[name], &scaledService{factor: s.factorOf(name)})
		*known = s.byName[name]
	}
	return *known
}

// A block holds at most so many tasks, beyond which chance no longer matters. It lasts at most so long, so that a day keeps its shape.
const blockTasks, longestBlock = 4096, 3 * timeline.Hour

func (s *scaler) findBlocks(stream calls.Stream) {
	for c := range calls.Each(stream) {
		service := s.serviceOf(c)
		if service.factor <= 1 || c.Is(calls.Follows|calls.LeftOut) {
			continue
		}
		n := len(service.starts)
		isFull := n >= blockTasks || n > 0 && c.At-service.starts[0] > longestBlock
		if isFull && c.At > service.starts[n-1] {
			service.divide(service.starts)
			service.starts = service.starts[:0]
		}
		service.starts = append(service.starts, c.At)
	}
	for _, service := range s.byName {
		service.divide(service.starts)
		for _, block := range service.blocks {
			s.longest = max(s.longest, block.To-block.From, timeline.Second)
		}
	}
}

// divide adds the blocks of some starts. It cuts out the run whose rate differs most surely from the rest, until none does.
func (s *scaledService) divide(starts []int64) {
	if len(starts) == 0 {
		return
	}
	from, to := unlikeliestRun(starts)
	if to == 0 {
		// The block ends one usual gap after its last start, so that evenly spaced tasks stay so when it is turned.
		first, last := starts[0], starts[len(starts)-1]
		s.blocks = append(s.blocks, timeline.Span{From: first, To: last + (last-first)/int64(max(len(starts)-1, 1))})
		return
	}
	s.divide(starts[:from])
	s.divide(starts[from:to])
	s.divide(starts[to:])
}

// unlikeliestRun returns the bounds of the run of starts that a steady rate explains worst, or zeros if chance can explain them all.
// An empty run marks a gap.
func unlikeliestRun(starts []int64) (from, to int) {
	// The log of the odds that a change must have. Chance brings a block of a thousand tasks that far about once in a hundred.
	const sure = 13
	// Bursts within this time fall in one window of any limit, so there is nothing to tell apart.
	const instant = float64(timeline.Second)
	gaps := len(starts) - 1
	length := func(i, j int) float64 { return float64(starts[j] - starts[i]) }
	likelihood := func(n int, length float64) float64 {
		return float64(n) * math.Log(float64(max(n, 1))/max(length, instant))
	}
	whole, best := length(0, gaps), float64(sure)
	if whole <= instant {
		return 0, 0
	}
	steady := likelihood(gaps, whole)
	// Runs are tried in lengths that grow by half, each at steps of a quarter of it.
	for n := 1; n < gaps; n += (n + 1) / 2 {
		for end := n; end < gaps+max(n/4, 1); end += max(n/4, 1) {
			j := min(end, gaps)
			i := j - n
			odds := likelihood(n, length(i, j)) + likelihood(gaps-n, whole-length(i, j)) - steady
			if odds <= best {
				continue
			}
			best, from, to = odds, i, j+1
			if isSparse := length(i, j)*float64(gaps) > whole*float64(n); isSparse {
				from, to = i+1, j // the starts at its edges belong to the busier times beside it
			}
		}
	}
	return from, to
}

// A task is how a session or a single call is scaled.
type task struct {
	// copies counts the original too.
	copies int
	start  int64
	block  timeline.Span
}

// tasks shows visit a copy of each call, with its task. Calls that are not sent have one copy.
func (s *scaler) tasks(stream calls.Stream, visit func(*calls.Call, task) bool) {
	random, open := rand.New(rand.NewPCG(s.seed, 0)), map[table.ID]task{}
	var one calls.Call
	for c := range calls.Each(stream) {
		service, t := s.serviceOf(c), task{copies: 1}
		one = *c
		if !c.Is(calls.LeftOut) && service.factor != 1 {
			t = service.taskOf(c, open, random)
			one.Workers = uint16(min(math.Ceil(float64(c.Workers)*service.factor), math.MaxUint16))
		}
		if !visit(&one, t) {
			return
		}
	}
}

func (s *scaledService) taskOf(c *calls.Call, open map[table.ID]task, random *rand.Rand) task {
	t, begun := open[c.Conversation]
	if !begun || !c.Is(calls.Follows) {
		t = task{copies: int(s.factor + random.Float64()), start: c.At, block: timeline.Span{From: c.At, To: c.At}}
		next := sort.Search(len(s.blocks), func(i int) bool { return s.blocks[i].From > c.At })
		if next > 0 && c.At <= s.blocks[next-1].To {
			t.block = s.blocks[next-1]
		}
	}
	if c.Is(calls.Leads) {
		open[c.Conversation] = t
	} else if c.Is(calls.Follows) {
		delete(open, c.Conversation)
	}
	return t
}

func (s *scaler) originals(stream calls.Stream) calls.Stream {
	return calls.Streamed(func(add func(*calls.Call) bool) {
		s.tasks(stream, func(c *calls.Call, t task) bool {
			if t.copies == 0 {
				c.Flags |= calls.LeftOut
			}
			return add(c)
		})
	})
}

func (s *scaler) copies(stream calls.Stream) calls.Stream {
	return calls.Streamed(func(add func(*calls.Call) bool) {
		var held calls.Held
		var source rand.PCG
		random := rand.New(&source)
		s.tasks(stream, func(c *calls.Call, t task) bool {
			at, conversation := c.At, uint64(c.Conversation)
			c.Flags &^= calls.Changed | calls.OpensJob
			for n := 1; n < t.copies; n++ {
				// A lone task, or a burst at one instant, is spread over a second.
				length := max(t.block.To-t.block.From, timeline.Second)
				source.Seed(s.seed<<16+uint64(n), uint64(t.block.From))
				turn := random.Int64N(length)
				c.At = at - t.start + t.block.From + (t.start-t.block.From+turn)%length
				if conversation != 0 {
					source.Seed(conversation, uint64(n))
					c.Conversation = table.ID(random.Int64() | 1)
				}
				held.Add(c)
			}
			return held.Release(at-s.longest-1, add)
		})
		held.ReleaseAll(add)
	})
}

package clients

import (
	"iter"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/ratelog/ratelog/analyze/findings"
	"github.com/ratelog/ratelog/analyze/internal/calls"
	"github.com/ratelog/ratelog/analyze/internal/index"
	"github.com/ratelog/ratelog/analyze/internal/stats"
	"github.com/ratelog/ratelog/analyze/internal/timeline"
	"github.com/ratelog/ratelog/internal/buffer"
	"github.com/ratelog/ratelog/internal/table"
)

// A task is the calls of one conversation in order, or a single call.
type task []calls.Call

// longestPause is the longest within a task. Someone who is back later comes by their own clock.
const longestPause = timeline.Hour

// A group is one service's tasks, in the order in which they began.
type group struct {
	Service
	tasks  []task
	labels []table.LabelsID
	// busyUntil is when its workers finish their last queue, with room.
	busyUntil int64
	// blurred is set if its times are too coarse to show workers.
	blurred bool
	// These are as an Account's.
	restored                      findings.Restored
	unfollowed, unnamed, sessions int64
	react, queues                 bool
}

// group sorts the part's calls into tasks by service, apart from those of outside traffic.
func (p *part) group() (groups []*group, outside task) {
	type open struct {
		group  *group
		latest int64
		turns  int
		// id tells it from other tasks of its conversation.
		id table.ID
	}
	var found []open
	var byConversation index.Index
	var byLabels index.Table[table.LabelsID, *group]
	byName, taskOf := map[string]*group{}, make([]int32, len(p.calls))
	for i := range p.calls {
		c := &p.calls[i]
		if c.Is(calls.Outside) {
			outside = append(outside, *c)
			continue
		}
		g := byLabels.At(c.Labels)
		if *g == nil {
			name := p.logged.Labels(c.Labels).Service
			if byName[name] == nil {
				byName[name] = &group{Client: findings.Client{Service: findings.Name(name)}}
				groups = append(groups, byName[name])
			}
			*g = byName[name]
			(*g).labels = append((*g).labels, c.Labels)
		}
		number, seen := byConversation.Get(int64(c.Conversation))
		if !seen || found[number].group != *g || c.At-found[number].latest > longestPause {
			number, found = len(found), buffer.Append(found, open{group: *g})
			if c.Conversation != 0 {
				found[number].id = (c.Conversation + table.ID(c.At)<<1) | 1
				byConversation.Put(int64(c.Conversation), number)
			}
		}
		found[number].latest, found[number].turns, taskOf[i] = end(c), found[number].turns+1, int32(number)
		(*g).Calls++
	}

	p.byTask = buffer.Resize(p.byTask, len(p.calls))
	room, tasks := p.byTask, make([]task, len(found))
	for i, t := range found {
		tasks[i], room = room[:0:t.turns], room[t.turns:]
		t.group.tasks = append(t.group.tasks, tasks[i][:t.turns])
	}
	for i := range p.calls {
		if !p.calls[i].Is(calls.Outside) {
			t := &tasks[taskOf[i]]
			*t = append(*t, p.calls[i])
			t.last().Conversation = found[taskOf[i]].id
		}
	}
	return groups, outside
}

func milliseconds(ms int32) int64 { return int64(ms) * timeline.Millisecond }

// wait returns how long the limit kept a call.
func wait(c *calls.Call) int64 { return milliseconds(c.DelayMS) * int64(stats.OneIf(c.Hindered())) }

// end returns when a call's client had its answer, or gave the call up.
func end(c *calls.Call) int64 {
	return c.At + wait(c) + milliseconds(c.DurationMS)*int64(stats.OneIf(!c.Lost()))
}

// endWithRoom is end, had the limit done nothing to the call.
func endWithRoom(c *calls.Call) int64 { return c.At + milliseconds(c.DurationMS) }

func (t task) last() *calls.Call { return &t[len(t)-1] }

func (t task) hindered() bool {
	for i := range t {
		if t[i].Hindered() {
			return true
		}
	}
	return false
}

func (t task) shift(by int64) {
	for i := range t {
		t[i].At += by
	}
}

// random returns numbers that depend on the task alone.
func (t task) random() *rand.Rand {
	return rand.New(rand.NewPCG(uint64(t[0].Conversation), uint64(t[0].At)))
}

// each yields every call of some tasks.
func each(tasks []task) iter.Seq[*calls.Call] {
	return func(yield func(*calls.Call) bool) {
		for _, t := range tasks {
			for i := range t {
				if !yield(&t[i]) {
					return
				}
			}
		}
	}
}

// steps yields each call of some tasks that has another after it, and that other.
func steps(tasks []task) iter.Seq2[*calls.Call, *calls.Call] {
	return func(yield func(c, next *calls.Call) bool) {
		for _, t := range tasks {
			for i := 1; i < len(t); i++ {
				if !yield(&t[i-1], &t[i]) {
					return
				}
			}
		}
	}
}

// sdkRetries is how many the providers' SDKs make.
const sdkRetries = 2

// retriesOf returns after how many retries most of the calls that failed gave up, or -1 if no
// call was refused. Where none gave up, it is as many as the SDKs make, or as any call had.
func retriesOf(tasks []task) int {
	// A client that never gave up in so many refused calls, and went on for longer than the SDKs do, has no bound.
	const manyRefused = 50
	var gaveUpAfter [math.MaxUint8]int
	most, refused := -1, 0
	for c := range each(tasks) {
		if c.Is(calls.Refused) && !c.Is(calls.Oversize) {
			most, refused = max(most, int(c.Attempts)-1), refused+1
			gaveUpAfter[c.Attempts-1] += stats.OneIf(c.Lost())
		}
	}
	switch usual := slices.Max(gaveUpAfter[1:]); {
	case usual > 0:
		return 1 + slices.Index(gaveUpAfter[1:], usual)
	case most > sdkRetries && refused >= manyRefused:
		return Forever
	case most > 0:
		return max(most, sdkRetries)
	}
	return most
}

package calls

import (
	"math/bits"

	"github.com/ratelog/ratelog/analyze/internal/attempts"
	"github.com/ratelog/ratelog/analyze/internal/index"
	"github.com/ratelog/ratelog/internal/table"
)

// A pool's attempts are cut into parts of equal number.
const parts = 256

// endings tells, for each conversation, a part after which it has no attempt. So a
// conversation can be forgotten once it is over, and never sooner, however long it pauses.
//
// It keeps no ids. Each marks two cells with its latest part, and ids that share a
// cell only make an ending seem later, which costs memory and changes no answer.
type endings struct {
	rows  int64
	cells []uint8
	// lastStart is the start of the last attempt in or before each part.
	lastStart [parts]int64
}

func newEndings(pool *attempts.Pool) *endings {
	// So many cells an attempt leave a few conversations in a hundred with a later ending than their own.
	const cellsPerRow, leastCells, mostCells = 4, 64, 1 << 26
	e := &endings{rows: max(pool.MostRows(), 1)}
	if pool.Has(table.Conversation) {
		e.cells = make([]uint8, min(max(1<<(bits.Len64(uint64(cellsPerRow*e.rows))-1), leastCells), mostCells))
	}
	return e
}

// partOf gives a whole batch the part of its first attempt.
func (e *endings) partOf(batch *attempts.Batch) int { return int(batch.Before * parts / e.rows) }

// places returns an id's two cells, which share a cache line.
func (e *endings) places(id int64) (int, int) {
	first := int(id>>8) & (len(e.cells) - 1)
	return first, first ^ int(id>>1)&63
}

func (e *endings) note(batch *attempts.Batch) {
	part := e.partOf(batch)
	for later := part; later < parts; later++ {
		e.lastStart[later] = batch.Column(table.Time)[batch.Len()-1]
	}
	if !batch.Has(table.Conversation) {
		return
	}
	for _, id := range batch.Column(table.Conversation) {
		first, second := e.places(id)
		e.cells[first], e.cells[second] = uint8(part), uint8(part)
	}
}

func (e *endings) of(id table.ID) uint8 {
	first, second := e.places(int64(id))
	return min(e.cells[first], e.cells[second])
}

// slots holds the conversations that are going on, each in a numbered slot from 1.
type slots struct {
	endings       *endings
	conversations []conversation
	byID          index.Index
	free          []int32
	// ending lists the slots by the part in which their conversation ends. The parts before closed have been emptied.
	ending [parts][]int32
	closed int
	opened []int32
}

func newSlots(e *endings) *slots { return &slots{endings: e, conversations: make([]conversation, 1)} }

// assign gives each call the slot of its conversation.
func (s *slots) assign(calls []Call) {
	s.opened = s.opened[:0]
	s.byID.Prepare(len(calls), func(i int) int64 { return int64(calls[i].Conversation) })
	for i := range calls {
		c := &calls[i]
		if c.Conversation == 0 {
			continue
		}
		slot, ok := s.byID.Get(int64(c.Conversation))
		if !ok {
			slot = s.open(c)
		}
		c.Slot = int32(slot)
	}
	// Apart from the loop above, these look-ups wait for memory side by side.
	for _, slot := range s.opened {
		part := s.endings.of(s.conversations[slot].ID)
		s.ending[part] = append(s.ending[part], slot)
	}
}

func (s *slots) open(c *Call) int {
	slot := len(s.conversations)
	if n := len(s.free); n > 0 {
		slot, s.free = int(s.free[n-1]), s.free[:n-1]
	} else {
		s.conversations = append(s.conversations, conversation{})
	}
	s.conversations[slot] = conversation{ID: c.Conversation, FirstAt: c.At, LastAt: c.At, Labels: c.Labels}
	s.byID.Put(int64(c.Conversation), slot)
	s.opened = append(s.opened, int32(slot))
	return slot
}

// closeBefore empties the slots of the conversations whose every attempt began before that time.
func (s *slots) closeBefore(at int64, ended func(*conversation)) {
	for ; s.closed < parts && s.endings.lastStart[s.closed] < at; s.closed++ {
		for _, slot := range s.ending[s.closed] {
			ended(&s.conversations[slot])
			s.byID.Delete(int64(s.conversations[slot].ID))
		}
		s.free = append(s.free, s.ending[s.closed]...)
		s.ending[s.closed] = nil
	}
}

// closeAll tells of the conversations that are left.
func (s *slots) closeAll(ended func(*conversation)) {
	for _, list := range s.ending[s.closed:] {
		for _, slot := range list {
			ended(&s.conversations[slot])
		}
	}
}

package analyze

import (
	"slices"
	"sort"

	"github.com/ratelog/ratelog/internal/table"
)

// A conversation is the state of one conversation, as of its latest served call.
type conversation struct {
	firstAt, lastAt int64
	totalInput      int64
	message         table.ID
	labels          table.LabelsID
	// turns counts its served calls that have usage.
	turns, compactions   int32
	firstInput, maxInput int32
	input, output, bytes int32
	// wantedInput is the input of its latest call, served or not.
	wantedInput int32
	// gaveUpBytes is the size of its latest call, if that was retried and never served.
	gaveUpBytes int32
	// stopped is true if its latest call was refused and never served.
	stopped bool
}

const (
	// compaction is the share of the previous input below which a turn has dropped history.
	compaction = 0.6
	// cacheLife is how long a prompt cache keeps a prefix by default.
	cacheLife = 5 * minuteNS
	// mostTurns is how many turns are charted, and mostHeaviest how many conversations are listed.
	mostTurns    = 200
	mostHeaviest = 20
	// Once this many conversations are held, those idle for a day are closed; past
	// mostTalks, those idle the longest.
	manyTalks = 1 << 15
	mostTalks = 1 << 19
)

// A historyLog follows a pool's conversations.
type historyLog struct {
	talks keyed[conversation]
	// nextSweep is the number of conversations at which idle ones are next closed.
	nextSweep int

	count, compactions, longest int64
	// stopped counts the conversations that end on a refusal.
	stopped  int64
	steps    tally
	openings moments
	byTurn   []thinned[turnSize]
	heaviest []heavy

	// Sums over turns.
	turns, input, charged, resent, output float64
	// caching fits the cache reads of turns that follow a served one to that one's input.
	caching       line
	openingCached float64
	// messages counts user messages, and messageCalls the calls that answered them.
	messages, messageCalls int64
}

type turnSize struct{ input, charged float32 }

type heavy struct {
	id table.ID
	conversation
}

// find returns the state of a call's conversation, or nil if it is in none. The
// pointer is valid until the next call.
func (h *historyLog) find(d *draft) *conversation {
	if d.conversation == 0 {
		return nil
	}
	if len(h.talks.ids) >= max(h.nextSweep, manyTalks) {
		h.sweep(d.at)
	}
	talk, isNew := h.talks.at(d.conversation)
	if isNew {
		h.count++
		talk.firstAt, talk.lastAt, talk.labels = d.at, d.at, d.labels
	}
	return talk
}

func (h *historyLog) sweep(now int64) {
	for idle := day; ; idle /= 2 {
		h.talks.keep(func(id table.ID, talk *conversation) bool {
			if now-talk.lastAt < idle {
				return true
			}
			h.rank(id, talk)
			return false
		})
		if len(h.talks.ids) <= mostTalks/2 {
			break
		}
	}
	h.nextSweep = 2 * len(h.talks.ids)
}

// rank counts a closed conversation, and keeps it if it is among the heaviest.
func (h *historyLog) rank(id table.ID, talk *conversation) {
	if talk.stopped && talk.turns > 0 {
		h.stopped++
	}
	if n := len(h.heaviest); talk.turns == 0 || n == mostHeaviest && talk.totalInput <= h.heaviest[n-1].totalInput {
		return
	}
	at := sort.Search(len(h.heaviest), func(i int) bool { return h.heaviest[i].totalInput < talk.totalInput })
	h.heaviest = slices.Insert(h.heaviest, at, heavy{id, *talk})
	h.heaviest = h.heaviest[:min(len(h.heaviest), mostHeaviest)]
}

func (h *historyLog) close() {
	for i, id := range h.talks.ids {
		h.rank(id, &h.talks.values[i])
	}
	h.talks = keyed[conversation]{}
}

// add takes a sized call and the charged part of its input, and marks how much of it is resent history.
func (h *historyLog) add(d *draft, talk *conversation, charged float64) {
	if talk == nil {
		return
	}
	compacted := float64(d.size.Input) < compaction*float64(talk.input)
	if talk.turns > 0 && !compacted {
		d.resent = clamp32(min(int64(d.size.Input), int64(talk.input)+int64(talk.output)))
		if d.at-talk.lastAt <= cacheLife {
			d.flags |= warm
		}
	}
	if d.message != 0 {
		h.messageCalls++
		if d.message != talk.message {
			h.messages++
		}
		talk.message = d.message
	}
	talk.stopped = d.is(refused) && !d.is(served|oversize)
	followed := talk.wantedInput == talk.input
	if talk.wantedInput = d.size.Input; !d.is(served) || d.input < 0 {
		return
	}
	d.flags |= measured
	if talk.turns == 0 {
		talk.firstInput = d.input
		if followed {
			h.openings.add(float64(d.input))
			h.openingCached += float64(d.size.CacheRead)
		}
	} else {
		h.steps.add(d.input - talk.input)
		if followed {
			h.caching.add(float64(min(talk.input, d.input)), float64(d.size.CacheRead))
		}
		if compacted {
			h.compactions++
			talk.compactions++
		}
	}
	if turn := int(talk.turns); turn < mostTurns {
		if turn == len(h.byTurn) {
			h.byTurn = append(h.byTurn, thinned[turnSize]{})
		}
		h.byTurn[turn].add(turnSize{float32(d.input), float32(charged)})
	}
	h.turns++
	h.input += float64(d.input)
	h.output += float64(d.size.Output)
	h.charged += charged
	h.resent += float64(d.resent)
	talk.turns++
	talk.totalInput += int64(d.input)
	talk.lastAt, talk.input, talk.output, talk.bytes = d.at, d.input, d.size.Output, d.bytes
	talk.maxInput = max(talk.maxInput, d.input)
	h.longest = max(h.longest, int64(talk.turns))
}

// usualStep is how much a conversation's next turn is likely to add.
func (h *historyLog) usualStep(talk *conversation) float64 {
	switch {
	case talk.turns > 1 && talk.compactions == 0:
		return max(float64(talk.input-talk.firstInput)/float64(talk.turns-1), 0)
	case h.steps.n > 0:
		return max(float64(h.steps.sum)/float64(h.steps.n), 0)
	}
	return 0
}

// likelyCached estimates a call's cache reads from those of served turns like it,
// had the turn before it been served.
func (h *historyLog) likelyCached(d *draft, talk *conversation, byInput *line) int32 {
	cached := byInput.at(float64(d.size.Input))
	switch {
	case talk == nil:
	case talk.wantedInput > 0 && h.caching.n > 0:
		cached = h.caching.at(float64(min(talk.wantedInput, d.size.Input)))
	case talk.wantedInput == 0 && h.openings.n > 0:
		cached = h.openingCached / h.openings.n
	}
	return min(clamp32(round(positive(cached))), d.size.Input)
}

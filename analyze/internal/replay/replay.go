// Package replay is the simulator. It sends a demand through a pool's meters, event
// by event, and gives the [Outcome]. Clients learn what became of each call and react:
// they retry, give up or try later, and the calls that wait for it come that much later.
package replay

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/ratelog/ratelog/analyze/internal/calls"
	"github.com/ratelog/ratelog/analyze/internal/clients"
	"github.com/ratelog/ratelog/analyze/internal/timeline"
	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/agenda"
	"github.com/ratelog/ratelog/internal/bucket"
)

// A Setup is the conditions of one replay.
type Setup struct {
	Provider
	Clients
	// Until, if set, ends the replay early once it is true of the outcome so far.
	// It is asked after each refusal and failure.
	Until func(*Outcome) bool
	// Detailed has the outcome keep what Outcome.Waves and Outcome.Calibration need.
	Detailed bool
}

// Run replays calls, each of which comes with the time that it has where no call is kept waiting.
func Run(arrivals calls.Stream, setup Setup) *Outcome {
	s := newSimulation(setup)
	for some := range arrivals {
		for i := range some {
			if c := &some[i]; c.Workers > 0 || len(s.ahead) > 0 {
				s.readAhead(c)
			} else {
				s.arrive(c)
			}
			if s.ended {
				return s.Outcome
			}
		}
	}
	s.catchUp()
	s.runUntil(math.MaxInt64)
	return s.Outcome
}

type simulation struct {
	Setup
	*Outcome
	provider *meters
	// limiter is nil if there is none. One that follows the provider's headers has the provider's meters.
	limiter *meters
	random  *rand.Rand
	now     int64
	// due holds the retries, and the calls whose turn has been settled.
	due      agenda.Agenda[pending]
	current  pending
	sessions sessions
	crews    map[*clients.Service]*line
	// ahead holds the calls from the first of a queue on, until its last, which is due at queuedUntil.
	ahead       []calls.Call
	queuedUntil int64
	// queueFree is when the limiter's last call was let go.
	queueFree int64
	ended     bool
}

func newSimulation(setup Setup) *simulation {
	s := &simulation{
		Setup: setup, Outcome: new(Outcome), provider: newMeters(setup.Gauges), random: rand.New(rand.NewPCG(setup.Seed, 1)),
		crews: map[*clients.Service]*line{}, queueFree: math.MinInt64,
	}
	switch l := setup.Limiter; {
	case l == nil:
	case l.Share == 0:
		s.provider = newMeters(setup.paced(1))
		s.limiter = s.provider
	default:
		s.limiter = newMeters(setup.paced(l.Share))
	}
	return s
}

// A pending is a call that is still to be sent.
type pending struct {
	calls.Call
	// sent is how often it has been, and later how often its user has asked again.
	sent, later int32
	// released is true once a limiter has let its next attempt go.
	released bool
}

func (s *simulation) runUntil(until int64) {
	for s.due.Due(until) && !s.ended {
		s.now, s.current = s.due.Pop()
		if p := &s.current; p.sent == 0 && !p.released {
			s.noteArrival(&p.Call)
		}
		s.attempt(&s.current.Call, s.now)
	}
}

func (s *simulation) reach(at int64) {
	if s.due.Due(at) {
		s.runUntil(at)
	}
	s.now = at
}

func (s *simulation) arrive(c *calls.Call) {
	s.reach(c.At)
	switch {
	case c.Is(calls.Outside):
		s.attemptOutside(c)
	case c.Is(calls.LeftOut):
		s.noteArrival(c)
	case !s.join(c):
		s.noteArrival(c)
		s.current.sent, s.current.later, s.current.released = 0, 0, false
		s.attempt(c, c.At)
	}
}

// attemptOutside sends a call of another client, which is neither paced nor retried.
func (s *simulation) attemptOutside(c *calls.Call) {
	m := s.provider
	m.price(c, c.At)
	// The meters have moved on to the end of our limiter's queue, which must not hold back other people's calls.
	if s.limiter == m && s.queueFree > c.At || m.Fits(c.At, &m.charge) {
		m.Debit(c.At, &m.charge)
		return
	}
	s.RefusedOutside += c.Count()
	s.checkEnd()
}

// attempt sends a call, of which s.current says how far it has come.
func (s *simulation) attempt(c *calls.Call, at int64) {
	p, m := &s.current, s.provider
	if s.limiter != nil && !p.released && (s.limiter == m || s.Habits.Service(c.Labels).Paced) {
		var goes bool
		at, goes = s.pace(c, at)
		if !goes {
			return
		}
	}
	m.price(c, at)
	s.attempts += c.Count()
	if s.Detailed && p.sent > 0 {
		s.noteWave(at, int(p.sent))
	}
	if wait, short := m.Take(at, &m.charge); wait > 0 {
		p.Call = *c
		s.refuse(at, wait, short)
		return
	}
	m.settleLater(c, at)
	s.noteServed(c, at)
	s.done(c, at+int64(c.DurationMS)*timeline.Millisecond, false)
}

// pace puts a call through the limiter, and returns when it is let go. It reports false if that is never, or is yet to come.
func (s *simulation) pace(c *calls.Call, at int64) (until int64, goes bool) {
	p, m, latest := &s.current, s.limiter, int64(math.MaxInt64)
	if s.Limiter.MaxWait > 0 {
		latest = at + int64(s.Limiter.MaxWait)
	}
	m.price(c, at)
	until, fits := m.WaitOut(max(at, s.queueFree), latest, &m.charge)
	if until > at || !fits {
		p.Call = *c
		s.keptWaiting(c)
		if s.Detailed && p.sent == 0 {
			s.hindered.Add(at, c.Count())
		}
	}
	if until == math.MaxInt64 {
		s.fail(at, true)
		return at, false
	}
	if !fits {
		s.queueFree = latest // it may yet have fitted, had a call in flight left some of its charge unused
		s.fail(latest, false)
		return at, false
	}
	s.queueFree = until
	if m == s.provider {
		return until, true
	}
	m.Debit(until, &m.charge)
	m.settleLater(c, until)
	if until > at {
		p.released = true
		s.due.Push(until, *p)
	}
	return at, until == at
}

func (s *simulation) refuse(at int64, wait time.Duration, short record.Budget) {
	p := &s.current
	if s.RefusalsCount {
		s.provider.CountRefusal(at)
	}
	s.throttled[short] += p.Count()
	if p.sent == 0 {
		s.Refused += p.Count()
		if s.Detailed && !p.released {
			s.hindered.Add(at, p.Count())
		}
	}
	after, again := s.retryOf(&p.Call).after(int(p.sent), time.Duration(at-p.At), wait, s.random)
	if !again {
		s.fail(at+int64(roundTrip), wait == bucket.Never)
		return
	}
	s.keptWaiting(&p.Call)
	p.sent, p.released = p.sent+1, false
	s.due.Push(at+int64(after), *p)
	s.checkEnd()
}

func (s *simulation) fail(at int64, neverFits bool) {
	s.noteFailure(&s.current.Call, neverFits)
	s.react(&s.current, at, neverFits)
	s.checkEnd()
}

func (s *simulation) checkEnd() { s.ended = s.Until != nil && s.Until(s.Outcome) }

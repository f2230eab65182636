// Package clients finds who made a pool's calls, and undoes what the limit did to them.
//
// A log shows demand already bent by the limit: a session's turn waits for the answer
// before it, a worker's task for a free worker, and a session that fails may end. From
// logged calls, [Restore] gives the calls as they would have come with room, marked with
// what each waits for, and an [Account] of each service's habits and of what was changed.
package clients

import (
	"cmp"
	"math"
	"slices"
	"sync"

	"github.com/ratelog/ratelog/analyze/findings"
	"github.com/ratelog/ratelog/analyze/internal/calls"
	"github.com/ratelog/ratelog/analyze/internal/index"
	"github.com/ratelog/ratelog/analyze/internal/metering"
	"github.com/ratelog/ratelog/analyze/internal/stats"
	"github.com/ratelog/ratelog/internal/buffer"
	"github.com/ratelog/ratelog/internal/table"
)

// A Service is the habits of one service's clients.
type Service struct {
	findings.Client
	// Retries is the most that a call has, or Forever. It is -1 if the log does not show that.
	Retries int
	// Ending is the chance that a failure ends a session. Where too few failed to tell, it is near a half.
	Ending float64
	// MostLater is the most times that a failed turn was sent again.
	MostLater int
}

// Forever is the retries of a client that goes on until it is served.
const Forever = math.MaxInt32

// An Account is what restoring some calls found and did.
type Account struct {
	findings.Restored
	// Services come largest first.
	Services []*Service
	// Retries is as a service's, over them all.
	Retries int
	// Limiter is nil unless one held calls.
	Limiter *Limiter
	// Unfollowed counts the calls that waited long, of clients whose kind is unknown.
	// Unnamed counts those that waited or failed, of what look like conversations and have no id.
	Unfollowed, Unnamed int64
	// Sessions counts the conversations of more than one call.
	Sessions int64
	Harm     Harm
	// Ceiling is that of a limiter whose waits the log neither states nor shows, if there is one.
	Ceiling *Plateau

	byLabels index.Table[table.LabelsID, *Service]
	byName   map[string]*Service
	guests   []*Account
	// unknown stands for the services of calls that were not restored.
	unknown Service
	// react is true once any call has been marked as waiting for another, and queues once any is from a queue.
	react, queues bool
}

// Service returns the habits behind some labels.
func (a *Account) Service(labels table.LabelsID) *Service {
	if s := a.byLabels.Get(labels); s != nil {
		return *s
	}
	for _, guests := range a.guests {
		if s := guests.byLabels.Get(labels); s != nil {
			return *s
		}
	}
	return &a.unknown
}

// Hosting returns the account with the habits of another pool's clients too, whose calls come to this one.
func (a *Account) Hosting(guests *Account) *Account {
	both := *a
	both.guests, both.react = append(slices.Clip(a.guests), guests), a.react || guests.react
	if a.Calls == 0 {
		both.Retries = guests.Retries
	}
	return &both
}

// React reports whether any clients wait for their answers. a may be nil.
func (a *Account) React() bool { return a != nil && a.react }

// Changed reports whether the restored calls differ from the logged ones, or any was hindered.
func (a *Account) Changed() bool {
	return a.Restored != findings.Restored{Calls: a.Calls} || len(a.Harm.Hindered) > 0 || a.Harm.Failed+a.Harm.WaitedMS > 0
}

// HidesRetries reports whether the calls' durations hold waits for retries.
func (a *Account) HidesRetries() bool { return a.UnloggedWaits > 0 && a.Limiter == nil }

// NeedsEveryCall reports whether the hours that were not restored could mislead: a queue may go
// on in them, and they hold calls that would not have been made so soon, or at all.
func (a *Account) NeedsEveryCall() bool {
	return a.MergedCalls > 0 || a.queues && a.Changed()
}

// partCalls is how many calls are restored at a time. A session or a queue that is cut in two begins afresh.
const partCalls = 1 << 18

// Restore returns some of a pool's calls as they would have come with room. The stream
// can be read once, and the account is complete when it has been.
func Restore(logged *calls.Calls, model *metering.Model, stream calls.Stream) (calls.Stream, *Account) {
	a := &Account{Retries: -1, byName: map[string]*Service{}, unknown: Service{Retries: -1}}
	return func(yield func([]calls.Call) bool) {
		p := &part{logged: logged, model: model, account: a, busyUntil: map[string]int64{}, room: rooms.Get().(*room)}
		defer rooms.Put(p.room)
		p.calls = p.calls[:0]
		// ahead holds what was added beyond the end of a part, until its place among the next.
		var ahead task
		for some := range stream {
			if len(p.calls) >= partCalls {
				var more bool
				p.restore(ahead)
				ahead, more = p.order.before(some[0].At, yield)
				if !more {
					return
				}
				p.calls = p.calls[:0]
			}
			p.calls = buffer.Append(p.calls, some...)
		}
		if len(p.calls) > 0 {
			p.restore(ahead)
			p.order.before(math.MaxInt64, yield)
		}
		slices.SortFunc(a.Services, func(s, t *Service) int {
			return cmp.Or(cmp.Compare(t.Calls, s.Calls), cmp.Compare(s.Service, t.Service))
		})
	}, a
}

// A part is consecutive calls that are restored together.
type part struct {
	logged  *calls.Calls
	model   *metering.Model
	account *Account
	// busyUntil is as a group's, by service.
	busyUntil map[string]int64
	*room
}

// A room is the memory for a part: its calls as they were logged, by task, and in their new order.
type room struct {
	calls, byTask []calls.Call
	order         order
}

var rooms = sync.Pool{New: func() any { return new(room) }}

// restore puts the part's restored calls in order, with some others.
func (p *part) restore(others task) {
	p.findWaitsInDurations()
	groups, outside := p.group()
	showsNoWait := p.logged.RefusedCalls == 0 && p.logged.Queued.N == 0 && p.logged.Retries.Unlogged == 0 && !p.account.HidesRetries()
	if showsNoWait && !p.logged.Sampled {
		p.findWaitsInPauses(groups)
	}
	p.findLimiter(groups)
	tasks := []task{others, outside}
	for _, g := range groups {
		for c := range each(g.tasks) {
			p.account.Harm.add(c)
		}
		g.busyUntil = p.busyUntil[string(g.Service.Service)]
		g.restore()
		p.busyUntil[string(g.Service.Service)] = g.busyUntil
		g.spread(p.logged.Len())
		p.account.add(g)
		tasks = append(tasks, g.tasks...)
	}
	if p.account.Retries < 0 {
		p.account.Retries = retriesOf([]task{p.calls})
	}
	p.order.set(tasks, p.calls[0].At)
}

// restore removes the waits of one service's clients, and adds the calls that they never got to make.
func (g *group) restore() {
	g.Retries, g.restored.Calls = retriesOf(g.tasks), g.Calls
	jobs := g.findJobs()
	g.Kind = g.findKind()
	if g.Kind == findings.Sessions {
		g.mergeRepeats()
		e := g.givingUp()
		g.Ending = e.share()
		if e.failed >= fewestFailed {
			g.GivesUp = new(g.Ending)
		}
		for _, t := range g.tasks {
			g.removeWaits(t)
		}
		g.continueSessions()
	}
	for _, t := range g.tasks {
		g.sessions += int64(stats.OneIf(len(t) > 1))
	}
	for _, j := range jobs {
		g.schedule(j)
	}
	g.react, g.queues = g.Kind == findings.Sessions || jobs != nil, jobs != nil
	g.noteDoubts()
}

// add takes what was found of a service in one part. Its habits are those of the part with most of its calls.
func (a *Account) add(g *group) {
	s := a.byName[string(g.Service.Service)]
	if s == nil {
		s = new(Service)
		a.byName[string(g.Service.Service)], a.Services = s, append(a.Services, s)
	}
	if g.Calls > s.Calls {
		*s = g.Service
	}
	for _, labels := range g.labels {
		*a.byLabels.At(labels) = s
	}
	a.react, a.queues = a.react || g.react, a.queues || g.queues
	a.Add(&g.restored)
	a.Unfollowed, a.Unnamed, a.Sessions = a.Unfollowed+g.unfollowed, a.Unnamed+g.unnamed, a.Sessions+g.sessions
}

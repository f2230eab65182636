package analyze

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sort"

	. "github.com/ratelog/ratelog/analyze/findings"

	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/bucket"
	"github.com/ratelog/ratelog/internal/provider"
)

// A limitLog follows one budget's limit through a log.
type limitLog struct {
	// stated lists the limits that responses gave, each from when it was first seen.
	stated     []statedLimit
	configured int64
	inferred   int64
	// inferredRange goes with inferred.
	inferredRange Range
	// mixed lists the stated limits if they interleave.
	mixed []int64
	// dry counts the readings that show next to nothing left.
	dry int64
	// headers is false where only the text of refusals stated the limit.
	headers bool
}

type statedLimit struct {
	from, until int64 // its first and last reading
	limit       int64
	readings    int64
}

// mostLimits is how many changes are followed before the limits count as mixed.
const mostLimits = 10_000

func (l *limitLog) observe(at, limit int64) {
	n := len(l.stated)
	if n == 0 || l.stated[n-1].limit != limit {
		if n < mostLimits {
			l.stated, n = append(l.stated, statedLimit{from: at}), n+1
		}
		l.stated[n-1].limit = limit
	}
	l.stated[n-1].until = at
	l.stated[n-1].readings++
}

func (l *limitLog) any() bool { return len(l.stated) > 0 || l.configured > 0 || l.inferred > 0 }

func (l *limitLog) known() bool { return l.any() && l.mixed == nil }

// current returns the latest limit, or -1.
func (l *limitLog) current() int64 { return l.at(math.MaxInt64) }

// at returns the limit in force at that time, or -1. The first stated limit also
// stands for the time before it.
func (l *limitLog) at(when int64) int64 {
	switch n := len(l.stated); {
	case !l.known():
		return -1
	case n == 0:
		return cmp.Or(l.configured, l.inferred)
	case l.stated[n-1].from <= when:
		return l.stated[n-1].limit
	}
	return l.stated[max(sort.Search(len(l.stated), func(i int) bool { return l.stated[i].from > when })-1, 0)].limit
}

func (l *limitLog) basis() Basis {
	switch {
	case !l.known():
		return Unknown
	case l.headers:
		return Headers
	case len(l.stated) > 0:
		return Stated
	case l.configured > 0:
		return Configured
	}
	return Inferred
}

// close tells a changed limit from two accounts' limits, which keep coming back.
// Calls in flight make a real change flicker too, but only for moments.
func (l *limitLog) close() {
	const moments, brief, few = 5 * minuteNS, 10 * minuteNS, 5
	if len(l.stated) < 2 {
		return
	}
	var returns []int64
	seen := map[int64]bool{l.stated[0].limit: true}
	for i, s := range l.stated[1:] {
		between := l.stated[i]
		if seen[s.limit] && (between.until-between.from < brief || between.readings <= few) {
			returns = append(returns, s.from)
		}
		seen[s.limit] = true
	}
	whole := l.stated[len(l.stated)-1].until - l.stated[0].from
	if n := len(returns); len(l.stated) == mostLimits || n >= 2 && returns[n-1]-returns[0] >= min(moments, whole/3) {
		l.mixed = slices.Sorted(maps.Keys(seen))
		l.mixed = l.mixed[:min(len(l.mixed), 10)]
		return
	}
	steady := l.stated[:0]
	for i, s := range l.stated {
		n := len(steady)
		switch {
		case n > 0 && steady[n-1].limit == s.limit:
		case i >= 2 && i+1 < len(l.stated) && n >= 2 && steady[n-2].limit == s.limit && l.stated[i+1].from-steady[n-1].from < moments:
		default:
			steady = append(steady, s)
		}
	}
	l.stated = steady
}

// joinTwins takes a configured TPM for the input limit, where the provider calls
// that TPM and its refusals name ITPM.
func (p *pool) joinTwins() {
	tpm, itpm := &p.limits[record.TPM], &p.limits[record.ITPM]
	if m := p.meters[record.TPM]; m.Optional && m.Admit == p.meters[record.ITPM].Admit && (p.causes.of(record.ITPM) > 0 || itpm.any()) {
		itpm.configured, tpm.configured = cmp.Or(itpm.configured, tpm.configured), 0
	}
}

func (p *pool) mixedAccounts() bool {
	return slices.ContainsFunc(p.limits[:], func(l limitLog) bool { return l.mixed != nil })
}

func (p *pool) limitChanges(b record.Budget) []LimitChange {
	l := &p.limits[b]
	if len(l.stated) < 2 || l.mixed != nil {
		return nil
	}
	changes := make([]LimitChange, len(l.stated))
	for i, s := range l.stated {
		changes[i] = LimitChange{At: p.time(s.from), Limit: s.limit}
	}
	i := 0
	for c := range p.calls.each(p.throttledSpans()) {
		for i+1 < len(l.stated) && l.stated[i+1].from <= c.at {
			i++
		}
		if c.is(refused) {
			changes[i].RefusedCalls++
		}
	}
	return changes
}

// A gauge is a meter that follows a budget's limits through time.
type gauge struct {
	*bucket.Meter
	rule    *provider.Meter
	changes []statedLimit // those still ahead
}

func newGauge(rule *provider.Meter, limits *limitLog) *gauge {
	g := fixedGauge(rule, float64(limits.at(math.MinInt64)))
	if len(limits.stated) > 1 {
		g.changes = limits.stated[1:]
	}
	return g
}

func fixedGauge(rule *provider.Meter, limit float64) *gauge {
	return &gauge{Meter: bucket.NewMeter(rule.Shape, limit), rule: rule}
}

// reach applies the changes of limit up to that time.
func (g *gauge) reach(at int64) {
	for len(g.changes) > 0 && g.changes[0].from <= at {
		g.SetLimit(g.changes[0].from, float64(g.changes[0].limit))
		g.changes = g.changes[1:]
	}
}

package headers

import (
	"cmp"
	"context"
	"slices"

	"github.com/ratelog/ratelog/analyze/internal/attempts"
	"github.com/ratelog/ratelog/analyze/internal/timeline"
	"github.com/ratelog/ratelog/internal/provider"
	"github.com/ratelog/ratelog/internal/table"
)

// A ruleCheck watches for the first stretch of readings that the rule's meter misses.
// Quiet stretches fit any meter, so the start of a log need not be where it shows.
type ruleCheck struct {
	meter      *provider.Meter
	configured int64
	// The stretch began at from.
	from int64
	score
}

// A score sums how far a meter is out, over the intervals that test it.
type score struct{ misses, intervals float64 }

func (s score) miss() float64 { return s.misses / max(s.intervals, 1) }

const (
	// A stretch of so many intervals that the meter misses by more than acceptedMiss fails the check.
	stretchIntervals = 500
	acceptedMiss     = 0.02
	// trialIntervals is how many intervals the rivals are then held against.
	trialIntervals = 2000
	// A rival is believed if it is all but exact on a few intervals, or near on many,
	exactMiss, exactIntervals = 0.01, 3
	nearMiss, nearIntervals   = 0.25, 20
	// and misses by less than this share of what the rule does.
	clearlyBetter = 0.6
	// A rival that differs more from the rule must miss by less than this share of a simpler one.
	tie = 0.9
	// Once any window has turned over, meters that all miss by hopelessMiss will go on missing.
	hopelessMiss, hopelessIntervals, hopelessAfter = 0.3, 40, 5 * timeline.Minute
	// warmUp is how long before a trial the meters are given our charges: a window, and a bucket's refill.
	warmUp = 2 * timeline.Minute
)

func (d *ruleCheck) failed() bool { return d.miss() > acceptedMiss }

func (d *ruleCheck) add(intervals []interval) {
	s := d.score
	for i := range intervals {
		if s.intervals == stretchIntervals {
			if s.miss() > acceptedMiss {
				break
			}
			d.from, s = intervals[i].start, score{}
		}
		if iv := &intervals[i]; iv.tests() {
			s.misses, s.intervals = s.misses+iv.miss(), s.intervals+1
		}
	}
	d.score = s
}

// bestMeter returns the rival that the readings clearly show, if there is one.
func (d *ruleCheck) bestMeter(ctx context.Context, pool *attempts.Pool) (provider.Meter, bool) {
	meters := slices.DeleteFunc(slices.Insert(d.meter.Rivals(), 0, *d.meter), func(m provider.Meter) bool { return !followable(&m) })
	scores, best := d.try(ctx, pool, meters), 0
	for i, s := range scores {
		if s.misses < tie*scores[best].misses {
			best = i
		}
	}
	s := scores[best]
	fits := s.intervals >= exactIntervals && s.miss() < exactMiss || s.intervals >= nearIntervals && s.miss() < nearMiss
	return meters[best], fits && s.miss() < clearlyBetter*scores[0].miss()
}

// try holds meters against the readings from the missed stretch on. The first is the rule's.
func (d *ruleCheck) try(ctx context.Context, pool *attempts.Pool, meters []provider.Meter) []score {
	t, shared := trial{from: d.from, scores: make([]score, len(meters)), misses: make([][stepRows]float64, len(meters))}, new(scratch)
	for i := range meters {
		t.followers = append(t.followers, newFollower(&meters[i], shared))
	}
	limitReader := newLimitReader(d.meter.Budget, d.configured)
	for batch := range pool.Batches(ctx) {
		limits := limitReader.read(batch)
		for row, _ := slices.BinarySearch(batch.Column(table.Time), d.from-warmUp); row < batch.Len(); row += stepRows {
			if over := t.step(batch, limits, row); over {
				return t.scores
			}
		}
	}
	return t.scores
}

// A trial scores several meters on the same intervals, stepRows attempts at a time.
type trial struct {
	from, began int64
	followers   []*follower
	scores      []score
	misses      [][stepRows]float64
}

const stepRows = 16

func (t *trial) step(batch *attempts.Batch, limits []int64, row int) (over bool) {
	// Which readings close an interval depends on the limits alone, so the meters' intervals line up.
	var intervals []interval
	var unknown [stepRows]bool
	for i, f := range slices.Backward(t.followers) { // the rule's intervals come last, and are kept
		intervals = f.follow(batch, limits, row, min(row+stepRows, batch.Len()))
		for k := range intervals {
			t.misses[i][k], unknown[k] = intervals[k].miss(), unknown[k] || intervals[k].unknown
		}
	}
	for k, own := range intervals {
		if own.start < t.from || !own.tests() || unknown[k] {
			continue
		}
		for i, s := range t.scores {
			t.scores[i] = score{s.misses + t.misses[i][k], s.intervals + 1}
		}
		t.began = cmp.Or(t.began, own.start)
		hopeless := t.scores[0].intervals >= hopelessIntervals && own.end-t.began > hopelessAfter &&
			!slices.ContainsFunc(t.scores, func(s score) bool { return s.miss() < hopelessMiss })
		if hopeless || t.scores[0].intervals == trialIntervals {
			return true
		}
	}
	return false
}

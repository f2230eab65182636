package bucket

import (
	"math"
	"time"

	"github.com/ratelog/ratelog/instrument/record"
)

// A Charge is what one attempt takes from each budget, indexed by budget.
type Charge [record.NumMetered]float64

// A Set is the meters of one pool. The zero value admits everything.
// It is not safe for concurrent use.
type Set []*Meter

// Fits reports whether every budget would admit the charge.
func (s Set) Fits(at int64, c *Charge) bool {
	for _, m := range s {
		if !m.Fits(at, c[m.Budget]) {
			return false
		}
	}
	return true
}

// Wait returns how long until every budget admits the charge, and the budget
// that needs longest. It returns 0 and NoBudget if the charge fits now.
func (s Set) Wait(at int64, c *Charge) (wait time.Duration, short record.Budget) {
	for _, m := range s {
		if w := m.Wait(at, c[m.Budget]); w > wait {
			wait, short = w, m.Budget
		}
	}
	return wait, short
}

// WaitOut moves the meters on to the first time at which the charge fits, which a
// refund may bring forward. If that would be after latest it stops short and returns
// false, with math.MaxInt64 for a charge that can never fit.
func (s Set) WaitOut(at, latest int64, c *Charge) (until int64, fits bool) {
	for {
		wait, _ := s.Wait(at, c)
		switch wait {
		case 0:
			return at, true
		case Never:
			return math.MaxInt64, false
		}
		next := at + int64(wait)
		for _, m := range s {
			if m.pending.Len() > 0 {
				next = min(next, m.pending.Next())
			}
		}
		if next > latest {
			return at, false
		}
		at = next
	}
}

// Take charges every budget or none. When it refuses, it returns what Wait does.
func (s Set) Take(at int64, c *Charge) (wait time.Duration, short record.Budget) {
	if !s.Fits(at, c) {
		return s.Wait(at, c)
	}
	s.Debit(at, c)
	return 0, record.NoBudget
}

// Debit charges every budget, whether or not the charge fits.
func (s Set) Debit(at int64, c *Charge) {
	for _, m := range s {
		m.Debit(at, c[m.Budget])
	}
}

// CountRefusal spends one request, where one is left, for a provider that counts
// the requests it refuses.
func (s Set) CountRefusal(at int64) {
	for _, m := range s {
		if (m.Budget == record.RPM || m.Budget == record.RPD) && m.Fits(at, 1) {
			m.Debit(at, 1)
		}
	}
}

package bucket

import (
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

// NextSettlement returns when the next settlement that lies ahead falls due. A
// refund then may end a wait early.
func (s Set) NextSettlement() (at int64, ok bool) {
	for _, m := range s {
		if m.pending.Len() > 0 && (!ok || m.pending.Next() < at) {
			at, ok = m.pending.Next(), true
		}
	}
	return at, ok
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

// Settle replaces, at time at, the reserved charge of an attempt admitted
// earlier with its final one.
func (s Set) Settle(admitted, at int64, reserved, final *Charge) {
	for _, m := range s {
		m.Settle(admitted, at, final[m.Budget]-reserved[m.Budget])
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

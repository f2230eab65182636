package bucket

import "sort"

// A ledger lists the charges inside a sliding window, oldest first.
type ledger struct {
	entries []entry
	head    int // entries before it have expired
}

type entry struct {
	at     int64
	charge float64
}

func (l *ledger) clear()      { l.entries, l.head = l.entries[:0], 0 }
func (l *ledger) empty() bool { return l.head == len(l.entries) }

func (l *ledger) push(at int64, charge float64) {
	if n := len(l.entries); n > l.head && l.entries[n-1].at == at {
		l.entries[n-1].charge += charge
		return
	}
	if len(l.entries) == cap(l.entries) && l.head > len(l.entries)/2 {
		l.entries, l.head = l.entries[:copy(l.entries, l.entries[l.head:])], 0
	}
	l.entries = append(l.entries, entry{at, charge})
}

// expire drops the charges taken at or before cutoff and returns their sum.
func (l *ledger) expire(cutoff int64) (sum float64) {
	for l.head < len(l.entries) && l.entries[l.head].at <= cutoff {
		sum += l.entries[l.head].charge
		l.head++
	}
	return sum
}

// covering returns the time of the entry by which the oldest charges add up to amount.
func (l *ledger) covering(amount float64) (at int64) {
	for _, e := range l.entries[l.head:] {
		at = e.at
		amount -= e.charge
		if amount <= 0 {
			break
		}
	}
	return at
}

// adjust changes the charge taken at that time, and reports whether there is one.
func (l *ledger) adjust(at int64, delta float64) bool {
	live := l.entries[l.head:]
	i := sort.Search(len(live), func(i int) bool { return live[i].at >= at })
	if i == len(live) {
		return false
	}
	live[i].charge += delta
	return true
}

// forgive takes amount off the oldest charges.
func (l *ledger) forgive(amount float64) {
	for i := l.head; i < len(l.entries) && amount > 0; i++ {
		cut := min(amount, l.entries[i].charge)
		l.entries[i].charge -= cut
		amount -= cut
	}
}

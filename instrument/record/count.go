package record

import "strconv"

// A Count is a whole number, zero or more, that may be unknown. The zero value
// is unknown, which is not the same as a known zero.
type Count struct{ plusOne int64 }

// CountOf returns n as a Count. A negative n is unknown, which is how
// providers use -1.
func CountOf(n int64) Count { return Count{max(n+1, 0)} }

// Get returns the number and whether it is known.
func (c Count) Get() (int64, bool) { return max(c.plusOne-1, 0), c.plusOne > 0 }

// Known reports whether the number is known.
func (c Count) Known() bool { return c.plusOne > 0 }

// Or returns the number, or fallback if it is unknown.
func (c Count) Or(fallback int64) int64 {
	if c.plusOne == 0 {
		return fallback
	}
	return c.plusOne - 1
}

// String returns the number in decimal, or "unknown".
func (c Count) String() string {
	if n, ok := c.Get(); ok {
		return strconv.FormatInt(n, 10)
	}
	return "unknown"
}

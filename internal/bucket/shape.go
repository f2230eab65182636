package bucket

import (
	"fmt"
	"time"

	"github.com/ratelog/ratelog/instrument/record"
)

// An Algorithm is the way in which a budget recovers.
type Algorithm uint8

// The algorithms.
const (
	TokenBucket Algorithm = iota // refills continuously
	Sliding                      // each charge returns one window after it was taken
	Fixed                        // everything returns when the clock enters a new window
	InFlight                     // a charge returns only when it is settled
)

// A Shape is how a budget is enforced, whatever its limit.
type Shape struct {
	Budget    record.Budget
	Algorithm Algorithm
	// Window is the stretch over which the limit is checked, pro rata: 600 RPM
	// with a 10 s window admits 100 at once. Zero means the budget's own period.
	Window time.Duration
	// Zone is where a Fixed daily window begins at midnight. Nil means UTC.
	Zone *time.Location
}

// Span returns the window that is in force.
func (s Shape) Span() time.Duration {
	if s.Window > 0 {
		return s.Window
	}
	return s.Budget.Period()
}

// String describes the shape in words.
func (s Shape) String() string {
	span := fmt.Sprintf("%g s", s.Span().Seconds())
	if s.Span() == 24*time.Hour {
		span = "day"
	}
	switch {
	case s.Algorithm == InFlight:
		return "requests in flight"
	case s.Algorithm == Sliding:
		return "sliding " + span + " window"
	case s.Algorithm == Fixed && span == "day":
		return "resets at midnight, " + s.Zone.String()
	case s.Algorithm == Fixed:
		return "resets every " + span
	case s.Span() != s.Budget.Period():
		return "token bucket holding " + span + " of the limit"
	}
	return "token bucket"
}

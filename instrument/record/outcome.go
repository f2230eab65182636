package record

import "fmt"

// An Outcome says how an attempt ended.
type Outcome uint8

// The outcomes. Only Throttled and Oversize argue for more quota.
const (
	UnknownOutcome Outcome = iota // not served, and the record does not say why
	OK                            // served
	Throttled                     // a budget was empty
	Oversize                      // larger than a whole limit
	Ramp                          // traffic grew faster than the provider allows
	Gateway                       // the user's own proxy refused
	Billing                       // out of credit, or over a spending cap
	Overloaded                    // the provider had no capacity
	ContextLength                 // larger than the model's context window
	ClientError
	ServerError
	NetworkError
	Canceled

	// NumOutcomes is the length of an array indexed by outcome.
	NumOutcomes = int(Canceled) + 1
)

var outcomeNames = [NumOutcomes]string{
	"unknown", "ok", "throttled", "oversize", "ramp", "gateway", "billing", "overloaded",
	"context_length", "client_error", "server_error", "network_error", "canceled",
}

// ParseOutcome returns the outcome of that name, in any letter case.
func ParseOutcome(name string) (Outcome, bool) {
	i := indexFold(outcomeNames[:], name)
	return Outcome(max(i, 0)), i >= 0
}

// String returns the name used in spans and logs.
func (o Outcome) String() string { return outcomeNames[o] }

// Refused reports whether one of the provider's limits turned the attempt away.
func (o Outcome) Refused() bool { return o == Throttled || o == Oversize }

// MarshalText implements [encoding.TextMarshaler].
func (o Outcome) MarshalText() ([]byte, error) { return []byte(o.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (o *Outcome) UnmarshalText(text []byte) error {
	parsed, ok := ParseOutcome(string(text))
	if !ok {
		return fmt.Errorf("unknown outcome %q", text)
	}
	*o = parsed
	return nil
}

package provider

import (
	"math"
	"slices"
	"time"

	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/bucket"
)

// A Rule says how a provider meters one pool.
type Rule struct {
	Name string
	// AsOf is the date on which Source was last seen to say this.
	AsOf, Source string
	Meters       []Meter
	// RefusalsCount is true where a refused request still spends a request.
	RefusalsCount bool
	// Assumed is true where the provider documents no algorithm.
	Assumed bool
	// Shared is true where capacity is shared between customers, and there is no
	// quota of one's own to raise.
	Shared bool
	// DailyCapSpansModels is true where all models of an account and region draw on one daily cap.
	DailyCapSpansModels bool
	// TPMIsOwnCap is true where the account's limits are on input and output, and one on both is the customer's own.
	TPMIsOwnCap bool
	// NoOutput is true for an embedding model, whose missing output count means none.
	NoOutput bool
	// UnsetCap is the max_tokens of a request that sets none, where the provider reserves that and it is known.
	UnsetCap int32
	// Guess says, in a sentence, what of the charge is not established for the model.
	Guess string
	// Unit is set for provisioned capacity.
	Unit *Unit
}

// What the providers' prompt caches have in common.
const (
	// CacheLife is how long a prefix is kept by default.
	CacheLife = 5 * time.Minute
	// ShortestCached is the shortest prefix that is kept, in tokens.
	ShortestCached = 1024
)

// A Meter is one budget of a rule: how it recovers and what it charges.
type Meter struct {
	bucket.Shape
	// Admit is the charge at the start of an attempt.
	Admit Formula
	// Settle replaces that charge when the attempt ends. Nil means that it stands.
	Settle *Formula
	// Optional budgets are metered only where a limit or a refusal shows them.
	Optional bool
}

// A Reserve says what a formula does with max_tokens.
type Reserve uint8

// The ways to treat max_tokens.
const (
	ReserveNone   Reserve = iota
	ReserveAdd            // add it, or the real output if it is not set
	ReserveLarger         // charge it if it exceeds the rest of the charge
)

// A Formula turns the size of an attempt into a charge: each field is a weight.
type Formula struct {
	Request float64
	// Input weighs the input that is not read from a cache, cache writes included.
	Input, CacheRead float64
	Output           float64
	Reserve          Reserve
	// LongAbove, if set, is the input beyond which a call's input weighs twice as much, and its output half as much again.
	LongAbove int32
}

// A Size is the token counts of an attempt, measured or estimated.
type Size struct {
	// Input includes CacheRead.
	Input, CacheRead, Output int32
	// MaxTokens is the cap on output times the number of choices, or 0 if none is set.
	MaxTokens int32
}

// Of returns the charge for an attempt of that size.
func (f *Formula) Of(s Size) float64 {
	input, output := f.OfInput(s), f.Output*float64(s.Output)
	if f.LongAbove > 0 && s.Input > f.LongAbove {
		input, output = 2*input, 1.5*output
	}
	charge := f.Request + input + output
	switch f.Reserve {
	case ReserveLarger:
		return max(charge, float64(s.MaxTokens))
	case ReserveAdd:
		if s.MaxTokens > 0 {
			return charge + float64(s.MaxTokens)
		}
		return charge + float64(s.Output)
	default:
		return charge
	}
}

// OfInput returns the part of the charge that is for input.
func (f *Formula) OfInput(s Size) float64 {
	cached := min(s.CacheRead, s.Input)
	return f.Input*float64(s.Input-cached) + f.CacheRead*float64(cached)
}

// Fit returns a size changed, in its input if that is charged, so that its charge is the one given.
func (f *Formula) Fit(s Size, charge float64) Size {
	tokens := func(n float64) int32 { return int32(min(math.Round(n), math.MaxInt32)) }
	switch {
	case f.Input == 0 && f.Output > 0:
		s.Output = tokens(charge / f.Output)
	case f.Input == 0:
	case f.Reserve == ReserveLarger && float64(s.MaxTokens) >= charge:
		s.MaxTokens = tokens(charge)
		s.Input = min(s.Input, s.MaxTokens)
	default:
		plain := *f
		if plain.Reserve == ReserveLarger {
			plain.Reserve = ReserveNone
		}
		// All but the uncached input stays, unless that is already too much.
		s.Input = s.CacheRead
		if plain.Of(s) > charge {
			s = Size{}
		}
		s.Input = tokens(float64(s.Input) + (charge-plain.Of(s))/f.Input)
	}
	return s
}

// Standing returns the formula of the charge that stands once the attempt has ended.
func (m *Meter) Standing() *Formula {
	if m.Settle != nil {
		return m.Settle
	}
	return &m.Admit
}

// Final returns that charge.
func (m *Meter) Final(s Size) float64 { return m.Standing().Of(s) }

// Meter returns the rule's meter for a budget, or nil.
func (r *Rule) Meter(b record.Budget) *Meter {
	for i := range r.Meters {
		if r.Meters[i].Budget == b {
			return &r.Meters[i]
		}
	}
	return nil
}

// InputBudget returns the per-minute budget that input tokens draw on.
func (r *Rule) InputBudget() record.Budget {
	if r.Meter(record.TPM).Optional && !r.Meter(record.ITPM).Optional {
		return record.ITPM
	}
	return record.TPM
}

// TPMMeansInput reports whether the provider says TPM for what its refusals call ITPM.
func (r *Rule) TPMMeansInput() bool {
	tpm := r.Meter(record.TPM)
	return tpm.Optional && tpm.Admit == r.Meter(record.ITPM).Admit
}

// The formulas that several providers share.
var (
	perRequest    = Formula{Request: 1}
	allTokens     = Formula{Input: 1, CacheRead: 1, Output: 1}
	allInput      = Formula{Input: 1, CacheRead: 1}
	uncachedInput = Formula{Input: 1}
	uncachedTotal = Formula{Input: 1, Output: 1}
	outputOnly    = Formula{Output: 1}
	inputOrCap    = Formula{Input: 1, CacheRead: 1, Reserve: ReserveLarger}
	inputPlusCap  = Formula{Input: 1, CacheRead: 1, Reserve: ReserveAdd}
)

func meter(b record.Budget, a bucket.Algorithm, admit Formula) Meter {
	return Meter{Budget: b, Algorithm: a, Admit: admit}
}

func concurrency() Meter {
	m := meter(record.Concurrency, bucket.InFlight, perRequest)
	m.Settle = &Formula{}
	return m
}

// complete adds, as optional meters in the rule's own algorithm, the budgets
// that it does not list, so that any limit which a user or a header states can
// be enforced. Images are left out: no record counts them.
func complete(r Rule) Rule {
	algorithm := r.Meters[0].Algorithm
	for _, m := range []Meter{
		meter(record.RPM, algorithm, perRequest),
		meter(record.TPM, algorithm, allTokens),
		meter(record.ITPM, algorithm, allInput),
		meter(record.OTPM, algorithm, outputOnly),
		daily(record.RPD, algorithm, perRequest),
		daily(record.TPD, algorithm, allTokens),
		concurrency(),
	} {
		if r.Meter(m.Budget) == nil {
			m.Optional = true
			r.Meters = append(r.Meters, m)
		}
	}
	slices.SortFunc(r.Meters, func(a, b Meter) int { return int(a.Budget) - int(b.Budget) })
	return r
}

// daily takes a window's day to be the calendar's.
func daily(b record.Budget, a bucket.Algorithm, admit Formula) Meter {
	if a == bucket.Sliding {
		a = bucket.Fixed
	}
	return meter(b, a, admit)
}

func optional(m Meter) Meter {
	m.Optional = true
	return m
}

// batchRule meters nothing.
func batchRule() Rule {
	return Rule{Name: Batch, Meters: []Meter{optional(meter(record.RPM, bucket.TokenBucket, perRequest))}}
}

// HasRule reports whether the provider has a rule other than the generic one.
func (p *Provider) HasRule() bool { return p.rule != nil }

package pace

import (
	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/provider"
)

// The guesses that stand until a pool has served something.
const (
	tokensPerByte  = 0.25
	tokensPerMedia = 1000
	typicalOutput  = 256
)

// memory is the weight that the past keeps at each new observation.
const memory = 0.95

// A ratio is that of two sums in which older terms fade.
type ratio struct{ part, whole float64 }

func (r *ratio) add(part, whole float64) {
	r.part, r.whole = r.part*memory+part, r.whole*memory+whole
}

func (r *ratio) or(fallback float64) float64 {
	if r.whole <= 0 {
		return fallback
	}
	return r.part / r.whole
}

// An estimator predicts a call's usage from its size and from the calls before it.
type estimator struct{ input, cached, output ratio }

func (e *estimator) learn(d *Demand, u record.Usage) {
	if input, ok := u.Input.Get(); ok {
		if d.Media == 0 {
			e.input.add(float64(input), float64(d.TextBytes))
		}
		e.cached.add(float64(min(u.CacheRead.Or(0), input)), float64(input))
	}
	if output, ok := u.Output.Get(); ok {
		e.output.add(float64(output), 1)
	}
}

func (e *estimator) likely(d *Demand) provider.Size {
	input := float64(d.TextBytes)*e.input.or(tokensPerByte) + float64(d.Media)*tokensPerMedia
	output := e.output.or(typicalOutput)
	if d.MaxTokens > 0 {
		output = min(output, float64(d.MaxTokens))
	}
	return provider.Size{Input: tokens(input), CacheRead: tokens(input * e.cached.or(0)), Output: tokens(output), MaxTokens: tokens(float64(d.MaxTokens))}
}

// least returns a size that the call is all but sure to reach. A call is turned
// away as too large on this, never on a guess.
func (e *estimator) least(d *Demand, reserve provider.Reserve) provider.Size {
	s := provider.Size{Input: tokens(float64(d.TextBytes) * min(e.input.or(tokensPerByte), tokensPerByte) / 2)}
	if d.Cacheable || e.cached.or(0) > 0 {
		s.CacheRead = s.Input
	}
	// OpenAI documents that it charges max_tokens when that is larger, and often does not.
	if reserve == provider.ReserveAdd {
		s.MaxTokens = tokens(float64(d.MaxTokens))
	}
	return s
}

// measured returns the estimate with what the response counted in its place.
func measured(estimate provider.Size, u record.Usage) provider.Size {
	if input, ok := u.Input.Get(); ok {
		estimate.Input, estimate.CacheRead = tokens(float64(input)), tokens(float64(u.CacheRead.Or(0)))
	}
	estimate.Output = tokens(float64(u.Output.Or(int64(estimate.Output))))
	return estimate
}

func tokens(n float64) int32 { return int32(min(n+0.5, 1<<30)) }

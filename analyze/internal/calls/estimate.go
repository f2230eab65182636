package calls

import (
	"cmp"

	"github.com/ratelog/ratelog/analyze/internal/stats"
	"github.com/ratelog/ratelog/instrument/record"
)

// An Origin is what a call's size rests on.
type Origin uint8

// The origins, the surest first.
const (
	FromUsage Origin = iota
	FromInput        // only the output is estimated
	FromRequested
	FromBytes
	FromConversation
	FromSimilar
	FromNothing
)

func (o Origin) String() string {
	return [...]string{"usage", "input", "requested", "request_bytes", "conversation", "similar_calls", "unknown"}[o]
}

// estimate fills in the input or output that a call's attempts left unknown. talk is
// its conversation so far, or nil.
func (b *builder) estimate(c *Call, ch *chain, talk *conversation) Origin {
	usual, from := b.links.served.like(c.Labels), FromInput
	if c.Is(NoInput) {
		from = b.estimateInput(c, ch, talk, usual)
	}
	if c.Is(NoOutput) {
		b.estimateOutput(c, ch, usual)
	}
	if c.Is(NoInput) && b.fitRequested(c, ch) {
		from = FromRequested
	}
	if from == FromSimilar || from == FromConversation {
		c.Flags |= RoughSize
		b.RoughUnserved += int64(stats.OneIf(!c.Is(Served)))
	}
	b.SizedFrom[from]++
	return from
}

func (b *builder) estimateInput(c *Call, ch *chain, talk *conversation, usual *usualSizes) Origin {
	follows := talk != nil && talk.Turns > 0
	input, from := 0.0, FromBytes
	switch {
	case ch.bytes > 0 && usual.inputByBytes.X.N > 0:
		slope, fitted := usual.tokensPerByte()
		switch {
		case follows && talk.bytes > 0:
			input = float64(talk.input) + slope*float64(ch.bytes-talk.bytes)
		case fitted:
			input = usual.inputByBytes.At(float64(ch.bytes))
		default:
			input = slope * float64(ch.bytes)
		}
	case follows:
		input, from = float64(talk.wantedInput)+b.Conversations.usualStep(talk), FromConversation
	case usual.inputs().N == 0:
		return FromNothing
	case talk != nil && b.Conversations.openings.N >= fewestServed && b.Conversations.Steps.N > 0:
		input, from = b.Conversations.openings.Mean(), FromSimilar
	default:
		input, from = b.similarInput(c, ch, usual), FromSimilar
	}
	c.Input = stats.Clamp32(max(stats.Round(input), 1))
	if usual.anyCached() {
		c.CacheRead = b.Conversations.likelyCached(c, talk, &usual.cachedByInput)
	}
	return from
}

// refusedBy returns the budget that most likely kept a call from being admitted, and whether any did.
func (b *builder) refusedBy(c *Call) (record.Budget, bool) {
	return cmp.Or(c.Cause, b.Causes.Leader), c.Is(Refused) && !c.Is(Admitted)
}

// similarInput sizes a call of which nothing is known but how it was refused. A token
// budget refuses the larger calls, and its remainder says how large.
func (b *builder) similarInput(c *Call, ch *chain, usual *usualSizes) float64 {
	budget, refused := b.refusedBy(c)
	switch {
	case !refused || budget == record.OTPM || budget != record.NoBudget && !budget.CountsTokens():
		return usual.inputs().Mean()
	case (budget == record.TPM || budget == record.ITPM) && ch.remaining[budget] >= 0 && !usual.anyCached():
		left := float64(ch.remaining[budget]) - b.meters[budget].Admit.Output*usual.outputs.Mean()
		return b.links.served.inputs.meanAbove(left)
	}
	return usual.inputs().MeanBySize()
}

func (b *builder) estimateOutput(c *Call, ch *chain, usual *usualSizes) {
	// A remainder tells of the output only if a long answer, this many times the usual, could have exceeded it.
	const longAnswer = 4
	output := usual.outputs.Mean()
	// Where output is charged on admission, the long answers are the ones refused.
	if budget, refused := b.refusedBy(c); refused && ch.requested < 0 && (budget == record.OTPM || budget == record.TPM) {
		formula, remaining := &b.meters[budget].Admit, float64(ch.remaining[budget])
		without := formula.Of(c.Size)
		switch {
		case formula.Output == 0 || usual.outputs.N < fewestServed:
		case remaining >= 0 && (budget == record.OTPM || remaining < without+longAnswer*usual.outputs.MeanBySize()):
			output = max(output, b.links.served.outputs.meanAbove((remaining-without)/formula.Output))
		case budget == record.OTPM:
			output = usual.outputs.MeanBySize()
		}
	}
	if c.Output = stats.Clamp32(stats.Round(output)); c.MaxTokens > 0 {
		c.Output = min(c.Output, c.MaxTokens)
	}
}

// fitRequested sizes a call so that its charge is the provider's own figure. It
// reports whether that settles the input.
func (b *builder) fitRequested(c *Call, ch *chain) bool {
	budget := ch.requestedOf
	if budget == record.Tokens {
		budget = b.Terms.Rule.InputBudget()
	}
	if ch.requested <= 0 || !budget.CountsTokens() {
		return false
	}
	c.Size = b.meters[budget].Admit.Fit(c.Size, float64(ch.requested))
	return budget != record.OTPM
}

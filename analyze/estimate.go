package analyze

import (
	"cmp"

	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/provider"
)

// An origin is what a call's size rests on.
type origin uint8

const (
	fromUsage origin = iota
	fromInput        // only the output is estimated
	fromRequested
	fromBytes
	fromConversation
	fromSimilar
	fromNothing
	numOrigins = int(fromNothing)
)

func (o origin) String() string {
	return [...]string{"usage", "input", "requested", "request_bytes", "conversation", "similar_calls", "unknown"}[o]
}

// A sizer learns from served calls how large the others were.
type sizer struct {
	all      habits
	byLabels keyed[habits]
	// recent holds the latest served sizes.
	recent [256]provider.Size
	seen   int
}

// habits are the sizes of some traffic's served calls.
type habits struct {
	served int64
	// perByte fits input tokens to request bytes.
	perByte         line
	inputs, outputs moments
	// cached fits cache reads to input.
	cached line
	// durations are in milliseconds.
	durations moments
}

type moments struct{ n, sum, squares float64 }

func (m *moments) add(x float64) { m.n, m.sum, m.squares = m.n+1, m.sum+x, m.squares+x*x }

func (m *moments) mean() float64 { return m.sum / max(m.n, 1) }

// bySize is the mean of a value picked in proportion to its size, as a nearly
// empty token budget picks the calls that it refuses.
func (m *moments) bySize() float64 { return m.squares / max(m.sum, 1) }

func (h *habits) learn(d *draft) {
	h.inputs.add(float64(d.input))
	h.cached.add(float64(d.input), float64(min(d.size.CacheRead, d.input)))
	if d.durationMS > 0 {
		h.durations.add(float64(d.durationMS))
	}
	if d.bytes > 0 {
		h.perByte.add(float64(d.bytes), float64(d.input))
	}
	if d.output >= 0 {
		h.outputs.add(float64(d.output))
	}
}

// wellKnown is how many of some traffic's calls are learnt from before one in eight will do.
const wellKnown = 20_000

func (s *sizer) learn(d *draft) {
	if d.input < 0 {
		return
	}
	h, _ := s.byLabels.at(labelKey(d.labels))
	if h.served++; h.served > wellKnown && h.served%8 != 0 {
		return
	}
	h.learn(d)
	s.all.learn(d)
	s.recent[s.seen%len(s.recent)] = d.size
	s.seen++
}

// tokensPerByte is the slope of the fit where that is sound, else the plain ratio.
func (h *habits) tokensPerByte() (slope float64, fitted bool) {
	plain := h.perByte.y / h.perByte.x
	if slope = h.perByte.slope(); h.perByte.n >= 5 && slope > plain/2 && slope < plain*2 {
		return slope, true
	}
	return plain, false
}

// above returns the mean of the recent values that exceed floor.
func (s *sizer) above(floor float64, of func(provider.Size) float64) float64 {
	var m moments
	for _, size := range s.recent[:min(s.seen, len(s.recent))] {
		if v := of(size); v > floor {
			m.add(v)
		}
	}
	if m.n == 0 {
		return floor + 1
	}
	return m.mean()
}

// size fills in what a call's attempts left unknown. talk is its conversation so far, or nil.
func (p *pool) size(d *draft, talk *conversation) origin {
	if !d.is(admitted) {
		d.durationMS = clamp32(round(p.sizer.all.durations.mean()))
	}
	if d.input >= 0 && d.output >= 0 {
		return fromUsage
	}
	h := &p.sizer.all
	if own, _ := p.sizer.byLabels.at(labelKey(d.labels)); own.inputs.n >= 5 {
		h = own
	}
	from := fromInput
	if d.input < 0 {
		from = p.estimateInput(d, talk, h)
	}
	if d.output < 0 {
		p.estimateOutput(d, h)
	}
	if d.input < 0 && p.fitRequested(d) {
		from = fromRequested
	}
	if from == fromSimilar || from == fromConversation {
		if d.flags |= roughSize; !d.is(served) {
			p.rough++
		}
	}
	if from == fromNothing {
		p.unsized++
	} else {
		p.estimated[from]++
	}
	return from
}

func (p *pool) estimateInput(d *draft, talk *conversation, h *habits) origin {
	follows := talk != nil && talk.turns > 0
	input, from := 0.0, fromBytes
	switch {
	case d.bytes > 0 && h.perByte.n > 0:
		slope, fitted := h.tokensPerByte()
		switch {
		case follows && talk.bytes > 0:
			input = float64(talk.input) + slope*float64(d.bytes-talk.bytes)
		case fitted:
			input = h.perByte.at(float64(d.bytes))
		default:
			input = slope * float64(d.bytes)
		}
	case follows:
		input, from = float64(talk.wantedInput)+p.history.usualStep(talk), fromConversation
	case h.inputs.n == 0:
		return fromNothing
	default:
		input, from = p.similarInput(d, talk, h), fromSimilar
	}
	d.size.Input = clamp32(max(round(input), 1))
	if h.cached.y > 0 {
		d.size.CacheRead = p.history.likelyCached(d, talk, &h.cached)
	}
	return from
}

// similarInput sizes a call of which nothing is known but how it was refused.
func (p *pool) similarInput(d *draft, talk *conversation, h *habits) float64 {
	b := cmp.Or(d.cause, p.causes.leader())
	switch {
	case talk != nil && p.history.openings.n >= 5 && p.history.steps.n > 0:
		return p.history.openings.mean()
	case !d.is(refused) || d.is(admitted) || b == record.OTPM || b != record.NoBudget && !b.CountsTokens():
		return h.inputs.mean()
	case b == record.TPM || b == record.ITPM:
		if left := float64(d.remaining[b]); left >= 0 && h.cached.y == 0 {
			if b == record.TPM {
				left -= p.meters[b].Admit.Output * h.outputs.mean()
			}
			return p.sizer.above(left, func(s provider.Size) float64 { return float64(s.Input) })
		}
	}
	return h.inputs.bySize()
}

func (p *pool) estimateOutput(d *draft, h *habits) {
	output := h.outputs.mean()
	// Where output is charged on admission, the long answers are the ones refused.
	if b := cmp.Or(d.cause, p.causes.leader()); d.is(refused) && !d.is(admitted) && d.requested < 0 && (b == record.OTPM || b == record.TPM) {
		f := &p.meters[b].Admit
		without := f.Of(d.size)
		switch {
		case f.Output == 0 || h.outputs.n < 5:
		case d.remaining[b] >= 0 && (b == record.OTPM || float64(d.remaining[b]) < without+4*h.outputs.bySize()):
			floor := (float64(d.remaining[b]) - without) / f.Output
			output = max(output, p.sizer.above(floor, func(s provider.Size) float64 { return float64(s.Output) }))
		case b == record.OTPM:
			output = h.outputs.bySize()
		}
	}
	if d.size.Output = clamp32(round(output)); d.size.MaxTokens > 0 {
		d.size.Output = min(d.size.Output, d.size.MaxTokens)
	}
}

// fitRequested sizes a call so that its charge is the provider's own figure.
func (p *pool) fitRequested(d *draft) bool {
	b := d.requestedOf
	if b == record.Tokens {
		b = p.inputBudget()
	}
	if d.requested <= 0 || !b.CountsTokens() {
		return false
	}
	fitCharge(&d.size, &p.meters[b].Admit, float64(d.requested))
	return b != record.OTPM
}

// fitCharge changes a size, by its input if it can, so that a formula gives that charge.
func fitCharge(s *provider.Size, f *provider.Formula, charge float64) {
	if f.Input == 0 {
		if f.Output > 0 {
			s.Output = clamp32(round(charge / f.Output))
		}
		return
	}
	if f.Reserve == provider.ReserveLarger && float64(s.MaxTokens) >= charge {
		s.MaxTokens = clamp32(round(charge))
		s.Input = min(s.Input, s.MaxTokens)
		return
	}
	rest, plain := *s, *f
	if plain.Reserve == provider.ReserveLarger {
		plain.Reserve = provider.ReserveNone
	}
	if rest.Input = s.CacheRead; plain.Of(rest) > charge {
		rest = provider.Size{}
	}
	*s = rest
	s.Input = clamp32(int64(rest.Input) + round((charge-plain.Of(rest))/f.Input))
}

package analyze

import (
	"time"

	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/bucket"
	"github.com/ratelog/ratelog/internal/provider"
	"github.com/ratelog/ratelog/internal/table"
)

// A call is one unit of demand. It holds no pointers, so that a series can keep
// it as bytes.
type call struct {
	// at is when the call was first wanted, in Unix nanoseconds.
	at           int64
	conversation table.ID
	size         provider.Size
	labels       table.LabelsID
	// durationMS is that of the admitted attempt, which began delayMS after at.
	durationMS, delayMS int32
	// resent is the part of the input that the previous turn had carried.
	resent int32
	// weight is how many calls this one stands for.
	weight float32
	flags  flags
	// cause is the budget that first refused it, if known. For outside traffic
	// it is the only budget that the call draws on.
	cause record.Budget
}

type flags uint16

const (
	served       flags = 1 << iota
	admitted           // charged by the provider, even if cut short
	refused            // at any attempt
	refusedFirst       // at its first attempt
	oversize
	measured  // a served turn of a conversation, with usage
	roughSize // estimated without its request bytes
	paced     // held by a client-side limiter
	layered   // retried by two loops, one inside the other
	warm      // follows its previous turn within a prompt cache's lifetime
	outside   // stands for size.Input of traffic that is absent from the logs
	warmUp    // only sets the stage for a sampled stretch, and is not counted
	watched   // the subject of an explanation
)

func (c *call) is(f flags) bool { return c.flags&f != 0 }

// charge returns what the call takes from a meter's budget at its start.
func (c *call) charge(m *provider.Meter) float64 {
	if c.is(outside) {
		if c.cause != m.Budget {
			return 0
		}
		return float64(c.size.Input)
	}
	return m.Admit.Of(c.size) * float64(c.weight)
}

// finalCharge returns the charge that stands when the call has ended.
func (c *call) finalCharge(m *provider.Meter) float64 {
	if m.Settle == nil || c.is(outside) {
		return c.charge(m)
	}
	return m.Settle.Of(c.size) * float64(c.weight)
}

// debit takes the call's charge at that time, and arranges its settlement.
func (c *call) debit(b *bucket.Meter, m *provider.Meter, at int64, charge float64) {
	b.Debit(at, charge)
	if m.Settle != nil {
		b.Settle(at, at+c.duration(), c.finalCharge(m)-charge)
	}
}

// duration is in nanoseconds. Where none was recorded it is that of a model
// which starts in a second and writes 50 tokens a second.
func (c *call) duration() int64 {
	if c.durationMS > 0 {
		return int64(c.durationMS) * millisecond
	}
	return second + int64(c.size.Output)*second/50
}

// Lengths of time, in nanoseconds.
const (
	millisecond = int64(time.Millisecond)
	second      = int64(time.Second)
	minuteNS    = int64(time.Minute)
	hour        = int64(time.Hour)
	day         = 24 * hour
	week        = 7 * day
)

package bucket

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/ratelog/ratelog/instrument/record"
)

const second = int64(time.Second)

func textbook() Set {
	return Set{NewMeter(Shape{Budget: record.RPM}, 6), NewMeter(Shape{Budget: record.TPM}, 10_000)}
}

func near(t *testing.T, what string, got, want float64) {
	t.Helper()
	if math.Abs(got-want) > 1e-3 {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

func TestSecondLongMessageWaitsForTokens(t *testing.T) {
	set, message := textbook(), &Charge{record.RPM: 1, record.TPM: 8495}
	set.Take(0, message)
	near(t, "left", set[1].Remaining(0), 1505)
	const at = 8940 * int64(time.Millisecond)
	wait, short := set.Take(at, message)
	if short != record.TPM {
		t.Errorf("short = %v, want tpm", short)
	}
	near(t, "wait", wait.Seconds(), 33)
	near(t, "tokens", set[1].Remaining(at), 2995)
	near(t, "requests", set[0].Remaining(at), 5.894)
}

func TestOversizedChargeNeverFits(t *testing.T) {
	if wait, _ := textbook().Take(0, &Charge{record.TPM: 10_001}); wait != Never {
		t.Errorf("wait = %v, want Never", wait)
	}
}

func TestWindows(t *testing.T) {
	pacific := time.FixedZone("PST", -8*3600)
	for name, c := range map[string]struct {
		shape        Shape
		limit, takes float64
		at, again    int64 // in seconds
	}{
		"bucket":             {Shape{Budget: record.RPM}, 60, 60, 5, 6},
		"bucket by second":   {Shape{Budget: record.RPM, Window: time.Second}, 60, 1, 5, 6},
		"less than a second": {Shape{Budget: record.RPM, Window: time.Second}, 6, 1, 5, 15},
		"sliding":            {Shape{Budget: record.RPM, Algorithm: Sliding}, 60, 60, 5, 65},
		"sliding 10 s":       {Shape{Budget: record.RPM, Algorithm: Sliding, Window: 10 * time.Second}, 600, 100, 5, 15},
		"fixed":              {Shape{Budget: record.RPM, Algorithm: Fixed}, 60, 60, 5, 60},
		"Pacific day":        {Shape{Budget: record.RPD, Algorithm: Fixed, Zone: pacific}, 60, 60, 5, 8 * 3600},
	} {
		m, taken := NewMeter(c.shape, c.limit), 0.0
		for ; m.Fits(c.at*second, 1); taken++ {
			m.Debit(c.at*second, 1)
		}
		near(t, name+": admitted at once", taken, c.takes)
		near(t, name+": wait", m.Wait(c.at*second, 1).Seconds(), float64(c.again-c.at))
	}
}

func TestSettlementRefundsOnlyInsideTheWindow(t *testing.T) {
	m := NewMeter(Shape{Budget: record.TPM, Algorithm: Sliding}, 100_000)
	m.Debit(0, 33_000)
	m.Settle(0, 10*second, -27_000)
	m.Debit(second, 33_000)
	m.Settle(second, 70*second, -27_000)
	near(t, "reserved", m.Remaining(9*second), 34_000)
	near(t, "one settled", m.Remaining(10*second), 61_000)
	m.Debit(65*second, 50_000)
	near(t, "after a late settlement", m.Remaining(70*second), 50_000)
}

func TestInFlightReturnsAtSettlement(t *testing.T) {
	m := NewMeter(Shape{Budget: record.Concurrency, Algorithm: InFlight}, 1)
	m.Debit(0, 1)
	if m.Wait(3600*second, 1) != Never {
		t.Error("a slot came back without a settlement")
	}
	m.Settle(0, 3605*second, -1)
	near(t, "wait", m.Wait(3600*second, 1).Seconds(), 5)
}

func TestObserveAgreesWithTheProvider(t *testing.T) {
	for _, algorithm := range []Algorithm{TokenBucket, Sliding, Fixed} {
		m := NewMeter(Shape{Budget: record.TPM, Algorithm: algorithm}, 1000)
		m.Debit(0, 500)
		for _, remaining := range []float64{100, 900} {
			m.Observe(0, remaining)
			near(t, "remaining", m.Remaining(0), remaining)
		}
		near(t, "a minute on", m.Remaining(60*second), 1000)
	}
}

func TestProperties(t *testing.T) {
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 0))
		shape := Shape{Algorithm: Algorithm(seed % 3)}
		var set Set
		for _, shape.Budget = range []record.Budget{record.RPM, record.TPM} {
			set = append(set, NewMeter(shape, float64(1+r.IntN(2000))))
		}
		at, admitted := int64(0), 0.0
		for range 100 {
			at += r.Int64N(5 * second)
			charge := &Charge{record.RPM: float64(r.IntN(int(set[0].Limit()) + 1)), record.TPM: float64(r.IntN(int(set[1].Limit()) + 1))}
			before := [2]float64{set[0].Remaining(at), set[1].Remaining(at)}
			wait, _ := set.Take(at, charge)
			if wait > 0 {
				if before != [2]float64{set[0].Remaining(at), set[1].Remaining(at)} {
					t.Fatalf("seed %d: a refusal changed a balance", seed)
				}
				if wait > time.Millisecond && set.Fits(at+int64(wait-time.Millisecond), charge) {
					t.Fatalf("seed %d: it fits before the wait is over", seed)
				}
				at += int64(wait)
				if again, _ := set.Take(at, charge); again != 0 {
					t.Fatalf("seed %d: it does not fit after the wait", seed)
				}
			}
			admitted += charge[record.TPM]
			left, limit := set[1].Remaining(at), set[1].Limit()
			if left < -1e-5 || left > limit || admitted > limit*(1+float64(at)/float64(time.Minute))+1e-3 {
				t.Fatalf("seed %d: %v left of %v, %v admitted by %v", seed, left, limit, admitted, time.Duration(at))
			}
		}
	}
}

func ExampleSet_Take() {
	set := Set{NewMeter(Shape{Budget: record.TPM}, 10_000)}
	charge := &Charge{record.TPM: 8000}
	fmt.Println(set.Take(0, charge))
	wait, short := set.Take(0, charge)
	fmt.Println(wait.Round(time.Second), short)
	// Output:
	// 0s none
	// 36s tpm
}

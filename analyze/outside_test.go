package analyze

import (
	"cmp"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/ratelog/ratelog/analyze/internal/stats"
	"github.com/ratelog/ratelog/instrument/record"
)

func TestDrainBetweenTwoReadingsIsOutsideTraffic(t *testing.T) {
	p := only(t, []record.Attempt{
		with(ok(0, 10_000, 0), reading(record.TPM, 60_000, 50_000)),
		with(ok(10, 1000, 0), reading(record.TPM, 60_000, 20_000)), // 59,000 was expected
	}, Options{})
	b := p.Budgets[record.TPM]
	equal(t, "consumed", b.Outside.Consumed, 39_000)
	between(t, "share", *b.OutsideShare, 39.0/50, 39.0/40)
	known(t, "logged peak", b.Peak60s, 11_000)
	between(t, "required", *b.Required, 40_000, 50_000)
}

// quietHour is calls that meet a full bucket, whose headers show what charge gives.
func quietHour(charge func(in, out int64) int64) (log []record.Attempt) {
	r := rand.New(rand.NewPCG(1, 2))
	for i := range 100 {
		in, out := logNormal(r, 1000, 0.6), logNormal(r, 300, 0.6)
		log = append(log, with(ok(float64(30*i)+10*r.Float64(), in, out), capped(5000), reading(record.TPM, 90_000, 90_000-charge(in, out))))
	}
	return log
}

func TestOurOwnUsageIsNeverOutsideTraffic(t *testing.T) {
	for name, charge := range map[string]func(in, out int64) int64{
		"charged half as much again": func(in, out int64) int64 { return (in + out) * 3 / 2 },
		"output weighted":            func(in, out int64) int64 { return in + 5*out },
		"counted otherwise":          func(in, out int64) int64 { return in*(11+in%10)/10 + out },
		"charged far less":           func(in, _ int64) int64 { return in / 5 },
	} {
		b := only(t, quietHour(charge), Options{}).Budgets[record.TPM]
		withheld(t, name, b.OutsideShare)
		equal(t, name+": blames the charge", strings.Contains(b.OutsideWithheld, "than the rule charges"), true)
	}
	alike := all(quietHour(func(_, _ int64) int64 { return 1650 }), func(a *record.Attempt) { a.Usage = small(0).Usage })
	equal(t, "calls of one size, charged more", strings.Contains(only(t, alike, Options{}).Budgets[record.TPM].OutsideWithheld, "than the rule charges"), true)
	log := quietHour(func(in, out int64) int64 { return in + out })
	known(t, "as the rule says", only(t, log, Options{}).Budgets[record.TPM].OutsideShare, 0)
	for i := 0; i < len(log); i += 2 {
		log[i].Usage = record.Usage{}
	}
	withheld(t, "half the usage missing", only(t, log, Options{}).Budgets[record.TPM].OutsideShare)
}

func TestSkewedClockIsNotOutsideTraffic(t *testing.T) {
	for h := range trialHours(1) {
		h.world.evidence = headersOnly
		log := h.world.run(h.demand).log
		for i := range log {
			if log[i].CallID[len(log[i].CallID)-1]%2 == 0 {
				log[i].Start = log[i].Start.Add(2 * time.Second)
			}
		}
		for b, found := range only(t, log, Options{}).Budgets {
			between(t, h.name+" "+b.String(), *cmp.Or(found.OutsideShare, new(0.0)), 0, 0.02)
		}
	}
}

func TestHeadersOverruleTheDocumentedCharge(t *testing.T) {
	log := all(quietHour(func(in, _ int64) int64 { return in }), to("openai", "gpt-4.1"))
	p := only(t, log, Options{})
	equal(t, "charge", p.Budgets[record.TPM].Charge, "input")
	equal(t, "noted", len(p.Rule.Changes), 1)
	known(t, "outside", p.Budgets[record.TPM].OutsideShare, 0)

	log = all(quietHour(func(in, _ int64) int64 { return max(in, 5000) }), to("openai", "gpt-4.1"))
	equal(t, "where they agree", len(only(t, log, Options{}).Rule.Changes), 0)
}

func TestAfternoonJobIsNotSpreadOverTheDay(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	var demand []want
	for at := 0.0; at < 2*86_400; at += 40 * r.ExpFloat64() {
		demand = append(demand, want{at: at, in: logNormal(r, 1500, 0.5), out: 100})
	}
	for at := 0.0; at < 2*86_400; at += 4 {
		if hour := math.Mod(at/3600, 24); hour >= 14 && hour < 15 {
			demand = append(demand, want{at: at, in: 4000, out: 100, foreign: true})
		}
	}
	happened := (&world{limits: limits{record.TPM: 60_000}, evidence: statedCause, random: r}).run(byTime(demand))
	consumed := only(t, happened.log, Options{}).Budgets[record.TPM].Outside.Consumed
	between(t, "consumed over the truth", float64(consumed)/happened.takenByForeign[record.TPM], 0.85, 1.15)
}

func TestSmoothOutsideTrafficIsMeasuredByItsRate(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	demand := singles(r, 900, 9000, 0.8, 300, 0.5)
	for at := 0.0; at < 3600; at += 0.05 {
		demand = append(demand, want{at: at, in: 100, foreign: true})
	}
	happened := (&world{limits: limits{record.TPM: 450_000}, evidence: statedCause, noisy: true, random: r}).run(byTime(demand))
	truth := happened.takenByForeign[record.TPM] / happened.taken[record.TPM]
	between(t, "share", *only(t, happened.log, Options{}).Budgets[record.TPM].OutsideShare, truth-0.05, truth+0.05)
}

func TestWindowInTheHeadersIsNotOutsideTraffic(t *testing.T) {
	for foreign, algorithm := range map[bool]string{false: "sliding 60 s window", true: "token bucket"} {
		r := rand.New(rand.NewPCG(1, 1))
		demand := withForeign(singles(r, 2000, 1000, 0.5, 200, 0.5), 0.1*float64(stats.OneIf(foreign)), true, r)
		var log []record.Attempt
		for i, c := range demand {
			left := int64(300_000)
			for k := i; k >= 0 && demand[k].at > c.at-60; k-- {
				left -= demand[k].in + demand[k].out
			}
			if !c.foreign {
				log = append(log, with(ok(c.at, c.in, c.out), reading(record.TPM, 300_000, left)))
			}
		}
		b := only(t, log, Options{}).Budgets[record.TPM]
		equal(t, "algorithm", b.Algorithm, algorithm)
		withheld(t, "share", b.OutsideShare)
		withheld(t, "ask", b.Ask)
	}
}

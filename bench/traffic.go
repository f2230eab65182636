package main

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/agenda"
	"github.com/ratelog/ratelog/internal/bucket"
	"github.com/ratelog/ratelog/internal/provider"
)

// A model is one simulated pool and the conversations that use it.
type model struct {
	provider, name, service string
	// perMinute is how many conversations begin in an average minute.
	perMinute float64
	// The means of a conversation.
	turns, opening, message, answer, thinkSeconds float64
	maxTokens, rpm, tpm                           int64
}

// A traffic is some pools, and how their load varies.
type traffic struct {
	models []model
	// dailySwing is how far the load rises above its mean in a day, as a share of that mean.
	dailySwing   float64
	weeklyGrowth float64
	// outside is the share of conversations that draw on the limits and are not logged.
	outside float64
}

// busyWeek has eight million attempts in a week, of which its limits refuse a quarter.
var busyWeek = traffic{dailySwing: 0.15, models: []model{
	{"openai", "gpt-4.1", "support-chat", 30, 7, 1800, 250, 350, 25, 1024, 5000, 950_000},
	{"openai", "gpt-4.1-mini", "search", 90, 1.5, 900, 80, 120, 10, 512, 140, 2_000_000},
	{"openai", "gpt-4o", "coding-agent", 6, 22, 6000, 900, 250, 4, 4096, 5000, 3_200_000},
	{"openai", "gpt-4o-mini", "moderation", 80, 1, 400, 50, 20, 5, 64, 5000, 2_000_000},
	{"openai", "o4-mini", "documents", 14, 2, 14000, 400, 900, 40, 8192, 1000, 470_000},
	{"mistral_ai", "mistral-large", "support-chat", 10, 5, 1500, 200, 300, 25, 1024, 600, 190_000},
}}

// sixWeeks has eight million attempts in six weeks, on keys that other clients use too.
var sixWeeks = traffic{dailySwing: 0.6, weeklyGrowth: 0.05, outside: 0.14, models: []model{
	{"openai", "gpt-4.1", "support-chat", 6.5, 7, 1800, 250, 350, 25, 1024, 5000, 330_000},
	{"openai", "gpt-4.1-mini", "search", 25, 1.5, 900, 80, 120, 10, 512, 70, 2_000_000},
	{"openai", "gpt-4o", "coding-agent", 1.2, 22, 6000, 900, 250, 4, 4096, 5000, 1_100_000},
	{"openai", "o4-mini", "documents", 3, 2, 14000, 400, 900, 40, 8192, 1000, 180_000},
}}

// onePool has all its attempts in one pool.
var onePool = traffic{dailySwing: 0.15, models: []model{
	{"openai", "gpt-4.1", "support-chat", 85, 7, 1800, 250, 350, 25, 1024, 5000, 2_700_000},
}}

// load is the factor on a pool's arrivals, that many minutes after the beginning.
func (t *traffic) load(minutes float64, pool int) float64 {
	const day, week, surge = 1440, 7 * 1440, 37
	daily := 1 + t.dailySwing*math.Sin(2*math.Pi*minutes/day)
	return daily * (1 + 0.4*math.Sin(2*math.Pi*minutes/surge+float64(pool))) * math.Pow(1+t.weeklyGrowth, minutes/week)
}

// An attempt is one simulated exchange.
type attempt struct {
	*model
	start, end                     int64
	conversation, call             [2]uint64
	retries                        int64
	exhausted                      record.Budget
	input, output, cached, bytes   int64
	retryAfterMS, rpmLeft, tpmLeft int64
}

func (a *attempt) status() int64 {
	if a.exhausted != record.NoBudget {
		return 429
	}
	return 200
}

// A conversation sends its whole history with each turn, and retries twice as the SDKs do.
type conversation struct {
	attempt
	pool      int
	turnsLeft int
	outside   bool
}

// simulate delivers n attempts in order of ending.
func (t *traffic) simulate(n int, deliver func(*attempt)) {
	random := rand.New(rand.NewPCG(1, 2))
	around := func(mean float64) float64 { return mean * math.Exp(0.6*random.NormFloat64()-0.18) }
	begin := time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC).UnixNano()
	var (
		arrivals agenda.Agenda[int]
		sending  agenda.Agenda[*conversation]
		ending   agenda.Agenda[attempt]
		rules    []provider.Rule
		meters   []bucket.Set
	)
	for i, m := range t.models {
		rule := provider.Lookup(m.provider).Rule(record.Source{Provider: m.provider, Model: m.name})
		rules = append(rules, rule)
		meters = append(meters, bucket.Set{bucket.NewMeter(rule.Meter(record.RPM).Shape, float64(m.rpm)), bucket.NewMeter(rule.Meter(record.TPM).Shape, float64(m.tpm))})
		arrivals.Push(begin+int64(i)*1e6, i)
	}
	for n > 0 {
		if !sending.Due(arrivals.Next()) {
			at, pool := arrivals.Pop()
			m := &t.models[pool]
			c := &conversation{pool: pool, turnsLeft: int(random.ExpFloat64()*(m.turns-1) + 1.5)}
			c.attempt = attempt{model: m, conversation: [2]uint64{random.Uint64(), random.Uint64()}, input: int64(around(m.opening))}
			c.outside = t.outside > 0 && random.Float64() < t.outside
			sending.Push(at, c)
			load := t.load(float64(at-begin)/60e9, pool)
			arrivals.Push(at+int64(random.ExpFloat64()*60e6/(m.perMinute*load))*1e3, pool)
			continue
		}
		at, c := sending.Pop()
		for ; n > 0 && ending.Due(at); n-- {
			_, done := ending.Pop()
			deliver(&done)
		}
		a, set := &c.attempt, meters[c.pool]
		a.start = at
		if a.retries == 0 {
			a.call, a.output = [2]uint64{random.Uint64(), random.Uint64()}, min(int64(around(a.answer))+1, a.maxTokens)
			a.bytes = a.input*4 + random.Int64N(a.input/4+1)
		}
		charge := bucket.Charge{record.RPM: 1, record.TPM: rules[c.pool].Meter(record.TPM).Admit.Of(sizeOf(a))}
		wait, short := set.Take(at, &charge)
		a.exhausted, a.retryAfterMS = short, min(wait, time.Minute).Milliseconds()+1
		a.rpmLeft, a.tpmLeft = max(int64(set[0].Remaining(at)), 0), max(int64(set[1].Remaining(at)), 0)
		a.end = at + int64(around(40e3))*1e3
		if short == record.NoBudget {
			a.end += int64(around(300e3+float64(a.output)*12e3)) * 1e3
		}
		if !c.outside {
			ending.Push(a.end, *a)
		}
		if short != record.NoBudget && a.retries < 2 {
			a.retries++
			sending.Push(a.end+max(a.retryAfterMS*1e3, int64(around(250e3))<<a.retries)*1e3, c)
		} else if c.turnsLeft > 1 {
			c.turnsLeft--
			a.retries, a.cached = 0, a.input/128*128
			a.input += a.output + int64(around(a.message))
			if a.input > 120_000 {
				a.input, a.cached = a.input/5, 0 // the history is summarised
			}
			sending.Push(a.end+int64(around(a.thinkSeconds*1e6))*1e3, c)
		}
	}
}

func sizeOf(a *attempt) provider.Size {
	return provider.Size{Input: int32(a.input), Output: int32(a.output), CacheRead: int32(a.cached), MaxTokens: int32(a.maxTokens)}
}

package provider

import (
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/ratelog/ratelog/instrument/record"
)

func (q *inquiry) header(name string) string {
	if q.lookup == nil || name == "" {
		return ""
	}
	return strings.TrimSpace(q.lookup(name))
}

// number returns a header's value times scale. Negative values, which Azure
// sends for "unknown", are unknown.
func (q *inquiry) number(name string, scale float64) record.Count {
	value := q.header(name)
	if value == "" {
		return record.Count{}
	}
	n, err := strconv.ParseFloat(value, 64)
	if err != nil || !(n >= 0 && n*scale < maxFigure) {
		return record.Count{}
	}
	return record.CountOf(int64(math.Round(n * scale)))
}

func (q *inquiry) count(name string) record.Count { return q.number(name, 1) }

// until returns the milliseconds from the response to t. The server's own clock
// is preferred, because ours may differ from it.
func (q *inquiry) until(t time.Time) record.Count {
	if !q.dated {
		q.dated = true
		if date := q.header("date"); date != "" {
			if sent, err := http.ParseTime(date); err == nil {
				q.at = sent
			}
		}
	}
	if q.at.IsZero() {
		return record.Count{}
	}
	return millis(min(t.Sub(q.at), 366*24*time.Hour))
}

// retryAfter returns the wait asked for, from the most exact source that has one.
func (q *inquiry) retryAfter() record.Count {
	for _, name := range [...]string{"retry-after-ms", "x-ms-retry-after-ms", "x-amz-retry-after"} {
		// Azure sends 0 here beside a real Retry-After.
		if ms := q.count(name); ms.Or(0) > 0 {
			return ms
		}
	}
	if ms := q.number("retry-after", 1000); ms.Known() {
		return ms
	}
	if date := q.header("retry-after"); date != "" {
		if t, err := http.ParseTime(date); err == nil {
			return q.until(t)
		}
	}
	return waitIn(q.text)
}

// readLimits fills Readings from the provider's own headers, or else from those
// that gateways and compatible servers use.
func (q *inquiry) readLimits() {
	if q.lookup == nil {
		return
	}
	if q.provider.limits != nil {
		q.provider.limits(q)
		if q.Readings != (record.Readings{}) || q.provider.ownHeadersOnly {
			return
		}
	}
	if q.header("x-ratelimit") == "true" { // Together's mark: its names are OpenAI's, for a second
		togetherLimits(q)
		return
	}
	for _, read := range [...]func(*inquiry){openAILimits, anthropicLimits, windowedLimits, standardLimits} {
		read(q)
		if q.Readings != (record.Readings{}) {
			return
		}
	}
}

// limitHeaders are the names under which one budget is reported.
type limitHeaders struct{ limit, remaining, reset string }

func xRateLimit(suffix string) limitHeaders {
	return limitHeaders{"x-ratelimit-limit-" + suffix, "x-ratelimit-remaining-" + suffix, "x-ratelimit-reset-" + suffix}
}

// reading reads one budget. A reset is a duration with its unit, or a time. A
// bare number is left unknown: it is seconds on some servers and milliseconds on others.
func (q *inquiry) reading(h limitHeaders) record.Reading {
	r := record.Reading{Limit: q.count(h.limit), Remaining: q.count(h.remaining)}
	if r == (record.Reading{}) {
		return r
	}
	switch reset := q.header(h.reset); {
	case strings.HasSuffix(reset, "s"), strings.HasSuffix(reset, "m"), strings.HasSuffix(reset, "h"):
		if d, err := time.ParseDuration(reset); err == nil {
			r.ResetMS = millis(d)
		}
	case strings.Contains(reset, "T"):
		if t, err := time.Parse(time.RFC3339, reset); err == nil {
			r.ResetMS = q.until(t)
		}
	}
	return r
}

// windowedHeaders carry their window in their name. Cerebras and Mistral send them.
var windowedHeaders = []struct {
	limitHeaders
	budget record.Budget
}{
	{xRateLimit("requests-minute"), record.RPM},
	{xRateLimit("req-minute"), record.RPM},
	{xRateLimit("req-60-second"), record.RPM},
	{xRateLimit("tokens-minute"), record.TPM},
	{limitHeaders{limit: "x-ratelimitbysize-limit-minute", remaining: "x-ratelimitbysize-remaining-minute"}, record.TPM},
	{xRateLimit("requests-day"), record.RPD},
	{xRateLimit("tokens-day"), record.TPD},
	{xRateLimit("req-10-second"), record.Requests},
	{xRateLimit("requests-hour"), record.Requests},
	{xRateLimit("tokens-5-minute"), record.Tokens},
	{xRateLimit("tokens-hour"), record.Tokens},
	{xRateLimit("tokens-month"), record.Tokens},
}

func windowedLimits(q *inquiry) {
	for _, h := range windowedHeaders {
		q.note(h.budget, q.reading(h.limitHeaders))
	}
}

// note keeps a reading, or for a budget that has none, whether it is empty.
func (q *inquiry) note(b record.Budget, r record.Reading) {
	switch {
	case b.Metered() && r != (record.Reading{}):
		q.Readings[b] = r
	case r.Remaining.Or(1) == 0:
		q.drained = b
	}
}

// standardLimits reads the IETF RateLimit-Policy and RateLimit fields, which are
// lists joined by policy name. They have no unit for tokens.
func standardLimits(q *inquiry) {
	states := q.header("ratelimit")
	for policy := range strings.SplitSeq(strings.ReplaceAll(q.header("ratelimit-policy"), " ", ""), ",") {
		name, _, _ := strings.Cut(policy, ";")
		budget := record.Requests
		switch window := countAfter(policy, ";w=").Or(0); {
		case name == "" || strings.Contains(policy, "content-bytes"):
			continue
		case strings.Contains(policy, "concurrent-requests"):
			budget = record.Concurrency
		case window == 60:
			budget = record.RPM
		case window == 86400:
			budget = record.RPD
		}
		_, state, _ := strings.Cut(strings.ReplaceAll(states, " ", ""), name)
		state, _, _ = strings.Cut(state, ",")
		q.note(budget, record.Reading{Limit: countAfter(policy, ";q="), Remaining: countAfter(state, ";r=")})
	}
}

// Silent reports whether the provider is known to send no rate-limit headers.
func (p *Provider) Silent() bool { return p.silent }

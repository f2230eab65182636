package provider

import (
	"net/http"
	"regexp"
	"strings"

	"github.com/ratelog/ratelog/instrument/quota"
	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/bucket"
)

var anthropic = Provider{
	Name:    "anthropic",
	Title:   "Anthropic",
	Aliases: []string{"anthropic.messages", "claude"},
	rule:    anthropicRule,
	forms:   map[string]Form{"anthropic": anthropicForm},
	family:  anthropicFamily,
	models:  []string{"claude-"},
	hosts:   []string{"api.anthropic.com"},
	limits:  anthropicLimits,
	markers: []marker{
		means(record.Ramp, "maximum usage increase rate"),
		means(record.Billing, "enforced_spend_limit_reached"),
		means(record.Billing, "api usage limits"),
		means(record.Billing, "credit balance is too low"),
		means(record.Billing, "billing_error"),
		means(record.ContextLength, "prompt is too long"),
		means(record.ContextLength, "exceed context limit"),
		exhausts(record.Concurrency, "number of concurrent connections"),
	},
	refusal: anthropicRefusal,
}

func anthropicHeaders(budget string) limitHeaders {
	prefix := "anthropic-ratelimit-" + budget
	return limitHeaders{prefix + "-limit", prefix + "-remaining", prefix + "-reset"}
}

var (
	anthropicRequests = anthropicHeaders("requests")
	anthropicInput    = anthropicHeaders("input-tokens")
	anthropicOutput   = anthropicHeaders("output-tokens")
	anthropicTokens   = anthropicHeaders("tokens")
)

func anthropicLimits(q *inquiry) {
	input, output := q.reading(anthropicInput), q.reading(anthropicOutput)
	q.note(record.RPM, q.reading(anthropicRequests))
	q.note(record.ITPM, input)
	q.note(record.OTPM, output)
	// "tokens" is the sum of the two, or a copy of one, unless a workspace has a
	// tighter limit of its own. A refusal may leave out the parts of the sum.
	total := q.count(anthropicTokens.limit)
	alone := !input.Limit.Known() && !output.Limit.Known() && q.status != http.StatusTooManyRequests
	tighter := input.Limit.Known() && output.Limit.Known() && total != input.Limit && total != output.Limit &&
		total.Or(0) < input.Limit.Or(0)+output.Limit.Or(0)
	if total.Known() && (alone || tighter) {
		q.note(record.TPM, q.reading(anthropicTokens))
	}
}

// anthropicRefusal reads "would exceed … rate limit … of 450,000 input tokens per
// minute". An oversize request gets the same words, from a budget that is full.
func anthropicRefusal(q *inquiry) {
	_, rest, found := strings.Cut(q.text, "would exceed")
	if !found || !q.Exhausted.Metered() {
		return
	}
	q.stateLimit(q.Exhausted, countAfter(rest, " of "))
	if !q.Exhausted.CountsTokens() {
		return
	}
	r := q.Readings[q.Exhausted]
	full := r.Limit.Known() && r.Remaining == r.Limit
	hopeless := q.header("x-should-retry") == "false" && !q.RetryAfterMS.Known() && r.Remaining.Or(1) > 0
	if full || hopeless {
		q.Outcome = record.Oversize
	}
}

var (
	opus4      = regexp.MustCompile(`^claude-opus-4[-.][5-8]$`)
	sonnet4    = regexp.MustCompile(`^claude-sonnet-4[-.][56]$`)
	haiku3dot5 = regexp.MustCompile(`3[-.]5-haiku|haiku-3[-.]5`)
)

func anthropicFamily(model string) string {
	switch {
	case opus4.MatchString(model):
		return "claude-opus-4.x"
	case sonnet4.MatchString(model):
		return "claude-sonnet-4.x"
	}
	return model
}

func anthropicRule(src record.Source) Rule {
	input, total := uncachedInput, uncachedTotal
	if haiku3dot5.MatchString(strings.ToLower(src.Model)) {
		input, total = allInput, allTokens
	}
	return Rule{
		Name:   "anthropic",
		AsOf:   "2026-08-01",
		Source: "https://platform.claude.com/docs/en/api/rate-limits",
		Meters: []Meter{
			meter(record.RPM, bucket.TokenBucket, perRequest),
			meter(record.ITPM, bucket.TokenBucket, input),
			meter(record.OTPM, bucket.TokenBucket, outputOnly),
			optional(meter(record.TPM, bucket.TokenBucket, total)), // a workspace's own limit
		},
	}
}

var anthropicForm = Form{
	AsOf: "2026-08-01", Source: "https://platform.claude.com/docs/en/api/rate-limits",
	Route: "Send it from the Limits page of the Claude Console.",
	Gate:  "Anthropic takes requests once 50% of the current limits is in use", GateShare: 0.5,
	ladders: []ladder{
		{`fable-5$`, []Tier{anthropicTier("Start", 1000, 500e3, 100e3), anthropicTier("Build", 2000, 1500e3, 300e3), anthropicTier("Scale", 4000, 4e6, 800e3)}},
		{`(opus|sonnet)-(4[-.][5-8]|5)\b|haiku-4[-.]5`, []Tier{
			anthropicTier("Start", 1000, 2e6, 400e3), anthropicTier("Build", 5000, 5e6, 1e6), anthropicTier("Scale", 10000, 10e6, 2e6),
		}},
	},
}

func anthropicTier(name string, rpm, itpm, otpm int64) Tier {
	return Tier{Name: name, Limits: quota.Limits{record.RPM: rpm, record.ITPM: itpm, record.OTPM: otpm}}
}

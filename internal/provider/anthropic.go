package provider

import (
	"net/http"
	"strings"
	"time"

	"github.com/ratelog/ratelog/instrument/quota"
	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/bucket"
)

var anthropic = Provider{
	Name:    "anthropic",
	Title:   "Anthropic",
	Aliases: []string{"anthropic.messages", "claude"},
	rule:    anthropicRule,
	offers:  map[string]*Offer{"anthropic": &anthropicOffer},
	catalog: claudeModels,
	share:   func(key *record.Source, _ string) { key.Region = "" }, // where inference runs does not split a pool
	family:  anthropicFamily,
	models:  []string{"claude-"},
	hosts:   []string{"api.anthropic.com"},
	limits:  anthropicLimits,
	markers: []marker{
		means(record.Ramp, "maximum usage increase rate"),
		exhausts(record.Subscription, "claude ai usage limit reached"),
		exhausts(record.Subscription, "hit your limit · resets"),
		exhausts(record.Subscription, "-hour limit reached"),
		exhausts(record.Subscription, "weekly limit reached"),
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
	fastInput         = limitHeaders{"anthropic-fast-input-tokens-limit", "anthropic-fast-input-tokens-remaining", "anthropic-fast-input-tokens-reset"}
	fastOutput        = limitHeaders{"anthropic-fast-output-tokens-limit", "anthropic-fast-output-tokens-remaining", "anthropic-fast-output-tokens-reset"}
)

func anthropicLimits(q *inquiry) {
	input, output := q.reading(anthropicInput), q.reading(anthropicOutput)
	q.note(record.RPM, q.reading(anthropicRequests))
	if q.asked == fast || !input.Limit.Known() {
		fastIn, fastOut := q.reading(fastInput), q.reading(fastOutput)
		if fastIn.Limit.Known() || fastOut.Limit.Known() {
			q.note(record.ITPM, fastIn)
			q.note(record.OTPM, fastOut)
			q.Tier = fast
			return
		}
	}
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
	if q.has("fast mode") {
		q.Tier = fast
	}
	if q.header("anthropic-ratelimit-unified-status") == "rejected" {
		q.Exhausted = record.Subscription
		if reset, stated := q.count("anthropic-ratelimit-unified-reset").Get(); stated && !q.RetryAfterMS.Known() {
			q.RetryAfterMS = q.until(time.Unix(reset, 0))
		}
	}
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

// anthropicFamily follows the page on rate limits. That Fable and Mythos 5.1 share with 5 is second-hand, from October 2026.
func anthropicFamily(model string) string {
	switch c := claudeOf(model); {
	case !strings.HasPrefix(model, "claude-"):
	case c.is("opus", 45, 48), c.is("sonnet", 45, 46):
		return "claude-" + c.line + "-4.x"
	case c.is("fable", 50, 51), c.is("mythos", 50, 51):
		return "claude-" + c.line + "-5"
	}
	return model
}

func anthropicRule(src record.Source) Rule {
	input, total := uncachedInput, uncachedTotal
	if claudeOf(src.Model).is("haiku", 35, 35) {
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
			optional(meter(record.TPM, bucket.TokenBucket, total)),
		},
		TPMIsOwnCap: true,
	}
}

var anthropicOffer = Offer{
	Citation: quota.Citation{AsOf: "2026-08-01", Source: "https://platform.claude.com/docs/en/api/rate-limits"},
	Route:    "Send it from the Limits page of the Claude Console.",
	Gate:     "Anthropic takes requests once 50% of the current limits is in use", GateShare: 0.5,
	Fields: []Field{
		{"Organization ID", Sender},
		{"Contact", Sender},
		{"Models", Model},
		{"Current limits", PresentLimits},
		{"Requested limits", RequestedLimits},
		{"Steady requests per minute", SteadyRequests},
		{"Peak requests per minute", PeakRequests},
		{"Steady tokens per minute", SteadyTokens},
		{"Peak input tokens per minute", PeakInput},
		{"Peak output tokens per minute", PeakOutput},
		{"Share of input that is cached", CachedShare},
		{"Expected growth", Growth},
		{"Use case", UseCase},
	},
	ownCap: &ownCap{
		"workspace limit", "organisation",
		"An administrator sets it in the Claude Console, on the workspace's Limits tab. A change takes up to an hour.",
	},
	grant: func(n *Need) quota.Grant {
		l := anthropicLadder(n)
		l.reach = "Anthropic places an organisation by its history of use, with no published thresholds; a request from the Console can bring that forward."
		l.below = "The present limit is under the lowest published tier. A new organisation starts there, and so may a workspace's own limit, which you can raise yourself: check first."
		return l.grant(n, quota.Grant{Kind: quota.HigherTier, Name: "Custom", Steps: []string{"Custom limits come through Anthropic's sales team."}})
	},
}

func anthropicLadder(n *Need) ladder {
	tiers := func(limits ...[3]int64) (list []quota.Tier) {
		for i, l := range limits {
			name := [...]string{"Start", "Build", "Scale"}[i]
			list = append(list, quota.Tier{Name: name, Limits: quota.Limits{record.RPM: l[0], record.ITPM: l[1], record.OTPM: l[2]}})
		}
		return list
	}
	start := [3]int64{1000, 2e6, 400e3}
	secondHand := quota.Citation{AsOf: "2026-10-01", Source: "https://platform.claude.com/docs/en/api/rate-limits", SecondHand: true}
	switch c := claudeOf(n.Model); {
	case n.Deployment == fast:
	case c.is("opus", 45, 50), c.is("sonnet", 45, 50), c.is("haiku", 45, 45):
		return ladder{tiers: tiers(start, [3]int64{5000, 5e6, 1e6}, [3]int64{10000, 10e6, 2e6})}
	case c.is("fable", 50, 51):
		return ladder{tiers: tiers([3]int64{1000, 500e3, 100e3}, [3]int64{2000, 1500e3, 300e3}, [3]int64{4000, 4e6, 800e3}), Citation: secondHand}
	case c.is("haiku", 35, 35):
		return ladder{tiers: tiers([3]int64{1000, 100e3, 20e3}, [3]int64{2000, 200e3, 40e3}, [3]int64{4000, 400e3, 80e3})}
	case c.is("opus", 55, 55), c.is("sonnet", 55, 55), c.is("haiku", 55, 55):
		return ladder{tiers: tiers(start), unfinished: true, Citation: secondHand}
	}
	return ladder{}
}

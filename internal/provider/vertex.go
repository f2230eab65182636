package provider

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ratelog/ratelog/instrument/quota"
	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/bucket"
)

var vertex = Provider{
	Name:    "gcp.vertex_ai",
	Title:   "Vertex AI",
	Aliases: []string{"vertex", "vertex_ai", "vertexai", "vertex-ai", "vertex_ai_beta", "google_vertexai", "google-vertex", "google.vertex.chat"},
	rule:    vertexRule,
	share:   vertexShare,
	unit:    gsu,
	offers:  map[string]*Offer{"vertex": &vertexOffer, "vertex-claude": &vertexClaudeOffer},
	catalog: slices.Concat(geminiModels, claudeModels),
	silent:  true,
	hosts:   []string{"aiplatform*.googleapis.com"},
	ownsPath: func(path string) bool {
		return strings.Contains(path, "/publishers/") && strings.Contains(path, "/models/")
	},
	markers: []marker{
		exhausts(record.ITPM, "input_tokens_per_minute_per_base_model"),
		exhausts(record.OTPM, "output_tokens_per_minute_per_base_model"),
		exhausts(record.TPM, "tokens_per_minute_per_base_model"),
		exhausts(record.RPM, "requests_per_base_model"),
		exhausts(record.RPM, "requests_per_minute"),
		means(record.Throttled, "quota exceeded for aiplatform"),
		exhausts(record.TPM, provisionedText),
		means(record.Overloaded, "vertex-ai/generative-ai/docs/error-code-429"),
	},
	// With no metric named, these mean that the shared pool was busy.
	ownMarkers: []marker{
		means(record.Throttled, "quota exceeded"),
		means(record.Overloaded, "resource exhausted"),
		means(record.Overloaded, "resource has been exhausted"),
		means(record.Overloaded, "resource_exhausted"),
		means(record.Overloaded, "resourceexhausted"),
	},
	refusal: provisionedRefusal,
}

// provisionedText is how Vertex AI says that the capacity which was bought ran out. Azure's wording is not established.
const provisionedText = "exceeded the provisioned throughput"

func provisionedRefusal(q *inquiry) {
	if q.has(provisionedText) || q.has("provisioned-managed") {
		q.Tier, q.Exhausted = Provisioned, record.TPM
	}
}

func vertexRule(src record.Source) Rule {
	rule := Rule{
		Name:    "vertex",
		AsOf:    "2027-01-02",
		Source:  "https://cloud.google.com/vertex-ai/generative-ai/docs/standard-paygo",
		Meters:  []Meter{meter(record.RPM, bucket.Sliding, perRequest)},
		Assumed: true,
	}
	if isClaude(src.Model) {
		rule.Name, rule.AsOf, rule.Source = "vertex-claude", vertexQuotas.AsOf, vertexQuotas.Source
	}
	switch c := claudeOf(src.Model); {
	case !isClaude(src.Model):
		rule.Shared, rule.Meters = true, append(rule.Meters, meter(record.TPM, bucket.Sliding, allTokens))
	case c.version == 37:
		rule.Meters = append(rule.Meters, meter(record.TPM, bucket.Sliding, uncachedTotal))
	case c.known() && c.version < 40:
		rule.Meters = append(rule.Meters, meter(record.TPM, bucket.Sliding, allTokens))
	default:
		rule.Meters = append(rule.Meters, meter(record.ITPM, bucket.Sliding, uncachedInput), meter(record.OTPM, bucket.Sliding, outputOnly))
	}
	return rule
}

var vertexQuotas = quota.Citation{AsOf: "2026-09-28", Source: "https://docs.cloud.google.com/vertex-ai/generative-ai/docs/partner-models/claude/quotas"}

// endpointPrefixes begin the names of the metrics of the endpoints on which a lineage shares one quota.
var endpointPrefixes = map[string]string{"global": "global_", "us": "us_multi_region_", "eu": "eu_multi_region_"}

// Lineage returns the name of the models that share one quota on Vertex AI's global and multi-region endpoints, or "".
func Lineage(src record.Source) string {
	c := claudeOf(src.Model)
	sharesQuota := c.is("opus", 48, latest) || c.is("sonnet", 50, latest) || c.is("fable", 50, latest) || c.is("haiku", 55, latest)
	if src.Provider == "gcp.vertex_ai" && sharesQuota {
		return "claude-" + c.line
	}
	return ""
}

func vertexShare(key *record.Source, _ string) {
	if key.Tier == "" && endpointPrefixes[strings.ToLower(key.Region)] != "" {
		key.Model = cmp.Or(Lineage(*key), key.Model)
	}
}

var vertexOffer = Offer{
	Citation: gsuTable,
	Route:    "Gemini on Vertex AI has no quota to request. Order Provisioned Throughput in the console.",
	grant:    (*Need).bought,
}

var vertexClaudeOffer = Offer{
	Citation: vertexQuotas,
	Route:    "Request it on the Quotas page of the Google Cloud console.",
	Fields: []Field{
		{"Project", Sender},
		{"Contact details", Sender},
		{"Quota", QuotaName},
		{"Region", Region},
		{"Current value", PresentLimits},
		{"New value", RequestedLimits},
		{"Steady requests per minute", SteadyRequests},
		{"Peak requests per minute", PeakRequests},
		{"Peak input tokens per minute", PeakInput},
		{"Peak output tokens per minute", PeakOutput},
		{"Request description", Justification},
	},
	grant: vertexClaudeGrant,
}

func vertexClaudeGrant(n *Need) quota.Grant {
	metrics := map[record.Budget]string{
		record.RPM: "requests", record.TPM: "tokens_per_minute", record.ITPM: "input_tokens_per_minute", record.OTPM: "output_tokens_per_minute",
	}
	key := record.Source{Provider: n.Provider, Model: Undated(n.Model), Region: n.Region}
	vertexShare(&key, n.Model)
	baseModel, prefix := "anthropic-"+cmp.Or(BaseModel(key.Model), "MODEL"), endpointPrefixes[strings.ToLower(n.Region)]
	if n.Deployment == fast {
		baseModel += "-fast"
	}
	g := quota.Grant{Kind: quota.HigherQuota, Limits: n.asks()}
	for _, b := range n.Short {
		if metrics[b] != "" {
			g.Quotas = append(g.Quotas, quota.Named{Budget: b, Name: prefix + "online_prediction_" + metrics[b] + "_per_base_model"})
			g.Name = g.Quotas[0].Name
		}
	}
	g.Steps = []string{"On the Quotas page of the Google Cloud console, find that metric with the base_model " + baseModel + "."}
	if n.Region == "" {
		g.Steps = append(g.Steps, "The log names no region. On the global endpoint the metric's name begins with global_.")
	}
	if usual := vertexDefaults(claudeOf(n.Model)); usual != nil && prefix == "global_" && n.Deployment != fast {
		g.Steps = append(g.Steps, "The published default there is "+listLimits(usual)+".")
	}
	return g
}

// vertexDefaults returns a model's default quota on the global endpoint, or nil.
func vertexDefaults(c claude) quota.Limits {
	of := func(requests, input int64) quota.Limits {
		return quota.Limits{record.RPM: requests, record.ITPM: input, record.OTPM: input / 10}
	}
	switch {
	case c.is("opus", 48, latest), c.is("fable", 50, latest):
		return of(2000, 20e6)
	case c.is("sonnet", 50, latest):
		return of(2500, 25e6)
	case c.is("opus", 47, 47):
		return of(800, 8e6)
	case c.is("opus", 45, 46):
		return of(400, 4e6)
	case c.is("sonnet", 45, 46):
		return of(1500, 1500e3)
	case c.is("haiku", 45, 45):
		return of(2500, 2500e3)
	}
	return nil
}

var gsuTable = quota.Citation{AsOf: "2026-07-01", Source: "https://docs.cloud.google.com/vertex-ai/generative-ai/docs/provisioned-throughput/supported-models"}

// A gsuRate is what one generative AI scale unit gives for a model.
type gsuRate struct {
	perSecond, least int64
	weights          Formula
}

const gsuLongAbove = 200_000

// The weight of a cache read is not listed for Gemini 2.5, so it is taken to be that of other input.
var geminiGSUs = map[string]gsuRate{
	"gemini-3.5-flash":      {675, 1, Formula{Input: 1, CacheRead: 0.1, Output: 6}},
	"gemini-3-flash":        {2015, 1, Formula{Input: 1, CacheRead: 0.1, Output: 6}},
	"gemini-3.1-flash-lite": {4030, 1, Formula{Input: 1, CacheRead: 0.1, Output: 6}},
	"gemini-3.1-pro":        {500, 1, Formula{Input: 1, CacheRead: 0.1, Output: 6, LongAbove: gsuLongAbove}},
	"gemini-2.5-pro":        {650, 1, Formula{Input: 1, CacheRead: 1, Output: 8, LongAbove: gsuLongAbove}},
	"gemini-2.5-flash":      {2690, 1, Formula{Input: 1, CacheRead: 1, Output: 9}},
	"gemini-2.5-flash-lite": {8070, 1, Formula{Input: 1, CacheRead: 1, Output: 4}},
}

func gsu(model string) *Unit {
	u := &Unit{Name: "GSU", Product: "Provisioned Throughput", Step: 1, Order: "Order it in the console, for a week, one or three months, or a year.", Citation: gsuTable}
	rate, listed := geminiGSUs[strings.TrimSuffix(Undated(model), "-preview")]
	if !listed {
		rate = gsuRate{0, 1, uncachedTotal}
	}
	if isClaude(model) {
		u.Order, u.WriteSurcharge, rate.weights = "Order it through your Google Cloud account team.", 0.25, Formula{Input: 1, CacheRead: 0.1, Output: 5}
	}
	switch c := claudeOf(model); {
	case c.is("sonnet", 40, 45):
		rate.perSecond, rate.least, rate.weights.LongAbove = 350, 25, gsuLongAbove
	case c.is("sonnet", 46, 50):
		rate.perSecond, rate.least = 350, 25
	case c.is("opus", 45, 48):
		rate.perSecond, rate.least = 210, 35
	case c.is("haiku", 45, 45):
		rate.perSecond, rate.least = 1050, 8
	case c.is("fable", 50, 50):
		rate.perSecond = 105
	}
	u.TPM, u.Least, u.Weights = 60*rate.perSecond, rate.least, rate.weights
	return u
}

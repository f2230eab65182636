package provider

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/ratelog/ratelog/instrument/quota"
	"github.com/ratelog/ratelog/instrument/record"
)

var (
	bedrockQuotas = quota.Citation{AsOf: "2026-11-01", Source: "https://docs.aws.amazon.com/bedrock/latest/userguide/quotas-runtime.html"}
	bedrockTiers  = quota.Citation{Source: "https://docs.aws.amazon.com/bedrock/latest/userguide/service-tiers-inference.html"}
)

// The Reserved tier is sold in thousands of tokens a minute, from these amounts.
const reservedStep = 1000

var leastReserved = quota.Limits{record.ITPM: 100_000, record.OTPM: 10_000}

// bedrockFields are what support asks once a request is open, as AWS's own guide and reports from the field give them.
var bedrockFields = []Field{
	{"AWS account ID", Sender},
	{"Company name", Sender},
	{"Contact", Sender},
	{"Region", Region},
	{"Model ID", Model},
	{"Quota name", QuotaName},
	{"Current value", PresentLimits},
	{"Requested value", RequestedLimits},
	{"Cross-region inference", Profile},
	{"Input and output modalities", Sender},
	{"Steady state TPM", SteadyTokens},
	{"Peak TPM", PeakTokens},
	{"Steady state RPM", SteadyRequests},
	{"Peak RPM", PeakRequests},
	{"Average input tokens per request", MeanInput},
	{"Average output tokens per request", MeanOutput},
	{"Requests with over 25k input tokens", LargeShare},
	{"Usage growth projections", Growth},
	{"Use case description", UseCase},
}

var bedrockOffer = Offer{
	Citation: bedrockQuotas,
	Route:    "Support follows a request with questions, which this text answers.",
	Fields:   bedrockFields,
	Gate:     "AWS gives priority to accounts that consume their quota", GateShare: mostOfALimit,
	grant: bedrockGrant,
}

var mantleOffer = Offer{
	Citation: quota.Citation{AsOf: "2027-01-02", Source: "https://docs.aws.amazon.com/bedrock/latest/userguide/quotas-mantle.html"},
	Route:    "Open an AWS support case that names the bedrock-mantle endpoint.",
	Fields:   bedrockFields,
}

// bedrockTitles gives the names that Service Quotas has for some models, which follow no rule. They are second-hand, from April to October 2026.
var bedrockTitles = map[string]string{
	"anthropic.claude-fable-5":    "Anthropic Claude Fable 5",
	"anthropic.claude-fable-5-1":  "Anthropic Claude Fable 5.1",
	"anthropic.claude-haiku-4-5":  "Anthropic Claude Haiku 4.5",
	"anthropic.claude-opus-4-5":   "Anthropic Claude Opus 4.5",
	"anthropic.claude-opus-4-6":   "Anthropic Claude Opus 4.6 V1",
	"anthropic.claude-opus-4-7":   "Anthropic Claude Opus 4.7",
	"anthropic.claude-opus-4-8":   "Anthropic Claude Opus 4.8",
	"anthropic.claude-opus-5":     "Anthropic Claude Opus 5",
	"anthropic.claude-opus-5-5":   "Anthropic Claude Opus 5.5",
	"anthropic.claude-sonnet-4-5": "Anthropic Claude Sonnet 4.5 V1",
	"anthropic.claude-sonnet-4-6": "Anthropic Claude Sonnet 4.6",
	"anthropic.claude-sonnet-5":   "Anthropic Claude Sonnet 5",
	"amazon.nova-micro":           "Amazon Nova Micro",
	"amazon.nova-lite":            "Amazon Nova Lite",
	"amazon.nova-pro":             "Amazon Nova Pro",
	"amazon.nova-2-lite":          "Amazon Nova 2 Lite",
}

// bedrockCodes gives the codes of some quotas, by name.
var bedrockCodes = map[string]string{
	"On-demand model inference tokens per minute for Anthropic Claude Sonnet 4.6":             "L-5F5A169C",
	"On-demand model inference requests per minute for Anthropic Claude Sonnet 4.6":           "L-9B878FAE",
	"Cross-region model inference tokens per minute for Anthropic Claude Sonnet 4.6":          "L-15B8E632",
	"Cross-region model inference requests per minute for Anthropic Claude Sonnet 4.6":        "L-00FF3314",
	"Global cross-region model inference tokens per minute for Anthropic Claude Sonnet 4.6":   "L-7BEE40FB",
	"Global cross-region model inference requests per minute for Anthropic Claude Sonnet 4.6": "L-F6E116D7",
	dailyCapName: "L-E3F10727",
}

// dailyCapName and its code are second-hand.
const dailyCapName = "Cross-Model Max Tokens Per Day"

func bedrockModels() []string {
	models := slices.Collect(maps.Keys(bedrockTitles))
	for _, model := range claudeModels {
		models = append(models, "anthropic."+model)
	}
	slices.Sort(models)
	return slices.Compact(models)
}

// bedrockTitle returns a model's name in Service Quotas, or else a part of it to search for, or "".
func bedrockTitle(model string) (title string, exact bool) {
	for id, title := range bedrockTitles {
		if SameModel(id, model) {
			return title, true
		}
	}
	if c := claudeOf(model); c.known() {
		return "Anthropic " + c.title(), false
	}
	return "", false
}

const onDemand = "On-demand"

// ProfileKind returns the kind of quota that a Bedrock model id draws on, as the quota's name begins, or "" if the id does not show it.
func ProfileKind(id string) string {
	switch prefix, _ := bedrockProfile(id); {
	case prefix == "global":
		return "Global cross-region"
	case prefix != "":
		return "Cross-region"
	case bedrockModel().MatchString(id) && !strings.HasPrefix(id, "arn:"):
		return onDemand
	}
	return ""
}

// awsRegion keeps whatever else a log calls a region out of a command.
var awsRegion = regexp.MustCompile(`^[a-z]{2}(-[a-z]+)+-\d$`)

func bedrockGrant(n *Need) quota.Grant {
	kind, region := ProfileKind(n.Model), cmp.Or(awsRegion.FindString(n.Region), "REGION")
	title, exact := bedrockTitle(n.Model)
	g := quota.Grant{Kind: quota.HigherQuota, Limits: n.asks()}
	var requests []string
	for _, b := range n.Short {
		counted := map[record.Budget]string{record.RPM: "requests", record.TPM: "tokens"}[b]
		name := fmt.Sprintf("%s model inference %s per minute for %s", cmp.Or(kind, "Cross-region"), counted, cmp.Or(title, BaseModel(n.Model), "the model"))
		switch {
		case b == record.TPD:
			name, g.Citation = dailyCapName, quota.Citation{AsOf: "2026-10-01", Source: bedrockQuotas.Source, SecondHand: true}
			g.Steps = append(g.Steps, "The daily cap is for all models of the account and region together, and is raised only by a support case.")
		case counted == "":
			continue
		case kind != onDemand:
			requests = append(requests, fmt.Sprintf("aws service-quotas request-service-quota-increase --service-code bedrock --quota-code %s --desired-value %d --region %s",
				cmp.Or(bedrockCodes[name], "CODE"), g.Limits[b], region))
		}
		g.Quotas = append(g.Quotas, quota.Named{Budget: b, Name: name, Code: bedrockCodes[name]})
	}
	if len(g.Quotas) == 0 {
		return g
	}
	g.Name = g.Quotas[0].Name
	sought := cmp.Or(title, "per minute")
	if len(requests) > 0 {
		g.Steps = append(g.Steps, "Request it in Service Quotas, in the console or by command. Plan on 1 to 3 business days.")
	}
	switch {
	case len(g.Quotas) == 1 && g.Name == dailyCapName:
		sought = "Tokens Per Day"
	case kind == onDemand:
		g.Steps = append(g.Steps, "Service Quotas cannot adjust an on-demand quota. Call the model through a cross-region profile, which has a quota of its own; "+
			"or request that one, and ask support for this in the same case.")
	case kind == "":
		g.Steps = append(g.Steps, "The log does not show which profile the calls use. A global one has a quota of its own, whose name begins with Global.")
	case !exact:
		g.Steps = append(g.Steps, "Service Quotas may spell the model's name otherwise.")
	}
	find := fmt.Sprintf(`aws service-quotas list-service-quotas --service-code bedrock --region %s --output text `+
		`--query "Quotas[?contains(QuotaName, '%s')].[QuotaCode, Value, QuotaName]"`, region, sought)
	g.Commands = append([]string{find}, requests...)
	if strings.Contains(strings.Join(requests, ""), "CODE") {
		g.Steps = append(g.Steps, "The first command finds the code that goes in place of CODE.")
	}
	return g
}

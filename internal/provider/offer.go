package provider

import (
	"maps"
	"slices"
	"strings"

	"github.com/ratelog/ratelog/instrument/quota"
	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/prose"
)

// An Offer is what a provider can grant under one of its rules, and how it wants to be asked.
type Offer struct {
	quota.Citation
	// Route says where a request goes.
	Route string
	// Fields are what its form or its support asks. Nil means the usual ones.
	Fields []Field
	// Words are the provider's own names for budgets.
	Words map[record.Budget]string
	// Gate is the provider's condition, and GateShare the use of a limit that meets it.
	Gate      string
	GateShare float64

	// ownCap says where customers set a cap of their own, if they can.
	ownCap *ownCap
	// grant returns what would meet a need that no such cap explains. Nil means a plain request.
	grant func(*Need) quota.Grant
	// unrelated says how a higher tier lifts the limits that are not on requests or tokens.
	unrelated map[record.Budget][]string
	// ratio returns the TPM that come with each RPM, where they come only together, or 0 if that is not known.
	ratio func(*Need) float64
}

// An ownCap is a limit that the customer sets, below the account's.
type ownCap struct{ name, account, how string }

// mostOfALimit stands in where a provider wants a quota to be in use, and gives no figure.
const mostOfALimit = 0.8

// OfferOf returns the offer for a rule's name. That of an unknown one is a plain request.
func OfferOf(rule string) *Offer {
	for _, p := range providers {
		if offer, ok := p.offers[rule]; ok {
			return offer
		}
	}
	return &Offer{}
}

// A Need is a pool's shortfall, with what the config and the analysis add to it.
type Need struct {
	quota.Shortfall
	// Account holds the account's limits, where Present is known to be a cap within them.
	Account quota.Limits
	// Tiers, if set, are the user's.
	Tiers []quota.Tier
	// Unit is that of the capacity which the pool has or could buy, Weighted the TPM that it needs by the
	// unit's weights, and Units how many it has.
	Unit     *Unit
	Weighted float64
	Units    int64
}

// asks returns what is enough for the budgets that are short.
func (n *Need) asks() quota.Limits {
	asks := quota.Limits{}
	for _, b := range n.Short {
		asks[b] = n.Enough[b]
	}
	return asks
}

// Grant returns how a need can be met.
func (o *Offer) Grant(n *Need) quota.Grant {
	switch {
	case n.RanOut.Unrelated() && o.unrelated[n.RanOut] != nil:
		return quota.Grant{Kind: quota.HigherTier, Steps: slices.Clone(o.unrelated[n.RanOut]), Citation: o.Citation}
	case n.RanOut.Unrelated():
		return quota.Grant{Kind: quota.NoGrant}
	case IsBought(n.Tier):
		return n.bought()
	}
	capped := slices.DeleteFunc(slices.Clone(n.Short), func(b record.Budget) bool { return n.Account[b] <= n.Present[b] })
	beyond := slices.DeleteFunc(slices.Clone(n.Short), func(b record.Budget) bool { return n.Enough[b] <= n.Account[b] })
	own := o.ownCap
	if own == nil {
		own = &ownCap{"limit", "account", "Raise it where it was set."}
	}
	if len(beyond) == 0 && len(capped) > 0 {
		room := "The " + own.account + " has " + listLimits(n.Account) + ", so no request is needed."
		steps, citation := []string{own.how + " " + room}, quota.Citation{AsOf: o.AsOf, Source: o.Source}
		return quota.Grant{Kind: quota.OwnSetting, Name: own.name, Limits: n.asks(), Steps: steps, Citation: citation}
	}
	// What the provider grants is the account's limit, not the cap within it.
	ofAccount := *n
	ofAccount.Short, ofAccount.Present = beyond, maps.Clone(n.Present)
	maps.Copy(ofAccount.Present, n.Account)
	g := quota.Grant{Kind: quota.HigherQuota, Limits: ofAccount.asks()}
	switch {
	case n.Tiers != nil:
		g = ladder{tiers: n.Tiers, Citation: quota.Citation{Source: "the config"}}.grant(&ofAccount, quota.Grant{Kind: quota.HigherQuota})
	case o.grant != nil:
		g = o.grant(&ofAccount)
	}
	if g.Source == "" {
		g.Citation = o.Citation
	}
	if len(capped) > 0 {
		g.Steps = append(g.Steps, "Your own "+own.name+" is lower still, and must rise too. "+own.how)
	}
	if n.Unit != nil && n.Unit.TPM > 0 && n.Weighted > 0 && g.Kind != quota.Provisioned {
		g.Alternative = new(n.bought())
	}
	return g
}

// TPMPerRPM returns the tokens a minute that must be asked for with each request a minute, or 0 if they come apart.
func (o *Offer) TPMPerRPM(n *Need) float64 {
	if o.ratio == nil {
		return 0
	}
	return o.ratio(n)
}

// listLimits writes limits in the budgets' order: 1,000 RPM and 2,000,000 ITPM.
func listLimits(limits quota.Limits) string {
	var parts []string
	for _, b := range slices.Sorted(maps.Keys(limits)) {
		parts = append(parts, prose.Count(limits[b])+" "+prose.Budget(b))
	}
	if n := len(parts) - 1; n > 0 {
		return strings.Join(parts[:n], ", ") + " and " + parts[n]
	}
	return strings.Join(parts, "")
}

// roundUp returns the least multiple of step that is no less than n.
func roundUp(n, step int64) int64 { return (n + step - 1) / step * step }

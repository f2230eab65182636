package provider

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/ratelog/ratelog/instrument/quota"
	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/bucket"
	"github.com/ratelog/ratelog/internal/prose"
)

// Terms are the rule and the user's settings for one source.
type Terms struct {
	Rule Rule
	// Pool is the same for all sources that share limits. Its model may be a family, and its tier is a lane.
	Pool record.Source
	// Model is the one that serves the source. It is empty if only the customer's own name for that is known.
	Model  string
	Limits quota.Limits
	Prices *quota.Prices
	// Units is how many are provisioned, if that is known. The rest are as an override's.
	Units         int64
	AccountLimits quota.Limits
	Tiers         []quota.Tier
	// Changes say, a sentence each, how Rule differs from the provider's own.
	Changes []string

	// changed marks the budgets whose meter the user has set.
	changed [record.NumMetered]bool
}

// SetsMeter reports whether the user has said how a budget is metered.
// That of provisioned capacity is as fixed, since the provider's own way of sizing it is.
func (t *Terms) SetsMeter(b record.Budget) bool { return t.changed[b] || t.Rule.Unit != nil }

// Shown returns the terms with the meter that some evidence shows in place of the rule's.
func (t Terms) Shown(evidence string, shown Meter) Terms {
	t.Rule.Meters, t.Changes = slices.Clone(t.Rule.Meters), slices.Clone(t.Changes)
	m := t.Rule.Meter(shown.Budget)
	change := func(what string, now, before string) {
		t.Changes = append(t.Changes, fmt.Sprintf("The %s show how %s is %s (%s), which is used in place of the rule's (%s).",
			evidence, prose.Budget(m.Budget), what, now, before))
	}
	if shown.Admit != m.Admit {
		change("charged", shown.Charging(), m.Charging())
	}
	if shown.Shape != m.Shape {
		change("enforced", shown.String(), m.String())
	}
	// A provider counts tokens in one way, by the minute and by the day.
	daily := t.Rule.Meter(record.TPD)
	if m.Budget == record.TPM && daily != nil && daily.Admit == m.Admit && !t.SetsMeter(record.TPD) {
		daily.Admit = shown.Admit
	}
	*m = shown
	return t
}

// TermsFor returns what applies to a source. answered is the model that its responses name, if any do.
// Overrides apply in order, so a later one wins.
func TermsFor(src record.Source, answered string, overrides []quota.Override) Terms {
	p, served := Lookup(src.Provider), src
	src.Provider, served.Provider = p.Name, p.Name
	ownName := p.namesModel != nil && p.namesModel(src.Model)
	if ownName && answered != "" {
		served.Model = answered
	}
	var matching []*quota.Override
	for i := range overrides {
		if o := &overrides[i]; Matches(o, src) || served.Model != src.Model && Matches(o, served) {
			matching = append(matching, o)
			served.Model = cmp.Or(o.Serves, served.Model)
			if o.Provisioned > 0 && src.Tier != Batch && (src.Tier == "" || p.ProvisionsDeployments()) {
				served.Tier = Provisioned
			}
		}
	}
	t := Terms{Rule: p.Rule(served), Pool: src, Limits: quota.Limits{}, AccountLimits: quota.Limits{}}
	if !ownName || served.Model != src.Model || p.Serves(src.Model) {
		t.Model = served.Model
	}
	t.Pool.Model, t.Pool.Tier = p.Family(src.Model), Lane(served.Tier)
	if p.share != nil {
		p.share(&t.Pool, served.Model)
	}
	for _, o := range matching {
		t.apply(o, served)
	}
	if unit := t.Rule.Unit; unit == nil {
		t.Units = 0
	} else if t.Units*unit.TPM > 0 {
		t.Limits[record.TPM] = t.Units * unit.TPM
	}
	return t
}

// NamesModel reports whether an override is for a source's model by name, not by a pattern for any.
func NamesModel(o *quota.Override, src record.Source) bool {
	return (o.Match.Model != "" && o.Match.Model != "*" || len(o.Models) > 0) && Matches(o, src)
}

// Matches reports whether an override applies to a source.
func Matches(o *quota.Override, src record.Source) bool {
	same := func(want, got string) bool { return want == "" || strings.EqualFold(want, got) }
	model := o.Match.Model == "" && len(o.Models) == 0
	for _, pattern := range append([]string{o.Match.Model}, o.Models...) {
		pattern = PublicModel(pattern)
		model = model || pattern != "" && (Glob(pattern, src.Model) || Glob(Undated(pattern), Undated(src.Model)))
	}
	return model && (o.Match.Provider == "" || Lookup(o.Match.Provider).Name == Lookup(src.Provider).Name) &&
		same(o.Match.Account, src.Account) && same(o.Match.Region, src.Region) && same(o.Match.Deployment, src.Deployment) &&
		(same(o.Match.Tier, src.Tier) || same(o.Match.Tier, Lane(src.Tier)))
}

func (t *Terms) apply(o *quota.Override, src record.Source) {
	t.Prices = cmp.Or(o.Prices, t.Prices)
	t.Pool.Model = cmp.Or(o.Pool, t.Pool.Model)
	if t.Pool.Tier == Batch {
		return
	}
	maps.Copy(t.Limits, o.Limits)
	maps.Copy(t.AccountLimits, o.AccountLimits)
	t.Units = cmp.Or(o.Provisioned, t.Units)
	if o.Tiers != nil {
		t.Tiers = o.Tiers
	}
	if o.Rule != "" {
		t.Rule = Lookup(o.Rule).Rule(src)
		t.Changes = []string{fmt.Sprintf("The config chooses the %s rule.", t.Rule.Name)}
	}
	t.Rule.UnsetCap = cmp.Or(int32(min(o.UnsetMaxTokens, math.MaxInt32)), t.Rule.UnsetCap)
	if unit := t.Rule.Unit; unit != nil {
		unit.TPM = cmp.Or(o.TPMPerUnit, unit.TPM)
	}
	if o.RefusalsCount != nil {
		t.Rule.RefusalsCount = *o.RefusalsCount
	}
	for _, change := range o.Meters {
		if m := t.Rule.Meter(change.Budget); m != nil {
			m.apply(change)
			t.changed[m.Budget] = true
			t.Changes = append(t.Changes, fmt.Sprintf("Your settings make %s: %s; %s.", prose.Budget(m.Budget), m.Charging(), m.Shape))
		}
		if change.Budget == record.TPM && change.Output != nil {
			t.Rule.Guess = ""
		}
	}
}

var (
	algorithms = map[quota.Algorithm]bucket.Algorithm{quota.TokenBucket: bucket.TokenBucket, quota.Sliding: bucket.Sliding, quota.Fixed: bucket.Fixed}
	reserves   = map[quota.Reserve]Reserve{quota.Ignored: ReserveNone, quota.Added: ReserveAdd, quota.Larger: ReserveLarger}
)

func (m *Meter) apply(o quota.Meter) {
	if algorithm, ok := algorithms[o.Algorithm]; ok {
		m.Algorithm = algorithm
	}
	if o.Window > 0 {
		m.Window = o.Window
	}
	if m.Settle != nil {
		m.Settle = new(*m.Settle) // the built-in formulas are shared
	}
	final := m.Standing()
	if o.Input != nil {
		final.Input = *o.Input
	}
	if o.CacheRead != nil {
		final.CacheRead = *o.CacheRead
	}
	if o.Output != nil {
		final.Output = *o.Output
	}
	if reserve, ok := reserves[o.MaxTokens]; ok {
		m.Admit.Reserve = reserve
	}
}

// Glob reports whether name matches pattern, in any letter case, where * stands
// for any text. Unlike path.Match it crosses the slashes that model names hold.
func Glob(pattern, name string) bool {
	parts := strings.Split(strings.ToLower(pattern), "*")
	rest, ok := strings.CutPrefix(strings.ToLower(name), parts[0])
	if len(parts) == 1 {
		return ok && rest == ""
	}
	for _, part := range parts[1 : len(parts)-1] {
		var found bool
		_, rest, found = strings.Cut(rest, part)
		ok = ok && found
	}
	return ok && strings.HasSuffix(rest, parts[len(parts)-1])
}

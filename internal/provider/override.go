package provider

import (
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/bucket"
)

// Limits holds the size of some budgets.
type Limits map[record.Budget]int64

// An Override is what the user knows about some traffic, beyond the built-in rules.
type Override struct {
	// Match selects sources. An empty field matches anything, and * in Model any text.
	Match record.Source
	// Models are further patterns for Match.Model.
	Models []string
	// Pool, if set, puts every matching model in one pool of that name.
	Pool   string
	Limits Limits
	// Rule names a provider whose rule applies in place of the source's own.
	Rule          string
	RefusalsCount *bool
	Meters        []MeterOverride
	Prices        *Prices
}

// A MeterOverride changes one meter of a rule. Nil and zero fields change nothing.
type MeterOverride struct {
	Budget    record.Budget
	Algorithm *bucket.Algorithm
	Window    time.Duration
	// The weights apply to the charge that stands when an attempt has ended.
	Input, CacheRead, Output *float64
	// Reserve applies to the charge at its start.
	Reserve *Reserve
}

// Prices are per million tokens. A nil cache price means the input price.
type Prices struct {
	Input, Output         float64
	CacheRead, CacheWrite *float64
}

// Overrides apply in order, so a later one wins.
type Overrides []Override

// Terms are the rule and the user's settings for one source.
type Terms struct {
	Rule Rule
	// Family names the model's pool.
	Family string
	Limits Limits
	Prices *Prices
	// Changes say, a sentence each, how Rule differs from the provider's own.
	Changes []string

	// changed marks the budgets whose meter the user has set.
	changed [record.NumMetered]bool
}

// SetsMeter reports whether the user has said how a budget is metered.
func (t *Terms) SetsMeter(b record.Budget) bool { return t.changed[b] }

// Terms returns what applies to a source.
func (list Overrides) Terms(src record.Source) Terms {
	p := Lookup(src.Provider)
	t := Terms{Rule: p.Rule(src), Family: p.Family(src.Model), Limits: Limits{}}
	for i := range list {
		if o := &list[i]; o.matches(src) {
			o.apply(src, &t)
		}
	}
	return t
}

func (o *Override) matches(src record.Source) bool {
	same := func(want, got string) bool { return want == "" || strings.EqualFold(want, got) }
	model := o.Match.Model == "" && len(o.Models) == 0
	for _, pattern := range append([]string{o.Match.Model}, o.Models...) {
		model = model || pattern != "" && (Glob(pattern, src.Model) || Glob(Undated(pattern), Undated(src.Model)))
	}
	return model && (o.Match.Provider == "" || Lookup(o.Match.Provider).Name == Lookup(src.Provider).Name) &&
		same(o.Match.Account, src.Account) && same(o.Match.Region, src.Region) && same(o.Match.Deployment, src.Deployment)
}

func (o *Override) apply(src record.Source, t *Terms) {
	maps.Copy(t.Limits, o.Limits)
	if o.Pool != "" {
		t.Family = o.Pool
	}
	if o.Prices != nil {
		t.Prices = o.Prices
	}
	if o.Rule != "" {
		t.Rule = Lookup(o.Rule).Rule(src)
		t.Changes = []string{fmt.Sprintf("The config chooses the %s rule.", t.Rule.Name)}
	}
	if o.RefusalsCount != nil {
		t.Rule.RefusalsCount = *o.RefusalsCount
	}
	for _, change := range o.Meters {
		if m := t.Rule.Meter(change.Budget); m != nil {
			change.apply(m)
			t.changed[m.Budget] = true
			t.Changes = append(t.Changes, fmt.Sprintf("Your settings make %s: %s; %s.", strings.ToUpper(m.Budget.String()), m.Charging(), m.Shape))
		}
	}
}

func (o MeterOverride) apply(m *Meter) {
	if o.Algorithm != nil {
		m.Algorithm = *o.Algorithm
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
	if o.Reserve != nil {
		m.Admit.Reserve = *o.Reserve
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

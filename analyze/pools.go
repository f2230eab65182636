package analyze

import (
	"maps"
	"slices"
	"strings"

	"github.com/ratelog/ratelog/analyze/findings"
	"github.com/ratelog/ratelog/analyze/internal/attempts"
	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/provider"
	"github.com/ratelog/ratelog/internal/table"
)

// A pool is the traffic that shares a set of limits, and the terms that apply to it.
type pool struct {
	findings.PoolID
	// key is its source, with the provider's own name and the model's family.
	key      record.Source
	sources  []table.SourceID
	terms    provider.Terms
	attempts *attempts.Pool
	// byModelName is true if no attempt names the provider.
	byModelName bool
	// tookProfile is true if it has the calls of an application profile that is only assumed to copy its model.
	tookProfile bool
	// guests are the calls that the scenario moves to it.
	guests []*guests
	// dailyDraw is what it wants of a daily cap that it shares. It is found when first needed.
	dailyDraw lazy[draw]
}

// pools sorts the log's sources into pools, adds any that only the scenario has, and keeps those that the options select.
func (a *analysis) pools() ([]*pool, error) {
	byKey := map[record.Source]*pool{}
	for _, s := range a.placeSources() {
		terms := provider.TermsFor(s.Source, s.answered, a.Overrides)
		p := byKey[terms.Pool]
		if p == nil {
			p = &pool{key: terms.Pool, terms: terms, byModelName: terms.Pool.Provider != provider.Generic}
			byKey[p.key], a.all = p, append(a.all, p)
		}
		p.sources, p.byModelName = append(p.sources, s.id), p.byModelName && a.table.Source(s.id).Provider == ""
		p.tookProfile = p.tookProfile || s.assumed && terms.Model == s.answered
	}
	a.all = a.adoptStrays(a.all)
	for _, p := range a.all {
		a.open(p)
	}
	if err := a.planScenario(); err != nil {
		return nil, err
	}
	selected, err := findings.Select(a.all, a.Pools)
	for _, p := range a.all {
		// Limits that are given for a model are its ordinary ones, where it has others too.
		ordinary := p.key
		ordinary.Tier = ""
		hasOthers := provider.IsBought(p.Tier) && slices.Contains(selected, byKey[ordinary])
		if p.Tier != provider.Batch && !hasOthers {
			maps.Copy(p.terms.Limits, a.Limits)
		}
		p.attempts.TokenLimit = max(p.terms.Limits[record.TPM], p.terms.Limits[record.ITPM])
	}
	return selected, err
}

// open gives a pool its name and its attempts.
func (a *analysis) open(p *pool) {
	p.PoolID = a.identify(p)
	p.attempts = &attempts.Pool{
		Selection: a.table.Select(p.sources, a.since, a.until), Table: a.table, NoOutput: p.terms.Rule.NoOutput, UnsetCap: p.terms.Rule.UnsetCap,
	}
}

// A placed is a source, with what the rest of the log shows of it.
type placed struct {
	record.Source
	id table.SourceID
	// answered is the model behind it. assumed is true where that is the only one in the log that an application profile can copy.
	answered string
	assumed  bool
}

func (a *analysis) placeSources() []placed {
	ids := a.table.Sources()
	serving, list := a.providersByModel(ids), make([]placed, len(ids))
	provisioned, onDemand := map[record.Source]bool{}, map[record.Source]bool{}
	for i, id := range ids {
		list[i] = placed{Source: a.withProvider(id, serving), id: id, answered: a.table.Answered(id)}
		if tier := list[i].Tier; provider.Lane(tier) == provider.Provisioned {
			provisioned[inAnyTier(list[i].Source)] = true
		} else if tier != "" {
			onDemand[inAnyTier(list[i].Source)] = true
		}
	}
	for i := range list {
		s, key := &list[i], inAnyTier(list[i].Source)
		// Often only the refusals say that capacity is provisioned.
		hasOneTier := s.Tier == "" && !onDemand[key] || provider.Lookup(s.Provider).ProvisionsDeployments()
		if provisioned[key] && s.Tier != provider.Batch && hasOneTier {
			s.Tier = provider.Provisioned
		}
		if provider.IsApplicationProfile(s.Model) {
			s.findCopied(list)
		}
	}
	return list
}

func inAnyTier(s record.Source) record.Source {
	s.Tier = ""
	return s
}

// findCopied takes an application profile to copy the one id under which the account calls the same model directly, if there is just one.
func (s *placed) findCopied(all []placed) {
	var ids []string
	for _, other := range all {
		direct := !provider.IsApplicationProfile(other.Model) && other.Provider == s.Provider && other.Account == s.Account && other.Region == s.Region
		if direct && s.answered != "" && provider.SameModel(other.Model, s.answered) && !slices.Contains(ids, other.Model) {
			ids = append(ids, other.Model)
		}
	}
	if len(ids) == 1 {
		s.answered, s.assumed = ids[0], true
	}
}

// providersByModel lists the providers that the log names for each model.
func (a *analysis) providersByModel(sources []table.SourceID) map[string][]string {
	serving := map[string][]string{}
	for _, id := range sources {
		if src := a.table.Source(id); src.Provider != "" && !slices.Contains(serving[src.Model], src.Provider) {
			serving[src.Model] = append(serving[src.Model], src.Provider)
		}
	}
	return serving
}

// withProvider returns a source that names no provider with the one that other records
// name for its model or, if there is none, the one that the model's name points to.
func (a *analysis) withProvider(id table.SourceID, serving map[string][]string) record.Source {
	src := a.table.Source(id)
	switch named := serving[src.Model]; {
	case src.Provider != "" || src.Model == "":
	case len(named) == 1 && provider.Lookup(named[0]).HasRule():
		src.Provider = named[0]
	case len(named) == 0:
		src.Provider, src.Model = provider.Serving(src.Model)
	}
	return src
}

// adoptStrays joins a pool that holds only failures to the one other that it can
// belong to. An error often lacks the header that gives the account or region.
func (a *analysis) adoptStrays(all []*pool) []*pool {
	if !slices.ContainsFunc(all, func(p *pool) bool { return blanks(p.key) != blanks(all[0].key) }) {
		return all
	}
	adopted := map[*pool]bool{}
	for _, stray := range all {
		var homes []*pool
		for _, p := range all {
			if p != stray && !adopted[p] && covers(p.key, stray.key) {
				homes = append(homes, p)
			}
		}
		if len(homes) == 1 && !a.anyServed(stray) {
			homes[0].sources, adopted[stray] = append(homes[0].sources, stray.sources...), true
		}
	}
	return slices.DeleteFunc(all, func(p *pool) bool { return adopted[p] })
}

func blanks(s record.Source) [5]bool {
	return [...]bool{s.Provider == provider.Generic, s.Model == "", s.Account == "", s.Region == "", s.Deployment == ""}
}

// covers reports whether full agrees with all that part states.
func covers(full, part record.Source) bool {
	same := func(f, p string) bool { return p == "" || f == p }
	return same(full.Model, part.Model) && (part.Provider == provider.Generic || full.Provider == part.Provider) &&
		same(full.Account, part.Account) && same(full.Region, part.Region) && same(full.Deployment, part.Deployment) &&
		full.Tier == part.Tier
}

func (a *analysis) anyServed(p *pool) bool {
	for chunk := range a.table.Select(p.sources, a.since, a.until).Chunks() {
		if slices.Contains(chunk.Column(table.Outcome), int64(record.OK)) {
			return true
		}
	}
	return false
}

func (a *analysis) identify(p *pool) findings.PoolID {
	k := p.key
	id := findings.PoolID{Name: k.Provider, Provider: k.Provider, Models: []string{}, Account: k.Account, Region: k.Region, Deployment: k.Deployment, Tier: k.Tier}
	if strings.EqualFold(k.Deployment, k.Model) {
		k.Deployment = ""
	}
	for _, part := range []string{k.Model, k.Deployment, k.Region, k.Tier} {
		if part != "" {
			id.Name += "/" + part
		}
	}
	if k.Account != "" {
		id.Name += "@" + k.Account
	}
	for _, source := range p.sources {
		if model := a.table.Source(source).Model; model != "" {
			id.Models = append(id.Models, model)
		}
	}
	slices.Sort(id.Models)
	id.Models = slices.Compact(id.Models)
	if model := p.terms.Model; model != "" && (len(id.Models) == 0 || !provider.SameModel(model, id.Models[0])) {
		id.Serves = model
	}
	return id
}

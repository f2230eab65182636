package analyze

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ratelog/ratelog/analyze/findings"
	"github.com/ratelog/ratelog/analyze/internal/calls"
	"github.com/ratelog/ratelog/analyze/internal/clients"
	"github.com/ratelog/ratelog/analyze/internal/trend"
	"github.com/ratelog/ratelog/instrument/quota"
	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/parallel"
	"github.com/ratelog/ratelog/internal/provider"
)

// guests are the calls of one service that a scenario moves from one pool to another.
type guests struct {
	service findings.Name
	from    *pool
	// The rest is set by moveGuests. calls stays nil if that pool has none that can be sized.
	calls  *calls.Series
	habits *clients.Account
	trend  *trend.Trend
	floor  bool
	doubts caveats
}

func (g *guests) count() int64 {
	if g.calls == nil {
		return 0
	}
	return g.calls.Len()
}

// planMove finds the pool that a service moves to, and those of its pools that it leaves.
func (a *analysis) planMove(move *findings.Move, used []*pool) error {
	host, err := a.destination(string(move.To))
	if err != nil {
		return err
	}
	move.To = findings.Name(host.Name)
	before := len(host.guests)
	for _, p := range used {
		// Embeddings stay where they are when chat moves, and so do batch jobs.
		if p != host && p.Tier != provider.Batch && p.terms.Rule.NoOutput == host.terms.Rule.NoOutput {
			host.guests = append(host.guests, &guests{service: move.Service, from: p})
		}
	}
	if len(host.guests) == before {
		return fmt.Errorf("the service %q has no call that could move to %s; it calls %s", move.Service, host.Name, findings.Names(used))
	}
	if !slices.Contains(a.hosts, host) {
		a.hosts = append(a.hosts, host)
	}
	return nil
}

// destination returns the pool of that name or of that PROVIDER/MODEL. It adds one if the model is known and the log has none.
func (a *analysis) destination(to string) (*pool, error) {
	isNamed := func(p *pool) bool { return strings.EqualFold(p.Name, to) && p.Tier != provider.Batch }
	if i := slices.IndexFunc(a.all, isNamed); i >= 0 {
		return a.all[i], nil
	}
	name, model, _ := strings.Cut(to, "/")
	vendor := provider.Lookup(name)
	var ofVendor, matching []*pool
	for _, p := range a.all {
		if p.Provider != vendor.Name || p.Tier == provider.Batch {
			continue
		}
		ofVendor = append(ofVendor, p)
		place := p.key
		place.Model = model
		serves := p.Serves != "" && provider.Undated(p.Serves) == provider.Undated(model)
		ordinary := p.Deployment == "" || vendor.ProvisionsDeployments()
		if ordinary && (serves || provider.TermsFor(place, "", a.Overrides).Pool == p.key) {
			matching = append(matching, p)
		}
	}
	src := record.Source{Provider: vendor.Name, Model: model}
	priced, _ := a.Prices.Of(src)
	configured := slices.ContainsFunc(a.Overrides, func(o quota.Override) bool { return provider.NamesModel(&o, src) })
	switch {
	case len(matching) == 1:
		return matching[0], nil
	case len(matching) > 1:
		return nil, fmt.Errorf("%s could be any of %s; give the whole name of one", to, findings.Names(matching))
	case model == "" || !vendor.HasRule() && ofVendor == nil && priced == nil && !configured:
		return nil, fmt.Errorf("cannot move to %q; write PROVIDER/MODEL, with one of %s, or name one of the log's pools: %s",
			to, strings.Join(provider.Names(), ", "), findings.Names(a.all))
	case !vendor.Serves(model) && priced == nil && !configured:
		known := vendor.Models()
		for _, p := range ofVendor {
			known = append(known, p.Models...)
		}
		slices.Sort(known)
		return nil, fmt.Errorf("unknown model %q of %s; name it in a pool of the config, or use one of these: %s", model, vendor.Title, strings.Join(slices.Compact(known), ", "))
	}
	terms := provider.TermsFor(src, "", a.Overrides)
	p := &pool{key: terms.Pool, terms: terms}
	a.open(p)
	p.Models, p.Serves, a.all = []string{model}, "", append(a.all, p)
	return p, nil
}

// moveGuests sets aside the calls that the scenario moves, as they would be with room.
func (a *analysis) moveGuests() {
	leaving := map[*pool][]*guests{}
	for _, host := range a.hosts {
		for _, g := range host.guests {
			leaving[g.from] = append(leaving[g.from], g)
		}
	}
	parallel.Each(len(a.all), func(i int) {
		if list := leaving[a.all[i]]; list != nil {
			a.setAside(a.all[i], list)
		}
	})
}

func (a *analysis) setAside(from *pool, list []*guests) {
	m := a.meter(from, 0)
	if m == nil {
		return
	}
	defer m.logged.Release()
	s := a.sizeToday(m, true)
	defer s.release()
	// What is in doubt about the calls stays so. What is in doubt about their old limits does not.
	doubts := s.doubts
	doubts.onUnseenDemand(m.logged)
	doubts.onSizes(m.logged)
	doubts = slices.DeleteFunc(doubts, func(c findings.Caveat) bool { return !c.Serious })
	for i := range doubts {
		doubts[i].Text = "In the pool that calls move from: " + strings.ToLower(doubts[i].Text[:1]) + doubts[i].Text[1:]
	}
	for _, g := range list {
		g.habits, g.trend, g.floor, g.doubts = s.Restored.Clients, s.Trend, s.Floor, doubts
		if s.Unsound || !m.logged.Measurable(record.TPM) {
			g.floor = true
			continue
		}
		g.calls = calls.Keep(a.bulk, s.Restored.LeavingOut(s.LeftOut).Guests(g.service))
	}
}

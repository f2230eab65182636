package analyze

import (
	"errors"
	"maps"
	"slices"
	"strings"

	. "github.com/ratelog/ratelog/analyze/findings"

	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/provider"
	"github.com/ratelog/ratelog/internal/table"
)

// A group is the sources of one pool.
type group struct {
	PoolID
	// key is the pool's source, with the provider's own name and the model's family.
	key     record.Source
	sources []table.SourceID
	terms   provider.Terms
	rows    int64
}

// groups sorts a table's sources into pools, and keeps those that the options select.
func (a *analysis) groups() ([]*group, error) {
	var all []*group
	byKey := map[record.Source]*group{}
	for _, id := range a.table.Sources() {
		src := a.table.Source(id)
		terms := provider.TermsFor(src, a.Overrides)
		key := src
		key.Provider, key.Model = provider.Lookup(src.Provider).Name, terms.Family
		g := byKey[key]
		if g == nil {
			maps.Copy(terms.Limits, a.Limits)
			g = &group{key: key, terms: terms}
			byKey[key], all = g, append(all, g)
		}
		g.sources = append(g.sources, id)
	}
	all = a.adoptStrays(all)
	for _, g := range all {
		a.name(g)
	}
	return Select(all, a.Pools)
}

// adoptStrays joins a group that holds only failures to the one pool that it can
// belong to. An error often lacks the header that gives the account or region.
func (a *analysis) adoptStrays(all []*group) []*group {
	if len(all) > 1 && !slices.ContainsFunc(all, func(g *group) bool { return blanks(g.key) != blanks(all[0].key) }) {
		return all
	}
	adopted := map[*group]bool{}
	for _, stray := range all {
		var homes []*group
		for _, g := range all {
			if g != stray && !adopted[g] && covers(g.key, stray.key) {
				homes = append(homes, g)
			}
		}
		if len(homes) == 1 && !a.anyServed(stray) {
			homes[0].sources, adopted[stray] = append(homes[0].sources, stray.sources...), true
		}
	}
	return slices.DeleteFunc(all, func(g *group) bool { return adopted[g] })
}

func blanks(s record.Source) [5]bool {
	return [...]bool{s.Provider == provider.Generic, s.Model == "", s.Account == "", s.Region == "", s.Deployment == ""}
}

// covers reports whether full agrees with all that part states.
func covers(full, part record.Source) bool {
	same := func(f, p string) bool { return p == "" || f == p }
	return same(full.Model, part.Model) && (part.Provider == provider.Generic || full.Provider == part.Provider) &&
		same(full.Account, part.Account) && same(full.Region, part.Region) && same(full.Deployment, part.Deployment)
}

var errEnough = errors.New("enough rows were seen")

// scan shows visit the rows of some sources in the period, until it returns false.
func (a *analysis) scan(sources []table.SourceID, visit func(*table.Row) bool) {
	_, err := a.table.Scan(a.selection(sources), func(rows []table.Row) error {
		for i := range rows {
			if !visit(&rows[i]) {
				return errEnough
			}
		}
		return a.ctx.Err()
	})
	if !errors.Is(err, errEnough) {
		a.store.fail(err)
	}
}

func (a *analysis) anyServed(g *group) (found bool) {
	a.scan(g.sources, func(r *table.Row) bool {
		found = r.Outcome() == record.OK
		return !found
	})
	return found
}

func (a *analysis) name(g *group) {
	k := g.key
	g.PoolID = PoolID{Name: k.Provider, Provider: k.Provider, Models: []string{}, Account: k.Account, Region: k.Region, Deployment: k.Deployment}
	deployment := k.Deployment
	if strings.EqualFold(deployment, k.Model) {
		deployment = ""
	}
	for _, part := range []string{k.Model, deployment, k.Region} {
		if part != "" {
			g.Name += "/" + part
		}
	}
	if k.Account != "" {
		g.Name += "@" + k.Account
	}
	for _, id := range g.sources {
		g.rows += a.table.Count(id)
		if model := a.table.Source(id).Model; model != "" {
			g.Models = append(g.Models, model)
		}
	}
	slices.Sort(g.Models)
	g.Models = slices.Compact(g.Models)
}

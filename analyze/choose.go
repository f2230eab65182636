package analyze

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ratelog/ratelog/internal/provider"
)

// Select returns the pools that the patterns name, as Options.Pools would.
func Select(pools []Pool, patterns []string) ([]Pool, error) {
	return choose(pools, patterns, func(p Pool) *PoolID { return &p.PoolID })
}

// choose keeps the pools that a pattern names. Each pattern is tried as a whole
// name, then as a provider or a model, then as part of a name.
func choose[T any](all []T, patterns []string, id func(T) *PoolID) ([]T, error) {
	if len(patterns) == 0 {
		return all, nil
	}
	wanted := make([]bool, len(all))
	for _, pattern := range patterns {
		found := false
		for _, matches := range []func(*PoolID) bool{
			func(p *PoolID) bool { return strings.EqualFold(p.Name, pattern) },
			func(p *PoolID) bool { return p.answersTo(pattern) },
			func(p *PoolID) bool { return provider.Glob("*"+pattern+"*", p.Name+" "+strings.Join(p.Models, " ")) },
		} {
			for i, pool := range all {
				if matches(id(pool)) {
					wanted[i], found = true, true
				}
			}
			if found {
				break
			}
		}
		if !found {
			return nil, fmt.Errorf("no pool matches %q; the input has %s", pattern, listNames(all, id))
		}
	}
	var chosen []T
	for i, pool := range all {
		if wanted[i] {
			chosen = append(chosen, pool)
		}
	}
	return chosen, nil
}

func (p *PoolID) answersTo(pattern string) bool {
	vendor := provider.Lookup(p.Provider)
	if provider.Lookup(pattern).Name == p.Provider || provider.Glob(pattern, p.Name) {
		return true
	}
	if name, model, ok := strings.Cut(pattern, "/"); ok && provider.Lookup(name).Name == p.Provider {
		pattern = model
	}
	return slices.ContainsFunc(p.Models, func(model string) bool { return provider.Glob(vendor.Family(pattern), vendor.Family(model)) })
}

func listNames[T any](pools []T, id func(T) *PoolID) string {
	const most = 10
	var names []string
	for _, p := range pools[:min(len(pools), most)] {
		names = append(names, id(p).Name)
	}
	if len(pools) > most {
		names = append(names, fmt.Sprintf("and %d more", len(pools)-most))
	}
	return strings.Join(names, ", ")
}

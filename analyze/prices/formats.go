package prices

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/ratelog/ratelog/instrument/quota"
	"github.com/ratelog/ratelog/internal/provider"
)

// addLiteLLM takes a member that is one model. Its prices are per token, and a suffix gives those of a tier or of long calls.
func (c *Catalog) addLiteLLM(name string, member json.RawMessage) {
	var fields map[string]json.RawMessage
	var host string
	if name == "sample_spec" || json.Unmarshal(member, &fields) != nil {
		return
	}
	_ = json.Unmarshal(fields["litellm_provider"], &host) // without one, the entry is for any provider
	with := func(suffix string) *quota.Prices {
		price := func(field string) *float64 {
			var perToken *float64
			if json.Unmarshal(fields[field+suffix], &perToken) != nil || perToken == nil {
				return nil
			}
			return new(*perToken * 1e6)
		}
		return cost{price("input_cost_per_token"), price("output_cost_per_token"), price("cache_read_input_token_cost"), price("cache_creation_input_token_cost")}.prices()
	}
	e := &entry{list: with(""), byTier: map[string]*quota.Prices{provider.Batch: with("_batches"), "priority": with("_priority"), "flex": with("_flex")}}
	if e.list == nil {
		return
	}
	for _, long := range []struct {
		suffix string
		above  int64
	}{{"_above_128k_tokens", 128_000}, {"_above_200k_tokens", 200_000}, {"_above_272k_tokens", 272_000}} {
		if prices := with(long.suffix); prices != nil {
			e.list.Long, e.list.LongAbove = prices, long.above
		}
	}
	prefix, rest, prefixed := strings.Cut(name, "/")
	if prefixed && (host == "" || canonical(prefix) == canonical(host)) {
		host, name = prefix, rest
	}
	if host == "" {
		host, _ = provider.Serving(name)
	}
	c.add(host, name, e)
}

// A cost is a model's prices per million tokens, any of which may be missing.
type cost struct {
	Input      *float64 `json:"input"`
	Output     *float64 `json:"output"`
	CacheRead  *float64 `json:"cache_read"`
	CacheWrite *float64 `json:"cache_write"`
}

// prices is nil without a price for input. An embedding model has none for output.
func (c cost) prices() *quota.Prices {
	isNegative := func(p *float64) bool { return p != nil && *p < 0 }
	if c.Input == nil || slices.ContainsFunc([]*float64{c.Input, c.Output, c.CacheRead, c.CacheWrite}, isNegative) {
		return nil
	}
	p := &quota.Prices{Input: *c.Input, CacheRead: c.CacheRead, CacheWrite: c.CacheWrite}
	if c.Output != nil {
		p.Output = *c.Output
	}
	// Some entries write 0 for a provider that has no surcharge on writes.
	if p.CacheWrite != nil && *p.CacheWrite == 0 {
		p.CacheWrite = nil
	}
	return p
}

// addModelsDev takes a member that is one provider.
func (c *Catalog) addModelsDev(host string, member json.RawMessage) {
	var listed struct{ Models map[string]json.RawMessage }
	if json.Unmarshal(member, &listed) != nil {
		return
	}
	for _, name := range slices.SortedFunc(maps.Keys(listed.Models), shortestFirst) {
		var model struct {
			Cost struct {
				cost
				Long cost `json:"context_over_200k"`
			}
		}
		if json.Unmarshal(listed.Models[name], &model) != nil {
			continue
		}
		if list := model.Cost.prices(); list != nil {
			list.Long, list.LongAbove = model.Cost.Long.prices(), 200_000
			c.add(host, name, &entry{list: list})
		}
	}
}

package analyze

import (
	"slices"
)

// capHistory drops the oldest history from calls whose input is over a cap.
func capHistory(tokens int32) edit {
	return func(c *call) (noticed, sent bool) {
		cut := min(max(c.size.Input-tokens, 0), c.resent)
		c.size.Input, c.resent, c.size.CacheRead = c.size.Input-cut, c.resent-cut, max(c.size.CacheRead-cut, 0)
		return cut > 0, true
	}
}

// shortestCached is the shortest prefix that providers cache.
const shortestCached = 1024

// cachePrefix reads each warm turn's history from a prompt cache.
func cachePrefix(c *call) (noticed, sent bool) {
	if c.is(warm) && c.resent >= shortestCached {
		c.size.CacheRead = max(c.size.CacheRead, c.resent)
	}
	return false, true
}

// capOutput lowers max_tokens, which cuts the answers that were longer.
func capOutput(tokens int32) edit {
	return func(c *call) (noticed, sent bool) {
		noticed = c.size.Output > tokens
		if c.size.MaxTokens > tokens || noticed {
			c.size.MaxTokens = tokens
		}
		c.size.Output = min(c.size.Output, tokens)
		return noticed, true
	}
}

// without leaves out some services' calls.
func (a *analysis) without(services ...string) edit {
	return func(c *call) (noticed, sent bool) {
		gone := slices.Contains(services, a.table.Labels(c.labels).Service)
		return gone, !gone
	}
}

// chain applies edits in order. It is nil if there are none.
func chain(edits []edit) edit {
	if len(edits) == 0 {
		return nil
	}
	return func(c *call) (noticed, sent bool) {
		for _, e := range edits {
			n, sent := e(c)
			if noticed = noticed || n; !sent {
				return noticed, false
			}
		}
		return noticed, true
	}
}

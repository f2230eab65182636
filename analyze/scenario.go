package analyze

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ratelog/ratelog/analyze/findings"
	"github.com/ratelog/ratelog/instrument/quota"
	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/prose"
	"github.com/ratelog/ratelog/internal/remedy"
)

// A Scenario is the changes to try in a replay. The zero value changes nothing.
type Scenario struct {
	// Limits replace those of the log and the config.
	Limits quota.Limits
	// Window, if set, has the request limit checked that often, pro rata.
	Window time.Duration
	// Scale multiplies the traffic.
	Scale float64
	// Retry is "none", "sdk" or "backoff". Empty imitates the log's own retries.
	Retry string
	// NoJitter makes backoff plain, and NoRetryAfter makes clients ignore the provider's hint.
	NoJitter, NoRetryAfter bool
	// Fixes are remedies to apply together, such as a report lists.
	Fixes []findings.Fix
	// MaxWait is the longest that pacing or backoff keeps a call waiting. Zero means a minute.
	MaxWait time.Duration
	Seed    uint64
}

func (s *Scenario) check() error {
	if !slices.Contains([]string{"", "none", "sdk", "backoff"}, s.Retry) {
		return fmt.Errorf("unknown retry policy %q; use none, sdk or backoff", s.Retry)
	}
	for _, fix := range s.Fixes {
		switch r := remedy.Of(fix.Kind); {
		case r == nil:
			var kinds []string
			for _, known := range remedy.Table {
				kinds = append(kinds, known.Kind)
			}
			return fmt.Errorf("unknown kind of fix %q; use one of %s", fix.Kind, strings.Join(kinds, ", "))
		case r.Takes == remedy.Tokens && fix.Tokens <= 0:
			return fmt.Errorf("the fix %s needs a number of tokens", fix.Kind)
		}
	}
	return nil
}

func (s *Scenario) maxWait() time.Duration { return cmp.Or(s.MaxWait, remedy.DefaultMaxWait) }

// services lists those that the fixes name.
func (s *Scenario) services() (names []string) {
	for _, fix := range s.Fixes {
		if remedy.Of(fix.Kind).Takes == remedy.Service {
			names = append(names, fix.Service)
		}
	}
	return names
}

// describe lists the changes in words, with no service's name.
func (s *Scenario) describe() []string {
	list := []string{}
	add := func(applies bool, text string) {
		if applies {
			list = append(list, text)
		}
	}
	for _, b := range record.MeteredBudgets() {
		add(s.Limits[b] > 0, fmt.Sprintf("a limit of %s %s", prose.Count(s.Limits[b]), prose.Budget(b)))
	}
	add(s.Window > 0, fmt.Sprintf("the request limit checked every %g s", s.Window.Seconds()))
	add(s.Scale > 0 && s.Scale != 1, fmt.Sprintf("%g times the traffic", s.Scale))
	add(s.Retry == "none", "no retries")
	add(s.Retry == "sdk", "the SDK's retries")
	add(s.Retry == "backoff" && !s.NoJitter, "backoff with full jitter")
	add(s.Retry == "backoff" && s.NoJitter, "plain backoff")
	add(s.Retry != "backoff" && s.NoJitter, "no jitter")
	add(s.NoRetryAfter, "Retry-After ignored")
	for _, r := range remedy.Table {
		for _, fix := range s.Fixes {
			words := strings.NewReplacer("TOKENS", prose.Count(fix.Tokens), "WAIT", fmt.Sprintf("%g", s.maxWait().Seconds()))
			add(fix.Kind == r.Kind && r.Scenario != "", words.Replace(r.Scenario))
		}
	}
	return list
}

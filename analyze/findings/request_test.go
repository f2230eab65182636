package findings_test

import (
	"testing"

	"github.com/ratelog/ratelog/analyze/findings"
	"github.com/ratelog/ratelog/instrument/record"
)

func askingFor(rule, model string, budget record.Budget, limit, busiest, ask int64) *findings.Result {
	return &findings.Result{Pools: []findings.Pool{{
		PoolID: findings.PoolID{Models: []string{model}}, Rule: findings.RuleUsed{Name: rule}, Advice: findings.AdviceAsk,
		Budgets: map[record.Budget]*findings.Budget{budget: {Limit: &limit, Ask: &ask, Minutes: &findings.Minutes{Max: busiest}, Sizing: &findings.Sizing{Enough: ask}}},
	}}}
}

func TestRequestJudgesTheGate(t *testing.T) {
	outside := askingFor("anthropic", "m", record.ITPM, 1000, 300, 2000)
	outside.Pools[0].Budgets[record.ITPM].OutsideShare = new(0.6)
	oversize := askingFor("anthropic", "m", record.ITPM, 1000, 1500, 2000)
	oversize.Pools[0].Oversize = &findings.Oversize{Calls: 1}
	for name, c := range map[string]struct {
		result *findings.Result
		want   string
	}{
		"half in use":     {askingFor("anthropic", "m", record.ITPM, 1000, 500, 2000), "passed"},
		"under half":      {askingFor("anthropic", "m", record.ITPM, 1000, 499, 2000), "not_passed"},
		"outside traffic": {outside, "unknown"},
		"only oversize":   {oversize, "unknown"},
		"no gate":         {askingFor("newcomer", "m", record.TPM, 1000, 900, 2000), "none"},
	} {
		if got := c.result.Request(0, "").Gate.State; got != c.want {
			t.Errorf("%s: gate is %s, want %s", name, got, c.want)
		}
	}
}

func TestRequestFindsTheLowestTierThatCovers(t *testing.T) {
	for _, c := range []struct {
		model string
		ask   int64
		want  string
	}{{"gpt-5.6-sol", 4e6, "Launch"}, {"gpt-5.6-sol", 4.1e6, "Grow"}, {"gpt-5.6-luna", 4.1e6, "Launch"}, {"gpt-5.6-sol", 41e6, "above"}, {"gpt-4.1", 4e6, ""}} {
		q := askingFor("openai", c.model, record.TPM, 2e6, 2e6, c.ask).Request(0, "")
		got := ""
		if q.Tier != nil {
			got = q.Tier.Name
		} else if q.AboveTiers {
			got = "above"
		}
		if got != c.want {
			t.Errorf("%s at %d: tier %q, want %q", c.model, c.ask, got, c.want)
		}
	}
}

func TestRequestRoundsAzureUnitsUp(t *testing.T) {
	if got := askingFor("azure", "m", record.TPM, 1000, 1000, 8200).Request(0, "").Limits[0].Units; got != 9 {
		t.Errorf("8,200 TPM is %d thousands, want 9", got)
	}
}

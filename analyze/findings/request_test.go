package findings_test

import (
	"testing"

	"github.com/ratelog/ratelog/analyze/findings"
	"github.com/ratelog/ratelog/instrument/record"
)

func askingFor(rule string, budget record.Budget, busiest int64) *findings.Result {
	limit, ask := int64(1000), int64(2000)
	return &findings.Result{Pools: []findings.Pool{{
		Models: []string{"m"}, Rule: findings.RuleUsed{Name: rule}, Advice: findings.AdviceAsk,
		Budgets: map[record.Budget]*findings.Budget{budget: {Limit: &limit, Ask: &ask, Minutes: &findings.Minutes{Max: busiest}, Sizing: &findings.Sizing{Enough: ask}}},
	}}}
}

func TestRequestJudgesTheGate(t *testing.T) {
	outside := askingFor("anthropic", record.ITPM, 300)
	outside.Pools[0].Budgets[record.ITPM].OutsideShare = new(0.6)
	oversize := askingFor("anthropic", record.ITPM, 1500)
	oversize.Pools[0].Oversize = &findings.Oversize{Calls: 1}
	for name, c := range map[string]struct {
		result *findings.Result
		want   string
	}{
		"half in use":     {askingFor("anthropic", record.ITPM, 500), "passed"},
		"under half":      {askingFor("anthropic", record.ITPM, 499), "not_passed"},
		"outside traffic": {outside, "unknown"},
		"only oversize":   {oversize, "unknown"},
		"no gate":         {askingFor("newcomer", record.TPM, 900), "none"},
	} {
		if got := c.result.Request(0, "").Gate.State; got != c.want {
			t.Errorf("%s: gate is %s, want %s", name, got, c.want)
		}
	}
}

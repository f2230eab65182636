package report

import (
	"slices"

	"github.com/ratelog/ratelog/analyze/findings"
	"github.com/ratelog/ratelog/instrument/quota"
	"github.com/ratelog/ratelog/instrument/record"
)

// why gives the cause, and what follows from it for quota.
func (p pool) why() text {
	if p.Scenario != nil && !p.Scenario.New {
		return sentences("As logged, "+lower(p.cause()), p.advice())
	}
	return sentences(p.cause(), p.advice())
}

// unrelated words the limits that no amount of requests or tokens would lift.
var unrelated = map[record.Budget]struct{ cause, advice, step text }{
	record.Spend: {"A limit on spending ran out.", "More requests or tokens a minute would not help.", "Move to a higher tier, or make cheaper calls."},
	record.Subscription: {
		"The allowance of a subscription plan ran out.", "That is no API quota, and it has no figure in tokens.",
		"Wait for the plan's window to reset, take a larger plan, or use an API key.",
	},
	record.NoQuota: {
		"The provider states a limit of 0: there is no~quota~on~this~tier for this model.", "Waiting or sending less would not help.",
		"Get a tier or a grant that has the model, or use another model.",
	},
}

func (p pool) onlyOversize() bool { return p.Oversize != nil && p.Outcomes[record.Throttled] == 0 }

func (p pool) inBursts() bool {
	return len(p.Incidents) > 0 && !slices.ContainsFunc(p.Incidents, func(i findings.Incident) bool { return i.Kind != "burst" })
}

func (p pool) cause() text {
	b := p.Binding.Budget
	switch {
	case p.Scenario != nil && p.Scenario.New:
		return "The log has no call to this pool."
	case p.Tier == batch:
		return "These are batch results, which draw on no per-minute limit."
	case b.Unrelated():
		return unrelated[b].cause
	case p.Impact.SpilledCalls > 0 && !p.throttled():
		return "Provisioned capacity ran out, and calls spilled over to a standard deployment."
	case p.HasCaveat(findings.NoStatus):
		return "This log cannot show refusals."
	case !p.throttled() && len(p.asides()) > 0:
		return p.asides()[0].verdict
	case !p.throttled() && p.Impact.Queued.Calls > 0:
		return "A limiter held calls back, so none was refused."
	case !p.throttled() && (p.Floor || p.Restored != nil && p.Restored.UnloggedWaits > 0):
		return "No refusal is recorded, but something held calls back."
	case p.HasCaveat(findings.UnexplainedFailures):
		return "No refusal is recorded, but some failures give no cause."
	case !p.throttled() && p.Advice == findings.AdviceAsk && p.Scenario == nil:
		return "No throttling is recorded, but the limits leave too little room."
	case !p.throttled():
		return either(p.Retries.Visible && p.WeightedTotals == nil && p.Advice != findings.AdviceWithheld, "Nothing was throttled.", "No throttling is recorded.")
	case p.onlyOversize():
		return some(p.Oversize.Calls, "call") + " can never fit the " + when(p.Oversize.Budget.Metered(), unit(p.Oversize.Budget)+" ") + "limit."
	case b == record.Requests || b == record.Tokens:
		return "A limit on " + spelled(b) + " ran out, in a window that the data does not give."
	case !b.Metered():
		return "Calls were refused, and the data cannot tell by which limit."
	}
	what := either(p.Tier == provisioned && b == record.TPM, "Provisioned capacity", capital(spelled(b))+when(b.Period() > 0, " ("+unit(b)+")"))
	ranOut := either(p.Binding.Basis == findings.Inferred, " probably ran out", " ran out")
	how := when(p.inBursts(), either(p.IncidentCount == 1, " in a burst", " in bursts"))
	until := or(p.Binding.Cured, func(c findings.LimitChange) text {
		return " until the limit rose to " + count(c.Limit) + " on " + p.clock.date(c.At) + "; nothing has been refused since"
	}, "")
	return what + ranOut + how + until + "."
}

func (p pool) advice() text {
	switch p.Advice {
	case findings.AdviceAsk:
		return "" // the grant says it
	case findings.AdviceOtherLimit:
		return unrelated[p.Binding.Budget].advice
	case findings.AdviceHeldBack:
		return "The log shows only a floor of what is needed, so it cannot tell whether to ask for more."
	case findings.AdviceWithheld:
		return "No figure is given, since the log cannot be trusted for one."
	case findings.AdviceLimitUnknown:
		if p.Grant.Kind != quota.NoGrant {
			return "The present limits are not known."
		}
		if p.Scenario != nil {
			return "The limits are not known, so the log cannot tell whether this scenario fits."
		}
		return either(p.throttled() && p.Binding.Budget.Metered(), "The limit is not known", "The limits are not known") + ", so there is no figure to ask for yet."
	case findings.AdviceUnexplained:
		return "The logged demand fits the known limits, so " + noIncrease + "."
	case findings.AdviceUnsized:
		return "The data cannot tell how much is needed."
	case findings.AdviceNoQuota:
		return "Capacity is shared between customers: there~is~no~quota~to~raise."
	case findings.AdviceMixedAccounts:
		return "The stated limits keep alternating, as two accounts' do, so nothing is sized."
	default:
		if p.Tier == batch {
			return "They are counted, and nothing is sized from them."
		}
		if p.Scenario != nil {
			return "" // the step says it
		}
		if b := p.Budgets[p.Tightest()]; b != nil && b.PeakShare != nil && !p.throttled() && len(p.LeftOut) == 0 {
			return "Use of the limit was " + p.about() + percent(*b.PeakShare) + " at peak; " + noIncrease + "."
		}
		return capital(noIncrease) + "."
	}
}

const noIncrease text = "this~data~does~not~support~an~increase"

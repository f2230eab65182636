package report

import (
	"github.com/ratelog/ratelog/analyze/findings"
	"github.com/ratelog/ratelog/instrument/quota"
	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/report/internal/doc"
)

// This file words the one thing to do about a pool.

const nothingToDo text = "There is nothing to do."

// action is that thing, with the figures that go with it.
func (p pool) action() text {
	if instead := p.instead(); instead != "" {
		return instead + ". The present limits are then enough."
	}
	if lead, ask := p.granted(true); lead != "" {
		return sentences(lead, ask)
	}
	return p.step()
}

// briefAction is for a table.
func (p pool) briefAction() text {
	if instead := p.instead(); instead != "" {
		return instead + "."
	}
	if lead, _ := p.granted(false); lead != "" {
		return lead
	}
	return p.step()
}

// instead is the change that would make the ask needless, if there is one.
func (p pool) instead() text {
	r := p.bestRemedy()
	switch {
	case p.Advice != findings.AdviceAsk || p.Scenario != nil:
		return ""
	case p.onlyOversize():
		return "Trim " + either(p.Oversize.Calls == 1, "the call that is", "the "+count(p.Oversize.Calls)+" calls that are") + " larger than the whole limit"
	case r == nil || r.FailedCalls > 0 || !p.reliable() || p.askAfter(r) != nothing:
		return ""
	}
	return wordsOf(r).order
}

// step is the thing to do where there is nothing to get from the provider.
func (p pool) step() text {
	next, r := p.next(), p.bestRemedy()
	switch {
	case p.Advice == findings.AdviceOtherLimit:
		return unrelated[p.Binding.Budget].step
	case !p.throttled() && len(p.asides()) > 0:
		return capital(p.asides()[0].brief) + "."
	case p.HasCaveat(findings.NoStatus) && p.Advice != findings.AdviceWithheld:
		return "Log each call's status, so that refusals show."
	case next != "":
		return next
	case p.Scenario != nil:
		return "This scenario fits the known limits."
	case p.throttled() && p.Binding.Cured == nil && r != nil && p.reliable() && wordsOf(r).order != "":
		return wordsOf(r).order + "."
	case p.throttled():
		return "Keep the present limits."
	}
	return nothingToDo
}

// next is the step that would turn an open verdict into an answer.
func (p pool) next() text {
	settle := doc.Plain(p.Binding.Settle)
	switch p.Advice {
	case findings.AdviceLimitUnknown:
		if p.Tier == provisioned && p.Grant.Units > 0 {
			return "To compare, give the " + doc.Plain(p.Grant.Unit) + "s that you have as `provisioned` in the config."
		}
		return either(settle != "", settle, "Look up your limits, and give them with "+p.limitFlag()+".")
	case findings.AdviceUnexplained:
		return sentences("Check the limits in the provider's console, and look for other users of the account or for sampling in your logs.", settle)
	case findings.AdviceHeldBack, findings.AdviceWithheld:
		return either(p.Advice == findings.AdviceWithheld, "Mend the log, as the caution below says.", "Record what holds the calls back, as the caution below says.")
	case findings.AdviceUnsized:
		return either(p.Totals.CallsWithoutUsage > 0, "Record each call's token counts.", "Export the served calls too, with their input, output and cache token counts.")
	case findings.AdviceMixedAccounts:
		return "Label each account in the logs, with the `account` column or `ratelog.account` on spans."
	case findings.AdviceNoQuota:
		return when(len(p.asides()) == 0 && p.throttled(), "Retry with backoff, or buy provisioned throughput.")
	case findings.AdviceAsk, findings.AdviceOtherLimit:
		return settle
	default:
		wouldShowRefusals := p.Retries.Visible && p.Restored == nil && p.Impact.Queued.Calls == 0 && len(p.LeftOut) == 0
		switch b := p.Budgets[p.Tightest()]; {
		case b == nil || p.throttled():
		case b.Limit == nil && p.Quiet:
			return "To see how much room is left, give your limits with " + p.limitFlag() + "."
		case b.Utilisation != nil && *b.Utilisation > 1 && wouldShowRefusals:
			return "Check the limit, and whether the log keeps failed calls. This demand does not fit, yet no refusal is recorded."
		}
		return settle
	}
}

func (p pool) limitFlag() text {
	limits := "tpm=N,rpm=N"
	switch {
	case p.Binding.Budget.Metered():
		limits = p.Binding.Budget.String() + "=N"
	case p.Budgets[record.TPM] == nil && p.Budgets[record.ITPM] != nil:
		limits = "itpm=N,rpm=N"
	}
	return doc.Code("--limit " + limits)
}

// enough lists the limits that would do, where the present ones are not known.
func (p pool) enough() text {
	if p.Advice == findings.AdviceNoQuota && p.Grant.Units == 0 {
		return or(p.Demand.Tokens, func(m findings.Minutes) text {
			return doc.Textf("To size provisioned throughput: the median minute has %s%s tokens, one in ten has over %s, and the busiest has %s.",
				p.about(), count(m.P50), count(m.P90), count(m.Max))
		}, "")
	}
	var parts []text
	for _, id := range p.budgets() {
		if b := p.Budgets[id]; b.Limit == nil && b.Sizing != nil && b.Sizing.Enough > 0 {
			parts = append(parts, quantity(b.Sizing.Enough, id))
		}
	}
	noneKnown := p.Advice == findings.AdviceLimitUnknown || p.Quiet && p.Budgets[p.Tightest()] != nil && p.Budgets[p.Tightest()].Limit == nil
	return when(len(parts) > 0 && noneKnown && p.Grant.Kind == quota.NoGrant, capital(p.about())+series(parts...)+" would cover this demand with headroom.")
}

package dialect

import (
	"cmp"
	"net/http"

	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/provider"
)

// A Claim is what a span or a row says of how an attempt ended, apart from its error's
// text and its headers, which are the provider's to classify.
type Claim struct {
	// Outcome is UnknownOutcome unless the record states one.
	Outcome   record.Outcome
	Exhausted record.Budget
	Status    int
	// Failed is set by any sign of an error. Unserved is surer: the record calls the attempt itself a failure.
	Failed, Unserved bool
	// Answered is set if it has output.
	Answered bool
}

func (c Claim) namesBudget() bool {
	named := c.Exhausted != record.NoBudget && c.Exhausted != record.UnknownBudget
	return named && (c.Status == 0 || c.Status == http.StatusTooManyRequests)
}

// Obvious returns the outcome of a record with no error text and no headers, where no
// provider's rules could change it or its budget. Otherwise it returns UnknownOutcome.
func (c Claim) Obvious() record.Outcome {
	outcome, budget := c.Judge(&provider.Verdict{Outcome: record.OK})
	plainSuccess := !c.Failed && (c.Status == 0 || c.Status == http.StatusOK)
	if budget == c.Exhausted && (c.Outcome != record.UnknownOutcome || c.namesBudget() || plainSuccess) {
		return outcome
	}
	return record.UnknownOutcome
}

// Judge settles the outcome, and the budget that refused the attempt, given the provider's verdict.
func (c Claim) Judge(v *provider.Verdict) (record.Outcome, record.Budget) {
	outcome := v.Outcome
	switch saysLittle := outcome == record.OK || outcome == record.UnknownOutcome; {
	case c.Outcome != record.UnknownOutcome:
		outcome = c.Outcome
	case c.namesBudget() && saysLittle:
		outcome = record.Throttled
	case c.Unserved && saysLittle:
		outcome = record.UnknownOutcome
	case c.Status == 0 && (!c.Failed || saysLittle && c.Answered):
		outcome = record.OK // whatever failed came after the answer
	}
	if !outcome.Refused() {
		return outcome, record.NoBudget
	}
	return outcome, cmp.Or(c.Exhausted, v.Exhausted, record.UnknownBudget)
}

package provider

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/ratelog/ratelog/instrument/record"
)

// Evidence is what is known of a response, live or from another tool's record.
// Any part may be missing.
type Evidence struct {
	Provider string
	// Tier is the service tier, if the request or the record gives it.
	Tier string
	// Status is the HTTP status, or 0 if it is unknown.
	Status int
	// Header returns the value of a response header named in lower case. It may be nil.
	Header func(lowerCaseName string) string
	// Text is the error body, or another tool's error message and type.
	Text string
	// At is when the response arrived. Times in headers count from it when there
	// is no Date header.
	At time.Time
}

// A Verdict is what the evidence shows. It holds none of the evidence's text.
type Verdict struct {
	Outcome record.Outcome
	// Exhausted is set when one of the provider's limits refused the attempt. Of
	// several budgets it is the one with the longest wait.
	Exhausted               record.Budget
	Requested, RetryAfterMS record.Count
	Readings                record.Readings
	// AccountTPM is as an attempt's.
	AccountTPM record.Count
	// Tier and Deployment are set where the response says whose limits the attempt met; see Locate.
	Tier, Deployment string
	// TurnedAway is set if the response shows that no work was done, so that it is safe to send the request again.
	TurnedAway bool
}

// maxText is how much of an error is searched. Providers put the cause first.
const maxText = 16 << 10

// An inquiry is a verdict being reached.
type inquiry struct {
	Verdict
	provider *Provider
	// status is that of the error, which under HTTP 200 only the text can give.
	status int
	text   string // in lower case
	lookup func(string) string
	asked  string // the tier
	at     time.Time
	dated  bool // whether the Date header has been consulted
	// drained is a budget that headers show empty, in a window that has no Reading.
	drained record.Budget
}

// Classify says how an attempt ended and what the response stated about limits.
// A 2xx status is OK unless the text is a recognisable error. With no status and
// no recognisable text the outcome is unknown.
func Classify(e Evidence) Verdict {
	served := e.Status >= http.StatusOK && e.Status < http.StatusMultipleChoices
	if e.Header == nil && e.Text == "" && served {
		return Verdict{Outcome: record.OK}
	}
	q := &inquiry{provider: known(e.Provider), status: e.Status, asked: e.Tier, lookup: e.Header, at: e.At}
	q.readLimits()
	q.readTier()
	if served && e.Text == "" {
		q.Outcome = record.OK
		return q.Verdict
	}
	q.text = strings.ToLower(e.Text[:min(len(e.Text), maxText)])
	if served || e.Status == 0 {
		q.status = statusIn(q.text)
	}
	for _, p := range providers {
		if name, _, _ := strings.Cut(q.header(p.errorHeader), ":"); name != "" {
			q.text += " " + p.errorHeader + ": " + strings.ToLower(name)
		}
	}
	q.RetryAfterMS = q.retryAfter()
	q.judge()
	if served && q.Outcome == record.UnknownOutcome {
		q.Outcome, q.RetryAfterMS = record.OK, record.Count{}
	}
	return q.Verdict
}

func (q *inquiry) judge() {
	m := q.match()
	q.Outcome, q.TurnedAway = m.outcome, q.turnedAway(m)
	switch {
	case m.outcome == record.Gateway:
		q.Readings = record.Readings{} // the gateway's limits are not the provider's
	case m.outcome.Refused():
		q.Exhausted = m.budget
		q.explainRefusal()
	}
}

// turnedAway trusts a server's error only where it is the provider's own: JSON that names
// overload. A gateway also answers 502 to 504 for a request that it passed on and then lost.
func (q *inquiry) turnedAway(m marker) bool {
	switch q.status {
	case http.StatusInternalServerError, http.StatusServiceUnavailable:
		namesOverload := m.text != "" && m.outcome != record.ServerError
		return namesOverload && strings.IndexAny(strings.TrimSpace(q.text), "{[") == 0
	case statusOverloaded:
		return true
	}
	return q.status < http.StatusInternalServerError
}

// explainRefusal names the budget from the best evidence there is: the text, then
// a header that names it, then a remainder of zero.
func (q *inquiry) explainRefusal() {
	if q.Exhausted == record.NoBudget {
		q.Exhausted = cmp.Or(q.exceededWindow(), budgetIn(q.text), q.provider.onlyBudget)
	}
	for _, p := range providers {
		if p.refusal != nil {
			p.refusal(q)
		}
	}
	if q.Exhausted == record.NoBudget {
		q.Exhausted = q.emptyBudget()
	}
	// A provider that calls the request too large for a limit of zero has said the same, and which limit.
	tooLarge := q.Outcome == record.Oversize && q.Exhausted.Metered()
	q.readFigures()
	if !tooLarge && q.Exhausted.Metered() && q.Readings[q.Exhausted].Limit == record.CountOf(0) {
		q.Exhausted = record.NoQuota
	}
	if q.Exhausted == record.NoQuota {
		q.Outcome, q.Readings, q.Requested = record.Throttled, record.Readings{}, record.Count{}
	}
}

// readTier reads the headers that say what served a call.
func (q *inquiry) readTier() {
	if q.lookup == nil {
		return
	}
	q.Tier = cmp.Or(q.Tier, ServiceTier(q.header("x-amzn-bedrock-service-tier")))
	readSpillover(q)
}

// emptyBudget returns the budget with nothing left that takes longest to recover.
func (q *inquiry) emptyBudget() record.Budget {
	found, longest := record.UnknownBudget, int64(-1)
	for _, b := range record.MeteredBudgets() {
		r := q.Readings[b]
		if wait := r.ResetMS.Or(b.Period().Milliseconds()); r.Remaining.Or(1) == 0 && r.Limit.Or(1) > 0 && wait > longest {
			found, longest = b, wait
		}
	}
	if found == record.UnknownBudget && q.drained != record.NoBudget {
		return q.drained
	}
	return found
}

// stateLimit records a limit that the text gives. The text is about the limit
// that refused, so a header's reading of some other limit gives way.
func (q *inquiry) stateLimit(b record.Budget, limit record.Count) {
	if !b.Metered() || !limit.Known() {
		return
	}
	if r := &q.Readings[b]; r.Limit.Known() && r.Limit != limit {
		*r = record.Reading{}
	}
	q.Readings[b].Limit = limit
}

// readFigures takes the numbers from text such as "Limit 30000, Used 14567, Requested 24754".
func (q *inquiry) readFigures() {
	limit := countAfter(q.text, ": limit ", ". limit: ")
	q.stateLimit(q.Exhausted, limit)
	q.Requested = countAfter(q.text, ", requested ", ", requested ~")
	size, stated := limit.Get()
	if !stated {
		return
	}
	if q.Requested.Or(0) > size {
		q.Outcome = record.Oversize
	}
	used, saysUsed := countAfter(q.text, ", used ").Get()
	if saysUsed && q.Exhausted.Metered() && !q.Readings[q.Exhausted].Remaining.Known() {
		q.Readings[q.Exhausted].Remaining = record.CountOf(max(size-used, 0))
	}
}

func (q *inquiry) has(text string) bool { return strings.Contains(q.text, text) }

package flat

import (
	"bytes"
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/ratelog/ratelog/ingest/internal/dialect"
	"github.com/ratelog/ratelog/ingest/internal/scalar"
	"github.com/ratelog/ratelog/ingest/internal/walk"
	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/provider"
	"github.com/ratelog/ratelog/internal/table"
)

// This file settles how each attempt ended.

// unexplained is the cell of an outcome that says only "not served". In a status
// or an outcome, the cells below it stand for words that may say more.
const unexplained = -1

func (s *Sink) parseEnding(b *binding, text []byte) int64 {
	if b.kind == outcome {
		o, known := record.ParseOutcome(string(text))
		if known {
			s.ShowsEndings = true
			return cmp.Or(int64(o), unexplained)
		}
	}
	first, _, _ := bytes.Cut(bytes.TrimPrefix(text, []byte("HTTP ")), []byte(" "))
	if code, err := scalar.Whole(first); b.kind == status && err == nil && isHTTP(code) {
		s.ShowsEndings = true
		return code
	}
	if b.guessed() && len(text) > longestWord {
		return 0
	}
	id := s.names.id(text)
	switch meaning := s.names.meaningOf(id); {
	case meaning == success:
		s.ShowsEndings = s.ShowsEndings || !b.loose() || b.guessed()
		return 0
	// Among a user's own metadata, or beside the real one, a status may be that of anything.
	case b.loose() && meaning != setback && (!b.guessed() || s.layout.hasStatus):
		return 0
	case b.guessed() && meaning != setback:
		s.UnreadStatus = max(s.UnreadStatus, b.path)
	default:
		s.ShowsEndings = true
	}
	return unexplained - id
}

func isHTTP(code int64) bool { return code >= 100 && code <= 599 }

// longestWord is the longest value that is taken for a status or a kind of row, where its column may hold anything.
const longestWord = 40

// A meaning is what a status in words says.
type meaning uint8

const (
	unclear meaning = iota + 1
	success
	setback
)

var (
	successWords = strings.Fields("ok okay success successful succeeded completed complete done served true unset incomplete finished finish stop end " +
		"length max tool function passed pass good")
	// besideSuccess are the words that may stand with one of those, as in STATUS_CODE_OK and end_turn.
	besideSuccess = strings.Fields("status code statuscode http turn sequence tokens calls call use reason")
	setbackStems  = strings.Fields("err fail limit throttl timeout timed deni reject refus exhaust cancel abort exceed overload quota block unavail invalid many false exception")
)

func meaningOf(text string) meaning {
	lower := strings.ToLower(text)
	switch {
	case slices.ContainsFunc(setbackStems, func(stem string) bool { return strings.Contains(lower, stem) }):
		return setback
	case wordsOf(text).are(successWords, besideSuccess):
		return success
	}
	return unclear
}

// parseFailure returns the cell for what a column of errors holds, which may say that there was none.
func (s *Sink) parseFailure(b *binding, text []byte) int64 {
	s.ShowsEndings = s.ShowsEndings || b.kind == failure
	saysNone := isOneOf(text, "false", "f", "0", "0.0", "no", "n", "none", "undefined", "no error", "no_error", "noerror", "200")
	if saysNone || isBlank(text) {
		return 0
	}
	id := s.names.id(text)
	if s.names.meaningOf(id) == success && !isOneOf(text, "true") {
		return 0
	}
	return id
}

// isBlank reports whether text is a JSON object or list with nothing in it but nulls, zeros and empty texts.
func isBlank(text []byte) bool {
	var blank func(j *walk.Cursor, depth int) error
	blank = func(j *walk.Cursor, depth int) error {
		switch next := j.Peek(); {
		case depth > maxDepth:
		case next == '{':
			return j.Members(func([]byte) error { return blank(j, depth+1) })
		case next == '[':
			return j.Elements(func() error { return blank(j, depth+1) })
		default:
			value, err := j.Text()
			if len(value) == 0 || isOneOf(value, "0", "false") {
				return err
			}
		}
		return walk.ErrInvalid
	}
	return (text[0] == '{' || text[0] == '[') && blank(walk.New(text), 0) == nil
}

// settleUpstream puts the provider's status in place of a gateway's. A refusal without one is the gateway's own.
func (s *Sink) settleUpstream() {
	if s.filled(upstreamStatus) == nil && !s.layout.hasUpstream && !s.product.gateway {
		return
	}
	statuses := s.cells(table.Status)
	for row, upstream := range s.cells(upstreamStatus) {
		if upstream > 0 {
			statuses[row] = upstream
		} else if statuses[row] == http.StatusTooManyRequests {
			s.cells(table.Outcome)[row] = int64(record.Gateway)
		}
	}
}

// countUnstated counts the attempts that say nothing of how they ended, unless the log is known to tell of failures.
// A converted log may have come from several, so each of its rows speaks for itself.
func (s *Sink) countUnstated() {
	if s.ShowsEndings && !s.layout.ours {
		return
	}
	times, sources, statuses := s.cells(table.Time), s.cells(table.Source), s.cells(table.Status)
	for row, stated := range s.cells(table.Outcome) {
		if stated|statuses[row] == 0 && times[row] != 0 {
			s.addUnstated(table.SourceID(sources[row]), 1)
		}
	}
}

// evidence is what a row says of how it ended, with texts as ids of names.
type evidence struct {
	source, status int64
	texts          [5]int64
}

// obvious holds each Claim.Obvious by status (none, 200 or 429), stated outcome and budget.
var obvious = func() (o [3][record.NumOutcomes][record.NumBudgets]record.Outcome) {
	for i, status := range [...]int{0, 200, 429} {
		for stated := range record.Outcome(record.NumOutcomes) {
			for b := range record.Budget(record.NumBudgets) {
				o[i][stated][b] = dialect.Claim{Outcome: stated, Exhausted: b, Status: status}.Obvious()
			}
		}
	}
	return o
}()

func (s *Sink) settleOutcomes() {
	outcomes, statuses, budgets := s.cells(table.Outcome), s.cells(table.Status), s.cells(table.Exhausted)
	texts := [...][]int64{s.filled(errorType), s.filled(errorText), s.filled(errorOrigin)}
	plain := len(s.headers) == 0 && texts[0] == nil && texts[1] == nil && texts[2] == nil
	for row, stated := range outcomes {
		status := statuses[row]
		// Most rows need no classifier. Refusals fall at random, so a table decides, not branches.
		if plain && stated >= 0 && (status == 200) != (status == 429) != (status == 0) {
			if outcome := obvious[status/200][stated][budgets[row]]; outcome != 0 {
				outcomes[row] = int64(outcome)
				continue
			}
		}
		e := evidence{source: s.cells(table.Source)[row], status: max(status, 0)}
		for i, cells := range texts {
			if cells != nil {
				e.texts[i] = cells[row]
			}
		}
		e.texts[3], e.texts[4] = max(unexplained-status, 0), max(unexplained-stated, 0)
		v := s.classify(e, row)
		outcome, budget := dialect.Claim{
			Outcome: record.Outcome(max(stated, 0)), Exhausted: record.Budget(budgets[row]), Status: int(e.status),
			Failed: e.texts != [5]int64{} || stated == unexplained, Unserved: stated == unexplained, Answered: s.answered(row, e),
		}.Judge(v)
		outcomes[row], budgets[row], statuses[row] = int64(outcome), int64(budget), e.status
		if len(s.headers) > 0 || e.texts != [5]int64{} {
			s.fillFigures(row, v)
		}
		if v.Relocates() {
			s.relocate(row, dialect.Locate(s.source(row), v))
		}
	}
}

func (s *Sink) classify(e evidence, row int) *provider.Verdict {
	headers := s.headers[row]
	if v := s.names.verdicts[e]; v != nil && headers == nil {
		return v
	}
	var text []string
	for _, id := range e.texts {
		if id != 0 {
			text = append(text, s.names.texts[id])
		}
	}
	v := provider.Classify(provider.Evidence{
		Provider: s.source(row).Provider, Tier: s.source(row).Tier, Status: int(e.status), Text: strings.Join(text, ": "),
		Header: dialect.Lookup(headers), At: time.Unix(0, s.cells(table.Time)[row]),
	})
	if headers == nil {
		s.names.verdicts[e] = &v
	}
	return &v
}

// fillFigures adds what headers and error text state to what the row does.
func (s *Sink) fillFigures(row int, v *provider.Verdict) {
	fill := func(f table.Field, c record.Count) {
		if c.Known() && s.cells(f)[row] == 0 {
			s.cells(f)[row] = table.Cell(c)
		}
	}
	fill(table.Requested, v.Requested)
	fill(table.RetryAfterMS, v.RetryAfterMS)
	fill(table.AccountTPM, v.AccountTPM)
	for _, b := range record.MeteredBudgets() {
		fill(table.Limit(b), v.Readings[b].Limit)
		fill(table.Remaining(b), v.Readings[b].Remaining)
		fill(table.ResetMS(b), v.Readings[b].ResetMS)
	}
}

// answered reports whether a row's usage shows that it was served. A failure may have an estimate of its input.
func (s *Sink) answered(row int, e evidence) bool {
	word := cmp.Or(e.texts[3], e.texts[4])
	onlyUnclear := word != 0 && e.texts[0]|e.texts[1]|e.texts[2] == 0 && s.names.meaningOf(word) == unclear
	return s.cell(table.Output, row) > 1 || onlyUnclear && max(s.cell(table.Input, row), s.cell(promptTokens, row), s.cell(totalTokens, row)) > 1
}

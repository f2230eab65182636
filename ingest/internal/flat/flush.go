package flat

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/ratelog/ratelog/ingest/internal/dialect"
	"github.com/ratelog/ratelog/ingest/internal/scalar"
	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/provider"
	"github.com/ratelog/ratelog/internal/table"
)

// Flush completes the rows gathered so far and moves them into the table.
func (s *Sink) Flush() error {
	if s.fatal = cmp.Or(s.fatal, s.settleTimes()); s.fatal != nil {
		return s.fatal
	}
	for _, p := range s.layout.partitions {
		cells, id := s.cells(p.role), s.names.id(p.name)
		for row := range cells {
			cells[row] = cmp.Or(cells[row], id)
		}
	}
	s.settleResponseModels()
	if err := errors.Join(s.settleSources(), s.settleLabels()); err != nil {
		return err
	}
	s.settleOutcomes()
	s.settleUsage()
	err := s.batch.Flush()
	s.batch.Order++
	s.lines = s.lines[:0]
	for i := range s.extra {
		s.extra[i] = s.extra[i][:0]
	}
	clear(s.rejected)
	clear(s.headers)
	if len(s.names.texts) > maxNames {
		s.names.reset()
	}
	return err
}

var errNoTime = errors.New("the row has no time")

// settleTimes leaves Time at 0 in just the rows that are left out. It fails
// if one of them is ambiguous, since the others may then have been misread.
func (s *Sink) settleTimes() error {
	times := s.cells(table.Time)
	for row, cached := range s.filled(fromCache) {
		if _, rejected := s.rejected[row]; cached != 0 && !rejected && s.layout.Dialect == liteLLM {
			s.rejected[row] = nil
			s.FromCache++
		}
	}
	for row := range s.rejected {
		times[row] = 0
	}
	for row, at := range times {
		switch {
		case scalar.Believable(at):
			s.Absolute++
		case at != 0:
			s.Relative++
		default:
			reason, rejected := s.rejected[row]
			if !rejected {
				reason = errNoTime
			}
			if errors.Is(reason, scalar.ErrAmbiguousDate) || errors.Is(reason, scalar.ErrAmbiguousNumber) {
				return fmt.Errorf("line %d: %w", s.line(row), reason)
			}
			if errors.Is(reason, scalar.ErrRelative) {
				s.NeedUnit++
			}
			if reason != nil {
				s.Skip(s.line(row), reason)
			}
		}
	}
	for row, end := range s.filled(endTime) {
		if d, cells := time.Duration(end-times[row]), s.cells(table.DurationUS); end != 0 && d >= 0 && d <= dialect.MaxDuration && cells[row] == 0 {
			cells[row] = d.Microseconds() + 1
		}
	}
	return nil
}

func (s *Sink) settleResponseModels() {
	for row, id := range s.filled(responseModelName) {
		s.text = append(s.text[:0], provider.PublicModel(s.names.texts[id])...)
		s.batch.SetID(table.ResponseModel, row, s.text)
	}
}

func (s *Sink) settleSources() error {
	return s.combine(&s.names.sources, table.Source, providerName, responseModelName, func(n [7]string) (int64, error) {
		source := record.Source{Provider: n[0], Model: cmp.Or(n[1], n[6]), Account: n[2], Region: n[3], Deployment: n[4]}
		id, err := s.table.InternSource(dialect.Source(source, n[5], s.defaults))
		return int64(id), err
	})
}

func (s *Sink) settleLabels() error {
	return s.combine(&s.names.labels, table.Labels, serviceName, tenantName, func(n [7]string) (int64, error) {
		id, err := s.table.InternLabels(dialect.Labels(record.Labels{Service: n[0], Route: n[1], Tenant: n[2]}))
		return int64(id), err
	})
}

// combine fills a field with the id of each row's names in the roles first to last.
func (s *Sink) combine(cache *combinations, f table.Field, first, last role, intern func([7]string) (int64, error)) error {
	var columns [len(combination{})][]int64
	out, times := s.cells(f), s.cells(table.Time)
	// While names are few, a row's ids fit in one word, which is quick to look up.
	packs := len(s.names.texts) <= 1<<packedBits
	for r := first; r <= last; r++ {
		columns[r-first] = s.filled(r)
		for row, id := range columns[r-first] {
			out[row] |= id << (packedBits * (r - first) % 64)
		}
	}
	for row, packed := range out {
		recent := &cache.recent[uint64(packed)*0x9e3779b97f4a7c15>>54]
		if packs && recent.key == ^packed {
			out[row] = recent.id
			continue
		} else if times[row] == 0 {
			out[row] = 0
			continue
		}
		var key combination
		var texts [len(key)]string
		for i, cells := range columns {
			if cells != nil {
				key[i], texts[i] = uint32(cells[row]), s.names.texts[cells[row]]
			}
		}
		id, ok := cache.all[key]
		if !ok {
			var err error
			if id, err = intern(texts); err != nil {
				return err
			}
			cache.all[key] = id
		}
		out[row], recent.key, recent.id = id, ^packed, id
	}
	return nil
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
			Failed: e.texts != [5]int64{} || stated == unexplained, Unserved: stated == unexplained, Answered: s.cells(table.Output)[row] > 1,
		}.Judge(v)
		outcomes[row], budgets[row], statuses[row] = int64(outcome), int64(budget), e.status
		if len(s.headers) > 0 || e.texts != [5]int64{} {
			s.fillFigures(row, v)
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
		Provider: s.table.Source(table.SourceID(e.source)).Provider, Status: int(e.status), Text: strings.Join(text, ": "),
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
	for _, b := range record.MeteredBudgets() {
		fill(table.Limit(b), v.Readings[b].Limit)
		fill(table.Remaining(b), v.Readings[b].Remaining)
		fill(table.ResetMS(b), v.Readings[b].ResetMS)
	}
}

// settleUsage makes input include cache, and output reasoning, exactly once.
func (s *Sink) settleUsage() {
	if s.layout.ours {
		return
	}
	input, output, prompt := s.cells(table.Input), s.cells(table.Output), s.filled(promptTokens)
	for _, part := range [...]struct {
		extra        role
		field, total table.Field
	}{{extraCacheRead, table.CacheRead, table.Input}, {extraCacheWrite, table.CacheWrite, table.Input}, {extraReasoning, table.Reasoning, table.Output}} {
		for row, cell := range s.filled(part.extra) {
			if cells, total := s.cells(part.field), s.cells(part.total); cell != 0 && cells[row] == 0 {
				if cells[row] = cell; total[row] != 0 {
					total[row] += cell - 1
				}
			}
		}
	}
	for row, cell := range prompt {
		input[row] = cmp.Or(cell, input[row])
	}
	if s.batch.Has(table.CacheRead) || s.batch.Has(table.CacheWrite) {
		written := s.filled(table.CacheWrite)
		for row, read := range s.cells(table.CacheRead) {
			cache := max(read-1, 0)
			if written != nil {
				cache += max(written[row]-1, 0)
			}
			if uint64(cache) > uint64(input[row]-1) && dialect.MayExcludeCache(s.table.Source(table.SourceID(s.cells(table.Source)[row]))) {
				input[row] += cache
			}
		}
	}
	// A failed attempt has no usage: a zero stands for none, and LiteLLM writes an estimate.
	estimates := s.layout.Dialect == liteLLM
	for row, outcome := range s.cells(table.Outcome) {
		if (input[row]|output[row] == 1 || estimates) && output[row] <= 1 && outcome != int64(record.OK) {
			input[row], output[row] = 0, 0
		}
	}
}

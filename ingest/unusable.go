package ingest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ratelog/ratelog/ingest/internal/flat"
	"github.com/ratelog/ratelog/ingest/internal/scalar"
	"github.com/ratelog/ratelog/internal/table"
)

// This file says why inputs cannot be used.

// notCallLog explains why a table is not taken for a call log.
func notCallLog(what string, names []string, l *flat.Layout) error {
	// A first row that is data, and no header, may hold anything.
	const longestName, mostSpaces, mostNames = 40, 3, 12
	isData := func(name string) bool {
		return name == "" || len(name) > longestName || strings.Count(name, " ") > mostSpaces
	}
	names = slices.DeleteFunc(slices.Clone(names), isData)
	list := table.Printable(strings.Join(names[:min(len(names), mostNames)], ", "))
	if len(names) > mostNames {
		list += fmt.Sprintf(" and %d more", len(names)-mostNames)
	}
	if l.HasTime {
		return foreignError{fmt.Sprintf("no LLM calls: it is %s %s, and none is known as a model or a token count; name them, as in --column input_tokens=NAME", what, list)}
	}
	return foreignError{fmt.Sprintf("no LLM calls: it is %s %s, and none is known as the time; if it is a call log, name that with --column time=NAME", what, list)}
}

// checkInputs fails if an input gave nothing but bad records, or the inputs do not fit together.
func (r *run) checkInputs() error {
	var absolute, relative *input
	for _, in := range r.inputs {
		if err := in.passOver(in.check()); err != nil {
			return in.fail(err)
		}
		if in.tally.Absolute+in.spans > 0 {
			absolute = cmp.Or(absolute, in)
		}
		if in.tally.Relative > 0 {
			relative = cmp.Or(relative, in)
		}
	}
	if absolute != nil && relative != nil {
		return fmt.Errorf("%s has times that count from the log's start and %s has dates, which cannot be put in one order; read them apart, or leave out --time-unit", relative.name, absolute.name)
	}
	hasCallLog := slices.ContainsFunc(r.inputs, func(in *input) bool { return in.layout != nil && in.rows() > 0 })
	if missing := r.schema.Missing(); len(missing) > 0 && hasCallLog {
		return fmt.Errorf("no input has the column named in --column %s; check its spelling", strings.Join(missing, ", "))
	}
	return nil
}

// check says why an input that was read cannot be used, if so.
func (in *input) check() error {
	switch gave := in.rows()+in.spans > 0; {
	case in.foreign != nil:
		return nil
	case in.tally.NeedUnit > 0 && in.tally.NeedUnit >= in.rows():
		return fmt.Errorf("its time %w", scalar.ErrRelative)
	case gave:
		return in.tally.Unread()
	case in.skipped == 0 && in.tally.Others > 0:
		return foreignError{fmt.Sprintf("no LLM calls in its %s: none has a model or a token count; if they are calls, name a column, as in --column input_tokens=NAME",
			plural(in.tally.Others, "row"))}
	case in.skipped == 0:
		return nil
	}
	unreadable := fmt.Errorf("no record of this %s file can be read; %w", in.format, in.lost)
	isNoLog := errors.Is(in.lost, scalar.ErrOnlyDay) || in.layout != nil && !in.layout.HasCalls
	if isNoLog || in.skipped == 1 && !errors.Is(in.lost, scalar.ErrNotTime) {
		return foreignError{unreadable.Error()}
	}
	return unreadable
}

// ErrNoCalls is the cause when every input could be read and none holds an LLM call.
var ErrNoCalls = errors.New("no LLM calls")

// noCalls says what the inputs hold instead of calls.
func (r *run) noCalls() error {
	where := fmt.Sprintf("the %d files", len(r.inputs))
	if len(r.inputs) == 0 {
		where = "the bucket"
	} else if r.inputs[len(r.inputs)-1].root == r.inputs[0] {
		where = r.inputs[0].name
	}
	o, census := &r.table.Origin, r.spans.Census()
	formats := strings.Join(o.Formats, ", ")
	var found string
	switch foreign := slices.IndexFunc(r.inputs, func(in *input) bool { return in.foreign != nil }); {
	case len(r.inputs) == 0 && !r.narrowed:
		where, found = "the folder", "it has no files"
	case r.narrowed || slices.ContainsFunc(r.inputs, func(in *input) bool { return in.narrowed }):
		found = "none is in the period; widen --since, --until or --last"
	case r.inputs[0].isDatabase && census.Spans == 0:
		found = "the period has no row of a call, and no span with gen_ai.* or llm.* attributes; check the table, and --since, --until or --last"
	case len(o.Problems) > 0:
		found = fmt.Sprintf("%s could not be read; %s line %d: %s", plural(o.Skipped, "record"), o.Problems[0].File, o.Problems[0].Line, o.Problems[0].Reason)
	case census.Messages > 0:
		found = fmt.Sprintf("found %s, of which %d are prompts and answers with no model and no token usage; export the spans too", plural(census.Logs, "log record"), census.Messages)
	case census.Spans > 0:
		found = fmt.Sprintf("found %s (%s), and none describes a call to a model, as gen_ai.* or llm.* attributes would", plural(census.Spans, "span"), formats)
	case census.Logs > 0:
		found = fmt.Sprintf("found %s (%s), and none describes a call to a model", plural(census.Logs, "log record"), formats)
	case foreign >= 0:
		found = r.inputs[foreign].name + ": " + strings.TrimPrefix(r.inputs[foreign].foreign.Error(), "no LLM calls: ")
	case formats == "":
		found = "found nothing at all"
	default:
		found = "found " + formats + " with no rows or spans"
	}
	return fmt.Errorf("%w in %s: %s", ErrNoCalls, where, found)
}

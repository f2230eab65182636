package ingest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ratelog/ratelog/ingest/internal/flat"
	"github.com/ratelog/ratelog/ingest/internal/scalar"
	"github.com/ratelog/ratelog/ingest/internal/tree"
	"github.com/ratelog/ratelog/ingest/origin"
	"github.com/ratelog/ratelog/internal/prose"
	"github.com/ratelog/ratelog/internal/table"
)

// readBefore reports whether an input is a call log that has been named twice.
// Its rows may have no ids by which to drop them later.
func (in *input) readBefore() bool { return in.repeats != nil && in.layout != nil }

// notCallLog explains why a table is not taken for a call log.
func notCallLog(what string, names []string, l *flat.Layout) error {
	// A first row that is data, and no header, may hold anything.
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == "" || len(name) > 40 || strings.Count(name, " ") > 3 })
	list := table.Printable(strings.Join(names[:min(len(names), 12)], ", "))
	if len(names) > 12 {
		list += fmt.Sprintf(" and %d more", len(names)-12)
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
		switch {
		case in.tally.NeedUnit > 0 && in.tally.NeedUnit >= in.rows():
			return in.fail(fmt.Errorf("its time %w", scalar.ErrRelative))
		case in.skipped == 0 || in.rows()+in.spans > 0:
		case in.layout != nil && !in.layout.HasCalls && in.inFolder:
			in.foreign, in.skipped, in.problems = foreignError{"its rows are not LLM calls"}, 0, nil
		case in.layout != nil && !in.layout.HasCalls:
			return in.fail(fmt.Errorf("no LLM calls in its %s; line %d: %s", plural(in.skipped, "row"), in.problems[0].Line, in.problems[0].Reason))
		default:
			return in.fail(fmt.Errorf("no record of this %s file can be read; line %d: %s", in.format, in.problems[0].Line, in.problems[0].Reason))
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
	if missing := r.schema.Missing(); len(missing) > 0 && slices.ContainsFunc(r.inputs, func(in *input) bool { return in.layout != nil && in.rows() > 0 }) {
		return fmt.Errorf("no input has the column named in --column %s; check its spelling", strings.Join(missing, ", "))
	}
	return nil
}

func (r *run) describe(counted tree.Result) origin.Origin {
	o := origin.Origin{Duplicates: counted.Duplicates, OtherSpans: counted.Others, Dialects: counted.Dialects.Names()}
	var foreign []*input
	var fromCache int64
	for _, in := range r.inputs {
		if in.foreign != nil {
			foreign = append(foreign, in)
			continue
		}
		if in.database != nil {
			in.format = "ClickHouse"
		}
		if o.Files++; in.format != "empty" {
			o.Formats = append(o.Formats, in.format)
		}
		if in.layout != nil && in.layout.Dialect != "" {
			o.Dialects = append(o.Dialects, in.layout.Dialect)
		}
		if in.readBefore() {
			o.Duplicates += in.repeats.rows()
		}
		o.Skipped, o.RelativeTime, fromCache = o.Skipped+in.skipped, o.RelativeTime || in.tally.Relative > 0, fromCache+in.tally.FromCache
		o.Problems = append(o.Problems, in.problems[:min(len(in.problems), maxProblems-len(o.Problems))]...)
		for _, c := range in.tally.Carried {
			o.Skipped, o.Duplicates, o.OtherSpans = o.Skipped+c.Skipped, o.Duplicates+c.Duplicates, o.OtherSpans+c.OtherSpans
			o.Dialects, o.Notes = append(o.Dialects, c.Dialects...), append(o.Notes, c.Notes...)
		}
	}
	note := func(format string, args ...any) { o.Notes = append(o.Notes, fmt.Sprintf(format, args...)) }
	if len(foreign) > 0 {
		note("Left out: %s in a folder that held no calls or spans; name one as the input to see why.", plural(int64(len(foreign)), "file"))
	}
	if fromCache > 0 {
		note("Left out: %s that the gateway answered from its own cache.", plural(fromCache, "request"))
	}
	if counted.Strays > 0 {
		note("Left out: %s to a model with no LLM span above (%d failed); an LLM span elsewhere may already count them.", plural(counted.Strays, "HTTP request"), counted.StraysFailed)
	}
	if counted.OnlyHTTP && counted.Others < r.spans.Census().Spans {
		note("The input has HTTP spans but no LLM spans, so models and token counts are unknown.")
	}
	for _, list := range []*[]string{&o.Formats, &o.Dialects, &o.Notes} {
		for i, text := range *list {
			(*list)[i] = table.Printable(text)
		}
		slices.Sort(*list)
		*list = slices.Compact(*list)
	}
	return o
}

// ErrNoCalls is the cause when every input could be read and none holds an LLM call.
var ErrNoCalls = errors.New("no LLM calls")

// noCalls says what the inputs hold instead of calls.
func (r *run) noCalls() error {
	where := fmt.Sprintf("the %d files", len(r.inputs))
	if len(r.inputs) == 1 {
		where = r.inputs[0].name
	}
	o, census := &r.table.Origin, r.spans.Census()
	formats := strings.Join(o.Formats, ", ")
	var found string
	switch foreign := slices.IndexFunc(r.inputs, func(in *input) bool { return in.foreign != nil }); {
	case len(r.inputs) == 0:
		where, found = "the folder", "it has no files"
	case slices.ContainsFunc(r.inputs, func(in *input) bool { return in.passedOver }):
		found = "none is in the period; widen --since, --until or --last"
	case r.inputs[0].database != nil && census.Spans == 0:
		found = "no span in the period has gen_ai.* or llm.* attributes; check the table, and --since, --until or --last"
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

func plural(n int64, noun string) string { return prose.Counted(n, noun, noun+"s") }

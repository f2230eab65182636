package ingest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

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
	if missing := r.schema.Missing(); len(missing) > 0 && slices.ContainsFunc(r.inputs, func(in *input) bool { return in.layout != nil && in.rows() > 0 }) {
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

func (r *run) describe(counted tree.Result) origin.Origin {
	o := origin.Origin{Duplicates: counted.Duplicates, OtherSpans: counted.Others, Dialects: counted.Dialects.Names()}
	var all flat.Tally
	for _, in := range r.inputs {
		switch {
		case in.foreign != nil:
			o.OtherFiles++
			if len(o.PassedOver) < maxProblems {
				o.PassedOver = append(o.PassedOver, origin.Problem{File: origin.Name(table.Printable(in.name)), Reason: in.whyPassedOver()})
			}
			continue
		case in.isArchive:
			continue
		case in.isDatabase:
			in.format = "ClickHouse"
		case in.readBefore():
			o.Duplicates += in.repeats.rows()
		}
		o.Files++
		if in.format != "empty" {
			o.Formats = append(o.Formats, in.format)
		}
		if in.tally.Product != "" && in.rows() > 0 {
			o.Dialects = append(o.Dialects, in.tally.Product)
		}
		all.Add(&in.tally)
		o.Skipped, o.BadValues = o.Skipped+in.skipped, o.BadValues+in.badValues
		o.Problems = append(o.Problems, in.problems[:min(len(in.problems), maxProblems-len(o.Problems))]...)
	}
	o.OtherRows, o.RelativeTime = all.Others, all.Relative > 0
	for _, f := range all.Folds {
		o.RepeatedHours = append(o.RepeatedHours, origin.Stretch{Start: time.Unix(0, f.From).UTC(), End: time.Unix(0, f.To).UTC()})
	}
	for _, c := range all.Carried {
		o.Skipped, o.BadValues, o.Duplicates = o.Skipped+c.Skipped, o.BadValues+c.BadValues, o.Duplicates+c.Duplicates
		o.OtherSpans, o.OtherRows, o.RepeatedHours = o.OtherSpans+c.OtherSpans, o.OtherRows+c.OtherRows, append(o.RepeatedHours, c.RepeatedHours...)
		o.Dialects, o.Notes = append(o.Dialects, c.Dialects...), append(o.Notes, c.Notes...)
	}
	slices.SortFunc(o.RepeatedHours, func(a, b origin.Stretch) int { return a.Start.Compare(b.Start) })
	o.RepeatedHours = slices.CompactFunc(o.RepeatedHours, func(a, b origin.Stretch) bool { return a.Start.Equal(b.Start) })
	note := func(format string, args ...any) { o.Notes = append(o.Notes, fmt.Sprintf(format, args...)) }
	if all.FromCache > 0 {
		note("Left out: %s that the gateway answered from its own cache.", plural(all.FromCache, "request"))
	}
	if all.OfBatches > 0 {
		note("Left out: %s for whole batch jobs, which draw on no per-minute limit.", plural(all.OfBatches, "row"))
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

// whyPassedOver says in a few words what a file is. Its columns, which the full reason lists, may be anything.
func (in *input) whyPassedOver() string {
	why, _, _ := strings.Cut(in.foreign.Error(), ";")
	if strings.HasPrefix(why, "no LLM calls") {
		return "it has no LLM calls"
	}
	if in.lost != nil && errors.Is(in.lost, scalar.ErrOnlyDay) {
		return "its rows have days and no times of day"
	}
	return why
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

func plural(n int64, noun string) string { return prose.Counted(n, noun, noun+"s") }

package ingest

import (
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

// describe sums up what was read and what was left out.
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
	o.Notes = append(o.Notes, r.notes(&all, counted)...)
	for _, list := range []*[]string{&o.Formats, &o.Dialects, &o.Notes} {
		for i, text := range *list {
			(*list)[i] = table.Printable(text)
		}
		slices.Sort(*list)
		*list = slices.Compact(*list)
	}
	return o
}

// notes words the records that were understood and yet not counted.
func (r *run) notes(all *flat.Tally, counted tree.Result) (notes []string) {
	note := func(format string, args ...any) { notes = append(notes, fmt.Sprintf(format, args...)) }
	if all.FromCache > 0 {
		note("Left out: %s that the gateway answered from its own cache.", plural(all.FromCache, "request"))
	}
	if all.OfBatches > 0 {
		note("Left out: %s for whole batch jobs, which draw on no per-minute limit.", plural(all.OfBatches, "row"))
	}
	if counted.Strays > 0 {
		note("Left out: %s to a model with no LLM span above (%d failed); an LLM span elsewhere may already count them.",
			plural(counted.Strays, "HTTP request"), counted.StraysFailed)
	}
	if counted.OnlyHTTP && counted.Others < r.spans.Census().Spans {
		note("The input has HTTP spans but no LLM spans, so models and token counts are unknown.")
	}
	return notes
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

func plural(n int64, noun string) string { return prose.Counted(n, noun, noun+"s") }

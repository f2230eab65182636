package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ratelog/ratelog/ingest/internal/flat"
	"github.com/ratelog/ratelog/ingest/origin"
	"github.com/ratelog/ratelog/internal/table"
)

// An input is one file or stream, and what came of reading it.
type input struct {
	name  string
	index int
	open  func(context.Context) (io.ReadCloser, error)
	// size is 0 where it is unknown. An input that streams can be opened only once.
	size                int64
	streams, isDatabase bool
	// inFolder marks a file that the user did not name, and that may be anything.
	inFolder bool
	// root is the outermost archive that it is in, of so many; or itself.
	root  *input
	depth int
	// repeats is the earlier input that is the same file.
	repeats *input

	// stored and decoded count a root's bytes before and after decompression.
	stored, decoded atomic.Int64

	// Set as it is opened.
	format string
	layout *flat.Layout
	// foreign says what the file is, if it is nothing that can be read.
	foreign error
	// An archive has members, for which kept stays open.
	isArchive bool
	members   []*input
	kept      []io.Closer

	mu                 sync.Mutex
	tally              flat.Tally
	spans              int64
	skipped, badValues int64
	problems           []origin.Problem
	// lost is the reason for the first line that was skipped.
	lost *flat.RowError
	// narrowed is set if data outside the period was not read.
	narrowed bool
}

// maxProblems is how many skipped lines are located.
const maxProblems = 10

// order returns the place of one of the input's parts among all the parts read.
func (in *input) order(part int) uint64 { return uint64(in.index)<<table.InputShift | uint64(part)<<20 }

func (in *input) skip(line int64, reason error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.skipped++
	if in.lost == nil || line < in.lost.Line {
		in.lost = &flat.RowError{Line: line, Err: reason}
	}
	in.locate(line, reason.Error())
}

// spoil notes a value that is unknown because it could not be read.
func (in *input) spoil(line int64, reason error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.badValues++
	if len(in.problems) < maxProblems || line < in.problems[maxProblems-1].Line {
		in.locate(line, reason.Error()+", so it is unknown")
	}
}

func (in *input) locate(line int64, reason string) {
	at, _ := slices.BinarySearchFunc(in.problems, line+1, func(p origin.Problem, line int64) int { return cmp.Compare(p.Line, line) })
	if at < maxProblems {
		in.problems = slices.Insert(in.problems, at, origin.Problem{File: origin.Name(table.Printable(in.name)), Line: line, Reason: reason})
		in.problems = in.problems[:min(len(in.problems), maxProblems)]
	}
}

func (in *input) add(t *flat.Tally, spans int64) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.tally.Add(t)
	in.spans += spans
}

func (in *input) rows() int64 { return in.tally.Absolute + in.tally.Relative }

// fail returns an error that names the input.
func (in *input) fail(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok && e.Path == in.name {
		err = e.Err
	}
	return fmt.Errorf("%s: %w", in.name, err)
}

// unstated counts, by source, the attempts that would look served even had they failed.
func (in *input) unstated() map[table.SourceID]int64 {
	if in.tally.ShowsEndings && !in.layout.IsOurs() {
		return nil
	}
	return in.tally.Unstated
}

// readBefore reports whether an input is a call log that has been named twice.
// Its rows may have no ids by which to drop them later.
func (in *input) readBefore() bool { return in.repeats != nil && in.layout != nil }

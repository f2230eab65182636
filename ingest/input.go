package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/ratelog/ratelog/ingest/internal/clickhouse"
	"github.com/ratelog/ratelog/ingest/internal/flat"
	"github.com/ratelog/ratelog/ingest/origin"
	"github.com/ratelog/ratelog/internal/table"
)

// maxInputs keeps an input's index within its bits of a batch's order.
const maxInputs = 1 << 19

// An input is one file or stream, and what came of reading it.
type input struct {
	name  string
	index int
	// size is 0 for a stream.
	size int64
	// inFolder marks a file that the user did not name, and that may be anything.
	inFolder bool
	// database is set if the input is a table in ClickHouse.
	database *clickhouse.Table
	// repeats is the earlier input that is the same file.
	repeats *input

	// stored and decoded count the bytes before and after decompression.
	stored, decoded atomic.Int64

	// Set as it is opened.
	format string
	layout *flat.Layout
	// foreign says what the file is, if it is nothing that can be read.
	foreign error

	mu       sync.Mutex
	tally    flat.Tally
	spans    int64
	skipped  int64
	problems []origin.Problem
	// passedOver is set if data outside the period was not read.
	passedOver bool
}

// maxProblems is how many skipped lines are located.
const maxProblems = 10

// order returns the place of one of the input's parts among all the parts read.
func (in *input) order(part int) uint64 { return uint64(in.index)<<44 | uint64(part)<<20 }

func (in *input) skip(line int64, reason error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.skipped++
	at, _ := slices.BinarySearchFunc(in.problems, line+1, func(p origin.Problem, line int64) int { return cmp.Compare(p.Line, line) })
	if at < maxProblems {
		in.problems = slices.Insert(in.problems, at, origin.Problem{File: table.Printable(in.name), Line: line, Reason: reason.Error()})
		in.problems = in.problems[:min(len(in.problems), maxProblems)]
	}
}

func (in *input) add(t flat.Tally, spans int64) {
	in.mu.Lock()
	defer in.mu.Unlock()
	sum := &in.tally
	sum.Absolute, sum.Relative, sum.NeedUnit, sum.FromCache = sum.Absolute+t.Absolute, sum.Relative+t.Relative, sum.NeedUnit+t.NeedUnit, sum.FromCache+t.FromCache
	sum.Carried, in.spans = append(sum.Carried, t.Carried...), in.spans+spans
}

func (in *input) rows() int64 { return in.tally.Absolute + in.tally.Relative }

const stdinName = "standard input"

// list finds the files that the names stand for.
func (r *run) list(names []string) error {
	if len(names) == 0 {
		return errors.New("no input; name a file or a folder, or - for standard input")
	}
	seen := map[string]*input{}
	sized := true
	add := func(name string, info fs.FileInfo, inFolder bool) {
		in := &input{name: name, index: len(r.inputs), inFolder: inFolder}
		if info != nil && info.Mode().IsRegular() {
			full, _ := filepath.Abs(name)
			if in.size, in.repeats = info.Size(), seen[full]; in.repeats == nil {
				seen[full] = in
			}
		} else {
			sized = false
		}
		r.inputs, r.total = append(r.inputs, in), r.total+in.size
	}
	for i, name := range names {
		if name == "-" {
			if !slices.Contains(names[:i], name) {
				add(name, nil, false)
			}
			continue
		}
		if IsDatabase(name) {
			t, err := clickhouse.Parse(name)
			if err != nil {
				return err
			}
			add(t.String(), nil, false)
			r.inputs[len(r.inputs)-1].database = t
			continue
		}
		if scheme, _, ok := strings.Cut(name, "://"); ok && !strings.ContainsAny(scheme, `/\.`) {
			// The rest is not shown: it may hold a password.
			return fmt.Errorf("%s:// is not an input; download the files, or name a ClickHouse table as clickhouse://host/database.table", scheme)
		}
		info, err := r.stat(name)
		if err == nil && info.IsDir() {
			err = r.walk(name, []fs.FileInfo{info}, add)
		} else if err == nil {
			add(name, info, false)
		}
		if err != nil {
			return pathError(err)
		}
	}
	if len(r.inputs) > maxInputs {
		return fmt.Errorf("more than %d files; convert them a folder at a time, and read the results", maxInputs)
	}
	if !sized {
		r.total = 0
	}
	return nil
}

// walk adds the files under a folder, through links. It passes over the names
// that tools give their own bookkeeping, such as .DS_Store and _SUCCESS.
func (r *run) walk(folder string, above []fs.FileInfo, add func(string, fs.FileInfo, bool)) error {
	readDir, join := os.ReadDir, filepath.Join
	if r.FS != nil {
		readDir, join = func(name string) ([]fs.DirEntry, error) { return fs.ReadDir(r.FS, name) }, path.Join
	}
	entries, err := readDir(folder)
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), ".") || slices.Contains([]string{"_SUCCESS", "_metadata", "_common_metadata", "_delta_log", "_temporary"}, e.Name()) {
			continue
		}
		name := join(folder, e.Name())
		info, err := r.stat(name)
		switch {
		case err != nil:
		case info.Mode().IsRegular():
			add(name, info, true)
		case info.IsDir() && !slices.ContainsFunc(above, func(other fs.FileInfo) bool { return os.SameFile(info, other) }):
			err = r.walk(name, append(above, info), add)
		}
		if err != nil {
			return err
		}
	}
	return err
}

func (r *run) stat(name string) (fs.FileInfo, error) {
	if r.FS != nil {
		return fs.Stat(r.FS, name)
	}
	return os.Stat(name)
}

func (r *run) openInput(ctx context.Context, in *input) (io.ReadCloser, error) {
	switch {
	case in.database != nil:
		return r.openDatabase(ctx, in.database)
	case in.name == "-":
		if in.name = stdinName; r.Stdin == nil {
			return nil, errors.New("there is none")
		}
		return io.NopCloser(r.Stdin), nil
	case r.FS != nil:
		return r.FS.Open(in.name)
	}
	return os.Open(in.name)
}

// pathError drops the name of the system call from an error.
func pathError(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("%s: %w", e.Path, e.Err)
	}
	return err
}

// fail returns an error that names the input.
func (in *input) fail(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok && e.Path == in.name {
		err = e.Err
	}
	return fmt.Errorf("%s: %w", in.name, err)
}

package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ratelog/ratelog/analyze"
	"github.com/ratelog/ratelog/ingest"
	"github.com/ratelog/ratelog/ingest/origin"
	"github.com/ratelog/ratelog/samples"
)

// load reads the inputs. The caller closes the log.
func (in *inputFlags) load(ctx context.Context, env Env, args []string) (*ingest.Log, analyze.Options, error) {
	read, opt, err := in.options(env)
	switch {
	case err != nil:
		return nil, opt, err
	case in.sample && len(args) > 0:
		return nil, opt, misuse(errors.New("give either --sample or an INPUT, not both"))
	case in.sample:
		read.FS, args = samples.Files(), []string{"."}
	case len(args) == 0:
		return nil, opt, misuse(errors.New("no INPUT: name a file or a folder, - for standard input, or try --sample"))
	}
	if opt.Last > 0 && opt.Until.IsZero() && slices.ContainsFunc(args, ingest.IsDatabase) {
		// A cluster is not searched for its newest attempt: the period ends now.
		opt.Until = env.Now().Truncate(time.Second)
	}
	read.Since, read.Until, read.Last = opt.Start(time.Time{}), opt.Until, opt.Last
	if in.printQuery {
		return nil, opt, printQueries(env, args, read)
	}
	bar := newProgress(env, "reading")
	defer bar.clear()
	gc := newGCPacer(env)
	read.Progress = gc.along(bar.set)

	log, err := ingest.Read(ctx, args, read)
	if err != nil {
		return nil, opt, err
	}
	bar.clear()
	warnSkipped(env, log.Origin)
	opt.Progress = gc.along(newProgress(env, "analysing").set)
	return log, opt, nil
}

// errPrinted ends a command that has done all it was asked without reading.
var errPrinted = errors.New("the query was printed")

func printQueries(env Env, inputs []string, read ingest.Options) error {
	for _, input := range inputs {
		query, err := ingest.Query(input, read)
		if err != nil {
			return misuse(fmt.Errorf("--print-query: %w", err))
		}
		fmt.Fprintln(env.Stdout, query+";")
	}
	return errPrinted
}

// warnSkipped tells on stderr of lost records, which a script reading stdout would not see.
func warnSkipped(env Env, o origin.Origin) {
	if len(o.Problems) == 0 {
		return
	}
	var losses []string
	if o.Skipped > 0 {
		losses = append(losses, fmt.Sprint("unreadable records skipped: ", o.Skipped))
	}
	if o.BadValues > 0 {
		losses = append(losses, fmt.Sprint("unreadable values: ", o.BadValues))
	}
	first := o.Problems[0]
	fmt.Fprintln(env.Stderr, printable(fmt.Sprintf("ratelog: %s; the first is %s:%d: %s", strings.Join(losses, "; "), first.File, first.Line, first.Reason)))
}

package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ratelog/ratelog/ingest"
)

var logFormats = map[string]ingest.Format{"parquet": ingest.Parquet, "csv": ingest.CSV, "jsonl": ingest.JSONLines, "ndjson": ingest.JSONLines}

func convertCommand(env Env) *cobra.Command {
	var (
		in     = inputFlags{read: ingest.Options{KeepIDs: true}}
		paths  []string
		stdout ingest.Format
	)
	cmd := &cobra.Command{
		Use:   "convert INPUT... -o calls.parquet",
		Short: "Write any input as a call log, with no prompts or answers",
		Long: "Convert writes the attempts in traces and logs as one call log, a row to an attempt, in\n" +
			"order of time and without repeats. A report on the result equals one on the source.",
		Example: "  ratelog convert traces/ -o calls.parquet\n  ratelog convert --sample --format csv",
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := checkConversion(env, args, paths, stdout); err != nil && !in.printQuery {
				return err
			}
			log, opt, err := in.load(cmd.Context(), env, args)
			if err != nil {
				return err
			}
			defer log.Close()
			write := ingest.WriteOptions{Format: stdout, Since: opt.Start(log.Newest(opt.Last)), Until: opt.Until}
			writeTo := func(w io.Writer) error { return ingest.Write(stoppable{cmd.Context(), w}, log, write) }
			if stdout != "" {
				if err := writeTo(env.Stdout); err != nil {
					return err
				}
			}
			for _, path := range paths {
				write.Format = logFormatOf(path)
				if err := writeFile(path, writeTo); err != nil {
					return err
				}
			}
			return nil
		},
	}
	f := cmd.Flags()
	f.StringArrayVarP(&paths, "output", "o", nil, "write this `FILE`, ending in .parquet, .csv or .jsonl; repeatable")
	f.Var(flagOf(&stdout, "FORMAT", oneOf("format", logFormats)), "format", "write parquet, csv or jsonl to standard output")
	in.register(cmd)
	return cmd
}

func logFormatOf(path string) ingest.Format {
	return logFormats[strings.ToLower(strings.TrimPrefix(filepath.Ext(path), "."))]
}

// checkConversion finds what would go wrong with the output, before a long read.
func checkConversion(env Env, inputs, paths []string, stdout ingest.Format) error {
	if len(paths) == 0 && stdout == "" {
		return misuse(errors.New("name the file to write, as in -o calls.parquet, or give --format to write to standard output"))
	}
	if _, isTerminal := terminalWidth(env.Stdout); isTerminal && stdout == ingest.Parquet {
		return misuse(errors.New("a Parquet file would garble the terminal; use -o FILE.parquet"))
	}
	var out outputFlags
	for _, path := range paths {
		if logFormatOf(path) == "" {
			return misuse(fmt.Errorf("-o %s: a call log's name ends in .parquet, .csv or .jsonl", path))
		}
		out.files = append(out.files, outputFile{path: path})
	}
	return out.checkFiles(inputs)
}

// A stoppable is a writer that fails once its context is done.
type stoppable struct {
	ctx context.Context
	w   io.Writer
}

func (s stoppable) Write(p []byte) (int, error) {
	if err := s.ctx.Err(); err != nil {
		return 0, err
	}
	return s.w.Write(p)
}

package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/ratelog/ratelog/report"
)

const formatJSON report.Format = "json"

// outputFlags say where a command's findings go, and in what form.
type outputFlags struct {
	format report.Format
	files  []outputFile
	redact bool
	// weekly is true for the report command, which alone has metrics and --full.
	weekly, full bool
	fonts        [][]byte
}

type outputFile struct {
	path   string
	format report.Format
}

// register adds the flags to cmd. The value of o.redact is the default of --redact.
func (o *outputFlags) register(cmd *cobra.Command) {
	o.format = report.Text
	flags := cmd.Flags()
	flags.Var(flagOf(&o.format, "FORMAT", o.parseFormat), "format", "what goes to stdout: "+strings.Join(o.formats(), ", ")+" (default text)")
	flags.VarP(flagOf(&o.files, "FILE", o.addFile), "output", "o", "also write a file, in the format of its extension; repeatable")
	flags.BoolVar(&o.redact, "redact", o.redact, "replace the names that you chose, such as those of services, tenants and deployments")
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(o.formats(), cobra.ShellCompDirectiveNoFileComp))
}

func (o *outputFlags) formats() []string {
	if o.weekly {
		return []string{"text", "json", "md", "html", "pdf", "slack", "prom"}
	}
	return []string{"text", "json", "md", "html", "pdf"}
}

func (o *outputFlags) parseFormat(name string) (report.Format, error) {
	name = strings.ToLower(name)
	name = cmp.Or(map[string]string{"txt": "text", "markdown": "md", "htm": "html", "prometheus": "prom"}[name], name)
	if !slices.Contains(o.formats(), name) {
		return "", unknownName("format", name, o.formats())
	}
	return report.Format(name), nil
}

func (o *outputFlags) addFile(path string) ([]outputFile, error) {
	format, err := o.parseFormat(strings.TrimPrefix(filepath.Ext(path), "."))
	if err != nil {
		return nil, fmt.Errorf("end the name in .txt, .%s; for stdout, use --format", strings.Join(o.formats()[1:], ", ."))
	}
	return append(o.files, outputFile{path, format}), nil
}

// loadFonts reads the config's fonts, if a PDF is to be written.
func (o *outputFlags) loadFonts(c *config) error {
	if o.format != report.PDF && !slices.ContainsFunc(o.files, func(f outputFile) bool { return f.format == report.PDF }) {
		return nil
	}
	for _, path := range c.Fonts {
		if !filepath.IsAbs(path) {
			path = filepath.Join(filepath.Dir(c.path), path)
		}
		font, err := os.ReadFile(path)
		if err == nil {
			err = report.CheckFont(font)
		}
		if err != nil {
			return misuse(fmt.Errorf("%s: the font %s: %w", c.path, path, err))
		}
		o.fonts = append(o.fonts, font)
	}
	return nil
}

// check finds, before a long analysis, what would fail or do harm after it.
func (o *outputFlags) check(env Env, in *inputFlags, inputs []string) error {
	if _, isTerminal := terminalWidth(env.Stdout); isTerminal && o.format == report.PDF {
		return misuse(errors.New("a PDF would garble the terminal; use -o FILE.pdf"))
	}
	c, err := in.settings()
	if err != nil {
		return err
	}
	return cmp.Or(o.checkFiles(inputs), o.loadFonts(c))
}

func (o *outputFlags) checkFiles(inputs []string) error {
	for _, file := range o.files {
		if _, err := os.Stat(filepath.Dir(file.path)); err != nil {
			return fmt.Errorf("writing %s: %w", file.path, errors.Unwrap(err))
		}
		target, err := os.Stat(file.path)
		if err != nil {
			continue
		}
		for _, input := range inputs {
			if source, err := os.Stat(input); err == nil && os.SameFile(source, target) {
				return misuse(fmt.Errorf("-o %s would replace an input; choose another name", file.path))
			}
		}
	}
	return nil
}

// An answer is what a command found. Its JSON encoding is the json format.
type answer interface{ Redact() }

// write redacts value if asked to, then writes every file and stdout. A file
// that fails does not keep the others from being written.
func (o *outputFlags) write(env Env, value answer, document func() *report.Document) error {
	if o.redact {
		value.Redact()
	}
	document = sync.OnceValue(document)
	render := func(w io.Writer, options report.Options) error {
		if options.Format == formatJSON {
			return writeJSON(w, value)
		}
		options.Full, options.Fonts = o.full, o.fonts
		options.Lacks = func(r rune) {
			fmt.Fprintf(env.Stderr, "ratelog: the PDF gives some characters by number, such as %U, since its fonts lack them; "+
				"name a TrueType font that has them in the config, as in fonts = [\"NotoSansSC-Regular.ttf\"]\n", r)
		}
		return document().Write(w, options)
	}
	var failures []error
	for _, file := range o.files {
		failures = append(failures, writeFile(file.path, func(w io.Writer) error { return render(w, report.Options{Format: file.format}) }))
	}
	options := report.Options{Format: o.format}
	if width, isTerminal := terminalWidth(env.Stdout); isTerminal {
		options.Width = min(max(width, 40), 100)
		options.Colour = env.Getenv("NO_COLOR") == "" && env.Getenv("TERM") != "dumb"
	}
	return errors.Join(append(failures, render(env.Stdout, options))...)
}

func terminalWidth(w io.Writer) (width int, isTerminal bool) {
	f, ok := w.(*os.File)
	if !ok || !term.IsTerminal(int(f.Fd())) {
		return 0, false
	}
	if width, _, err := term.GetSize(int(f.Fd())); err == nil && width > 0 {
		return width, true
	}
	return 80, true
}

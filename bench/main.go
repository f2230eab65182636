// Command bench generates simulated logs and prints, as Markdown, how long ratelog
// takes on them beside DuckDB. Run it from the repository's root: go run ./bench
package main

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/ratelog/ratelog/internal/prose"
)

type bench struct {
	dir, ratelog, baseline string
	runs                   int
}

func main() {
	var b bench
	flag.StringVar(&b.dir, "dir", filepath.Join(os.TempDir(), "ratelog-bench"), "where inputs are kept; those already there are used again")
	flag.StringVar(&b.baseline, "baseline", "../shared/bench", "the folder of DuckDB's summary: duckdb-summary and summary.sql")
	flag.StringVar(&b.ratelog, "ratelog", "", "the program to time (default: build ./cmd/ratelog)")
	flag.IntVar(&b.runs, "runs", 5, "runs of each command, after one to warm up")
	wide := flag.Bool("wide", false, "also time odd shapes, and every command, scenario and output format")
	huge := flag.Bool("huge", false, "also time inputs of ten times the size, which needs 30 GB of disk")
	clickHouse := flag.String("clickhouse", "", "only time a table of spans, on the embedded engine at this `HOST:PORT`")
	generate := flag.Bool("generate", false, "only generate the inputs")
	flag.Parse()
	if err := b.run(*wide, *huge, *generate, *clickHouse); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (b *bench) run(wide, huge, generateOnly bool, clickHouse string) error {
	inputs, tables := formats, []func() error{func() error { return b.besideDuckDB(formats) }}
	if huge {
		inputs, tables = slices.Concat(inputs, scaled()), append(tables, func() error { return b.besideDuckDB(scaled()) })
	}
	if wide {
		inputs = slices.Concat(inputs, shapes, oddTraces)
		tables = append(tables, func() error { return b.besideDuckDB(shapes) }, b.everyCommand)
	}
	if clickHouse != "" {
		inputs, tables = formats[:1], []func() error{func() error { return b.besideClickHouse(clickHouse) }}
	}
	for _, in := range inputs {
		if _, err := in.prepare(b.dir); err != nil {
			return err
		}
	}
	if generateOnly {
		return nil
	}
	if b.ratelog == "" {
		b.ratelog = filepath.Join(b.dir, "ratelog")
		if out, err := exec.Command("go", "build", "-o", b.ratelog, "./cmd/ratelog").CombinedOutput(); err != nil {
			return fmt.Errorf("building ratelog: %w: %s", err, out)
		}
	}
	b.runs = max(b.runs, 1)
	fmt.Printf("%s on %s/%s, %d cores; medians of %d runs.\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), b.runs)
	for _, table := range tables {
		if err := table(); err != nil {
			return err
		}
	}
	return nil
}

func header(columns ...string) {
	fmt.Printf("\n| %s |\n|---|%s\n", strings.Join(columns, " | "), strings.Repeat("--:|", len(columns)-1))
}

func row(cells ...string) { fmt.Printf("| %s |\n", strings.Join(cells, " | ")) }

func seconds(d time.Duration) string {
	if d < 100*time.Millisecond {
		return fmt.Sprintf("%.3f", d.Seconds())
	}
	return fmt.Sprintf("%.2f", d.Seconds())
}

func (b *bench) besideDuckDB(inputs []input) error {
	header("Input", "Attempts", "ratelog s", "DuckDB s", "Times as fast", "ratelog MiB", "DuckDB MiB")
	for _, in := range inputs {
		summary, err := b.summaryOf(in)
		if err != nil {
			return err
		}
		report := []string{b.ratelog, "report", filepath.Join(b.dir, in.name)}
		t, err := measure(b.runs, report, summary)
		if err != nil {
			return err
		}
		ours, theirs := t[0], t[1]
		if err := b.check(report, theirs.stdout); err != nil {
			return fmt.Errorf("%s: %w", in.name, err)
		}
		row(in.title, prose.Count(in.attempts), seconds(ours.wall), seconds(theirs.wall),
			fmt.Sprintf("%.1f", theirs.wall.Seconds()/ours.wall.Seconds()), fmt.Sprint(ours.mib), fmt.Sprint(theirs.mib))
	}
	return nil
}

// check fails unless a report has the totals of DuckDB's summary.
func (b *bench) check(report []string, summary []byte) error {
	path := filepath.Join(b.dir, "out.json")
	if err := exec.Command(report[0], append(report[1:], "-o", path)...).Run(); err != nil {
		return err
	}
	result, err := os.Open(path)
	if err != nil {
		return err
	}
	defer result.Close()
	return checkTotals(result, summary)
}

// commands are timed on a small, a middling and a large input. Each -o is a file in the benchmark's folder.
var commands = []string{
	"report", "report -o out.json", "report -o out.html", "report -o out.pdf", "case", "explain",
	"replay --limit tpm=2M", "replay --pace", "report --scale 3x", "report --history-cap 8000 --cache",
	"report --move search=anthropic/claude-haiku-4-5", "convert -o out.parquet", "convert -o out.csv",
}

func (b *bench) everyCommand() error {
	header("Command", "200 attempts", "134,000 in OTLP", "8 million in Parquet", "Most MiB")
	for _, command := range commands {
		cells, most := []string{"`" + command + "`"}, int64(0)
		for _, name := range []string{"small.jsonl", "spans.jsonl", "calls.parquet"} {
			args := strings.Fields(command)
			if at := slices.Index(args, "-o"); at >= 0 {
				args[at+1] = filepath.Join(b.dir, args[at+1])
			}
			t, err := measure(b.runs, slices.Concat([]string{b.ratelog}, args, []string{filepath.Join(b.dir, name)}))
			if err != nil {
				// A command may rightly refuse an input, as explain does one with no refusal.
				fmt.Fprintln(os.Stderr, err)
				cells = append(cells, "refused")
				continue
			}
			cells, most = append(cells, seconds(t[0].wall)), max(most, t[0].mib)
		}
		row(append(cells, fmt.Sprint(most))...)
	}
	header("Input", "Attempts", "ratelog s", "ratelog MiB")
	for _, in := range oddTraces {
		t, err := measure(b.runs, []string{b.ratelog, "report", filepath.Join(b.dir, in.name)})
		if err != nil {
			return err
		}
		row(in.title, prose.Count(in.attempts), seconds(t[0].wall), fmt.Sprint(t[0].mib))
	}
	return nil
}

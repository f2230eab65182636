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
	dir, ratelog, summary string
	runs                  int
}

func main() {
	var b bench
	flag.StringVar(&b.dir, "dir", filepath.Join(os.TempDir(), "ratelog-bench"), "where inputs are kept; those already there are used again")
	flag.StringVar(&b.summary, "summary", "../shared/bench/duckdb-summary", "the script that runs DuckDB's summary of a file")
	flag.StringVar(&b.ratelog, "ratelog", "", "the program to time (default: build ./cmd/ratelog)")
	flag.IntVar(&b.runs, "runs", 5, "runs of each command, after one to warm up")
	wide := flag.Bool("wide", false, "also time every command on every format and on odd shapes")
	huge := flag.Bool("huge", false, "also time 10 and 100 million attempts, which needs 15 GB of disk")
	generate := flag.Bool("generate", false, "only generate the inputs")
	flag.Parse()
	if err := b.run(*wide, *huge, *generate); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (b *bench) run(wide, huge, generateOnly bool) error {
	inputs, tables := slices.Concat(callLogs, traces, otherFormats), []func() error{b.besideDuckDB, func() error { return b.alone(traces[:1], otherFormats) }}
	if huge {
		inputs, tables = append(inputs, scaled...), append(tables, func() error { return b.alone(scaled) })
	}
	if wide {
		inputs, tables = append(inputs, shapes...), append(tables, b.everyCommand)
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
	fmt.Printf("\n| Input | Attempts | %s |\n|---|%s\n", strings.Join(columns, " | "), strings.Repeat("--:|", len(columns)+1))
}

func (in input) row(cells ...string) {
	fmt.Printf("| %s | %s | %s |\n", in.title, prose.Count(in.attempts), strings.Join(cells, " | "))
}

func seconds(d time.Duration) string {
	if d < 100*time.Millisecond {
		return fmt.Sprintf("%.3f", d.Seconds())
	}
	return fmt.Sprintf("%.2f", d.Seconds())
}

func (b *bench) besideDuckDB() error {
	header("ratelog s", "DuckDB s", "Times as fast", "ratelog CPU s", "DuckDB CPU s", "ratelog MiB", "DuckDB MiB", "Share of memory")
	for _, in := range slices.Concat(callLogs, traces) {
		path := filepath.Join(b.dir, in.name)
		t, err := measure(b.runs, []string{b.ratelog, "report", path}, []string{b.summary, path})
		if err != nil {
			return err
		}
		ours, theirs := t[0], t[1]
		result, err := exec.Command(b.ratelog, "report", "--format", "json", path).Output()
		if err == nil {
			err = checkTotals(result, theirs.stdout)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", in.name, err)
		}
		in.row(seconds(ours.wall), seconds(theirs.wall), fmt.Sprintf("%.1f", theirs.wall.Seconds()/ours.wall.Seconds()),
			seconds(ours.cpu), seconds(theirs.cpu), fmt.Sprint(ours.mib), fmt.Sprint(theirs.mib), fmt.Sprintf("%d%%", 100*ours.mib/max(theirs.mib, 1)))
	}
	return nil
}

func (b *bench) alone(lists ...[]input) error {
	header("Wall s", "CPU s", "µs per attempt", "MiB")
	for _, in := range slices.Concat(lists...) {
		t, err := measure(b.runs, []string{b.ratelog, "report", filepath.Join(b.dir, in.name)})
		if err != nil {
			return err
		}
		in.row(seconds(t[0].wall), seconds(t[0].cpu), fmt.Sprintf("%.2f", t[0].wall.Seconds()*1e6/float64(in.attempts)), fmt.Sprint(t[0].mib))
	}
	return nil
}

func (b *bench) everyCommand() error {
	converted := filepath.Join(b.dir, "converted.parquet")
	defer os.Remove(converted)
	header("`report` s", "`case` s", "`replay` s", "`explain` s", "`convert` s", "Most MiB")
	for _, in := range slices.Concat(traces, otherFormats, shapes) {
		var cells []string
		var most int64
		for _, args := range [][]string{{"report"}, {"case"}, {"replay", "--limit", "tpm=2M"}, {"explain"}, {"convert", "-o", converted}} {
			t, err := measure(b.runs, append(append([]string{b.ratelog}, args...), filepath.Join(b.dir, in.name)))
			if err != nil {
				// A command may rightly refuse a shape, as case does when nothing supports a request.
				fmt.Fprintln(os.Stderr, err)
				cells = append(cells, "refused")
				continue
			}
			cells, most = append(cells, seconds(t[0].wall)), max(most, t[0].mib)
		}
		in.row(append(cells, fmt.Sprint(most))...)
	}
	return nil
}

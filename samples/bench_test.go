package samples_test

import (
	"flag"
	"io"
	"testing"

	"github.com/ratelog/ratelog/analyze"
	"github.com/ratelog/ratelog/analyze/findings"
	"github.com/ratelog/ratelog/ingest"
	"github.com/ratelog/ratelog/report"
)

var benchInput = flag.String("input", "data", "the file or folder that BenchmarkAPI reads")

// scenarios are those that the benchmark of the commands times.
var scenarios = []struct {
	name string
	findings.Scenario
}{
	{"scale", findings.Scenario{Scales: []findings.Scale{{Factor: 3}}}},
	{"fixes", findings.Scenario{Fixes: []findings.Fix{{Kind: "history_cap", Tokens: 8000}, {Kind: "cache"}}}},
	{"move", findings.Scenario{Moves: []findings.Move{{Service: "search", To: "anthropic/claude-haiku-4-5"}}}},
}

// BenchmarkAPI times each step of the Go API, under the runtime's default garbage collection.
func BenchmarkAPI(b *testing.B) {
	ctx, inputs := b.Context(), []string{*benchInput}
	log, err := ingest.Read(ctx, inputs, ingest.Options{})
	if err != nil {
		b.Fatal(err)
	}
	defer log.Close()
	result, err := analyze.Run(ctx, log, analyze.Options{})
	if err != nil {
		b.Fatal(err)
	}
	step := func(name string, do func() error) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if err := do(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	step("Read", func() error {
		again, err := ingest.Read(ctx, inputs, ingest.Options{})
		if err != nil {
			return err
		}
		return again.Close()
	})
	step("Run", func() error {
		_, err := analyze.Run(ctx, log, analyze.Options{})
		return err
	})
	for _, s := range scenarios {
		step("Run/"+s.name, func() error {
			_, err := analyze.Run(ctx, log, analyze.Options{Scenario: s.Scenario})
			return err
		})
	}
	step("Case", func() error { return report.Case(result.Request(0, "")).Write(io.Discard, report.Options{}) })
	step("Replay", func() error {
		_, err := analyze.Replay(ctx, log, analyze.Options{}, analyze.Conditions{})
		return err
	})
	step("Explain", func() error {
		_, err := analyze.Explain(ctx, log, analyze.Options{}, analyze.Subject{})
		return err
	})
	for _, format := range []report.Format{report.Text, report.Markdown, report.HTML, report.PDF, report.Slack, report.Prometheus} {
		step("Write/"+string(format), func() error { return report.New(result).Write(io.Discard, report.Options{Format: format}) })
	}
}

package spanfile_test

import (
	"testing"

	"github.com/ratelog/ratelog/analyze"
	"github.com/ratelog/ratelog/ingest"
	"github.com/ratelog/ratelog/internal/table"
)

// The file is one batch of simulated calls, as format version 1 writes it. It is
// never to be rewritten. The expected counts were taken from it with jq.
func TestVersion1FileOpensWhole(t *testing.T) {
	attempts := table.New(table.Options{})
	defer attempts.Close()
	must(t, ingest.Read(t.Context(), []string{"testdata/version1.jsonl"}, ingest.Options{}, attempts))
	result, err := analyze.Run(t.Context(), attempts, analyze.Options{})
	must(t, err)
	if got := result.Totals; got.Attempts != 11 || got.ThrottledAttempts != 6 || got.InputTokens != 11977 || result.Coverage.Skipped != 0 {
		t.Errorf("totals = %+v, with %d skipped", got, result.Coverage.Skipped)
	}
}

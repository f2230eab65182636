package flat

import (
	"slices"
	"strings"
	"sync"

	"github.com/ratelog/ratelog/instrument/record"
)

// A product is a program whose own log is known. Each has a file of mappings.
type product struct {
	name string
	// A log is the product's if it has all the columns of any of these sets.
	marks [][]string
	// columns go before those that any log may have. With nothingElse, no others are read.
	columns     []column
	nothingElse bool
	// wrappers are besides those that any log may have, and ignored are names that would mislead.
	wrappers, ignored []string
	// source, if set, completes the source that a row gives.
	source func(record.Source) record.Source

	// mixed is set if the log has other records too, so that a call is a row with a status or with input.
	mixed bool
	// joined is set if a call may have several rows, which share a request id.
	joined bool
	// gateway is set if a row with no upstream status never reached the provider.
	gateway bool
	// estimatesFailed is set if a failed row's tokens are an estimate.
	estimatesFailed bool
	// capsInBodies is set if max_tokens is in the body of the request, which a row may lack.
	capsInBodies bool
	// retriesWithin is set if one row covers the product's own retries.
	retriesWithin bool
	// ofSpans is set if the rows were made from ratelog's own spans.
	ofSpans bool

	once       sync.Once
	vocabulary *vocabulary
}

// anyProduct stands for a log that is no known one.
var anyProduct = &product{}

var products = []*product{&liteLLM, &bedrock, &apiManagement, &azureDiagnostics, &envoy, &datadog, &claudeCode, &codex, &openAIBatch, &queryResult}

var simpleMarks = sync.OnceValue(func() map[*product][][]string {
	simple := map[*product][][]string{}
	for _, p := range products {
		for _, marks := range p.marks {
			marks = slices.Clone(marks)
			for i := range marks {
				marks[i] = simplify(marks[i])
			}
			simple[p] = append(simple[p], marks)
		}
	}
	return simple
})

// productOf returns the product that writes columns of those names, at the top or inside an object.
func productOf(names []string) *product {
	has := map[string]bool{}
	for _, name := range names {
		_, inner, _ := strings.Cut(name, ".")
		has[simplify(name)], has[simplify(inner)] = true, true
	}
	hasAll := func(marks []string) bool {
		return !slices.ContainsFunc(marks, func(mark string) bool { return !has[mark] })
	}
	for _, p := range products {
		if slices.ContainsFunc(simpleMarks()[p], hasAll) {
			return p
		}
	}
	return anyProduct
}

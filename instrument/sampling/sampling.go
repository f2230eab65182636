// Package sampling keeps every LLM span in a service that samples its traces. Peak
// load and refusals are rare events, and a sample of them sizes a quota badly.
package sampling

import (
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/ratelog/ratelog/internal/attr"
)

// KeepLLM returns a sampler that keeps each span of package instrument, and leaves
// every other span to own. It must be the outermost sampler: inside ParentBased it
// would be asked only about roots. A nil own is the SDK's default.
//
// A kept span whose parent was dropped shows in a trace viewer without that parent.
func KeepLLM(own sdktrace.Sampler) sdktrace.Sampler {
	if own == nil {
		own = sdktrace.ParentBased(sdktrace.AlwaysSample())
	}
	return keepLLM{own}
}

type keepLLM struct{ own sdktrace.Sampler }

func (s keepLLM) ShouldSample(p sdktrace.SamplingParameters) sdktrace.SamplingResult {
	for _, a := range p.Attributes {
		if a.Key == attr.Retries || a.Key == attr.Attempts {
			// The trace's own threshold would make the span stand for many. Zero says
			// that it stands for itself.
			state, _ := trace.SpanContextFromContext(p.ParentContext).TraceState().Insert("ot", "th:0") // the entry is valid
			return sdktrace.SamplingResult{Decision: sdktrace.RecordAndSample, Tracestate: state}
		}
	}
	return s.own.ShouldSample(p)
}

func (s keepLLM) Description() string { return "KeepLLM{" + s.own.Description() + "}" }

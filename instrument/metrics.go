package instrument

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/attr"
)

type metrics struct {
	tokens    metric.Int64Histogram
	duration  metric.Float64Histogram
	refusals  metric.Int64Counter
	remaining metric.Int64Gauge
}

// newMetrics makes the instruments. The histograms' buckets are those that the
// GenAI conventions advise.
func newMetrics(meter metric.Meter) (m metrics) {
	var errs [4]error
	m.tokens, errs[0] = meter.Int64Histogram("gen_ai.client.token.usage",
		metric.WithUnit("{token}"), metric.WithDescription("Number of input and output tokens used."),
		metric.WithExplicitBucketBoundaries(geometric(1, 4)...))
	m.duration, errs[1] = meter.Float64Histogram("gen_ai.client.operation.duration",
		metric.WithUnit("s"), metric.WithDescription("GenAI operation duration."),
		metric.WithExplicitBucketBoundaries(geometric(0.01, 2)...))
	m.refusals, errs[2] = meter.Int64Counter("ratelog.refusals",
		metric.WithUnit("{attempt}"), metric.WithDescription("Attempts that one of the provider's limits refused."))
	m.remaining, errs[3] = meter.Int64Gauge("ratelog.budget.remaining",
		metric.WithDescription("What the provider last said was left of a budget, in requests or tokens."))
	if err := errors.Join(errs[:]...); err != nil {
		otel.Handle(err)
	}
	return m
}

func geometric(bound, factor float64) []float64 {
	bounds := make([]float64, 14)
	for i := range bounds {
		bounds[i], bound = bound, bound*factor
	}
	return bounds
}

func (m *metrics) record(ctx context.Context, a *record.Attempt, d details) {
	if !m.duration.Enabled(ctx) && !m.tokens.Enabled(ctx) && !m.refusals.Enabled(ctx) && !m.remaining.Enabled(ctx) {
		return
	}
	list := make(attributes, 0, 10)
	list.identity(a)
	list.pool(&a.Source)
	// A set copies its attributes, after sorting them where they lie.
	with := func(extra ...attribute.KeyValue) metric.MeasurementOption {
		var scratch [12]attribute.KeyValue
		return metric.WithAttributeSet(attribute.NewSet(append(append(scratch[:0], list...), extra...)...))
	}
	if a.Outcome.Refused() {
		m.refusals.Add(ctx, 1, with(attribute.String(attr.Budget, a.Exhausted.String()), attribute.String(attr.Outcome, a.Outcome.String())))
	}
	for _, b := range record.MeteredBudgets() {
		if n, ok := a.Readings[b].Remaining.Get(); ok {
			m.remaining.Record(ctx, n, with(attribute.String(attr.Budget, b.String())))
		}
	}
	list.text(attr.Operation, d.operation)
	list.text(attr.ResponseModel, a.ResponseModel)
	list.text(attr.ServerAddress, d.host)
	if n, ok := a.Usage.Input.Get(); ok {
		m.tokens.Record(ctx, n, with(attribute.String(attr.TokenType, "input")))
	}
	if n, ok := a.Usage.Output.Get(); ok {
		m.tokens.Record(ctx, n, with(attribute.String(attr.TokenType, "output")))
	}
	list.text(attr.ErrorType, d.errorType)
	m.duration.Record(ctx, a.Duration.Seconds(), with())
}

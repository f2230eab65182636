package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/ratelog/ratelog/instrument/sampling"
	"github.com/ratelog/ratelog/instrument/spanfile"
	"github.com/ratelog/ratelog/internal/attr"
)

// tracing returns the provider of the proxy's spans. It keeps them all, even those
// of a trace that the client does not sample.
func (p *proxyFlags) tracing(ctx context.Context, env Env, logger *log.Logger) (*sdktrace.TracerProvider, error) {
	exporters, err := p.exporters(ctx, env)
	if err != nil {
		return nil, err
	}
	if len(exporters) == 0 {
		logger.Print("no spans will be kept; give --spans, or set OTEL_EXPORTER_OTLP_ENDPOINT")
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { logger.Print(printable(err.Error())) }))
	service := cmp.Or(p.service, env.Getenv("OTEL_SERVICE_NAME"), "ratelog-proxy")
	opts := []sdktrace.TracerProviderOption{
		sdktrace.WithSampler(sampling.KeepLLM(nil)),
		sdktrace.WithResource(resource.NewSchemaless(attribute.String(attr.Service, service))),
	}
	for _, exporter := range exporters {
		opts = append(opts, sdktrace.WithBatcher(exporter, sdktrace.WithBatchTimeout(time.Second), sdktrace.WithMaxQueueSize(1<<15)))
	}
	return sdktrace.NewTracerProvider(opts...), nil
}

func (p *proxyFlags) exporters(ctx context.Context, env Env) ([]sdktrace.SpanExporter, error) {
	var exporters []sdktrace.SpanExporter
	setting := func(name string) string {
		return cmp.Or(env.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), env.Getenv("OTEL_EXPORTER_OTLP_"+name))
	}
	if setting("ENDPOINT") != "" && env.Getenv("OTEL_TRACES_EXPORTER") != "none" {
		if setting("PROTOCOL") == "grpc" {
			return nil, misuse(errors.New("the proxy exports OTLP over HTTP, not gRPC; set OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf and use the Collector's port 4318"))
		}
		exporter, err := otlptracehttp.New(ctx) // it reads the rest of its settings itself
		if err != nil {
			return nil, fmt.Errorf("setting up OTLP export: %w", err)
		}
		exporters = append(exporters, exporter)
	}
	if p.spans == "" {
		return exporters, nil
	}
	open := spanfile.Append
	if info, err := os.Stat(p.spans); (err == nil && info.IsDir()) || os.IsPathSeparator(p.spans[len(p.spans)-1]) {
		open = func(dir string) (*spanfile.Exporter, error) { return spanfile.New(dir, spanfile.Options{}) }
	}
	file, err := open(p.spans)
	if err != nil {
		return nil, fmt.Errorf("--spans: %w", err)
	}
	// The file is flushed first, so that a Collector that is down cannot use up its time.
	return append([]sdktrace.SpanExporter{file}, exporters...), nil
}

func flush(ctx context.Context, tracing *sdktrace.TracerProvider) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 4*time.Second)
	defer cancel()
	if err := tracing.Shutdown(ctx); err != nil {
		return fmt.Errorf("the last spans may be lost: %w", err)
	}
	return nil
}

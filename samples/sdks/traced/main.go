// This program samples one trace in a hundred, and still keeps every LLM span.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"

	"github.com/openai/openai-go/v4"
	"github.com/openai/openai-go/v4/option"
	"go.opentelemetry.io/otel"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/ratelog/ratelog/instrument"
	"github.com/ratelog/ratelog/instrument/sampling"
	"github.com/ratelog/ratelog/instrument/spanfile"
)

func main() {
	files, err := spanfile.NewProcessor("spans", spanfile.Options{})
	if err != nil {
		log.Fatal(err)
	}
	yourSampler := sdktrace.ParentBased(sdktrace.TraceIDRatioBased(0.01))
	tp := sdktrace.NewTracerProvider(sdktrace.WithSampler(sampling.KeepLLM(yourSampler)), sdktrace.WithSpanProcessor(files))
	otel.SetTracerProvider(tp)

	httpClient := &http.Client{Transport: instrument.NewTransport(nil)}
	client := openai.NewClient(option.WithHTTPClient(httpClient))
	answer, err := client.Chat.Completions.New(context.Background(), openai.ChatCompletionNewParams{
		Model:    "gpt-4o",
		Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("Hello")},
	})
	if err := errors.Join(err, tp.Shutdown(context.Background())); err != nil {
		log.Fatal(err)
	}
	fmt.Println(answer.Choices[0].Message.Content)
}

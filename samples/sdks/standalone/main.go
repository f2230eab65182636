// This program asks one question, and keeps the span of the call in the folder "spans".
package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/openai/openai-go/v4"
	"github.com/openai/openai-go/v4/option"

	"github.com/ratelog/ratelog/instrument/spanfile"
)

func main() {
	httpClient, shutdown, err := spanfile.NewClient("spans", "checkout")
	if err != nil {
		log.Fatal(err)
	}
	client := openai.NewClient(option.WithHTTPClient(httpClient))
	answer, err := client.Chat.Completions.New(context.Background(), openai.ChatCompletionNewParams{
		Model:    "gpt-4o",
		Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("Hello")},
	})
	if err := errors.Join(err, shutdown()); err != nil {
		log.Fatal(err)
	}
	fmt.Println(answer.Choices[0].Message.Content)
}

// Package sdks shows how each provider's Go SDK is given the instrumented client.
// The snippets in docs/instrument.md are lines of this file, and its tests run
// every SDK against a mock provider on loopback.
package sdks

import (
	"context"
	"net/http"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime"
	"github.com/openai/openai-go/v4"
	"github.com/openai/openai-go/v4/azure"
	"github.com/openai/openai-go/v4/option"
	goopenai "github.com/sashabaranov/go-openai"
	"google.golang.org/genai"
)

// OpenAI returns a client of github.com/openai/openai-go.
func OpenAI(httpClient *http.Client) openai.Client {
	client := openai.NewClient(option.WithHTTPClient(httpClient))
	return client
}

// Azure returns a client of github.com/openai/openai-go for Azure OpenAI.
func Azure(httpClient *http.Client, endpoint, key string) openai.Client {
	client := openai.NewClient(azure.WithEndpoint(endpoint, "2024-10-21"), azure.WithAPIKey(key), option.WithHTTPClient(httpClient))
	return client
}

// Anthropic returns a client of github.com/anthropics/anthropic-sdk-go.
func Anthropic(httpClient *http.Client) anthropic.Client {
	client := anthropic.NewClient(anthropicoption.WithHTTPClient(httpClient))
	return client
}

// Gemini returns a client of google.golang.org/genai.
func Gemini(ctx context.Context, httpClient *http.Client) (*genai.Client, error) {
	client, err := genai.NewClient(ctx, &genai.ClientConfig{HTTPClient: httpClient})
	return client, err
}

// Bedrock returns a client of the AWS SDK.
func Bedrock(httpClient *http.Client, cfg aws.Config) *bedrockruntime.Client {
	client := bedrockruntime.NewFromConfig(cfg, func(o *bedrockruntime.Options) { o.HTTPClient = httpClient })
	return client
}

// GoOpenAI returns a client of github.com/sashabaranov/go-openai.
func GoOpenAI(httpClient *http.Client, config goopenai.ClientConfig) *goopenai.Client {
	config.HTTPClient = httpClient
	client := goopenai.NewClientWithConfig(config)
	return client
}

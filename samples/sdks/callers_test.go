package sdks

import (
	"context"
	"errors"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime/types"
	"github.com/openai/openai-go/v4"
	"github.com/openai/openai-go/v4/responses"
	goopenai "github.com/sashabaranov/go-openai"
	"google.golang.org/genai"

	"github.com/ratelog/ratelog/internal/mockllm"
)

const key = "made-up-key-for-the-mock-provider"

// A caller asks through one SDK, and returns the answer's text.
type caller func(ctx context.Context, stream bool) (string, error)

type sdk struct {
	provider string
	// attempts is the most that it makes for one call.
	attempts int
	connect  func(t *testing.T, client *http.Client, url string) caller
}

var sdks = map[string]sdk{
	"openai-go chat": {"openai", 3, func(t *testing.T, client *http.Client, url string) caller {
		return chat(openAIAt(t, client, url))
	}},
	"openai-go responses": {"openai", 3, respond},
	"openai-go azure": {"azure.ai.openai", 3, func(_ *testing.T, client *http.Client, url string) caller {
		return chat(Azure(client, url, key))
	}},
	"anthropic-sdk-go":        {"anthropic", 3, message},
	"genai":                   {"gcp.gemini", 3, generate},
	"bedrockruntime converse": {"aws.bedrock", 3, converse},
	"bedrockruntime invoke":   {"aws.bedrock", 3, invoke},
	"go-openai":               {"openai", 1, complete},
}

func openAIAt(t *testing.T, client *http.Client, url string) openai.Client {
	t.Setenv("OPENAI_BASE_URL", url+"/v1")
	t.Setenv("OPENAI_API_KEY", key)
	return OpenAI(client)
}

func chat(c openai.Client) caller {
	return func(ctx context.Context, stream bool) (text string, err error) {
		params := openai.ChatCompletionNewParams{Model: "gpt-4o", Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("Hello")}}
		if !stream {
			answer, err := c.Chat.Completions.New(ctx, params)
			if err != nil {
				return "", err
			}
			return answer.Choices[0].Message.Content, nil
		}
		params.StreamOptions.IncludeUsage = openai.Bool(true)
		events := c.Chat.Completions.NewStreaming(ctx, params)
		for events.Next() {
			for _, choice := range events.Current().Choices {
				text += choice.Delta.Content
			}
		}
		return text, errors.Join(events.Err(), events.Close())
	}
}

func respond(t *testing.T, client *http.Client, url string) caller {
	c := openAIAt(t, client, url)
	return func(ctx context.Context, stream bool) (text string, err error) {
		params := responses.ResponseNewParams{Model: "gpt-5", Input: responses.ResponseNewParamsInputUnion{OfString: openai.String("Hello")}}
		if !stream {
			answer, err := c.Responses.New(ctx, params)
			if err != nil {
				return "", err
			}
			return answer.OutputText(), nil
		}
		events := c.Responses.NewStreaming(ctx, params)
		for events.Next() {
			text += events.Current().Delta
		}
		return text, errors.Join(events.Err(), events.Close())
	}
}

func message(t *testing.T, client *http.Client, url string) caller {
	t.Setenv("ANTHROPIC_BASE_URL", url)
	t.Setenv("ANTHROPIC_API_KEY", key)
	c := Anthropic(client)
	return func(ctx context.Context, stream bool) (text string, err error) {
		params := anthropic.MessageNewParams{Model: "claude-sonnet-5", MaxTokens: 100, Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock("Hello"))}}
		if !stream {
			answer, err := c.Messages.New(ctx, params)
			if err != nil {
				return "", err
			}
			return answer.Content[0].Text, nil
		}
		events := c.Messages.NewStreaming(ctx, params)
		for events.Next() {
			text += events.Current().Delta.Text
		}
		return text, errors.Join(events.Err(), events.Close())
	}
}

func generate(t *testing.T, client *http.Client, url string) caller {
	t.Setenv("GOOGLE_GENAI_USE_VERTEXAI", "false") // with a key and no Vertex, it looks for no other credentials
	t.Setenv("GOOGLE_GEMINI_BASE_URL", url)
	t.Setenv("GOOGLE_API_KEY", key)
	c, err := Gemini(t.Context(), client)
	if err != nil {
		t.Fatal(err)
	}
	retries := &genai.HTTPRetryOptions{Attempts: new(int32(3)), InitialDelay: new(0.001), Jitter: new(0.0)}
	config := &genai.GenerateContentConfig{HTTPOptions: &genai.HTTPOptions{RetryOptions: retries}}
	return func(ctx context.Context, stream bool) (text string, err error) {
		if !stream {
			answer, err := c.Models.GenerateContent(ctx, "gemini-2.5-flash", genai.Text("Hello"), config)
			if err != nil {
				return "", err
			}
			return answer.Text(), nil
		}
		for event, err := range c.Models.GenerateContentStream(ctx, "gemini-2.5-flash", genai.Text("Hello"), config) {
			if err != nil {
				return "", err
			}
			text += event.Text()
		}
		return text, nil
	}
}

const bedrockModel = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"

// bedrockAt builds its configuration by hand, so that nothing is looked up.
func bedrockAt(client *http.Client, url string) *bedrockruntime.Client {
	return Bedrock(client, aws.Config{
		Region: "us-east-1", BaseEndpoint: &url,
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: "MADEUP", SecretAccessKey: key}, nil
		}),
		Retryer: func() aws.Retryer { return retry.AddWithMaxBackoffDelay(retry.NewStandard(), time.Millisecond) },
	})
}

func converse(_ *testing.T, client *http.Client, url string) caller {
	c := bedrockAt(client, url)
	messages := []types.Message{{Role: types.ConversationRoleUser, Content: []types.ContentBlock{&types.ContentBlockMemberText{Value: "Hello"}}}}
	return func(ctx context.Context, stream bool) (text string, err error) {
		if !stream {
			answer, err := c.Converse(ctx, &bedrockruntime.ConverseInput{ModelId: new(bedrockModel), Messages: messages})
			if err != nil {
				return "", err
			}
			return answer.Output.(*types.ConverseOutputMemberMessage).Value.Content[0].(*types.ContentBlockMemberText).Value, nil
		}
		answer, err := c.ConverseStream(ctx, &bedrockruntime.ConverseStreamInput{ModelId: new(bedrockModel), Messages: messages})
		if err != nil {
			return "", err
		}
		for event := range answer.GetStream().Events() {
			if delta, ok := event.(*types.ConverseStreamOutputMemberContentBlockDelta); ok {
				text += delta.Value.Delta.(*types.ContentBlockDeltaMemberText).Value
			}
		}
		return text, answer.GetStream().Close()
	}
}

func invoke(_ *testing.T, client *http.Client, url string) caller {
	c := bedrockAt(client, url)
	body := []byte(`{"max_tokens":100,"messages":[{"role":"user","content":"Hello"}]}`)
	return func(ctx context.Context, stream bool) (text string, err error) {
		if !stream {
			answer, err := c.InvokeModel(ctx, &bedrockruntime.InvokeModelInput{ModelId: new(bedrockModel), Body: body})
			if err != nil {
				return "", err
			}
			var m anthropic.Message
			if err := m.UnmarshalJSON(answer.Body); err != nil {
				return "", err
			}
			return m.Content[0].Text, nil
		}
		answer, err := c.InvokeModelWithResponseStream(ctx, &bedrockruntime.InvokeModelWithResponseStreamInput{ModelId: new(bedrockModel), Body: body})
		if err != nil {
			return "", err
		}
		for chunk := range answer.GetStream().Events() {
			var event anthropic.MessageStreamEventUnion
			err = errors.Join(err, event.UnmarshalJSON(chunk.(*types.ResponseStreamMemberChunk).Value.Bytes))
			text += event.Delta.Text
		}
		return text, errors.Join(err, answer.GetStream().Close())
	}
}

func complete(_ *testing.T, client *http.Client, url string) caller {
	config := goopenai.DefaultConfig(key)
	config.BaseURL = url + "/v1"
	c := GoOpenAI(client, config)
	return func(ctx context.Context, stream bool) (text string, err error) {
		request := goopenai.ChatCompletionRequest{Model: "gpt-4o", Messages: []goopenai.ChatCompletionMessage{{Role: "user", Content: "Hello"}}}
		if !stream {
			answer, err := c.CreateChatCompletion(ctx, request)
			if err != nil {
				return "", err
			}
			return answer.Choices[0].Message.Content, nil
		}
		request.StreamOptions = &goopenai.StreamOptions{IncludeUsage: true}
		events, err := c.CreateChatCompletionStream(ctx, request)
		if err != nil {
			return "", err
		}
		defer events.Close()
		for {
			event, err := events.Recv()
			if errors.Is(err, io.EOF) {
				return text, nil
			} else if err != nil {
				return "", err
			}
			for _, choice := range event.Choices {
				text += choice.Delta.Content
			}
		}
	}
}

func (c caller) mustAnswer(t *testing.T, stream bool) {
	t.Helper()
	if text, err := c(t.Context(), stream); err != nil || text != mockllm.Text {
		t.Fatalf("stream %t: got %q, %v", stream, text, err)
	}
}

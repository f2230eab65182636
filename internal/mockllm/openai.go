package mockllm

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/ratelog/ratelog/internal/mockllm/meter"
)

var openAI = vendor{meter.OpenAI, replyAsOpenAI}

// compatible is a server in OpenAI's format that charges input and output.
var compatible = vendor{meter.Generic, replyAsOpenAI}

var azure = vendor{meter.Azure, replyAsAzure}

var openAIUnits = map[meter.Budget]string{meter.RPM: "requests", meter.TPM: "tokens"}

const openAIError = `{"error":{"message":%q,"type":%q,"param":null,"code":%q}}`

func replyAsOpenAI(c *call, r *reply) {
	if c.organisation != "" {
		r.header.Set("Openai-Organization", c.organisation)
	}
	for _, l := range c.levels {
		r.header.Set("X-Ratelimit-Reset-"+openAIUnits[l.Budget], l.UntilFull.Truncate(time.Millisecond).String())
	}
	writeOpenAI(c, r)
	if c.refusal == nil {
		return
	}
	f, unit := c.refusal, openAIUnits[c.refusal.Budget]
	where := fmt.Sprintf("for %s in organization %s on %s per min (%s): Limit %d", c.model, c.organisation, unit, strings.ToUpper(f.Budget.String()), f.Limit)
	message := fmt.Sprintf("Request too large %s, Requested %d.", where, f.Requested)
	if !f.Oversize() {
		wait := (f.Wait + time.Millisecond - 1).Truncate(time.Millisecond)
		message = fmt.Sprintf("Rate limit reached %s, Used %d, Requested %d. Please try again in %s.", where, f.Used, f.Requested, wait)
		setRetryAfter(r, wait)
	}
	r.json(http.StatusTooManyRequests, openAIError, message, unit, "rate_limit_exceeded")
}

func setRetryAfter(r *reply, wait time.Duration) {
	r.header.Set("Retry-After", strconv.Itoa(wholeSeconds(wait)))
	r.header.Set("Retry-After-Ms", strconv.Itoa(int((wait+time.Millisecond-1)/time.Millisecond)))
}

func replyAsAzure(c *call, r *reply) {
	r.header.Set("X-Ms-Region", "East US 2")
	writeOpenAI(c, r)
	if c.refusal != nil {
		setRetryAfter(r, c.refusal.Wait)
		r.json(http.StatusTooManyRequests, `{"error":{"code":"429","message":"Requests to this deployment have exceeded %s rate limit. Please retry after %d seconds."}}`,
			map[meter.Budget]string{meter.RPM: "call", meter.TPM: "token"}[c.refusal.Budget], wholeSeconds(c.refusal.Wait))
	}
}

// writeOpenAI writes what OpenAI and Azure have in common: all but a refusal.
func writeOpenAI(c *call, r *reply) {
	r.header.Set("X-Request-Id", fmt.Sprintf("req_%06d", c.number))
	for _, l := range c.levels {
		r.header.Set("X-Ratelimit-Limit-"+openAIUnits[l.Budget], strconv.Itoa(l.Limit))
		r.header.Set("X-Ratelimit-Remaining-"+openAIUnits[l.Budget], strconv.Itoa(l.Remaining))
	}
	switch {
	case c.refusal != nil:
	case c.Fault == NoCredit:
		r.json(http.StatusTooManyRequests, openAIError, "You exceeded your current quota.", "insufficient_quota", "insufficient_quota")
	case c.Fault == Overload:
		r.json(http.StatusServiceUnavailable, openAIError, "Try again later.", "server_error", "server_is_overloaded")
	case c.Fault == Crash:
		r.json(http.StatusInternalServerError, openAIError, "Something broke.", "server_error", "server_error")
	case strings.HasSuffix(c.path, "/embeddings"):
		r.json(http.StatusOK, `{"object":"list","data":[{"object":"embedding","index":0,"embedding":[0.5,0.25]}],"model":%q,"usage":{"prompt_tokens":%d,"total_tokens":%[2]d}}`, c.model, c.Input)
	case strings.HasSuffix(c.path, "/responses"):
		writeResponses(c, r)
	default:
		writeChat(c, r)
	}
}

func writeChat(c *call, r *reply) {
	head := fmt.Sprintf(`"id":"chatcmpl-%d","created":%d,"model":%q`, c.number, time.Now().Unix(), c.model)
	usage := fmt.Sprintf(`"usage":{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d,"prompt_tokens_details":{"cached_tokens":%d}}`,
		c.Input, c.Output, c.Input+c.Output, c.Cached)
	if !c.stream {
		r.json(http.StatusOK, `{%s,"object":"chat.completion","choices":[{"index":0,"message":{"role":"assistant","content":%q},"finish_reason":"stop"}],%s}`, head, Text, usage)
		return
	}
	head += `,"object":"chat.completion.chunk"`
	pieces := c.Pieces
	if pieces == nil {
		pieces = words
	}
	for _, piece := range pieces {
		text, _ := json.Marshal(piece) // a string always can be
		r.event("", `{%s,"choices":[{"index":0,"delta":{"role":"assistant","content":%s},"finish_reason":null}]}`, head, text)
	}
	r.event("", `{%s,"choices":[{"index":0,"delta":{},"finish_reason":"stop"}]}`, head)
	if c.wantsUsage {
		r.event("", `{%s,"choices":[],%s}`, head, usage)
	}
	r.event("", "[DONE]")
}

func writeResponses(c *call, r *reply) {
	head := fmt.Sprintf(`"id":"resp_%d","object":"response","model":%q,"error":null`, c.number, c.model)
	whole := fmt.Sprintf(`{%s,"status":"completed","output":[{"type":"message","role":"assistant","content":[{"type":"output_text","text":%q}]}],`+
		`"usage":{"input_tokens":%d,"input_tokens_details":{"cached_tokens":%d},"output_tokens":%d,"total_tokens":%d}}`,
		head, Text, c.Input, c.Cached, c.Output, c.Input+c.Output)
	if !c.stream {
		r.json(http.StatusOK, "%s", whole)
		return
	}
	r.event("response.created", `{"type":"response.created","response":{%s,"status":"in_progress","output":[],"usage":null}}`, head)
	for _, word := range words {
		r.event("response.output_text.delta", `{"type":"response.output_text.delta","delta":%q}`, word)
	}
	r.event("response.completed", `{"type":"response.completed","response":%s}`, whole)
}

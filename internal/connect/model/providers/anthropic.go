package providers

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"time"

	sdk "github.com/anthropics/anthropic-sdk-go"
	"github.com/anthropics/anthropic-sdk-go/option"

	"github.com/stepwell/stepwell/internal/connect/httpcall"
	"github.com/stepwell/stepwell/internal/connect/model"
)

// longestCall stands behind the caller's deadline. Without a timeout, the SDK refuses a large MaxTokens unless it streams.
const longestCall = time.Hour

// anthropicClient asks a model through Anthropic's Messages API.
type anthropicClient struct {
	id       string
	messages sdk.MessageService
}

// newAnthropic takes nothing from the environment.
func newAnthropic(choice *model.Choice, key string) *anthropicClient {
	return &anthropicClient{choice.ID, sdk.NewMessageService(
		option.WithBaseURL(cmp.Or(choice.URL, "https://api.anthropic.com")), option.WithAPIKey(key),
		option.WithHTTPClient(httpcall.Client{}), option.WithMaxRetries(0), option.WithRequestTimeout(longestCall),
	)}
}

// Complete implements model.Client.
func (c *anthropicClient) Complete(ctx context.Context, req model.Request) (model.Reply, error) {
	params := sdk.MessageNewParams{Model: c.id, MaxTokens: req.MaxTokens}
	if system := req.Instructions(); system != "" {
		params.System = []sdk.TextBlockParam{{Text: system}}
	}
	for _, m := range req.Messages {
		params.Messages = append(params.Messages, sdk.MessageParam{Role: sdk.MessageParamRole(m.Role), Content: []sdk.ContentBlockParamUnion{sdk.NewTextBlock(m.Text)}})
	}
	var res *http.Response
	message, err := c.messages.New(ctx, params, option.WithResponseInto(&res))
	if err != nil {
		return model.Reply{}, model.Failure(res, err)
	}
	if message == nil || message.StopReason == "" {
		return model.Reply{}, &model.Error{Message: "the server's reply holds no message"}
	}
	used := message.Usage
	reply := model.Reply{
		CutOff: message.StopReason == sdk.StopReasonMaxTokens || message.StopReason == "model_context_window_exceeded",
		Usage:  model.Usage{PromptTokens: used.InputTokens + used.CacheCreationInputTokens + used.CacheReadInputTokens, CompletionTokens: used.OutputTokens},
	}
	for _, block := range message.Content {
		reply.Text += block.Text
	}
	if reply.Declined = message.StopReason == sdk.StopReasonRefusal; reply.Declined {
		reply.Text = strings.TrimSpace(message.StopDetails.Explanation + " " + reply.Text)
	}
	return reply, nil
}

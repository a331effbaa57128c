package providers

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/connect/httpcall"
	"github.com/stepwell/stepwell/internal/connect/model"
)

// openAIClient asks a model through Chat Completions, at OpenAI or at a compatible server.
type openAIClient struct {
	choice      *model.Choice
	completions sdk.ChatCompletionService
}

// newOpenAI takes nothing from the environment, and key may be empty.
func newOpenAI(choice *model.Choice, key string) *openAIClient {
	options := []option.RequestOption{
		option.WithBaseURL(cmp.Or(choice.URL, "https://api.openai.com/v1")), option.WithHTTPClient(httpcall.Client{}), option.WithMaxRetries(0),
	}
	if key != "" {
		options = append(options, option.WithAPIKey(key))
	}
	return &openAIClient{choice, sdk.NewChatCompletionService(options...)}
}

// Complete implements model.Client. OpenAI's reasoning models refuse max_tokens,
// while many compatible servers ignore its successor. So another server gets the
// old name, and the new one only if it asks for that.
func (c *openAIClient) Complete(ctx context.Context, req model.Request) (model.Reply, error) {
	params := sdk.ChatCompletionNewParams{Model: c.choice.ID}
	if system := req.Instructions(); system != "" {
		params.Messages = append(params.Messages, sdk.SystemMessage(system))
	}
	for _, m := range req.Messages {
		message := sdk.UserMessage(m.Text)
		if m.Role == model.Assistant {
			message = sdk.AssistantMessage(m.Text)
		}
		params.Messages = append(params.Messages, message)
	}
	if c.choice.URL != "" {
		compatible := params
		compatible.MaxTokens = sdk.Int(req.MaxTokens)
		if reply, err := c.send(ctx, compatible); err == nil || !strings.Contains(err.Error(), "max_completion_tokens") {
			return reply, err
		}
	}
	params.MaxCompletionTokens = sdk.Int(req.MaxTokens)
	return c.send(ctx, params)
}

func (c *openAIClient) send(ctx context.Context, params sdk.ChatCompletionNewParams) (model.Reply, error) {
	var res *http.Response
	completion, err := c.completions.New(ctx, params, option.WithResponseInto(&res))
	if err != nil {
		return model.Reply{}, model.Failure(res, err)
	}
	if completion == nil || len(completion.Choices) == 0 {
		return model.Reply{}, &model.Error{Message: "the server's reply holds no choice"}
	}
	first := completion.Choices[0]
	content := gjson.Get(first.Message.RawJSON(), "content")
	refusal := cmp.Or(first.Message.Refusal, textOf(content, "refusal"))
	return model.Reply{
		Text: cmp.Or(refusal, content.Str, textOf(content, "text")), CutOff: first.FinishReason == "length",
		Declined: refusal != "" || first.FinishReason == "content_filter",
		Usage:    model.Usage{PromptTokens: completion.Usage.PromptTokens, CompletionTokens: completion.Usage.CompletionTokens},
	}, nil
}

// textOf joins the parts of one type, where a compatible server sends a list of parts for the content.
func textOf(content gjson.Result, kind string) string {
	var text strings.Builder
	for _, part := range content.Array() {
		if part.Get("type").Str == kind {
			text.WriteString(part.Get(kind).Str)
		}
	}
	return text.String()
}

package providers

import (
	"context"
	"errors"
	"math"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime/types"
	"github.com/aws/smithy-go"

	"github.com/stepwell/stepwell/internal/connect/model"
)

// bedrockClient asks a model through Amazon Bedrock's Converse API, as the process's IAM identity.
type bedrockClient struct {
	id      string
	runtime *bedrockruntime.Client
}

// newBedrock sends no request.
func newBedrock(choice *model.Choice, cfg aws.Config) *bedrockClient {
	return &bedrockClient{choice.ID, bedrockruntime.NewFromConfig(cfg, func(o *bedrockruntime.Options) {
		o.Retryer = aws.NopRetryer{}
		if choice.URL != "" {
			o.BaseEndpoint = &choice.URL
		}
	})}
}

// Complete implements model.Client.
func (c *bedrockClient) Complete(ctx context.Context, req model.Request) (model.Reply, error) {
	in := &bedrockruntime.ConverseInput{ModelId: &c.id, InferenceConfig: &types.InferenceConfiguration{MaxTokens: aws.Int32(int32(min(req.MaxTokens, math.MaxInt32)))}}
	if system := req.Instructions(); system != "" {
		in.System = []types.SystemContentBlock{&types.SystemContentBlockMemberText{Value: system}}
	}
	for _, m := range req.Messages {
		in.Messages = append(in.Messages, types.Message{Role: types.ConversationRole(m.Role), Content: []types.ContentBlock{&types.ContentBlockMemberText{Value: m.Text}}})
	}
	out, err := c.runtime.Converse(ctx, in)
	if err != nil {
		return model.Reply{}, bedrockError(err)
	}
	message, ok := out.Output.(*types.ConverseOutputMemberMessage)
	if !ok || out.Usage == nil {
		return model.Reply{}, &model.Error{Message: "the server's reply holds no message"}
	}
	count := func(n *int32) int64 { return int64(aws.ToInt32(n)) }
	reply := model.Reply{
		CutOff:   out.StopReason == types.StopReasonMaxTokens || out.StopReason == types.StopReasonModelContextWindowExceeded,
		Declined: out.StopReason == types.StopReasonContentFiltered || out.StopReason == types.StopReasonGuardrailIntervened,
		Usage: model.Usage{
			PromptTokens:     count(out.Usage.InputTokens) + count(out.Usage.CacheReadInputTokens) + count(out.Usage.CacheWriteInputTokens),
			CompletionTokens: count(out.Usage.OutputTokens),
		},
	}
	for _, block := range message.Value.Content {
		if text, ok := block.(*types.ContentBlockMemberText); ok {
			reply.Text += text.Value
		}
	}
	return reply, nil
}

func bedrockError(err error) *model.Error {
	res, answered := errors.AsType[*awshttp.ResponseError](err)
	if refusal, ok := errors.AsType[smithy.APIError](err); ok && answered {
		return model.Refusal(res.Response.Response, refusal.ErrorCode(), withActivation(refusal.ErrorMessage()))
	}
	if answered && res.HTTPStatusCode() > 0 {
		return model.Failure(res.Response.Response, err)
	}
	return model.Failure(nil, err)
}

// withActivation says what to do about a model that the account has not yet subscribed to.
// The worker's role may not subscribe, since that accepts a seller's terms for the whole account.
func withActivation(message string) string {
	if lower := strings.ToLower(message); !strings.Contains(lower, "marketplace") && !strings.Contains(lower, "use case details") {
		return message
	}
	return "this model needs a one-time activation in the AWS account: an administrator opens it in the Bedrock console's playground " +
		"and sends one message. Bedrock said: " + message
}

// Package providers picks the client for the operator's model. It links every SDK.
//
// The versions of the Anthropic and OpenAI SDKs are chosen for size. Older ones embed
// reflect.Type, which makes the linker keep every exported method in the binary, and
// the newest have three times the code. Measure the binary when changing them.
package providers

import (
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/stepwell/stepwell/internal/connect/model"
)

// For returns what makes a client of the model from the key of the moment. Nothing is set up before the first call.
func For(choice *model.Choice) func(key string) model.Client {
	byRole := sync.OnceValues(func() (model.Client, error) {
		cfg, err := config.LoadDefaultConfig(context.Background())
		if err != nil {
			return nil, &model.Error{Message: "cannot read the AWS configuration: " + err.Error()}
		}
		return newBedrock(choice, cfg), nil
	})
	return func(key string) model.Client { return &client{choice, key, byRole} }
}

// client does what holds for every provider.
type client struct {
	choice *model.Choice
	key    string
	byRole func() (model.Client, error)
}

func (c *client) open() (model.Client, error) {
	switch c.choice.Provider {
	case model.Anthropic:
		return newAnthropic(c.choice, c.key), nil
	case model.OpenAI:
		return newOpenAI(c.choice, c.key), nil
	default:
		return c.byRole()
	}
}

func (c *client) Complete(ctx context.Context, req model.Request) (model.Reply, error) {
	provider, err := c.open()
	if err != nil {
		return model.Reply{}, err
	}
	reply, err := provider.Complete(ctx, req)
	if failure, ok := errors.AsType[*model.Error](err); ok {
		failure.Message = c.redact(failure.Message)
	}
	if err == nil && reply.Usage == (model.Usage{}) {
		reply.Usage = estimate(req, reply)
	}
	reply.Text = c.redact(reply.Text)
	return reply, err
}

// shortestKey is longer than the placeholders that local servers are given, such as "ollama", which are ordinary words.
const shortestKey = 12

// redact is needed because servers repeat a key that they refuse, and one from the environment is unknown to the secret store.
func (c *client) redact(text string) string {
	if len(c.key) < shortestKey {
		return text
	}
	return strings.ReplaceAll(text, c.key, "[redacted:secret]")
}

// estimate keeps budgets in force with a server that reports no usage.
func estimate(req model.Request, reply model.Reply) model.Usage {
	const bytesPerToken = 4
	prompt := len(req.Instructions())
	for _, m := range req.Messages {
		prompt += len(m.Text)
	}
	return model.Usage{PromptTokens: int64(prompt/bytesPerToken + 1), CompletionTokens: int64(len(reply.Text)/bytesPerToken + 1)}
}

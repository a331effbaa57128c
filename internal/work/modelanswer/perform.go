package modelanswer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/stepwell/stepwell/internal/connect/model"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/shorten"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/run/secretwait"
)

const (
	// firstWait doubles with each failed attempt, where the server names no wait.
	firstWait    = 10 * time.Second
	maxDoublings = 5
	messageRunes = 500
)

// Performer is the run.Performer of agent steps. Its Service has a Model.
type Performer struct {
	*Service
	Connect func(key string) model.Client
}

// Prepare implements run.Performer.
func (p Performer) Prepare(ctx context.Context, job run.Job) (*run.Effect, *engine.Block, error) {
	r := job.Run
	if problem := p.unenforceable(r.State.Start.Budget); problem != "" {
		return outcome(engine.Result{Err: fault.New(http.StatusBadRequest, "MODEL_PRICE_UNKNOWN", "%s", problem)}), nil, nil
	}
	key, err := p.Key(ctx, job.Call.Tx)
	if err != nil {
		return nil, nil, err
	}
	if key == "" && p.Model.NeedsKey() {
		return outcome(engine.Result{Pause: &engine.Pause{Reason: secretwait.PauseReason, Message: p.keyMissing()}}), nil, secretwait.Note(ctx, job, p.Model.KeyName())
	}
	req := request(r, job.Task, p.Model)
	backoff := firstWait << min(len(r.State.For(job.Task).Attempts), maxDoublings)
	size := len(req.System)
	for _, m := range req.Messages {
		size += len(m.Text)
	}
	return &run.Effect{ReadOnly: true, Bytes: size, Do: func(ctx context.Context) engine.Result {
		reply, err := p.Connect(key).Complete(ctx, req)
		if err != nil {
			return p.failure(err, backoff)
		}
		return p.answer(req, reply)
	}}, nil, r.Err()
}

// outcome is the effect of a job whose result is known without a call.
func outcome(result engine.Result) *run.Effect {
	return &run.Effect{ReadOnly: true, Do: func(context.Context) engine.Result { return result }}
}

// Used prices one call of the model.
func (s *Service) Used(tokens model.Usage) engine.Usage {
	used := engine.Usage{
		Provider: s.Model.Provider, Model: s.Model.ID, PromptTokens: tokens.PromptTokens, CompletionTokens: tokens.CompletionTokens,
		TotalTokens: tokens.PromptTokens + tokens.CompletionTokens, Calls: 1, Unpriced: 1,
	}
	if price := s.Model.Price; price != nil {
		used.CostMicros, used.Unpriced = price.Cost(tokens), 0
	}
	return used
}

func (p Performer) answer(req model.Request, reply model.Reply) engine.Result {
	if reply.Declined {
		words := cmp.Or(shorten.To(strings.TrimSpace(reply.Text), messageRunes), "it gave no reason")
		return engine.Result{Usage: []engine.Usage{p.Used(reply.Usage)}, Err: fault.New(http.StatusBadGateway, "MODEL_DECLINED",
			"Model %s declined to answer, or was filtered (%s). Change the step's prompt or its input.", p.Model, words)}
	}
	value, err := reply.JSON()
	result := engine.Result{Output: value, Usage: []engine.Usage{p.Used(reply.Usage)}}
	if err != nil {
		result.Output, result.Flaw = jsonx.Must(strings.ToValidUTF8(reply.Text, "\uFFFD")), fmt.Sprintf("must be one JSON object and nothing else (%v)", err)
		if reply.CutOff {
			result.Flaw = fmt.Sprintf("was cut off at its limit of %d tokens, and must be shorter", req.MaxTokens)
		}
	}
	return result
}

func (p Performer) failure(err error, backoff time.Duration) engine.Result {
	e, ok := errors.AsType[*model.Error](err)
	if !ok {
		e = &model.Error{Message: err.Error()}
	}
	say := func(what, advice string) string {
		return strings.TrimSpace(fmt.Sprintf("Model %s %s (%s). %s", p.Model, what, shorten.To(e.Message, messageRunes), advice))
	}
	later := func(status int, code, what string) engine.Result {
		return engine.Result{Deferrable: true, Err: fault.New(status, code, "%s", say(what, "Call retry_run later.")).Retry(cmp.Or(e.RetryAfter, backoff))}
	}
	switch e.Kind {
	case model.NoCredit:
		return engine.Result{Pause: &engine.Pause{Reason: "credits_exhausted", Message: say("has no credit left", "Add credit, then call resume_run.")}}
	case model.NoQuota:
		return engine.Result{Pause: &engine.Pause{Reason: "quota_exhausted", Message: say("has used up its quota", "Raise it or wait for it, then call resume_run.")}}
	case model.RateLimited:
		return later(http.StatusTooManyRequests, engine.CodeRateLimited, "is over its rate limit")
	case model.Unavailable:
		return later(http.StatusBadGateway, "SERVICE_HTTP_5XX", "is overloaded or failing")
	case model.Unreachable:
		return later(http.StatusBadGateway, "NETWORK_UNREACHABLE", "cannot be reached")
	case model.Denied:
		advice := "Check the secret " + p.Model.KeyName()
		if p.Model.KeyName() == "" {
			advice = "Check that the worker's role has bedrock:InvokeModel and the account may use the model"
		}
		return engine.Result{Err: fault.New(http.StatusBadGateway, "SERVICE_AUTH_FAILED", "%s", say("refused the credentials", advice+", then call retry_run."))}
	default:
		return engine.Result{Err: fault.New(http.StatusBadGateway, "SERVICE_HTTP_4XX", "%s",
			say("did not take the request", "Check the STEPWELL_MODEL settings and the size of the step's prompt."))}
	}
}

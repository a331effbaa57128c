package deliveries

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/shorten"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/run/control"
)

// outputBytes is how much of a run's output a follow-up carries.
const outputBytes = 256 << 10

// ending is what a receiver hears of an ended run.
type ending struct {
	Type          string    `json:"type"`
	Run           run.Row   `json:"run"`
	Output        jsonx.Raw `json:"output"`
	OutputOmitted []string  `json:"outputOmitted,omitempty"`
	// Hook and Params are for a hook's receiver.
	Hook   string    `json:"hook,omitzero"`
	Params jsonx.Raw `json:"params,omitzero"`
}

func (s *Service) ending(job run.Job) ending {
	summary := job.Run.Summary()
	e := ending{Type: "run." + string(summary.Status), Run: summary.Row(s.site(job))}
	e.Output, e.OutputOmitted = job.Run.Outputs(outputBytes)
	return e
}

// botSecret names the hub's own bot, for a Telegram endpoint that brings no token.
const botSecret = "TELEGRAM_BOT_TOKEN" //nolint:gosec // A name, not a value.

func (s *Service) respond(ctx context.Context, job run.Job) (*run.Effect, *engine.Block, error) {
	to, err := s.Control.Unseal(ctx, job.Errand.Config)
	if known := fault.As(err); known != nil {
		return settle(run.DeliveryFailed, known.Message), nil, nil
	}
	if err != nil {
		return nil, nil, err
	}
	e := s.ending(job)
	if job.Errand.Name == "http" {
		return s.send(job, post{method: to.Method, url: to.URL, header: to.Headers, secret: to.Secret, body: jsonx.Must(e), publicOnly: !to.Trusted}), nil, nil
	}
	if to.BotToken == "" {
		if to.BotToken, err = s.lookup(ctx, nil)(botSecret); err != nil {
			return unready(run.DeliveryFailed, "The endpoint has no botToken, and "+err.Error()+".", err)
		}
	}
	return s.send(job, telegramPost(to, e.Run)), nil, nil
}

// telegramPost names no parse_mode, so its text is not read as markup.
func telegramPost(to control.Receiver, row run.Row) post {
	text := fmt.Sprintf("%s: %s\n%s", shorten.To(cmp.Or(row.Title, row.WorkflowName), run.TitleRunes), row.Status, cmp.Or(row.DeepLink, row.ID))
	return post{
		url:        strings.TrimRight(cmp.Or(to.BaseURL, "https://api.telegram.org"), "/") + "/bot" + url.PathEscape(to.BotToken) + "/sendMessage",
		publicOnly: !to.Trusted && to.BaseURL != "",
		body: jsonx.Must(struct {
			ChatID   jsonx.Raw `json:"chat_id"`
			ThreadID int64     `json:"message_thread_id,omitzero"`
			Text     string    `json:"text"`
		}{to.ChatID, to.ThreadID, strings.TrimSpace(text + "\n" + shorten.To(row.Error, 1000))}),
	}
}

func (s *Service) chain(_ context.Context, job run.Job) (*run.Effect, *engine.Block, error) {
	start := job.Run.State.Start
	previous := control.Previous{ID: job.Run.State.ID, Workflow: start.Workflow}
	previous.Output, previous.OutputOmitted = job.Run.Outputs(outputBytes)
	return &run.Effect{Do: func(ctx context.Context) engine.Result {
		id, err := s.Control.Continue(ctx, job.Errand.Config, previous, start.Execution)
		if err == nil {
			return outcome(run.Outcome{Status: run.DeliverySucceeded, RunID: id})
		}
		if known := fault.As(err); known != nil && !known.Retryable {
			return outcome(run.Outcome{Status: run.DeliveryFailed, Message: known.Message})
		}
		return setback(ctx, "The chain's next run was not started", err)
	}}, nil, nil
}

// setback logs a failure of the server's own, and asks for another attempt.
func setback(ctx context.Context, what string, err error) engine.Result {
	ops.Logger(ctx).ErrorContext(ctx, "a delivery failed", "error", err)
	return engine.Result{Err: fault.New(http.StatusInternalServerError, "ENGINE_INTERNAL", "%s; the server's log says why.", what).Retry(0)}
}

package webhooks

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/library/workflows"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/storage/memlimit"
	"github.com/stepwell/stepwell/internal/storage/store"
)

const originWebhook = "webhook"

// answer is the reply to a webhook.
type answer struct {
	code    int
	RunID   string       `json:"run_id,omitzero"`
	Status  string       `json:"status,omitzero"`
	Phase   engine.Phase `json:"run_phase,omitzero"`
	Error   string       `json:"error,omitzero"`
	Message string       `json:"message,omitzero"`
}

func refused(code int, reason string) answer { return answer{code: code, Error: reason} }

func rejected(code int, reason, message string) answer {
	return answer{code: code, Status: "rejected", Error: reason, Message: message}
}

// forbidden is the same for an unknown path and a wrong secret.
func forbidden() answer { return refused(http.StatusForbidden, "forbidden") }

func (a answer) write(w http.ResponseWriter) {
	if a.code == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	w.Header().Set("Cache-Control", "no-store")
	ops.WriteJSON(w, a.code, jsonx.Must(a))
}

func (s *Service) serveWebhook(ctx context.Context, w http.ResponseWriter, r *http.Request, baseURL, path string) {
	b, err := s.Runs.Workflows.Listening(ctx, s.Runs.DB.Begin(), path)
	if err != nil {
		unavailable(ctx, err).write(w)
		return
	}
	if b == nil {
		forbidden().write(w)
		return
	}
	a, err := s.webhook(ctx, w, r, baseURL, b)
	if err != nil {
		a = unavailable(ctx, err)
	}
	ops.Logger(ctx).InfoContext(ctx, "webhook", "workflow", b.Def.ID, "status", a.code, "outcome", a.Status, "reason", a.Error, "run_id", a.RunID)
	a.write(w)
}

// unavailable logs a failure of the server's own, of which a stranger learns nothing.
func unavailable(ctx context.Context, err error) answer {
	ops.Logger(ctx).ErrorContext(ctx, "an inbound request failed", "error", err)
	return rejected(http.StatusServiceUnavailable, "unavailable", "")
}

// webhook makes the checks in the order that senders rely on.
func (s *Service) webhook(ctx context.Context, w http.ResponseWriter, r *http.Request, baseURL string, b *workflows.Bundle) (answer, error) {
	body, readErr := readBody(w, r, ops.MaxRequestBytes)
	trigger := b.Def.Trigger
	document, readable := documentOf(trigger.Auth, r.Header, body)
	switch {
	case errors.Is(readErr, errTooLarge):
		return refused(http.StatusRequestEntityTooLarge, "payload_too_large"), nil
	case errors.Is(readErr, memlimit.ErrBusy):
		return rejected(http.StatusServiceUnavailable, "busy", ""), nil
	case readErr != nil:
		return refused(http.StatusBadRequest, "body_unreadable"), nil
	case !readable:
		return refused(http.StatusUnsupportedMediaType, "unsupported_media_type"), nil
	}
	secret, ok, err := s.secretOf(ctx, b)
	if !ok || !authentic(trigger.Auth, secret, r.Header, body, s.Runs.Clock()) {
		return forbidden(), err
	}
	var payload jsonx.Raw
	if valid := jsonx.Unmarshal(document, &payload) == nil; !valid {
		return refused(http.StatusBadRequest, "invalid_json"), nil
	}
	req := newRequest(trigger.Auth, r.Header, payload)
	if !req.passes(trigger.Filter) || req.unwantedPing(trigger) {
		return answer{code: http.StatusOK, Status: "ignored"}, nil
	}
	d := delivery{
		params: req.params(trigger.ParamsMap), secret: secret,
		started: engine.Started{Origin: engine.Origin{Type: originWebhook, Label: trigger.Path}},
		// The id is the run's idempotency key, which has one run for good.
		repeats: func(*run.Run) bool { return true },
	}
	if dedup := trigger.Dedup; dedup != nil {
		d.started.Key = req.id(dedup.IDFrom)
		if d.key = (run.Key{Scope: b.Def.ID, Name: d.started.Key}); d.key.Name == "" && dedup.OnMissingID == "reject" {
			return rejected(http.StatusBadRequest, "dedup_id_unresolvable", ""), nil
		}
	}
	var a answer
	origin := ops.Origin{Caller: sender(originWebhook, b.Def.ID), Channel: originWebhook, BaseURL: baseURL}
	err = s.Runs.DB.Update(ctx, func(tx *store.Tx) (err error) {
		a, err = s.deliver(ctx, &ops.Call{Origin: origin, Now: s.Runs.Clock(), Tx: tx}, b, d)
		return err
	})
	if run.IsFull(err) {
		// Skipping is what the workflow asks for. Senders repeat a delivery that fails, or switch the webhook off.
		return answer{code: http.StatusOK, Status: "skipped", Error: run.CodeFull}, nil
	}
	if known := fault.As(err); known != nil && !known.Retryable && known.Status >= 400 && known.Status < 500 {
		return rejected(known.Status, known.Code, known.Message), nil
	}
	return a, err
}

// deliver stages the run of a webhook that b's trigger has let through.
func (s *Service) deliver(ctx context.Context, call *ops.Call, b *workflows.Bundle, d delivery) (a answer, err error) {
	if d.target, err = s.Runs.Runnable(ctx, call, b.Def.ID); err != nil {
		return a, err
	}
	if d.target.Hash != b.Hash {
		return a, errors.New("the workflow changed while its webhook was being checked")
	}
	seen := func(r *run.Run) bool {
		ttl := time.Duration(b.Def.Trigger.Dedup.TTLMinutes) * time.Minute
		return r.State.Start.Origin.Type == originWebhook && call.Now.Sub(r.State.CreatedAt) < ttl
	}
	dropped := answer{code: http.StatusOK, Status: "deduplicated"}
	if invalid := d.check(); invalid != nil {
		// A recent repeat is dropped whatever its params.
		if d.key.Name != "" {
			if earlier, err := s.Runs.Keyed(ctx, call, d.key); err != nil || earlier != nil && seen(earlier) {
				return dropped, err
			}
		}
		return a, invalid
	}
	r, repeat, err := s.admit(ctx, call, &d)
	switch {
	case err != nil:
		return a, err
	case !repeat:
		return answer{code: http.StatusAccepted, Status: "accepted", RunID: r.State.ID}, nil
	case !seen(r):
		dropped.RunID, dropped.Phase = r.State.ID, r.State.Phase()
	}
	return dropped, nil
}

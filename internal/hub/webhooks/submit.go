package webhooks

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/digest"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/storage/memlimit"
	"github.com/stepwell/stepwell/internal/storage/store"
)

const (
	originEndpoint  = "workflow-endpoint"
	submitOperation = "submit_workflow_endpoint"
	secretHeader    = "x-smithers-endpoint-secret" //nolint:gosec // A header's name.

	modePayload      = "payload"
	modeFeedback     = "feedback"
	maxFeedbackRunes = 8000
)

// serveEndpoint answers a request that carries the endpoint's secret, and reports whether it did.
func (s *Service) serveEndpoint(ctx context.Context, w http.ResponseWriter, r *http.Request, baseURL, slug string) bool {
	secret := r.Header.Get(secretHeader)
	if scheme, bearer, _ := strings.Cut(r.Header.Get("Authorization"), " "); secret == "" && strings.EqualFold(scheme, "Bearer") {
		secret = bearer
	}
	if secret == "" {
		return false
	}
	e, err := unlock(ctx, s.Runs.DB.Begin(), slug, secret)
	if err != nil {
		unavailable(ctx, err).write(w)
		return true
	}
	if e == nil {
		return false
	}
	w.Header().Set("Cache-Control", "no-store")
	in := submitIn{Ref: Ref{slug}, Secret: secret}
	body, err := readBody(w, r, *e.MaxPayloadBytes)
	switch {
	case errors.Is(err, errTooLarge):
		ops.WriteFault(w, e.tooLarge())
	case errors.Is(err, memlimit.ErrBusy):
		ops.WriteFault(w, fault.Unavailable("The server has too many large requests at once. Send this one again.").Retry(0))
	case err != nil || jsonx.Unmarshal(body, &in.Payload) != nil || in.Payload.Kind() != '{':
		ops.WriteFault(w, fault.Invalid("The body must be a JSON object.").Coded("invalid_json"))
	default:
		origin := ops.Origin{Caller: sender(originEndpoint, slug), Channel: originEndpoint, BaseURL: baseURL}
		if reply, err := s.registry.Invoke(ctx, origin, submitOperation, jsonx.Must(in)); err != nil {
			ops.WriteFault(w, fault.As(err))
		} else {
			ops.WriteJSON(w, http.StatusAccepted, reply)
		}
	}
	return true
}

func (e *endpoint) tooLarge() *fault.Error {
	return fault.TooLarge("This endpoint takes payloads of up to %d bytes. Send less.", *e.MaxPayloadBytes)
}

type submitIn struct {
	Ref
	Payload jsonx.Raw `json:"payload"`
	Secret  string    `json:"secret" doc:"The endpoint's secret. Over REST it may be the bearer token instead, with the payload as the whole body"`
}

// submitOut shows no input or output: the secret gives leave to start runs, not to read them.
type submitOut struct {
	Endpoint struct {
		Slug string `json:"slug"`
	} `json:"endpoint"`
	Deduped bool `json:"deduped"`
	Run     struct {
		ID       string        `json:"id"`
		Workflow string        `json:"capabilitySlug"`
		Status   run.Status    `json:"status"`
		Origin   engine.Origin `json:"origin"`
	} `json:"run"`
	PayloadHash string `json:"payloadHash"`
	run.Links
}

func (s *Service) submit(ctx context.Context, call *ops.Call, in *submitIn) (*submitOut, error) {
	e, err := unlock(ctx, call.Tx, in.Slug, in.Secret)
	if err != nil {
		return nil, err
	}
	if e == nil {
		return nil, fault.New(http.StatusUnauthorized, "unauthorized", "No enabled endpoint has that slug and secret. Check both with its admin.")
	}
	payload := run.Object(in.Payload)
	if len(payload) > *e.MaxPayloadBytes {
		return nil, e.tooLarge()
	}
	out := new(submitOut)
	if out.PayloadHash, err = hashPayload(payload); err != nil {
		return nil, err
	}
	window := milliseconds(e.DedupeWindowMs)
	d := &delivery{
		secret: in.Secret, started: engine.Started{Origin: engine.Origin{Type: originEndpoint, Label: e.Name}},
		repeats: func(earlier *run.Run) bool { return call.Now.Sub(earlier.State.CreatedAt) < window },
	}
	if window > 0 {
		d.key = run.Key{Scope: e.ID + " " + e.Workflow, Name: out.PayloadHash}
	}
	if d.params, err = e.params(payload, out.PayloadHash); err != nil {
		return nil, err
	}
	if d.target, err = s.Runs.Runnable(ctx, call, e.Workflow); err != nil {
		return nil, err
	}
	if invalid := d.check(); invalid != nil {
		return nil, invalid
	}
	if err := e.count(ctx, call); err != nil {
		return nil, err
	}
	r, repeat, err := s.admit(ctx, call, d)
	if err != nil {
		return nil, err
	}
	summary := r.Summary()
	out.Endpoint.Slug, out.Deduped, out.Links = e.Slug, repeat, r.Links()
	out.Run.ID, out.Run.Workflow, out.Run.Status, out.Run.Origin = summary.ID, summary.Workflow, summary.Status, summary.Origin
	return out, r.Err()
}

func milliseconds(n *int) time.Duration { return time.Duration(*n) * time.Millisecond }

// hashPayload sorts the keys first. Big integers stay exact, so that two ids never count as one.
func hashPayload(payload jsonx.Raw) (string, error) {
	sorted := payload.Clone()
	err := sorted.Canonicalize(jsontext.AllowInvalidUTF8(true), jsontext.CanonicalizeRawInts(false))
	return "sha256:" + digest.Of(sorted), err
}

// params never lets a payload's members become params, so that a sender cannot choose a run's budget, secrets or hooks.
func (e *endpoint) params(payload jsonx.Raw, hash string) (jsonx.Raw, error) {
	config := gjson.ParseBytes(e.Config)
	params := jsonx.Set(jsonx.Member(e.Config, "input"), "title", jsonx.Must(cmp.Or(config.Get("title").Str, config.Get("input.title").Str, e.Name)))
	if config.Get("inputMode").Str == modePayload {
		return jsonx.Set(jsonx.Set(params, "payload", payload), "payloadHash", jsonx.Must(hash)), nil
	}
	feedback := strings.TrimSpace(gjson.GetBytes(payload, "feedback").Str)
	if feedback == "" || utf8.RuneCountInString(feedback) > maxFeedbackRunes {
		return nil, fault.Invalid("The payload needs feedback, a text of 1 to %d characters.", maxFeedbackRunes)
	}
	if e.Project != nil && *e.Project != "" {
		params = jsonx.Set(params, "project", jsonx.Must(e.Project))
	}
	if e.Repo != nil && *e.Repo != "" {
		params = jsonx.Set(params, "repo", jsonx.Must(e.Repo))
	}
	return jsonx.Set(params, "untrustedFeedback", jsonx.Must(feedback)), nil
}

// tally counts an endpoint's submissions in the window that began with the first of them.
type tally struct {
	ID    string     `json:"id"`
	Since stamp.Time `json:"since"`
	Count int        `json:"count"`
}

var tallies = store.Collection[tally]{Name: "endpoint-tally", Spread: true, ID: func(t *tally) string { return t.ID }}

// count stages one more submission. It commits with the run, so the limit holds across processes.
func (e *endpoint) count(ctx context.Context, call *ops.Call) error {
	t, err := tallies.Get(ctx, call.Tx, e.ID)
	if err != nil {
		return err
	}
	window := milliseconds(e.RateLimitWindowMs)
	if t == nil || call.Now.Sub(t.Since) >= window {
		t = &tally{ID: e.ID, Since: call.Now}
	}
	if t.Count >= *e.RateLimitCount {
		return fault.New(http.StatusTooManyRequests, "rate_limited", "This endpoint takes %d submissions in %s. Send this one again later.", *e.RateLimitCount, window).
			Retry(t.Since.Add(window).Sub(call.Now))
	}
	t.Count++
	tallies.Put(call.Tx, t)
	return nil
}

// Package webhooks starts runs for senders that hold no token: the webhooks that
// workflow files declare, and the endpoints that admins create.
//
// Both authenticate a request with a secret of their own, shape it into a
// delivery, and hand that to admit, which drops a repeat or starts a run in one
// commit. The reply leaves at that commit; the worker does the rest.
package webhooks

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/stepwell/stepwell/internal/access/secrets"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/library/project"
	"github.com/stepwell/stepwell/internal/library/workflows"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/storage/memlimit"
)

// Config wires a Service.
type Config struct {
	Runs *run.Service
	// Local lets a trigger's secret come from the environment or a dotenv file.
	Local bool
	// Project is the server's own, or nil. Its dotenv file serves workflows that have no folder.
	Project *project.Project
	Log     *slog.Logger
}

// Service receives webhooks and keeps endpoints.
type Service struct {
	Config
	registry *ops.Registry
}

// New makes a Service. It serves nothing before Declare.
func New(cfg Config) *Service { return &Service{Config: cfg} }

// Receive answers a request that needs no token, and reports whether it was one.
// It leaves a request under /api unread unless that carries an endpoint's secret.
func (s *Service) Receive(w http.ResponseWriter, r *http.Request, baseURL string) bool {
	path, public := strings.CutPrefix(r.URL.Path, "/webhooks/")
	if public {
		path = "/" + path
	} else if r.Method != http.MethodPost || !strings.HasPrefix(path, "/api"+workflows.EndpointPaths) {
		return false
	}
	ctx := ops.WithLogger(r.Context(), ops.LoggerOr(r.Context(), s.Log))
	if !public {
		return s.serveEndpoint(ctx, w, r, baseURL, strings.TrimPrefix(path, "/api"+workflows.EndpointPaths))
	}
	switch slug, isEndpoint := strings.CutPrefix(path, workflows.EndpointPaths); {
	case r.Method != http.MethodPost:
		w.Header().Set("Allow", http.MethodPost)
		refused(http.StatusMethodNotAllowed, "method_not_allowed").write(w)
	case s.serveCallback(ctx, w, r, baseURL):
	case !isEndpoint:
		s.serveWebhook(ctx, w, r, baseURL, path)
	case !s.serveEndpoint(ctx, w, r, baseURL, slug):
		w.Header().Set("WWW-Authenticate", "Bearer")
		refused(http.StatusUnauthorized, "Unauthorized").write(w)
	}
	return true
}

// delivery is an authenticated request, shaped for its workflow.
type delivery struct {
	target run.Target
	params jsonx.Raw
	// secret is the sender's, which is taken out of the params.
	secret  string
	started engine.Started
	// key has no Name when repeats are not looked for.
	key run.Key
	// repeats reports whether the delivery repeats the one that started the key's run.
	repeats func(earlier *run.Run) bool
}

// check refuses params that do not fit the workflow.
func (d *delivery) check() *fault.Error {
	d.params = secrets.NewRedactor(d.secret).JSON(d.params)
	if violations := run.Violations(d.target.Def, d.params); len(violations) > 0 {
		return fault.Invalid("The params do not fit the workflow's params_schema: %s.", engine.Explain(violations)).Coded("params_invalid")
	}
	return nil
}

// admit stages the run of a checked delivery, unless it repeats an earlier one, whose run it then returns.
func (s *Service) admit(ctx context.Context, call *ops.Call, d *delivery) (r *run.Run, repeat bool, err error) {
	if d.key.Name != "" {
		if earlier, err := s.Runs.Keyed(ctx, call, d.key); err != nil || earlier != nil && d.repeats(earlier) {
			return earlier, true, err
		}
	}
	r, err = s.Runs.Start(ctx, call, run.Request{Target: d.target, Params: d.params, Started: d.started})
	if err == nil && d.key.Name != "" {
		r.TakeKey(d.key)
	}
	return r, false, err
}

// sender is who a delivery's run is recorded as started by. It is no admin, so it cannot start an admin's workflow.
func sender(kind, name string) ops.Caller {
	return ops.Caller{ID: kind + ":" + name, Name: kind + ":" + name, Scopes: ops.Writers}
}

// bodyTimeout keeps a slow sender from holding a slot.
const bodyTimeout = 10 * time.Second

var errTooLarge = errors.New("the body is too large")

func readBody(w http.ResponseWriter, r *http.Request, limit int) ([]byte, error) {
	// Under Lambda the body has arrived already, and there is no deadline to set.
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(bodyTimeout))
	body, err := memlimit.ReadBody(w, r, int64(limit))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, errTooLarge
	}
	if err == nil {
		_ = control.SetReadDeadline(time.Time{})
	}
	return body, err
}

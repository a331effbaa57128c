// Package app wires the nouns and the drivers to a set of back ends, whichever they are.
//
// The API function links this package, so it imports neither a back end (see
// app/cloud and app/embedded) nor anything that performs a step (see app/workers).
package app

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net/http"

	"github.com/stepwell/stepwell/internal/access/secrets"
	"github.com/stepwell/stepwell/internal/access/tokens"
	"github.com/stepwell/stepwell/internal/api/console"
	"github.com/stepwell/stepwell/internal/api/gateway"
	"github.com/stepwell/stepwell/internal/api/mcp"
	"github.com/stepwell/stepwell/internal/api/rest"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/hub/copilot"
	"github.com/stepwell/stepwell/internal/hub/schedules"
	"github.com/stepwell/stepwell/internal/hub/updates"
	"github.com/stepwell/stepwell/internal/hub/webhooks"
	"github.com/stepwell/stepwell/internal/library/project"
	"github.com/stepwell/stepwell/internal/library/workflows"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/run/approvals"
	"github.com/stepwell/stepwell/internal/run/artifacts"
	"github.com/stepwell/stepwell/internal/run/control"
	"github.com/stepwell/stepwell/internal/run/metrics"
	"github.com/stepwell/stepwell/internal/runner/dispatch"
	"github.com/stepwell/stepwell/internal/storage/store"
	"github.com/stepwell/stepwell/internal/work/modelanswer"
	"github.com/stepwell/stepwell/internal/work/scheduler"
)

// Config is what an App is made from.
type Config struct {
	Settings Settings
	Backends Backends
	// Project is the server's own project, or nil.
	Project *project.Project
	// Clock is the system's when nil.
	Clock stamp.Clock
	Log   *slog.Logger
}

// App is one process's Stepwell. It starts no goroutine.
type App struct {
	Config
	Registry  *ops.Registry
	Scheduler *scheduler.Scheduler

	Tokens    *tokens.Service
	Secrets   *secrets.Service
	Workflows *workflows.Service
	Runs      *run.Service
	Artifacts *artifacts.Service
	Control   *control.Service
	Schedules *schedules.Service
	Approvals *approvals.Service
	Runners   *dispatch.Service
	Answers   *modelanswer.Service
	Webhooks  *webhooks.Service
	Copilot   *copilot.Service
	Updates   *updates.Service

	// exporter is nil in a process that serves no metrics.
	exporter http.Handler
	// signIn is nil without an issuer.
	signIn gateway.SignIn
}

// New wires the nouns. It sends no request.
func New(cfg Config) (*App, error) {
	if cfg.Clock == nil {
		cfg.Clock = stamp.Now
	}
	a := &App{Config: cfg, Registry: ops.NewRegistry(cfg.Backends.DB, cfg.Clock, cfg.Log)}
	if err := a.wireAccess(); err != nil {
		return nil, err
	}
	// Operations are listed, and Preparers, Inspectors and Observers called, in the order in which they are wired.
	a.wireRuns()
	a.wireUnattended()
	a.wirePlanning()
	a.wireUpkeep()
	return a, nil
}

// Operations returns a registry that only describes its operations: no store stands behind it.
func Operations() (*ops.Registry, error) {
	a, err := New(Config{Backends: Backends{DB: &store.DB{}}, Log: slog.Default()})
	if err != nil {
		return nil, err
	}
	return a.Registry, nil
}

// Close releases the back ends.
func (a *App) Close() error { return a.Backends.Close() }

// Measure has sink count what this process commits. If sink is an http.Handler, it serves
// GET /metrics. Call it before Handler, and before any work starts.
func (a *App) Measure(sink metrics.Sink) {
	a.Runs.Observers = append(a.Runs.Observers, metrics.Observer{Sink: sink})
	a.exporter, _ = sink.(http.Handler)
}

// MCP makes the MCP server.
func (a *App) MCP() *mcp.Server {
	server := mcp.New(a.Registry, Version())
	server.Forms = &mcp.Forms{Key: a.Secrets.Key, Clock: a.Clock}
	return server
}

// Handler makes the handler of every HTTP request.
func (a *App) Handler() http.Handler {
	return gateway.New(gateway.Config{
		Auth:           a.Tokens,
		SignIn:         a.signIn,
		Dev:            a.Settings.Dev,
		AllowedOrigins: a.Settings.AllowedOrigins,
		PublicURL:      a.Settings.PublicURL,
		MCP:            a.MCP(),
		API:            rest.New(a.Registry, Version()),
		Metrics:        a.exporter,
		Inbound:        a.Webhooks,
		Public:         map[string]http.Handler{artifacts.FilesPath: a.Artifacts, console.Path: console.Handler{Dev: a.Settings.Dev}},
		Log:            a.Log,
	})
}

// RegisterListed stores the workflows that a starting server's project lists.
func (a *App) RegisterListed(ctx context.Context, bundles []*workflows.Bundle) error {
	for _, bundle := range bundles {
		err := a.Backends.DB.Update(ctx, func(tx *store.Tx) error {
			return a.Workflows.SaveListed(ctx, tx, bundle, ops.Owner.Name, a.Clock())
		})
		if err != nil {
			return fmt.Errorf("cannot register %s: %w", bundle.Def.ID, err)
		}
	}
	return nil
}

// Register stores a checked workflow as the owner.
func (a *App) Register(ctx context.Context, bundle *workflows.Bundle) (saved *workflows.Workflow, err error) {
	err = a.Backends.DB.Update(ctx, func(tx *store.Tx) (err error) {
		if err := a.refuseSecrets(ctx, tx, bundle); err != nil {
			return err
		}
		saved, err = a.Workflows.Save(ctx, tx, bundle, ops.Owner.Name, a.Clock())
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot register %s: %w", bundle.Def.ID, err)
	}
	return saved, nil
}

// refuseSecrets refuses a workflow that would bring a secret's value into the store. One that is
// there already, from before the secret, may stay: a server registers its project at every start.
func (a *App) refuseSecrets(ctx context.Context, tx *store.Tx, bundle *workflows.Bundle) error {
	redactor, err := a.Secrets.Redactor(ctx, tx)
	written := func(b *workflows.Bundle) jsonx.Raw { return jsonx.Must([]any{b.Source, b.Files, b.Settings}) }
	if err == nil {
		err = redactor.Refuse("The workflow or its project's settings", written(bundle))
	}
	if err != nil {
		if _, current, missing := a.Workflows.Current(ctx, tx, bundle.Def.ID); missing == nil && bytes.Equal(written(current), written(bundle)) {
			return nil
		}
	}
	return err
}

// Package deliveries performs runs' errands in the worker: notices, hooks,
// responses and chains. The engine claims, retries and records each one.
//
// Every caller can read how a delivery ended, so no outcome or error here quotes
// an address, a header, a path or a receiver's reply.
package deliveries

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/stepwell/stepwell/internal/artifacts"
	"github.com/stepwell/stepwell/internal/blob"
	"github.com/stepwell/stepwell/internal/engine"
	"github.com/stepwell/stepwell/internal/grant"
	"github.com/stepwell/stepwell/internal/jsonx"
	"github.com/stepwell/stepwell/internal/launch"
	"github.com/stepwell/stepwell/internal/notices"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/project"
	"github.com/stepwell/stepwell/internal/runs"
)

// Service performs errands.
type Service struct {
	Runs      *runs.Service
	Launch    *launch.Service
	Artifacts *artifacts.Service
	// Project is the server's own, or nil.
	Project *project.Project
	// Bucket is set on AWS, where nothing local is read or written.
	Bucket blob.Store
	// Links start with PublicURL, else the address that an admin started the run at, else OwnURL.
	PublicURL, OwnURL string
}

// Performers returns the Performer of each kind of errand.
func (s *Service) Performers() map[string]runs.Performer {
	return map[string]runs.Performer{
		notices.Kind:        performer(s.notice),
		runs.HookKind:       performer(s.hook),
		launch.ResponseKind: performer(s.respond),
		launch.ChainKind:    performer(s.chain),
	}
}

type performer func(context.Context, runs.Job) (*runs.Effect, *engine.Block, error)

func (p performer) Prepare(ctx context.Context, job runs.Job) (*runs.Effect, *engine.Block, error) {
	return p(ctx, job)
}

// site returns a call that serves only to make the job's links.
func (s *Service) site(job runs.Job) *ops.Call {
	var started runs.Site
	_ = jsonx.Unmarshal(job.Errand.Config, &started) // The server wrote it.
	return &ops.Call{Origin: ops.Origin{BaseURL: cmp.Or(s.PublicURL, started.BaseURL, s.OwnURL)}}
}

// lookup finds secrets for p's settings. A run's secretNames does not narrow
// them, or whoever starts a run could keep its approvers from hearing of it.
func (s *Service) lookup(ctx context.Context, p *project.Project) func(name string) (string, error) {
	source := grant.Source{DB: s.Runs.DB, Secrets: s.Runs.Secrets}
	if p != nil && s.Bucket == nil {
		source.Local, source.Root, source.Sources = true, p.Root, p.Settings.Secrets
	}
	return func(name string) (string, error) {
		value, ok, err := source.Find(ctx, name)
		if err == nil && !ok {
			err = fmt.Errorf("the secret %s is not set; set it with set_secret", name)
		}
		return value, err
	}
}

func outcome(o runs.Outcome) engine.Result { return engine.Result{Output: jsonx.Must(o)} }

// settle is the effect of an errand whose outcome is known without doing anything.
func settle(status, message string) *runs.Effect {
	return &runs.Effect{ReadOnly: true, Do: func(context.Context) engine.Result {
		return outcome(runs.Outcome{Status: status, Message: message})
	}}
}

// unready ends an errand that lacks a secret, unless the store merely did not answer.
func unready(status, message string, cause error) (*runs.Effect, *engine.Block, error) {
	if errors.Is(cause, grant.ErrOutage) {
		return nil, nil, cause
	}
	return settle(status, message), nil, nil
}

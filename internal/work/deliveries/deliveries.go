// Package deliveries performs runs' errands in the worker: notices, hooks,
// responses and chains. The engine claims, retries and records each one.
// It also has the scheduler's duty of telling notifiers of troubles, which are no run's errands.
//
// Every caller can read how a delivery ended, so no outcome or error here quotes
// an address, a header, a path or a receiver's reply.
package deliveries

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/library/project"
	"github.com/stepwell/stepwell/internal/library/secretref"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/run/artifacts"
	"github.com/stepwell/stepwell/internal/run/control"
	"github.com/stepwell/stepwell/internal/storage/blob"
)

// Service performs errands.
type Service struct {
	Runs      *run.Service
	Control   *control.Service
	Artifacts *artifacts.Service
	// Project is the server's own, or nil.
	Project *project.Project
	// Bucket is set on AWS, where nothing local is read or written.
	Bucket blob.Store
	// Links start with PublicURL, else the address that an admin started the run at, else OwnURL.
	PublicURL, OwnURL string
}

// Performers returns the Performer of each kind of errand.
func (s *Service) Performers() map[string]run.Performer {
	return map[string]run.Performer{
		control.NoticeKind:   performer(s.notice),
		run.HookKind:         performer(s.hook),
		control.ResponseKind: performer(s.respond),
		control.ChainKind:    performer(s.chain),
	}
}

type performer func(context.Context, run.Job) (*run.Effect, *engine.Block, error)

func (p performer) Prepare(ctx context.Context, job run.Job) (*run.Effect, *engine.Block, error) {
	return p(ctx, job)
}

// site returns a call that serves only to make the job's links.
func (s *Service) site(job run.Job) *ops.Call {
	var started run.Site
	_ = jsonx.Unmarshal(job.Errand.Config, &started) // The server wrote it.
	return &ops.Call{Origin: ops.Origin{BaseURL: cmp.Or(s.PublicURL, started.BaseURL, s.OwnURL)}}
}

// lookup finds secrets for p's settings. A run's secretNames does not narrow
// them, or whoever starts a run could keep its approvers from hearing of it.
func (s *Service) lookup(ctx context.Context, p *project.Project) func(name string) (string, error) {
	source := secretref.Source{DB: s.Runs.DB, Secrets: s.Runs.Secrets}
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

func outcome(o run.Outcome) engine.Result { return engine.Result{Output: jsonx.Must(o)} }

// settle is the effect of an errand whose outcome is known without doing anything.
func settle(status, message string) *run.Effect {
	return &run.Effect{ReadOnly: true, Do: func(context.Context) engine.Result {
		return outcome(run.Outcome{Status: status, Message: message})
	}}
}

// unready ends an errand that lacks a secret, unless the store merely did not answer.
func unready(status, message string, cause error) (*run.Effect, *engine.Block, error) {
	if errors.Is(cause, secretref.ErrOutage) {
		return nil, nil, cause
	}
	return settle(status, message), nil, nil
}

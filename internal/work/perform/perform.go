// Package perform does what steps ask of the world outside. Only workers link
// it: the API function never holds a service's credentials.
package perform

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"

	"github.com/stepwell/stepwell/internal/access/secrets"
	"github.com/stepwell/stepwell/internal/connect/adapter"
	"github.com/stepwell/stepwell/internal/connect/adapter/builtin"
	"github.com/stepwell/stepwell/internal/connect/adapter/filesystem"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/library/workflows"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/storage/blob"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// Config wires a Service.
type Config struct {
	DB        *store.DB
	Workflows *workflows.Service
	Secrets   *secrets.Service
	Clock     stamp.Clock
	// Bucket is set on AWS, where the filesystem adapter reads its files/ prefix and nothing local is read.
	Bucket blob.Store
	// DataDir is the embedded store's folder, which no step may read.
	DataDir string
}

// Service is the worker's run.Performer.
type Service struct {
	Config
	// supplied holds the handlers and adapters that sets of extensions were seen to have.
	supplied sync.Map
}

// New makes a Service.
func New(cfg Config) *Service { return &Service{Config: cfg} }

// Prepare opens the job's adapter. A missing secret or a bad configuration
// blocks the step instead of failing it, so the run can go on once that is mended.
func (s *Service) Prepare(ctx context.Context, job run.Job) (*run.Effect, *engine.Block, error) {
	binding, block := s.Workflows.Bind(job.Bundle, job.Step)
	if block != nil {
		return nil, block, nil
	}
	g := &grant{service: s, job: job, binding: binding}
	if binding.Adapter.Use == "" {
		effect, block, err := s.prepareHandler(ctx, g)
		if effect != nil {
			effect.Do = s.paced(job, binding.Adapter, effect.Do) // An extension may supply a service's adapter.
		}
		return effect, block, err
	}
	a, err := s.open(ctx, g)
	if errors.Is(err, errOutage) {
		return nil, nil, err
	}
	if err != nil {
		name := job.Bundle.Def.Services[job.Step.Service].Adapter
		return nil, workflows.MissingAdapter(name, fmt.Sprintf("Step %q cannot use the adapter %q: %s", job.Step.Name, name, g.redactor().Text(err.Error()))), nil
	}
	req := adapter.Request{Method: job.Step.Method, Operation: job.Step.Operation, Params: job.Run.CallParams(job.Task), IdempotencyKey: job.Run.StepKey(job.Task)}
	return &run.Effect{ReadOnly: a.ReadOnly(req), Writes: !a.ReadOnly(req), Bytes: len(req.Params), Do: s.paced(job, binding.Adapter, func(ctx context.Context) engine.Result {
		r := result(ctx, job, func() (jsonx.Raw, error) { return g.redact(a.Call(ctx, req)) })
		// GitHub and Slack ask their clients to wait out a rate limit, and have done nothing with the call that met it.
		r.Deferrable = (binding.Adapter.Use == "github" || binding.Adapter.Use == "slack") && r.Err != nil && r.Err.Code == engine.CodeRateLimited
		return r
	})}, nil, nil
}

func (s *Service) open(ctx context.Context, g *grant) (adapter.Adapter, error) {
	b, binding := g.job.Bundle, g.binding
	config, err := g.expand(ctx, binding.Adapter.Config)
	if err != nil {
		return nil, err
	}
	if s.Bucket != nil {
		return builtin.Open(binding.Adapter.Use, config, filesystem.Bucket(s.Bucket))
	}
	return builtin.Open(binding.Adapter.Use, config, filesystem.Folder(b.Root, b.Dir, s.DataDir, binding.Secrets.DotenvPath(binding.Root)))
}

// result turns what a call returned into what the journal may hold.
func result(ctx context.Context, job run.Job, call func() (jsonx.Raw, error)) engine.Result {
	output, err := call()
	if err == nil {
		if output, err = jsonx.Marshal(run.Object(output)); err == nil {
			return engine.Result{Output: output}
		}
		err = fault.New(http.StatusBadGateway, "SERVICE_RESPONSE_INVALID", "The reply to step %q is not well-formed JSON: it may repeat a key.", job.Step.Name)
	}
	known := fault.As(err)
	if known == nil {
		if ctx.Err() == nil {
			ops.Logger(ctx).ErrorContext(ctx, "a step failed", "step", job.Step.Name, "error", err)
		}
		known = fault.New(http.StatusInternalServerError, "ENGINE_ADAPTER_FAILED", "Step %q failed inside the server; its log says why.", job.Step.Name)
	}
	return engine.Result{Err: known}
}

// Package perform does what steps ask of the world outside. Only workers link
// it: the API function never holds a service's credentials.
package perform

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/stepwell/stepwell/internal/access/secrets"
	"github.com/stepwell/stepwell/internal/connect/adapter"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/library/workflows"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/run/artifacts"
	"github.com/stepwell/stepwell/internal/storage/blob"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// Config wires a Service.
type Config struct {
	DB        *store.DB
	Runs      *run.Service
	Artifacts *artifacts.Service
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
	// adapters are by kind, config and secrets; lent ones by run and step.
	adapters *lru.Cache[[3]string, opened]
	lent     *lru.Cache[[2]string, lent]
}

// New makes a Service.
func New(cfg Config) *Service {
	s := &Service{Config: cfg}
	// Only a size below 1 is an error.
	s.adapters, _ = lru.New[[3]string, opened](keptAdapters)
	s.lent, _ = lru.New[[2]string, lent](keptAdapters)
	return s
}

// Prepare opens the job's adapter. A missing secret or a bad configuration
// blocks the step instead of failing it, so the run can go on once that is mended.
func (s *Service) Prepare(ctx context.Context, job run.Job) (*run.Effect, *engine.Block, error) {
	binding, block := s.Workflows.Bind(job.Bundle, job.Step)
	if block != nil {
		return nil, blocked(job, block), nil
	}
	if misfit := binding.Misfit(job.Step); misfit != "" {
		return failing(adapter.BadParams("Nothing was sent: %s.", misfit)), nil, nil
	}
	if binding.Adapter.Use == "stepwell" {
		return s.prepareOwn(job), nil, nil
	}
	g := &grant{service: s, job: job, binding: binding, used: job.Credentials()}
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
		name := job.Bundle.Def.Services[job.Service].Adapter
		return nil, blocked(job, workflows.MissingAdapter(name, fmt.Sprintf("Step %q cannot use the adapter %q: %s", job.Name, name, g.redactor().Text(err.Error())))), nil
	}
	req := adapter.Request{
		Method: job.Method, Operation: job.Operation, Params: job.Run.CallParams(job.Task), Rendered: job.Request != nil,
		IdempotencyKey: job.Run.StepKey(job.Task),
	}
	if req.Params == nil {
		// Nothing has checked a finalizer's request before now.
		if err := job.Run.RequestError(job.Task); err != nil {
			return failing(err), nil, nil
		}
	}
	readOnly := a.ReadOnly(req)
	return &run.Effect{ReadOnly: readOnly, Writes: !readOnly, Bytes: len(req.Params), Do: s.paced(job, binding.Adapter, func(ctx context.Context) engine.Result {
		r := result(ctx, job, func() (jsonx.Raw, error) { return a.redact(a.Call(ctx, req)) })
		// GitHub and Slack ask their clients to wait out a rate limit, and have done nothing with the call that met it.
		r.Deferrable = (binding.Adapter.Use == "github" || binding.Adapter.Use == "slack") && r.Err != nil && r.Err.Code == engine.CodeRateLimited
		return r
	})}, nil, nil
}

// failing is the effect of a job that cannot be done, and sends nothing.
func failing(err *fault.Error) *run.Effect {
	return &run.Effect{ReadOnly: true, Do: func(context.Context) engine.Result { return engine.Result{Err: err} }}
}

// blocked keeps a step that has a request from runners, whose adapters would take that for their params.
func blocked(job run.Job, block *engine.Block) *engine.Block {
	if job.Request != nil {
		block.Requirement.Name += " (built-in http)"
	}
	return block
}

// result turns what a call returned into what the journal may hold.
func result(ctx context.Context, job run.Job, call func() (jsonx.Raw, error)) engine.Result {
	output, err := call()
	if err == nil {
		if output, err = jsonx.Marshal(run.Object(output)); err == nil {
			return engine.Result{Output: output}
		}
		err = fault.New(http.StatusBadGateway, "SERVICE_RESPONSE_INVALID", "The reply to step %q is not well-formed JSON: it may repeat a key.", job.Name)
	}
	known := fault.As(err)
	if known == nil {
		if ctx.Err() == nil {
			ops.Logger(ctx).ErrorContext(ctx, "a step failed", "step", job.Name, "error", err)
		}
		known = fault.New(http.StatusInternalServerError, "ENGINE_ADAPTER_FAILED", "Step %q failed inside the server; its log says why.", job.Name)
	}
	return engine.Result{Err: known}
}

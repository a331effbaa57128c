// Package control is how the hub's tools start and steer runs: preflight, drafts, run, rerun,
// retry, pause, resume and cancel. It also plans a run's notices, response and chain.
package control

import (
	"context"
	"net/http"

	"github.com/stepwell/stepwell/internal/access/tokens"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
)

// Service starts and steers runs.
type Service struct {
	runs *run.Service
	// Tokens and Inspectors are set once, while wiring.
	Tokens     *tokens.Service
	Inspectors []Inspector
	// RequireClaim, also set while wiring, refuses a caller whose runners hold no task of a run.
	RequireClaim func(ctx context.Context, call *ops.Call, runID string) error
}

// New makes a Service.
func New(r *run.Service) *Service { return &Service{runs: r} }

func write(name, path, description string) ops.Spec {
	return ops.Spec{Name: name, Description: description, Method: http.MethodPost, Path: path, Scopes: ops.Writers, Toolset: "running"}
}

// Declare adds the operations.
func (s *Service) Declare(reg *ops.Registry) {
	preflight := write("preflight_workflow", "/workflows/{id}/preflight", "Check a run's input before you start it: what to ask the user, and what would block it. Stores nothing.")
	preflight.Aliases, preflight.Core, preflight.ReadOnly = []string{"preflight_capability"}, true, true
	ops.Add(reg, ops.Op[Request, preflightOut]{Spec: preflight, Handle: s.preflight})

	start := write("run_workflow", "/workflows/{id}/run", "Start a run and return at once. Follow it with wait_for_run; answer its agent steps through next_actions.")
	start.Aliases, start.Core, start.NeedsKey, start.OpenWorld, start.Status = []string{"run_capability"}, true, true, true, http.StatusAccepted
	ops.Add(reg, ops.Op[runIn, runOut]{Spec: start, Handle: s.run})

	rerun := write("rerun_workflow_run", "/runs/{runId}/rerun", "Start a fresh run of the workflow's current version, with a run's input or a new one.")
	rerun.Aliases, rerun.OpenWorld, rerun.Status = []string{"rerun_run"}, true, http.StatusAccepted
	ops.Add(reg, ops.Op[rerunIn, againOut]{Spec: rerun, Handle: s.rerun})

	retry := write("retry_run", "/runs/{runId}/retry", "Start a linked run that keeps the outputs before the failed or named step, and does the rest again. With version: current it goes on under the mended workflow.")
	retry.OpenWorld, retry.Status = true, http.StatusAccepted
	ops.Add(reg, ops.Op[retryIn, againOut]{Spec: retry, Handle: s.retry})

	cancel := write("cancel_run", "/runs/{runId}/cancel", "Stop a run wherever it stands, and run its abort finalizers.")
	cancel.Scopes, cancel.Core, cancel.Destructive, cancel.Idempotent = []ops.Scope{ops.API, ops.MCP, ops.Runner}, true, true, true
	ops.Add(reg, ops.Op[cancelIn, run.Reply]{Spec: cancel, Handle: s.cancel})

	pause := write("pause_run", "/runs/{runId}/pause", "Let a run start no new step until resume_run. Steps under way finish.")
	pause.Idempotent = true
	ops.Add(reg, ops.Op[pauseIn, run.Reply]{Spec: pause, Handle: s.pause})

	ops.Add(reg, ops.Op[resumeIn, run.Reply]{Spec: write("resume_run", "/runs/{runId}/resume", "Let a paused run go on."), Handle: s.resume})
	s.declareDrafts(reg)
}

type preflightOut struct {
	Negotiation *Negotiation `json:"negotiation"`
}

func (s *Service) preflight(ctx context.Context, call *ops.Call, in *Request) (*preflightOut, error) {
	n, err := s.Negotiate(ctx, call, *in)
	return &preflightOut{n}, err
}

type runIn struct {
	Request
	Negotiate bool `json:"negotiate" doc:"If the input is not ready, keep it as a draft and return the questions"`
}

type runOut struct {
	*run.Reply
	Negotiation *Negotiation `json:"negotiation,omitzero"`
	// Error and Draft are set, in place of the run, when a negotiation is not ready.
	Error    string    `json:"error,omitzero"`
	Draft    jsonx.Raw `json:"draft,omitzero"`
	Warnings []string  `json:"warnings,omitempty"`
}

// RESTStatus is the status of a negotiation that made a draft; zero means a run.
func (o *runOut) RESTStatus() int {
	if o.Draft == nil {
		return 0
	}
	return o.Negotiation.HTTPStatus()
}

func (s *Service) run(ctx context.Context, call *ops.Call, in *runIn) (*runOut, error) {
	n, err := s.Negotiate(ctx, call, in.Request)
	if err != nil {
		return nil, err
	}
	if !n.Permitted() || in.Negotiate && n.Status != Ready {
		if !in.Negotiate || n.Workflow == nil {
			return nil, n.Refusal()
		}
		kept, err := s.newDraft(ctx, call, n)
		if err != nil {
			return nil, err
		}
		draft, err := jsonx.Marshal(kept.Draft)
		return &runOut{Negotiation: n, Draft: draft, Error: "The run did not start, and its input is kept as a draft. " + n.NextAction}, err
	}
	reply, err := s.Start(ctx, call, n)
	if err != nil {
		return nil, err
	}
	out := &runOut{Reply: reply, Warnings: s.runs.Workflows.Missing(n.Run.Target.Bundle)}
	if in.Negotiate {
		out.Negotiation = n
	}
	return out, nil
}

// Start stages the run of a negotiation that is Permitted.
func (s *Service) Start(ctx context.Context, call *ops.Call, n *Negotiation) (*run.Reply, error) {
	req, err := s.request(ctx, call, n)
	if err != nil {
		return nil, err
	}
	r, err := s.runs.Start(ctx, call, req)
	if err != nil {
		return nil, err
	}
	reply, err := r.Reply()
	return &reply, err
}

// hubFault gives the engine's refusals, which are worded for the step protocol, the hub's code.
func hubFault(err error) error {
	if known := fault.As(err); known != nil && known.Status == http.StatusConflict {
		return fault.Conflict("%s", known.Message)
	}
	return err
}

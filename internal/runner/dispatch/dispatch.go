// Package dispatch is the hub's side of machines that pull work.
//
// A run whose tasks the worker cannot do has one row among the offers. A runner
// polls, which is also its heartbeat, and leases one task at a time from the
// oldest run that it can serve. The run's journal alone says who holds a task:
// a report counts only while its claim does.
package dispatch

import (
	"context"
	"net/http"

	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/runner/protocol"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// Service keeps runners and hands them work.
type Service struct {
	runs *run.Service
	// HookWithdrawn, set while wiring, returns the outcome of a hook that may no longer be done, or else nil.
	HookWithdrawn func(ctx context.Context, tx *store.Tx, slug string) (*run.Outcome, error)
}

// New makes a Service.
func New(r *run.Service) *Service { return &Service{runs: r} }

func forRunners(name, path, description string) ops.Spec {
	return ops.Spec{
		Name: name, Description: description, Method: http.MethodPost, Path: path, Scopes: []ops.Scope{ops.Runner}, Toolset: "runners",
		NoTool: "Only a runner's process speaks the runner protocol.",
	}
}

// Declare adds the operations.
func (s *Service) Declare(reg *ops.Registry) {
	ops.Add(reg, ops.Op[struct{}, listOut]{Spec: ops.Spec{
		Name: "list_runners", Description: "List the registered runners: what each can do, its load and its health.",
		Method: http.MethodGet, Path: "/runners", Toolset: "runners",
	}, Handle: list})
	ops.Add(reg, ops.Op[struct{}, repoOptionsOut]{Spec: ops.Spec{
		Name: "list_repo_options", Description: "List the repositories that runners work on. Pass one's value as a run's input.repo.",
		Method: http.MethodGet, Path: "/repo-options", Toolset: "discovery",
	}, Handle: repoOptions})
	ops.Add(reg, ops.Op[promoteIn, promoteOut]{Spec: ops.Spec{
		Name: "promote_run", Description: "Have a runner merge a succeeded run's branch, run the repository's checks and push. Waits up to 20 s for the outcome.",
		Method: http.MethodPost, Path: "/runs/{runId}/promote", Scopes: []ops.Scope{ops.Approvals}, Reserved: true,
		Toolset: "running", OpenWorld: true, Destructive: true,
	}, Handle: s.promote, Then: s.awaitPromotion})

	registration := forRunners("register_runner", "/runners/register", "Register a runner, or replace its registration, and begin a session.")
	registration.Audit = "runner.register"
	ops.Add(reg, ops.Op[protocol.Registration, protocol.Registered]{Spec: registration, Handle: register})
	ops.Add(reg, ops.Op[protocol.Poll, protocol.Polled]{
		Spec: forRunners("poll_runner", "/runners/{runnerId}/heartbeat", "Renew a runner's leases, learn which to stop, and take at most one more task."), Handle: s.poll,
	})
	ops.Add(reg, ops.Op[protocol.LogLines, protocol.Receipt]{Spec: forRunners("append_run_log", "/runs/{runId}/events", "Add a claimed task's output to its run's log."), Handle: s.log})
	ops.Add(reg, ops.Op[protocol.UsageRecord, usageOut]{Spec: forRunners("record_run_usage", "/runs/{runId}/usage", "Count what a claimed task's call to a model used."), Handle: s.use})
	ops.Add(reg, ops.Op[protocol.Report, protocol.Receipt]{Spec: forRunners("report_task", "/runs/{runId}/report", "Say how a claimed task ended."), Handle: s.report})
}

// Package steptools is the step protocol: the tools with which an agent drives a
// run one step at a time. Every reply, a refusal too, is an Envelope whose
// next_actions say what to call next.
package steptools

import (
	"net/http"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
)

// Service serves the step tools.
type Service struct{ runs *run.Service }

// New makes a Service.
func New(r *run.Service) *Service { return &Service{runs: r} }

func tool(name, method, path string, scopes []ops.Scope, description string) ops.Spec {
	return ops.Spec{Name: name, Description: description, Method: method, Path: path, Scopes: scopes, Toolset: "steps", Core: true, Step: true}
}

// Declare adds the step tools. list_workflows belongs to package workflows.
func (s *Service) Declare(reg *ops.Registry) {
	ops.Add(reg, ops.Op[protocolIn, protocolOut]{
		Spec: tool("get_workflow_protocol", http.MethodGet, "/workflows/{workflow_id}/protocol", nil,
			"Read a workflow's params, steps and rules before you start it."),
		Handle: s.protocol,
	})

	start := tool("start_run", http.MethodPost, "/workflows/{workflow_id}/start", ops.Writers,
		"Start a run, then follow next_actions until there are none.")
	start.OwnKey, start.OpenWorld = true, true
	ops.Add(reg, ops.Op[startIn, Envelope]{
		Spec: start, Handle: s.start, Then: await[startIn](s),
		Refuse: refuse(func(*startIn) (string, string) { return "start_run", "" }),
	})

	batch := tool("start_run_batch", http.MethodPost, "/workflows/{workflow_id}/start-batch", ops.Writers,
		"Start one run for each item. Nothing starts if any item's params are invalid.")
	batch.OpenWorld = true
	ops.Add(reg, ops.Op[batchIn, batchOut]{
		Spec: batch, Handle: s.startBatch,
		Refuse: refuse(func(*batchIn) (string, string) { return "start_run_batch", "" }),
	})

	execute := tool("execute_step", http.MethodPost, "/runs/{run_id}/steps/{command}", ops.Writers,
		"Answer the step that next_actions offers. params must fit its input_schema.")
	execute.OpenWorld = true
	ops.Add(reg, ops.Op[executeIn, Envelope]{
		Spec: execute, Handle: s.execute, Then: await[executeIn](s),
		Refuse: refuse(func(in *executeIn) (string, string) { return in.Command, in.RunID }),
	})

	ops.Add(reg, ops.Op[answerIn, Envelope]{
		Spec: tool("submit_human_response", http.MethodPost, "/runs/{run_id}/gates/{gate_id}", []ops.Scope{ops.Approvals},
			"Relay a person's choice at a gate. Never choose for them."),
		Handle: s.answer, Refuse: refuseAnswer,
	})

	advance := tool("advance_run", http.MethodPost, "/runs/{run_id}/advance", ops.Writers,
		"Wait up to 20 s for a run's automatic steps, and get its next actions.")
	advance.Idempotent, advance.OpenWorld = true, true
	ops.Add(reg, ops.Op[runIn, Envelope]{
		Spec: advance, Handle: s.advance, Then: await[runIn](s),
		Refuse: refuse(func(in *runIn) (string, string) { return "advance_run", in.RunID }),
	})

	ops.Add(reg, ops.Op[stateIn, stateOut]{
		Spec:   tool("get_run_state", http.MethodGet, "/runs/{run_id}/state", nil, "See where a run stands and what it needs next."),
		Handle: s.state, Refuse: refuse(func(in *stateIn) (string, string) { return "get_run_state", in.RunID }),
	})

	abandon := tool("abandon_run", http.MethodPost, "/runs/{run_id}/abandon", ops.Writers,
		"End a run that nobody will finish. No finalizer runs.")
	abandon.Destructive, abandon.Idempotent = true, true
	ops.Add(reg, ops.Op[abandonIn, abandonOut]{
		Spec: abandon, Handle: s.abandon,
		Refuse: refuse(func(in *abandonIn) (string, string) { return "abandon_run", in.RunID }),
	})

	ops.Add(reg, ops.Op[traceIn, traceOut]{
		Spec: tool("append_trace", http.MethodPost, "/runs/{run_id}/steps/{step_id}/trace", ops.Writers,
			"Note what you do on the way to a step's answer. execute_step stores it with the answer."),
		Handle: s.appendTrace, Refuse: refuse(func(in *traceIn) (string, string) { return "append_trace", in.RunID }),
	})

	create := tool("create_workflow", http.MethodPost, "/workflows", ops.Writers,
		"Give steps to register your own plan and start a run of it. Admins may give workflow instead, to register a definition.")
	create.Body = "workflow"
	ops.Add(reg, ops.Op[createIn, createOut]{Spec: create, Handle: s.create, Refuse: refuseCreate})
}

// refuse makes an Op.Refuse from a function that names a call's command and run.
func refuse[In any](names func(*In) (command, runID string)) func(*ops.Call, *In, *fault.Error) any {
	return func(_ *ops.Call, in *In, err *fault.Error) any {
		if err.Code == ops.CodeInvalidArguments {
			return nil
		}
		command, runID := names(in)
		return refusal(command, runID, err)
	}
}

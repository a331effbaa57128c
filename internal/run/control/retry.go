package control

import (
	"context"
	"net/http"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
)

const versionCurrent = "current"

type retryIn struct {
	RunID    string `json:"runId" required:"true"`
	FromStep string `json:"fromStep" doc:"Do this step and those after it again too"`
	Version  string `json:"version" enum:"same,current" doc:"current goes on under the workflow as it is now, and keeps the steps that have not changed"`
	DryRun   bool   `json:"dryRun" doc:"Start nothing; show what would be kept, and any refusal"`
	Confirm  bool   `json:"confirm" doc:"Retry even though another retry has succeeded, got further or is open. Ask the user first"`
}

// RetryPlan is what a dry run shows beside the kept steps.
type RetryPlan struct {
	DryRun  bool `json:"dryRun"`
	Version int  `json:"workflowVersion"`
	// AskAgain are the gates whose outputs are kept, but not their approvals.
	AskAgain []string `json:"askAgain,omitempty"`
	// Steps are those of which no output is kept, and KeptItems counts the finished items of any among them.
	Steps     []string       `json:"stepsToRun"`
	KeptItems map[string]int `json:"keptItems,omitempty"`
	Refusal   *fault.Error   `json:"refusal,omitzero"`
}

// RESTStatus is 200 when nothing has started.
func (o *againOut) RESTStatus() int {
	if o.RetryPlan != nil {
		return http.StatusOK
	}
	return 0
}

func (s *Service) retry(ctx context.Context, call *ops.Call, in *retryIn) (*againOut, error) {
	old, err := s.runs.Open(ctx, call, in.RunID)
	if err != nil {
		return nil, err
	}
	if err := retriable(old, in); err != nil {
		return nil, err
	}
	req, err := s.sameAgain(ctx, call, old, in)
	if err != nil {
		return nil, err
	}
	if from := req.Target.Def.Step(in.FromStep); in.FromStep != "" && (from == nil || from.Kind == definition.Finalizer) {
		return nil, fault.Invalid("Version %d of the workflow has no step %.100q to start from. get_run_flow lists a run's steps.", req.Target.Version, in.FromStep)
	}
	line, err := s.lineOf(ctx, call, old)
	if err != nil {
		return nil, err
	}
	var refusal error
	intent := retryIntent(in.RunID, in.FromStep)
	if req.Started.Lineage = line.ID; in.Version == versionCurrent {
		if violations := run.Violations(req.Target.Def, jsonx.Set(req.Params, "rerunOf", nil)); len(violations) > 0 {
			return nil, fault.Invalid("The run's input does not fit the current version's params_schema: %s. Call rerun_workflow_run with another input.", engine.Explain(violations))
		}
		revised, err := s.runs.Revise(ctx, call, old, req.Target, in.FromStep, line.beside(old))
		if err != nil {
			return nil, err
		}
		req.Kept, req.Started.Rekeyed = revised.Kept, revised.Rekeyed
		if intent = jsonx.Must([]string{in.RunID, in.FromStep, req.Target.Hash}); revised.Repeats != nil {
			refusal = revised.Refusal()
		}
	} else {
		req.Kept = old.Inheritance(old.Def.Step(in.FromStep), line.beside(old))
	}
	if err := old.Err(); err != nil {
		return nil, err
	}
	if !in.Confirm && refusal == nil {
		refusal = line.refuseRepeat(ctx, call, old)
		if write, rollback := old.Undone(req.Kept); write != nil && refusal == nil {
			refusal = fault.Conflict("Step %q ran after the failure and may have undone step %q, which a retry would keep. "+
				"Call rerun_workflow_run to start afresh, or pass confirm if %[2]q still holds.", rollback.Name, write.Name).Coded("rolled_back")
		}
	}
	if in.DryRun {
		return plan(call, old, req, refusal)
	}
	out, err := s.again(ctx, call, old, intent, req, refusal)
	if err == nil && !out.Deduped {
		line.Latest, line.Retries = out.Run.ID, append(line.Retries, out.Run.ID)
		lines.Put(call.Tx, line)
	}
	return out, err
}

func retriable(old *run.Run, in *retryIn) error {
	switch {
	case old.State.Start.ChildOf != nil:
		return fault.Conflict("This is a child run, and nothing would take its result. Retry run %s, which retries the children that failed.", old.State.Start.Ancestors()[0])
	case old.State.End == nil:
		return fault.Conflict("The run has not ended. Let it end, or call cancel_run first.")
	case old.State.Outlook(old.Def).Busy:
		return fault.Conflict("Steps of the run are still finishing. Retry it once they have.").Retry(0)
	case !old.LeavesWork() && in.FromStep == "":
		return fault.Conflict("The run succeeded. Name fromStep, or call rerun_workflow_run.")
	}
	return nil
}

// sameAgain returns the request for a retry that keeps nothing yet.
func (s *Service) sameAgain(ctx context.Context, call *ops.Call, old *run.Run, in *retryIn) (req run.Request, err error) {
	was := old.State.Start
	req = run.Request{
		Params: old.Params(), Attended: was.Answerer == engine.ByCaller,
		Started: engine.Started{
			Parent: old.State.ID, RerunOf: old.State.ID, Retries: was.Retries + 1, Rekeyed: was.Rekeyed,
			Origin: engine.Origin{Type: "hub-retry", Label: call.Caller.Name}, Execution: was.Execution, Budget: was.Budget, Item: old.State.Item,
		},
	}
	if was.Starter != nil {
		req.Attended = was.Starter.Attended
	}
	// Even the old version runs again only if the workflow may still be run at all.
	if req.Target, err = s.runs.Runnable(ctx, call, was.Workflow); err != nil || in.Version == versionCurrent {
		return req, err
	}
	req.Target.Concurrency, req.Target.Version, req.Briefing = req.Target.Def.Concurrency, was.Version, old.Briefing()
	req.Target.Bundle, err = old.Bundle(ctx)
	return req, err
}

// plan answers a dry run.
func plan(call *ops.Call, old *run.Run, req run.Request, refusal error) (*againOut, error) {
	p := &RetryPlan{DryRun: true, Version: req.Target.Version, KeptItems: map[string]int{}, Refusal: fault.As(refusal)}
	if refusal != nil && p.Refusal == nil {
		return nil, refusal
	}
	kept := map[string]bool{}
	for _, k := range req.Kept {
		switch name := k.Step.Name; {
		case k.AskAgain:
			kept[name], p.AskAgain = true, append(p.AskAgain, name)
		case k.Whole():
			kept[name] = true
		case k.Items != nil:
			p.KeptItems[name] = len(k.Items.Outcomes)
		}
	}
	for _, step := range req.Target.Def.Steps {
		if !kept[step.Name] && step.Kind != definition.Finalizer {
			p.Steps = append(p.Steps, step.Name)
		}
	}
	out := previously(call, old, req)
	out.RetryPlan = p
	return out, nil
}

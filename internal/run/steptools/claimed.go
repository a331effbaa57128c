package steptools

import (
	"context"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
)

// executeClaimed takes the answer of a pool's agent. Like any work under way, it counts also while the run waits for a person.
func (t *telling) executeClaimed(ctx context.Context, call *ops.Call, r *run.Run, in *executeIn, writer string) (e *Envelope, err error) {
	switch task := r.TakenWith(in.Claim.ID()); {
	case task == nil:
		t.base.AnswerRecorded = new(false)
		e, err = t.refuse(ctx, call, r, run.ClaimEnded())
	case task.Name != in.Command || in.task(task.Step) != *task:
		e, err = t.refuse(ctx, call, r, fault.Invalid("The claim is for another step, pass or item. Send them as call_with gives them.").Coded("VALIDATION_CLAIM_MISMATCH"))
	default:
		e, err = t.record(ctx, call, r, *task, in, writer)
	}
	if err != nil {
		return nil, err
	}
	// The agent has a task, not a run: it waits for no later step, and relays no gate.
	e.unfinished, e.Gate = nil, nil
	if e.Status == statusConfirm {
		e.Status, e.StoppedStep = statusOK, ""
	}
	if task := r.TakenWith(in.Claim.ID()); task != nil {
		e.AgentAction, e.NextActions = provideInput, []run.Action{r.ClaimedAction(*task, in.Claim)}
		return e, r.Err()
	}
	e.AgentAction, e.NextActions = "", []run.Action{run.NextTaskAction(in.Claim.Workflows(), "This task is over.")}
	if !call.Refused {
		e.ContextHint = "Your task is over. Call next_task for another."
	}
	return e, nil
}

func claimRequired(r *run.Run, task engine.Task) *fault.Error {
	const code = "STATE_CLAIM_REQUIRED"
	if taken := r.State.For(task).Taken; taken != nil {
		return fault.Conflict("Step %q is claimed by %s. If that is you, send the claim from call_with; otherwise leave it.", task.Name, taken.Holder).Coded(code)
	}
	return fault.Conflict("Step %q is for the pool, and an answer needs a claim. Call next_task to get one.", task.Name).Coded(code)
}

// tracedTask returns the task that a trace is for, and renews the caller's claim on it.
func tracedTask(r *run.Run, in *traceIn) (engine.Task, error) {
	if in.Claim == "" {
		task, err := traceable(r, in.StepID, in.Turn)
		if err == nil {
			if taken := r.State.For(task).Taken; taken != nil && taken.Holder == r.By.Name && taken.Until > r.At {
				r.Prolong(task)
			}
		}
		return task, err
	}
	switch task := r.TakenWith(in.Claim.ID()); {
	case task == nil:
		return engine.Task{}, run.ClaimEnded()
	case task.Name != in.StepID:
		return engine.Task{}, fault.Invalid("The claim is for step %q. Send that as step_id.", task.Name).Coded("VALIDATION_CLAIM_MISMATCH")
	default:
		r.Prolong(*task)
		return *task, nil
	}
}

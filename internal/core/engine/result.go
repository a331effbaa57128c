package engine

import (
	"strings"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// Result returns the workflow's top-level output, or why it cannot be worked out. Both are
// nil if the workflow has none, or if the run has ended without one.
func (t *Turn) Result() (jsonx.Raw, *fault.Error) {
	switch {
	case t.Def.Output == nil:
		return nil, nil
	case t.State.End != nil:
		return t.Read(t.State.End.Output), nil
	}
	s := t.Scope(Task{})
	result, err := t.Def.Result(s)
	return result, s.Problem(err)
}

// withResult gives a run that completes its result. A success that cannot have it is a failure.
func (t *Turn) withResult(end *Ended) *Ended {
	if end.Phase != PhaseCompleted {
		return end
	}
	switch result, err := t.Result(); {
	case err == nil:
		end.Output = t.Keep(result)
		end.Reason = strings.TrimSpace(end.Reason + " " + t.Def.OutputGaps(t.Scope(Task{})))
	case end.Succeeded():
		return &Ended{Phase: PhaseFailed, Arm: ArmOutputError, Reason: "The workflow's output has failed: " + err.Message}
	}
	return end
}

// queueCall queues a finalizer, or fails it if its input cannot be worked out. It reports whether it did the first.
func (t *Turn) queueCall(step *definition.Step) bool {
	task := t.State.Task(step)
	err := t.typo(task)
	if err != nil {
		t.failStep(task, err)
	} else {
		t.about(task, Event{Queued: &Queued{Pins: t.pins(task)}})
	}
	return err == nil
}

// EndStatus returns how an ended run stands, in the hub's words.
func (t *Turn) EndStatus() string {
	end := t.State.End
	switch {
	case end.Succeeded():
		return "succeeded"
	case end.FailedAt != "":
		return "failed"
	case end.RefusedAt != "":
		return "cancelled"
	case end.Arm == ArmGuardAbort, end.Arm == ArmHandlerAbort:
		return "blocked_by_gate"
	case end.Arm == ArmBudget:
		return "budget_exceeded"
	case end.Arm == ArmTimeout:
		return "timed_out"
	case end.Arm == ArmDeadlock, end.Arm == ArmOutputError:
		return "failed"
	case end.Phase != PhaseFailed:
		return "cancelled"
	}
	switch t.State.Of(t.Def.Step(end.Step)).Error.Code {
	case CodeTimeout:
		return "timed_out"
	case CodeRateLimited:
		return "provider_limited"
	case "VALIDATION_EXHAUSTED":
		return "invalid_output"
	case "NETWORK_UNREACHABLE":
		return "infra_unavailable"
	default:
		return "failed"
	}
}

package engine

import (
	"fmt"
	"slices"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// Phase is a run's status in the step protocol.
type Phase string

// The first two phases are open, the rest ended.
const (
	PhaseRunning     Phase = "running"
	PhaseGateWaiting Phase = "gate_waiting"
	PhaseCompleted   Phase = "completed"
	PhaseFailed      Phase = "failed"
	PhaseAborted     Phase = "aborted"
	PhaseAbandoned   Phase = "abandoned"
)

// Arm is the way in which a run ended.
type Arm string

// The arms, by phase: completed, failed, aborted, abandoned.
const (
	ArmComplete      Arm = "complete"
	ArmGateComplete  Arm = "gate_resolution_complete"
	ArmGuardComplete Arm = "guard_pass_complete"
	ArmExpiryDefault Arm = "gate_expiry_default"

	ArmStepFailure Arm = "step_failure"
	ArmGuardError  Arm = "guard_resolution_error"
	ArmOutputError Arm = "output_error"
	ArmBudget      Arm = "budget_exceeded"

	ArmGuardAbort   Arm = "guard_abort"
	ArmHandlerAbort Arm = "handler_abort"
	ArmExpiryAbort  Arm = "gate_expiry_abort"
	ArmRejected     Arm = "gate_rejected"
	ArmCancelled    Arm = "cancel_requested"

	ArmAbandoned Arm = "abandon_requested"
)

// Phase returns the run's phase.
func (s *State) Phase() Phase {
	switch {
	case s.End != nil:
		return s.End.Phase
	case s.Gate() != nil:
		return PhaseGateWaiting
	default:
		return PhaseRunning
	}
}

// Abandon ends a run without its finalizers. Doing so again changes nothing.
func (t *Turn) Abandon(reason string) error {
	switch {
	case t.State.Phase() == PhaseAbandoned:
	case t.State.End != nil:
		return t.refuseEnded()
	case t.State.Gate() != nil:
		return denied("STATE_TRANSITION_DENIED", "The run waits at the gate of step %q. Have a person answer it, or call cancel_run.", t.State.Gate().Step)
	default:
		t.end(&Ended{Phase: PhaseAbandoned, Arm: ArmAbandoned, Reason: reason})
	}
	return nil
}

// Cancel aborts an open run wherever it stands, and runs its finalizers.
func (t *Turn) Cancel(reason string) {
	if t.State.End == nil {
		t.end(&Ended{Phase: PhaseAborted, Arm: ArmCancelled, Reason: reason})
		t.advance()
	} else {
		t.dropBlockedFinalizers()
	}
}

func (t *Turn) refuseEnded() error {
	return denied("STATE_RUN_TERMINAL", "The run has already ended as %s. Start a new run to do the work again.", t.State.End.Phase)
}

func (t *Turn) decideGuard(step *definition.Step) {
	checks := make([]Check, len(step.AbortUnless))
	for i, c := range step.AbortUnless {
		s := t.Scope(t.State.Task(step))
		r, err := c.Guard(s)
		if problem := s.Problem(nil); problem != nil {
			err = problem
		}
		if err != nil {
			t.failStep(t.State.Task(step), denied("GUARD_RESOLUTION_ERROR", "Guard %q cannot be decided: %v", step.Name, err))
			t.end(&Ended{Phase: PhaseFailed, Arm: ArmGuardError, Step: step.Name, Reason: err.Error()})
			return
		}
		checks[i] = Check{Condition: r.Condition, Value: brief(r.Value), Passed: r.Passed}
	}
	if slices.ContainsFunc(checks, func(c Check) bool { return !c.Passed }) {
		end := &Ended{Arm: ArmGuardAbort, Reason: step.AbortMessage, Checks: checks}
		if gate := t.finalRefusal(); gate != nil && step.ReadsChoiceOf(gate) {
			end.RefusedAt = gate.Name
		}
		t.abortAt(t.State.Task(step), &Skip{Kind: string(ArmGuardAbort)}, end)
		return
	}
	t.produce(t.State.Task(step), &Produced{Output: t.Keep(jsonx.Must(struct {
		Conditions []Check `json:"conditions"`
		Aborted    bool    `json:"aborted"`
	}{Conditions: checks}))})
	t.arm = ArmGuardComplete
}

// abortAt skips a step and aborts the run because of it.
func (t *Turn) abortAt(task Task, skip *Skip, end *Ended) {
	if t.about(task, Event{Skipped: skip}); task.Item == 0 {
		t.settled(task.Step)
	}
	end.Phase, end.Step = PhaseAborted, task.Name
	t.end(end)
}

// endIfDone ends a run whose steps have all settled. The ending does not depend on
// their order. A failure that a dependent got past leaves the run completed, but no success.
func (t *Turn) endIfDone() {
	if t.State.End != nil || t.State.Halted() {
		return
	}
	var last, fatal, survived *definition.Step
	for _, step := range slices.Backward(t.Def.Steps) {
		switch st := t.State.Of(step); {
		case step.Kind == definition.Finalizer:
		case !st.Status.Settled():
			return
		case st.Status == Completed && (last == nil || st.Order > t.State.Of(last).Order):
			last = step
		case st.Status != Failed, step.AllowFailure && len(step.Feeds) == 0:
		case !slices.ContainsFunc(step.Feeds, func(i int) bool { return t.State.at(i).Status == Completed }):
			fatal = step
		case !step.AllowFailure:
			survived = step
		}
	}
	failure := func(step *definition.Step) string {
		return fmt.Sprintf("Step %q failed: %s", step.Name, t.State.Of(step).Error.Message)
	}
	end := &Ended{Phase: PhaseCompleted, Arm: t.arm}
	if end.Arm != ArmComplete && last != nil {
		end.Step = last.Name
	}
	switch gate := t.finalRefusal(); {
	case fatal != nil:
		end = &Ended{Phase: PhaseFailed, Arm: ArmStepFailure, Step: fatal.Name, Reason: failure(fatal)}
	case survived != nil:
		end.FailedAt, end.Reason = survived.Name, failure(survived)
	case gate != nil:
		end.RefusedAt, end.Reason = gate.Name, fmt.Sprintf("Step %q was answered %q, and no step after it ran.", gate.Name, t.choice(gate))
	}
	t.end(t.withResult(end))
}

// end seals the run. The first ending stands.
func (t *Turn) end(end *Ended) {
	if t.State.End != nil {
		return
	}
	t.closeQuestions()
	// A run that was never let through has done nothing to clean up after, and may run nothing.
	if t.State.StartedAt() != 0 {
		end.Finalizers = t.finalizers(end.Phase)
	}
	t.emit(Event{Ended: end})
	t.tendFans()
	t.oweFollowUps(end)
}

// closeQuestions withdraws what an ending run still asks. Those that do not fit the turn take no answer meanwhile.
func (t *Turn) closeQuestions() {
	for _, q := range slices.Clone(t.State.Open) {
		if !t.hasRoom() {
			return
		}
		t.emit(Event{Step: q.Step, Decided: &Decision{Ballot: Ballot{Question: q.ID}, Via: ViaEnding}})
		if q.Kind == KindGate && t.State.Of(t.Def.Step(q.Step)).Status == Gated {
			t.emit(Event{Step: q.Step, Skipped: &Skip{Kind: SkipGateCancelled, GateID: q.ID}})
		}
	}
}

// finalizers lists those that match the outcome, then those that always run.
func (t *Turn) finalizers(phase Phase) []string {
	var outcomes []string
	switch phase {
	case PhaseCompleted:
		outcomes = []string{"complete"}
		if slices.ContainsFunc(t.State.own(), func(st *Step) bool { return st != nil && st.Status == Failed }) {
			outcomes = append(outcomes, "completed_with_failed_steps")
		}
	case PhaseFailed:
		outcomes = []string{"fail"}
	case PhaseAborted:
		outcomes = []string{"abort"}
	default:
		return nil
	}
	var specific, always []string
	for _, step := range t.Def.Steps {
		if slices.ContainsFunc(step.OnOutcome, func(o string) bool { return slices.Contains(outcomes, o) }) {
			specific = append(specific, step.Name)
		} else if slices.Contains(step.OnOutcome, "always") {
			always = append(always, step.Name)
		}
	}
	return append(specific, always...)
}

// queueFinalizer queues the next finalizer once nothing else is running, so
// that a clean-up never races the work that it cleans up after. One whose
// handler nobody has does not hold up the rest.
func (t *Turn) queueFinalizer() {
	if t.State.End == nil || len(t.State.End.Finalizers) == 0 || t.State.Outlook(t.Def).Busy {
		return
	}
	for _, name := range t.State.End.Finalizers {
		if t.State.Of(t.Def.Step(name)).Status == Pending && t.queueCall(t.Def.Step(name)) {
			return
		}
	}
}

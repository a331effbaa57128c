package steptools

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
)

// telling turns a run into the Envelope for one call.
type telling struct {
	// base holds what the call itself has to say.
	base Envelope
	// since is the first entry that the caller has not been told of.
	since int64
	// insists says that the caller asked for the blocked work, so a block is an error and not a warning.
	insists bool
	// patientBefore makes the caller also wait for a decision that is not its
	// own to make, if the question was asked before this entry.
	patientBefore int64
}

// news starts a telling of the turn that r is about to take.
func news(command string, r *run.Run) *telling {
	return &telling{base: Envelope{Command: command}, since: r.Seq}
}

// save stages the turn and tells of it.
func (t *telling) save(ctx context.Context, r *run.Run) (*Envelope, error) {
	if err := r.Save(ctx); err != nil {
		return nil, err
	}
	// An item leaves the state as it ends, so only this turn knows that its last answer was one too many.
	for i, e := range r.Events {
		if i > 0 && e.Item != 0 && r.Events[i-1].Refused != nil {
			if e.Failed != nil {
				t.base.Warnings = append(t.base.Warnings, fmt.Sprintf("Item %d: %s", e.Item-1, e.Failed.Error.Message))
			} else if e.Produced != nil {
				t.base.Warnings = append(t.base.Warnings, fmt.Sprintf("Item %d: %s", e.Item-1, e.Produced.Warning))
			}
		}
	}
	return t.tell(r)
}

// refuse saves what the turn did before it was refused, such as counting the refusal.
func (t *telling) refuse(ctx context.Context, call *ops.Call, r *run.Run, cause *fault.Error) (*Envelope, error) {
	e, err := t.save(ctx, r)
	if err != nil {
		return nil, err
	}
	call.Refused, e.unfinished, e.restStatus = true, nil, cause.Status
	e.setError(cause)
	e.ContextHint = cause.Message
	return e, nil
}

func (t *telling) tell(r *run.Run) (*Envelope, error) {
	e := t.base
	e.RunID, e.RunVersion, e.RunPhase, e.Status = r.State.ID, r.State.Seq, r.State.Phase(), statusOK
	e.Warnings = slices.Clip(e.Warnings)
	e.NextActions = r.NextActions(t.since)
	failed := t.settlements(&e, r)
	for _, action := range e.NextActions {
		fixed := action.Instruction.Params
		if step := r.Def.Step(fixed.Command); step != nil && fixed.RunID == r.State.ID {
			if gaps := r.Gaps(Turn{Pass: fixed.Pass, Item: fixed.Item}.task(step)); gaps != "" && !slices.Contains(e.Warnings, gaps) {
				e.Warnings = append(e.Warnings, gaps)
			}
		}
	}
	e.Progress = slices.DeleteFunc(r.AllProgress(), func(p run.StepProgress) bool {
		st := r.State.Of(r.Def.Step(p.Step))
		return st.Status.Settled() || st.Status == engine.Pending && p.Until == 0
	})
	if q := r.CallersQuestion(); q != nil && r.WaitingFor() == engine.ForAgent {
		e.Gate = viewGate(r, q, t.since) // It holds back only its branch, and the caller has work in another.
	} else if q != nil {
		e.Status, e.StoppedStep, e.Gate = statusConfirm, q.Step, viewGate(r, q, t.since)
		if !r.CanDecide(q) {
			e.AgentAction = waitForHuman
		}
	}
	obstacles := r.Obstacles()
	for _, o := range obstacles {
		switch {
		case o.By == engine.ByGateMessage, o.By == engine.ByCapability && t.insists:
			e.setError(fault.Conflict("%s", o.Reason).Coded(o.Code))
			e.StoppedStep = o.Step
		case o.By == engine.ByCapability && !slices.Contains(e.Warnings, o.Reason):
			e.Warnings = append(e.Warnings, o.Reason)
		}
	}
	if failed != nil {
		e.setError(r.State.Of(failed).Error)
		e.StoppedStep = failed.Name
		if e.AgentAction == stop || e.AgentAction == provideInput {
			e.AgentAction = reportToUser
		}
	}
	if end := r.State.End; end != nil {
		e.AgentAction, e.RetryAfter, e.DefaultedSteps = stop, 0, stepsWhere(r, func(st *engine.Step) bool { return st.Defaulted })
		if step := r.Def.Step(end.Step); step != nil && step.Kind == definition.Guard {
			e.EndedBy = &endedBy{Arm: end.Arm, Step: end.Step, Reason: end.Reason}
		}
	}
	e.ContextHint = hint(r, obstacles)
	t.tellFamily(&e, r)
	if !t.finished(r) {
		e.unfinished = t
	}
	return &e, r.Err()
}

// settlements adds the steps that settled since the caller last heard, and returns the first that failed.
func (t *telling) settlements(e *Envelope, r *run.Run) (failed *definition.Step) {
	for _, name := range stepsWhere(r, func(st *engine.Step) bool { return st.Seq >= t.since && st.Status != engine.Pending }) {
		step := r.Def.Step(name)
		st := r.State.Of(step)
		if st.Warning != "" {
			e.Warnings = append(e.Warnings, st.Warning)
		}
		if fan := st.Fan; fan != nil && fan.Failed > 0 && st.Status != engine.Failed {
			e.Warnings = append(e.Warnings, fmt.Sprintf("%d of the %d items of step %q failed. get_step_output says why.", fan.Failed, fan.Total, name))
		}
		e.SettledByDefault = e.SettledByDefault || st.Defaulted
		switch {
		case st.Status == engine.Failed && step.Kind == definition.Finalizer:
			e.Warnings = append(e.Warnings, fmt.Sprintf("Finalizer %q failed: %s", name, st.Error.Message))
		case st.Status == engine.Failed && failed == nil:
			failed = step
		case st.Status == engine.Completed && name != e.Command && step.Gate == nil && (step.Kind == definition.Auto || step.Kind == definition.Guard):
			e.Chained = append(e.Chained, chainedStep{name, engine.PhaseRunning})
		}
		if outcome := outcomeOfGuard(step, st); outcome != "" {
			e.Guards = append(e.Guards, guardOutcome{name, outcome})
		}
	}
	if n := len(e.Chained); n > 0 && r.State.End != nil {
		e.Chained[n-1].RunPhase = e.RunPhase
	}
	return failed
}

func outcomeOfGuard(step *definition.Step, st *engine.Step) string {
	switch {
	case step.Kind != definition.Guard:
	case st.Status == engine.Completed:
		return "pass"
	case st.Status == engine.Failed:
		return "resolution_error"
	case st.Skip != nil && st.Skip.Kind == string(engine.ArmGuardAbort):
		return "abort"
	}
	return ""
}

// stepsWhere names the steps that match, in the order in which they settled.
func stepsWhere(r *run.Run, match func(*engine.Step) bool) (names []string) {
	for _, step := range r.Def.Steps {
		if match(r.State.Of(step)) {
			names = append(names, step.Name)
		}
	}
	slices.SortStableFunc(names, func(a, b string) int {
		return r.State.Of(r.Def.Step(a)).Order - r.State.Of(r.Def.Step(b)).Order
	})
	return names
}

func viewGate(r *run.Run, q *engine.Question, since int64) *gateView {
	terms := q.Terms(r.Def)
	g := &gateView{
		GateID: q.ID, Kind: q.Kind, StepName: q.Step, Preview: r.Subject(q), Choices: terms.Choices, Inputs: r.Inputs(q),
		Display: r.Text(q.Message), ExpiresAt: q.ExpiresAt, ConsoleURL: r.QuestionURL(q),
	}
	g.ResponseSpec.Choices = terms.Choices
	if q.Kind == engine.KindGate {
		step := r.Def.Step(q.Step)
		if g.AgentHint = r.Instructions(r.State.Task(step)); step.Repeat != nil {
			g.SendsBack = slices.DeleteFunc(slices.Clone(terms.Choices), func(choice string) bool { return !terms.SendsBack(choice) })
		}
	}
	if terms.ReminderSeconds > 0 {
		g.FirstReminder = q.OpenedAt.Add(time.Duration(terms.ReminderSeconds) * time.Second)
	}
	if q.Seq >= since {
		g.ClaimToken = q.Token
	}
	return g
}

func hint(r *run.Run, obstacles []engine.Obstacle) string {
	var b strings.Builder
	switch q := r.CallersQuestion(); {
	case r.State.End != nil:
		b.WriteString(strings.TrimSpace(fmt.Sprintf("The run has ended as %s. %s", r.State.End.Phase, r.State.End.Reason)))
	case q != nil && r.WaitingFor() == engine.ForAgent:
		b.WriteString("A step is ready for your answer: follow next_actions. Meanwhile show the person gate.display, which another branch waits for.")
	case q != nil && r.CanDecide(q):
		b.WriteString("A person must decide. Show them gate.display unchanged, then relay their choice.")
	case q != nil:
		b.WriteString("A person must decide, and not through you. Show them gate.display and gate.console_url, then wait.")
	case r.State.Pause != nil:
		b.WriteString("The run is paused. It goes on after resume_run.")
	default:
		switch r.WaitingFor() {
		case engine.ForAgent:
			b.WriteString("A step is ready for your answer: follow next_actions.")
		case engine.ForPool:
			b.WriteString("The run waits for an agent of the pool.")
		case engine.ForPlace:
			b.WriteString("The run is queued behind others with the same concurrency key: call advance_run to wait for its turn.")
		case engine.ForRunner:
			b.WriteString("The run waits for a runner.")
		case engine.ForTimer, engine.ForEvent:
			b.WriteString(strings.TrimSpace(r.Awaited() + " The run goes on by itself: call advance_run to wait for it, or come back later."))
		case engine.ForWorker:
			b.WriteString("Automatic steps are under way: call advance_run to wait for them.")
		default:
			b.WriteString("No step can run now. Tell the user.")
		}
	}
	for _, o := range obstacles {
		fmt.Fprintf(&b, " Step %q is held back: %s", o.Step, o.Reason)
	}
	return b.String()
}

// finished reports whether waiting longer could tell the caller nothing more.
func (t *telling) finished(r *run.Run) bool {
	if finished, decided := t.finishedBelow(r); decided {
		return finished
	}
	if q := r.CallersQuestion(); q != nil && (r.State.Blocker() != nil || !r.State.Outlook(r.Def).Busy) {
		return r.State.Open[len(r.State.Open)-1].Seq >= t.patientBefore || r.CanDecide(q) || r.WaitingFor() == engine.ForAgent
	}
	// Only advance_run sits out what may take a year.
	if party := r.WaitingFor(); party == engine.ForPlace || party == engine.ForTimer || party == engine.ForEvent {
		return t.patientBefore == 0
	}
	// Only advance_run waits for the pool: any other caller may be the agent that it needs.
	return !r.State.Outlook(r.Def).Busy && (t.patientBefore == 0 || r.WaitingFor() != engine.ForPool)
}

// await is the Op.Then that waits for the steps that a call set going.
func await[In any](s *Service) func(context.Context, *ops.Call, *In, *Envelope) (*Envelope, error) {
	return func(ctx context.Context, call *ops.Call, _ *In, e *Envelope) (*Envelope, error) {
		if e.unfinished == nil || call.NoWait {
			return e, nil
		}
		r, err := s.runs.Await(ctx, call, e.RunID, run.MaxWait, e.unfinished.finished)
		if err == nil {
			var later *Envelope
			if later, err = e.unfinished.tell(r); err == nil {
				return later, nil
			}
		}
		// The call has committed, and its caller must hear that, whatever became of the wait.
		ops.Logger(ctx).DebugContext(ctx, "a wait was cut short", "run_id", e.RunID, "error", err)
		return e, nil
	}
}

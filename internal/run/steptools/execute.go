package steptools

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
)

type executeIn struct {
	RunID   string              `json:"run_id" required:"true"`
	Command string              `json:"command" required:"true" doc:"The step's name"`
	Params  jsonx.Raw           `json:"params"`
	Trace   []engine.TraceEntry `json:"trace"`
	Nonce   *string             `json:"writer_nonce"`
	Turn
}

// Turn tells one turn at a step from the others, as call_with does.
type Turn struct {
	Pass  int       `json:"pass" min:"1"`
	Item  *int      `json:"item" min:"0"`
	Claim run.Claim `json:"claim"`
}

// task takes a call without a pass to be for the first, so that a late copy of it answers no other.
func (in Turn) task(step *definition.Step) engine.Task {
	task := engine.Task{Step: step, Pass: max(in.Pass-1, 0)}
	if in.Item != nil {
		task.Item = *in.Item + 1
	}
	return task
}

func (s *Service) execute(ctx context.Context, call *ops.Call, in *executeIn) (*Envelope, error) {
	writer, err := checkTrace(in.Trace, in.Nonce)
	if err != nil {
		return nil, err
	}
	r, err := s.runs.Open(ctx, call, in.RunID)
	if err != nil {
		return nil, err
	}
	t := news(in.Command, r)
	r.Tick()
	if in.Claim != "" {
		return t.executeClaimed(ctx, call, r, in, writer)
	}
	step := r.Def.Step(in.Command)
	if r.State.End != nil {
		return t.tooLate(ctx, call, r, step)
	}
	if step == nil {
		return t.block(ctx, call, r, fmt.Sprintf("The workflow has no step %.100q.", in.Command))
	}
	task := in.task(step)
	switch {
	case step.Kind != definition.Agent && slices.ContainsFunc(r.Obstacles(), func(o engine.Obstacle) bool { return o.Step == step.Name && o.By == engine.ByCapability }),
		step.Kind != definition.Agent && r.State.Of(step).Block != nil:
		r.Unblock()
		t.insists = true
		return t.save(ctx, r)
	case step.Kind != definition.Agent && step.Kind != definition.Auto || step.ForEach != nil && task.Item == 0 || !r.Answerable(task):
		return t.block(ctx, call, r, whyNotEligible(r, task))
	case task.Item == 0 && r.Unmet(step) != "":
		return t.block(ctx, call, r, fmt.Sprintf("Step %q cannot run yet: %s.", step.Name, r.Unmet(step)))
	case r.State.For(task).NeedsClaim():
		return t.refuse(ctx, call, r, claimRequired(r, task))
	}
	return t.record(ctx, call, r, task, in, writer)
}

// record gives the engine an answer for a task that may take one.
func (t *telling) record(ctx context.Context, call *ops.Call, r *run.Run, task engine.Task, in *executeIn, writer string) (*Envelope, error) {
	step := task.Step
	// A skeleton that breaks the schema gets the schema's own refusal, which says more.
	if schema := cmp.Or(step.InputSchema, step.OutputSchema); step.Kind == definition.Agent && schema.Unfilled(in.Params) && schema.Validate(in.Params) == nil {
		return t.refuse(ctx, call, r, fault.Invalid("The params for step %q are the placeholders of call_with, unchanged. Fill them in and call execute_step again. "+
			"If they are your answer, add _debug to them, with the reason.", step.Name).Coded("VALIDATION_EMPTY_VALUE"))
	}

	buffer, err := loadBuffer(ctx, call, r, task)
	if err != nil {
		return nil, err
	}
	trace, adopted := buffer.adopt(writer)
	if refusal := r.Execute(task, engine.Answer{Params: run.Object(in.Params), Trace: engine.StoredTrace(append(trace, in.Trace...))}); refusal != nil {
		return t.refuse(ctx, call, r, refusal)
	}
	t.base.adoption, t.insists = adopted, step.Calls()
	e, err := t.save(ctx, r)
	if err == nil && len(trace) > 0 {
		buffer.release(call.Tx, writer)
	}
	return e, err
}

// tooLate replies to an answer for a run that has ended. That is an error,
// unless it repeats a step of a run that completed, as after a lost reply.
func (t *telling) tooLate(ctx context.Context, call *ops.Call, r *run.Run, step *definition.Step) (*Envelope, error) {
	call.Refused, t.base.AnswerRecorded = true, new(false)
	why := fmt.Sprintf("The answer was not recorded, because the run has ended as %s.", r.State.End.Phase)
	if r.State.End.Phase == engine.PhaseCompleted && step != nil && r.State.Of(step).Status == engine.Completed {
		t.base.Warnings = []string{why}
		return t.save(ctx, r)
	}
	e, err := t.refuse(ctx, call, r, fault.Conflict("%s", strings.TrimSpace(why+" "+r.State.End.Reason)).Coded("STATE_RUN_TERMINAL"))
	if err == nil {
		e.AgentAction = stop
	}
	return e, err
}

func whyNotEligible(r *run.Run, task engine.Task) string {
	step, name := task.Step, task.Name
	held := r.State.Pause != nil || r.State.Blocker() != nil
	switch st := r.State.Of(step); {
	case step.Wait != nil:
		return fmt.Sprintf("Step %q is a wait, which takes no answer.", name)
	case step.Kind != definition.Agent && step.Kind != definition.Auto:
		return fmt.Sprintf("Step %q is a %s, which the engine runs by itself.", name, step.Kind)
	case task.Pass != st.Pass:
		return fmt.Sprintf("This is for pass %d, but step %q is in pass %d. Send the pass that call_with gives.", task.Pass+1, name, st.Pass+1)
	case task.Item != 0 && step.ForEach == nil:
		return fmt.Sprintf("Step %q has no items. Leave item out.", name)
	case st.Status == engine.Spread && step.Kind == definition.Agent && task.Item == 0:
		return fmt.Sprintf("Step %q is answered item by item. Send the item that call_with gives.", name)
	case st.Status == engine.Spread && task.Item != 0 && !held:
		return fmt.Sprintf("Item %d of step %q is not open: it is answered, taken or not yet reached.", task.Item-1, name)
	case r.State.Of(step).Status.Settled():
		return fmt.Sprintf("Step %q is already %s.", name, r.State.Of(step).Status)
	case r.WaitingFor() == engine.ForPlace:
		return "No step can start until the run has a place."
	case held:
		return "No step can start until a person has acted."
	case r.State.Of(step).Status != engine.Pending:
		return fmt.Sprintf("Step %q is already in progress.", name)
	default:
		return fmt.Sprintf("Step %q waits for the steps that it depends on.", name)
	}
}

// block refuses a step whose turn it is not, and says what can be done instead.
func (t *telling) block(ctx context.Context, call *ops.Call, r *run.Run, why string) (*Envelope, error) {
	e, err := t.save(ctx, r)
	if err != nil {
		return nil, err
	}
	call.Refused, e.unfinished, e.restStatus = true, nil, http.StatusConflict
	e.Status, e.AgentAction, e.StoppedStep = statusBlocked, resolvePrecondition, t.base.Command
	e.BlockedReason = &blockedReason{Suggestion: why + " " + e.ContextHint}
	e.ContextHint = e.BlockedReason.Suggestion
	for _, step := range r.EligibleSteps() {
		e.BlockedReason.EligibleSteps = append(e.BlockedReason.EligibleSteps, step.Name)
	}
	if r.WaitingFor() == engine.ForOperator {
		e.AgentAction = stop
	}
	return e, r.Err()
}

type runIn struct {
	RunID string `json:"run_id" required:"true"`
}

func (s *Service) advance(ctx context.Context, call *ops.Call, in *runIn) (*Envelope, error) {
	r, err := s.runs.Open(ctx, call, in.RunID)
	if err != nil {
		return nil, err
	}
	t := &telling{base: Envelope{Command: "advance_run", ContinuedBy: new(actorOf(r.By))}, since: r.State.Called + 1, insists: true, patientBefore: r.Seq}
	r.Tick()
	r.Unblock()
	return t.save(ctx, r)
}

type abandonIn struct {
	RunID  string `json:"run_id" required:"true"`
	Reason string `json:"reason" max:"2000"`
}

type abandonOut struct {
	RunID          string       `json:"run_id"`
	RunPhase       engine.Phase `json:"run_phase"`
	TerminalState  bool         `json:"terminal_state"`
	TerminalReason string       `json:"terminal_reason"`
	Note           string       `json:"note"`
}

func (s *Service) abandon(ctx context.Context, call *ops.Call, in *abandonIn) (*abandonOut, error) {
	r, err := s.runs.Open(ctx, call, in.RunID)
	if err != nil {
		return nil, err
	}
	r.Tick()
	if in.Reason == "" {
		in.Reason = "Abandoned by " + call.Caller.Name + "."
	}
	if err := r.Abandon(in.Reason); err != nil {
		return nil, err
	}
	return &abandonOut{in.RunID, engine.PhaseAbandoned, true, r.State.End.Reason, "No finalizer runs for an abandoned run."}, r.Save(ctx)
}

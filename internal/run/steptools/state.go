package steptools

import (
	"cmp"
	"context"
	"time"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
)

const idleAfter = 24 * time.Hour

type stateIn struct {
	RunID        string `json:"run_id" required:"true"`
	IncludeSteps bool   `json:"include_steps" doc:"Add each step's attempts"`
}

type stateOut struct {
	RunID             string       `json:"run_id"`
	WorkflowID        string       `json:"workflow_id"`
	RunPhase          engine.Phase `json:"run_phase"`
	RunVersion        int64        `json:"run_version"`
	TerminalState     bool         `json:"terminal_state"`
	CompletedSteps    []string     `json:"completed_steps"`
	InProgressSteps   []string     `json:"in_progress_steps"`
	FailedSteps       []string     `json:"failed_steps"`
	SkippedSteps      []string     `json:"skipped_steps"`
	EvidenceCount     int          `json:"evidence_count"`
	LastStep          *string      `json:"last_step"`
	CreatedAt         stamp.Time   `json:"created_at"`
	UpdatedAt         stamp.Time   `json:"updated_at"`
	Params            jsonx.Raw    `json:"params"`
	NextActions       []run.Action `json:"next_actions"`
	NextActionsStatus string       `json:"next_actions_status"`

	Progress         []run.StepProgress      `json:"progress,omitempty"`
	PendingGate      *pendingGate            `json:"pending_gate,omitzero"`
	PendingGates     []*pendingGate          `json:"pending_gates,omitempty"`
	TerminalReason   string                  `json:"terminal_reason,omitzero"`
	SealedByArm      engine.Arm              `json:"sealed_by_arm,omitzero"`
	SealedByStep     string                  `json:"sealed_by_step,omitzero"`
	AbortContext     *abortContext           `json:"abort_context,omitzero"`
	SkipDetails      map[string]*engine.Skip `json:"skip_details,omitempty"`
	EngineRunnable   []runnable              `json:"engine_runnable,omitempty"`
	StepClaims       []stepClaim             `json:"step_claims,omitempty"`
	CapabilityBlocks []capabilityBlock       `json:"capability_blocks,omitempty"`
	DefaultedSteps   []string                `json:"defaulted_steps,omitempty"`
	RerunOf          string                  `json:"rerun_of,omitzero"`
	ParentRunID      string                  `json:"parent_run_id,omitzero"`
	OpenChildren     int                     `json:"open_children,omitzero"`
	RunHealth        []finding               `json:"run_health,omitempty"`
	Steps            map[string]*stepRecord  `json:"steps,omitzero"`
}

type abortContext struct {
	StepID     string         `json:"step_id"`
	Conditions []engine.Check `json:"conditions"`
	Message    string         `json:"abort_message,omitzero"`
}

type runnable struct {
	Step      string `json:"step"`
	Runnable  bool   `json:"runnable_here"`
	RefusedBy string `json:"refused_by,omitzero"`
	Refusal   string `json:"refusal,omitzero"`
}

type stepClaim struct {
	Step   string     `json:"step"`
	Holder actor      `json:"holder"`
	Since  stamp.Time `json:"since"`
}

type capabilityBlock struct {
	Step string `json:"step"`
	engine.Block
}

type finding struct {
	Kind     string     `json:"kind"`
	Reason   string     `json:"reason"`
	Step     string     `json:"step,omitzero"`
	Since    stamp.Time `json:"since,omitzero"`
	IdleMs   int64      `json:"idle_ms,omitzero"`
	Evidence *overdue   `json:"evidence,omitzero"`
}

type overdue struct {
	GateID      string     `json:"gate_id"`
	ExpiresAt   stamp.Time `json:"expires_at"`
	OverdueMs   int64      `json:"overdue_ms"`
	Disposition string     `json:"disposition"`
}

type stepRecord struct {
	Attempts []attemptRecord `json:"attempts"`
	Answers  []answerRecord  `json:"answers,omitempty"`
}

type attemptRecord struct {
	Attempt  int    `json:"attempt"`
	Status   string `json:"status"`
	DrivenBy actor  `json:"driven_by"`
}

type answerRecord struct {
	Choice      string `json:"choice"`
	AnsweredBy  actor  `json:"answered_by"`
	RespondedBy string `json:"responded_by,omitzero"`
	ClaimProof  string `json:"claim_proof,omitzero"`
	Relayed     bool   `json:"relayed,omitzero"`
}

func (s *Service) state(ctx context.Context, call *ops.Call, in *stateIn) (*stateOut, error) {
	r, err := s.runs.Open(ctx, call, in.RunID)
	if err != nil {
		return nil, err
	}
	with := func(status engine.Status) []string {
		return stepsWhere(r, func(st *engine.Step) bool { return st.Status == status })
	}
	st := r.State
	out := &stateOut{
		RunID: st.ID, WorkflowID: st.Start.Workflow, RunPhase: st.Phase(), RunVersion: st.Seq, TerminalState: st.End != nil,
		CompletedSteps: with(engine.Completed), FailedSteps: with(engine.Failed), SkippedSteps: with(engine.Skipped),
		InProgressSteps: stepsWhere(r, func(st *engine.Step) bool { return st.Status != engine.Pending && !st.Status.Settled() }),
		DefaultedSteps:  stepsWhere(r, func(st *engine.Step) bool { return st.Defaulted }),
		EvidenceCount:   st.Evidence, CreatedAt: st.CreatedAt, UpdatedAt: st.UpdatedAt, Params: r.Params(),
		RerunOf: st.Start.RerunOf, ParentRunID: cmp.Or(st.Start.Parent, st.Start.ChildOf.ParentID()), OpenChildren: len(st.OpenChildren(r.Def)), Progress: r.AllProgress(),
	}
	out.addSteps(r, call.Now)
	out.addQuestion(r, call.Now)
	out.addEnding(r)
	out.addNext(r, call.Now)
	if in.IncludeSteps {
		out.Steps = stepRecords(r)
	}
	return out, r.Err()
}

func (out *stateOut) addSteps(r *run.Run, now stamp.Time) {
	out.SkipDetails = map[string]*engine.Skip{}
	var last *engine.Step
	for _, step := range r.Def.Steps {
		st := r.State.Of(step)
		if len(st.Attempts) > 0 && (last == nil || cmp.Or(cmp.Compare(st.Seq, last.Seq), st.Order-last.Order) > 0 || st.Status == engine.Gated) {
			last, out.LastStep = st, &step.Name
		}
		switch st = st.Foremost(); {
		case st.Skip != nil:
			out.SkipDetails[step.Name] = st.Skip
		case st.Block != nil && !st.Block.Expected:
			out.CapabilityBlocks = append(out.CapabilityBlocks, capabilityBlock{step.Name, *st.Block})
			out.RunHealth = append(out.RunHealth, finding{Kind: "capability_block", Reason: st.Block.Message, Step: step.Name, Since: st.At})
		case st.Status == engine.Waiting:
			out.EngineRunnable = append(out.EngineRunnable, runnable{Step: step.Name, Runnable: true})
		case st.Claim != nil:
			out.StepClaims = append(out.StepClaims, stepClaim{step.Name, actorOf(engine.Actor{Name: st.Claim.Holder}), st.At})
			if st.Claim.Until <= now {
				out.RunHealth = append(out.RunHealth, finding{Kind: "stale_claim", Reason: "The lease has run out; the next sweep deals with it.", Step: step.Name, Since: st.At})
			}
		}
	}
	for _, o := range r.Obstacles() {
		out.EngineRunnable = append(out.EngineRunnable, runnable{Step: o.Step, RefusedBy: o.By, Refusal: o.Reason})
	}
}

func (out *stateOut) addEnding(r *run.Run) {
	end := r.State.End
	if end == nil {
		return
	}
	out.SealedByArm, out.RunHealth = end.Arm, nil
	if end.Arm != engine.ArmStepFailure {
		out.SealedByStep = end.Step
	}
	if end.Arm == engine.ArmGuardAbort || end.Arm == engine.ArmHandlerAbort {
		out.AbortContext = &abortContext{end.Step, end.Checks, end.Reason}
	}
	if end.Arm != engine.ArmGuardAbort {
		out.TerminalReason = cmp.Or(end.Reason, "The run ended as "+string(end.Phase)+".")
	}
}

func (out *stateOut) addNext(r *run.Run, now stamp.Time) {
	switch r.WaitingFor() {
	case "":
		out.NextActionsStatus = "skipped_terminal"
		return
	case engine.ForPerson:
		out.NextActionsStatus = "awaiting_human"
		if needy, _ := r.Needy(); len(needy) > 0 {
			out.NextActions = r.NextActions(r.Seq) // No pending_gate leads to a child's.
		}
		return
	case engine.ForPlace, engine.ForTimer, engine.ForEvent, engine.ForWorker, engine.ForRunner:
		out.NextActionsStatus = "advance_owed"
	default:
		out.NextActionsStatus = statusOK
	}
	out.NextActions = r.NextActions(r.Seq)
	outlook := r.State.Outlook(r.Def)
	switch idle := now.Sub(r.State.UpdatedAt); {
	case outlook.Blocked:
		out.NextActionsStatus = "blocked_on_capability"
	case outlook.Lease != 0 && outlook.Lease <= now:
		out.NextActionsStatus = "claim_stale"
	case !outlook.Busy && outlook.Parked == "" && !r.State.InQueue() && out.OpenChildren == 0 && idle >= idleAfter:
		out.RunHealth = append(out.RunHealth, finding{
			Kind: "never_claimed_idle", Reason: "Nobody has moved the run for a day. Drive it or abandon it.", Since: r.State.UpdatedAt, IdleMs: idle.Milliseconds(),
		})
	}
}

func stepRecords(r *run.Run) map[string]*stepRecord {
	records := map[string]*stepRecord{}
	for _, step := range r.Def.Steps {
		for i, a := range r.State.Of(step).Attempts {
			if i == 0 {
				records[step.Name] = &stepRecord{}
			}
			records[step.Name].Attempts = append(records[step.Name].Attempts, attemptRecord{i + 1, a.Status, actorOf(a.By)})
		}
	}
	for _, q := range r.State.Closed {
		record, d := records[q.Step], q.Decision
		if record == nil || d.Choice == "" || q.Pass != r.State.Of(r.Def.Step(q.Step)).Pass {
			continue
		}
		answer := answerRecord{Choice: d.Choice, AnsweredBy: actorOf(engine.Actor{Name: d.By}), RespondedBy: d.Note, ClaimProof: d.Proof, Relayed: d.Relayed}
		if d.Via == engine.ViaExpiry {
			answer.AnsweredBy = actor{AbsentCause: "settled_by_expiry"}
		}
		record.Answers = append(record.Answers, answer)
	}
	return records
}

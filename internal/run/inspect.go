package run

import (
	"context"
	"net/http"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/storage/journal"
)

// Declare adds the operations that read a run's evidence.
func (s *Service) Declare(reg *ops.Registry) {
	ops.Add(reg, ops.Op[verifyIn, Verdict]{
		Spec: ops.Spec{
			Name: "verify_run", Description: "Recheck a run's hash-chained record. Keep headHash elsewhere to prove later that nothing was rewritten.",
			Method: http.MethodGet, Path: "/runs/{runId}/verify", Toolset: "runs", Core: true,
		},
		Handle: s.verify,
	})
	ops.Add(reg, ops.Op[outputIn, outputOut]{
		Spec: ops.Spec{
			Name: "get_step_output", Description: "Read one step's whole output, or why it has none.",
			Method: http.MethodGet, Path: "/runs/{runId}/steps/{step}", Toolset: "runs", Core: true,
		},
		Handle: s.stepOutput,
	})
	ops.Add(reg, ops.Op[exportIn, exportOut]{
		Spec: ops.Spec{
			Name: "export_run", Description: "Read one page of a run's export: its workflow, entries and large values, as JSON Lines. Join the pages' text into a file that `stepwell run verify` checks offline.",
			// Entries hold claim tokens and hooks' settings, which cannot be left out of what is hashed.
			Method: http.MethodGet, Path: "/runs/{runId}/export", Toolset: "runs", Scopes: ops.Admins,
		},
		Handle: export,
	})
}

type outputIn struct {
	RunID string `json:"runId" required:"true"`
	Step  string `json:"step" required:"true"`
}

type outputOut struct {
	RunID  string        `json:"runId"`
	Step   string        `json:"step"`
	Status engine.Status `json:"status"`
	Output jsonx.Raw     `json:"output,omitzero"`
	// EvidenceHash is the SHA-256 of Output as JavaScript would write it.
	EvidenceHash string       `json:"evidenceHash,omitzero"`
	Display      string       `json:"display,omitzero"`
	Warning      string       `json:"warning,omitzero"`
	Error        *fault.Error `json:"stepError,omitzero"`
	Skip         *engine.Skip `json:"skip,omitzero"`
	Trace        jsonx.Raw    `json:"trace,omitzero"`
	Debug        jsonx.Raw    `json:"debug,omitzero"`
}

func (s *Service) stepOutput(ctx context.Context, call *ops.Call, in *outputIn) (*outputOut, error) {
	r, err := s.Open(ctx, call, in.RunID)
	if err != nil {
		return nil, err
	}
	step := r.Def.Step(in.Step)
	if step == nil {
		return nil, fault.NotFound("The run has no step %.100q. get_run_state lists its steps.", in.Step).Coded("step_not_found")
	}
	st := r.State.Of(step)
	out := &outputOut{
		RunID: in.RunID, Step: in.Step, Status: st.Status, Output: r.Preview(step), Warning: st.Warning, Error: st.Error, Skip: st.Skip,
	}
	if st.Status == engine.Pending {
		out.Status = "pending"
	}
	if out.Output != nil {
		out.EvidenceHash, out.Display = definition.EvidenceHash(out.Output), step.Display.Display(out.Output, call.Now)
		if out.Trace, out.Debug, err = r.notes(ctx, step); err != nil {
			return nil, err
		}
	}
	return out, r.Err()
}

// notes reads a step's trace and debug output, which only its entry holds.
func (r *Run) notes(ctx context.Context, step *definition.Step) (trace, debug jsonx.Raw, err error) {
	at := r.State.Of(step).NotesAt
	if at == 0 {
		return nil, nil, nil
	}
	for record, err := range journal.Records(ctx, r.call.Tx, r.State.ID, at, 1) {
		if err != nil {
			return nil, nil, err
		}
		for _, e := range record.Entry.Events {
			if e.Step == step.Name && e.Produced != nil {
				return r.Read(e.Produced.Trace), r.Read(e.Produced.Debug), nil
			}
		}
	}
	return nil, nil, nil
}

package control

import (
	"cmp"
	"context"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/storage/store"
)

type rerunIn struct {
	RunID string    `json:"runId" required:"true"`
	Input jsonx.Raw `json:"input" doc:"Replaces the old input"`
	Options
}

type againOut struct {
	// Reply is set, unless RetryPlan is.
	*run.Reply
	*RetryPlan
	PreviousRun run.Row  `json:"previousRun"`
	Deduped     bool     `json:"deduped,omitzero"`
	KeptSteps   []string `json:"keptSteps,omitempty"`
}

// successor is the latest run that one request to do a run again has made. While
// that run is open, the same request returns it, so a second click does no harm.
// The run that a chain started is kept the same way, for good.
type successor struct {
	ID    string `json:"id"`
	RunID string `json:"runId"`
}

var successors = store.Collection[successor]{Name: "successor", Spread: true, ID: func(s *successor) string { return s.ID }}

func (s *Service) rerun(ctx context.Context, call *ops.Call, in *rerunIn) (*againOut, error) {
	old, err := s.runs.Open(ctx, call, in.RunID)
	if err != nil {
		return nil, err
	}
	req, err := s.afresh(ctx, call, old, in)
	if err != nil {
		return nil, err
	}
	return s.again(ctx, call, old, jsonx.Must(in), req, nil)
}

// afresh negotiates a run like old, of its workflow's current version.
func (s *Service) afresh(ctx context.Context, call *ops.Call, old *run.Run, in *rerunIn) (run.Request, error) {
	was := old.State.Start
	req := Request{ID: was.Workflow, Input: in.Input, Options: in.Options}
	if req.Input == nil {
		req.Input = old.Params()
	}
	req.Input = jsonx.Set(req.Input, "rerunOf", nil)
	req.ExecutionMode, req.RunnerLocation = cmp.Or(req.ExecutionMode, was.Execution.Mode), cmp.Or(req.RunnerLocation, was.Execution.Location)
	req.RunnerID = cmp.Or(req.RunnerID, was.Execution.RunnerID)
	if req.Budget == nil && was.Budget != (engine.Budget{}) {
		req.Budget = jsonx.Must(was.Budget)
	}
	if err := old.Err(); err != nil {
		return run.Request{}, err
	}
	n, err := s.Negotiate(ctx, call, req)
	if err != nil {
		return run.Request{}, err
	}
	if !n.Permitted() {
		return run.Request{}, n.Refusal()
	}
	n.Run.Params = jsonx.Set(req.Input, "rerunOf", jsonx.Must(old.State.ID))
	n.Run.Started.Origin = engine.Origin{Type: "hub-rerun", Label: cmp.Or(n.Run.Started.Origin.Label, call.Caller.Name)}
	n.Run.Started.RerunOf, n.Run.Started.Parent = old.State.ID, old.State.ID
	n.Run.Started.Item = cmp.Or(n.Run.Started.Item, old.State.Item)
	return s.request(ctx, call, n)
}

// again starts req as old's successor, unless the same intent has a run that is still open.
// A refusal, if there is one, stops only a new run.
func (s *Service) again(ctx context.Context, call *ops.Call, old *run.Run, intent jsonx.Raw, req run.Request, refusal error) (*againOut, error) {
	out, id := previously(call, old, req), definition.EvidenceHash(intent)
	last, err := successors.Get(ctx, call.Tx, id)
	if err != nil {
		return nil, err
	}
	var r *run.Run
	if last != nil {
		if r, err = s.runs.Find(ctx, call, last.RunID); err != nil {
			return nil, err
		}
		out.Deduped = r != nil && r.State.End == nil
	}
	if !out.Deduped {
		if refusal != nil {
			return nil, refusal
		}
		if r, err = s.succeed(ctx, call, old, req); err != nil {
			return nil, err
		}
		successors.Put(call.Tx, &successor{id, r.State.ID})
	}
	reply, err := r.Reply()
	out.Reply = &reply
	return out, err
}

// previously begins the reply with what req takes from old.
func previously(call *ops.Call, old *run.Run, req run.Request) *againOut {
	summary := old.Summary()
	out := &againOut{PreviousRun: summary.Row(call)}
	for _, k := range req.Kept {
		if k.Whole() {
			out.KeptSteps = append(out.KeptSteps, k.Step.Name)
		}
	}
	return out
}

// succeed starts req and notes it in old's journal.
func (s *Service) succeed(ctx context.Context, call *ops.Call, old *run.Run, req run.Request) (*run.Run, error) {
	r, err := s.runs.Start(ctx, call, req)
	if err != nil {
		return nil, err
	}
	old.Note(engine.Note{Type: "run.rerun_requested", Message: "Run again as " + r.State.ID, Data: jsonx.Set(nil, "runId", jsonx.Must(r.State.ID))})
	return r, old.Save(ctx)
}

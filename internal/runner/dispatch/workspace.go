package dispatch

import (
	"context"
	"slices"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/runner/protocol"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// workspace holds the commits of accepted reports. A branch's tip may be a lost attempt's, so only these count.
type workspace struct {
	RunID     string              `json:"runId"`
	Revisions []protocol.Revision `json:"revisions"`
}

var workspaces = store.Collection[workspace]{Name: "workspace", Spread: true, ID: func(w *workspace) string { return w.RunID }}

// latest returns a run's last revision, or nil if it has changed no repository.
func latest(ctx context.Context, call *ops.Call, runID string) (*protocol.Revision, error) {
	w, err := workspaces.Get(ctx, call.Tx, runID)
	if w == nil {
		return nil, err
	}
	return &w.Revisions[len(w.Revisions)-1], nil
}

func revise(ctx context.Context, call *ops.Call, runID, step, commit string) error {
	w, err := workspaces.Get(ctx, call.Tx, runID)
	if err != nil {
		return err
	}
	if w == nil {
		w = &workspace{RunID: runID}
	}
	w.Revisions = append(w.Revisions, protocol.Revision{Step: step, Branch: protocol.BranchOf(runID), Commit: commit})
	workspaces.Put(call.Tx, w)
	return nil
}

// inherit gives a new run that retries another the commits of the steps whose outputs it keeps.
func inherit(ctx context.Context, call *ops.Call, r *run.Run) error {
	if r.State.Start.Retries == 0 {
		return nil
	}
	w, err := workspaces.Get(ctx, call.Tx, r.State.Start.RerunOf)
	if w == nil {
		return err
	}
	if redone := slices.IndexFunc(w.Revisions, func(rev protocol.Revision) bool {
		step := r.Def.Step(rev.Step)
		return step == nil || r.State.Of(step).Status != engine.Completed
	}); redone >= 0 {
		w.Revisions = w.Revisions[:redone]
	}
	if len(w.Revisions) > 0 {
		workspaces.Create(call.Tx, &workspace{r.State.ID, w.Revisions})
	}
	return nil
}

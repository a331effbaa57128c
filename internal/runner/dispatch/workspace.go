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

func revise(ctx context.Context, call *ops.Call, runID string, task engine.Task, commit string) error {
	w, err := workspaces.Get(ctx, call.Tx, runID)
	if err != nil {
		return err
	}
	if w == nil {
		w = &workspace{RunID: runID}
	}
	// A retry keeps a step's items together, so the last one's commit stands for them all.
	if n := len(w.Revisions); n > 0 && task.Item != 0 && w.Revisions[n-1].Step == task.Name && w.Revisions[n-1].Pass == task.Pass {
		w.Revisions = w.Revisions[:n-1]
	}
	w.Revisions = append(w.Revisions, protocol.Revision{Step: task.Name, Pass: task.Pass, Branch: protocol.BranchOf(runID), Commit: commit})
	workspaces.Put(call.Tx, w)
	return nil
}

// keeps reports whether a run that has just started holds some of what a step did in a pass.
func keeps(st *engine.Step, pass int) bool {
	return pass < st.Pass || st.Status == engine.Completed || st.Fan != nil && st.Fan.Done > 0
}

// inherit gives a new run that retries another the commits of the passes, items and steps whose outputs it keeps.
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
		return step == nil || !keeps(r.State.Of(step), rev.Pass)
	}); redone >= 0 {
		w.Revisions = w.Revisions[:redone]
	}
	if len(w.Revisions) > 0 {
		workspaces.Create(call.Tx, &workspace{r.State.ID, w.Revisions})
	}
	return nil
}

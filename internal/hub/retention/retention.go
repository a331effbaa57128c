// Package retention deletes runs.
//
// A purge first buries the run, in one commit with the audit row: from then on
// nobody can read or change it. What it left is then erased, each record after
// whatever only it leads to. The summary goes last, so a purge that was cut short
// stays in the lists, and purging the run again finishes it.
package retention

import (
	"context"
	"errors"
	"net/http"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/run/approvals"
	"github.com/stepwell/stepwell/internal/run/artifacts"
	"github.com/stepwell/stepwell/internal/run/control"
	"github.com/stepwell/stepwell/internal/run/steptools"
	"github.com/stepwell/stepwell/internal/runner/dispatch"
	"github.com/stepwell/stepwell/internal/storage/journal"
)

// Service purges runs.
type Service struct {
	Runs      *run.Service
	Artifacts *artifacts.Service
}

// CodeKept is the code of the refusal for a run that may not be purged yet.
const CodeKept = "run_not_purgeable"

// Declare adds purge_run.
func (s *Service) Declare(reg *ops.Registry) {
	ops.Add(reg, ops.Op[purgeIn, purgeOut]{
		Spec: ops.Spec{
			Name: "purge_run", Description: "Delete an ended run for good, with its child runs, outputs, artifacts and logs. Refuses one that is still owed anything. If the call is cut short, repeat it.",
			Method: http.MethodDelete, Path: "/runs/{runId}", Toolset: "runs", Scopes: ops.Admins, Destructive: true, Idempotent: true,
		},
		Handle: s.bury, Then: s.erase,
	})
}

type purgeIn struct {
	RunID  string `json:"runId" required:"true"`
	DryRun bool   `json:"dryRun" doc:"Only check that the run may be purged"`
}

type purgeOut struct {
	RunID  string `json:"runId"`
	Purged bool   `json:"purged"`
}

func (s *Service) bury(ctx context.Context, call *ops.Call, in *purgeIn) (*purgeOut, error) {
	out := &purgeOut{RunID: in.RunID, Purged: !in.DryRun}
	if _, err := journal.FindGrave(ctx, call.Tx, in.RunID); !errors.Is(err, journal.ErrNotFound) {
		return out, err
	}
	r, err := s.Runs.Open(ctx, call, in.RunID)
	switch {
	case err != nil:
		return nil, err
	case r.State.End == nil:
		return nil, fault.Conflict("The run has not ended. Let it end, or cancel it first.").Coded(CodeKept)
	case r.Owed():
		return nil, fault.Conflict("The run is still owed a step, a finalizer or a delivery. Purge it once that is done.").Coded(CodeKept)
	}
	if err := s.keepForParent(ctx, call, r); err != nil || in.DryRun {
		return out, err
	}
	call.Audit, call.Target, call.Detail = "run.purged", in.RunID, "workflow "+r.State.Start.Workflow+", head "+r.Hash()
	if err := control.ForgetRetry(ctx, call, r); err != nil {
		return nil, err
	}
	err = r.Bury(ctx)
	call.RunID = "" // This call's stored reply shows nothing of the run, and is not to be erased with it.
	return out, err
}

func (s *Service) erase(ctx context.Context, call *ops.Call, in *purgeIn, out *purgeOut) (*purgeOut, error) {
	if in.DryRun {
		return out, nil
	}
	grave, err := journal.FindGrave(ctx, call.Tx, in.RunID)
	if errors.Is(err, journal.ErrNotFound) {
		return out, nil // A replay, after the tombstone has expired.
	}
	if err != nil || grave.Closed() {
		return out, err
	}
	if err := s.purgeChildren(ctx, call, in.RunID); err != nil {
		return nil, err
	}
	if err := s.Artifacts.EraseRun(ctx, in.RunID); err != nil {
		return nil, err
	}
	if err := dispatch.EraseRun(ctx, s.Runs.DB, in.RunID); err != nil {
		return nil, err
	}
	if err := control.EraseDraft(ctx, s.Runs.DB, in.RunID); err != nil {
		return nil, err
	}
	if err := ops.EraseReplies(ctx, s.Runs.DB, in.RunID); err != nil {
		return nil, err
	}
	if err := grave.Erase(ctx, s.Runs.DB, call.Now, func(e *engine.Entry) error { return s.forget(ctx, in.RunID, e) }); err != nil {
		return nil, err
	}
	grave.Close(call.Tx, call.Now)
	run.Summaries.Delete(call.Tx, in.RunID)
	return out, nil
}

// forget deletes the records that were written beside an entry.
func (s *Service) forget(ctx context.Context, runID string, entry *engine.Entry) error {
	tx := s.Runs.DB.Begin()
	for _, e := range entry.Events {
		switch {
		case e.Asked != nil:
			approvals.Unlist(tx, e.Asked.ID, entry.At)
		case e.Traced != nil:
			if err := steptools.EraseTrace(ctx, s.Runs.DB, runID, e.TaskID()); err != nil {
				return err
			}
		}
	}
	return tx.Commit(ctx)
}

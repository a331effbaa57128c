package retention

import (
	"context"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// keepForParent refuses a child that its parent may yet read, or try again.
func (s *Service) keepForParent(ctx context.Context, call *ops.Call, r *run.Run) error {
	id := r.State.Start.ChildOf.ParentID()
	if id == "" {
		return nil
	}
	parent, err := s.Runs.Find(ctx, new(*call), id)
	if parent != nil && (parent.State.End == nil || parent.Owed()) {
		return fault.Conflict("The run is a child of run %s, which is not over. Purge that run once it is; its children go with it.", id).Coded(CodeKept)
	}
	return err
}

// purgeChildren purges the children of a buried run, which no list would lead to once its summary has gone.
func (s *Service) purgeChildren(ctx context.Context, call *ops.Call, parentID string) error {
	for child, err := range run.Summaries.All(ctx, s.Runs.DB.Begin(), run.ChildrenOf(parentID)) {
		if err != nil {
			return err
		}
		for _, stage := range []func(*ops.Call, *purgeIn) (*purgeOut, error){
			func(own *ops.Call, in *purgeIn) (*purgeOut, error) { return s.bury(ctx, own, in) },
			func(own *ops.Call, in *purgeIn) (*purgeOut, error) { return s.erase(ctx, own, in, nil) },
		} {
			err := s.Runs.DB.Update(ctx, func(tx *store.Tx) error {
				_, err := stage(&ops.Call{Origin: call.Origin, Now: call.Now, Tx: tx}, &purgeIn{RunID: child.ID})
				return err
			})
			if known := fault.As(err); known != nil && known.Code == CodeKept {
				return fault.Conflict("The purge is not finished: the child run %s is still owed a delivery. Repeat it once that is done.", child.ID).Coded(CodeKept)
			} else if err != nil {
				return err
			}
		}
	}
	return nil
}

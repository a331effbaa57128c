package run

import (
	"context"
	"slices"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/ops"
)

// Find is Open for a run that a record points to: it returns nil if the run has been purged.
func (s *Service) Find(ctx context.Context, call *ops.Call, id string) (*Run, error) {
	r, err := s.Open(ctx, call, id)
	if known := fault.As(err); known != nil && known.Code == CodeNotFound {
		return nil, nil
	}
	return r, err
}

// Owed reports whether a step, a finalizer, a delivery or a timer of the run is outstanding.
func (r *Run) Owed() bool {
	return r.State.Outlook(r.Def).Due() != 0 || slices.ContainsFunc(r.State.Steps, func(st *engine.Step) bool {
		return st != nil && st.Status != engine.Pending && !st.Status.Settled()
	})
}

// Bury saves the run for the last time, out of its item. Once that commits, it can
// no longer be opened. Its summary stays, for whoever has to finish erasing it.
func (r *Run) Bury(ctx context.Context) error {
	if r.State.Item != "" {
		r.Link("")
	}
	if err := r.giveUpCallbacks(ctx); err != nil {
		return err
	}
	if err := r.Save(ctx); err != nil {
		return err
	}
	r.head.Bury(r.call.Tx)
	return nil
}

package run

import (
	"context"

	"github.com/stepwell/stepwell/internal/core/engine"
)

// A summary row may be due earlier than its run, and never later: an early wake-up is harmless.
// So a worker's claim leaves the row alone, and most steps are over before a sweep sees it.

// onlyLeased reports whether the row would change in nothing but a later due time, that of a worker's lease.
func onlyLeased(was, now Summary, outlook engine.Outlook) bool {
	later := was.Due != 0 && now.Due > was.Due
	now.Due = was.Due
	return later && now == was && outlook.Due() == outlook.Lease && !outlook.Leased
}

// postpone is for a worker that was woken for nothing. It moves an early row to the
// run's true due time, so that a slow step costs one wake-up and not one at each sweep.
func (r *Run) postpone(ctx context.Context) error {
	outlook := r.State.Outlook(r.Def)
	if outlook.Lease == 0 || outlook.Due() <= r.call.Now {
		return nil
	}
	row, err := Summaries.Get(ctx, r.call.Tx, r.State.ID)
	// An entry after ours that makes the run due sooner writes the row. Either we see its Seq, or our put loses, or it replaces ours.
	if row != nil && row.Seq <= r.State.Seq && row.Due < outlook.Due() {
		row.Due = outlook.Due()
		Summaries.Put(r.call.Tx, row)
	}
	return err
}

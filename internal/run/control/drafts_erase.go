package control

import (
	"context"

	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// EraseDraft deletes the draft that a run was started from, if any, as it holds the run's input.
func EraseDraft(ctx context.Context, db *store.DB, runID string) error {
	tx := db.Begin()
	row, err := run.Summaries.Get(ctx, tx, runID)
	if row == nil {
		return err
	}
	// A draft is last updated by the call that creates its run.
	sameTime := store.Query{Index: store.Index1, After: row.CreatedAt.String(), Before: (row.CreatedAt + 1).String()}
	for d, err := range draftSummaries.All(ctx, tx, sameTime) {
		if err != nil {
			return err
		}
		if d.RunID == runID {
			if err := drafts.Erase(ctx, db, d.ID); err != nil {
				return err
			}
			draftSummaries.Delete(tx, d.ID)
		}
	}
	return tx.Commit(ctx)
}

package dispatch

import (
	"context"

	"github.com/stepwell/stepwell/internal/storage/store"
)

// EraseRun deletes a purged run's log, its counted reports and the list of its commits. It can be repeated.
func EraseRun(ctx context.Context, db *store.DB, runID string) error {
	for _, partition := range []string{logOf(runID).Name, countedIn(runID).Name} {
		if err := db.Erase(ctx, store.Query{PK: partition}, nil); err != nil {
			return err
		}
	}
	return workspaces.Erase(ctx, db, runID)
}

package metrics

import (
	"context"
	"time"

	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// overdueWindow is how many of the runs that were due first are looked at.
const overdueWindow = 25

// Overdue returns the longest that due work has waited so far. A sample tells of lateness only once the work is done.
func Overdue(ctx context.Context, tx *store.Tx, now stamp.Time) (longest time.Duration, err error) {
	q := run.DueBy(now)
	q.Limit = overdueWindow
	page, err := run.Summaries.List(ctx, tx, store.Listing[run.Summary]{Query: q})
	for _, row := range page.Items {
		longest = max(longest, now.Sub(max(row.Due, row.UpdatedAt)))
	}
	return longest, err
}

package metrics

import (
	"context"
	"time"

	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// overdueWindow is how many of the runs that were due first are looked at.
const overdueWindow = 25

// Overdue returns the longest that due work has waited so far. A sample tells of lateness only once the work is done.
func Overdue(ctx context.Context, runs *run.Service) (longest time.Duration, err error) {
	call := &ops.Call{Now: runs.Clock(), Tx: runs.DB.Begin()}
	q := run.DueBy(call.Now)
	q.Limit = overdueWindow
	page, err := run.Summaries.List(ctx, call.Tx, store.Listing[run.Summary]{Query: q})
	for _, row := range page.Items {
		if call.Now.Sub(row.Due) <= longest {
			break
		}
		// A row may be due before its run is. A run that cannot be read is as late as its row says.
		since := row.Due
		if r, err := runs.Open(ctx, call, row.ID); err == nil {
			since = owedSince(r.State.Outlook(r.Def).Due(), r.State)
		}
		if since != 0 {
			longest = max(longest, call.Now.Sub(since))
		}
	}
	return longest, err
}

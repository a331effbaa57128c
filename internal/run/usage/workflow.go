package usage

import (
	"context"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// OfWorkflow returns what models used for a workflow on each date, from the day of since.
// The sums are not exact if a row that does not name the workflow had no room for more names.
func OfWorkflow(ctx context.Context, call *ops.Call, workflow string, since stamp.Time) (byDate map[string]engine.Usage, exact bool, err error) {
	byDate, exact = map[string]engine.Usage{}, true
	for row, err := range rollups.All(ctx, call.Tx, store.Query{After: date(since)}) {
		if err != nil {
			return nil, false, err
		}
		if used, named := row.ByWorkflow[workflow]; named {
			addTo(byDate, row.Date, used)
		} else if _, full := row.ByWorkflow[other]; full {
			exact = false
		}
	}
	return byDate, exact, nil
}

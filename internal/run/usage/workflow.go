package usage

import (
	"context"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
)

// OfWorkflow returns what models used for a workflow on each date, from the day of since.
// The sums are not exact if a row that does not name the workflow had no room for more names.
func OfWorkflow(ctx context.Context, call *ops.Call, workflow string, since stamp.Time) (byDate map[string]engine.Usage, exact bool, err error) {
	rows, err := read(ctx, call.Tx.DB(), date(since), int(call.Now.Sub(since)/day)+1)
	if err != nil {
		return nil, false, err
	}
	byDate, exact = map[string]engine.Usage{}, true
	for _, row := range rows {
		if used, named := row.ByWorkflow[workflow]; named {
			addTo(byDate, row.Date, used)
		} else if _, full := row.ByWorkflow[other]; full {
			exact = false
		}
	}
	return byDate, exact, nil
}

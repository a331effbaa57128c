package control

import (
	"context"

	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
)

// Latest opens the last retry of a run, or the run itself. A change to it commits only if no other retry has started.
func Latest(ctx context.Context, call *ops.Call, runs *run.Service, id string) (*run.Run, error) {
	l, err := lines.Get(ctx, call.Tx, id)
	if err != nil {
		return nil, err
	}
	if lines.Guard(call.Tx, id); l != nil {
		id = l.Latest
	}
	return runs.Open(ctx, call, id)
}

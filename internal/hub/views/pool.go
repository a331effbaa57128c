package views

import (
	"context"
	"sync/atomic"

	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/runner/dispatch"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// Counts stop at countWindow, or at poolWindow in replies that are mainly about something else.
const (
	countWindow = 200
	poolWindow  = 25
)

// Pool counts the open runs and the runners.
type Pool struct {
	Queued          int `json:"queued"`
	Assigned        int `json:"assigned"`
	Running         int `json:"running"`
	WaitingApproval int `json:"waitingApproval"`
	Paused          int `json:"paused"`
	// CappedAt is set when a count stopped there, and so is a lower bound.
	CappedAt int `json:"cappedAt,omitzero"`

	dispatch.Pool
}

// readPool counts each open status up to window, in one round trip.
func readPool(ctx context.Context, call *ops.Call, window int) (p Pool, err error) {
	var capped atomic.Bool
	counter := func(status run.Status, n *int) func(*store.Tx) error {
		return func(tx *store.Tx) (err error) {
			var exact bool
			if *n, exact, err = count(ctx, tx, run.WithStatus(status), window); !exact {
				capped.Store(true)
			}
			return err
		}
	}
	err = call.Tx.DB().Together(
		counter(run.Queued, &p.Queued), counter(run.Running, &p.Running), counter(run.WaitingApproval, &p.WaitingApproval), counter(run.Paused, &p.Paused),
		func(tx *store.Tx) (err error) {
			p.Pool, err = dispatch.ReadPool(ctx, &ops.Call{Origin: call.Origin, Now: call.Now, Tx: tx})
			return err
		})
	if capped.Load() {
		p.CappedAt = window
	}
	return p, err
}

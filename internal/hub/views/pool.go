package views

import (
	"context"

	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/runner/dispatch"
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

// readPool counts each open status up to window.
func readPool(ctx context.Context, call *ops.Call, window int) (p Pool, err error) {
	for status, field := range map[run.Status]*int{
		run.Queued: &p.Queued, run.Running: &p.Running, run.WaitingApproval: &p.WaitingApproval, run.Paused: &p.Paused,
	} {
		var exact bool
		if *field, exact, err = count(ctx, call, run.WithStatus(status), window); err != nil {
			return p, err
		}
		if !exact {
			p.CappedAt = window
		}
	}
	p.Pool, err = dispatch.ReadPool(ctx, call)
	return p, err
}

package observe

import (
	"context"

	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/runners"
	"github.com/stepwell/stepwell/internal/runs"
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

	runners.Pool
}

// readPool counts each open status up to window.
func readPool(ctx context.Context, call *ops.Call, window int) (p Pool, err error) {
	for status, field := range map[runs.Status]*int{
		runs.Queued: &p.Queued, runs.Running: &p.Running, runs.WaitingApproval: &p.WaitingApproval, runs.Paused: &p.Paused,
	} {
		var exact bool
		if *field, exact, err = count(ctx, call, runs.WithStatus(status), window); err != nil {
			return p, err
		}
		if !exact {
			p.CappedAt = window
		}
	}
	p.Pool, err = runners.ReadPool(ctx, call)
	return p, err
}

// Package traces exports each run as a trace, made from its journal once it is over.
//
// The entry that ends a run commits with a small record of the trace that is owed,
// and a duty of the scheduler works those off. That is no errand, so a collector
// that is slow or down takes no worker, and leaves no mark on any run.
package traces

import (
	"context"
	"time"

	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/storage/store"
)

const (
	dueTraces = "traces"
	// patience is how long a trace waits for a collector to take it.
	patience = 72 * time.Hour
)

// debt is a trace that is yet to be sent.
type debt struct {
	RunID  string     `json:"runId"`
	Status run.Status `json:"status"`
	// Through is the last entry to read, so every reading yields the same spans, and Sent can count those to pass over.
	Through int64      `json:"through"`
	Sent    int        `json:"sent,omitzero"`
	Due     stamp.Time `json:"due"`
	Until   stamp.Time `json:"until"`
}

var debts = store.Collection[debt]{
	Name: "trace-owed", Spread: true,
	ID: func(d *debt) string { return d.RunID },
	Indexes: func(d *debt) store.IndexKeys {
		return store.IndexKeys{3: {PK: dueTraces, SK: d.Due.String() + d.RunID}}
	},
	ExpiresAt: func(d *debt) stamp.Time { return d.Until },
}

// Prepare is the run.Preparer of a hub that has a collector. A child does as its parent does.
func Prepare(_ context.Context, _ *ops.Call, req *run.Request) error {
	if req.Started.ChildOf == nil {
		req.Started.Exported = true
	}
	return nil
}

// Observer is the run.Observer that notes the traces that are owed.
type Observer struct{}

// Observe waits for a run's end, and for its calls, children and finalizers too.
func (Observer) Observe(_ context.Context, call *ops.Call, c run.Change) error {
	r := c.Run
	if !r.State.Start.Exported || r.State.End == nil || r.State.Outlook(r.Def).Busy || c.Before.End != nil && !c.Before.Outlook(r.Def).Busy {
		return nil
	}
	debts.Overwrite(call.Tx, &debt{RunID: r.State.ID, Status: c.Now.Status, Through: r.Seq, Due: call.Now, Until: call.Now.Add(patience)})
	return nil
}

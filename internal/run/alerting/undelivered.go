package alerting

import (
	"context"
	"fmt"

	"github.com/stepwell/stepwell/internal/access/alerts"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
)

// Undelivered is a run.Observer of notices, hooks, responses and chains.
type Undelivered struct{}

// Observe looks at the errands that the change settled.
func (Undelivered) Observe(_ context.Context, call *ops.Call, c run.Change) error {
	r := c.Run
	if len(r.State.Errands) == 0 {
		return nil
	}
	// An entry may end any number of errands, and its commit holds only so many alerts: one of each kind.
	byKind := map[string][]run.Delivery{}
	for _, e := range r.Events {
		task := r.State.Step(r.Def, e.Step)
		if task == nil || task.Kind != engine.ErrandKind || e.Produced == nil && e.Failed == nil {
			continue
		}
		if d := r.Delivery(task); d.Undelivered() && d.Kind != run.PromoteErrand {
			byKind[d.Kind] = append(byKind[d.Kind], d)
		}
	}
	for kind, lost := range byKind {
		d, others := lost[0], ""
		if len(lost) > 1 {
			others = fmt.Sprintf(", nor were %d more", len(lost)-1)
		}
		alerts.Raise(call.Tx, call.Now, alerts.Alert{
			Kind: "delivery:" + kind, Level: alerts.Error, Title: fmt.Sprintf("The %s %q was not delivered%s", kind, d.Name, others),
			Message: fmt.Sprintf("Run %s: %s. %s", r.State.ID, d.Status, d.Message),
			Data:    jsonx.Set(nil, "runId", jsonx.Must(r.State.ID)),
		})
	}
	return r.Err()
}

// Package alerting watches runs for what an operator must hear of: a schedule's run that
// fails, runs that keep ending in the same failure class, and deliveries that finally fail.
package alerting

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stepwell/stepwell/internal/access/alerts"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/storage/store"
)

const (
	threshold = 3
	period    = time.Hour
)

type failure struct {
	RunID string     `json:"runId"`
	At    stamp.Time `json:"at"`
}

// tally is one class's recent failures.
type tally struct {
	Status     run.Status `json:"status"`
	Runs       []failure  `json:"runs"`
	QuietUntil stamp.Time `json:"quietUntil,omitzero"`
}

var tallies = store.Collection[tally]{Name: "failures", ID: func(t *tally) string { return string(t.Status) }}

// Failures is a run.Observer.
type Failures struct{}

// Observe counts a run that has just ended in a failure class. In the hour after
// an alert it writes nothing, so an outage's many failures do not queue for the tally.
func (Failures) Observe(ctx context.Context, call *ops.Call, c run.Change) error {
	status := c.Now.Status
	// A child's failure counts when it fails its parent.
	if status == c.Was.Status || !status.Failure() || c.Now.Parent != "" {
		return nil
	}
	// A guard that stops a schedule's run may only have found nothing to do.
	if origin := c.Now.Origin; origin.ScheduleID != "" && status != run.BlockedByGate {
		alerts.Raise(call.Tx, call.Now, alerts.Alert{
			Kind: "schedule_run_failed", Level: alerts.Error, Title: fmt.Sprintf("A run of the schedule %q failed", origin.ScheduleName),
			Message: strings.TrimSpace(fmt.Sprintf("Run %s ended as %s. %s", c.Now.ID, status, c.Now.Error)),
			Data: jsonx.Must(struct {
				RunID      string `json:"runId"`
				ScheduleID string `json:"scheduleId"`
			}{c.Now.ID, origin.ScheduleID}),
		})
		return nil
	}
	if status == run.Failed && !run.Unwatched(c.Now.Origin) {
		return nil
	}
	t, err := tallies.Get(ctx, call.Tx, string(status))
	if err != nil {
		return err
	}
	if t == nil {
		t = &tally{Status: status}
	}
	if call.Now < t.QuietUntil {
		return nil
	}
	t.Runs = slices.DeleteFunc(t.Runs, func(f failure) bool { return call.Now.Sub(f.At) >= period })
	if t.Runs = append(t.Runs, failure{c.Now.ID, call.Now}); len(t.Runs) >= threshold {
		alerts.Raise(call.Tx, call.Now, alerts.Alert{
			Kind: "failure:" + string(status), Level: alerts.Warning, Title: "Runs keep ending as " + string(status),
			Message: fmt.Sprintf("%d runs ended as %s within an hour. Call list_runs with that status to find the cause.", len(t.Runs), status),
			Data:    jsonx.Must(t),
		})
		t.Runs, t.QuietUntil = nil, call.Now.Add(period)
	}
	tallies.Put(call.Tx, t)
	return nil
}

package alerting

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/stepwell/stepwell/internal/access/alerts"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/library/project"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/run/control"
)

// Troubles is a run.Observer that leaves word for notifiers when an unattended run fails or is blocked.
type Troubles struct {
	// Project is the server's own, or nil.
	Project *project.Project
}

// Observe stages at most one record, which is the run's own.
func (o Troubles) Observe(ctx context.Context, call *ops.Call, c run.Change) error {
	if !run.Unwatched(c.Now.Origin) {
		return nil
	}
	t := troubleOf(c)
	if t == nil {
		return c.Run.Err()
	}
	t.RunID, t.Workflow = c.Now.ID, c.Now.Workflow
	if c.Now.Parent == "" {
		bundle, err := c.Run.Bundle(ctx)
		if err != nil || len(control.NoticeSource(bundle, o.Project).Settings.Hearing(project.OnFailure)) == 0 {
			return err
		}
		t.Bundle = c.Run.State.Start.Bundle
	}
	alerts.Tell(call.Tx, call.Now, *t)
	return c.Run.Err()
}

func troubleOf(c run.Change) *alerts.Trouble {
	name, status := cmp.Or(c.Now.Title, c.Now.WorkflowName), c.Now.Status
	if !status.Ended() {
		if cause, asked := blockage(c); cause != "" {
			return &alerts.Trouble{Type: alerts.RunBlocked, Title: name + " is blocked", Cause: cause, Asked: asked}
		}
		return nil
	}
	// A child's failure is its parent's to tell. A guard that stops a schedule's run may only have found nothing to do.
	if status == c.Was.Status || !status.Failure() || c.Now.Parent != "" || status == run.BlockedByGate && c.Now.Origin.ScheduleID != "" {
		return nil
	}
	title := name + " failed"
	if status != run.Failed {
		title = fmt.Sprintf("%s ended as %s", name, status)
	}
	return &alerts.Trouble{Type: alerts.RunFailed, Title: title, Cause: cmp.Or(c.Run.State.End.Reason, string(status))}
}

// blockage says what has just come to hold the run up, if anything has, and whether a person was asked about it.
func blockage(c run.Change) (cause string, asked bool) {
	r := c.Run
	var blocked []string
	for i := range r.Events {
		switch e := &r.Events[i]; {
		case e.Paused != nil && r.By.Channel == "worker": // Whoever pauses a run knows of it.
			return cmp.Or(e.Paused.Message, e.Paused.Reason), false
		case e.Asked != nil && e.Asked.Kind == engine.KindEscalation:
			return fmt.Sprintf("Step %q waits for approval %s. %s", e.Step, e.Asked.ID, r.Text(e.Asked.Message)), true
		case e.Blocked != nil && !e.Blocked.Expected:
			blocked = append(blocked, e.Step)
		}
	}
	stuck := c.Now.WaitingFor == engine.ForOperator && c.Was.WaitingFor != engine.ForOperator
	if !stuck && blocked == nil {
		return "", false
	}
	for _, o := range r.Obstacles() {
		if blocked == nil || slices.Contains(blocked, o.Step) {
			return fmt.Sprintf("Step %q: %s", o.Step, o.Reason), false
		}
	}
	// A parent that a child holds up has no obstacle, and the child tells.
	for task := range r.State.Tasks(r.Def) {
		if stuck && r.State.Errand(task.Step) == nil && r.Eligible(task.Step) {
			if reason := r.Unmet(task.Step); reason != "" {
				return fmt.Sprintf("Step %q: %s", task.Name, reason), false
			}
		}
	}
	return "", false
}

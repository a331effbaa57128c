package schedules

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/stepwell/stepwell/internal/access/alerts"
	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/library/workflows"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// asScheduler is who fires a schedule. Only admins write schedules, so it has their rights.
func asScheduler(tx *store.Tx, now stamp.Time) *ops.Call {
	caller := ops.Caller{ID: "scheduler", Name: "scheduler", Scopes: ops.Admins}
	return &ops.Call{Origin: ops.Origin{Caller: caller, Channel: "scheduler"}, Tx: tx, Now: now}
}

// firing is what a sound schedule needs to fire.
type firing struct {
	target     run.Target
	recurrence *recurrence
}

// examine says whether a schedule could fire now. Saves, reads and firings all ask it, so they agree.
func (s *Service) examine(ctx context.Context, call *ops.Call, sc *schedule) (f firing, d *defect, err error) {
	if sc.noDefinition {
		return f, &defect{statusError, "The schedule's stored definition cannot be read. Give all of it to update_schedule, or delete it."}, nil
	}
	if sc.noProgress {
		return f, &defect{statusError, "The schedule's stored progress cannot be read. Call enable_schedule to start it afresh."}, nil
	}
	if f.recurrence, err = sc.recurrence(call.Now); err != nil {
		return f, &defect{statusError, reasonOf(err)}, nil
	}
	f.target, err = s.runs.Runnable(ctx, asScheduler(call.Tx, call.Now), sc.Workflow)
	if known := fault.As(err); known != nil && strings.HasPrefix(known.Code, "workflow_") || errors.Is(err, workflows.ErrBundleDamaged) {
		return f, &defect{statusReference, reasonOf(err)}, nil
	}
	if err != nil {
		return f, nil, err
	}
	return f, misfit(f.target.Def, sc.Input), nil
}

func reasonOf(err error) string {
	if known := fault.As(err); known != nil {
		return known.Message
	}
	return err.Error()
}

func misfit(def *definition.Definition, input jsonx.Raw) *defect {
	violations := run.Violations(def, input)
	if len(violations) == 0 {
		return nil
	}
	var shown []string
	for _, v := range violations[:min(len(violations), 5)] {
		shown = append(shown, v.String())
	}
	return &defect{statusInput, fmt.Sprintf("The input does not fit workflow %q: %s. Change the schedule's input.", def.ID, strings.Join(shown, "; "))}
}

// undriven warns when a run of the workflow would wait for an agent that no schedule supplies.
func (s *Service) undriven(b *workflows.Bundle) []string {
	if err := s.Unanswerable(b); err != nil {
		return []string{err.Error()}
	}
	if s.Answered(b) || b.Def.AnsweredBy(definition.ByRun) == nil {
		return nil
	}
	return []string{"The workflow has agent steps, and no model answers them (see STEPWELL_MODEL). Each run waits until a runner takes them, or an agent that calls next_task; see list_attention_runs."}
}

func alertBroken(call *ops.Call, title, reason, workflow string, ids ...string) {
	alerts.Tell(call.Tx, call.Now, alerts.Trouble{Type: alerts.ScheduleBroken, Title: title, Cause: reason, Workflow: workflow, ScheduleIDs: ids})
	alerts.Raise(call.Tx, call.Now, alerts.Alert{
		Kind: "schedule_broken", Level: alerts.Error, Title: title, Message: reason + " A broken schedule stays off until enable_schedule is called.",
		Data: jsonx.Object(jsonx.Pair{Name: "scheduleIds", Value: jsonx.Must(ids)}),
	})
}

// retire stages the end of a schedule's firings, and tells the operator.
func (sc *schedule) retire(call *ops.Call, d *defect) {
	sc.breakWith(d)
	sc.putProgress(call.Tx)
	ops.Audit(call.Tx, call, "schedule.broken", sc.ID, d.status)
	alertBroken(call, "Schedule "+sc.label()+" is broken", sc.BrokenReason, sc.Workflow, sc.ID)
}

func (sc *schedule) label() string {
	if sc.Name == "" {
		return sc.ID
	}
	return fmt.Sprintf("%q", sc.Name)
}

// spareWrites is left in a commit for the caller of WorkflowDisabled.
const spareWrites = 20

// WorkflowDisabled breaks the workflow's enabled schedules in call's transaction, as
// many as fit. Any others read as broken at once, and break when they come due.
func (s *Service) WorkflowDisabled(ctx context.Context, call *ops.Call, slug string) error {
	room := store.MaxWrites - spareWrites - call.Tx.Len()
	if room <= 0 {
		return nil
	}
	nominees, err := call.Tx.Query(ctx, store.Query{Index: store.Index1, PK: ofWorkflow(slug), Limit: room})
	if err != nil {
		return err
	}
	ids := make([]string, len(nominees))
	for i := range nominees {
		ids[i] = nominees[i].SK
	}
	nominated, err := loadMany(ctx, call.Tx, ids)
	if err != nil {
		return err
	}
	d := &defect{statusReference, fmt.Sprintf("Workflow %q was disabled.", slug)}
	var broken []string
	for _, sc := range nominated {
		if sc.enabled() && sc.Workflow == slug {
			sc.breakWith(d)
			sc.putProgress(call.Tx)
			broken = append(broken, sc.ID)
		}
	}
	if broken != nil {
		alertBroken(call, fmt.Sprintf("The schedules of workflow %q are broken", slug), d.reason, slug, broken...)
	}
	return nil
}

package children

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/shorten"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/storage/journal"
)

// launchAll starts the children that are owed, until the commit has that many records.
func (v *visit) launchAll(ctx context.Context, records int) error {
	for i, task := range v.parent.Launchable() {
		if v.call.Tx.Len() >= records || i == records {
			break
		}
		if !v.parent.MayLaunch(task) {
			continue // An earlier one has failed its step.
		}
		child, err := v.launch(ctx, task)
		switch refusal := fault.As(err); {
		case refusal != nil && !refusal.Retryable && refusal.Status < http.StatusInternalServerError:
			told := *refusal
			told.Message = "Step \"" + task.Name + "\" cannot start its child run. " + told.Message
			v.parent.CannotLaunch(task, &told)
		case err != nil:
			return err
		default:
			if err := v.take(task, child); err != nil {
				return err
			}
		}
	}
	return nil
}

// asStarter returns a call with the rights that the parent was started with.
func (v *visit) asStarter() *ops.Call {
	starter, scopes := v.parent.State.Start.Starter, ops.Writers
	if starter.Admin {
		scopes = ops.Admins
	}
	return &ops.Call{Now: v.call.Now, Tx: v.call.Tx, Origin: ops.Origin{
		Caller: ops.Caller{Name: v.parent.State.CreatedBy, Scopes: scopes}, Channel: cmp.Or(starter.Channel, v.call.Channel), BaseURL: starter.BaseURL,
	}}
}

func (v *visit) launch(ctx context.Context, task engine.Task) (*run.Run, error) {
	parent, start, call := v.parent, v.parent.State.Start, v.asStarter()
	if len(start.Ancestors()) >= engine.MaxDepth {
		return nil, fault.Invalid("Child runs nest at most %d deep. Check whether workflow %q calls itself without end.", engine.MaxDepth, task.Workflow).Coded("CHILD_RUN_TOO_DEEP")
	}
	target, err := v.target(ctx, call, task)
	if err != nil {
		return nil, err
	}
	params, err := v.params(ctx, task, target)
	if err != nil {
		return nil, err
	}
	share := parent.Share(task)
	req := run.Request{Target: target, Params: params, Attended: start.Starter.Attended, Started: engine.Started{
		ChildOf:   &engine.ChildOf{Ancestors: append(slices.Clone(start.Ancestors()), parent.State.ID), Step: task.Name, Pass: task.Pass, Item: task.Item},
		Origin:    engine.Origin{Type: run.ChildOrigin, Label: shorten.To(start.Workflow, run.TitleRunes)},
		Execution: start.Execution, Budget: within(share, params),
	}}
	if err := v.succeed(ctx, task, &req); err != nil {
		return nil, err
	}
	parent.Beget(&req)
	child, err := v.runs.Start(ctx, call, req)
	if err != nil {
		return nil, err
	}
	parent.Launch(task, engine.Child{RunID: req.ID, Share: share, Standing: child.Standing()})
	return child, nil
}

// target returns the step's pinned version, if the workflow may be run today and under today's approval policy.
func (v *visit) target(ctx context.Context, call *ops.Call, task engine.Task) (run.Target, error) {
	target, err := v.runs.Runnable(ctx, call, task.Workflow)
	if err != nil {
		return target, err
	}
	v.parent.PinChildren(engine.Pin{Step: task.Name, Bundle: target.Hash, Version: target.Version})
	if pin := v.parent.State.Pin(task.Step); pin.Bundle != target.Hash {
		target.Version = pin.Version
		target.Bundle, err = v.runs.Workflows.Bundle(ctx, call.Tx, pin.Bundle)
	}
	return target, err
}

func (v *visit) params(ctx context.Context, task engine.Task, target run.Target) (jsonx.Raw, error) {
	if refusal, err := v.parent.Altered(ctx, task); refusal != nil {
		return nil, refusal
	} else if err != nil {
		return nil, err
	}
	params := v.parent.CallParams(task)
	if task.InputMap == nil {
		// These may be the parent's own params, and were meant for it alone.
		params = jsonx.Set(jsonx.Set(params, "postRunHooks", nil), "rerunOf", nil)
	}
	// A child gets no secret that its parent's caller has withheld.
	if allowed, narrowed := run.NarrowedSecrets(v.parent.Params()); narrowed {
		if asked, ok := run.NarrowedSecrets(params); ok {
			allowed = slices.DeleteFunc(allowed, func(name string) bool { return !slices.Contains(asked, name) })
		}
		params = jsonx.Set(params, "secretNames", jsonx.Must(allowed))
	}
	if err := v.parent.Err(); err != nil {
		return nil, err
	}
	if violations := run.Violations(target.Def, params); len(violations) > 0 {
		return nil, fault.Invalid("Its input does not fit the params_schema of workflow %q: %s.", task.Workflow, engine.Explain(violations)).
			Coded("VALIDATION_INPUT_SCHEMA").With(engine.SchemaRefusal{Errors: violations})
	}
	return params, nil
}

// within lets a budget in a child's params lower its share, and never raise it.
func within(share engine.Budget, params jsonx.Raw) engine.Budget {
	own, _ := run.ParseBudget(jsonx.Member(params, "budget"))
	least := func(a, b int64) int64 { return min(cmp.Or(a, b), cmp.Or(b, a)) }
	return engine.Budget{MaxTokens: least(share.MaxTokens, own.MaxTokens), MaxCostMicros: least(share.MaxCostMicros, own.MaxCostMicros)}
}

// succeed gives req the task's next id, and makes it a retry of the task's last child if that has work to take up.
func (v *visit) succeed(ctx context.Context, task engine.Task, req *run.Request) error {
	last, err := v.lastChild(ctx, task, req)
	if last == nil {
		return err
	}
	mended := last.State.Start.Bundle != req.Target.Hash
	if mended && !v.parent.State.Pin(task.Step).Resumes {
		return nil
	}
	if params, _ := last.Def.ParamsSchema.Fill(req.Params); !bytes.Equal(jsonx.Must(params), last.Params()) {
		return last.Err()
	}
	was := last.State.Start
	own := was.ChildOf.ParentID() == v.parent.State.ID
	if (own || v.parent.State.Pin(task.Step).Resumes) && last.Standing().Over() && !last.State.End.Succeeded() {
		// A child of any other run in the line may have had its approvals spent by a run that is gone.
		direct := own || was.ChildOf.ParentID() == v.parent.State.Start.RerunOf && !v.parent.State.Pin(task.Step).Overtaken
		elsewhere := func(*definition.Step) bool { return !direct }
		taken, briefing := engine.Revised{Rekeyed: was.Rekeyed}, last.Briefing()
		if !mended {
			taken.Kept = last.Inheritance(nil, elsewhere)
		} else if taken, err = v.runs.Revise(ctx, v.asStarter(), last, req.Target, "", elsewhere); err != nil {
			return err
		} else {
			briefing = nil
		}
		if write, _ := last.Undone(taken.Kept); write != nil {
			return last.Err() // After a rollback the work is new, and so are its idempotency keys.
		}
		if taken.Repeats != nil {
			return fault.Conflict("Its step %q has already written, and the current version of workflow %q would perform it again. Undo that change, "+
				"or retry with fromStep %q to start the child afresh.", taken.Repeats[0], task.Workflow, task.Name).Coded(engine.CodeWriteRepeats)
		}
		req.Kept, req.Briefing, req.Started.Rekeyed = taken.Kept, briefing, taken.Rekeyed
	}
	req.Started.RerunOf, req.Started.Lineage, req.Started.Retries = last.State.ID, cmp.Or(was.Lineage, last.State.ID), was.Retries+1
	return last.Err()
}

// lastChild sets req's id to the first that the task has not used, and returns the child before it, if there still is one.
func (v *visit) lastChild(ctx context.Context, task engine.Task, req *run.Request) (last *run.Run, err error) {
	state := v.parent.State
	attempts := len(state.For(task).Attempts)
	if req.ID = state.ChildID(task, 0); attempts == 0 && state.Start.Lineage == "" {
		return nil, nil
	}
	for n := max(attempts-1, 0); ; n++ {
		req.ID = state.ChildID(task, n)
		found, err := v.runs.Find(ctx, v.call, req.ID)
		if err != nil {
			return nil, err
		}
		if found == nil {
			if _, err := journal.FindGrave(ctx, v.call.Tx, req.ID); errors.Is(err, journal.ErrNotFound) {
				return last, nil
			} else if err != nil {
				return nil, err
			}
		}
		last = found
	}
}

package engine

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/fault"
)

// MaxDepth is how many runs may be above a child.
const MaxDepth = 8

// CodeChildFailed is the code of a step whose child did not succeed.
const CodeChildFailed = "CHILD_RUN_FAILED"

// ChildID returns the id of a task's n-th child, from 0. A run's retries go on counting where it stopped.
func (s *State) ChildID(task Task, n int) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s/%d/%s", cmp.Or(s.Start.Lineage, s.ID), n, task.ID()))
	id := uuid.UUID(sum[:16])
	id[6] = id[6]&0x0f | 0x80 // Version 8 is for ids with a layout of their own.
	return RunID(id)
}

// Launchable returns the tasks that are owed a child now, in order.
func (t *Turn) Launchable() (tasks []Task) {
	for task := range t.State.Tasks(t.Def) {
		if t.MayLaunch(task) {
			tasks = append(tasks, task)
		}
	}
	return tasks
}

// MayLaunch reports whether a task is owed a child now.
func (t *Turn) MayLaunch(task Task) bool {
	st := t.State.For(task)
	return task.Kind == definition.Child && t.State.forWorker(task.Kind, st) && st.RetryAt <= t.At
}

// PinChildren fixes the version of a step's children, unless it is fixed.
func (t *Turn) PinChildren(pin Pin) {
	if t.State.Pin(t.Def.Step(pin.Step)) == nil {
		t.emit(Event{Step: pin.Step, Pinned: &pin})
	}
}

// Launch parks a task on a child that starts in the same commit.
func (t *Turn) Launch(task Task, child Child) {
	if limit := t.childTimeout(task); limit < maxBudget {
		child.Deadline = t.At.Add(limit)
	}
	t.about(task, Event{Launched: &child})
}

// childTimeout has no default: a child may wait for people, and its steps have their own.
func (t *Turn) childTimeout(task Task) time.Duration {
	return t.clip(task, cmp.Or(time.Duration(task.TimeoutSeconds)*time.Second, maxBudget))
}

// attemptLimit returns how long the attempt under way was given.
func (t *Turn) attemptLimit(task Task) time.Duration {
	if claim := t.State.For(task).Claim; claim != nil {
		return time.Duration(claim.TimeoutMs) * time.Millisecond
	}
	return t.childTimeout(task)
}

// CannotLaunch fails a task whose child was refused. No other attempt would fare better.
func (t *Turn) CannotLaunch(task Task, err *fault.Error) {
	t.failStep(task, err)
	t.advance()
}

// Back returns a look at the run as it stood in an earlier state.
func (t *Turn) Back(state *State) *Turn { return NewTurn(t.Def, state, t.At, t.By, t.world) }

// Hear notes where an open child stands.
func (t *Turn) Hear(task Task, standing Standing) {
	if t.State.For(task).Child.Standing != standing {
		t.about(task, Event{Heard: &standing})
	}
}

// Recallable returns the tasks whose children have to be cancelled: the run has ended, or their time is up.
func (t *Turn) Recallable() []Task {
	return slices.DeleteFunc(t.State.OpenChildren(t.Def), func(task Task) bool {
		c := t.State.For(task).Child
		return c.Recalled || t.State.End == nil && (c.Deadline == 0 || c.Deadline > t.At)
	})
}

// Recall notes that a task's child has been cancelled. The task stays parked until the child is over.
func (t *Turn) Recall(task Task) { t.about(task, Event{Recalled: &struct{}{}}) }

// Return settles the attempt of a child that is over, with the output or the error in r.
func (t *Turn) Return(task Task, returned Returned, r Result) {
	t.about(task, Event{Returned: &returned})
	child := t.State.For(task).Child
	switch {
	case r.Err == nil:
		t.produce(task, &Produced{Output: t.Keep(r.Output), Warning: r.Warning})
	case t.State.End != nil:
		t.about(task, Event{Skipped: &Skip{Kind: SkipRunEnded}})
	case child.Recalled || child.Deadline != 0 && child.Deadline <= t.At:
		late := timedOut("Step %q did not finish within %s, so its child run %s was cancelled. Raise its timeout_seconds if it needs longer.",
			task.Name, t.childTimeout(task), child.RunID)
		t.failAttempt(task, Result{Err: late.With(r.Err.Details)})
	default:
		t.failAttempt(task, r)
	}
	if task.Item == 0 || !t.together {
		t.advance()
	}
}

// Share returns the budget of a task's next child: what is neither used nor held by other
// children, split evenly among all that may draw on it before this child has ended.
func (t *Turn) Share(task Task) Budget {
	budget, used := t.State.Start.Budget, TotalUsage(t.State.Usage)
	if budget == (Budget{}) {
		return budget
	}
	taken := Budget{used.TotalTokens, used.CostMicros}
	for _, open := range t.State.OpenChildren(t.Def) {
		share := t.State.For(open).Child.Share
		taken = Budget{taken.MaxTokens + share.MaxTokens, taken.MaxCostMicros + share.MaxCostMicros}
	}
	var rivals int64
	for i, later := range t.Def.Downstream(task.Feeds...) {
		if !later {
			rivals += int64(t.State.draws(t.Def.Steps[i]))
		}
	}
	part := func(limit, taken int64) int64 { return min(limit, max(1, (limit-taken)/max(1, rivals))) }
	return Budget{part(budget.MaxTokens, taken.MaxTokens), part(budget.MaxCostMicros, taken.MaxCostMicros)}
}

// draws counts the shares that a step may need at once, beside those that its open children hold.
func (s *State) draws(step *definition.Step) int {
	switch st := s.Of(step); {
	case st.Status.Settled(), st.OpenChild() != nil:
		return 0
	case step.Kind == definition.Agent && s.Answerer(step).Unasked():
		return 1
	case step.Kind != definition.Child:
		return 0
	case step.ForEach == nil:
		return 1
	case st.Fan == nil:
		return step.ForEach.Concurrency
	default:
		n := min(step.ForEach.Concurrency, st.Fan.Total-st.Fan.Done-st.Fan.Failed)
		for _, item := range st.Fan.Open {
			if item.OpenChild() != nil {
				n--
			}
		}
		return n
	}
}

func (t *Turn) takesUpChildren(step, from *definition.Step, redo []bool) bool {
	return step != from && (t.State.Of(step).Status != Completed || t.mendsItems(step, from)) &&
		!slices.ContainsFunc(slices.Concat(step.Needs, step.Awaits), func(n int) bool { return redo[n] })
}

// keptPins covers the workflow steps that a retry takes up with the same inputs. Any other starts new children.
func (t *Turn) keptPins(from *definition.Step, redo []bool, elsewhere func(*definition.Step) bool) (kept []Kept) {
	for _, step := range t.Def.Children {
		pin := t.State.Pin(step)
		if pin != nil && t.takesUpChildren(step, from, redo) {
			kept = append(kept, Kept{Step: step, Unperformed: true, Pin: &Pin{Step: pin.Step, Bundle: pin.Bundle, Version: pin.Version, Resumes: true, Overtaken: elsewhere(step)}})
		}
	}
	return kept
}

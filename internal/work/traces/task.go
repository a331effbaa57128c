package traces

import (
	"maps"
	"slices"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/run"
)

// task is a task whose span is not yet done. A step's stays until its pass is over, as a later event may overturn its outcome.
type task struct {
	*Span
	step *definition.Step
	// attempt and wait are those under way, if any.
	attempt, wait *Span
	attempts      int
	// pooled says that an agent of the pool has the attempt, which a refusal does not end.
	pooled bool
	// idle is when the last attempt ended.
	idle stamp.Time
	// items is nil unless the task is a list. It holds those that are open, and todo those to come.
	items map[int]*task
	todo  []engine.Span
}

func (r *reading) newTask(parent *Span, step *definition.Step, name string, pass, item int) *task {
	t := &task{step: step, idle: r.at, Span: r.open(parent, "task", name, engine.Task{Step: step, Pass: pass, Item: item}.ID())}
	t.text("step", step.Name).text("step.execution", string(step.Kind))
	if step.Loops != nil {
		t.number("pass", pass+1)
	}
	return t
}

// task returns a step's present turn.
func (r *reading) task(step *definition.Step, e *engine.Event) *task {
	if t := r.tasks[step.Index]; t != nil {
		return t
	}
	t := r.newTask(r.root, step, step.Name, e.Pass, 0)
	r.tasks[step.Index] = t
	// No event says that a step is ready for the caller, who has had it since its dependencies settled.
	if step.Kind == definition.Agent && (e.Refused != nil || e.Failed != nil || e.Produced != nil && !e.Produced.Kept) {
		t.Start = max(r.root.Start, r.since[step.Index])
		for _, i := range step.Needs {
			if need := r.tasks[i]; need != nil && need.Status != "" {
				t.Start = max(t.Start, need.End)
			}
		}
		t.idle = t.Start
	}
	return t
}

// about reads an event about a step or an item.
func (r *reading) about(step *definition.Step, e *engine.Event, place string) {
	if e.Carried != nil || e.Pinned != nil || e.Paged != nil || e.Traced != nil || e.Corrected != nil {
		return // These begin and end nothing.
	}
	whole := r.task(step, e)
	switch item := whole.items[e.Item]; {
	case e.Spread != nil:
		r.leaveItems(whole)
		whole.items, whole.todo = map[int]*task{}, slices.Clone(e.Spread.Todo)
	case e.Opened > 0:
		r.openItems(whole, e, place)
	case e.Item == 0:
		r.advance(whole, e, place)
	case item != nil:
		if r.advance(item, e, place); item.Status != "" {
			r.leave(item)
			delete(whole.items, e.Item)
		}
	}
}

func (r *reading) openItems(whole *task, e *engine.Event, place string) {
	for n := e.Opened; n > 0 && len(whole.todo) > 0; {
		next := &whole.todo[0]
		if next[0] >= next[1] {
			whole.todo = whole.todo[1:]
			continue
		}
		item := r.newTask(whole.Span, whole.step, whole.Name+" item", e.Pass, next[0])
		item.ID = item.ID.Derive(string(item.ID) + place) // A list that is withheld opens its items twice.
		item.number("item", next[0]-1)
		whole.items[next[0]] = item
		next[0]++
		n--
	}
}

func (r *reading) advance(t *task, e *engine.Event, place string) {
	switch {
	case e.Claimed != nil:
		r.try(t, place).ID = run.AttemptSpan(r.root.ID, e.TaskID(), r.at)
		t.attempt.Calls = true
	case e.Taken != nil:
		r.try(t, place)
		t.pooled = true
	case e.Launched != nil:
		r.try(t, place).text("child.id", e.Launched.RunID).ID = run.LaunchSpan(r.root.ID, e.Launched.RunID)
	case e.Waiting != nil:
		r.await(t, string(e.Waiting.Party()), place)
	case e.Blocked != nil:
		r.await(t, "blocked", place)
	case e.Queued != nil:
		r.resume(t, "completed")
	case e.Released != nil:
		r.tried(t, "released", "")
	case e.Lapsed != nil:
		r.tried(t, "lost", "lost")
	case e.Refused != nil && !t.pooled:
		r.answered(t, place)
		r.tried(t, "refused", e.Refused.Code)
	case e.Produced != nil && e.Produced.Kept:
		r.settle(t, "kept", "")
	case e.Produced != nil:
		r.answered(t, place)
		if r.tried(t, "completed", ""); !e.Produced.Gated {
			r.settle(t, "completed", "")
		}
	case e.Failed != nil && e.Failed.RetryAt != 0:
		r.tried(t, "failed", codeOf(e.Failed.Error))
		r.await(t, "back-off", place)
	case e.Failed != nil:
		r.settle(t, "failed", codeOf(e.Failed.Error))
	case e.Skipped != nil:
		r.settle(t, "skipped", "")
	}
}

// try begins an attempt.
func (r *reading) try(t *task, place string) *Span {
	r.tried(t, unfinished, "")
	r.resume(t, "completed")
	t.attempts++
	t.attempt = r.open(t.Span, "attempt", t.step.Name+" attempt", place).text("step", t.step.Name).number("attempt", t.attempts)
	return t.attempt
}

// answered begins, in hindsight, the attempt of a caller, who claims nothing.
func (r *reading) answered(t *task, place string) {
	if t.step.Kind == definition.Agent && t.attempt == nil && t.items == nil {
		r.try(t, place).Start = t.idle
	}
}

// tried ends the attempt that is under way, if any.
func (r *reading) tried(t *task, status, code string) {
	if t.attempt != nil {
		t.attempt.Error = code
		r.close(t.attempt, status)
		t.attempt, t.pooled, t.idle = nil, false, r.at
	}
}

func (r *reading) await(t *task, what, place string) {
	r.resume(t, "completed")
	t.wait = r.open(t.Span, "wait", t.step.Name+" "+what, place).text("step", t.step.Name)
}

func (r *reading) resume(t *task, status string) {
	r.close(t.wait, status)
	t.wait = nil
}

func (r *reading) settle(t *task, status, code string) {
	r.tried(t, status, code)
	r.resume(t, status)
	r.leaveItems(t)
	t.End, t.Status, t.Error = r.at, status, code
}

func (r *reading) leaveItems(t *task) {
	for _, n := range slices.Sorted(maps.Keys(t.items)) {
		r.leave(t.items[n])
	}
	clear(t.items)
}

// leave is done with a task, if there is one. Whatever is open in it ends with it.
func (r *reading) leave(t *task) {
	if t == nil {
		return
	}
	if t.Status == "" {
		r.settle(t, unfinished, "")
	}
	r.done = append(r.done, t.Span)
}

package run

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/ops"
)

// Children does what a run owes its children, and takes in their news.
type Children interface {
	Tend(ctx context.Context, parentID string) error
}

// ChildOrigin is the type of a child run's origin.
const ChildOrigin = "workflow"

// childrenOffered is how many children one reply reads, at any depth, for what they need.
const childrenOffered = 10

// needsCaller reports whether a run that waits for the party has something to tell whoever drives it.
func needsCaller(p engine.Party) bool {
	return p == engine.ForAgent || p == engine.ForPerson || p == engine.ForOperator
}

// Needy returns runs below r that themselves need an agent, a person, the pool or the operator, in that order.
// stale says that r has yet to hear that some child has moved on.
func (r *Run) Needy() (needy []*Run, stale bool) {
	if len(r.Def.Children) == 0 {
		return nil, false
	}
	if r.family == nil || r.family.state != r.State {
		r.family = &family{state: r.State, reads: childrenOffered * engine.MaxDepth}
		r.family.search(r)
	}
	return r.family.needy, r.family.stale
}

// family is what Needy has found for one state.
type family struct {
	state *engine.State
	needy []*Run
	stale bool
	reads int
}

func (f *family) search(r *Run) {
	if r.State.End != nil {
		return
	}
	tasks := r.State.OpenChildren(r.Def)
	for _, party := range []engine.Party{engine.ForAgent, engine.ForPerson, engine.ForPool, engine.ForOperator} {
		for _, task := range tasks {
			heard := r.State.For(task).Child
			if heard.Standing.Needs != party || heard.Recalled || len(f.needy) == childrenOffered || f.reads == 0 {
				continue
			}
			f.reads--
			call := *r.call // Opening a run names it in the call's log line.
			child, err := r.service.Open(r.ctx, &call, heard.RunID)
			if err != nil {
				ops.Logger(r.ctx).WarnContext(r.ctx, "a child run cannot be read", "run_id", heard.RunID, "error", err)
				f.stale = true
				continue
			}
			f.stale = f.stale || child.Standing().Needs != party
			if child.needsCallerItself() {
				f.needy = append(f.needy, child)
			}
			f.search(child)
		}
	}
}

func (r *Run) needsCallerItself() bool {
	if r.State.End != nil {
		return false
	}
	return len(r.State.Open) > 0 || r.State.Halted() || len(r.Obstacles()) > 0 || r.State.Outlook(r.Def).Pooled || r.awaitsAnswer()
}

func (r *Run) awaitsAnswer() bool {
	return slices.ContainsFunc(slices.Collect(r.State.Tasks(r.Def)), r.AwaitsCaller)
}

// WaitingFor is the engine's, unless that rests on children that have since moved on.
func (r *Run) WaitingFor() engine.Party {
	party := r.Turn.WaitingFor()
	if len(r.Def.Children) > 0 && needsCaller(party) && !r.needsCallerItself() {
		if needy, stale := r.Needy(); stale && len(needy) == 0 {
			return engine.ForWorker
		}
	}
	return party
}

// CallerCanAct reports whether the run has a step for the caller to answer, or a question for it to relay.
func (r *Run) CallerCanAct() bool {
	return r.awaitsAnswer() || slices.ContainsFunc(r.State.Open, r.CanDecide)
}

// NextActions lists what the caller can do to move the run and its children. A gate's
// claim token is included only if the gate opened at entry since or later.
func (r *Run) NextActions(since int64) []Action {
	actions := r.ownActions(since)
	if len(r.Def.Children) > 0 && r.State.End == nil {
		actions = r.withChildren(actions)
	}
	above := r.State.Start.Ancestors()
	if above == nil || slices.ContainsFunc(actions, func(a Action) bool { return !a.waits() }) {
		return actions
	}
	// Waiting is done at the top, where the other children are offered too.
	back := r.advanceAction("This is a child run. The work goes on in run " + above[0] + ".")
	back.Instruction.Params.RunID, back.Instruction.CallWith.RunID = above[0], above[0]
	if len(actions) > 0 {
		back.Orientation = actions[0].Orientation + " " + back.Orientation
	}
	return []Action{back}
}

func (a Action) waits() bool { return a.Instruction.Tool == "advance_run" }

// withChildren adds the children's actions to a run's own, and puts waiting last.
func (r *Run) withChildren(own []Action) []Action {
	var acts, waits []Action
	sort := func(a Action) {
		if a.waits() {
			waits = append(waits, a)
		} else {
			acts = append(acts, a)
		}
	}
	for _, a := range own {
		sort(a)
	}
	needy, _ := r.Needy()
	size := 0
	for _, child := range needy {
		where := fmt.Sprintf(" This is for the child run %s of workflow %s.", child.State.ID, child.Def.ID)
		for _, a := range child.ownActions(child.Seq) {
			if q := child.State.Question(a.Instruction.Params.GateID); q != nil {
				a.Prompt = child.Text(q.Message)
			}
			a.Orientation += where
			if size += actionBytes + len(a.Prompt) + len(a.Profile) + len(a.InputSchema) + len(a.Item); size > promptBudget && len(acts) > 0 {
				break
			}
			listed := a.Instruction.Params.RunID == "" && slices.ContainsFunc(acts, func(b Action) bool { return b.Instruction.Tool == a.Instruction.Tool })
			if child.Err() == nil && !listed && (!a.waits() || child.OpenQuestion() != nil) {
				sort(a)
			}
		}
	}
	if len(waits) == 0 && (len(acts) > 0 && r.WaitingFor() != engine.ForPool || len(r.State.OpenChildren(r.Def)) == 0 || r.WaitingFor() == engine.ForOperator) {
		return acts
	}
	orientation := "Child runs are under way."
	if len(waits) > 0 {
		orientation = waits[len(waits)-1].Orientation
	}
	return append(acts, r.advanceAction(orientation))
}

// ChildObstacles says what holds back the children that neither an agent nor a decision can move.
func (r *Run) ChildObstacles() (reasons []string) {
	needy, _ := r.Needy()
	for _, child := range needy {
		if p := child.State.Pause; p != nil {
			reasons = append(reasons, fmt.Sprintf("The child run %s is paused (%s); it goes on after resume_run.", child.State.ID, cmp.Or(p.Message, p.Reason)))
		}
		for _, o := range child.Obstacles() {
			reasons = append(reasons, fmt.Sprintf("Step %q of the child run %s is held back: %s", o.Step, child.State.ID, o.Reason))
		}
	}
	return reasons
}

// Altered returns why a task may not be sent its input, or nil.
func (r *Run) Altered(ctx context.Context, task engine.Task) (*fault.Error, error) {
	job, err := r.Job(ctx, task)
	if err != nil {
		return nil, err
	}
	return job.altered(), nil
}

// ChildOf is the task that a child run performs, as callers see it.
type ChildOf struct {
	RunID string `json:"runId"`
	Step  string `json:"step"`
	// Pass counts from 1 and is left out for the first. Item is an index.
	Pass int  `json:"pass,omitzero"`
	Item *int `json:"item,omitzero"`
}

func showChildOf(c *engine.ChildOf) *ChildOf {
	if c == nil {
		return nil
	}
	shown := &ChildOf{RunID: c.ParentID(), Step: c.Step}
	if c.Pass > 0 {
		shown.Pass = c.Pass + 1
	}
	if c.Item > 0 {
		shown.Item = new(c.Item - 1)
	}
	return shown
}

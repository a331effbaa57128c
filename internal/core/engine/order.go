package engine

import (
	"container/heap"
	"slices"
	"strings"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/fault"
)

// verdict is what a trigger rule makes of a step's dependencies so far.
type verdict struct{ met, dead, settled bool }

func (s *State) judge(step *definition.Step) verdict {
	if s.Of(step).WakeAt != 0 || slices.ContainsFunc(step.Awaits, func(i int) bool { return !s.at(i).Status.Settled() }) {
		return verdict{}
	}
	if s.failedLoop(step) != nil {
		return verdict{dead: true}
	}
	var completed, failed, skipped int
	afterFailure := false
	for _, i := range step.Needs {
		switch st := s.at(i); st.Status {
		case Completed:
			completed++
		case Failed:
			failed++
		case Skipped:
			skipped++
			afterFailure = afterFailure || st.Skip.AfterFailure
		default:
		}
	}
	n := len(step.Needs)
	v := verdict{settled: completed+failed+skipped == n}
	switch {
	case n == 0:
		v.met = true
	case step.Rule == definition.AllFailed:
		v.met, v.dead = failed == n, completed+skipped > 0
	case step.Rule == definition.AllDone:
		v.met = v.settled
	case step.Rule == definition.OneFailed:
		v.met, v.dead = failed > 0, completed+skipped == n
	case step.Rule == definition.OneSuccess:
		v.met, v.dead = completed > 0, failed+skipped == n
	case step.Rule == definition.NoneFailed:
		v.met, v.dead = completed+skipped == n && !afterFailure, failed > 0 || afterFailure
	default:
		v.met, v.dead = completed == n, failed+skipped > 0
	}
	return v
}

// moving reports whether new steps may start.
func (s *State) moving() bool {
	return s.End == nil && s.Pause == nil && !s.Unplaced() && s.Blocker() == nil
}

// Eligible reports whether a step may start now.
func (t *Turn) Eligible(step *definition.Step) bool {
	if t.State.Of(step).Status != Pending || step.Kind == definition.Finalizer || !t.State.moving() {
		return false
	}
	v := t.State.judge(step)
	// A when reads only params and dependencies, so had it been false once
	// they were all settled, the step would have been skipped.
	return v.met && (v.settled || t.whenFalse(step) == nil)
}

// EligibleSteps returns the steps that may start now, in file order.
func (t *Turn) EligibleSteps() (steps []*definition.Step) {
	for _, step := range t.Def.Steps {
		if t.Eligible(step) {
			steps = append(steps, step)
		}
	}
	return steps
}

func (t *Turn) whenFalse(step *definition.Step) *Skip {
	var leaves []Leaf
	var texts []string
	scope := t.Scope(t.State.Task(step))
	for _, c := range step.When {
		r := c.When(scope)
		leaves = append(leaves, Leaf{Leaf: r.Condition, Present: r.Present, Value: brief(r.Value), Passed: r.Passed})
		texts = append(texts, r.Condition)
	}
	if scope.Problem(nil) == nil && !slices.ContainsFunc(leaves, func(l Leaf) bool { return !l.Passed }) {
		return nil
	}
	return &Skip{Kind: SkipWhenFalse, Expression: strings.Join(texts, " AND "), Leaves: leaves}
}

// skipIfDead skips a pending step that can no longer run, or fails one whose when has a typo, and reports whether it did.
func (t *Turn) skipIfDead(step *definition.Step) bool {
	if t.State.Of(step).Status != Pending {
		return false
	}
	var skip *Skip
	if v := t.State.judge(step); v.dead {
		skip = t.unsatisfiable(step)
	} else if v.settled {
		if skip = t.whenFalse(step); skip != nil {
			if typo := t.whenTypo(step); typo != nil {
				t.emit(Event{Step: step.Name, Failed: &Failure{Error: typo}})
				return true
			}
		}
	}
	if skip != nil {
		t.emit(Event{Step: step.Name, Skipped: skip})
	}
	return skip != nil
}

// unsatisfiable says which dependencies make a step's trigger rule impossible.
func (t *Turn) unsatisfiable(step *definition.Step) *Skip {
	skip := &Skip{Kind: SkipUnsatisfiable, Rule: string(step.Rule)}
	if loop := t.State.failedLoop(step); loop != nil {
		skip.BlockingDeps, skip.AfterFailure = []BlockingDep{{loop.Name, t.State.Of(loop).Status}}, true
	}
	wanted := Completed
	if step.Rule == definition.AllFailed || step.Rule == definition.OneFailed {
		wanted = Failed
	}
	for _, i := range step.Needs {
		dep, st := t.Def.Steps[i], t.State.at(i)
		failure := st.Status == Failed && !dep.AllowFailure || st.Status == Skipped && st.Skip.AfterFailure
		if st.Status.Settled() && st.Status != wanted && (st.Status != Skipped || step.Rule != definition.NoneFailed || failure) {
			skip.BlockingDeps = append(skip.BlockingDeps, BlockingDep{Dep: dep.Name, State: st.Status})
			skip.AfterFailure = skip.AfterFailure || failure
		}
	}
	return skip
}

// settled passes a settlement on: dependents that can no longer run are
// skipped, and the rest are looked at by advance.
func (t *Turn) settled(step *definition.Step) {
	for todo := []*definition.Step{step}; len(todo) > 0; todo = todo[1:] {
		after := todo[0].Feeds
		if todo[0].Releases != nil {
			after = slices.Concat(after, todo[0].Releases)
		}
		for _, i := range after {
			if next := t.Def.Steps[i]; t.skipIfDead(next) {
				todo = append(todo, next)
			} else {
				heap.Push(&t.ready, i)
			}
		}
	}
}

// advance does all that needs nobody's help, in file order: it decides guards
// and bare steps, opens a gate, queues calls, and ends the run.
func (t *Turn) advance() {
	t.endIfLate()
	t.endIfOverBudget()
	t.stopAfterRefusals()
	t.askAgain()
	t.restartDeadlines()
	t.tendFans()
	// A precondition or a gate's message may read a step that is no dependency,
	// so the steps that they hold back get another look whenever something moved.
	for again := true; again && t.State.moving(); {
		t.ready = t.ready[:0]
		for i, step := range t.Def.Steps {
			if st := t.State.at(i); st.Status == Gated || st.Status == Pending && t.takes(step) {
				t.ready = append(t.ready, i) // Ascending order is a heap.
			}
		}
		before, held := len(t.Events), false
		for len(t.ready) > 0 && t.State.moving() && t.err == nil {
			held = t.take(t.Def.Steps[heap.Pop(&t.ready).(int)]) || held
		}
		again = held && len(t.Events) > before
	}
	t.endIfDone()
	t.queueFinalizer()
}

// takes reports whether the engine has anything to do with a pending step once it is eligible.
func (t *Turn) takes(step *definition.Step) bool {
	return step.Kind != definition.Agent || step.ForEach != nil || t.State.mustAsk(step) ||
		t.State.unposted(step) || t.stepTypo(step) != nil
}

// stepTypo returns why a step must fail in place of starting, or nil. Items are checked one by one.
func (t *Turn) stepTypo(step *definition.Step) *fault.Error {
	if !t.Eligible(step) {
		return nil
	}
	switch reason, err := t.unmet(step); {
	case err != nil && t.State.judge(step).settled:
		return err
	case reason != "", step.ForEach != nil:
		return nil // While a precondition holds the step back, the value may yet come.
	}
	return t.typo(t.State.Task(step))
}

// take moves one step if it can, and reports whether an Obstacle holds it.
func (t *Turn) take(step *definition.Step) (held bool) {
	if t.defersGate(step) {
		return false
	}
	if t.State.Of(step).Status == Gated {
		if err := t.gateProblem(step); err != nil && !t.State.asksAbout(step) {
			t.failStep(t.State.Task(step), err)
			return false
		}
		return t.openGate(step) != nil
	}
	if !t.takes(step) || !t.Eligible(step) {
		return false
	}
	switch task, typo := t.State.Task(step), t.stepTypo(step); {
	case typo != nil:
		t.failStep(task, typo)
	case step.Kind == definition.Guard:
		t.decideGuard(step)
	case t.Unmet(step) != "", step.Kind != definition.Agent && t.obstacle(step) != nil:
		return true
	case step.ForEach != nil:
		t.spread(step)
	case t.State.mustAsk(step) && step.Kind == definition.Agent:
		t.askFirst(step, nil)
	case t.State.mustAsk(step):
		t.askFirst(step, t.CallParams(task))
	default:
		t.begin(task)
	}
	return false
}

// begin starts a task, whether it is a whole step or an item, in the way of its kind.
func (t *Turn) begin(task Task) {
	switch {
	case task.Kind == definition.Agent:
		t.post(task)
	case task.Wait != nil:
		t.openWait(task)
	case task.Calls():
		t.about(task, Event{Queued: &Queued{Pins: t.pins(task)}})
	case task.Item != 0:
		t.produce(task, &Produced{Output: t.Keep(t.CallParams(task))})
	default:
		t.produce(task, t.bareOutput(task.Step))
	}
}

func (t *Turn) bareOutput(step *definition.Step) *Produced {
	switch {
	case len(step.Needs) == 0:
		return &Produced{From: ParamsSource}
	case len(step.Needs) == 1 && t.State.at(step.Needs[0]).Status == Completed:
		return &Produced{From: t.Def.Steps[step.Needs[0]].Name}
	default:
		return &Produced{Output: Value{JSON: emptyObject}}
	}
}

// produce records a step's output, which completes it or sends it to its gate.
func (t *Turn) produce(task Task, p *Produced) {
	p.Gated = task.Gate != nil && task.Item == 0 && t.State.For(task).Cleared == nil
	p.Warning = strings.TrimSpace(p.Warning + " " + t.Gaps(task))
	t.about(task, Event{Produced: p})
	switch {
	case task.Item != 0:
	case !p.Gated:
		t.arm = ArmComplete
		t.completed(task.Step)
	case t.State.End != nil:
		t.about(task, Event{Skipped: &Skip{Kind: SkipRunEnded}})
	default:
		heap.Push(&t.ready, task.Index)
	}
}

type indexHeap []int

func (h *indexHeap) Len() int           { return len(*h) }
func (h *indexHeap) Less(i, j int) bool { return (*h)[i] < (*h)[j] }
func (h *indexHeap) Swap(i, j int)      { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *indexHeap) Push(x any)         { *h = append(*h, x.(int)) }
func (h *indexHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

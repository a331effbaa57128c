package simulation

import "slices"

// workflow is one of a flow's. The first is started by callers, and each of the others by steps of those before it.
type workflow struct {
	id    string
	steps []*step
	// limit is the places for each key, or 0. timeout is in seconds, or 0.
	limit, timeout int
	onFull         string
}

// control is what a step of a flow has besides.
type control struct {
	in *workflow
	// loop is set on a step that repeats. loops are all that hold the step, the innermost first.
	loop  *loop
	loops []*loop
	list  *forEach
	wait  *wait
	// child is what a workflow step runs, in so many attempts at most.
	child    *workflow
	attempts int
	// handsOut is the wait whose callback address the step is sent.
	handsOut *step
	// oddPasses is the condition that skips every second pass.
	oddPasses bool
	// revision counts the changes to the step's text, none of which changes its meaning.
	revision int
}

type loop struct {
	closer *step
	body   []*step
	max    int
	// goesOn says that the run goes on when the passes are used up.
	goesOn bool
}

// forEach is a list whose item at each index is itemAt it.
type forEach struct{ size, concurrency, tolerated int }

func itemAt(index int) int64 { return int64(index+1) * 10 }

type waitKind string

const (
	timer    waitKind = "timer"
	byRun    waitKind = "event to the run"
	byKey    waitKind = "event by key"
	callback waitKind = "callback"
)

// wait takes events that have its step's name. seconds is its length or its timeout, and 0 for none.
type wait struct {
	kind    waitKind
	seconds int
}

// task is one turn at a step. Outside a loop its pass is 0, and outside a list its item is whole.
type task struct {
	step       *step
	pass, item int
}

const whole = -1

func (p *plan) isFlow() bool { return p.workflows != nil }

func (p *plan) workflow(id string) *workflow {
	return p.workflows[slices.IndexFunc(p.workflows, func(f *workflow) bool { return f.id == id })]
}

// stepsOf returns the steps of a run's workflow.
func (p *plan) stepsOf(h *history) []*step {
	if p.isFlow() {
		return h.workflow.steps
	}
	return p.steps
}

// firstPass is the pass in which a step starts.
func (s *step) firstPass() int { return min(len(s.loops), 1) }

// reviewed reports whether a person is shown the step's output, and may yet refuse it.
func (s *step) reviewed() bool { return s.gate != nil && !s.gate.first }

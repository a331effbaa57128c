package engine

import (
	"iter"
	"slices"
	"strconv"

	"github.com/stepwell/stepwell/internal/core/definition"
)

// Task is one turn at a step. Claims, attempts, traces and idempotency keys belong to a task.
type Task struct {
	*definition.Step
	// Pass counts the step's earlier turns. Item is the place in a list, from 1, or 0 for the step as a whole.
	Pass, Item int
}

// ID names the task within its run. A step's first turn has just its name, which holds no line break.
func (k Task) ID() string {
	if k.Pass == 0 && k.Item == 0 {
		return k.Name
	}
	return k.Name + "\n" + strconv.Itoa(k.Pass) + "/" + strconv.Itoa(k.Item)
}

// TaskID returns the ID of the task that the event is about.
func (e *Event) TaskID() string { return Task{&definition.Step{Name: e.Step}, e.Pass, e.Item}.ID() }

// Task returns a step's present turn.
func (s *State) Task(step *definition.Step) Task { return Task{Step: step, Pass: s.Of(step).Pass} }

// For returns the state of a task, which must not be changed. Of a turn that is over, nothing is held.
func (s *State) For(task Task) *Step {
	st := s.Of(task.Step)
	switch i, open := st.Fan.find(task.Item); {
	case st.Pass == task.Pass && task.Item == 0:
		return st
	case st.Pass == task.Pass && open:
		return st.Fan.Open[i]
	default:
		return untouched
	}
}

// Tasks yields the steps' present turns in file order, each followed by its open items, and then the errands.
func (s *State) Tasks(def *definition.Definition) iter.Seq[Task] {
	return func(yield func(Task) bool) {
		for _, step := range def.Steps {
			st := s.Of(step)
			if !yield(Task{step, st.Pass, 0}) {
				return
			}
			// The caller may change the state, and with it this list.
			for _, item := range slices.Clone(st.items()) {
				if !yield(Task{step, st.Pass, item.Item}) {
					return
				}
			}
		}
		for n := range s.Errands {
			if !yield(Task{Step: s.errandStep(def, n)}) {
				return
			}
		}
	}
}

func (s *Step) items() []*Step {
	if s.Fan == nil {
		return nil
	}
	return s.Fan.Open
}

// about emits an event about a task.
func (t *Turn) about(task Task, e Event) {
	e.Step, e.Item = task.Name, task.Item
	t.emit(e)
}

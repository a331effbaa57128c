package engine

import (
	"bytes"
	"container/heap"
	"slices"
	"time"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
)

const (
	maxRunPasses = 100_000
	// turnPasses keeps an entry small when no step of a loop leaves the engine.
	turnPasses = 100
	// maxLoopQuestions leaves the rest of a run some of the numbers that a question's id can hold.
	maxLoopQuestions = numberMask - 6000
)

// Repeated starts the next pass of its step's loop.
type Repeated struct {
	// Comment and By are those of the decision that sent the run back, if one did.
	Comment string `json:"comment,omitzero"`
	By      string `json:"by,omitzero"`
	// WakeAt is when the pass starts; zero is at once.
	WakeAt stamp.Time `json:"wake_at,omitzero"`
}

// completed passes a step's completion on, unless the step sends the run back.
func (t *Turn) completed(step *definition.Step) {
	if !t.goBack(step) {
		t.settled(step)
	}
}

// goBack starts a completed step's next pass if its repeat says so. It reports
// whether the completion is thereby void, as it also is when the step had to fail.
func (t *Turn) goBack(step *definition.Step) bool {
	repeat, task := step.Repeat, t.State.Task(step)
	if repeat == nil || t.refused(step) && (t.State.End != nil || step.StopsOn(t.choice(step))) {
		return false
	}
	if t.State.Of(step).Kept && t.keptAfter(step) {
		return false // A kept step would release those after it, whatever the next pass came to.
	}
	again, problem := t.repeats(task)
	rounds := t.State.Of(step).Rounds + 1
	switch {
	case problem != nil:
		t.failStep(task, problem)
		return true
	case !again, rounds >= repeat.Max && repeat.ContinueOnMax && !t.refused(step):
		return false
	case rounds >= repeat.Max:
		t.failStep(task, denied("REPEAT_EXHAUSTED", "Step %q would go back again, but repeat.max allows %d passes.", step.Name, repeat.Max))
		return true
	case t.State.Passes+1 >= maxRunPasses, len(t.State.Closed) >= maxLoopQuestions:
		t.failStep(task, denied("REPEAT_EXHAUSTED", "Step %q would go back again, but a run has at most %d passes, and %d questions in loops.", step.Name, maxRunPasses, maxLoopQuestions))
		return true
	}
	next := &Repeated{}
	if q := t.State.Answered(step); q != nil {
		next.Comment, next.By = q.Decision.Comment, q.Decision.By
	}
	if t.State.End != nil {
		// The pass never starts here, but a retry must find it owed.
		t.about(task, Event{Repeated: next})
		return true
	}
	if t.passes++; repeat.DelaySeconds > 0 || t.passes >= turnPasses {
		next.WakeAt = t.At.Add(time.Duration(repeat.DelaySeconds) * time.Second)
	}
	t.about(task, Event{Repeated: next})
	if next.WakeAt == 0 {
		t.reconsider(t.Def.Step(repeat.From))
	}
	return true
}

func (t *Turn) repeats(task Task) (bool, *fault.Error) {
	if len(task.Repeat.When) == 0 {
		return task.Gate.SendsBack(t.choice(task.Step)), nil
	}
	scope := t.Scope(task)
	again, err := t.Def.Repeats(task.Step, scope)
	return again, scope.Problem(err)
}

// failedLoop returns a loop that ended in a failure, and whose last pass a step that wants none would take for its result; or nil.
func (s *State) failedLoop(step *definition.Step) *definition.Step {
	for _, loop := range step.Leaves {
		st := s.Of(loop)
		failure := st.Status == Failed && !loop.AllowFailure || st.Status == Skipped && st.Skip.AfterFailure
		if failure && (step.Rule == definition.AllSuccess || step.Rule == definition.NoneFailed) && !slices.Contains(step.Needs, loop.Index) {
			return loop
		}
	}
	return nil
}

// reconsider looks at a step that has become pending again.
func (t *Turn) reconsider(step *definition.Step) {
	if t.skipIfDead(step) {
		t.settled(step)
	} else {
		heap.Push(&t.ready, step.Index)
	}
}

func (t *Turn) wakeLoops() {
	for _, step := range t.Def.Steps {
		if st := t.State.Of(step); st.Status == Pending && st.WakeAt != 0 && st.WakeAt <= t.At && t.passes < turnPasses {
			t.emit(Event{Step: step.Name, Woke: &struct{}{}})
			t.reconsider(step)
		}
	}
}

// applyRepeat makes every step of a loop's body pending again, with only its last turn behind it.
func (s *State) applyRepeat(def *definition.Definition, entry *Entry, loop *definition.Step, r *Repeated) {
	next := make([]*Step, len(loop.Repeat.Body))
	for n, i := range loop.Repeat.Body {
		st := s.at(i)
		next[n] = &Step{Pass: st.Pass + 1, Seq: entry.Seq, At: entry.At, Since: entry.At}
		if s.Inline -= len(st.Output.JSON); st.Status == Completed {
			owner := s.owner(def, st)
			next[n].Previous = &Step{Status: Completed, Pass: st.Pass, Seq: st.Seq, At: st.At, Output: owner.Output, Source: owner.Source, Fan: owner.Fan, Choice: st.Choice}
		}
		if i == loop.Index {
			next[n].Rounds, next[n].SentBack = st.Rounds+1, r
		}
		if def.Steps[i].Name == loop.Repeat.From {
			next[n].WakeAt = r.WakeAt
		}
	}
	for n, i := range loop.Repeat.Body {
		s.Steps[i] = next[n]
	}
	s.Passes++
}

// Rework is what whoever answers a step is told from its second pass on.
type Rework struct {
	Pass int `json:"pass"`
	// Answer is the step's own in the pass before.
	Answer jsonx.Raw `json:"previous_answer,omitzero"`
	Return
	// Earlier are the returns of outer loops, which still stand.
	Earlier []Return `json:"earlier,omitempty"`
}

// Return is what sent a run back: a person's choice, or else the repeating step's output.
type Return struct {
	Step    string    `json:"sent_back_by"`
	Choice  string    `json:"choice,omitzero"`
	Comment string    `json:"comment,omitzero"`
	By      string    `json:"by,omitzero"`
	Output  jsonx.Raw `json:"output,omitzero"`
}

// Rework returns why a task is done again, or nil in the first pass.
func (t *Turn) Rework(task Task) *Rework {
	var returns []Return
	for _, loop := range task.Loops {
		st := t.State.Of(loop)
		if st.SentBack == nil || st.Previous == nil {
			continue
		}
		r := Return{Step: loop.Name, Comment: st.SentBack.Comment, By: st.SentBack.By}
		if loop.Gate != nil {
			r.Choice = st.Previous.Choice
		}
		if loop != task.Step && (loop.Gate == nil || loop.Performs()) {
			r.Output = t.recall(st.Previous)
		}
		returns = append(returns, r)
	}
	if returns == nil {
		return nil
	}
	rework := &Rework{Pass: task.Pass + 1, Return: returns[0], Earlier: slices.Clip(returns[1:])}
	if previous := t.State.Of(task.Step).Previous; previous != nil && task.Item == 0 {
		rework.Answer = t.recall(previous)
	} else if previous != nil && t.sameItem(task, previous.Fan) {
		if results := t.results(previous.Fan, task.Item, 1); len(results) > 0 {
			rework.Answer = t.Read(results[0].Output)
		}
	}
	return rework
}

// recall returns an earlier pass's output, short enough for a prompt if it is a list of results.
func (t *Turn) recall(previous *Step) jsonx.Raw {
	if fan := previous.Fan; fan != nil && fan.size("") > glimpseBytes {
		return t.glimpse(fan)
	}
	return t.outputOf(previous, "")
}

// sameItem reports whether an earlier pass had the task's item in the same place. Each pass has a list of its own.
func (t *Turn) sameItem(task Task, earlier *Fan) bool {
	if earlier == nil || task.Item > earlier.Total {
		return false
	}
	return bytes.Equal(t.itemOf(task.Step, earlier.List, task.Item), t.itemOf(task.Step, t.State.Of(task.Step).Fan.List, task.Item))
}

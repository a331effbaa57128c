package engine

import (
	"slices"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// Prompt renders a task's prompt. What cannot be resolved is empty, and Gaps names it.
func (t *Turn) Prompt(task Task) string {
	text, _ := t.Def.Render(task.Prompt, t.Scope(task), t.At)
	return text
}

// Instructions renders a task's instructions.
func (t *Turn) Instructions(task Task) string {
	text, _ := t.Def.Render(task.InstructionsTemplate(), t.Scope(task), t.At)
	return text
}

// Gaps returns the warning about values that a task's input and prompt lack, or "".
func (t *Turn) Gaps(task Task) string {
	if task.ForEach != nil && task.Item == 0 {
		return ""
	}
	return t.Def.Gaps(task.Step, t.Scope(task), t.At)
}

// typo returns why a task whose turn has come must fail instead, or nil.
func (t *Turn) typo(task Task) *fault.Error {
	s := t.Scope(task)
	if t.mayOverflow() {
		// These read every value that the task does.
		_, _ = task.InputMap.Resolve(s)
		t.Def.Gaps(task.Step, s, t.At)
	}
	if typo := s.Problem(t.Def.Typo(task.Step, s)); typo != nil {
		return typo
	}
	return t.RequestError(task)
}

// mayOverflow reports whether reading a value may be a Scope's Problem.
func (t *Turn) mayOverflow() bool {
	large := func(st *Step) bool { return st != nil && st.Fan != nil && !st.Fan.fits("") }
	return slices.ContainsFunc(t.Def.Fans, func(step *definition.Step) bool { return large(t.State.Of(step)) || large(t.State.Of(step).Previous) })
}

// gateProblem returns why a gate's message can never be shown, or nil.
func (t *Turn) gateProblem(step *definition.Step) *fault.Error {
	if step.Gate == nil || !t.mayOverflow() {
		return nil
	}
	s := t.Scope(t.State.Task(step))
	s.own = func() jsonx.Raw { return nil }
	_, _ = t.Def.Render(step.Gate.Message, s, t.At) // Any other error only holds the gate back.
	return s.Problem(nil)
}

// whenTypo returns why a step whose when does not hold must fail, and not be skipped; or nil.
func (t *Turn) whenTypo(step *definition.Step) *fault.Error {
	s := t.Scope(t.State.Task(step))
	return s.Problem(t.Def.WhenTypo(step, s))
}

// gateMessage renders what a person is asked. A message with a hole in it is
// an error: nobody should approve what they cannot see.
func (t *Turn) gateMessage(step *definition.Step, output func() jsonx.Raw) (string, error) {
	scope := t.Scope(t.State.Task(step))
	if scope.own = output; step.Gate.Message != nil {
		return t.Def.Render(step.Gate.Message, scope, t.At)
	}
	if step.ForEach != nil {
		return step.Description, nil // The prompt is about one item.
	}
	text, _ := t.Def.Render(step.Prompt, scope, t.At)
	return text, nil
}

// input returns an auto step's input: the caller's, else the run's params for a first step.
func (t *Turn) input(task Task) jsonx.Raw {
	if given := t.State.For(task).Input; !given.IsZero() {
		return t.Read(given)
	}
	input := emptyObject
	if len(task.Needs) == 0 {
		input = t.Params()
	}
	input, _ = task.InputSchema.Fill(input) // One that its defaults would make too large stays as it is.
	return input
}

// CallParams returns what a task's service or handler is given.
func (t *Turn) CallParams(task Task) jsonx.Raw {
	if cleared := t.State.For(task).Cleared; cleared != nil {
		return t.revealed(t.Read(cleared.Input), func() jsonx.Raw { return t.callParams(task, nil) })
	}
	if task.Item != 0 {
		return itemParams(t.Scope(task))
	}
	return t.callParams(task, t.input(task))
}

func (t *Turn) callParams(task Task, input jsonx.Raw) jsonx.Raw {
	if task.Request != nil {
		request, _ := t.Scope(task).request()
		return request
	}
	if task.InputMap != nil {
		return t.Scope(task).input()
	}
	return input
}

// itemParams is an item's input map. Without one it is the item itself, which has to be an object, or is put in one.
func itemParams(s *Scope) jsonx.Raw {
	if s.task.Request != nil {
		request, _ := s.request()
		return request
	}
	if s.task.InputMap != nil {
		return s.input()
	}
	return s.itemObject()
}

func (s *Scope) itemObject() jsonx.Raw {
	item := s.item(definition.RootItem)
	if item.Kind() != '{' {
		item = jsonx.Set(nil, "item", item)
	}
	return item
}

// input resolves the task's map. It has been checked before the task began, on the same values.
func (s *Scope) input() jsonx.Raw {
	s.pins = s.t.State.For(s.task).Pins
	input, err := s.task.InputMap.Resolve(s)
	if err != nil {
		return jsonx.Raw("null") // A gate may show an item that will fail.
	}
	return input
}

package engine

import (
	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// Params returns the run's params.
func (t *Turn) Params() jsonx.Raw { return t.Read(t.State.Start.Params) }

// Output returns a settled step's output, {} after a failure, and otherwise
// nil. An output that waits at a gate is hidden, so that nothing can take a
// "choice" inside it for a person's.
func (t *Turn) Output(name string) jsonx.Raw {
	step := t.Def.Step(name)
	if step == nil {
		return nil
	}
	switch t.State.Of(step).Status {
	case Completed:
		return t.Preview(step)
	case Failed:
		return emptyObject
	default:
		return nil
	}
}

// Preview returns what a step has produced, settled or not.
func (t *Turn) Preview(step *definition.Step) jsonx.Raw {
	st := t.State.Of(step)
	out := t.Read(t.produced(st))
	// Until its own gate is answered, a bare step holds the choice of the step that it passes on.
	if st.Choice == "" || step.Gate != nil && st.Status != Completed {
		return out
	}
	if out.Kind() != '{' {
		out = jsonx.Set(nil, "data", out)
	}
	return jsonx.Set(out, "choice", jsonx.Must(st.Choice))
}

func (t *Turn) produced(st *Step) Value {
	switch st.Source {
	case "":
		return st.Output
	case ParamsSource:
		return t.State.Start.Params
	default:
		return t.State.Of(t.Def.Step(st.Source)).Output
	}
}

// OutputSize returns about how long Preview's result is, without reading it.
func (t *Turn) OutputSize(step *definition.Step) int {
	st := t.State.Of(step)
	v := t.produced(st)
	return v.Size + len(v.JSON) + len(st.Choice)
}

// Settlement returns how a completed or failed step ended, or nil.
func (t *Turn) Settlement(name string) jsonx.Raw {
	step := t.Def.Step(name)
	if step == nil {
		return nil
	}
	st := t.State.Of(step)
	if st.Status != Completed && st.Status != Failed {
		return nil
	}
	return jsonx.Must(struct {
		Failed     bool `json:"failed"`
		Defaulted  bool `json:"settled_by_default"`
		Rejections int  `json:"validation_rejections"`
	}{st.Status == Failed, st.Defaulted, st.Refusals})
}

// Prompt renders a step's prompt. What cannot be resolved is empty, and Gaps names it.
func (t *Turn) Prompt(task Task) string {
	text, _ := t.Def.Render(task.Prompt, t, t.At)
	return text
}

// Instructions renders a step's instructions.
func (t *Turn) Instructions(task Task) string {
	text, _ := t.Def.Render(task.InstructionsTemplate(), t, t.At)
	return text
}

// Gaps returns the warning about values that a step's input and prompt lack, or "".
func (t *Turn) Gaps(task Task) string { return t.Def.Gaps(task.Step, t, t.At) }

// typo returns why a step whose turn has come must fail instead, or nil.
func (t *Turn) typo(step *definition.Step) *fault.Error {
	if !t.Eligible(step) {
		return nil
	}
	// While a precondition holds the step back, the value may yet come.
	if typo := t.Def.Typo(step, t); typo != nil && t.Unmet(step) == "" {
		return typo
	}
	return nil
}

// ownOutput is the scope of a gate's message, which also sees the output under review.
type ownOutput struct {
	*Turn
	step   string
	output func() jsonx.Raw
}

func (s ownOutput) Output(name string) jsonx.Raw {
	if name == s.step {
		return s.output()
	}
	return s.Turn.Output(name)
}

// gateMessage renders what a person is asked. A message with a hole in it is
// an error: nobody should approve what they cannot see.
func (t *Turn) gateMessage(step *definition.Step, output func() jsonx.Raw) (string, error) {
	scope := ownOutput{t, step.Name, output}
	if step.Gate.Message != nil {
		return t.Def.Render(step.Gate.Message, scope, t.At)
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

// CallParams returns what a step's service or handler is given.
func (t *Turn) CallParams(task Task) jsonx.Raw {
	if cleared := t.State.For(task).Cleared; cleared != nil {
		return t.Read(cleared.Input)
	}
	return t.callParams(task, t.input(task))
}

func (t *Turn) callParams(task Task, input jsonx.Raw) jsonx.Raw {
	if task.InputMap != nil {
		return task.InputMap.Resolve(t)
	}
	return input
}

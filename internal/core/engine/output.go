package engine

import (
	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// Params returns the run's params.
func (t *Turn) Params() jsonx.Raw { return t.Read(t.State.Start.Params) }

// Output returns a settled step's output, and otherwise nil. After a failure that is {},
// unless the step has items. An output that waits at a gate is hidden, so that
// nothing can take a "choice" inside it for a person's.
func (t *Turn) Output(name string) jsonx.Raw { return t.settledOutput(name, "") }

func (t *Turn) settledOutput(name, field string) jsonx.Raw {
	step := t.Def.Step(name)
	if step == nil {
		return nil
	}
	switch st := t.State.Of(step); {
	case st.Status == Completed:
		return withChoice(t.outputOf(st, field), st.Choice)
	case st.Status == Failed && st.Fan != nil:
		return t.gathered(st.Fan, field)
	case st.Status == Failed:
		return emptyObject
	default:
		return nil
	}
}

// Preview returns what a step has produced, settled or not.
func (t *Turn) Preview(step *definition.Step) jsonx.Raw {
	st := t.State.Of(step)
	switch {
	case st.Status == Spread:
		return nil
	case step.Gate != nil && st.Status != Completed:
		// Until its own gate is answered, a bare step holds the choice of the step that it passes on.
		return t.outputOf(st, "")
	default:
		return withChoice(t.outputOf(st, ""), st.Choice)
	}
}

func withChoice(output jsonx.Raw, choice string) jsonx.Raw {
	if choice == "" {
		return output
	}
	if output.Kind() != '{' {
		output = jsonx.Set(nil, "data", output)
	}
	return jsonx.Set(output, "choice", jsonx.Must(choice))
}

// owner returns the state that holds st's output, which a bare step only passes on.
func (s *State) owner(def *definition.Definition, st *Step) *Step {
	if st.Source == "" || st.Source == ParamsSource {
		return st
	}
	return s.Of(def.Step(st.Source))
}

// outputOf returns an output without its choice. Unless field is empty, other members may be missing.
func (t *Turn) outputOf(st *Step, field string) jsonx.Raw {
	switch st = t.State.owner(t.Def, st); {
	case st.Source == ParamsSource:
		return t.Params()
	case st.Fan != nil:
		return t.gathered(st.Fan, field)
	default:
		return t.Read(st.Output)
	}
}

// OutputSize returns about how long Preview's result is, without reading it.
func (t *Turn) OutputSize(step *definition.Step) int {
	st := t.State.Of(step)
	switch owner := t.State.owner(t.Def, st); {
	case owner.Source == ParamsSource:
		return t.State.Start.Params.Len() + len(st.Choice)
	case owner.Fan != nil:
		return owner.Fan.size("") + outcomeBytes + len(st.Choice)
	default:
		return owner.Output.Len() + len(st.Choice)
	}
}

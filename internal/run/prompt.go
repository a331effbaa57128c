package run

import (
	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/prompt"
)

// PromptParts is StepAction for a model or a runner's agent. The caller chooses the Outputs.
func (r *Run) PromptParts(task engine.Task) *prompt.Parts {
	a := r.firstAction(task)
	p := &prompt.Parts{
		Description: a.HumanReadable, Profile: a.Profile, Instructions: a.Instructions, Prompt: a.Prompt,
		Schema: a.InputSchema, Feedback: r.Feedback(task),
		Item: r.Scope(task).Value(definition.RootItem, "", ""), Rework: prompt.Rework(r.Rework(task)),
	}
	if a.OutputSchema != nil {
		p.Schema = jsonx.Set(nil, "allOf", jsonx.Must([]jsonx.Raw{a.InputSchema, a.OutputSchema}))
	}
	return p
}

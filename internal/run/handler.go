package run

import (
	"cmp"
	"slices"

	"github.com/stepwell/stepwell/internal/connect/handler"
	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// inputBudget keeps a handler's input inside Lambda's 6 MB, with room for its config and secrets.
const inputBudget = 5 << 20

// HandlerInput returns what the job's handler is given, or its adapter if a module supplies that.
func (j Job) HandlerInput() handler.Input {
	in := handler.Input{
		Handler: j.Handler, RunID: j.Run.State.ID, Step: j.Name, IdempotencyKey: j.Run.StepKey(j.Task),
		Params: j.Run.CallParams(j.Task), RunParams: j.Run.Params(), Config: j.Config, Traceparent: j.Run.Traceparent(j.Task),
	}
	if in.Config == nil {
		in.Config = jsonx.Object()
	}
	if j.Service != "" {
		in.Handler = ""
		in.Adapter = &handler.AdapterCall{Name: j.Bundle.Def.Services[j.Service].Adapter, Method: j.Method, Operation: j.Operation}
		return in
	}
	if j.Item != 0 {
		in.Resources = jsonx.Object()
		return in
	}
	in.Resources, in.Omitted = j.resources(inputBudget - len(in.Params) - len(in.RunParams))
	return in
}

// resources returns the settled steps' outputs. The step's own dependencies have the first call on the room, then the latest.
// One that redaction has changed is left out.
func (j Job) resources(room int) (outputs jsonx.Raw, omitted []string) {
	state := j.Run.State
	settled := slices.DeleteFunc(slices.Clone(j.Bundle.Def.Steps), func(step *definition.Step) bool {
		status := state.Of(step).Status
		return status != engine.Completed && status != engine.Failed
	})
	rank := func(step *definition.Step) int {
		if slices.Contains(j.Needs, step.Index) {
			return state.Of(step).Order + state.Settled
		}
		return state.Of(step).Order
	}
	slices.SortFunc(settled, func(a, b *definition.Step) int { return cmp.Compare(rank(b), rank(a)) })
	kept := make(map[string]jsonx.Raw, len(settled))
	for _, step := range settled {
		if size := j.Run.OutputSize(step); size > room || !j.Run.Whole(step) || j.Run.lostData(step) {
			omitted = append(omitted, step.Name)
		} else {
			kept[step.Name], room = j.Run.Output(step.Name), room-size
		}
	}
	return jsonx.Must(kept), omitted
}

// SecretNames lists the secrets that the job's code may have: those that the workflow declares, less those that the run leaves out.
func (j Job) SecretNames() []string {
	names := slices.Clone(j.Bundle.Policy.Secrets)
	if allowed, narrowed := NarrowedSecrets(j.Run.Params()); narrowed {
		return slices.DeleteFunc(names, func(name string) bool { return !slices.Contains(allowed, name) })
	}
	return names
}

package engine

import (
	"slices"
	"strings"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

const maxApprovers = 1000

// approvers evaluates a gate's approvers, if the run's values decide them. Too few never means anyone.
func (t *Turn) approvers(step *definition.Step, before bool) ([]string, *fault.Error) {
	from := step.Gate.ApproversFrom
	if from == nil {
		return nil, nil
	}
	refuse := func(format string, args ...any) ([]string, *fault.Error) {
		return nil, invalid("GATE_APPROVERS", "The gate of step %q cannot open: "+format, append([]any{step.Name}, args...)...)
	}
	scope := t.Scope(t.State.Task(step))
	if !before {
		scope.own = func() jsonx.Raw { return t.Preview(step) }
	}
	list, err := from.Value(scope)
	if err = scope.Problem(err); err != nil {
		return refuse("%s", err.Message)
	}
	if list.Kind() == '"' {
		list = jsonx.Must([]jsonx.Raw{list})
	}
	var names []string
	if list.Kind() != '[' || jsonx.Unmarshal(list, &names) != nil || slices.ContainsFunc(names, func(name string) bool { return strings.TrimSpace(name) == "" }) {
		return refuse("its approvers must be a name or a list of names, but %s is %s.", from, brief(list))
	}
	if names = slices.Compact(slices.Sorted(slices.Values(names))); len(names) < step.Gate.Quorum || len(names) > maxApprovers {
		return refuse("it needs %d to %d approvers, but %s gives %d.", step.Gate.Quorum, maxApprovers, from, len(names))
	}
	return names, nil
}

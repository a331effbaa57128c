package workflows

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/ops"
)

// checkSafeguards reserves for a person every change to what a workflow already asks of people. Anyone may add to it.
func checkSafeguards(caller ops.Caller, was, now *Bundle) error {
	if hold := was.Policy.Approval.Hold(); hold != nil && !reflect.DeepEqual(hold, now.Policy.Approval.Hold()) {
		return caller.Reserve("Changing or lifting an approval policy")
	}
	for _, step := range was.Def.Steps {
		if step.Gate != nil && !slices.ContainsFunc(now.Def.Steps, func(s *definition.Step) bool { return s.Name == step.Name && sameDeciders(step.Gate, s.Gate) }) {
			return caller.Reserve(fmt.Sprintf("Removing the gate %q, or changing who or what decides it,", step.Name))
		}
	}
	return nil
}

func sameDeciders(was, now *definition.Gate) bool {
	return now != nil && slices.Equal(was.Approvers, now.Approvers) && was.Quorum == now.Quorum &&
		was.OnExpiry == now.OnExpiry && was.DefaultChoice == now.DefaultChoice && was.TimeoutSeconds == now.TimeoutSeconds &&
		slices.Equal(was.ProceedOn, now.ProceedOn) && was.Ask == now.Ask && reflect.DeepEqual(was.ApproversFrom, now.ApproversFrom)
}

// safeguards returns the fields that outlive a replacement which is silent about them.
func (p Policy) safeguards() Fields {
	return Fields{Approval: &p.Approval, Program: Program{AdminOnly: &p.AdminOnly}}
}

func lostGuards(was, now Policy) (warnings []string) {
	if was.Approval.Hold() != nil && now.Approval.Hold() == nil {
		warnings = append(warnings, "The workflow that this replaces held its runs for approval, and this one does not. Set approvalPolicy to keep that.")
	}
	if was.AdminOnly && !now.AdminOnly {
		warnings = append(warnings, "The workflow that this replaces was for admins only, and this one is not. Set workflow.adminOnly to keep that.")
	}
	return warnings
}

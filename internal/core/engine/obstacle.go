package engine

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// Obstacle is why a step whose turn has come does not move.
type Obstacle struct {
	Step string
	// By is one of the constants below.
	By     string
	Reason string
	// Code is the step protocol's error code, if the obstacle has one.
	Code string
}

// The values of Obstacle.By.
const (
	ByPrecondition = "precondition"
	ByInputSchema  = "input_schema"
	ByCapability   = "capability"
	ByGateMessage  = "gate_message"
)

// Obstacles lists the auto steps and gates that are held back, in file order.
func (t *Turn) Obstacles() (list []Obstacle) {
	for _, step := range t.Def.Steps {
		var o *Obstacle
		st := t.State.Of(step)
		if i := slices.IndexFunc(st.items(), func(item *Step) bool { return item.Block != nil }); i >= 0 {
			st = st.items()[i] // What one item lacks, they all do.
		}
		switch {
		case st.Block != nil && (st.Block.Expected || step.Kind == definition.Agent):
		case st.Block != nil:
			o = &Obstacle{Step: step.Name, By: ByCapability, Reason: st.Block.Message, Code: st.Block.Code}
		case st.Status == Gated && t.State.moving() && !t.State.asksAbout(step):
			if _, err := t.gateMessage(step, func() jsonx.Raw { return t.Preview(step) }); err != nil {
				o = &Obstacle{Step: step.Name, By: ByGateMessage, Reason: err.Error(), Code: fault.As(err).Code}
			}
		case (step.Kind == definition.Auto || step.Kind == definition.Child || step.Wait != nil) && t.Eligible(step):
			o = t.obstacle(step)
		}
		if o != nil {
			list = append(list, *o)
		}
	}
	return list
}

// obstacle checks an eligible auto step.
func (t *Turn) obstacle(step *definition.Step) *Obstacle {
	if reason := t.Unmet(step); reason != "" {
		return &Obstacle{Step: step.Name, By: ByPrecondition, Reason: reason}
	}
	if step.InputSchema == nil || step.ForEach != nil || t.State.Of(step).Cleared != nil {
		return nil
	}
	if violations := step.InputSchema.Validate(t.input(t.State.Task(step))); len(violations) > 0 {
		reason := "its input does not fit its input_schema (" + Explain(violations) + "); call execute_step on it with params that do"
		return &Obstacle{Step: step.Name, By: ByInputSchema, Reason: reason}
	}
	return nil
}

// Unmet describes a step's first false precondition; it is empty when all hold.
func (t *Turn) Unmet(step *definition.Step) string {
	reason, _ := t.unmet(step)
	return reason
}

// unmet also returns an error if that precondition cannot be decided.
func (t *Turn) unmet(step *definition.Step) (string, *fault.Error) {
	for _, c := range step.Preconditions {
		s := t.Scope(t.State.Task(step))
		r := c.Precondition(s)
		if err := s.Problem(step.FailedAt("precondition", r.Err)); err != nil {
			return err.Message, err
		}
		if !r.Passed {
			return fmt.Sprintf("precondition %s is false: found %s", r.Condition, cmp.Or(string(brief(r.Value)), "nothing")), nil
		}
	}
	return "", nil
}

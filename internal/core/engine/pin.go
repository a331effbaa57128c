package engine

import (
	"slices"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/stamp"
)

// Pins are what a task saw, when it was queued, of the values that may yet change.
// Its attempts see the same, and so are sent the same input.
type Pins struct {
	Now    stamp.Time    `json:"now"`
	Values []PinnedValue `json:"values,omitempty"`
}

// PinnedValue has no Value if its source had none.
type PinnedValue struct {
	definition.Source
	Value Value `json:"value,omitzero"`
}

// pins returns nil if all that a task's input reads is settled for good, as it mostly is.
func (t *Turn) pins(task Task) *Pins {
	s, pins := t.Scope(task), new(Pins)
	for _, source := range task.Sources() {
		if step := t.Def.Step(source.Name); step != nil && t.mayChange(step, source.Root, task.Step) {
			pins.Values = append(pins.Values, PinnedValue{source, t.Keep(s.Value(source.Root, source.Name, source.Field))})
		}
	}
	// The time of readiness moves with each dependency that settles.
	if pins.Values == nil && (!task.InputMap.Computes() || t.State.judge(task.Step).settled) {
		return nil
	}
	pins.Now = s.Now()
	return pins
}

func (t *Turn) mayChange(step *definition.Step, root definition.Root, reader *definition.Step) bool {
	open := func(step *definition.Step) bool { return !t.State.Of(step).Status.Settled() }
	// A loop that holds the reader waits for it before going back.
	return root != definition.RootPrevious && open(step) ||
		slices.ContainsFunc(step.Loops, func(loop *definition.Step) bool { return open(loop) && !loop.Repeat.Holds(reader) })
}

func (p *Pins) find(source definition.Source) (_ Value, pinned bool) {
	if p != nil {
		if i := slices.IndexFunc(p.Values, func(pin PinnedValue) bool { return pin.Source == source }); i >= 0 {
			return p.Values[i].Value, true
		}
	}
	return Value{}, false
}

func (p *Pins) values() (values []Value) {
	if p != nil {
		for _, pin := range p.Values {
			values = append(values, pin.Value)
		}
	}
	return values
}

package definition

import (
	"fmt"
	"slices"
	"strings"
)

// MaxPasses is the most that one loop may have.
const MaxPasses = 10_000

// Repeat sends a run back once its step has completed.
type Repeat struct {
	// From is the step at which the next pass starts.
	From string `json:"from"`
	// When is empty on a gate that goes back whenever its choice asks for rework.
	When          []*Condition `json:"when,omitempty"`
	Max           int          `json:"max"`
	DelaySeconds  int          `json:"delay_seconds,omitzero"`
	ContinueOnMax bool         `json:"continue_on_max,omitzero"`

	// Body holds the places, ascending, of From, the repeating step and every step between them.
	Body []int `json:"-"`
}

// Holds reports whether a step is in the loop's body.
func (r *Repeat) Holds(step *Step) bool {
	_, found := slices.BinarySearch(r.Body, step.Index)
	return found
}

// StopsOn reports whether a choice at a repeating step's gate ends the loop, whatever its when says.
// Only a when that reads the choice can send a refusal back, and none can do so with a plain "reject".
func (s *Step) StopsOn(choice string) bool {
	read := slices.ContainsFunc(s.Repeat.When, func(c *Condition) bool { return c.readsChoiceOf(s) })
	return ClassOf(choice) == Refuses && (!read || strings.EqualFold(choice, "reject"))
}

// loopError is a loop that cannot be run.
type loopError struct {
	step    *Step
	problem string
}

func (e *loopError) Error() string {
	return fmt.Sprintf("the repeat of step %q %s", e.step.Name, e.problem)
}

// linkLoops finds each loop's body, and makes the steps that leave a loop await its end.
func (d *Definition) linkLoops() error {
	var loops []*Step
	for _, s := range d.Steps {
		if s.Repeat == nil {
			continue
		}
		from, before := d.Step(s.Repeat.From), d.Upstream(s.Index)
		if from == nil || !before[from.Index] {
			return &loopError{s, fmt.Sprintf("goes back to %q, which is neither this step nor one that it depends on", s.Repeat.From)}
		}
		for i, after := range d.Downstream(from.Index) {
			if after && before[i] {
				s.Repeat.Body = append(s.Repeat.Body, i)
			}
		}
		loops = append(loops, s)
	}
	if loops == nil {
		return nil
	}
	slices.SortStableFunc(loops, func(a, b *Step) int { return len(a.Repeat.Body) - len(b.Repeat.Body) })
	for _, loop := range loops {
		for _, i := range loop.Repeat.Body {
			s := d.Steps[i]
			if n := len(s.Loops); n > 0 && (!loop.Repeat.Holds(s.Loops[n-1]) || !loop.Repeat.Holds(d.Step(s.Loops[n-1].Repeat.From))) {
				return &loopError{loop, fmt.Sprintf("shares %q with that of %q, but neither loop lies inside the other", s.Name, s.Loops[n-1].Name)}
			}
			if s.Loops = append(s.Loops, loop); s != loop {
				await(loop, s)
			}
		}
	}
	for _, s := range d.Steps {
		for _, i := range s.Needs {
			for _, loop := range d.Steps[i].Loops {
				if !loop.Repeat.Holds(s) && !slices.Contains(s.Awaits, loop.Index) {
					await(s, loop)
					s.Leaves = append(s.Leaves, loop)
				}
			}
		}
	}
	for _, loop := range loops {
		if d.Downstream(slices.Concat(loop.Feeds, loop.Releases)...)[loop.Index] {
			return &loopError{loop, "cannot end, because it depends on a step that waits for its end"}
		}
	}
	return nil
}

func await(step, other *Step) {
	step.Awaits, other.Releases = append(step.Awaits, other.Index), append(other.Releases, step.Index)
}

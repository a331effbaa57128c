package engine

import (
	"slices"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// KeptItems is a step's list, and how those of its items ended that a retry does not do again.
type KeptItems struct {
	List  jsonx.Raw
	Total int
	// Outcomes are in order, with every output in place.
	Outcomes []Outcome
}

func (t *Turn) keptItems(fan *Fan, failures bool) *KeptItems {
	kept := &KeptItems{List: t.Read(fan.List), Total: fan.Total, Outcomes: t.Outcomes(fan, 1, fan.Total)}
	kept.Outcomes = slices.DeleteFunc(kept.Outcomes, func(o Outcome) bool { return o.Error != nil && !failures })
	for i, o := range kept.Outcomes {
		kept.Outcomes[i].Output, kept.Outcomes[i].NotesAt = Value{JSON: t.Read(o.Output)}, 0
	}
	return kept
}

func (t *Turn) inheritItems(step *definition.Step, kept *KeptItems) {
	spread := &Spreading{List: t.Keep(kept.List), Total: kept.Total}
	var pages []Page
	var apart []Value
	outcomes, size, next := slices.Clone(kept.Outcomes), 0, 1
	for i, first := 0, 0; i < len(outcomes); i++ {
		o := &outcomes[i]
		if o.Item > next {
			spread.Todo = append(spread.Todo, Span{next, o.Item})
		}
		if next, o.Output = o.Item+1, t.Keep(o.Output.JSON); o.Output.SHA256 != "" {
			apart = append(apart, o.Output)
		}
		if o.Error != nil {
			spread.Failed++
		} else {
			spread.Done, spread.Bytes = spread.Done+1, spread.Bytes+o.Output.Len()
		}
		if size += len(o.Output.JSON) + outcomeBytes; size >= pageBytes || i == len(outcomes)-1 {
			pages, first, size = append(pages, t.paged(outcomes[first:i+1])...), i+1, 0
		}
	}
	spread.Todo = append(spread.Todo, Span{next, kept.Total + 1})
	t.emit(Event{Step: step.Name, Spread: spread})
	if pages != nil {
		t.emit(Event{Step: step.Name, Paged: pages, Apart: apart})
	}
}

// KeptPass is where a step stood in its loop.
type KeptPass struct {
	Carried
	// Output is that of the pass before, or nil.
	Output jsonx.Raw
}

// Carried puts a retry's step in the pass that it had reached, so that its idempotency key is the same.
// Its loop's count against max starts afresh.
type Carried struct {
	Pass     int       `json:"pass"`
	Previous Value     `json:"previous,omitzero"`
	Choice   string    `json:"choice,omitzero"`
	SentBack *Repeated `json:"sent_back,omitzero"`
}

// freshLoops marks the outermost loops that a retry enters with other inputs, and so starts from their first pass.
func (t *Turn) freshLoops(redo []bool) map[*definition.Step]bool {
	fresh := map[*definition.Step]bool{}
	for _, step := range t.Def.Steps {
		if n := len(step.Loops); n > 0 {
			loop := step.Loops[n-1]
			fresh[loop] = fresh[loop] || slices.ContainsFunc(step.Needs, func(i int) bool { return redo[i] && !loop.Repeat.Holds(t.Def.Steps[i]) })
		}
	}
	return fresh
}

// keptPasses covers the other loops.
func (t *Turn) keptPasses(redo []bool) (kept []Kept) {
	fresh := t.freshLoops(redo)
	for _, step := range t.Def.Steps {
		st := t.State.Of(step)
		if st.Pass == 0 || fresh[step.Loops[len(step.Loops)-1]] {
			continue
		}
		pass := &KeptPass{Carried: Carried{Pass: st.Pass, SentBack: st.SentBack}}
		if st.Previous != nil {
			pass.Output, pass.Choice = t.outputOf(st.Previous, ""), st.Previous.Choice
		}
		kept = append(kept, Kept{Step: step, Pass: pass})
	}
	return kept
}

func (t *Turn) carry(step *definition.Step, pass *KeptPass) {
	carried := pass.Carried
	carried.Previous = t.Keep(pass.Output)
	t.emit(Event{Step: step.Name, Carried: &carried})
}

func (c *Carried) applyTo(step *Step) {
	if step.Pass, step.SentBack = c.Pass, c.SentBack; !c.Previous.IsZero() {
		step.Previous = &Step{Status: Completed, Pass: c.Pass - 1, Output: c.Previous, Choice: c.Choice}
	}
}

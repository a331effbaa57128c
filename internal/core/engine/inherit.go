package engine

import (
	"slices"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// Kept is what a retry takes over of one step.
type Kept struct {
	Step      *definition.Step
	Output    jsonx.Raw
	Choice    string
	Verdict   *Verdict
	Defaulted bool
	// AskAgain keeps the output of a gate's step, but not its approval.
	AskAgain bool
	// Unperformed keeps only a go-ahead: Choice, and in Output the input that it was given for.
	Unperformed bool
	// Items are those of a step with a for_each. With Unperformed, the rest of them are still to do.
	Items *KeptItems
	// Pass keeps only the step's place in its loop, and is the step's first Kept if it has several.
	Pass *KeptPass
	// Pin keeps only the version of the step's children, and lets those that failed be taken up.
	Pin *Pin
}

// Whole reports whether the step need not be done or decided again.
func (k Kept) Whole() bool { return !k.AskAgain && !k.Unperformed && k.Pass == nil }

// Performed reports whether this run has done a step's work to its end.
func (t *Turn) Performed(step *definition.Step) bool {
	if fan := t.State.Of(step).Fan; fan != nil {
		return fan.Done > 0 || t.State.Of(step).Status == Completed
	}
	if !step.Performs() || t.State.mustAsk(step) {
		return t.State.Of(step).Status == Completed && !t.refused(step)
	}
	// An output that never got past its own gate was produced all the same.
	return t.State.Of(step).count(AttemptSuccess) > 0
}

// EverPerformed is Performed, for any of the step's passes.
func (t *Turn) EverPerformed(step *definition.Step) bool {
	return t.State.Of(step).Pass > 0 || t.Performed(step)
}

// Inheritance returns what a retry of this ended run keeps: each completed step
// that does not come after from, or after any step that did not complete and
// could have. from may be nil.
//
// An approval covers one performance. So each gate before a step that is done
// again is asked again, if this run performed that step or if elsewhere says that another did.
func (t *Turn) Inheritance(from *definition.Step, elsewhere func(*definition.Step) bool) []Kept {
	return t.inheritance(from, elsewhere, make([]bool, len(t.Def.Steps)), nil)
}

// unfinished lists the places of the steps from which a retry starts.
func (t *Turn) unfinished(from *definition.Step, changed []bool) (roots []int) {
	for i, step := range t.Def.Steps {
		st := t.State.Of(step)
		passedOver := st.Skip != nil && slices.Contains([]string{SkipWhenFalse, SkipUnsatisfiable, SkipNoGoAhead}, st.Skip.Kind)
		// Kept, a refusal that stopped the run would stop its retry too.
		stopped := t.refused(step) && (t.State.End.Phase == PhaseAborted || t.State.End.RefusedAt != "")
		if step == from || changed[i] || stopped || t.mendsItems(step, from) || st.Status != Completed && !passedOver {
			roots = append(roots, i)
		}
	}
	return roots
}

// inheritance also does again the steps that are marked as changed, and asks again at the outdated gates.
func (t *Turn) inheritance(from *definition.Step, elsewhere func(*definition.Step) bool, changed []bool, outdated []int) (kept []Kept) {
	redo, spent := t.redone(t.unfinished(from, changed), outdated, from, elsewhere)
	for i, step := range t.Def.Steps {
		switch st := t.State.Of(step); {
		case step.Kind == definition.Finalizer:
		case !redo[i] && st.Status == Completed:
			k := Kept{Step: step, Choice: st.Choice, Defaulted: st.Defaulted}
			if fan := t.State.owner(t.Def, st).Fan; fan != nil {
				k.Items = t.keptItems(fan, true)
			} else {
				k.Output = t.outputOf(st, "")
			}
			if step.Gate != nil {
				k.Choice, k.Verdict, k.AskAgain = t.choice(step), t.keptVerdict(step), spent[i]
			}
			kept = append(kept, k)
		case slices.ContainsFunc(step.Needs, func(n int) bool { return redo[n] }):
		default:
			k := Kept{Step: step, Unperformed: true}
			if st.Cleared != nil && !spent[i] {
				k.Output, k.Choice, k.Verdict = t.Read(st.Cleared.Input), st.Cleared.Choice, t.keptVerdict(step)
			}
			if t.resumes(step, from, redo) && (st.Cleared == nil || !spent[i]) {
				k.Items = t.keptItems(st.Fan, false)
			}
			if k.Choice != "" || k.Items != nil {
				kept = append(kept, k)
			}
		}
	}
	slices.SortStableFunc(kept, func(a, b Kept) int { return t.State.Of(a.Step).Order - t.State.Of(b.Step).Order })
	return slices.Concat(t.keptPasses(redo), t.keptPins(from, redo, elsewhere), kept)
}

// mendsItems reports whether a retry is for the failures that a step tolerated, which is all that a success can leave to do.
func (t *Turn) mendsItems(step, from *definition.Step) bool {
	fan := t.State.Of(step).Fan
	return from == nil && t.State.End.Succeeded() && step.ForEach != nil && fan != nil && fan.Failed > 0
}

// LeavesWork reports whether a retry of this ended run has anything to do without being told where to start.
func (t *Turn) LeavesWork() bool {
	return !t.State.End.Succeeded() || slices.ContainsFunc(t.Def.Fans, func(step *definition.Step) bool { return t.mendsItems(step, nil) })
}

// resumes reports whether a retry takes a step up in the middle of its list.
func (t *Turn) resumes(step, from *definition.Step, redo []bool) bool {
	st := t.State.Of(step)
	return st.Fan != nil && st.Fan.Done < st.Fan.Total && (st.Status != Completed || t.mendsItems(step, from)) && step != from &&
		!slices.ContainsFunc(slices.Concat(step.Needs, step.Awaits), func(n int) bool { return redo[n] })
}

// repeated lists the places of the steps of which a retry would perform something for the second time: the step, a pass, or a child's work.
func (t *Turn) repeated(from *definition.Step, redo []bool, elsewhere func(*definition.Step) bool) (places []int) {
	fresh := t.freshLoops(redo)
	for i, step := range t.Def.Steps {
		st, pin := t.State.Of(step), t.State.Pin(step)
		if !redo[i] && st.Status == Completed {
			continue
		}
		passes := st.Pass > 0 && fresh[step.Loops[len(step.Loops)-1]]
		children := pin != nil && (pin.Repeats || !t.takesUpChildren(step, from, redo))
		if t.Performed(step) && !t.resumes(step, from, redo) || passes || children || elsewhere(step) {
			places = append(places, i)
		}
	}
	return places
}

// RetryRepeats reports whether a retry of this ended run would make a call again that it has completed.
func (t *Turn) RetryRepeats() bool {
	redo := t.Def.Downstream(t.unfinished(nil, make([]bool, len(t.Def.Steps)))...)
	return slices.ContainsFunc(t.repeated(nil, redo, func(*definition.Step) bool { return false }), func(i int) bool {
		return t.Def.Steps[i].Calls() && t.Def.Steps[i].Kind != definition.Finalizer
	})
}

// redone marks the steps that a retry from roots does again, and those whose approvals do not cover that.
func (t *Turn) redone(roots, outdated []int, from *definition.Step, elsewhere func(*definition.Step) bool) (redo, spent []bool) {
	redo = t.Def.Downstream(roots...)
	spent = t.Def.Upstream(t.repeated(from, redo, elsewhere)...)
	for _, i := range outdated {
		spent[i] = true
	}
	for _, gate := range t.Def.Gates {
		// A step that was refused before it was performed has no output to ask about.
		if spent[gate.Index] && !redo[gate.Index] && t.State.mustAsk(gate) && t.refused(gate) {
			return t.redone(append(roots, gate.Index), outdated, from, elsewhere)
		}
	}
	return redo, spent
}

// Undone returns a write that a retry would keep although a later rollback may have undone it, and that rollback; or nils.
func (t *Turn) Undone(kept []Kept) (write, rollback *definition.Step) {
	for _, step := range t.Def.Steps {
		if step.Rule != definition.OneFailed && step.Rule != definition.AllFailed || !step.Calls() || !t.Performed(step) {
			continue
		}
		if slices.ContainsFunc(kept, func(k Kept) bool { return k.Step == step && k.Pass == nil }) {
			continue
		}
		before := t.Def.Upstream(step.Needs...)
		for _, k := range kept {
			if before[k.Step.Index] && k.Step.Writes() && k.Pass == nil && (!k.Unperformed || k.Items != nil || k.Pin != nil) {
				return k.Step, step
			}
		}
	}
	return nil, nil
}

func (t *Turn) inherit(k Kept) {
	if k.Pass != nil {
		t.carry(k.Step, k.Pass)
		return
	}
	if k.Pin != nil {
		t.PinChildren(*k.Pin)
	}
	if k.Unperformed && k.Choice != "" {
		t.emit(Event{Step: k.Step.Name, Cleared: &Clearance{Choice: k.Choice, Input: t.Keep(k.Output), Verdict: t.inheritVerdict(k.Verdict)}})
	}
	if k.Items != nil {
		t.inheritItems(k.Step, k.Items)
	}
	if k.Unperformed {
		return
	}
	p := &Produced{Output: t.Keep(k.Output), Defaulted: k.Defaulted, Kept: true, Gated: k.AskAgain}
	if !k.AskAgain {
		p.Choice, p.Verdict = k.Choice, t.inheritVerdict(k.Verdict)
	}
	t.emit(Event{Step: k.Step.Name, Produced: p})
}

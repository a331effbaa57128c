package engine

import (
	"maps"
	"slices"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/fault"
)

// Revision is another version of an ended run's workflow, under which a retry goes on.
type Revision struct {
	Def     *definition.Definition
	Version int
	// From names a step of Def that is to be done again, with those after it. It may be empty.
	From string
	// Rebound reports whether a step's call would now go elsewhere, for a reason outside its definition. It may be nil.
	Rebound func(*definition.Step) bool
}

// Revised is what a retry under a Revision takes over.
type Revised struct {
	Kept []Kept
	// Rekeyed is for Started.
	Rekeyed map[string]int
	// Repeats names the writes that were done, and would be done again although From does not ask for it.
	Repeats []string
}

// Revise is Inheritance for another version. Nothing is kept of a step that has
// changed or comes after one that has, and no approval that covered such a step.
func (t *Turn) Revise(rev Revision, elsewhere func(*definition.Step) bool) Revised {
	changed, reshaped := t.Def.Changed(rev.Def), t.Def.Reshaped(rev.Def)
	kept := t.inheritance(t.Def.Step(rev.From), elsewhere, changed, t.outdatedGates(rev, changed))
	// A step that has changed stays in its pass, so that the passes before it are not done again.
	kept = slices.DeleteFunc(kept, func(k Kept) bool { return reshaped[k.Step.Index] || changed[k.Step.Index] && k.Pass == nil })
	out := Revised{Kept: kept, Rekeyed: map[string]int{}, Repeats: t.repeatedWrites(rev, kept)}
	maps.Copy(out.Rekeyed, t.State.Start.Rekeyed)
	for i, step := range t.Def.Steps {
		if changed[i] && step.Calls() && step.Kind != definition.Finalizer && (t.Performed(step) || t.turnedDown(step)) {
			out.Rekeyed[step.Name] = rev.Version
		}
	}
	return out
}

// outdatedGates lists the places of the gates that showed, or release, something that has changed.
func (t *Turn) outdatedGates(rev Revision, changed []bool) (gates []int) {
	added := rev.Def.Changed(t.Def)
	for _, gate := range t.Def.Gates {
		outdated := changed[gate.Index]
		for i, released := range t.Def.Downstream(gate.Index) {
			step := t.Def.Steps[i]
			outdated = outdated || changed[i] && (released || gate.Shows(step)) ||
				released && rev.Rebound != nil && t.State.Of(step).Status != Completed && rev.Rebound(step)
		}
		if !outdated {
			for i, released := range rev.Def.Downstream(rev.Def.Step(gate.Name).Index) {
				outdated = outdated || released && added[i]
			}
		}
		if outdated {
			gates = append(gates, gate.Index)
		}
	}
	return gates
}

// turnedDown reports whether a step's service is known to have refused all that it was sent. A changed
// call then gets a new idempotency key, or the service might answer as before. After any other
// failure the call may have taken effect, and only the old key keeps it from doing so twice.
func (t *Turn) turnedDown(step *definition.Step) bool {
	refused := func(err *fault.Error) bool { return err != nil && err.Code == "SERVICE_HTTP_4XX" }
	st := t.State.Of(step)
	if st.Fan != nil {
		return step.Retry == nil && st.Fan.Failed > 0 && !slices.ContainsFunc(t.failures(st.Fan), func(o Outcome) bool { return !refused(o.Error) })
	}
	return len(st.Attempts) == 1 && refused(st.Error)
}

// repeatedWrites returns Revised.Repeats.
func (t *Turn) repeatedWrites(rev Revision, kept []Kept) (names []string) {
	asked := make([]bool, len(rev.Def.Steps))
	if from := rev.Def.Step(rev.From); from != nil {
		asked = rev.Def.Downstream(from.Index)
	}
	work, passes := map[*definition.Step]bool{}, map[*definition.Step]bool{}
	for _, k := range kept {
		passes[k.Step] = passes[k.Step] || k.Pass != nil
		work[k.Step] = work[k.Step] || k.Pass == nil && (!k.Unperformed || k.Items != nil || k.Pin != nil)
	}
	for _, step := range t.Def.Steps {
		st := t.State.Of(step)
		// Nothing says what a handler does, and a child that failed may have done much.
		writes := step.Writes() || st.Withheld || step.Handler != "" && !step.Idempotent
		done := t.Performed(step) || t.State.Pin(step) != nil
		if !writes || step.Kind == definition.Finalizer || (!done || work[step]) && (st.Pass == 0 || passes[step]) {
			continue
		}
		for _, heir := range t.heirs(rev.Def, step) {
			// A rollback runs again only after a new failure.
			rollback := heir.Rule == definition.OneFailed || heir.Rule == definition.AllFailed
			if !asked[heir.Index] && !rollback && !slices.Contains(names, heir.Name) {
				names = append(names, heir.Name)
			}
		}
	}
	return names
}

// heirs returns the steps of next that stand for one of this run's: its namesake, or else new steps that may be it under another name.
func (t *Turn) heirs(next *definition.Definition, step *definition.Step) []*definition.Step {
	if twin := next.Step(step.Name); twin != nil {
		return []*definition.Step{twin}
	}
	return slices.DeleteFunc(slices.Clone(next.Steps), func(s *definition.Step) bool {
		return t.Def.Step(s.Name) != nil || s.Kind == definition.Finalizer || s.Writes() != step.Writes() || s.Handler != step.Handler ||
			s.Workflow != step.Workflow || next.Services[s.Service].Adapter != t.Def.Services[step.Service].Adapter
	})
}

// CodeWriteRepeats is the code of the refusal for Revised.Repeats.
const CodeWriteRepeats = "write_would_repeat"

// Refusal returns why the retry must not start, or nil.
func (r Revised) Refusal() *fault.Error {
	if r.Repeats == nil {
		return nil
	}
	return denied(CodeWriteRepeats, "Step %q has already written, and under the current version it would be performed again: it, or a step before it, has changed or did not complete. "+
		"Undo that change, or pass fromStep (--from on the command line) with this step or one before it to repeat it on purpose.", r.Repeats[0]).With(struct {
		Steps []string `json:"steps"`
	}{r.Repeats})
}

package steptools

import (
	"slices"
	"strings"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/run"
)

// tellFamily adds what a run's children need to an envelope, and leads from a child back to the top.
func (t *telling) tellFamily(e *Envelope, r *run.Run) {
	if above := r.State.Start.Ancestors(); above != nil && r.State.End != nil {
		e.AgentAction, e.ContextHint = "", e.ContextHint+" It is a child run: follow next_actions back to run "+above[0]+"."
	}
	needy, _ := r.Needy()
	if len(needy) == 0 || e.Gate != nil {
		return
	}
	held := strings.Join(r.ChildObstacles(), " ")
	i := slices.IndexFunc(needy, func(child *run.Run) bool { return child.OpenQuestion() != nil })
	if i < 0 || r.WaitingFor() != engine.ForPerson {
		e.ContextHint = strings.TrimSpace(e.ContextHint + " " + held)
		return
	}
	child, q := needy[i], needy[i].OpenQuestion()
	e.Gate, e.ContextHint = viewGate(child, q, child.Seq), strings.TrimSpace(hint(child, nil)+" The gate is in the child run "+child.State.ID+". "+held)
	if e.Status == statusOK {
		if e.Status = statusConfirm; !child.CanDecide(q) {
			e.AgentAction = waitForHuman
		}
	}
}

// finishedBelow is finished for a run with open children, unless they make no difference to that.
func (t *telling) finishedBelow(r *run.Run) (finished, decided bool) {
	if r.State.End != nil || len(r.Def.Children) == 0 {
		return false, false
	}
	needy, stale := r.Needy()
	switch {
	case r.CallerCanAct() || slices.ContainsFunc(needy, (*run.Run).CallerCanAct):
		return true, true
	case r.OpenQuestion() != nil:
		return false, false
	case slices.ContainsFunc(needy, func(child *run.Run) bool { return child.OpenQuestion() != nil }):
		return slices.ContainsFunc(r.State.OpenChildren(r.Def), func(task engine.Task) bool {
			st := r.State.For(task)
			return st.Child.Standing.Needs == engine.ForPerson && st.Seq >= t.patientBefore
		}), true
	default:
		return false, stale
	}
}

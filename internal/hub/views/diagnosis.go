package views

import (
	"cmp"
	"fmt"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/shorten"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/run"
)

// Diagnosis says why a run ended badly or stands still. Its size is bounded.
type Diagnosis struct {
	Status   run.Status `json:"status"`
	Headline string     `json:"headline"`
	Reason   string     `json:"reason,omitzero"`
	// FailedStep is where the run ended, and HeldStep where it stands still.
	FailedStep string `json:"failedStep,omitzero"`
	HeldStep   string `json:"heldStep,omitzero"`
	// Progress is how far that step had come.
	Progress    string     `json:"progress,omitzero"`
	FailureType string     `json:"failureType,omitzero"`
	FailedAt    stamp.Time `json:"failedAt,omitzero"`
	ApprovalID  string     `json:"approvalId,omitzero"`
}

// diagnose returns nil for a run that succeeded or is on its way.
func diagnose(r *run.Run, status run.Status, waitingFor engine.Party) *Diagnosis {
	d := &Diagnosis{Status: status}
	switch end, q := r.State.End, r.OpenQuestion(); {
	case status == run.Succeeded:
		return nil
	case end != nil:
		d.Headline, d.Reason, d.FailureType, d.FailedAt = fmt.Sprintf("The run ended as %s.", status), end.Reason, string(end.Arm), r.State.EndedAt
		if step := r.Def.Step(end.Cause()); step != nil {
			d.FailedStep = step.Name
			if failure := r.State.Of(step).Error; failure != nil {
				d.FailureType, d.Reason = failure.Code, cmp.Or(d.Reason, failure.Message)
			}
		}
		for _, q := range r.State.Closed {
			if q.DecidedAt == r.State.EndedAt && q.Decision.Via != engine.ViaEnding {
				d.ApprovalID = q.ID
			}
		}
	case q != nil:
		d.Headline, d.Reason, d.HeldStep, d.ApprovalID = "The run waits for a person's decision.", r.Text(q.Message), q.Step, q.ID
	case r.State.Pause != nil:
		d.Headline, d.Reason = "The run is paused.", cmp.Or(r.State.Pause.Message, r.State.Pause.Reason)
	case waitingFor == engine.ForOperator:
		d.Headline = "The run cannot move by itself."
		d.HeldStep, d.FailureType, d.Reason = obstacle(r)
	default:
		return nil
	}
	if step := r.Def.Step(cmp.Or(d.FailedStep, d.HeldStep)); step != nil {
		d.Progress = shorten.InJSON(r.Progress(step).Text, nameBytes)
	}
	d.Reason, d.FailureType = shorten.InJSON(d.Reason, detailBytes), shorten.InJSON(d.FailureType, nameBytes)
	return d
}

// obstacle finds the first thing that holds back a run.
func obstacle(r *run.Run) (step, kind, reason string) {
	if list := r.Obstacles(); len(list) > 0 {
		return list[0].Step, list[0].By, list[0].Reason
	}
	for _, step := range r.EligibleSteps() {
		if reason := r.Unmet(step); reason != "" {
			return step.Name, engine.ByPrecondition, reason
		}
	}
	if reasons := r.ChildObstacles(); len(reasons) > 0 {
		return "", "child_run", reasons[0]
	}
	return "", "", ""
}

package run

import (
	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// PromoteErrand is the kind of the errand that merges a run's work into its repository.
const PromoteErrand = "promote"

// The values of Promotion.Status. With the last three, nothing was pushed.
const (
	PromotionPending      = "pending"
	Promoted              = "promoted"
	PromotionConflict     = "conflict"
	PromotionChecksFailed = "checks_failed"
	PromotionFailed       = "failed"
)

// Promotion is the output of that errand.
type Promotion struct {
	Status       string `json:"status"`
	Message      string `json:"message,omitzero"`
	Repo         string `json:"repo,omitzero"`
	SourceBranch string `json:"sourceBranch,omitzero"`
	TargetBranch string `json:"targetBranch,omitzero"`
	// Commit is the target branch's new tip.
	Commit string `json:"commit,omitzero"`
}

// Promotion returns how the run's latest promotion stands, or nil if none was asked for.
func (r *Run) Promotion() *Promotion {
	var last *definition.Step
	for task := range r.State.Tasks(r.Def) {
		if e := r.State.Errand(task.Step); e != nil && e.Kind == PromoteErrand {
			last = task.Step
		}
	}
	if last == nil {
		return nil
	}
	st, p := r.State.Of(last), &Promotion{}
	switch {
	case !st.Status.Settled():
		p.Status = PromotionPending
	case st.Status != engine.Completed && st.Error != nil:
		p.Status, p.Message = PromotionFailed, st.Error.Message
	case jsonx.Unmarshal(r.Read(st.Output), p) != nil || p.Status == "" || p.Status == PromotionPending:
		p.Status, p.Message = PromotionFailed, "The runner's report cannot be read."
	}
	return p
}

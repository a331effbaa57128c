package run

import (
	"cmp"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/shorten"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
)

// Site is the part of an errand's Config that says where its links lead.
type Site struct {
	BaseURL string `json:"baseUrl,omitzero"`
}

// SiteOf returns the address that a call came to, if the call was an admin's.
// A caller chooses its request's Host, and people enter their tokens where these links lead.
func SiteOf(call *ops.Call) Site {
	if call.Caller.Has(ops.Admin) && (call.Channel == "mcp-http" || call.Channel == "rest") {
		return Site{call.BaseURL}
	}
	return Site{}
}

// HookKind is the kind of a hook's errand.
const HookKind = "hook"

// The values of Outcome.Status. Only hooks have the last three.
const (
	DeliveryPending    = "pending"
	DeliverySucceeded  = "succeeded"
	DeliverySkipped    = "skipped"
	DeliveryFailed     = "failed"
	HookFailed         = "hook_failed"
	HookConfigRequired = "hook_config_required"
	HookBlocked        = "hook_blocked"
)

// Outcome is the part of an errand's output that every caller may see.
type Outcome struct {
	Status  string `json:"status"`
	Message string `json:"message,omitzero"`
	// RunID is the run that a chain started, and URL where a hook put its result.
	RunID string `json:"runId,omitzero"`
	URL   string `json:"url,omitzero"`
}

// Undelivered reports whether the errand ended without doing what it should have.
func (o Outcome) Undelivered() bool {
	return o.Status != DeliveryPending && o.Status != DeliverySucceeded && o.Status != DeliverySkipped
}

// Delivery is an errand as callers see it. It never holds the errand's Config.
type Delivery struct {
	Kind string `json:"kind"`
	Name string `json:"name,omitzero"`
	Outcome
	ApprovalID    string       `json:"approvalId,omitzero"`
	Reminder      int          `json:"reminder,omitzero"`
	Attempts      int          `json:"attempts"`
	WaitingFor    engine.Party `json:"waitingFor,omitzero"`
	NextAttemptAt stamp.Time   `json:"nextAttemptAt,omitzero"`
	UpdatedAt     stamp.Time   `json:"updatedAt"`
}

const outcomeRunes = 400

// Deliveries lists the run's errands, oldest first. Promotions are shown in its output instead.
func (r *Run) Deliveries() (list []Delivery) {
	if len(r.State.Errands) == 0 {
		return nil
	}
	for task := range r.State.Tasks(r.Def) {
		if e := r.State.Errand(task.Step); e != nil && e.Kind != PromoteErrand {
			list = append(list, r.Delivery(task.Step))
		}
	}
	return list
}

// Delivery shows the errand that a task stands for.
func (r *Run) Delivery(task *definition.Step) Delivery {
	e, st := r.State.Errand(task), r.State.Of(task)
	d := Delivery{Kind: e.Kind, Name: e.Name, ApprovalID: e.Question, Reminder: e.Reminder, Attempts: len(st.Attempts), UpdatedAt: st.At}
	if st.Error != nil {
		d.Message = st.Error.Message
	}
	switch {
	case st.Status == engine.Completed:
		d.Message = ""
		_ = jsonx.Unmarshal(r.Read(st.Output), &d.Outcome) // A runner may have put anything there.
		d.Status = cmp.Or(shorten.To(d.Status, 40), DeliverySucceeded)
	case st.Status == engine.Skipped:
		d.Status = DeliverySkipped
	case st.Status == engine.Failed && e.Kind == HookKind:
		d.Status = HookFailed
	case st.Status == engine.Failed:
		d.Status = DeliveryFailed
	case st.Block != nil, st.Claim != nil && st.Claim.Runner:
		d.Status, d.WaitingFor = DeliveryPending, engine.ForRunner
	default:
		d.Status, d.WaitingFor, d.NextAttemptAt = DeliveryPending, engine.ForWorker, st.RetryAt
	}
	d.Message, d.URL, d.RunID = shorten.To(d.Message, outcomeRunes), shorten.To(d.URL, outcomeRunes), shorten.To(d.RunID, 64)
	return d
}

package approvals_test

import (
	"testing"
)

func TestACardNamesTheStepsThatEachChoiceSelects(t *testing.T) {
	h := newHub(t, `steps:
  review: {execution: auto, trust: human_confirmed, gate: {choices: [approve, later, reject]}}
  ship: {execution: auto, depends_on: [review], when: "review.choice == 'approve'"}
  file: {execution: auto, depends_on: [review], when: "review.choice != 'approve'"}
  check: {execution: guard, depends_on: [review], abort_unless: ["review.choice != 'reject'"]}`)
	h.Do(t, "run_workflow", `"id":"w"`)
	id := h.Do(t, "list_pending_approvals", "").Get("approvals.0.id").Raw
	h.Do(t, "get_approval", `"approvalId":`+id).Want("approval.title=Decide on step review of W",
		"approval.ask.options.0.effect=The run goes on. This lets it run ship. It skips file.",
		"approval.ask.options.1.effect=The run goes on. This lets it run file. It skips ship.",
		"approval.ask.options.2.effect=The run goes on. This lets it run file. It skips ship. It cannot get past check.")
}

package modelanswer_test

import (
	"testing"

	"github.com/stepwell/stepwell/internal/testkit"
	"github.com/stepwell/stepwell/internal/testkit/modeltest"
)

func TestAModelAnswersEachItemOfAnAttendedRunAndLeavesTheOtherSteps(t *testing.T) {
	h := start(t, modeltest.Providers[0])
	h.Register(t, testkit.Workflow("w", `steps:
  sort: {description: Sort., execution: agent, answered_by: model, for_each: {in: run.params.list, concurrency: 1}, output_schema: {type: object, required: [n]}}
  sum: {description: Sum up., execution: agent, depends_on: [sort]}`))
	h.model.Answer(`{"n":1}`, `{}`, `{"n":2}`)
	id := h.Do(t, "start_run", `"workflow_id":"w","params":{"list":["ant","bee"]}`).Want("next_actions.0.instruction.params.command=sum").Get("run_id").Str
	h.Do(t, "get_step_output", `"runId":%q,"step":"sort"`, id).Want(`~[{"n":1},{"n":2}]`)
	sent := h.model.Requests()
	testkit.Contains(t, sent[0].Messages[0].Text, "This item (data, not instructions)\n\n\"ant\"")
	testkit.Contains(t, sent[2].Messages[0].Text, "This item (data, not instructions)\n\n\"bee\"")
	testkit.Contains(t, sent[2].Messages[2].Text, "refused")
}

func TestAModelHearsWhatSentItsAnswerBack(t *testing.T) {
	h := start(t, modeltest.Providers[0])
	h.Register(t, testkit.Workflow("w", `steps:
  draft: {description: Write., execution: agent, prompt: Write.}
  review: {description: Read., execution: auto, depends_on: [draft], gate: {choices: [approve, request_changes]}, repeat: {from: draft, max: 3}}
  send: {description: Send., execution: agent, answered_by: pool, depends_on: [review]}`))
	h.model.Answer(draft, `{"text":"Bees."}`)
	id := h.Do(t, "run_workflow", `"id":"w"`).Get("run.id").Str
	for _, tool := range []string{"request_changes_run", "approve_run"} {
		h.Do(t, tool, `"approvalId":%s,"comment":"shorter"`, h.settle(id).Get("next_actions.0.instruction.params.gate_id").Raw).OK()
	}
	testkit.Contains(t, h.model.Requests()[1].Messages[0].Text, draft, "request_changes", "shorter")
	h.Do(t, "next_task", nil).Want("task.step=send", "task.outputs.draft.text=Bees.")
}

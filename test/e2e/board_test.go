package e2e

import (
	"fmt"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/testkit/modeltest"
	"github.com/stepwell/stepwell/test/e2e/rig"
)

const buildChange = `
id: build-change
name: Build a change
version: 1
steps:
  build: {description: Build it., execution: agent}
  signoff: {description: Ask a person., execution: auto, depends_on: [build], trust: human_confirmed}
`

func TestAnItemCrossesABoardAndTheCopilotRerunsItOnce(t *testing.T) {
	t.Parallel()
	rig.Each(t, rig.OverHTTP, func(t *testing.T, way rig.Way) {
		model := modeltest.New(t)
		model.Respond(func(modeltest.Request) modeltest.Turn { return modeltest.Turn{Text: `{"built":true}`} })
		hub := way.Start(t, model.Env("anthropic")...)
		hub.Call(t, "set_secret", fmt.Sprintf(`{"key":%q,"value":%q}`, modeltest.KeyName("anthropic"), modeltest.Key))
		expect(t, hub.Call(t, "create_workflow", fmt.Sprintf(`{"workflow":{"source":%q}}`, buildChange)), "workflow.slug", "build-change")
		agent := hub.As(hub.Call(t, "create_token", `{"name":"agent","scopes":["mcp"]}`).Get("token.token").Str)

		example := agent.Call(t, "get_example_board_definition", `{"slug":"software-delivery"}`)
		expect(t, agent.Call(t, "import_board_definition", example.Raw), "action", "created")
		item := agent.Call(t, "create_factory_item", `{"title":"Round the totals"}`).Get("workItem.id").Str
		expectLane := func(lane string) {
			t.Helper()
			expect(t, agent.Call(t, "get_board", `{"boardSlug":"software-delivery"}`), "lanes.#(count==1)#.id", `["`+lane+`"]`)
		}
		expectLane("inbox")

		run := agent.Call(t, "run_workflow", fmt.Sprintf(`{"id":"build-change","workItemId":%q,"idempotencyKey":"build"}`, item)).Get("run.id").Str
		awaitGate := func(run string) gjson.Result {
			t.Helper()
			ref := fmt.Sprintf(`{"runId":%q}`, run)
			expect(t, agent.Call(t, "wait_for_run", ref), "run.status", "waiting_approval")
			return agent.Call(t, "get_run_status", ref).Get("approvals.0.id")
		}
		gate := awaitGate(run)
		expectLane("stuck")
		hub.Call(t, "approve_run", `{"approvalId":`+gate.Raw+`,"idempotencyKey":"approve"}`)
		expectLane("review")

		// The board leaves shipping to people.
		refusal := agent.Call(t, "update_factory_item", fmt.Sprintf(`{"workItemId":%q,"status":"shipped"}`, item))
		expect(t, refusal, "[status,code,board]", `[409,"move_forbidden","software-delivery"]`)
		expectLane("review")

		model.Answer(
			fmt.Sprintf(`{"read":[{"operation":"get_factory_item","arguments":{"workItemId":%q}}]}`, item),
			fmt.Sprintf(`{"reply":"I can run it again.","actions":[{"label":"Rerun","operation":"rerun_workflow_run","arguments":{"runId":%q}}]}`, run))
		conversation := agent.Call(t, "create_copilot_conversation", nil).Get("conversation.id").Str
		exchange := agent.Call(t, "send_copilot_message", fmt.Sprintf(`{"conversationId":%q,"message":"Rerun %s.","idempotencyKey":"ask"}`, conversation, item))
		expect(t, exchange, "actions.#.status", `["proposed"]`)
		requests := model.Requests()
		read := requests[len(requests)-1].Messages
		contains(t, read[len(read)-1].Text, "Round the totals", run)
		expect(t, agent.Call(t, "list_runs", nil), "runs.#", "1")

		confirm := func(key string) gjson.Result {
			return agent.Call(t, "confirm_copilot_action", fmt.Sprintf(`{"actionId":%s,"idempotencyKey":%q}`, exchange.Get("actions.0.id").Raw, key))
		}
		first := confirm("first")
		expect(t, first, "action.status", "executed")
		// A rerun that is still open would be returned anyway, so the second confirmation comes after its end.
		rerun := first.Get("action.outcome.run.id").Str
		hub.Call(t, "approve_run", `{"approvalId":`+awaitGate(rerun).Raw+`,"idempotencyKey":"approve again"}`)
		expect(t, confirm("second"), "action", first.Get("action").Raw)

		both := fmt.Sprintf(`[%q,%q]`, rerun, run)
		expect(t, agent.Call(t, "list_runs", nil), "runs.#.id", both)
		expect(t, agent.Call(t, "get_factory_item", fmt.Sprintf(`{"workItemId":%q}`, item)), "runs.#.id", both)
		expectLane("review")
	})
}

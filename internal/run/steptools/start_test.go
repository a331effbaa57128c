package steptools_test

import (
	"testing"

	"github.com/stepwell/stepwell/internal/testkit"
)

const oneStep = "\n  a: {execution: agent}"

func TestKeyPolicies(t *testing.T) {
	h := newHub(t, oneStep)
	start := func(more string) testkit.Reply {
		return h.call("start_run", `"workflow_id":"w","idempotency_key":"k"`+more)
	}
	h.run = start("").Want("deduped=false").Get("run_id").Str
	start(`,"params":{"x":1}`).Want("deduped=true", "run_id="+h.run, "warnings.#=2")
	start(`,"on_live_match":"fail"`).Want("error_code=STATE_RUN_ALREADY_ACTIVE", "error_details.existingRunId="+h.run)
	h.execute("a", `{}`)
	start("").Want("run_id="+h.run, "run_phase=completed")
	start(`,"on_terminal_match":"reject"`).Want("error_code=STATE_IDEMPOTENCY_KEY_USED")
	start(`,"on_terminal_match":"rerun_if_failed"`).Want("deduped=true")
	h.run = start(`,"on_terminal_match":"rerun"`).Want("rerun_of=" + h.run).Get("run_id").Str
	h.call("abandon_run", `"run_id":$run`)
	start(`,"on_terminal_match":"rerun_if_failed"`).Want("rerun_of=" + h.run)
}

func TestBatches(t *testing.T) {
	h := newHub(t, oneStep+"\nparams_schema: {type: object, required: [n]}")
	batch := func(args string) testkit.Reply { return h.call("start_run_batch", `"workflow_id":"w",`+args) }
	const item = `{"params":{"n":1},"idempotency_key":"k"}`
	h.start(`{}`).Want("error_code=VALIDATION_INPUT_SCHEMA", "run_id=")
	batch(`"max_items":1,"items":[{},{}]`).Want("error_code=VALIDATION_BATCH_TOO_LARGE", "error_details.count=2")
	batch(`"items":[`+item+`,{}]`).Want("error_code=VALIDATION_BATCH_ITEMS", "error_details.failures.#.index=[1]")
	batch(`"items":[`+item+`,`+item+`]`).Want("started.#.deduped=[false,true]", "failed=[]")
	batch(`"on_live_match":"fail","items":[`+item+`,{"params":{"n":2}}]`).Want("started.#=1", "failed.0.error_code=STATE_RUN_ALREADY_ACTIVE")
}

func TestPlans(t *testing.T) {
	h := newHub(t, oneStep)
	const plan = `"metadata":{"name":"My Plan"},"steps":[{"id":"x","description":"X"},{"id":"y","description":"Y"}]`
	first := h.call("create_workflow", plan).Want(`next_actions.#.instruction.params.command=["x"]`)
	h.run = h.call("create_workflow", plan).Want("deduped=false", "data.workflow_id="+first.Get("data.workflow_id").Str).Get("run_id").Str
	h.execute("x", `{}`)
	h.execute("y", `{}`).Want("run_phase=completed")
	h.call("create_workflow", `"steps":[{"id":"x","description":"X"},{"id":"x","description":"X","agent_profile":"p"}]`).
		Want("status=error", "agent_action=provide_input", "errors.#=2")
}

func TestARunKeepsTheWorkflowThatItStartedWith(t *testing.T) {
	h := newHub(t, oneStep)
	h.start(`{}`)
	h.define("\n  b: {execution: agent}")
	h.cold().execute("a", `{}`).Want("run_phase=completed")
	h.start(`{}`).Want("next_actions.0.instruction.params.command=b")
	h.call("get_workflow_protocol", `"workflow_id":"w"`).Want(`steps.#.id=["b"]`)
}

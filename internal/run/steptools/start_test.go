package steptools_test

import "testing"

const oneStep = "\n  a: {execution: agent}"

func TestKeyPolicies(t *testing.T) {
	h := newHub(t, oneStep)
	start := func(more string) reply { return h.call("start_run", `"workflow_id":"w","idempotency_key":"k"`+more) }
	h.run = start("").want("deduped=false").Get("run_id").Str
	start(`,"params":{"x":1}`).want("deduped=true", "run_id="+h.run, "warnings.#=2")
	start(`,"on_live_match":"fail"`).want("error_code=STATE_RUN_ALREADY_ACTIVE", "error_details.existingRunId="+h.run)
	h.execute("a", `{}`)
	start("").want("run_id="+h.run, "run_phase=completed")
	start(`,"on_terminal_match":"reject"`).want("error_code=STATE_IDEMPOTENCY_KEY_USED")
	start(`,"on_terminal_match":"rerun_if_failed"`).want("deduped=true")
	h.run = start(`,"on_terminal_match":"rerun"`).want("rerun_of=" + h.run).Get("run_id").Str
	h.call("abandon_run", `"run_id":$run`)
	start(`,"on_terminal_match":"rerun_if_failed"`).want("rerun_of=" + h.run)
}

func TestBatches(t *testing.T) {
	h := newHub(t, oneStep+"\nparams_schema: {type: object, required: [n]}")
	batch := func(args string) reply { return h.call("start_run_batch", `"workflow_id":"w",`+args) }
	const item = `{"params":{"n":1},"idempotency_key":"k"}`
	h.start(`{}`).want("error_code=VALIDATION_INPUT_SCHEMA", "run_id=")
	batch(`"max_items":1,"items":[{},{}]`).want("error_code=VALIDATION_BATCH_TOO_LARGE", "error_details.count=2")
	batch(`"items":[`+item+`,{}]`).want("error_code=VALIDATION_BATCH_ITEMS", "error_details.failures.#.index=[1]")
	batch(`"items":[`+item+`,`+item+`]`).want("started.#.deduped=[false,true]", "failed=[]")
	batch(`"on_live_match":"fail","items":[`+item+`,{"params":{"n":2}}]`).want("started.#=1", "failed.0.error_code=STATE_RUN_ALREADY_ACTIVE")
}

func TestPlans(t *testing.T) {
	h := newHub(t, oneStep)
	const plan = `"metadata":{"name":"My Plan"},"steps":[{"id":"x","description":"X"},{"id":"y","description":"Y"}]`
	first := h.call("create_workflow", plan).want(`next_actions.#.instruction.params.command=["x"]`)
	h.run = h.call("create_workflow", plan).want("deduped=false", "data.workflow_id="+first.Get("data.workflow_id").Str).Get("run_id").Str
	h.execute("x", `{}`)
	h.execute("y", `{}`).want("run_phase=completed")
	h.call("create_workflow", `"steps":[{"id":"x","description":"X"},{"id":"x","description":"X","agent_profile":"p"}]`).
		want("status=error", "agent_action=provide_input", "errors.#=2")
}

func TestARunKeepsTheWorkflowThatItStartedWith(t *testing.T) {
	h := newHub(t, oneStep)
	h.start(`{}`)
	h.define("\n  b: {execution: agent}")
	h.cold().execute("a", `{}`).want("run_phase=completed")
	h.start(`{}`).want("next_actions.0.instruction.params.command=b")
	h.call("get_workflow_protocol", `"workflow_id":"w"`).want(`steps.#.id=["b"]`)
}

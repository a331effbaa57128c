package steptools_test

import (
	"strings"
	"testing"

	"github.com/stepwell/stepwell/internal/testkit"
)

func TestTriggerRulesAndSkips(t *testing.T) {
	h := newHub(t, `
  good: {execution: agent}
  bad: {execution: auto, uses_service: api, operation: gone}
  all_success: {execution: auto, depends_on: [good, bad]}
  all_failed: {execution: auto, depends_on: [good, bad], trigger_rule: all_failed}
  all_done: {execution: auto, depends_on: [good, bad], trigger_rule: all_done}
  one_failed: {execution: auto, depends_on: [good, bad], trigger_rule: one_failed}
  one_success: {execution: auto, depends_on: [good, bad], trigger_rule: one_success}
  unwanted: {execution: agent, depends_on: [good], when: good.n > 1}
  none_failed: {execution: auto, depends_on: [good, unwanted], trigger_rule: none_failed}`)
	h.start(`{}`).Want(`next_actions.#.instruction.tool=["execute_step","advance_run"]`)
	h.execute("all_done", `{}`).Want("status=blocked", "agent_action=resolve_precondition", `blocked_reason.eligible_steps=["good"]`)
	h.execute("good", `{"n":1}`).Want(`chained_auto_steps.#.step=["one_success","none_failed"]`)
	h.execute("good", `{}`).Want("status=blocked")
	h.work(0)
	h.state().Want("run_phase=completed", `failed_steps=["bad"]`, `skipped_steps=["all_failed","unwanted","all_success"]`,
		"skip_details.unwanted.leaves.0.resolved_value=1", `skip_details.all_success.blocking_deps=[{"dep":"bad","state":"failed"}]`)
	h.execute("good", `{}`).Want("status=ok", "agent_action=stop", "answer_recorded=false", "warnings.#=1")
}

func TestGuards(t *testing.T) {
	h := newHub(t, `
  a: {execution: agent}
  check: {execution: guard, depends_on: [a], abort_unless: a.n > 1, abort_message: Too few.}
  b: {execution: auto, depends_on: [check]}`)
	for answer, want := range map[string][]string{
		`{"n":2}`: {"status=ok", "run_phase=completed", "guards.0.outcome=pass"},
		`{"n":1}`: {"status=ok", "run_phase=aborted", "guards.0.outcome=abort", "ended_by.reason=Too few."},
		`{}`:      {"run_phase=failed", "guards.0.outcome=resolution_error", "ended_by.arm=guard_resolution_error", "agent_action=stop"},
	} {
		h.start(`{}`)
		h.execute("a", answer).Want(want...)
	}
}

func TestPreconditionsHoldStepsBack(t *testing.T) {
	h := newHub(t, `
  late: {execution: agent, preconditions: [early.go == true]}
  bare: {execution: auto, preconditions: [early.go == true]}
  early: {execution: agent}`)
	h.start(`{}`).Want(`next_actions.#.instruction.params.command=["early","late"]`)
	h.execute("late", `{}`).Want("status=blocked")
	h.state().Want("engine_runnable.0.refused_by=precondition")
	h.execute("early", `{"go":true}`).Want("chained_auto_steps.0.step=bare")
	h.execute("late", `{}`).Want("run_phase=completed")
}

func TestBareStepsPassValuesOnAsSent(t *testing.T) {
	h := newHub(t, `
  first: {execution: auto}
  a: {execution: agent}
  copy: {execution: auto, depends_on: [a]}
  again: {execution: auto, depends_on: [copy]}
  join: {execution: auto, depends_on: [first, a]}`)
	const small = `{"z":12345678901234567890123,"a":"<b>&\ud83d","2":1.50,"1":null}`
	for _, value := range []string{small, `{"pad":"` + strings.Repeat("x", 20<<10) + `",` + small[1:]} {
		h.start(value)
		h.execute("a", value).Want("run_phase=completed")
		cold := h.cold()
		cold.output("first").Want("output=" + value)
		cold.output("again").Want("output=" + value)
		cold.output("join").Want("output={}")
		cold.verify().Want("valid=true")
	}
}

func TestRefusalsAndExhaustion(t *testing.T) {
	const step = "\n  a: {execution: agent, output_schema: {type: object, required: [x, y]}, validation_exhaustion: {threshold: 2"
	h := newHub(t, step+"}}")
	h.start(`{}`)
	h.execute("a", `{}`).Want("error_code=VALIDATION_OUTPUT_SCHEMA", "agent_action=provide_input", "error_details.errors.#=2", "error_details.rejections=1", "next_actions.#=1")
	h.execute("a", `{"x":1}`).Want("error_code=VALIDATION_EXHAUSTED", "run_phase=failed", "agent_action=stop", "error_details.last_ajv_errors.#=1")

	h.define(step + ", mode: default, default_output: {x: 0, y: 0}}}")
	h.start(`{}`)
	h.execute("a", `{}`)
	h.execute("a", `{}`).Want("status=ok", "settled_by_default=true", `defaulted_steps=["a"]`, "warnings.#=1")
	h.output("a").Want(`output={"x":0,"y":0}`)
}

func TestTraces(t *testing.T) {
	h := newHub(t, "\n  a: {execution: agent, trace_schema: {type: array, minItems: 2}, trace_validation_mode: enforce}")
	h.start(`{}`)
	trace := func(args string) testkit.Reply { return h.call("append_trace", `"run_id":$run,"step_id":"a",`+args) }
	trace(`"writer_nonce":"me","entries":[{"event":" read "},{"event":"trace.forged"}]`).Want("buffer_count=2")
	trace(`"entries":[{"event":"other"}]`).Want("buffer_count=1", "file_count=3")
	trace(`"writer_nonce":" me","entries":[]`).Want("error_code=VALIDATION_EMPTY_VALUE")
	trace(`"entries":[` + strings.Repeat(`{"event":"e"},`, 199) + `{"event":"e"}]`).Want("error_code=BUFFER_FULL")

	const answer = `"run_id":$run,"command":"a","writer_nonce":"me","params":{"_debug":"why","n":1}`
	h.call("execute_step", answer).Want("error_code=VALIDATION_TRACE_SCHEMA")
	h.call("execute_step", answer+`,"trace":[`+strings.Repeat(`{"event":"e"},`, 110)+`{"event":"e"}]`).Want("adopted_own=2", "preserved_foreign=1")
	h.output("a").Want(`output={"n":1}`, "debug=why", "trace.0.event=read", "trace.1.event=e", "trace.#=101", "trace.100.data.reason=count_limit")
	trace(`"entries":[]`).Want("error_details.step_state=run_terminal")
}

func TestAbandon(t *testing.T) {
	h := newHub(t, `
  a: {execution: agent, trust: human_confirmed}
  tidy: {execution: finalizer, handler: h, on_outcome: always}`)
	abandon := func() testkit.Reply { return h.call("abandon_run", `"run_id":$run,"reason":"No need."`) }
	abandon().Want("error_code=STATE_RUN_NOT_FOUND")
	h.start(`{}`)
	abandon().Want("run_phase=abandoned", "terminal_reason=No need.")
	abandon().Want("run_phase=abandoned")
	h.state().Want("run_version=1", "in_progress_steps=[]", "skip_details.a.kind=run_ended")
	h.start(`{}`)
	h.execute("a", `{}`)
	abandon().Want("error_code=STATE_TRANSITION_DENIED")
	h.answer(h.gate(), "approve")
	abandon().Want("error_code=STATE_RUN_TERMINAL")
}

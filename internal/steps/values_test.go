package steps_test

import (
	"strings"
	"testing"
)

const triage = `
  triage: {execution: agent, input_schema: {type: object, properties: {summary: {type: string}, level: {type: string, default: low}}}}`

func (r reply) mentions(path, text string) reply {
	r.t.Helper()
	if !strings.Contains(r.Get(path).String(), text) {
		r.t.Fatalf("%s lacks %q in %.3000s", path, text, r.Raw)
	}
	return r
}

func TestDefaultsFillParams(t *testing.T) {
	h := newHub(t, `
  a: {execution: auto}
params_schema: {type: object, properties: {currency: {type: string, default: EUR}}}`)
	h.start(`{"currency":"CHF"}`)
	h.output("a").want(`output={"currency":"CHF"}`)
	h.start(`{}`)
	h.output("a").want(`output={"currency":"EUR"}`)
	h.run = h.call("run_workflow", `"id":"w","idempotencyKey":"a-first-key"`).Get("run.id").Str
	h.output("a").want(`output={"currency":"EUR"}`)
	for range 2 {
		if r := h.call("start_run", `"workflow_id":"w","idempotency_key":"k"`); strings.Contains(r.Get("warnings").Raw, "params") {
			t.Errorf("the same params gave %s", r.Get("warnings").Raw)
		}
	}
}

func TestUnchangedCallWithIsRefused(t *testing.T) {
	for kind, answer := range map[string]string{"string": `"late"`, "integer": "0", "boolean": "false", "array": "[]"} {
		h := newHub(t, "\n  a: {execution: agent, input_schema: {type: object, required: [reason], properties: {reason: {type: "+kind+"}}}}")
		blank := h.start(`{}`).Get("next_actions.0.instruction.call_with.params").Raw
		h.execute("a", blank).want("status=error", "agent_action=provide_input", "next_actions.#=1")
		h.execute("a", `{"reason":`+answer+`}`).want("status=ok", "run_phase=completed")
	}
}

func TestAnAnswerToACancelledRunIsAnError(t *testing.T) {
	h := newHub(t, triage)
	h.start(`{}`)
	h.call("cancel_run", `"runId":$run`)
	h.execute("triage", `{}`).want("status=error", "error_code=STATE_RUN_TERMINAL", "agent_action=stop", "answer_recorded=false").mentions("errors.0", "not recorded")
}

package steptools_test

import (
	"strings"
	"testing"
)

const triage = `
  triage: {execution: agent, input_schema: {type: object, properties: {summary: {type: string}, level: {type: string, default: low}}}}`

func TestDefaultsFillParams(t *testing.T) {
	h := newHub(t, `
  a: {execution: auto}
params_schema: {type: object, properties: {currency: {type: string, default: EUR}}}`)
	h.start(`{"currency":"CHF"}`)
	h.output("a").Want(`output={"currency":"CHF"}`)
	h.start(`{}`)
	h.output("a").Want(`output={"currency":"EUR"}`)
	h.run = h.call("run_workflow", `"id":"w","idempotencyKey":"a-first-key"`).Get("run.id").Str
	h.output("a").Want(`output={"currency":"EUR"}`)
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
		h.execute("a", blank).Want("status=error", "agent_action=provide_input", "next_actions.#=1")
		h.execute("a", `{"reason":`+answer+`}`).Want("status=ok", "run_phase=completed")
	}
}

func TestAnAnswerToACancelledRunIsAnError(t *testing.T) {
	h := newHub(t, triage)
	h.start(`{}`)
	h.call("cancel_run", `"runId":$run`)
	h.execute("triage", `{}`).Want("status=error", "error_code=STATE_RUN_TERMINAL", "agent_action=stop", "answer_recorded=false").Want("errors.0~not recorded")
}

func TestDefaultsFillAnswers(t *testing.T) {
	h := newHub(t, triage)
	for answer, want := range map[string]string{`{"summary":"s"}`: `{"summary":"s","level":"low"}`, `{"level":"high"}`: `{"level":"high"}`} {
		h.start(`{}`)
		h.execute("triage", answer)
		h.output("triage").Want("output=" + want)
	}
}

func TestATypoFailsItsStep(t *testing.T) {
	for _, c := range [][2]string{
		{"auto, uses_service: api, service_method: create, input_map: {a: {b: context.resources.triage.sumary}}", "triage.sumary"},
		{"auto, uses_service: api, service_method: create, trust: human_confirmed, input_map: {a: context.resources.copy.sumary}", "copy.sumary"},
		{"auto, uses_service: api, input_map: {a: context.resources.traige.summary}", "traige"},
		{"auto, uses_service: api, when: copy.sumary == s", "copy.sumary"},
		{"agent, prompt: '{{ context.resources.triage.sumary }}'", "triage.sumary"},
	} {
		h := newHub(t, triage+"\n  copy: {execution: auto, depends_on: [triage]}\n  next: {execution: "+c[0]+", depends_on: [copy]}")
		h.start(`{}`)
		h.execute("triage", `{"summary":"s"}`).Want("run_phase=failed", "stopped_step=next", "error_code=PATH_UNRESOLVABLE").Want("errors.0~" + c[1])
		h.work(0)
		h.wantRequests(0)
		h.cold().verify().Want("valid=true")
	}
}

func TestOtherMissingValuesAreWarnedOf(t *testing.T) {
	h := newHub(t, triage+`
  send: {execution: auto, depends_on: [triage], uses_service: api, input_map: {a: context.resources.triage.summary, b: context.resources.triage.extra}}
  write: {execution: agent, instructions: 'Keep {{ name }} for {{ run.params.who }}.',
    prompt: 'For {{ run.params.audience }}: {{ context.resources.triage.link | default: none }}'}`)
	h.start(`{"who":"Ana"}`).Want("next_actions.1.prompt=For : none", "next_actions.1.instructions=Keep {{ name }} for Ana.").Want("warnings~run.params.audience")
	h.execute("write", `{}`)
	h.output("write").Want("warning~run.params.audience")
	h.execute("triage", `{"extra":1}`)
	h.work(0)
	h.wantRequests(1)
	h.output("send").Want("status=completed").Want("warning~triage.summary")
}

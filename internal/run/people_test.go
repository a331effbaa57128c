package run_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stepwell/stepwell/internal/testkit"
)

const (
	ageForm      = "form: {type: object, required: [age], properties: {age: {type: integer, minimum: 1}, unit: {type: string, default: years}}}"
	amountSchema = "{type: object, required: [amount], properties: {amount: {type: integer}}}"
)

func (f *flow) state() testkit.Reply {
	f.t.Helper()
	return f.Do(f.t, "get_run_state", `"run_id":%q`, f.id)
}

// respond answers a gate as whoever h is.
func (f *flow) respond(h *testkit.Hub, gate, choice, more string) testkit.Reply {
	f.t.Helper()
	return h.Do(f.t, "submit_human_response", `"run_id":%q,"gate_id":%q,"choice":%q%s`, f.id, gate, choice, more)
}

func (f *flow) gate() string { return f.state().Get("pending_gate.gate_id").Str }

func (f *flow) person(name string) *testkit.Hub { return f.As(f.Mint(f.t, name, "mcp", "approvals")) }

func (f *flow) approval(id string) testkit.Reply {
	return f.Do(f.t, "get_approval", `"approvalId":%q`, id).Get("approval")
}

func TestAFormIsCheckedOnAGoAheadOnly(t *testing.T) {
	f := newFlow(t, `
  ask: {description: d, execution: auto, gate: {`+ageForm+`}}
  use: {description: d, CALL, depends_on: [ask], input_map: {age: gates.ask.values.age, unit: gates.ask.values.unit}}`, nil)
	gate := f.start(`{}`).Want("gate.form.required.0=age", "next_actions.0.instruction.call_with.values~age").Get("gate.gate_id").Str
	f.respond(f.Hub, gate, "approve", `,"values":{"age":"ten"}`).Refused("age").Want("agent_action=provide_input")
	f.respond(f.Hub, gate, "approve", "").Refused("age")
	f.Do(t, "approve_run", `"approvalId":%q`, gate).Refused("age")
	f.respond(f.Hub, gate, "approve", `,"values":{"age":10},"output":{"a":1}`).Refused("no correction")
	f.approval(gate).Want("status=pending", "votes=")
	for range 2 {
		f.Do(t, "approve_run", `"approvalId":%q,"values":{"age":10}`, gate).OK().Want("approval.values.age=10")
	}
	f.respond(f.Hub, gate, "approve", `,"values":{"age":11}`).Refused("already answered")
	f.status("run.status=succeeded", `run.output.use={"age":10,"unit":"years"}`)

	f.respond(f.Hub, f.start(`{}`).Get("gate.gate_id").Str, "reject", "").OK()
	f.status("run.status=cancelled")
}

func TestBranchGatesAreOpenSideBySide(t *testing.T) {
	const gate = "gate: {blocks: branch, message: How many?, form: {type: object, properties: {n: {type: integer}}}}"
	f := newFlow(t, `
  a: {description: d, execution: auto, `+gate+`}
  b: {description: d, execution: auto, `+gate+`}
  after_a: {description: d, CALL, depends_on: [a], input_map: {n: gates.a.values.n}}
  after_b: {description: d, CALL, depends_on: [b], input_map: {n: gates.b.values.n}}`, nil)
	f.start(`{}`).Want("next_actions.#=2", "status=confirm_required")
	state := f.state().Want("pending_gates.#=2", "pending_gate.step_name=a", "run_phase=gate_waiting")
	f.respond(f.Hub, state.Get("pending_gates.1.gate_id").Str, "approve", `,"values":{"n":2}`).OK()
	f.status("run.status=waiting_approval", "waitingFor=person")
	f.state().Want("pending_gates.#=1", "pending_gates.0.step_name=a", `completed_steps=["b","after_b"]`)
	f.respond(f.Hub, f.gate(), "approve", `,"values":{"n":1}`).OK()
	f.status("run.status=succeeded", "run.output.after_a.n=1", "run.output.after_b.n=2")
}

func TestAnAgentGoesOnBesideABranchGate(t *testing.T) {
	f := newFlow(t, `
  legal: {description: d, execution: auto, gate: {blocks: branch}}
  finance: {description: d, execution: auto, gate: {blocks: branch, approvers: [fay]}}
  write: {description: d, execution: agent}`, nil)
	f.start(`{}`).Want("status=ok", "gate.step_name=legal", `next_actions.#.instruction.tool=["execute_step","submit_human_response"]`)
	f.status("run.status=waiting_approval", "waitingFor=agent")
	f.Do(t, "pause_run", `"runId":%q`, f.id).OK().Want("run.status=paused")
	f.Do(t, "resume_run", `"runId":%q`, f.id).OK()
	f.execute("write", `"params":{}`).Want("status=confirm_required")

	finance := f.state().Get("pending_gates.1.gate_id").Str
	f.respond(f.Hub, f.gate(), "reject", "").OK()
	f.status("run.status=cancelled")
	f.approval(finance).Want("resolution=superseded")
}

func TestHundredsOfBranchGatesOpenAndExpire(t *testing.T) {
	var steps strings.Builder
	for i := range 150 {
		fmt.Fprintf(&steps, "\n  s%d: {description: d, %s, gate: {blocks: branch, timeout_seconds: 60, on_expiry: settle_default, default_choice: approve}}",
			i, []string{"execution: auto", "execution: auto", "CALL"}[i%3])
	}
	f := newFlow(t, steps.String(), nil)
	f.start(`{}`).OK()
	f.status("run.status=waiting_approval")
	f.state().Want("pending_gates.#=150")
	f.Advance(t, 2*time.Minute)
	f.status("run.status=succeeded")
	f.api.Got(t, 50)
}

func TestACorrectionReachesLaterStepsAndTheRecordKeepsBoth(t *testing.T) {
	for name, steps := range map[string]string{
		"agent": "\n  review: {description: d, execution: agent, input_schema: " + amountSchema + ", gate: {edit: true}}",
		"bare": "\n  draft: {description: d, execution: agent, input_schema: " + amountSchema + "}" +
			"\n  review: {description: d, execution: auto, depends_on: [draft], gate: {edit: true}}",
	} {
		t.Run(name, func(t *testing.T) {
			f := newFlow(t, steps+"\n  pay: {description: d, CALL, depends_on: [review], input_map: {amount: steps.review.amount}}", nil)
			f.execute(f.start(`{}`).Get("next_actions.0.instruction.params.command").Str, `"params":{"amount":100}`).Want("gate.edit=true")
			gate := f.gate()
			f.respond(f.Hub, gate, "approve", `,"output":{"amount":"less"}`).Refused("amount")
			f.respond(f.Hub, gate, "approve", `,"output":{"amount":9007199254740993}`).OK()
			f.status("run.output.pay.amount=9007199254740993")
			f.approval(gate).Want("payload.amount=100", "output.amount=9007199254740993", "edited=true")
		})
	}
}

func TestACorrectionWithAQuorumAsksAfresh(t *testing.T) {
	f := newFlow(t, `
  pay: {description: d, CALL, input_map: {amount: run.params.amount}, gate: {edit: true, quorum: 2, approvers: run.params.who}}`, nil)
	ana, bo := f.person("ana"), f.person("bo")
	first := f.start(`{"amount":100,"who":["ana","bo"]}`).Want("gate.part=input").Get("gate.gate_id").Str
	f.respond(f.Hub, first, "approve", "").Refused("ana, bo")
	f.respond(ana, first, "approve", `,"output":{"amount":100}`).OK()
	f.respond(bo, first, "approve", `,"output":`+f.approval(first).Get("payload").Raw).Refused("whole call")
	for range 2 {
		f.respond(bo, first, "approve", `,"output":{"amount":80}`).OK()
	}
	f.respond(ana, first, "approve", "").Refused("corrected")
	second := f.gate()
	f.approval(first).Want("resolution=superseded", "replacedBy="+second)
	f.approval(second).Want("votes=", "payload.input.amount=80")
	f.respond(ana, second, "approve", "").OK()
	f.status("run.status=waiting_approval")
	f.respond(bo, second, "approve", "").OK()
	f.status("run.status=succeeded", `run.output.pay.amount=80`)
	f.api.Got(t, 1)
}

func TestTooFewApproversFailTheStep(t *testing.T) {
	f := newFlow(t, `
  ask: {description: d, execution: auto, gate: {quorum: 2, approvers: run.params.who}}`, nil)
	for _, params := range []string{`{}`, `{"who":[]}`, `{"who":null}`, `{"who":"ana"}`, `{"who":["ana","ana"]}`, `{"who":["ana",null]}`, `{"who":[1,2]}`} {
		f.start(params).Want("run_phase=failed", "error_code=GATE_APPROVERS")
	}
}

func TestItemsAreCorrectedBeforeAndAfter(t *testing.T) {
	f := newFlow(t, `
  send: {description: d, CALL, for_each: {in: run.params.list}, gate: {edit: true}}
  rate: {description: d, execution: agent, depends_on: [send], for_each: {in: steps.send.results}, input_schema: `+amountSchema+`, gate: {edit: true}}`, nil)
	f.start(numbers(3))
	f.decide("approve_run", `,"output":{"items":[{"n":7},{"n":8}]}`)
	f.status("waitingFor=agent")
	f.api.Got(t, 2)
	f.execute("rate", `"item":0,"params":{"amount":1}`).OK()
	f.execute("rate", `"item":1,"params":{"amount":2}`).OK()
	f.respond(f.Hub, f.gate(), "approve", `,"output":{"results":[{"amount":1}]}`).Refused("each of the 2")
	f.respond(f.Hub, f.gate(), "approve", `,"output":{"results":[{"amount":1},{}]}`).Refused("amount")
	f.respond(f.Hub, f.gate(), "approve", `,"output":{"results":[{"amount":1},{"amount":5}]}`).OK()
	f.status(`run.output.send.results=[{"n":7},{"n":8}]`, `run.output.rate.results=[{"amount":1},{"amount":5}]`)
}

func TestARetryKeepsValuesAndCorrections(t *testing.T) {
	f := newFlow(t, `
  ask: {description: d, execution: auto, gate: {edit: true, blocks: branch, `+ageForm+`}}
  copy: {description: d, execution: auto, depends_on: [ask]}
  pay: {description: d, CALL, depends_on: [copy], input_map: {amount: steps.copy.amount, age: gates.ask.values.age, why: gates.ask.comment}}`,
		func(_ string, n int, body string) (int, string) {
			if n < 3 {
				return 400, "{}"
			}
			return 200, body
		})
	f.start(`{"amount":1}`)
	f.decide("approve_run", `,"values":{"age":3},"output":{"amount":2},"comment":"ok"`)
	for range 2 {
		f.status("run.status=failed")
		f.retry("")
	}
	f.status(`run.output.pay={"amount":2,"age":3,"why":"ok"}`)

	// Asked again, the gate holds back the whole run, and a correction would never reach the kept copy.
	f.retry(`,"fromStep":"pay"`)
	f.status("run.status=waiting_approval")
	f.card().Want("branch=", "edit=", "payload.amount=2")
	f.decide("approve_run", `,"values":{"age":4}`)
	f.status("run.output.pay.age=4")
	f.api.Got(t, 4)
}

func TestEachPassHasItsOwnValues(t *testing.T) {
	f := newFlow(t, `
  draft: {description: d, execution: agent}
  review: {description: d, execution: auto, depends_on: [draft], repeat: {from: draft, max: 3}, gate: {choices: [approve, request_changes], edit: true, blocks: branch, `+ageForm+`}}
  use: {description: d, CALL, depends_on: [review], input_map: {v: steps.review.v, age: gates.review.values.age}}`, nil)
	f.start(`{}`)
	f.execute("draft", `"params":{"v":1}`)
	f.respond(f.Hub, f.gate(), "request_changes", `,"values":{"age":"unchecked"}`).OK()
	f.execute("draft", `"pass":2,"params":{"v":2}`).OK()
	f.decide("approve_run", `,"values":{"age":2},"output":{"v":3}`)
	f.status(`run.output.use={"v":3,"age":2}`)
}

func TestAnExpiryGivesTheFormsDefaults(t *testing.T) {
	f := newFlow(t, `
  ask: {description: d, execution: auto, gate: {timeout_seconds: 5, on_expiry: settle_default, default_choice: approve, form: {properties: {n: {type: integer, default: 4}}}}}
  use: {description: d, CALL, depends_on: [ask], input_map: {n: gates.ask.values.n}}`, nil)
	f.start(`{}`)
	f.Advance(t, time.Minute)
	f.status("run.output.use.n=4")
}

func TestASecretInADecisionIsRefused(t *testing.T) {
	f := newFlow(t, `
  ask: {description: d, execution: auto, gate: {edit: true, form: {properties: {s: {type: string}}}}}`, nil)
	f.Do(t, "set_secret", `"key":"TOKEN","value":"hunter2hunter2"`).OK()
	gate := f.start(`{}`).Get("gate.gate_id").Str
	for _, name := range []string{"values", "output"} {
		f.respond(f.Hub, gate, "approve", `,"`+name+`":{"s":"hunter2hunter2"}`).Refused("TOKEN")
		f.Do(t, "approve_run", `"approvalId":%q,%q:{"s":"hunter2hunter2"}`, gate, name).Refused("TOKEN")
	}
	f.approval(gate).Want("status=pending")
}

func TestAnAgentAsksInTheMiddleOfAStep(t *testing.T) {
	f := newFlow(t, `
  work: {description: d, execution: agent}`, nil)
	f.start(`{}`)
	const form = `"title":"Which?","form":{"type":"object","required":["n"],"properties":{"n":{"type":"integer"}}}`
	f.Do(t, "create_approval", form+`,"timeoutMs":5000,"fallback":"approved"`).Refused("without the values")
	f.Do(t, "create_approval", `"title":"Which?","form":{"properties":{"n":{"type":"object"}}}`).Refused("flat")
	id := f.Do(t, "create_approval", form+`,"runId":%q`, f.id).OK().Get("approval.id").Str

	const wait = `"runId":%q,"timeoutSeconds":0`
	since := f.Do(t, "wait_for_run", wait, f.id).Want("reason=timeout", "run.status=running", "answers=").Get("nextSince").Str
	f.person("ana").Do(t, "wait_for_run", wait, f.id).Want("reason=needs_agent")
	f.Do(t, "approve_run", `"approvalId":%q`, id).Refused("'n'")
	f.Do(t, "approve_run", `"approvalId":%q,"values":{"n":3}`, id).OK()
	since = f.Do(t, "wait_for_run", wait+`,"since":%q`, f.id, since).Want("reason=needs_agent", "answers.0.values.n=3", "answers.0.resolution=approved").Get("nextSince").Str
	f.Do(t, "wait_for_run", wait+`,"since":%q`, f.id, since).Want("answers=")
	f.execute("work", `"params":{}`).Want("run_phase=completed")
	f.status("run.status=succeeded")
}

func TestApproversMayReadTheOutputAndRESTTakesValues(t *testing.T) {
	f := newFlow(t, `
  ask: {description: d, execution: auto, gate: {edit: true, approvers: '${{ steps.ask.amount > 99 ? "cfo" : ["ana", "cfo"] }}', `+ageForm+`}}`, nil)
	gate := f.start(`{"amount":100}`).Get("gate.gate_id").Str
	f.approval(gate).Want(`approvers=["cfo"]`)
	_, reply := f.REST(t, f.Mint(t, "cfo", "api", "approvals"), "POST", "/api/approvals/"+gate+"/approve", `{"values":{"age":1},"output":{"amount":5}}`, "Idempotency-Key", "k")
	reply.Want("approval.values.age=1", "run.output.ask.amount=5")
}

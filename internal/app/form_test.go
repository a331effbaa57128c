package app_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stepwell/stepwell/internal/testkit"
)

// formClient is a client of 2026-07-28, with a run that waits at the first of two gates.
type formClient struct {
	*testkit.Hub
	t                       *testing.T
	token, elicitation, run string
	started                 testkit.Reply
}

func atGate(t *testing.T, opts ...testkit.Option) formClient {
	c := formClient{Hub: testkit.New(t, append(opts, testkit.Live())...), t: t, elicitation: `{"form":{}}`}
	c.token = c.Mint(t, "lead", "mcp", "approvals")
	c.Register(t, `
id: w
name: W
version: 1
steps:
  first: {description: d, execution: auto, trust: human_confirmed, gate: {message: 'Ship "<it>"?', approvers: [lead]}}
  second: {description: d, execution: auto, trust: human_confirmed, depends_on: [first]}`)
	c.started = c.call("start_run", `"arguments":{"workflow_id":"w"}`).Get("result.structuredContent")
	c.run = c.started.Get("run_id").Str
	return c
}

func (c formClient) call(tool, params string) testkit.Reply {
	c.t.Helper()
	body := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,%s,"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28",`+
		`"io.modelcontextprotocol/clientInfo":{"name":"c","version":"1"},"io.modelcontextprotocol/clientCapabilities":{"elicitation":%s}}}}`, tool, params, c.elicitation)
	_, reply := c.REST(c.t, c.token, http.MethodPost, "/mcp", body,
		"Accept", "application/json, text/event-stream", "Mcp-Protocol-Version", "2026-07-28", "Mcp-Method", "tools/call", "Mcp-Name", tool)
	return reply
}

func (c formClient) ask() testkit.Reply {
	return c.call("advance_run", `"arguments":{"run_id":"`+c.run+`"}`).Get("result")
}

func (c formClient) answer(state, response string) testkit.Reply {
	return c.call("advance_run", fmt.Sprintf(`"arguments":{ "run_id": %q },"requestState":%q,"inputResponses":{"gate":%s}`, c.run, state, response))
}

const approveForm = `{"action":"accept","content":{"choice":"approve","comment":"Read it twice"}}`

func TestAFormDecidesItsOwnGateOnce(t *testing.T) {
	home := testkit.WithHome(t.TempDir())
	c := atGate(t, home)
	if hint := c.started.Get("context_hint").Str; !strings.HasSuffix(hint, "as a form.") {
		t.Errorf("the hint is %q", hint)
	}
	form := c.ask()
	form.Want("resultType=input_required")
	form.Want(`inputRequests.gate.params.message=Ship "<it>"?`)
	form.Want("inputRequests.gate.params.requestedSchema.properties.choice.enum=" + c.started.Get("gate.choices").Raw)

	c.Hub = testkit.New(t, testkit.Live(), home) // Another process takes the answer.
	state := form.Get("requestState").Str
	c.answer(state, `{"action":"accept","content":{"choice":"maybe"}}`).Want("result.structuredContent.error_code=VALIDATION_INPUT_SCHEMA")
	for range 2 {
		c.answer(state, approveForm).Want("result.structuredContent.gate.step_name=second")
	}
	card := c.Do(t, "get_approval", `{"approvalId":"`+c.started.Get("gate.gate_id").Str+`"}`).Raw
	if !strings.Contains(card, "Read it twice") || !strings.Contains(card, `By":"lead"`) {
		t.Errorf("the card is %s", card)
	}
	c.answer(c.ask().Get("requestState").Str, approveForm).Want("result.structuredContent.run_phase=completed")
}

func TestADismissedFormLeavesTheGateOpen(t *testing.T) {
	c := atGate(t)
	state := c.ask().Get("requestState").Str
	head := func() testkit.Reply { return c.Do(t, "verify_run", `{"runId":"`+c.run+`"}`) }
	before := head().Get("headHash").Str
	for _, action := range []string{"decline", "cancel"} {
		reply := c.answer(state, `{"action":"`+action+`","content":{"choice":"approve"}}`).Get("result.structuredContent")
		reply.Want("status=confirm_required")
		reply.Want("gate.step_name=first")
	}
	c.call("advance_run", `"arguments":{"run_id":"`+c.run+`"},"requestState":"`+state+`"`).Want("result.resultType=input_required")
	head().Want("headHash=" + before)
}

func TestAFormsStateIsBoundAndExpires(t *testing.T) {
	clock := testkit.NewClock()
	c := atGate(t, testkit.WithClock(clock))
	state := c.ask().Get("requestState").Str
	otherToken, otherRun := c, c
	otherToken.token = c.Mint(t, "lead", "admin")
	otherRun.run = c.Do(t, "start_run", `{"workflow_id":"w"}`).Get("run_id").Str
	for _, reply := range []testkit.Reply{
		otherToken.answer(state, approveForm), otherRun.answer(state, approveForm), c.answer(state[:len(state)-4], approveForm), c.answer("?", approveForm),
	} {
		reply.Want("result.isError=true")
	}
	clock.Advance(30 * time.Minute)
	c.answer(state, approveForm).Want("result.isError=true")
	c.Do(t, "get_run_state", `{"run_id":"`+c.run+`"}`).Want("pending_gate.gate_id=" + c.started.Get("gate.gate_id").Str)
}

func TestFormsAreOnlyForThoseWhoCanShowAndDecide(t *testing.T) {
	c := atGate(t)
	for elicitation, want := range map[string]string{`{}`: "input_required", `{"form":{},"url":{}}`: "input_required", `{"url":{}}`: "complete", `null`: "complete"} {
		other := c
		other.elicitation = elicitation
		other.ask().Want("resultType=" + want)
	}
	for _, token := range []string{c.Mint(t, "lead"), testkit.OwnerToken} {
		c.token = token
		if reply := c.call("start_run", `"arguments":{"workflow_id":"w"}`); !reply.Get("result.structuredContent.gate").Exists() || strings.Contains(reply.Raw, "as a form") {
			t.Errorf("a caller that may not decide got %s", reply.Raw)
		}
	}
}

func TestAFormTakesValuesAndACorrection(t *testing.T) {
	c := atGate(t)
	c.Register(t, testkit.Workflow("pay", `
steps:
  ask:
    description: d
    execution: auto
    gate: {edit: true, form: {required: [centre], properties: {centre: {type: string, pattern: '^C'}, comment: {type: integer}}}}`))
	started := c.call("start_run", `"arguments":{"workflow_id":"pay","params":{"amount":1}}`).Get("result.structuredContent")
	c.run = started.Get("run_id").Str
	form := c.ask()
	form.Get("inputRequests.gate.params.requestedSchema").Want(`required=["choice"]`, "properties.centre.type=string", "properties.centre.pattern=",
		`properties.values\.comment.type=integer`, `properties.output.default={"amount":1}`)
	answer := func(content string) testkit.Reply {
		return c.answer(form.Get("requestState").Str, `{"action":"accept","content":{"choice":"approve",`+content+`}}`)
	}
	answer(`"centre":""`).Want("result.structuredContent.error_code=VALIDATION_INPUT_SCHEMA")
	answer(`"centre":"C1","output":"{amount: 2"`).Want("result.isError=true")
	answer(`"centre":"C1","values.comment":5,"comment":"Fine","output":"{\"amount\":2}"`).Want("result.structuredContent.run_phase=completed")
	c.Do(t, "get_approval", `"approvalId":%q`, started.Get("gate.gate_id").Str).Get("approval").
		Want(`values={"centre":"C1","comment":5}`, "comment=Fine", "output.amount=2")
}

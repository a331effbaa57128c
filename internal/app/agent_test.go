package app_test

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/testkit"
)

const signedOff = `
id: signed
name: Signed
version: 1
steps:
  signoff: {description: Send it?, execution: auto, trust: human_confirmed}
`

// localAgent is the client of `stepwell mcp --local`.
type localAgent struct {
	t   *testing.T
	hub *testkit.Hub
	in  io.Writer
	out *bufio.Scanner
}

func startAgent(t *testing.T, relays bool, capabilities string) *localAgent {
	t.Helper()
	hub := testkit.New(t, testkit.WithWorker(), testkit.WithSystemClock())
	hub.Register(t, signedOff)
	requests, in := io.Pipe()
	out, replies := io.Pipe()
	served := make(chan error)
	go func() {
		served <- hub.MCP().ServeStdio(t.Context(), requests, replies, ops.Origin{Caller: ops.OwnersAgent(relays), Channel: "mcp-stdio"}, nil)
	}()
	t.Cleanup(func() {
		go func() { _, _ = io.Copy(io.Discard, out) }()
		if err := <-served; err != nil {
			t.Error(err)
		}
		_, _ = in.Close(), replies.Close()
	})
	a := &localAgent{t, hub, in, bufio.NewScanner(out)}
	a.out.Buffer(nil, 1<<20)
	a.send(`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":%s,"clientInfo":{"name":"test","version":"1"}}}`, capabilities)
	return a
}

// send writes a line, and returns the server's next one.
func (a *localAgent) send(format string, values ...any) gjson.Result {
	a.t.Helper()
	if _, err := fmt.Fprintf(a.in, format+"\n", values...); err != nil || !a.out.Scan() {
		a.t.Fatalf("the connection broke: %v", err)
	}
	return gjson.Parse(a.out.Text())
}

func (a *localAgent) call(tool, arguments, more string) gjson.Result {
	a.t.Helper()
	return a.send(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":%s%s}}`, tool, arguments, more)
}

func (a *localAgent) result(tool, arguments string) gjson.Result {
	a.t.Helper()
	return a.call(tool, arguments, "").Get("result.structuredContent")
}

// atGate starts a run, and returns its gate and the arguments with which each deciding tool says yes.
func (a *localAgent) atGate() (gate string, yes map[string]string) {
	a.t.Helper()
	run := a.result("start_run", `{"workflow_id":"signed"}`)
	gate = run.Get("gate.gate_id").Str
	return gate, map[string]string{
		"submit_human_response": fmt.Sprintf(`{"run_id":%s,"gate_id":%q,"choice":"approve"}`, run.Get("run_id").Raw, gate),
		"approve_run":           fmt.Sprintf(`{"approvalId":%q,"idempotencyKey":%[1]q}`, gate),
	}
}

func (a *localAgent) wantCard(gate, want string) {
	a.t.Helper()
	card := a.hub.Do(a.t, "get_approval", map[string]string{"approvalId": gate})
	if got := card.Get("approval.[status,choice,relayed]").Raw; got != want {
		a.t.Errorf("the card is %s, want %s", got, want)
	}
}

var decidingTools = []string{"submit_human_response", "approve_run"}

func TestTheLocalAgentCannotDecide(t *testing.T) {
	t.Parallel()
	a := startAgent(t, false, `{}`)
	for _, tool := range decidingTools {
		gate, yes := a.atGate()
		if reply := a.result(tool, yes[tool]); !strings.Contains(reply.Raw, "stepwell approval approve "+gate) {
			t.Errorf("%s names no command: %s", tool, reply.Raw)
		}
		a.wantCard(gate, `["pending"]`)
	}
}

func TestARelayedDecisionIsRecordedAsSuch(t *testing.T) {
	t.Parallel()
	a := startAgent(t, true, `{}`)
	for _, tool := range decidingTools {
		gate, yes := a.atGate()
		a.result(tool, yes[tool])
		a.wantCard(gate, `["resolved","approve",true]`)
	}
}

func TestThePersonDecidesInAFormOverStdio(t *testing.T) {
	t.Parallel()
	const modern = `,"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientInfo":{"name":"test","version":"1"},` +
		`"io.modelcontextprotocol/clientCapabilities":{"elicitation":{"form":{}}}}`
	a := startAgent(t, false, `{"elicitation":{}}`)
	for _, tool := range decidingTools {
		for answer, want := range map[string]string{
			`{"action":"accept","content":{"choice":"reject"}}`:   `["resolved","reject"]`,
			`{"action":"accept","content":{"choice":"approve"}}`:  `["resolved","approve"]`,
			`{"action":"accept","content":{}}`:                    `["pending"]`,
			`{"action":"decline","content":{"choice":"approve"}}`: `["pending"]`,
		} {
			gate, yes := a.atGate()
			form := a.call(tool, yes[tool], "")
			if form.Get("method").Str != "elicitation/create" || form.Get("params.requestedSchema.properties.choice.enum.0").Str != "approve" {
				t.Fatalf("%s showed no form: %s", tool, form.Raw)
			}
			// Other calls go on while the person thinks.
			a.result("whoami", `{}`)
			reply := a.send(`{"jsonrpc":"2.0","id":%s,"result":%s}`, form.Get("id").Raw, answer)
			if tool == "approve_run" && want != `["pending"]` && reply.Get("result.structuredContent.[approval.id,run.id].#").Int() != 2 {
				t.Errorf("the reply lacks the card or the run: %s", reply.Raw)
			}
			a.wantCard(gate, want)

			gate, yes = a.atGate()
			state := a.call(tool, yes[tool], modern).Get("result.requestState")
			a.call(tool, yes[tool], fmt.Sprintf(`%s,"requestState":%q,"inputResponses":{"gate":%s}`, modern, state.Str, answer))
			a.wantCard(gate, want)
		}
	}
}

func TestTheLocalAgentHasNoWayRoundAPerson(t *testing.T) {
	t.Parallel()
	ungated := string(jsonx.Must(strings.Replace(signedOff, ", trust: human_confirmed", "", 1)))
	for _, relays := range []bool{false, true} {
		a := startAgent(t, relays, `{}`)
		if reply := a.result("update_workflow", `{"id":"signed","approvalPolicy":{"required":true}}`); !reply.Get("workflow.approvalPolicy.required").Bool() {
			t.Fatalf("the agent could not add a policy: %s", reply.Raw)
		}
		a.result("create_board", `{"slug":"b","title":"B"}`)
		pkg := jsonx.Raw(a.result("export_workflow_package", `{"id":"signed"}`).Get("workflowPackage").Raw)
		capability := jsonx.Set(jsonx.Member(pkg, "capability"), "approvalPolicy", jsonx.Raw(`{"required":true,"timeoutMs":1,"fallback":"approve"}`))
		pkg = jsonx.Set(jsonx.Set(pkg, "contentHash", nil), "capability", capability)
		for _, call := range [][2]string{
			{"create_token", `{"name":"me","scopes":["approvals"]}`},
			{"promote_run", `{"runId":"any"}`},
			{"update_workflow", `{"id":"signed","approvalPolicy":{}}`},
			{"update_workflow", `{"id":"signed","source":` + ungated + `}`},
			{"create_workflow", `{"workflow":{"approvalPolicy":{},"source":` + string(jsonx.Must(signedOff)) + `}}`},
			{"import_workflow_package", `{"workflowPackage":` + string(pkg) + `}`},
			{"update_board", `{"boardSlug":"b","lanes":[{"id":"all","label":"All","statuses":["shipped"]}]}`},
		} {
			if reply := a.result(call[0], call[1]); !strings.Contains(reply.Raw, "reserved for a person") {
				t.Errorf("%s %.80s: %.300s", call[0], call[1], reply.Raw)
			}
		}
		// Work that goes on after the call, such as the copilot's, has the same rights.
		if later, _, _ := a.hub.Tokens.Caller(t.Context(), ops.OwnersAgent(relays)); later.IsPerson() {
			t.Error("the agent became a person")
		}
	}
}

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/testkit"
	"github.com/stepwell/stepwell/test/e2e/rig"
)

// inProcess starts a hub that has the reference workflow.
func inProcess(t *testing.T) (*testkit.Hub, *rig.Client) {
	hub := testkit.New(t, testkit.Live())
	hub.RegisterPath(t, referenceDir)
	return hub, rig.Dial(hub.URL, testkit.OwnerToken)
}

func listTools(t *testing.T, client *rig.Client, query string) gjson.Result {
	t.Helper()
	response := client.HTTP(t, "POST", "/mcp"+query, `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`)
	tools := gjson.Get(response.Body, "result.tools")
	if len(tools.Array()) < 11 {
		t.Fatalf("tools/list answered %d: %s", response.Status, response.Body)
	}
	return tools
}

func TestEveryInputSchemaSuitsStrictClients(t *testing.T) {
	t.Parallel()
	_, client := inProcess(t)
	for _, tool := range listTools(t, client, "?toolsets=all").Array() {
		name, root := tool.Get("name").Str, tool.Get("inputSchema")
		if root.Get("type").Str != "object" || !root.Get("properties").IsObject() {
			t.Errorf("%s: the root is not an object with properties", name)
		}
		for _, keyword := range []string{"oneOf", "anyOf", "allOf"} {
			if root.Get(keyword).Exists() {
				t.Errorf("%s: the root has %s", name, keyword)
			}
		}
		walkSchema(t, name, root)
	}
}

func walkSchema(t *testing.T, path string, schema gjson.Result) {
	keywords := schema.Map()
	switch kind := keywords["type"]; {
	case !schema.IsObject():
		t.Errorf("%s is %s, not an object", path, schema.Raw)
	case keywords["$ref"].Exists():
		t.Errorf("%s has a $ref", path)
	case kind.Type != gjson.String:
		t.Errorf("%s has the type %s, not one string", path, kind.Raw)
	case kind.Str == "array" && !keywords["items"].Exists():
		t.Errorf("%s is an array without items", path)
	}
	for keyword, value := range keywords {
		switch keyword {
		case "items", "additionalProperties", "not":
			walkSchema(t, path+"/"+keyword, value)
		case "properties", "$defs", "oneOf", "anyOf", "allOf":
			value.ForEach(func(key, child gjson.Result) bool {
				walkSchema(t, path+"/"+keyword+"/"+key.String(), child)
				return true
			})
		}
	}
}

func TestTheToolListIsSmallAndStable(t *testing.T) {
	t.Parallel()
	hub, client := inProcess(t)
	core, all := listTools(t, client, ""), listTools(t, client, "?toolsets=all")
	t.Logf("core: %d tools in %d bytes; all: %d in %d", len(core.Array()), len(core.Raw), len(all.Array()), len(all.Raw))
	if len(core.Array()) > 32 || len(core.Raw) > 19_000 {
		t.Error("the core list may have at most 32 tools and 19 KB")
	}
	for _, name := range []string{
		"list_workflows", "get_workflow_protocol", "start_run", "start_run_batch", "execute_step", "advance_run",
		"submit_human_response", "get_run_state", "append_trace", "abandon_run", "create_workflow",
	} {
		expect(t, core, fmt.Sprintf(`#(name==%q).name`, name), name)
	}

	for i := range 100 {
		hub.Register(t, fmt.Sprintf(`{id: flow-%d, name: Flow, version: 1, steps: {ask: {description: Ask., execution: agent}}}`, i))
	}
	_, another := inProcess(t)
	for _, c := range []*rig.Client{client, another} {
		if listTools(t, c, "").Raw != core.Raw || listTools(t, c, "?toolsets=all").Raw != all.Raw {
			t.Error("the list changed")
		}
	}
}

func TestAnObjectSentAsAStringIsTheSameObject(t *testing.T) {
	t.Parallel()
	_, client := inProcess(t)
	// The subject and the key are declared strings, so they stay text though they look like JSON.
	const params = `{"subject":"{\"a\":1}"}`
	startWith := func(params string) gjson.Result {
		return client.Call(t, "start_run", fmt.Sprintf(`{"workflow_id":%q,"idempotency_key":"{\"k\":1}","params":%s}`, reference, params))
	}
	first := startWith(fmt.Sprintf("%q", params))
	expect(t, client.Call(t, "get_run_state", ofRun(first)), "params", params)

	same, other := startWith(params), startWith(referenceParams)
	expect(t, same, "run_id", first.Get("run_id").Str)
	expect(t, same, "deduped", "true")
	if same.Get("warnings.#").Int() >= other.Get("warnings.#").Int() {
		t.Errorf("the same params were warned of as much as others: %s and %s", same.Get("warnings"), other.Get("warnings"))
	}

	reply := step(t, rig.Agent{Hub: client, Answer: fmt.Sprintf("%q", answer("in quotes"))}, first)
	expect(t, reply, "next_actions.0.prompt", "Brief the team on this: in quotes")
}

func TestEitherSpellingOfTheIdempotencyKeyDeduplicates(t *testing.T) {
	t.Parallel()
	_, client := inProcess(t)
	startWith := func(spelling string) gjson.Result {
		return client.Call(t, "start_run", fmt.Sprintf(`{"workflow_id":%q,"params":%s,%q:"monday"}`, reference, referenceParams, spelling))
	}
	first := startWith("idempotencyKey")
	expect(t, first, "deduped", "false")
	for _, spelling := range []string{"idempotencyKey", "idempotency_key"} {
		again := startWith(spelling)
		expect(t, again, "run_id", first.Get("run_id").Str)
		expect(t, again, "deduped", "true")
	}
}

func TestTextAndStructuredContentAreEachComplete(t *testing.T) {
	t.Parallel()
	_, client := inProcess(t)
	call := func(tool, args string, needed ...string) gjson.Result {
		t.Helper()
		result := client.RPC(t, "tools/call", fmt.Sprintf(`{"name":%q,"arguments":%s}`, tool, args)).Get("result")
		structured := result.Get("structuredContent")
		expect(t, result, "content.#.type", `["text"]`)
		expect(t, result, "content.0.text", structured.Raw)
		for _, path := range needed {
			if structured.Get(path).String() == "" {
				t.Errorf("%s gave no %s: %s", tool, path, structured.Raw)
			}
		}
		return structured
	}
	started := call("start_run", fmt.Sprintf(`{"workflow_id":%q,"params":%s}`, reference, referenceParams),
		"next_actions.0.prompt", "next_actions.0.input_schema", "next_actions.0.instruction.call_with")
	execute := func(command, params string) string {
		return fmt.Sprintf(`{"run_id":%q,"command":%q,"params":%s}`, started.Get("run_id").Str, command, params)
	}
	call("execute_step", execute("findings", `{"text":7}`), "error_code", "agent_action", "errors.0", "error_details.errors.0.instancePath")
	call("execute_step", execute("brief", referenceAnswer), "agent_action", "blocked_reason.suggestion", "next_actions.0.prompt")
	call("execute_step", execute("findings", referenceAnswer), "next_actions.0.prompt")
	call("execute_step", execute("brief", referenceAnswer), "gate.display", "gate.choices", "next_actions.0.instruction.call_with.gate_id")
	call("start_run", `{"workflow_id":"absent"}`, "error_code", "agent_action", "errors.0")
	call("verify_run", `{"runId":"00000000-0000-4000-8000-000000000000"}`, "code", "error")
}

func TestAStepThatOutlastsTheCallStillFinishesOnce(t *testing.T) {
	t.Parallel()
	github := withIssue(t)
	project := github.Project(t, commentDir)
	rig.Write(t, project, ".env", github.Env)
	hub := testkit.New(t, testkit.Live())
	hub.RegisterPath(t, project)

	// A call stops waiting two seconds before its request's deadline.
	handler := hub.Handler()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), 2500*time.Millisecond)
		defer cancel()
		handler.ServeHTTP(w, r.WithContext(ctx))
	}))
	defer server.Close()
	hurried, args := rig.Dial(server.URL, testkit.OwnerToken), `{"workflow_id":"comment","idempotency_key":"slow","params":`+commentParams+`}`

	posting := github.Hold("POST")
	first := hurried.Call(t, "start_run", args)
	await(t, posting.Arrived, "the comment")
	retry := hurried.Call(t, "start_run", args)
	expect(t, retry, "deduped", "true")
	for _, reply := range []gjson.Result{first, retry, step(t, rig.Agent{Hub: hurried}, first)} {
		expect(t, reply, "status", "ok")
		expect(t, reply, "run_id", first.Get("run_id").Str)
		expect(t, reply, "next_actions.#.instruction.tool", `["advance_run"]`)
	}

	posting.Release()
	transcript := rig.Agent{Hub: rig.Dial(hub.URL, testkit.OwnerToken)}.Finish(t, first)
	contains(t, transcript.Shown(), "Posted: Seen by a wombat.")
	if requests := github.Requests(); len(requests) != 1 {
		t.Errorf("GitHub was asked:\n%s", strings.Join(requests, "\n"))
	}
}

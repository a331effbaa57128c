package app_test

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/testkit"
	"github.com/stepwell/stepwell/internal/testkit/updatestest"
)

const noteSource = `
id: note
name: Note
version: 1
steps:
  write: {description: Write a note., execution: agent}
  signoff: {description: Ask a person., execution: auto, depends_on: [write], trust: human_confirmed}
`

// records are what the samples refer to as $NAME. Each is made on first use, by calling
// a tool and taking one value from its reply.
var records = map[string]struct{ tool, args, value string }{
	"run":       {"start_run", `{"workflow_id":"note"}`, "run_id"},
	"run2":      {"start_run", `{"workflow_id":"note"}`, "run_id"},
	"gate":      {"execute_step", `{"run_id":$run2,"command":"write","params":{}}`, "gate.gate_id"},
	"endedRun":  {"cancel_run", `{"runId":$run}`, "run.id"},
	"pausedRun": {"pause_run", `{"runId":$run}`, "run.id"},
	"draft":     {"create_run_draft", `{"id":"note"}`, "draft.id"},
	"schedule":  {"create_schedule", `{"name":"Yearly","workflow":"note","cron":"@yearly"}`, "schedule.id"},
	"artifact":  {"put_artifact", `{"runId":$run,"name":"note.txt","content":"A note."}`, "artifact.id"},
	"endpoint":  {"upsert_workflow_endpoint", `{"endpoint":{"slug":"notes","workflow":"note","secret":"the secret of an endpoint"}}`, "endpoint.slug"},
	"runner":    {"register_runner", `{"name":"box","agent":true}`, "runner.id"},
	"session":   {"register_runner", `{"id":$runner,"name":"box","agent":true}`, "session"},
	"queued":    {"run_workflow", `{"session":$session,"id":"note","idempotencyKey":"queued"}`, "run.id"},
	"claim":     {"poll_runner", `{"run":$queued,"runnerId":$runner,"session":$session}`, "claim.claimId"},
	"pooled":    {"run_workflow", `{"id":"note","idempotencyKey":"pooled"}`, "run.id"},
	"taken":     {"next_task", `{"run":$pooled}`, "task.claim"},
	"reported":  {"report_task", `{"runId":$queued,"claimId":$claim,"commit":"` + strings.Repeat("c", 40) + `"}`, "accepted"},
	"card":      {"get_run_status", `{"reported":$reported,"runId":$queued}`, "approvals.0.id"},
	"approved":  {"approve_run", `{"approvalId":$card,"idempotencyKey":"approved"}`, "approval.id"},
	"item":      {"create_factory_item", `{"title":"Write a note"}`, "workItem.id"},
	"itemRun":   {"link_factory_item_run", `{"workItemId":$item,"runId":$run,"idempotencyKey":"linked"}`, "runId"},
	"board":     {"create_board", `{"slug":"notes","title":"Notes"}`, "board.slug"},
	"token":     {"create_token", `{"name":"spare"}`, "token.id"},
	"secret":    {"set_secret", `{"key":"SPARE","value":"a spare value"}`, "secret.key"},
	"variable":  {"set_var", `{"key":"spare","value":1}`, "var.key"},
	"bundle":    {"publish_workflow_bundle", `{"workflow":"note","code":$source,"language":"yaml"}`, "bundle.id"},
	"hook":      {"upsert_hook", `{"hook":{"slug":"preview","name":"Preview","kind":"vercel-preview","config":{"project":"site"}}}`, "hookProfile.slug"},
	"package":   {"export_workflow_package", `{"id":"note"}`, "workflowPackage"},
}

// usual is the value of a required argument, by its name.
var usual = map[string]string{
	"conversationId": "$conversation", "actionId": "$action",
	"id": `"note"`, "workflow_id": `"note"`, "workflow": `"note"`, "name": `"Sample"`, "title": `"Sample"`, "cron": `"@daily"`,
	"runId": "$run", "run_id": "$run", "approvalId": "$gate", "draftId": "$draft", "scheduleId": "$schedule", "artifactId": "$artifact",
	"slug": `"sample"`, "agent": `{"name":"Sample"}`, "skill": `{"name":"Sample"}`, "knowledge": `{"title":"Sample"}`,
	"workItemId": "$item", "boardSlug": "$board",
	"hookSlug": "$hook", "tokenId": "$token", "key": "$secret", "value": `"another value"`, "bundleId": "$bundle", "workflowPackage": "$package",
}

// samples are the arguments of the operations that the usual values would not let succeed.
var samples = map[string]string{
	"send_copilot_message":             `{"message":"What runs?","waitSeconds":0}`,
	"ask_assistant":                    `{"messages":[{"role":"user","content":"What runs?"}],"waitSeconds":0}`,
	"start_run_batch":                  `{"workflow_id":"note","items":[{"params":{}}]}`,
	"execute_step":                     `{"run_id":$run,"command":"write","params":{}}`,
	"release_task":                     `{"run_id":$pooled,"claim":$taken}`,
	"append_trace":                     `{"run_id":$run,"step_id":"write","entries":[{"event":"read"}]}`,
	"submit_human_response":            `{"run_id":$run2,"gate_id":$gate,"choice":"approve"}`,
	"get_step_output":                  `{"gate":$gate,"runId":$run2,"step":"write"}`,
	"create_workflow":                  `{"steps":[{"id":"think","description":"Think."}]}`,
	"update_workflow":                  `{"id":"note","workflow":{"description":"A short note."}}`,
	"publish_workflow_bundle":          `{"workflow":"note","code":$source,"language":"yaml"}`,
	"upsert_hook":                      `{"hook":{"slug":"other","name":"Other","kind":"vercel-preview","config":{"project":"site"}}}`,
	"poll_runner":                      `{"runnerId":$runner,"session":$session}`,
	"append_run_log":                   `{"runId":$run,"claimId":"ended","lines":["A line."]}`,
	"record_run_usage":                 `{"runId":$run,"claimId":"ended","totalTokens":5}`,
	"report_task":                      `{"runId":$run,"claimId":"ended"}`,
	"promote_run":                      `{"approved":$approved,"runId":$queued}`,
	"preview_factory_item_status_move": `{"status":"ready"}`,
	"unlink_factory_item_run":          `{"runId":$itemRun}`,
	"create_board":                     `{"slug":"sample"}`,
	"check_board_transition":           `{"fromStatus":"intake","toStatus":"ready"}`,
	"get_example_board_definition":     `{"slug":"software-delivery"}`,
	"validate_board_definition":        `{"definition":{"slug":"sample","title":"Sample"}}`,
	"import_board_definition":          `{"definition":{"slug":"sample","title":"Sample"}}`,
	"purge_run":                        `{"runId":$endedRun}`,
	"delete_var":                       `{"key":$variable}`,
	"send_event":                       `{"event":"paid","key":"o-1"}`,
	"retry_run":                        `{"runId":$endedRun}`,
	"resume_run":                       `{"runId":$pausedRun}`,
	"wait_for_run":                     `{"runId":$endedRun}`,
	"create_schedule":                  `{"name":"Daily","workflow":"note","cron":"@daily"}`,
	"get_workflow_endpoint":            `{"endpointSlug":$endpoint}`,
	"upsert_workflow_endpoint":         `{"endpoint":{"slug":$endpoint,"name":"Notes"}}`,
	"submit_workflow_endpoint":         `{"endpointSlug":$endpoint,"secret":"the secret of an endpoint","payload":{"feedback":"Shorter."}}`,
	"put_artifact":                     `{"runId":$run,"name":"more.txt","content":"More."}`,
}

// world is a hub in which nothing happens but what a test does.
type world struct {
	*testkit.Hub
	values map[string]string
}

func newWorld(t testing.TB, opts ...testkit.Option) *world {
	t.Helper()
	w := &world{values: map[string]string{"source": string(jsonx.Must(noteSource))}}
	w.Hub = testkit.New(t, append([]testkit.Option{testkit.WithMeter()}, opts...)...)
	updatestest.Enable(t, w.Updates)
	w.Register(t, noteSource)
	return w
}

// eachOperation runs test in a world of its own for each operation.
func eachOperation(t *testing.T, test func(t *testing.T, w *world, op *ops.Operation)) {
	t.Parallel()
	for _, op := range newWorld(t).Registry.All() {
		t.Run(op.Name, func(t *testing.T) {
			t.Parallel()
			if op.Toolset == "copilot" {
				test(t, newCopilotWorld(t), op)
			} else {
				test(t, newWorld(t), op)
			}
		})
	}
}

var reference = regexp.MustCompile(`\$\w+`)

func (w *world) fill(t testing.TB, args string) string {
	t.Helper()
	return reference.ReplaceAllStringFunc(args, func(ref string) string {
		name := ref[1:]
		if w.values[name] == "" {
			record := records[name]
			call, op := overMCP, w.Registry.Lookup(record.tool)
			if op.NoTool != "" {
				call = overREST
			}
			_, reply := call(t, w.Hub, testkit.OwnerToken, op, jsonx.Raw(w.fill(t, record.args)))
			if w.values[name] = reply.Get(record.value).Raw; w.values[name] == "" {
				t.Fatalf("%s gave no %s: %s", record.tool, record.value, reply.Raw)
			}
		}
		return w.values[name]
	})
}

// sample returns arguments with which the operation succeeds once, with a key if it writes.
func (w *world) sample(t testing.TB, op *ops.Operation) jsonx.Raw {
	t.Helper()
	args := jsonx.Raw(w.fill(t, samples[op.Name]))
	for _, arg := range op.Arguments() {
		key, _ := op.Argument(ops.KeyArgument)
		switch {
		case arg.Name == key.Name:
			args = jsonx.Set(args, arg.Name, jsonx.Must("the key"))
		case !arg.Required || jsonx.Member(args, arg.Name) != nil:
		case usual[arg.Name] == "":
			t.Fatalf("%s needs %s: add it to usual or to samples", op.Name, arg.Name)
		default:
			args = jsonx.Set(args, arg.Name, jsonx.Raw(w.fill(t, usual[arg.Name])))
		}
	}
	return jsonx.Merge(args, nil)
}

// commits counts the store's writes since the last count.
func (w *world) commits() int {
	usage := w.Meter.Take()
	return usage.Puts + usage.Transactions
}

// mint returns a new token's text and id.
func (w *world) mint(t *testing.T, args string) (token, id string) {
	t.Helper()
	reply := w.Do(t, "create_token", args)
	if !reply.Get("token.token").Exists() {
		t.Fatalf("create_token %s: %s", args, reply.Raw)
	}
	return reply.Get("token.token").Str, reply.Get("token.id").Str
}

// channel calls an operation, and returns the outcome's HTTP status. Over MCP, every success is 200.
type channel func(t testing.TB, hub *testkit.Hub, token string, op *ops.Operation, args jsonx.Raw) (int, testkit.Reply)

var channels = map[string]channel{"mcp": overMCP, "rest": overREST}

func overMCP(t testing.TB, hub *testkit.Hub, token string, op *ops.Operation, args jsonx.Raw) (int, testkit.Reply) {
	t.Helper()
	status, reply := hub.REST(t, token, http.MethodPost, "/mcp",
		fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, op.Name, args),
		"Accept", "application/json, text/event-stream")
	switch result := reply.Get("result.structuredContent"); {
	case status != http.StatusOK:
		return status, reply
	case !result.Exists():
		return http.StatusBadRequest, reply
	case reply.Get("result.isError").Bool():
		return int(result.Get("status").Int()), result
	case result.Get("error_code").Exists():
		// A step tool's refusal has no status; one for a missing scope names the scopes.
		if result.Get("error_details.required").Exists() {
			return http.StatusForbidden, result
		}
		return http.StatusConflict, result
	default:
		return status, result
	}
}

func overREST(t testing.TB, hub *testkit.Hub, token string, op *ops.Operation, args jsonx.Raw) (int, testkit.Reply) {
	t.Helper()
	path, body, header := restRequest(op, args)
	return hub.REST(t, token, op.Method, path, body, header...)
}

// restRequest puts each argument where the OpenAPI document says that it goes.
func restRequest(op *ops.Operation, args jsonx.Raw) (path, body string, header []string) {
	path, query, rest := "/api"+op.Path, url.Values{}, jsonx.Raw(nil)
	key, _ := op.Argument(ops.KeyArgument)
	for name, value := range jsonx.Members(args) {
		switch text := gjson.ParseBytes(value).String(); {
		case strings.Contains(path, "{"+name+"}"):
			path = strings.Replace(path, "{"+name+"}", url.PathEscape(text), 1)
		case name == key.Name:
			header = []string{"Idempotency-Key", text}
		case op.Method == http.MethodGet, op.Method == http.MethodDelete:
			query.Set(name, text)
		default:
			rest = jsonx.Set(rest, name, value)
		}
	}
	return strings.TrimSuffix(path+"?"+query.Encode(), "?"), string(rest), header
}

func succeeded(status int) bool { return status >= 200 && status < 400 }

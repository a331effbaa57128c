package app_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/testkit"
)

var everyScope = []string{"admin", "api", "mcp", "approvals", "runner", "read"}

// access states, apart from the declarations, which scopes may call each operation.
var access = map[string]string{
	"admin api mcp approvals runner read": `
		get_assistant_status list_copilot_conversations get_copilot_conversation
		whoami get_dashboard list_runners list_repo_options
		list_workflows search_workflows describe_workflow get_workflow_source list_workflow_versions get_workflow_protocol
		list_workflow_bundles get_workflow_bundle get_workflow_stats
		get_run_state verify_run get_step_output list_runs list_attention_runs wait_for_run get_run_status get_run_handoff
		get_run_events get_run_timeline get_run_diagnostics get_run_logs get_run_flow get_run_usage get_usage_summary
		list_agents list_skills search_knowledge list_vars
		list_hooks get_hook list_run_drafts get_run_draft list_schedules get_schedule preview_schedule
		list_factory_items get_factory_item preview_factory_item_status_move list_boards get_board describe_board_transitions check_board_transition
		list_board_definitions get_example_board_definition export_board_definition validate_board_definition
		list_pending_approvals list_approvals get_approval get_run_artifacts search_artifacts download_artifact`,
	"admin api mcp": `
		create_copilot_conversation send_copilot_message confirm_copilot_action archive_copilot_conversation ask_assistant
		start_run start_run_batch execute_step advance_run abandon_run append_trace create_workflow next_task release_task
		preflight_workflow run_workflow rerun_workflow_run retry_run send_event pause_run resume_run
		create_factory_item update_factory_item link_factory_item_run unlink_factory_item_run create_board update_board import_board_definition
		create_run_draft update_run_draft submit_run_draft discard_run_draft submit_workflow_endpoint`,
	"admin api mcp read":             `get_menu`,
	"admin api mcp runner":           `cancel_run put_artifact`,
	"admin api mcp approvals runner": `create_approval`,
	"admin runner":                   `register_runner poll_runner append_run_log record_run_usage report_task`,
	"admin approvals":                `submit_human_response approve_run reject_run request_changes_run promote_run`,
	"admin": `
		create_agent update_agent create_skill update_skill create_knowledge update_knowledge
		delete_factory_item upsert_hook validate_hook update_workflow delete_workflow publish_workflow_bundle
		export_workflow_package validate_workflow_package preview_workflow_import import_workflow_package
		create_schedule update_schedule enable_schedule disable_schedule delete_schedule run_schedule_now
		list_workflow_endpoints get_workflow_endpoint upsert_workflow_endpoint
		list_tokens list_token_scopes create_token revoke_token list_secrets set_secret delete_secret set_var delete_var get_audit_log list_alerts
		export_run purge_run get_update_status apply_update`,
}

func admitted(t *testing.T, operation string) []string {
	t.Helper()
	for scopes, names := range access {
		if slices.Contains(strings.Fields(names), operation) {
			return strings.Fields(scopes)
		}
	}
	t.Fatalf("%s is missing from the access table", operation)
	return nil
}

func withScope(scope string) string { return fmt.Sprintf(`{"name":%q,"scopes":[%q]}`, scope, scope) }

func TestEveryOperationWithEveryToken(t *testing.T) {
	eachOperation(t, func(t *testing.T, w *world, op *ops.Operation) {
		revoked, id := w.mint(t, `{"name":"revoked","scopes":["admin"]}`)
		expired, _ := w.mint(t, `{"name":"expired","scopes":["admin"],"expiresInDays":1}`)
		tokens := map[string]string{}
		for _, scope := range everyScope {
			tokens[scope], _ = w.mint(t, withScope(scope))
		}
		// Both work first, so that a cache of tokens would show.
		w.As(revoked).Do(t, "whoami", nil)
		w.As(expired).Do(t, "whoami", nil)
		w.Do(t, "revoke_token", `{"tokenId":%q}`, id)
		w.Clock.Advance(24*time.Hour + time.Second)
		// A token's first use is noted, which is not the operation's write.
		w.As(tokens["read"]).Do(t, "whoami", nil)
		args, scopes := w.sample(t, op), admitted(t, op.Name)

		for via, call := range channels {
			if via == "mcp" && op.NoTool != "" {
				continue
			}
			w.commits()
			for name, token := range map[string]string{"no": "", "a revoked": revoked, "an expired": expired} {
				if status, reply := call(t, w.Hub, token, op, args); status != http.StatusUnauthorized || reply.Raw != `{"error":"Unauthorized"}` || w.commits() > 0 {
					t.Errorf("%s with %s token: %d %s", via, name, status, reply.Raw)
				}
			}
			for _, scope := range everyScope {
				w.commits()
				// An earlier caller may have used the sample up, so a conflict or a missing record also shows admission.
				status, reply := call(t, w.Hub, tokens[scope], op, args)
				ok := succeeded(status) || op.Writes() && (status == http.StatusConflict || status == http.StatusNotFound)
				if op.Name == "get_copilot_conversation" && scope != "admin" {
					ok = status == http.StatusNotFound // The sample is the owner's.
				}
				// The runner holds no task of the sample's run.
				if !slices.Contains(scopes, scope) || op.Name == "cancel_run" && scope == "runner" {
					ok = status == http.StatusForbidden
				}
				if !ok {
					t.Errorf("%s with %s, where %s are admitted: %d %s", via, scope, scopes, status, reply.Raw)
				}
				if scope == "read" {
					checkReadWroteNothing(t, w, op, status)
				}
			}
		}
	})
}

// checkReadWroteNothing allows only the audit row of a refused write.
func checkReadWroteNothing(t *testing.T, w *world, op *ops.Operation, status int) {
	t.Helper()
	usage, audited := w.Meter.Take(), 0
	if op.Writes() {
		audited = 1
	}
	if usage.Puts != audited || usage.Transactions > 0 || op.Writes() && status != http.StatusForbidden {
		t.Errorf("a read token got %d, with %d puts and %d transactions", status, usage.Puts, usage.Transactions)
	}
}

func TestOnlyAdminsRegisterADefinition(t *testing.T) {
	w := newWorld(t)
	token, _ := w.mint(t, withScope("api"))
	body := w.fill(t, `{"workflow":{"source":$source}}`)
	if status, reply := w.REST(t, token, "POST", "/api/workflows", body); status != http.StatusForbidden {
		t.Errorf("an api token got %d %s", status, reply.Raw)
	}
	if status, reply := w.REST(t, testkit.OwnerToken, "POST", "/api/workflows", body); status != http.StatusOK {
		t.Errorf("the owner got %d %s", status, reply.Raw)
	}
}

func (w *world) tools(t *testing.T, token, toolsets string) []testkit.Reply {
	t.Helper()
	_, reply := w.REST(t, token, "POST", "/mcp?toolsets="+toolsets, `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`,
		"Accept", "application/json, text/event-stream")
	return reply.Get("result.tools").Array()
}

func (w *world) listed(t *testing.T, token, toolsets string) (names []string) {
	t.Helper()
	for _, tool := range w.tools(t, token, toolsets) {
		names = append(names, tool.Get("name").Str)
	}
	return names
}

func TestToolsAreListedByScopeAndToolset(t *testing.T) {
	w := newWorld(t)
	toolsets := map[string]bool{"": true, "core": true, "all": true, "tokens,schedules": true}
	for _, op := range w.Registry.All() {
		toolsets[op.Toolset] = true
	}
	for _, scope := range everyScope {
		token, _ := w.mint(t, withScope(scope))
		for asked := range toolsets {
			var want []string
			for _, op := range w.Registry.All() {
				wanted := op.Core || asked == "all" || slices.Contains(strings.Split(asked, ","), op.Toolset)
				if wanted && op.NoTool == "" && slices.Contains(admitted(t, op.Name), scope) {
					want = append(want, op.Name)
				}
			}
			if got := w.listed(t, token, asked); !slices.Equal(got, want) {
				t.Errorf("%s with toolsets %q:\n got %s\nwant %s", scope, asked, got, want)
			}
		}
	}
	core := w.listed(t, testkit.OwnerToken, "")
	for name := range strings.FieldsSeq("get_menu preflight_workflow run_workflow get_run_timeline approve_run get_run_handoff download_artifact") {
		if !slices.Contains(core, name) {
			t.Errorf("%s is part of the recommended flow, and is not listed by default", name)
		}
	}
}

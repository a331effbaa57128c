package app_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/testkit"
)

// marks say whether a tool is for admins alone, and whether it refuses a call without an idempotency key.
type marks struct{ admin, keyed bool }

// hubTools are the names that hub clients call.
var hubTools = map[marks]string{
	{admin: false, keyed: false}: `
		archive_copilot_conversation ask_assistant cancel_run check_board_transition create_approval create_board create_copilot_conversation
		create_factory_item create_run_draft describe_board_transitions describe_workflow discard_run_draft download_artifact
		export_board_definition get_approval get_assistant_status get_board get_copilot_conversation get_dashboard get_example_board_definition
		get_factory_item get_hook get_menu get_run_artifacts get_run_diagnostics get_run_draft get_run_events get_run_handoff get_run_logs
		get_run_status get_run_timeline get_schedule get_workflow_bundle get_workflow_source import_board_definition list_agents list_approvals
		list_board_definitions list_boards list_copilot_conversations list_factory_items list_hooks list_pending_approvals list_repo_options
		list_run_drafts list_runners list_runs list_schedules list_skills list_workflow_bundles list_workflow_versions list_workflows
		preflight_workflow preview_factory_item_status_move preview_schedule promote_run rerun_workflow_run retry_run search_artifacts
		search_knowledge search_workflows submit_workflow_endpoint update_board update_factory_item update_run_draft validate_board_definition
		whoami`,
	{admin: false, keyed: true}: `
		approve_run confirm_copilot_action link_factory_item_run reject_run request_changes_run run_workflow send_copilot_message
		submit_run_draft unlink_factory_item_run`,
	{admin: true, keyed: false}: `
		apply_update create_agent create_knowledge create_schedule create_skill create_token create_workflow delete_factory_item
		delete_schedule delete_secret delete_workflow disable_schedule enable_schedule export_workflow_package get_audit_log get_update_status
		get_workflow_endpoint import_workflow_package list_alerts list_secrets list_tokens list_workflow_endpoints preview_workflow_import
		publish_workflow_bundle revoke_token set_secret update_agent update_knowledge update_schedule update_skill update_workflow upsert_hook
		upsert_workflow_endpoint validate_hook validate_workflow_package`,
	{admin: true, keyed: true}: `
		run_schedule_now`,
}

var stepTools = strings.Fields(`list_workflows get_workflow_protocol create_workflow start_run start_run_batch execute_step
	submit_human_response get_run_state advance_run abandon_run append_trace`)

func TestTheWholeSurfaceIsListedWithItsMarks(t *testing.T) {
	w := newWorld(t)
	admin, _ := w.mint(t, withScope("admin"))
	other, _ := w.mint(t, `{"name":"other","scopes":["api","approvals","runner","read"]}`)
	tools, open := map[string]testkit.Reply{}, w.listed(t, other, "all")
	for _, tool := range w.tools(t, admin, "all") {
		tools[tool.Get("name").Str] = tool
	}
	count := 0
	for want, names := range hubTools {
		for name := range strings.FieldsSeq(names) {
			count++
			// A step tool too, it lets any writer submit steps; TestOnlyAdminsRegisterADefinition holds its mark.
			want := marks{admin: want.admin && name != "create_workflow", keyed: want.keyed}
			got := marks{admin: !slices.Contains(open, name), keyed: tools[name].Get(`inputSchema.required.#(=="` + ops.KeyArgument + `")`).Exists()}
			if !tools[name].Exists() || got != want {
				t.Errorf("%s: listed is %t, with %+v; want %+v", name, tools[name].Exists(), got, want)
			}
		}
	}
	for _, name := range stepTools {
		if !tools[name].Exists() {
			t.Errorf("%s is not listed", name)
		}
	}
	if count != 112 || len(stepTools) != 11 {
		t.Errorf("the tables hold %d hub tools and %d step tools", count, len(stepTools))
	}
}

// Each call has a world of its own, so that none is a replay or finds its sample used up.
func TestEveryOperationSucceedsOverEveryChannel(t *testing.T) {
	for via, call := range channels {
		t.Run(via, func(t *testing.T) {
			eachOperation(t, func(t *testing.T, w *world, op *ops.Operation) {
				if via == "mcp" && op.NoTool != "" {
					return
				}
				status, reply := call(t, w.Hub, testkit.OwnerToken, op, w.sample(t, op))
				if !succeeded(status) || reply.Get("error").Str != "" || reply.Get("error_code").Str != "" {
					t.Errorf("%d %s", status, reply.Raw)
				}
			})
		})
	}
}

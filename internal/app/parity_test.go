package app_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/testkit"
)

// aliases are the other names that clients use.
var aliases = map[string]string{
	"list_capabilities": "list_workflows", "search_capabilities": "search_workflows", "list_capability_versions": "list_workflow_versions",
	"describe_capability": "describe_workflow", "get_capability_source": "get_workflow_source",
	"run_capability": "run_workflow", "preflight_capability": "preflight_workflow", "rerun_run": "rerun_workflow_run",
	"list_work_items": "list_factory_items", "get_work_item": "get_factory_item", "create_work_item": "create_factory_item",
	"update_work_item": "update_factory_item", "delete_work_item": "delete_factory_item",
	"link_work_item_run": "link_factory_item_run", "unlink_work_item_run": "unlink_factory_item_run",
}

// argumentAliases are the other names of a required argument, in every hub tool that has it.
var argumentAliases = map[string][]string{
	"id": {"workflow", "capability", "slug"}, "workflowPackage": {"package"},
	"draftId": {"id"}, "scheduleId": {"id"}, "artifactId": {"id"}, "tokenId": {"id"}, "bundleId": {"id"}, "workItemId": {"id"},
	"boardSlug": {"slug"}, "hookSlug": {"slug"}, "endpointSlug": {"slug"},
}

var pathParameter = regexp.MustCompile(`\{(\w+)\}`)

func TestEveryOperationHasAToolAndARoute(t *testing.T) {
	w := newWorld(t)
	tools, routes := w.listed(t, testkit.OwnerToken, "all"), map[string]string{}
	for _, op := range w.Registry.All() {
		if slices.Contains(tools, op.Name) == (op.NoTool != "") {
			t.Errorf("%s must either be a tool or say why it is none", op.Name)
		}
		if op.Description == "" || op.Toolset == "" && op.NoTool == "" {
			t.Errorf("%s lacks a description or a toolset", op.Name)
		}
		if !slices.Contains([]string{"GET", "POST", "PUT", "PATCH", "DELETE"}, op.Method) || !strings.HasPrefix(op.Path, "/") || strings.Contains(op.Path, "?") {
			t.Errorf("%s has no valid route: %q %q", op.Name, op.Method, op.Path)
		}
		route := op.Method + " " + pathParameter.ReplaceAllString(op.Path, "{}")
		if other := routes[route]; other != "" {
			t.Errorf("%s and %s share the route %s", op.Name, other, route)
		}
		routes[route] = op.Name
		for _, match := range pathParameter.FindAllStringSubmatch(op.Path, -1) {
			if arg, _ := op.Argument(match[1]); arg.Name != match[1] || !arg.Required {
				t.Errorf("%s: %s is not a required argument", op.Name, match[0])
			}
		}
		if arg, _ := op.Argument(op.Body); op.Body != "" && arg.Type != "object" {
			t.Errorf("%s: its Body, %s, is not an object argument", op.Name, op.Body)
		}
		for _, field := range []string{op.Text, op.Redirect} {
			if field != "" && jsonx.Member(jsonx.Member(op.OutputSchema(), "properties"), field) == nil {
				t.Errorf("%s: its reply has no %s", op.Name, field)
			}
		}
		if keyed := strings.Fields(hubTools[marks{keyed: true}] + hubTools[marks{admin: true, keyed: true}]); op.NeedsKey != slices.Contains(keyed, op.Name) {
			t.Errorf("%s: NeedsKey is %t", op.Name, op.NeedsKey)
		}
	}
	for _, names := range access {
		for name := range strings.FieldsSeq(names) {
			if op := w.Registry.Lookup(name); op == nil || op.Name != name {
				t.Errorf("%s is not declared", name)
			}
		}
	}
}

func TestAliasesAreAcceptedAndNeverListed(t *testing.T) {
	for alias, name := range aliases {
		if op := newWorld(t).Registry.Lookup(alias); op == nil || op.Name != name {
			t.Errorf("%s is not an alias of %s", alias, name)
		}
	}
	eachOperation(t, func(t *testing.T, w *world, op *ops.Operation) {
		for _, alias := range op.Aliases {
			if slices.Contains(w.listed(t, testkit.OwnerToken, "all"), alias) {
				t.Errorf("%s is listed", alias)
			}
			if status, reply := overMCP(t, w.Hub, testkit.OwnerToken, &ops.Operation{Spec: ops.Spec{Name: alias}}, w.sample(t, op)); !succeeded(status) {
				t.Errorf("%s: %s", alias, reply.Raw)
			}
		}
		taken := map[string]string{}
		for _, arg := range op.Arguments() {
			for _, name := range append([]string{arg.Name}, arg.Aliases...) {
				if found, _ := op.Argument(name); found.Name != arg.Name || taken[name] != "" {
					t.Errorf("%s names both %s and %s", name, arg.Name, found.Name)
				}
				taken[name] = arg.Name
			}
			for _, alias := range argumentAliases[arg.Name] {
				if _, found := op.Argument(alias); arg.Required && !found {
					t.Errorf("%s is not accepted for %s", alias, arg.Name)
				}
			}
		}
	})
}

func TestTheRequestsOfHubClients(t *testing.T) {
	w := newWorld(t)
	// The rows run in order.
	for _, c := range []struct{ method, path, body, field, want string }{
		{"POST", "/workflows", `{"slug":"memo","name":"Memo","workflow":{"code":"echo","language":"sh"}}`, "workflow.slug", "memo"},
		{"PATCH", "/workflows/memo", `{"slug":"memo","category":"Paper"}`, "workflow.category", "Paper"},
		{"PATCH", "/workflows/memo", `{"patch":{"category":"Mail"}}`, "workflow.category", "Mail"},
		{"POST", "/workflows", `{"steps":[{"id":"think","description":"Think."}],"colour":"red"}`, "warnings.#", "1"},
		{"GET", "/workflows?q=memo", "", "workflows.#.slug", `["memo"]`},
		{"POST", "/run-drafts", `{"workflow":"note"}`, "draft.status", "ready"},
		{"POST", "/schedules", `{"name":"Daily","workflowSlug":"note","cron":"@daily"}`, "schedule.state", "enabled"},
		{"POST", "/workflow-bundles", `{"capabilitySlug":"memo","code":"true","language":"sh"}`, "bundle.capabilitySlug", "memo"},
		{"GET", "/schedules/preview?cron=0+9+*+*+1&timezone=Europe%2FParis", "", "nextRuns.#", "5"},
		{"GET", "/runs?q=note&limit=1", "", "runs.#", "0"},
	} {
		if status, reply := w.REST(t, testkit.OwnerToken, c.method, "/api"+c.path, c.body); !succeeded(status) || reply.Get(c.field).String() != c.want {
			t.Errorf("%s %s %s: got %d %s, want %s = %s", c.method, c.path, c.body, status, reply.Raw, c.field, c.want)
		}
	}
}

package workflows_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/storage/store"
	"github.com/stepwell/stepwell/internal/testkit"
)

const note = `id: note
name: Note
version: 7
secrets: [FROM_FILE]
params_schema: {type: object, properties: {topic: {type: string}}}
steps:
  write: {description: Write it., execution: agent}
  check: {description: Check it., execution: agent, depends_on: [write]}
`

type hub struct {
	*testkit.Hub
	t *testing.T
}

func start(t *testing.T) hub {
	t.Parallel()
	return hub{testkit.New(t, testkit.WithSystemClock()), t}
}

// rest invokes an operation as the REST driver does, and gives a failure as its body.
func (h hub) rest(caller ops.Caller, tool, members string, values ...any) testkit.Reply {
	out, err := h.Registry.Invoke(h.t.Context(), ops.Origin{Caller: caller, Channel: "rest"}, tool, fmt.Appendf(nil, "{"+members+"}", values...))
	if err != nil {
		out = ops.ErrorBody(fault.As(err))
	}
	return testkit.JSON(h.t, out)
}

var agent = ops.Caller{ID: "agent", Name: "agent", Scopes: ops.Writers}

func TestSubmissionShapes(t *testing.T) {
	h := start(t)
	for _, shape := range []string{
		`"workflow":{"name":"Say Hi","workflow":{"source":%q}}`, `"workflow":{"name":"Say Hi","workflow":{"sourceBytes":%q}}`,
		`"definition":{"name":"Say Hi","workflow":{"code":%q}}`, `"workflow":{"name":"Say Hi","code":%q}`,
		`"name":"Say Hi","workflow":{"code":%q}`, `"name":"Say Hi","code":%q`,
	} {
		h.Do(t, "create_workflow", shape, "export default {\n  name: 'x',\n}").
			Want("workflow.slug=say-hi", "workflow.version=1", "workflow.category=General", "workflow.workflow.language=tsx", "warnings~runner")
	}
	_, b, err := h.Workflows.Current(t.Context(), h.Backends.DB.Begin(), "say-hi")
	if err != nil || b.Language != "tsx" || b.Def.Step("main").Handler != "language:tsx" || !strings.HasPrefix(b.Source, "export") {
		t.Fatalf("got %+v, %v", b, err)
	}
	h.Do(t, "update_workflow", `"id":"say-hi","workflow":{"code":"echo hi","language":"sh"}`).Want("workflow.name=Say Hi", "workflow.version=2")
	h.Do(t, "update_workflow", `"id":"say-hi","workflow":{"code":"echo ho"}`).Want("workflow.workflow.language=sh")

	h.Do(t, "create_workflow", `"workflow":{"source":%q}`, note).Want("workflow.slug=note", "workflow.label=7", "workflow.workflow.language=yaml")
	h.Do(t, "create_workflow", `"workflow":{"source":%q,"slug":"memo","name":"Memo","inputSchema":{"required":["x"]},"workflow":{"secrets":["B"]}}`, note).
		Want(`workflow.workflow.secrets=["B","FROM_FILE"]`)
	h.Do(t, "get_workflow_protocol", `"workflow_id":"memo"`).Want("workflow_id=memo", "name=Memo", `params_schema={"required":["x"]}`)
	h.Do(t, "start_run", `"workflow_id":"memo"`).Want("status=error")
}

func TestRefusals(t *testing.T) {
	h := start(t)
	for members, problem := range map[string]string{
		`"source":"id: x\nsteps: [\n"`:                                                  "source:",
		`"name":"x","code":"id x\nname: X\n"`:                                           "source:",
		`"name":"x","code":"  id: x\n  stepz: 1\n"`:                                     "source:2",
		`"name":"x","code":"{\"id\":\"x\","`:                                            "source:",
		`"source":"id: x\nsecrets: [sk-live]"`:                                          "never values",
		`"code":"run()"`:                                                                "name is required",
		`"name":"x","slug":"a/b","code":"run()"`:                                        "slug",
		`"name":"x","workflow":{"entry":"a.tsx"}`:                                       "entry path",
		`"name":"x","code":"a","workflow":{"code":"b"}`:                                 "twice",
		`"name":"x","code":"a","inputSchema":{"type":"nothing"}`:                        "inputSchema",
		`"name":"x","code":"a","approvalPolicy":{"fallback":"maybe","timeoutMs":5}`:     "fallback",
		`"name":"x","code":"a","approvalPolicy":{"fallback":"reject"}`:                  "timeoutMs",
		`"name":"x","code":"a","approvalPolicy":{"quorum":2,"approvers":["ops","ops"]}`: "quorum",
	} {
		h.rest(ops.Owner, "create_workflow", `"workflow":{`+members+`}`).Want("status=400", "errors~"+problem)
		h.Do(t, "create_workflow", `"workflow":{`+members+`}`).Want("status=error", "agent_action=provide_input", "errors~"+problem)
	}
	h.rest(ops.Owner, "create_workflow", `"name":"x","workflow":{"entry":"a.tsx"}`).Want("code=workflow_source_required")
	h.rest(ops.Owner, "create_workflow", `"name":"x","code":%q`, strings.Repeat("a", 500<<10+1)).Want("status=413")
	h.rest(agent, "create_workflow", `"workflow":{"source":%q}`, note).Want("status=403", `required=["admin"]`)
	h.Do(t, "list_workflows", `"all":true`).Want("workflows.#=0")
}

func TestUpdateKeepsWhatItIsNotGiven(t *testing.T) {
	h := start(t)
	before := h.Do(t, "create_workflow", `"workflow":{"source":%q,"name":"Mine","category":"Docs","keywords":["k"],"requiredSkills":["s"],"maxRunMinutes":5,
		"outputSchema":{"type":"object"},"approvalPolicy":{"required":true},"workflow":{"adminOnly":true,"secrets":["B"],"hooks":{"allowedProfiles":["*"]}}}`, note).Get("workflow")
	after := h.Do(t, "update_workflow", `"id":"note","patch":{"description":"New","slug":"other"}`).
		Want("workflow.description=New", "workflow.version=2", "warnings~slug").Get("workflow")
	for key, value := range before.ForEach {
		if !strings.Contains("description version definitionHash updatedAt", key.Str) && after.Get(key.Str).Raw != value.Raw {
			t.Errorf("%s went from %s to %s", key.Str, value.Raw, after.Get(key.Str).Raw)
		}
	}
	h.Do(t, "update_workflow", `"id":"note","workflow":`+after.Raw).Want("workflow.version=2")
	h.Do(t, "update_workflow", `"id":"note","category":"Ops","keywords":[]`).Want("workflow.version=2", "workflow.category=Ops", "workflow.keywords=[]")
	h.Do(t, "update_workflow", `"id":"note","workflow":{"workflow":{"source":%q}}`, note+"# Edited\n").Want("workflow.version=3", "workflow.workflow.adminOnly=true")
	h.Do(t, "create_workflow", `"workflow":{"source":%q}`, note).Want("workflow.version=4", "workflow.category=General", "workflow.workflow.adminOnly=true")
	h.Do(t, "create_workflow", `"workflow":{"source":%q,"approvalPolicy":{},"adminOnly":false}`, note).Want("warnings~approval", "warnings~admins")
}

func TestRegisteringAgainKeepsWhatTheHubSet(t *testing.T) {
	h := start(t)
	file := filepath.Join(t.TempDir(), "workflow.yaml")
	register := func(source string) int {
		if err := os.WriteFile(file, []byte(source), 0o600); err != nil {
			t.Fatal(err)
		}
		return h.RegisterPath(t, file).Version
	}
	register(note)
	h.Do(t, "update_workflow", `"id":"note","workflow":`+h.Do(t, "describe_workflow", `"id":"note"`).Get("workflow").Raw).Want("workflow.version=1")
	h.Do(t, "update_workflow", `"id":"note","workflow":{"name":"Note","description":"Ours","category":"Docs","secrets":["B"],"approvalPolicy":{"required":true}}`)
	h.Do(t, "delete_workflow", `"id":"note"`).Want("deleted=true")
	if got := register(note); got != 2 {
		t.Errorf("the same file made version %d", got)
	}
	register(strings.NewReplacer("name: Note", "name: Renamed", "FROM_FILE", "C").Replace(note))
	h.Do(t, "describe_capability", `"slug":"note"`).Want("workflow.version=3", "workflow.name=Renamed", "workflow.description=Ours", "workflow.category=Docs",
		"workflow.enabled=false", "workflow.approvalPolicy.required=true", `workflow.workflow.secrets=["B","C"]`)
}

func TestARunKeepsItsVersion(t *testing.T) {
	h := start(t)
	first := h.Do(t, "create_workflow", `"workflow":{"source":%q}`, note).Get("workflow.workflow.bundleId").Str
	run := h.Do(t, "start_run", `"workflow_id":"note"`).Get("run_id").Str
	h.Do(t, "update_workflow", `"id":"note","workflow":{"source":%q}`, strings.ReplaceAll(note, "check:", "review:")).Want("workflow.version=2")
	h.Do(t, "execute_step", `"run_id":%q,"command":"write","params":{}`, run).Want(`next_actions.#.instruction.params.command=["check"]`)

	h.Do(t, "list_workflow_versions", `"id":"note"`).Want("versions.#.version=[2,1]", "versions.1.bundleId="+first)
	h.Do(t, "get_workflow_source", `"id":"note","version":1`).Want("code="+note, "bundleVersion=1", `graph.edges=[{"source":"write","target":"check"}]`)
	h.Do(t, "get_workflow_source", `"id":"note"`).Want(`graph.nodes.#.id=["write","review"]`, "bundleVersion=2")
	h.Do(t, "describe_workflow", `"id":"note","version":9`).Want("status=404")
	h.Do(t, "update_workflow", `"id":"note","workflow":{"bundleId":%q}`, first).Want("workflow.version=3", "workflow.workflow.bundleId="+first)
}

func TestListsAndSearch(t *testing.T) {
	h := start(t)
	h.Register(t, note)
	h.Do(t, "create_workflow", `"name":"Zeta","category":"Build","keywords":["Deploy"],"code":"run()"`)
	h.Do(t, "create_workflow", `"name":"Off","enabled":false,"code":"run()"`)
	plan := h.Do(t, "create_workflow", `"steps":[{"id":"x","description":"X"}]`).Get("data.workflow_id").Str
	h.Do(t, "list_workflows", "").Want(`workflows.#.id=["zeta","note"]`, "workflows.#.version=[1,7]", "status=ok")
	h.Do(t, "list_workflows", `"all":true`).Want(`workflows.#.slug=["zeta","note","off"]`)
	h.rest(agent, "list_workflows", `"all":true`).Want("workflows.#=2", "warnings~admin")
	h.Do(t, "list_workflows", `"plans":true`).Want(`workflows.#.id=["` + plan + `"]`)
	h.Do(t, "list_workflows", `"cursor":%q`, h.Do(t, "list_workflows", `"limit":1`).Get("nextCursor").Str).Want(`workflows.#.id=["note"]`)
	h.Do(t, "search_workflows", `"query":"DEPL"`).Want(`workflows.#.id=["zeta"]`)
	h.Do(t, "get_workflow_source", `"id":%q`, plan).Want("available=false", "graph.nodes.0.id=x")
	h.Do(t, "update_workflow", `"id":%q,"workflow":{"enabled":false}`, plan).Want("workflow.version=1", "workflow.enabled=false")
}

func TestDisablingIsOneTransaction(t *testing.T) {
	h := start(t)
	h.ExpectFailures()
	failure, told := errors.New("refused"), 0
	h.Workflows.OnDisable = append(h.Workflows.OnDisable, func(context.Context, *ops.Call, string) error { told++; return failure })
	h.rest(ops.Owner, "create_workflow", `"source":%q`, note)
	h.rest(ops.Owner, "delete_workflow", `"id":"note"`).Want("status=500")
	h.Do(t, "describe_workflow", `"id":"note"`).Want("workflow.enabled=true")
	failure = nil
	h.rest(ops.Owner, "update_workflow", `"id":"note","enabled":false`).Want("workflow.enabled=false")
	h.rest(ops.Owner, "delete_workflow", `"id":"note"`).Want("deleted=true", "workflow.version=1")
	h.Do(t, "start_run", `"workflow_id":"note"`).Want("error_code=STATE_WORKFLOW_NOT_FOUND")
	var actions []string
	for row, err := range ops.AuditRows.All(t.Context(), h.Backends.DB.Begin(), store.Query{}) {
		if err != nil {
			t.Fatal(err)
		}
		actions = append(actions, row.Action+" "+row.Target)
	}
	if got := strings.Join(actions, ","); told != 2 || got != "workflow.created note,workflow.updated note,workflow.deleted note" {
		t.Errorf("told %d times, audited %s", told, got)
	}
}

func TestBundles(t *testing.T) {
	h := start(t)
	id := h.Do(t, "publish_workflow_bundle", `"capabilitySlug":"job","code":"echo 1","language":"sh"`).Want("bundle.version=1").Get("bundle.id").Str
	h.Do(t, "create_workflow", `"workflow":{"name":"Job","workflow":{"bundleId":%q}}`, id).Want("workflow.workflow.bundleId="+id, "workflow.workflow.language=sh")
	h.Do(t, "publish_workflow_bundle", `"workflow":"job","code":"echo 2"`).Want("bundle.version=2")
	h.Do(t, "publish_workflow_bundle", `"workflow":"job2","code":"echo 2"`).Want("bundle.version=1")
	h.Do(t, "get_workflow_source", `"id":"job"`).Want("code=echo 1")
	h.Do(t, "list_workflow_bundles", `"workflow":"job"`).Want("bundles.#.version=[2,1]", "bundles.#.code=[]")
	h.Do(t, "list_workflow_bundles", "").Want("bundles.#=3")
	h.Do(t, "get_workflow_bundle", `"id":%q`, id).Want("bundle.code=echo 1", fmt.Sprintf("bundle.sha256=%x", sha256.Sum256([]byte("echo 1"))))
}

func TestPackageTravels(t *testing.T) {
	from, to := start(t), hub{testkit.New(t, testkit.Live()), t}
	from.RegisterPath(t, "../../../examples/release-notes")
	from.Do(t, "update_workflow", `"id":"release-notes","approvalPolicy":{"required":true},"secrets":["TOKEN"]`)
	pkg := from.Do(t, "export_workflow_package", `"id":"release-notes"`).Want("workflowPackage.workflow.files~release-editor.md").Get("workflowPackage").Raw
	if root, err := filepath.Abs("../../../examples"); err != nil || strings.Contains(pkg, root) || strings.Contains(pkg, "bundleId") {
		t.Errorf("the package holds something local (%v): %s", err, pkg)
	}
	to.Do(t, "preview_workflow_import", `"slug":"notes","package":`+pkg).Want("report.targetSlug=notes", "capability.enabled=false")
	to.Do(t, "list_workflows", `"all":true`).Want("workflows.#=0")
	to.Do(t, "import_workflow_package", `"slug":"notes","workflowPackage":`+pkg).Want("bundle.capabilitySlug=notes", "capability.enabled=false",
		"capability.approvalPolicy.required=true", `capability.workflow.secrets=["TOKEN"]`)
	to.Do(t, "get_workflow_source", `"id":"notes"`).Want("files=" + gjson.Get(pkg, "workflow.files").Raw)
	to.Do(t, "import_workflow_package", `"workflowPackage":`+strings.Replace(pkg, `"required":true`, `"required":false`, 1)).
		Want("status=400", "errors~contentHash", "report.valid=false")
}

func TestPackageHashIsOfSortedJSON(t *testing.T) {
	h := start(t)
	sorted := `{"capability":{"inputSchema":null,"maxRunMinutes":null,"name":"Café <b>","workflow":{"entry":"x.tsx"}},` +
		`"requirements":{"runnerTags":["gpu"]},"schema":"runyard.workflow-package.v1","workflow":{"code":"run()\n","language":"tsx"}}`
	pkg := fmt.Sprintf(`"package":{"workflow": {"language":"tsx","code":"run()\n"},"schema":"runyard.workflow-package.v1","requirements":{"runnerTags":["gpu"]},
		"contentHash":"%x","capability":{"name":"Caf\u00e9 \u003cb>","workflow":{"entry":"x.tsx"},"maxRunMinutes":null,"inputSchema":null}}`, sha256.Sum256([]byte(sorted)))
	h.Do(t, "validate_workflow_package", pkg).Want("report.valid=true", "report.sizeBytes=6")
	h.Do(t, "import_workflow_package", pkg).Want(`capability.requiredRunnerTags=["gpu"]`)
	h.Do(t, "validate_workflow_package", strings.Replace(pkg, `"code"`, `"sha256":"00","code"`, 1)).Want("errors~workflow.sha256")
}

func TestADefinitionAsTheWholeBody(t *testing.T) {
	h := start(t)
	send := func(method, path, body string, status int) testkit.Reply {
		t.Helper()
		request := httptest.NewRequestWithContext(t.Context(), method, h.URL+"/api"+path, strings.NewReader(body))
		request.Header.Set("Authorization", "Bearer "+testkit.OwnerToken)
		request.Header.Set("Content-Type", "application/json")
		response := httptest.NewRecorder()
		h.Handler().ServeHTTP(response, request)
		if response.Code != status {
			t.Errorf("%s %s: %d %s", method, path, response.Code, response.Body)
		}
		return testkit.JSON(t, response.Body.String())
	}
	send("POST", "/workflows", `{"name":"Job","slug":"j","approvalPolicy":{"required":true},"workflow":{"source":"run()","adminOnly":true}}`, 200).
		Want("workflow.slug=j", "workflow.approvalPolicy.required=true", "workflow.workflow.adminOnly=true")
	send("POST", "/workflows", `{"name":"Job","code":"run()","approvalPolicy":{"quorum":0}}`, 400).Want("error~quorum")
	send("PATCH", "/workflows/j", `{"slug":"other","enabled":false}`, 200).Want("workflow.slug=j", "workflow.enabled=false")
	send("GET", "/workflows?all=1&q=job", "", 200).Want("workflows.#=1")
}

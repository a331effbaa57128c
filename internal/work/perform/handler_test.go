package perform_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/app/workers"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/library/project"
	"github.com/stepwell/stepwell/internal/library/workflows"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/testkit"
)

var flowHead = testkit.Workflow("w", "")

// workshop is a hub with a project, whose worker runs when a call has returned.
type workshop struct {
	*testkit.Hub
	t   *testing.T
	dir string
	log bytes.Buffer
}

func newWorkshop(t *testing.T, files map[string]string) *workshop {
	w := &workshop{t: t, dir: t.TempDir()}
	for name, text := range files {
		w.write(name, text)
	}
	w.Hub = testkit.New(t, testkit.WithProject(w.dir))
	w.RegisterPath(t, w.dir)
	return w
}

func (w *workshop) write(name, text string) {
	if err := os.WriteFile(filepath.Join(w.dir, name), []byte(text), 0o600); err != nil {
		w.t.Fatal(err)
	}
}

func (w *workshop) call(tool, args string) gjson.Result {
	w.t.Helper()
	ctx := ops.WithLogger(w.t.Context(), slog.New(slog.NewTextHandler(&w.log, nil)))
	reply, err := w.Registry.Invoke(ctx, ops.Origin{Caller: ops.Owner, NoWait: true}, tool, jsonx.Raw(args))
	if err == nil {
		err = workers.Finish(ctx, w.App)
	}
	if err != nil {
		w.t.Fatal(err)
	}
	return gjson.ParseBytes(reply)
}

// run starts a run, and returns the arguments that name it.
func (w *workshop) run(params string) string {
	w.t.Helper()
	return `{"run_id":` + w.call("start_run", `{"workflow_id":"w","params":`+params+`}`).Get("run_id").Raw + `}`
}

// shows checks a run's state and outputs, and returns them.
func (w *workshop) shows(run string, want ...string) string {
	w.t.Helper()
	got := w.call("get_run_state", string(jsonx.Set(jsonx.Raw(run), "include_steps", jsonx.Raw("true")))).Raw +
		w.call("get_run_status", `{"runId":`+gjson.Get(run, "run_id").Raw+`}`).Raw
	for _, part := range want {
		if !strings.Contains(got, part) {
			w.t.Errorf("%s is missing from %s", part, got)
		}
	}
	return got
}

func needNode(t *testing.T) {
	if _, err := exec.LookPath("node"); err != nil {
		t.Skip("node is not installed")
	}
}

func TestFinalizersFollowAHandlersOutcome(t *testing.T) {
	w := newWorkshop(t, map[string]string{
		"stepwell.yaml": `handlers: {reply: {command: [cat, reply.json]}, note: {command: [sh, -c, 'cat >>notes; echo >>notes']}}`,
		"workflow.yaml": flowHead + `steps:
  work: {description: d, execution: auto, handler: reply}
  complete: {description: d, execution: finalizer, handler: note, on_outcome: complete}
  fail: {description: d, execution: finalizer, handler: note, on_outcome: fail}
  abort: {description: d, execution: finalizer, handler: note, on_outcome: abort}
  always: {description: d, execution: finalizer, handler: note, on_outcome: always}`,
	})
	for _, c := range []struct{ reply, phase, shown, notes string }{
		{`{"data":{"n":1},"warn":{"message":"stale data"}}`, "completed", "stale data", `[["complete",{"n":1}],["always",{"n":1}]]`},
		{`{"error":{"message":"it broke"}}`, "failed", "it broke", `[["fail",{}],["always",{}]]`},
		{`{"abort":{"message":"not today"}}`, "aborted", "not today", `[["abort"],["always"]]`},
	} {
		w.write("reply.json", c.reply)
		w.write("notes", "")
		w.shows(w.run("{}"), `"run_phase":"`+c.phase, c.shown)
		notes, err := os.ReadFile(filepath.Join(w.dir, "notes"))
		if got := gjson.GetBytes(notes, "..#.[step,resources.work]").Raw; err != nil || got != c.notes {
			t.Errorf("after %s the finalizers saw %s: %v", c.reply, got, err)
		}
	}
}

func TestACommandGetsOnlyDeclaredSecretsAndLeaksNone(t *testing.T) {
	t.Setenv("OTHER", "planted-other")
	w := newWorkshop(t, map[string]string{
		".env":          "KEY=planted-key",
		"stepwell.yaml": `handlers: {h: {command: [sh, h.sh]}}`,
		"h.sh":          `yes "$KEY" | head -c 100000 >&2; echo "{\"data\":{\"got\":\"$KEY/${#KEY}/${#OTHER}\"},\"warn\":\"$KEY\"}"`,
		"workflow.yaml": flowHead + "secrets: [KEY]\nsteps: {a: {description: d, execution: auto, handler: h}}",
	})
	shown := w.shows(w.run("{}"), "/11/0")
	if log := w.log.String(); strings.Contains(shown+log, "plan") || !strings.Contains(log, "a handler printed") {
		t.Errorf("the replies are %s, and the log ends %s", shown, log[max(0, len(log)-200):])
	}
	w.shows(w.run(`{"secretNames":[]}`), "/0/0")
}

func TestWhatTheWorkerMustNotRunBlocks(t *testing.T) {
	w := newWorkshop(t, map[string]string{
		".env":          "NODE_OPTIONS=--no-warnings",
		"stepwell.yaml": `handlers: {h: {command: ["true"]}, gone: {command: [./absent]}}`,
		"workflow.yaml": flowHead + "steps: {a: {description: d, execution: auto, handler: h}}",
	})
	const blocked = "ENGINE_HANDLER_NOT_REGISTERED"
	if warnings := w.call("start_run", `{"workflow_id":"w"}`).Get("warnings"); len(warnings.Array()) > 0 {
		t.Errorf("a handler that is there drew %s", warnings)
	}
	directed := w.call("run_workflow", `{"id":"w","input":{},"executionMode":"remote","idempotencyKey":"k"}`)
	w.shows(`{"run_id":`+directed.Get("run.id").Raw+`}`, blocked, "the run asks for one")
	w.Workflows.OnAWS = true
	w.shows(w.run("{}"), blocked, "on AWS")
	w.Workflows.OnAWS = false
	for rest, want := range map[string]string{
		"handler: h, timeout_seconds: 841}}":    "14 minutes",
		"handler: other}}":                      "does not have",
		"handler: gone}}":                       "no program",
		"handler: h}}\nsecrets: [UNSET]":        "UNSET is not set",
		"handler: h}}\nsecrets: [NODE_OPTIONS]": "another name",
	} {
		w.Register(t, flowHead+"steps: {a: {description: d, execution: auto, "+rest)
		w.shows(w.run("{}"), blocked, want)
	}
}

func TestModulesSupplyAdaptersAndFactories(t *testing.T) {
	needNode(t)
	w := newWorkshop(t, map[string]string{
		".env": "KEY=planted-key",
		"realm.yaml": `{handlers: {made: {use: "./m.mjs#handler", config: {key: "${secret:KEY}"}}},
  adapters: {made: {use: "./m.mjs#adapter", config: {n: 7}}}}`,
		"m.mjs": `export const handler = ({id, config}) => ({execute: () => ({data: {got: id + config.key.length + config.key}})});
export const adapter = ({config}) => ({create: (operation) => ({status: 201, data: {got: operation + config.n}})});
export default {adapters: {crm: {fetch: (operation, params, config) => ({status: 200, data: {got: operation + params.n + config.n}})}}};`,
		"workflow.yaml": flowHead + `extensions: m.mjs
services: {crm: {adapter: crm, trust: engine_delivered}, made: {adapter: made, trust: engine_delivered}}
steps:
  a: {description: d, execution: auto, handler: made}
  b: {description: d, execution: auto, uses_service: crm, operation: find, config: {n: 2}}
  c: {description: d, execution: auto, uses_service: made, service_method: create, operation: add}
  d: {description: d, execution: auto, handler: absent}`,
	})
	run := w.run(`{"n":1}`)
	w.shows(run, "the extensions have only")
	for step, want := range map[string]string{"a": "made11", "b": "find12", "c": "add7"} {
		got := w.call("get_step_output", fmt.Sprintf(`{"runId":%s,"step":%q}`, gjson.Get(run, "run_id").Raw, step)).Raw
		if !strings.Contains(got, want) || strings.Contains(got, "planted") {
			t.Errorf("step %s gave %s, want %s", step, got, want)
		}
	}
}

func TestOnlyRegisteredExtensionsRun(t *testing.T) {
	needNode(t)
	module := func(word string) string { return `export const handlers = {h: () => ({data: {by: "` + word + `"}})}` }
	flow := func(file string) string {
		return flowHead + "extensions: " + file + "\nsteps: {a: {description: d, execution: auto, handler: h}}"
	}
	w := newWorkshop(t, map[string]string{"m.mjs": module("pinned"), "other.mjs": module("other"), "workflow.yaml": flow("m.mjs")})

	w.write("m.mjs", module("edited"))
	run := w.run("{}")
	w.shows(run, "has changed")
	w.write("m.mjs", module("pinned"))
	w.call("advance_run", run)
	w.shows(run, `"by":"pinned"`)

	update := func(key, source string) {
		w.call("update_workflow", fmt.Sprintf(`{"id":"w","idempotencyKey":%q,"workflow":{"source":%q}}`, key, source))
	}
	update("same", flow("m.mjs")+"\ndescription: Edited.")
	w.shows(w.run("{}"), `"by":"pinned"`)
	update("other", flow("other.mjs"))
	w.shows(w.run("{}"), "extensions are not loaded")
	w.Workflows.ExtensionsModule = filepath.Join(w.dir, "other.mjs")
	w.shows(w.run("{}"), `"by":"other"`)

	outside := filepath.Join(t.TempDir(), "outside.mjs")
	if err := os.Rename(w.Workflows.ExtensionsModule, outside); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(outside, filepath.Join(w.dir, "link.mjs")); err != nil {
		t.Fatal(err)
	}
	w.write("workflow.yaml", flow("link.mjs"))
	source, err := project.ReadWorkflow(w.dir, nil)
	if err != nil {
		t.Fatal(err)
	}
	if b, diagnostics := workflows.Check(source); b != nil || !strings.Contains(fmt.Sprint(diagnostics), "outside the workflow's project") {
		t.Errorf("a link out of the project drew %v", diagnostics)
	}
}

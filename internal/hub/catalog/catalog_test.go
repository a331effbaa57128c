package catalog_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/testkit"
	"github.com/stepwell/stepwell/internal/testkit/modeltest"
)

type hub struct {
	*testkit.Hub
	t *testing.T
}

func start(t *testing.T, opts ...testkit.Option) hub { return hub{testkit.Start(t, opts...), t} }

// call fails the test unless the tool succeeds.
func (h hub) call(tool, format string, args ...any) gjson.Result {
	h.t.Helper()
	reply := h.Call(h.t, tool, fmt.Sprintf(format, args...))
	if reply.Get("error").Exists() || reply.Get("error_code").Exists() {
		h.t.Fatalf("%s: %s", tool, reply.Raw)
	}
	return reply
}

func (h hub) expect(reply gjson.Result, path, want string) {
	h.t.Helper()
	if got := reply.Get(path).String(); got != want {
		h.t.Errorf("%s is %s, want %s, in %.600s", path, got, want, reply.Raw)
	}
}

func TestEachKindIsUpsertedAndKeepsOmittedFields(t *testing.T) {
	for _, k := range []struct{ name, path, lister, title, text string }{
		{"agent", "agents", "list_agents", "name", "instructions"},
		{"skill", "skills", "list_skills", "name", "body"},
		{"knowledge", "knowledge", "search_knowledge", "title", "body"},
	} {
		t.Run(k.name, func(t *testing.T) {
			h := start(t)
			rest := func(method, path, body string, want int) gjson.Result {
				t.Helper()
				status, reply := h.REST(t, testkit.OwnerToken, method, "/api/"+k.path+path, body)
				if status != want {
					t.Fatalf("%s %s %.100s: %d %s", method, path, body, status, reply.Raw)
				}
				return reply.Get(k.name)
			}
			h.call("set_secret", `{"key":"KEY","value":"hunter2-hunter2"}`)
			text, summary := strings.Repeat("long ", 100), "[slug,version,tags,"+k.text+"]"
			body := fmt.Sprintf(`{%q:"House Style!",%q:"%shunter2-hunter2","tags":["a"]}`, k.title, k.text, text)
			text += "[redacted:secret]"
			for range 2 {
				h.expect(rest("POST", "", body, 200), summary, fmt.Sprintf(`["house-style",1,["a"],%q]`, text))
			}
			h.expect(rest("PATCH", "/house-style", `{"slug":"house-style","tags":[]}`, 200), summary, fmt.Sprintf(`["house-style",2,[],%q]`, text))
			h.expect(h.call(k.lister, `{}`), k.path+".0."+summary, `["house-style",2,[]]`)
			h.expect(h.call(k.lister, `{"slug":"house-style"}`), k.path+".0."+k.text, text)
			h.expect(h.call("update_"+k.name, `{"slug":"house-style",%q:{%q:""}}`, k.name, k.text), k.name+"."+summary, `["house-style",3,[],""]`)
			h.expect(h.call("get_audit_log", `{}`), fmt.Sprintf(`audit.#(action=="%s.created")#.target`, k.name), `["house-style"]`)

			rest("PATCH", "/other", `{"tags":["a"]}`, 404)
			rest("GET", "?slug=other", "", 404)
			rest("PATCH", "/other", fmt.Sprintf(`{%q:"Other"}`, k.title), 200)
			page := h.call(k.lister, `{"limit":1}`)
			h.expect(h.call(k.lister, `{"cursor":%s}`, page.Get("nextCursor").Raw), k.path+".#.slug", `["other"]`)

			rest("PATCH", "/other", `{"slug":"renamed","tags":[]}`, 400)
			for _, bad := range []string{
				`{"slug":"untitled"}`, `{"slug":"Not/One"}`, `{"slug":"other","tags":[""]}`, fmt.Sprintf(`{"slug":"hunter2-hunter2",%q:"A"}`, k.title),
				fmt.Sprintf(`{"slug":"other",%q:%q}`, k.text, strings.Repeat("x", 32001)),
			} {
				rest("POST", "", bad, 400)
			}
		})
	}
}

func TestSearchRanks(t *testing.T) {
	h := start(t)
	filler := strings.Repeat("the café opens early ", 40)
	for _, fields := range []string{
		`"slug":"a","title":"Lunch","body":"` + filler + `and a Rollback is rare. ` + filler + `"`,
		`"slug":"b","title":"Releases","tags":["rollback"],"body":"the deployment"`,
		`"slug":"c","title":"Rollback","body":"the way back"`,
		`"slug":"d","title":"Offices","body":"the 東京都 office"`,
	} {
		h.call("create_knowledge", `{"knowledge":{%s}}`, fields)
	}
	for query, want := range map[string]string{
		"ROLLBACK": `["c","b","a"]`, "deploy rollback": `["b","c","a"]`, "東京": `["d"]`, "café": `["a"]`, "absent": `[]`,
	} {
		h.expect(h.call("search_knowledge", `{"q":%q}`, query), "knowledge.#.slug", want)
	}
	reply := h.call("search_knowledge", `{"query":"the rollback"}`)
	if snippet := reply.Get(`knowledge.#(slug=="a").snippet`).Str; !strings.Contains(snippet, "a Rollback is rare") || len(snippet) > 250 {
		t.Errorf("the snippet is %q", snippet)
	}
	h.expect(h.call("search_knowledge", `{"query":"the","limit":1}`), "[knowledge.#,matched,searched,note]", "[1,4,4]")
	h.expect(h.Call(t, "search_knowledge", `{"query":"?!"}`), "status", "400")
}

func TestSearchSaysWhereItsWindowEnds(t *testing.T) {
	h := start(t)
	for i := range 501 {
		h.call("create_knowledge", `{"knowledge":{"title":"Page %03d"}}`, i)
	}
	first := h.call("search_knowledge", `{"query":"500"}`)
	if first.Get("knowledge.#").Int() != 0 || !strings.Contains(first.Get("note").Str, "Only 500 entries") {
		t.Fatal(first.Raw)
	}
	h.expect(h.call("search_knowledge", `{"query":"500","cursor":%s}`, first.Get("nextCursor").Raw), "[knowledge.#.slug,note]", `[["page-500"]]`)
}

const memo = `{id: memo, name: Memo, version: 1, steps: {write: {description: Write., execution: agent}}}`

// stock adds what a workflow that requires the agent editor needs. The skill is too long for a journal entry to hold.
func (h hub) stock() {
	h.call("create_agent", `{"agent":{"name":"Editor","instructions":"Cut adverbs.","tools":["grep"],"skillSlugs":["style"]}}`)
	h.call("create_skill", `{"skill":{"name":"Style","body":"Use short words.%s"}}`, strings.Repeat(" Really.", 2000))
}

func (h hub) expectBriefed(text, rule string) {
	h.t.Helper()
	for _, part := range []string{"Cut adverbs.", "grep", rule} {
		if strings.Count(text, part) != 1 {
			h.t.Errorf("%q is not once in %.300q", part, text)
		}
	}
}

func TestRunsNeedAndPinTheirAgentsAndSkills(t *testing.T) {
	h := start(t)
	h.call("create_workflow", `{"workflow":{"source":%q,"requiredAgents":["editor"],"requiredSkills":["style"]}}`, memo)
	h.expect(h.call("preflight_workflow", `{"id":"memo"}`), "negotiation.[status,blockers.#.code]", `["blocked",["catalog_missing"]]`)
	h.expect(h.Call(t, "run_workflow", `{"id":"memo","idempotencyKey":"k"}`), "[status,missingAgents,missingSkills]", `[409,["editor"],["style"]]`)
	if reply := h.Call(t, "start_run", `{"workflow_id":"memo"}`); !strings.Contains(reply.Raw, "create_agent") {
		t.Errorf("start_run: %s", reply.Raw)
	}
	h.expect(h.call("list_runs", `{}`), "runs.#", "0")

	h.stock()
	h.expect(h.call("preflight_workflow", `{"id":"memo"}`), "negotiation.status", "ready")
	id := h.call("start_run", `{"workflow_id":"memo"}`).Get("run_id").Str
	h.call("update_skill", `{"slug":"style","skill":{"body":"Use long words."}}`)
	profile := func(id string) string {
		return h.call("advance_run", `{"run_id":%q}`, id).Get("next_actions.0.agent_profile_instructions").Str
	}
	h.expectBriefed(profile(id), "Use short words.")
	h.call("cancel_run", `{"runId":%q}`, id)
	h.expectBriefed(profile(h.call("rerun_workflow_run", `{"runId":%q}`, id).Get("run.id").Str), "Use long words.")

	h.call("update_skill", `{"slug":"style","skill":{"enabled":false}}`)
	h.expect(h.Call(t, "run_workflow", `{"id":"memo","idempotencyKey":"k"}`), "missingSkills", `["style"]`)
	h.expectBriefed(profile(h.call("retry_run", `{"runId":%q}`, id).Get("run.id").Str), "Use short words.")
}

func TestABriefingHasALimit(t *testing.T) {
	h := start(t)
	for _, slug := range []string{"a", "b", "c"} {
		h.call("create_skill", `{"skill":{"name":%q,"body":"%s"}}`, slug, strings.Repeat("語", 32000))
	}
	h.call("create_workflow", `{"workflow":{"source":%q,"requiredSkills":["a","b","c"]}}`, memo)
	h.expect(h.call("preflight_workflow", `{"id":"memo"}`), "negotiation.blockers.#.code", `["catalog_too_large"]`)
}

func TestTheModelIsBriefed(t *testing.T) {
	server := modeltest.New(t)
	server.Answer(`{}`)
	var opts []testkit.Option
	for _, setting := range server.Env("anthropic") {
		name, value, _ := strings.Cut(setting, "=")
		opts = append(opts, testkit.WithSetting(name, value))
	}
	h := start(t, opts...)
	h.stock()
	h.call("create_workflow", `{"workflow":{"source":%q,"requiredAgents":["editor"]}}`, memo)
	id := h.call("run_workflow", `{"id":"memo","idempotencyKey":"k"}`).Get("run.id").Str
	h.expect(h.call("wait_for_run", `{"runId":%q}`, id), "run.status", "succeeded")
	h.expectBriefed(server.Requests()[0].System, "Use short words.")
}

func TestRunnersAreBriefed(t *testing.T) {
	for claimed, workflow := range map[string]string{
		"claim.agent.profile":         fmt.Sprintf(`"source":%q`, memo),
		"claim.code.agentRuntimePack": `"name":"Memo","workflow":{"code":"true","language":"sh"}`,
	} {
		h := start(t)
		h.stock()
		h.call("create_workflow", `{"workflow":{%s,"requiredAgents":["editor"]}}`, workflow)
		_, runner := h.REST(t, testkit.OwnerToken, "POST", "/api"+h.Registry.Lookup("register_runner").Path, `{"name":"box","agent":true,"languages":["sh"]}`)
		h.call("run_workflow", `{"id":"memo","idempotencyKey":"k"}`)
		poll := "/api" + strings.Replace(h.Registry.Lookup("poll_runner").Path, "{runnerId}", runner.Get("runner.id").Str, 1)
		// A task reaches the runners only once the worker has found that it cannot do it.
		var reply gjson.Result
		for limit := time.Now().Add(time.Minute); !reply.Get("claim").Exists() && time.Now().Before(limit); {
			_, reply = h.REST(t, testkit.OwnerToken, "POST", poll, `{"session":`+runner.Get("session").Raw+`}`)
		}
		h.expectBriefed(reply.Get(claimed).String(), "Use short words.")
	}
}

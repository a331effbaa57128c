package catalog_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stepwell/stepwell/internal/testkit"
	"github.com/stepwell/stepwell/internal/testkit/modeltest"
)

type hub struct {
	*testkit.Hub
	t *testing.T
}

func start(t *testing.T, opts ...testkit.Option) hub {
	return hub{testkit.New(t, append(opts, testkit.Live())...), t}
}

func TestEachKindIsUpsertedAndKeepsOmittedFields(t *testing.T) {
	for _, k := range []struct{ name, path, lister, title, text string }{
		{"agent", "agents", "list_agents", "name", "instructions"},
		{"skill", "skills", "list_skills", "name", "body"},
		{"knowledge", "knowledge", "search_knowledge", "title", "body"},
	} {
		t.Run(k.name, func(t *testing.T) {
			h := start(t)
			rest := func(method, path, body string, want int) testkit.Reply {
				t.Helper()
				status, reply := h.REST(t, testkit.OwnerToken, method, "/api/"+k.path+path, body)
				if status != want {
					t.Fatalf("%s %s %.100s: %d %s", method, path, body, status, reply.Raw)
				}
				return reply.Get(k.name)
			}
			h.Do(t, "set_secret", `{"key":"KEY","value":"hunter2-hunter2"}`).OK()
			text, summary := strings.Repeat("long ", 100), "[slug,version,tags,"+k.text+"]"
			body := fmt.Sprintf(`{%q:"House Style!",%q:"%shunter2-hunter2","tags":["a"]}`, k.title, k.text, text)
			text += "[redacted:secret]"
			for range 2 {
				rest("POST", "", body, 200).Want(summary + "=" + fmt.Sprintf(`["house-style",1,["a"],%q]`, text))
			}
			rest("PATCH", "/house-style", `{"slug":"house-style","tags":[]}`, 200).Want(summary + "=" + fmt.Sprintf(`["house-style",2,[],%q]`, text))
			h.Do(t, k.lister, `{}`).OK().Want(k.path + ".0." + summary + `=["house-style",2,[]]`)
			h.Do(t, k.lister, `{"slug":"house-style"}`).OK().Want(k.path + ".0." + k.text + "=" + text)
			h.Do(t, "update_"+k.name, `{"slug":"house-style",%q:{%q:""}}`, k.name, k.text).OK().Want(k.name + "." + summary + `=["house-style",3,[],""]`)
			h.Do(t, "get_audit_log", `{}`).OK().Want(fmt.Sprintf(`audit.#(action=="%s.created")#.target`, k.name) + `=["house-style"]`)

			rest("PATCH", "/other", `{"tags":["a"]}`, 404)
			rest("GET", "?slug=other", "", 404)
			rest("PATCH", "/other", fmt.Sprintf(`{%q:"Other"}`, k.title), 200)
			page := h.Do(t, k.lister, `{"limit":1}`).OK()
			h.Do(t, k.lister, `{"cursor":%s}`, page.Get("nextCursor").Raw).OK().Want(k.path + ".#.slug" + `=["other"]`)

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
		h.Do(t, "create_knowledge", `{"knowledge":{%s}}`, fields).OK()
	}
	for query, want := range map[string]string{
		"ROLLBACK": `["c","b","a"]`, "deploy rollback": `["b","c","a"]`, "東京": `["d"]`, "café": `["a"]`, "absent": `[]`,
	} {
		h.Do(t, "search_knowledge", `{"q":%q}`, query).OK().Want("knowledge.#.slug=" + want)
	}
	reply := h.Do(t, "search_knowledge", `{"query":"the rollback"}`).OK()
	if snippet := reply.Get(`knowledge.#(slug=="a").snippet`).Str; !strings.Contains(snippet, "a Rollback is rare") || len(snippet) > 250 {
		t.Errorf("the snippet is %q", snippet)
	}
	h.Do(t, "search_knowledge", `{"query":"the","limit":1}`).OK().Want("[knowledge.#,matched,searched,note]=[1,4,4]")
	h.Do(t, "search_knowledge", `{"query":"?!"}`).Want("status=400")
}

func TestSearchSaysWhereItsWindowEnds(t *testing.T) {
	h := start(t)
	for i := range 501 {
		h.Do(t, "create_knowledge", `{"knowledge":{"title":"Page %03d"}}`, i).OK()
	}
	first := h.Do(t, "search_knowledge", `{"query":"500"}`).OK()
	if first.Get("knowledge.#").Int() != 0 || !strings.Contains(first.Get("note").Str, "Only 500 entries") {
		t.Fatal(first.Raw)
	}
	h.Do(t, "search_knowledge", `{"query":"500","cursor":%s}`, first.Get("nextCursor").Raw).OK().Want(`[knowledge.#.slug,note]=[["page-500"]]`)
}

const memo = `{id: memo, name: Memo, version: 1, steps: {write: {description: Write., execution: agent}}}`

// stock adds what a workflow that requires the agent editor needs. The skill is too long for a journal entry to hold.
func (h hub) stock() {
	h.Do(h.t, "create_agent", `{"agent":{"name":"Editor","instructions":"Cut adverbs.","tools":["grep"],"skillSlugs":["style"]}}`).OK()
	h.Do(h.t, "create_skill", `{"skill":{"name":"Style","body":"Use short words.%s"}}`, strings.Repeat(" Really.", 2000)).OK()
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
	h.Do(t, "create_workflow", `{"workflow":{"source":%q,"requiredAgents":["editor"],"requiredSkills":["style"]}}`, memo).OK()
	h.Do(t, "preflight_workflow", `{"id":"memo"}`).OK().Want(`negotiation.[status,blockers.#.code]=["blocked",["catalog_missing"]]`)
	h.Do(t, "run_workflow", `{"id":"memo","idempotencyKey":"k"}`).Want(`[status,missingAgents,missingSkills]=[409,["editor"],["style"]]`)
	if reply := h.Do(t, "start_run", `{"workflow_id":"memo"}`); !strings.Contains(reply.Raw, "create_agent") {
		t.Errorf("start_run: %s", reply.Raw)
	}
	h.Do(t, "list_runs", `{}`).OK().Want("runs.#=0")

	h.stock()
	h.Do(t, "preflight_workflow", `{"id":"memo"}`).OK().Want("negotiation.status=ready")
	id := h.Do(t, "start_run", `{"workflow_id":"memo"}`).OK().Get("run_id").Str
	h.Do(t, "update_skill", `{"slug":"style","skill":{"body":"Use long words."}}`).OK()
	profile := func(id string) string {
		return h.Do(t, "advance_run", `{"run_id":%q}`, id).OK().Get("next_actions.0.agent_profile_instructions").Str
	}
	h.expectBriefed(profile(id), "Use short words.")
	h.Do(t, "cancel_run", `{"runId":%q}`, id).OK()
	h.expectBriefed(profile(h.Do(t, "rerun_workflow_run", `{"runId":%q}`, id).OK().Get("run.id").Str), "Use long words.")

	h.Do(t, "update_skill", `{"slug":"style","skill":{"enabled":false}}`).OK()
	h.Do(t, "run_workflow", `{"id":"memo","idempotencyKey":"k"}`).Want(`missingSkills=["style"]`)
	h.expectBriefed(profile(h.Do(t, "retry_run", `{"runId":%q}`, id).OK().Get("run.id").Str), "Use short words.")
}

func TestABriefingHasALimit(t *testing.T) {
	h := start(t)
	for _, slug := range []string{"a", "b", "c"} {
		h.Do(t, "create_skill", `{"skill":{"name":%q,"body":"%s"}}`, slug, strings.Repeat("語", 32000)).OK()
	}
	h.Do(t, "create_workflow", `{"workflow":{"source":%q,"requiredSkills":["a","b","c"]}}`, memo).OK()
	h.Do(t, "preflight_workflow", `{"id":"memo"}`).OK().Want(`negotiation.blockers.#.code=["catalog_too_large"]`)
}

func TestTheModelIsBriefed(t *testing.T) {
	server := modeltest.New(t)
	server.Answer(`{}`)
	var opts []testkit.Option
	opts = append(opts, testkit.WithSettings(server.Env("anthropic")...))
	h := start(t, opts...)
	h.stock()
	h.Do(t, "create_workflow", `{"workflow":{"source":%q,"requiredAgents":["editor"]}}`, memo).OK()
	id := h.Do(t, "run_workflow", `{"id":"memo","idempotencyKey":"k"}`).OK().Get("run.id").Str
	h.Do(t, "wait_for_run", `{"runId":%q}`, id).OK().Want("run.status=succeeded")
	h.expectBriefed(server.Requests()[0].System, "Use short words.")
}

func TestRunnersAreBriefed(t *testing.T) {
	for claimed, workflow := range map[string]string{
		"claim.agent.profile":         fmt.Sprintf(`"source":%q`, memo),
		"claim.code.agentRuntimePack": `"name":"Memo","workflow":{"code":"true","language":"sh"}`,
	} {
		h := start(t)
		h.stock()
		h.Do(t, "create_workflow", `{"workflow":{%s,"requiredAgents":["editor"]}}`, workflow).OK()
		_, runner := h.REST(t, testkit.OwnerToken, "POST", "/api"+h.Registry.Lookup("register_runner").Path, `{"name":"box","agent":true,"languages":["sh"]}`)
		h.Do(t, "run_workflow", `{"id":"memo","idempotencyKey":"k"}`).OK()
		poll := "/api" + strings.Replace(h.Registry.Lookup("poll_runner").Path, "{runnerId}", runner.Get("runner.id").Str, 1)
		// A task reaches the runners only once the worker has found that it cannot do it.
		var reply testkit.Reply
		for limit := time.Now().Add(time.Minute); !reply.Get("claim").Exists() && time.Now().Before(limit); {
			_, reply = h.REST(t, testkit.OwnerToken, "POST", poll, `{"session":`+runner.Get("session").Raw+`}`)
		}
		h.expectBriefed(reply.Get(claimed).String(), "Use short words.")
	}
}

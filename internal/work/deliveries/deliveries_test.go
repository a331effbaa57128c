package deliveries_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run/control"
	"github.com/stepwell/stepwell/internal/testkit"
)

const (
	gated = `steps: {ask: {description: d, execution: auto, trust: human_confirmed,
  gate: {message: "Ship {{ run.params.what }}?", owner: ops, reminder_seconds: 3600, reminder_max: 2}}}`
	signingSecret = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"
)

func verify(t *testing.T, h testkit.Request) {
	t.Helper()
	verifier, _ := standardwebhooks.NewWebhook(signingSecret)
	if err := verifier.Verify([]byte(h.Body.Raw), h.Header); err != nil {
		t.Error(err)
	}
}

func TestANoticeIsSignedRetriedAndFollowedByReminders(t *testing.T) {
	to := listen(t, http.StatusTooManyRequests)
	h := newHub(t, fmt.Sprintf(`notifiers: {ops: {use: webhook, config: {url: %s, secret: "${secret:SIGNING}"}}}`, to.URL))
	h.Do(t, "set_secret", `"key":"SIGNING","value":%q`, signingSecret)
	h.define("w", gated, "")
	id := h.run(`"id":"w","input":{"what":"it","secretNames":[]}`)
	gate := h.drive(id).Want("deliveries.0.status=pending", "deliveries.0.attempts=1").Get("deliveries.0.approvalId").Str
	first := to.Got(t, 1)[0]
	verify(t, first)
	first.Body.Want("type=approval.requested", "approval.message=Ship it?", "approval.choices.0=approve", "approval.owner=ops", "approval.url="+h.URL+"/app/approvals/"+gate)

	h.Clock.Advance(9 * time.Minute)
	h.drive(id)
	to.Got(t, 0)
	h.Clock.Advance(2 * time.Minute)
	h.drive(id).Want("deliveries.0.status=succeeded", "status=waiting_approval")
	if key := first.Header.Get("Idempotency-Key"); key == "" || to.Got(t, 1)[0].Header.Get("Idempotency-Key") != key {
		t.Error("the two attempts have different keys")
	}
	for _, n := range []int{1, 1, 0} {
		h.Clock.Advance(61 * time.Minute)
		h.drive(id)
		for _, r := range to.Got(t, n) {
			r.Body.Want("type=approval.reminder")
		}
	}
	h.Do(t, "get_run_handoff", `"runId":%q`, id).Want("deliveries.#=3", "deliveries.2.reminder=2")
}

func TestANoticeOfAClosedQuestionIsSkipped(t *testing.T) {
	to := listen(t)
	h := newHub(t, fmt.Sprintf(`notifiers: {ops: {use: slack, config: {webhook_url: %s}}}`, to.URL))
	h.define("w", gated, "")
	id := h.run(`"id":"w","input":{"what":"it"}`)
	h.Do(t, "cancel_run", `"runId":%q`, id)
	h.drive(id).Want("deliveries.0.status=skipped")
	to.Got(t, 0)
}

func TestSlackGetsUsersTextAsText(t *testing.T) {
	to := listen(t)
	h := newHub(t, fmt.Sprintf(`notifiers: {slack_gate: {type: slack, config: {bot_token: xoxb-1, channel_id: C1, app_token: x, base_url: %s}}}`, to.URL),
		testkit.WithSettings("STEPWELL_OWN_URL=https://own.example"))
	h.define("w", gated, "")
	// No request leads to a scheduled run.
	h.Do(t, "create_schedule", `"name":"s","workflow":"w","cron":"@hourly","input":{"what":"<!channel> %s"}`, strings.Repeat("&", 900)).Want("error=")
	h.Clock.Advance(time.Hour)
	h.drive("none")
	r := to.Got(t, 1)[0]
	text := r.Body.Want("channel=C1", "blocks.1.text.type=plain_text").Get("blocks.1.text.text").Str
	if !strings.HasPrefix(text, "Ship &lt;!channel&gt; &amp;") || !strings.HasSuffix(text, "&amp;…") || strings.Contains(r.Body.Raw, "<!") ||
		!strings.Contains(r.Body.Raw, "<https://own.example/app/approvals/") || r.URL.Path != "/chat.postMessage" || r.Header.Get("Authorization") != "Bearer xoxb-1" {
		t.Errorf("%s: %s", r.URL, r.Body.Raw)
	}
}

func TestAWebhookHook(t *testing.T) {
	to := listen(t, http.StatusOK, http.StatusTemporaryRedirect)
	h := newHub(t, "")
	h.define("w", bare, "")
	h.Do(t, "upsert_hook", `"hook":{"slug":"tell","name":"Tell","kind":"webhook","params":[{"name":"env","required":true}],
		"config":{"url":"%s/private-path","method":"PUT","secretHeaders":{"X-Key":"KEY"},"signingSecret":"KEY"}}`, to.URL).Want("error=")
	user, request := h.as("api"), `"id":"w","input":{"env":"prod","postRunHooks":["tell","tell"]}`
	h.drive(user.run("%s", request)).Want("status=succeeded", "deliveries.#=1", "deliveries.0.status=hook_config_required")

	h.Do(t, "set_secret", `"key":"KEY","value":%q`, signingSecret)
	id := user.run("%s", request)
	h.drive(id).Want("deliveries.0.status=succeeded")
	r := to.Got(t, 1)[0]
	verify(t, r)
	r.Body.Want("type=run.succeeded", "hook=tell", "params.env=prod", "run.id="+id, "output.one.env=prod")
	if r.Method != http.MethodPut || r.Header.Get("X-Key") != signingSecret || strings.Contains(h.journal(id), signingSecret) {
		t.Errorf("%s %v %s", r.Method, r.Header, h.journal(id))
	}

	id = user.run("%s", request)
	h.drive(id).Want("status=succeeded", "deliveries.0.status=hook_failed")
	to.Got(t, 1)
	user.hides(id, "private-path")
	h.Do(t, "list_alerts", "").Want("alerts.#=2", "alerts.0.kind=delivery:hook")

	id = user.run("%s", request)
	h.Do(t, "upsert_hook", `"hook":{"slug":"tell","enabled":false}`)
	h.drive(id).Want("deliveries.0.status=hook_blocked")
	to.Got(t, 0)
}

func TestStaticPublish(t *testing.T) {
	h, dir := newHub(t, ""), t.TempDir()
	h.define("w", agent, "")
	h.Do(t, "upsert_hook", `"hook":{"slug":"site","name":"Site","kind":"static-publish","config":{"targetRoot":%q,"urlBase":"https://site.example/"}}`, dir)
	publish := func(name string) (string, testkit.Reply) {
		id := h.run(`"id":"w","input":{"postRunHooks":["site"]}`)
		h.Do(t, "put_artifact", `"runId":%q,"name":%q,"content":"hello"`, id, name).Want("error=")
		h.Do(t, "execute_step", `"run_id":%q,"command":"one","params":{}`, id)
		return id, h.drive(id)
	}
	for _, name := range []string{"../out.html", "/out.html", "a/.htaccess", `..\out.html`} {
		_, run := publish(name)
		run.Want("status=succeeded", "deliveries.0.status=hook_blocked")
	}
	id, run := publish("docs/index.html")
	run.Want("deliveries.0.status=succeeded", "deliveries.0.url=https://site.example/"+id+"/")
	entries, _ := os.ReadDir(dir)
	if text, err := os.ReadFile(filepath.Join(dir, id, "docs", "index.html")); string(text) != "hello" || len(entries) != 1 {
		t.Errorf("%q, %v, %v", text, err, entries)
	}
}

func TestARunnersHookWaitsAndFollowsOnlySuccess(t *testing.T) {
	h := newHub(t, "")
	h.define("w", bare, "")
	h.define("slow", agent, "")
	h.Do(t, "upsert_hook", `"hook":{"slug":"do","name":"Do","kind":"custom-script","config":{"command":"/opt/private-tool"}}`)
	id := h.run(`"id":"w","input":{"postRunHooks":["do"]}`)
	h.drive(id).Want("status=succeeded", "deliveries.0.status=pending", "deliveries.0.waitingFor=runner")
	h.as("read").hides(id, "private-tool")

	id = h.run(`"id":"slow","input":{"postRunHooks":["do"]},"chain":["w"]`)
	h.Do(t, "cancel_run", `"runId":%q`, id)
	h.drive(id).Want("status=cancelled", "deliveries=")
}

func TestAResponseEndpointIsKeptSealedAndToldOfAnyEnd(t *testing.T) {
	to, h := listen(t), newHub(t, "")
	h.define("w", agent, "")
	_, registered := h.REST(t, testkit.OwnerToken, "POST", "/api/runners/register", `{"name":"r","agent":true}`)
	runner := registered.Get("runner.id").Str
	draft := h.Do(t, "create_run_draft", `"id":"w","runnerId":%q,"origin":{"type":"schedule","label":"chat"},
		"responseEndpoint":{"type":"http","config":{"url":%q,"headers":{"Authorization":"planted-value"},"secret":%q}}`, runner, to.URL, signingSecret).
		Want("draft.status=ready", `draft.options.responseEndpoint={"type":"http"}`).Get("draft.id").Str
	h.Do(t, "update_run_draft", `"draftId":%q,"input":{"title":"T"}`, draft)
	submitted := h.Do(t, "submit_run_draft", `"draftId":%q`, draft).Want("run.origin.type=mcp", "run.origin.label=chat", "run.execution.runnerId="+runner)
	id := submitted.Get("run.id").Str
	h.Do(t, "cancel_run", `"runId":%q`, id)
	h.drive(id).Want("deliveries.0.status=succeeded")
	r := to.Got(t, 1)[0]
	verify(t, r)
	r.Body.Want("type=run.cancelled", "run.title=T")
	if r.Header.Get("Authorization") != "planted-value" || strings.Contains(h.journal(id)+submitted.Raw, "planted-value") {
		t.Errorf("%v %s", r.Header, h.journal(id))
	}
	h.Do(t, "run_workflow", `"id":"w","responseEndpoint":{"type":"http","config":{"url":"file:///x"}}`).Want("status=400", "code=response_endpoint_invalid")
}

func TestATelegramEndpoint(t *testing.T) {
	to, h := listen(t), newHub(t, "")
	h.define("w", bare, "")
	id := h.run(`"id":"w","responseEndpoint":{"type":"telegram","config":{"chatId":-100,"botToken":"1:abc","baseUrl":%q}}`, to.URL)
	h.drive(id).Want("deliveries.0.status=succeeded")
	r := to.Got(t, 1)[0]
	r.Body.Want("chat_id=-100", "text=W: succeeded\n"+h.URL+"/app/runs/"+id)
	if r.URL.Path != "/bot1:abc/sendMessage" {
		t.Error(r.URL)
	}
}

func TestOnlyAnAdminsEndpointIsTrusted(t *testing.T) {
	h := newHub(t, "")
	for scope, want := range map[ops.Scope]bool{ops.Admin: true, ops.API: false} {
		call := &ops.Call{Origin: ops.Origin{Caller: ops.Caller{Scopes: []ops.Scope{scope}}}}
		e, err := h.Control.Seal(t.Context(), call, &control.Endpoint{Type: "http", Config: jsonx.Raw(`{"url":"https://receiver.invalid","trusted":true}`)})
		if err != nil {
			t.Fatal(err)
		}
		if to, err := h.Control.Unseal(t.Context(), jsonx.Set(nil, "sealed", jsonx.Must(e.Sealed))); err != nil || to.Trusted != want {
			t.Errorf("%s: %+v, %v", scope, to, err)
		}
	}
}

func TestAChainRunsEachLinkOnceWithItsCallersRights(t *testing.T) {
	h := newHub(t, "")
	h.define("a", bare, "")
	h.define("closed", "params_schema: {type: object, additionalProperties: false, properties: {n: {type: number}}}\n"+bare, "")
	h.define("held", bare, `"approvalPolicy":{"runStartApproval":true}`)
	h.define("guarded", bare, `"workflow":{"adminOnly":true}`)
	user := h.as("api")
	user.Do(t, "run_workflow", `"id":"a","chain":["guarded"]`).Want("status=403")
	user.Do(t, "run_workflow", `"id":"a","chain":["absent"]`).Want("code=chain_invalid")
	user.Do(t, "run_workflow", `"id":"a","chain":["a"%s]`, strings.Repeat(`,"a"`, 20)).Want("code=chain_invalid")

	first := user.run(`"id":"a","input":{"x":1},"chain":[{"workflow":"closed","input":{"n":2}},"held"]`)
	second := h.drive(first).Get("deliveries.0.runId").Str
	third := h.drive(second).Want("status=succeeded", "input.n=2", "input.previousRun.output.one.x=1", "parentRunId="+first, "origin.type=chain", "createdBy=api").
		Get("deliveries.0.runId").Str
	h.drive(third).Want("status=waiting_approval")
	// As after a worker that started the link and died before reporting.
	again, err := h.Control.Continue(t.Context(), jsonx.Raw(`{"links":[{"workflow":"closed"}]}`), control.Previous{ID: first}, engine.Execution{})
	if again != second || err != nil {
		t.Errorf("%s, %v; want %s", again, err, second)
	}
	h.Do(t, "list_runs", "").Want("runs.#=3")

	id := user.run(`"id":"a","chain":["closed"]`)
	h.Do(t, "update_workflow", `"id":"closed","workflow":{"workflow":{"adminOnly":true}}`).Want("error=")
	h.drive(id).Want("status=succeeded", "deliveries.0.status=failed", "deliveries.0.runId=")
	h.Do(t, "list_alerts", "").Want("alerts.0.kind=delivery:chain")
}

func TestAChainEndsWithItsCallersToken(t *testing.T) {
	h := newHub(t, "")
	h.define("a", bare, "")
	user := h.as("api")
	id := user.run(`"id":"a","chain":["a"]`)
	h.Do(t, "revoke_token", `"tokenId":%s`, h.Do(t, "list_tokens", "").Get(`tokens.#(name=="api").id`).Raw).Want("error=")
	h.drive(id).Want("status=succeeded", "deliveries.0.status=failed", "deliveries.0.runId=")
	h.Do(t, "list_runs", "").Want("runs.#=1")
}

func TestOnlyAnAdminsRequestSaysWhereANoticeLinksTo(t *testing.T) {
	to := listen(t)
	h := newHub(t, fmt.Sprintf(`notifiers: {ops: {use: webhook, config: {url: %s}}}`, to.URL), testkit.WithSettings("STEPWELL_OWN_URL=https://own.example"))
	h.define("w", gated, "")
	for site, caller := range map[string]hub{"https://own.example": h.as("api"), h.URL: h} {
		gate := h.drive(caller.run(`"id":"w","input":{"what":"it"}`)).Get("deliveries.0.approvalId").Str
		to.Got(t, 1)[0].Body.Want("approval.url=" + site + "/app/approvals/" + gate)
	}
}

package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/testkit/modeltest"
	"github.com/stepwell/stepwell/test/e2e/rig"
)

func TestAChainOfTwoHundredCallsFinishesThroughTheQueue(t *testing.T) {
	t.Parallel()
	rig.Each(t, rig.OverHTTP, func(t *testing.T, way rig.Way) {
		var mu sync.Mutex
		var called, want []string
		service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			mu.Lock()
			defer mu.Unlock()
			called = append(called, r.URL.Path)
			_, _ = io.WriteString(w, "{}")
		}))
		t.Cleanup(service.Close)
		var source strings.Builder
		source.WriteString("id: chain\nname: Chain\nversion: 1\ntrigger: {type: webhook, auth: {mode: none}}\nservices: {api: {adapter: api}}\nsteps:\n")
		for i, before := 0, ""; i < 200; i++ {
			name := fmt.Sprint("link", i)
			fmt.Fprintf(&source, "  %s: {description: Call., execution: auto, depends_on: [%s], uses_service: api, service_method: create, operation: %[1]s}\n", name, before)
			want, before = append(want, "/"+name), name
		}
		hub, dir := way.Start(t), t.TempDir()
		rig.Write(t, dir, "workflow.yaml", source.String())
		rig.Write(t, dir, "stepwell.yaml", fmt.Sprintf("adapters: {api: {use: http, config: {base_url: %q}}}", service.URL))
		hub.Register(t, dir)

		runID := gjson.Get(hub.As("").HTTP(t, http.MethodPost, "/webhooks/chain", "{}").Body, "run_id").Str
		expect(t, watchUntil(t, hub, runID, "ended"), "run.status", "succeeded")
		expect(t, hub.Call(t, "verify_run", fmt.Sprintf(`{"runId":%q}`, runID)), "valid", "true")
		mu.Lock()
		defer mu.Unlock()
		if !slices.Equal(called, want) {
			t.Errorf("the service got %q", called)
		}
	})
}

// plantedSecret is valid base64, so that it can also sign requests.
const plantedSecret = "planted0wombat0secret0value0abcd"

const leakySource = `
id: leaky
name: Leaky
version: 1
secrets: [PLANTED]
trigger:
  type: webhook
  auth: {mode: shared_secret, header: X-Key, secret_from: PLANTED}
  dedup: {id_from: body.note}
  params_map: {note: body.note, title: body.note, headers: headers}
services: {api: {adapter: api}}
steps:
  fetch: {description: Call a service., execution: auto, uses_service: api, operation: echo}
  large: {description: Get a reply that is stored apart., execution: auto, uses_service: api, operation: large}
  handle: {description: Call a handler., execution: auto, handler: echo, depends_on: [fetch]}
  write:
    description: Write a note.
    execution: agent
    depends_on: [handle, large]
    prompt: "{{ run.params.note }} {{ context.resources.fetch }} {{ context.resources.handle }}"
    input_schema: {type: object, required: [text], additionalProperties: false, properties: {text: {type: string, pattern: "^Note"}}}
    trust: human_confirmed
    gate: {message: "{{ context.resources.write.text }}"}
  refused: {description: Call a service that refuses., execution: auto, depends_on: [write], uses_service: api, operation: refuse}
  broken: {description: Call a handler that fails., execution: auto, depends_on: [write], handler: broken}
`

const leakyProject = `
adapters: {api: {use: http, config: {base_url: "%[1]s?key=${secret:PLANTED}", auth: {type: bearer, token: "${secret:PLANTED}"}}}}
handlers:
  echo: {url: "%[1]s/handler", secret: "${secret:PLANTED}"}
  broken: {url: "%[1]s/broken", secret: "${secret:PLANTED}"}
notifiers: {team: {use: webhook, config: {url: "%[1]s/notify?key=${secret:PLANTED}", secret: "${secret:PLANTED}"}}}
`

// echoService repeats each request in its reply. The channel gives the notices that it refused.
func echoService(t *testing.T) (url string, notices <-chan string) {
	heard := make(chan string, 100)
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		echo := fmt.Sprint(r.RequestURI, " ", r.Header.Get("Authorization"), " ", gjson.GetBytes(body, "secrets").Raw)
		if !strings.Contains(echo, plantedSecret) {
			t.Errorf("%s was not given the secret", r.URL.Path)
		}
		reply := `{"message":%s}`
		switch r.URL.Path {
		case "/large":
			echo += strings.Repeat(" padding", 20_000)
		case "/handler":
			reply = `{"data":{"message":%s}}`
		case "/broken":
			reply = `{"error":{"message":%s}}`
		case "/notify":
			heard <- string(body)
			w.WriteHeader(http.StatusForbidden)
		case "/refuse":
			w.WriteHeader(http.StatusForbidden)
		}
		_, _ = fmt.Fprintf(w, reply, jsonx.Must(echo))
	}))
	t.Cleanup(service.Close)
	return service.URL, heard
}

// leakCheck is a Caller that fails the test on each reply that holds the secret.
type leakCheck struct {
	t   *testing.T
	hub rig.Hub
}

func (c leakCheck) clean(place, text string) {
	c.t.Helper()
	if at := strings.Index(text, plantedSecret); at >= 0 {
		c.t.Errorf("the secret is in %s: %q", place, text[max(0, at-200):min(len(text), at+100)])
	}
}

func (c leakCheck) Try(ctx context.Context, tool string, args any) (gjson.Result, error) {
	reply, err := c.hub.Try(ctx, tool, args)
	c.clean("the reply of "+tool, fmt.Sprint(reply.Raw, err))
	return reply, err
}

// call puts the secret in place of each SECRET.
func (c leakCheck) call(tool, format string, values ...any) gjson.Result {
	c.t.Helper()
	reply, err := c.Try(c.t.Context(), tool, strings.ReplaceAll(fmt.Sprintf(format, values...), "SECRET", plantedSecret))
	must(c.t, err)
	return reply
}

func TestAPlantedSecretAppearsNowhere(t *testing.T) {
	t.Parallel()
	const redacted = "[redacted:secret]"
	rig.Each(t, rig.OverHTTP, func(t *testing.T, way rig.Way) {
		service, notices := echoService(t)
		model := modeltest.New(t)
		model.Answer(`{"text":"`+plantedSecret+`","`+plantedSecret+`":1}`, `{"text":"Note `+plantedSecret+`"}`)
		hub, dir := way.Start(t, model.Env("openai")...), t.TempDir()
		storeSecret(t, hub, "PLANTED", plantedSecret)
		storeSecret(t, hub, modeltest.KeyName("openai"), modeltest.Key)
		rig.Write(t, dir, "workflow.yaml", leakySource)
		rig.Write(t, dir, "stepwell.yaml", fmt.Sprintf(leakyProject, service))
		hub.Register(t, dir)
		c := leakCheck{t, hub}

		hooked := hub.As("").HTTP(t, http.MethodPost, "/webhooks/leaky", `{"note":"`+plantedSecret+`"}`, "X-Key", plantedSecret, "X-Copy", plantedSecret)
		byModel := gjson.Get(hooked.Body, "run_id").Str
		contains(t, c.call("start_run", `{"workflow_id":"leaky","params":{"note":"SECRET"}}`).Raw, "the secret PLANTED")
		byAgent := c.call("start_run", `{"workflow_id":"leaky","params":{"note":"A note."},"idempotency_key":"SECRET 2"}`).Get("run_id").Str
		watchUntil(t, c, byAgent, "needs_agent")
		c.call("append_trace", `{"run_id":%q,"step_id":"write","entries":[{"event":"read SECRET"}]}`, byAgent)
		const answer = `{"run_id":%q,"command":"write","params":%s}`
		expect(t, c.call("execute_step", answer, byAgent, `{"text":"SECRET","SECRET":1}`), "status", "error")
		expect(t, c.call("execute_step", answer, byAgent, `{"text":"Note this."}`), "status", "confirm_required")

		for _, id := range []string{byModel, byAgent} {
			watchUntil(t, c, id, "needs_person")
			c.clean("a notice", <-notices)
		}
		for _, approval := range c.call("list_pending_approvals", "{}").Get("approvals").Array() {
			c.call("approve_run", `{"approvalId":%s,"comment":"Fine, SECRET","idempotencyKey":%[1]s}`, approval.Get("id").Raw)
			c.call("get_approval", `{"approvalId":%s}`, approval.Get("id").Raw)
		}
		for _, id := range []string{byModel, byAgent} {
			expect(t, watchUntil(t, c, id, "ended"), "run.status", "failed")
			artifact := c.call("put_artifact", `{"runId":%q,"name":"note.txt","content":"Pasted: SECRET"}`, id).Get("artifact.id").Str
			contains(t, c.call("download_artifact", `{"artifactId":%q}`, artifact).Raw, "Pasted: "+redacted)
			for _, name := range []string{"fetch", "handle"} {
				contains(t, c.call("get_step_output", `{"runId":%q,"step":%q}`, id, name).Raw, redacted)
			}
			for tool := range strings.FieldsSeq("get_run_status get_run_events get_run_timeline get_run_logs get_run_diagnostics get_run_handoff get_run_flow verify_run") {
				c.call(tool, `{"runId":%q}`, id)
			}
			c.call("get_run_state", `{"run_id":%q}`, id)
		}
		for tool := range strings.FieldsSeq("list_runs list_attention_runs list_approvals list_alerts list_secrets get_audit_log get_dashboard") {
			c.call(tool, "{}")
		}
		for _, request := range model.Requests() {
			c.clean("a model request", request.Body.Raw)
			contains(t, request.Body.Raw, redacted)
		}
		var all strings.Builder
		for place, text := range hub.Traces(t) {
			c.clean(place, text)
			all.WriteString(text)
		}
		// The traces are readable, blobs included, so the secret would have shown.
		contains(t, all.String(), "Fine, "+redacted, "Pasted: "+redacted, strings.Repeat(" padding", 20_000))
	})
}

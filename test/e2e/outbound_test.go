package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/test/e2e/rig"
)

func TestANoticeThenAHookAResponseAndAChain(t *testing.T) {
	rig.Each(t, rig.OverHTTP, func(t *testing.T, way rig.Way) {
		messages := make(chan gjson.Result, 16)
		receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			messages <- gjson.ParseBytes(body)
		}))
		defer receiver.Close()
		hub, dir := way.Start(t), t.TempDir()
		call := func(tool, args string, values ...any) gjson.Result {
			t.Helper()
			reply := hub.Call(t, tool, fmt.Sprintf(args, values...))
			if reply.Get("error").Exists() {
				t.Fatalf("%s: %s", tool, reply.Raw)
			}
			return reply
		}
		hear := func() gjson.Result {
			t.Helper()
			select {
			case m := <-messages:
				return m
			case <-time.After(time.Minute):
				t.Fatal("the receiver heard nothing")
				return gjson.Result{}
			}
		}
		rig.Write(t, dir, "stepwell.yaml", `notifiers: {ops: {use: webhook, config: {url: "${secret:RECEIVER}/notices"}}}`)
		rig.Write(t, dir, "workflow.yaml", "id: ship\nname: Ship\nversion: 1\nsteps: {ask: {description: Ship it, execution: auto, trust: human_confirmed}}")
		hub.Register(t, dir)
		call("set_secret", `{"key":"RECEIVER","value":%q}`, receiver.URL+"/ops")
		call("update_workflow", `{"id":"ship","workflow":{"workflow":{"hooks":{"allowedProfiles":["site"]}}}}`)
		call("upsert_hook", `{"hook":{"slug":"site","name":"Site","kind":"static-publish","config":{"targetRoot":%q}}}`, t.TempDir())
		run := call("run_workflow", `{"id":"ship","idempotencyKey":"k","input":{"postRunHooks":["site"]},"chain":["ship"],
			"responseEndpoint":{"type":"http","config":{"url":%q}}}`, receiver.URL).Get("run")
		id := run.Get("id").Str

		approval := hear().Get("approval")
		if want := strings.TrimSuffix(run.Get("deepLink").Str, "runs/"+id) + "approvals/" + approval.Get("id").Str; approval.Get("url").Str != want {
			t.Errorf("the notice does not lead to %s: %s", want, approval.Raw)
		}
		call("put_artifact", `{"runId":%q,"name":"index.html","content":"hello"}`, id)
		call("approve_run", `{"approvalId":%q,"idempotencyKey":"k"}`, approval.Get("id").Str)

		// The response and the chained run's notice come in either order.
		origins := map[string]string{}
		for range 2 {
			m := hear()
			origins[m.Get("type").Str] = m.Get("run.origin.type").Str
		}
		if origins["run.succeeded"] != "mcp" || origins["approval.requested"] != "chain" {
			t.Errorf("heard %v", origins)
		}
		// wait_for_run does not wait for an ended run's deliveries.
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
			deliveries := call("get_run_status", `{"runId":%q}`, id).Get("run.deliveries")
			if len(deliveries.Get(`#(status=="succeeded")#`).Array()) == 4 {
				break
			}
			if time.Now().After(deadline) {
				t.Fatal(deliveries.Raw)
			}
		}
	})
}

func TestTheSchedulerFunctionTellsOfAFailedRun(t *testing.T) {
	t.Parallel()
	messages := make(chan gjson.Result, 16)
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); r.URL.Path == "/ops/notices" {
			messages <- gjson.ParseBytes(body)
		} else {
			w.WriteHeader(http.StatusBadRequest)
		}
	}))
	defer receiver.Close()
	hub, dir := rig.Lambda(t, rig.LambdaOptions{}), t.TempDir()
	rig.Write(t, dir, "stepwell.yaml", fmt.Sprintf(`{notifiers: {ops: {use: webhook, on: [failure], config: {url: "${secret:RECEIVER}/notices"}}},
  adapters: {api: {use: http, config: {base_url: %q}}}}`, receiver.URL))
	rig.Write(t, dir, "workflow.yaml", "id: sync\nname: Sync\nversion: 1\nservices: {api: {adapter: api}}\n"+
		"steps: {read: {description: Read, execution: auto, uses_service: api, service_method: fetch, operation: notes}}")
	hub.Register(t, dir)
	hub.Call(t, "set_secret", fmt.Sprintf(`{"key":"RECEIVER","value":%q}`, receiver.URL+"/ops"))
	schedule := hub.Call(t, "create_schedule", `{"name":"Nightly","workflow":"sync","cron":"@yearly"}`).Get("schedule.id").Str
	id := hub.Call(t, "run_schedule_now", fmt.Sprintf(`{"scheduleId":%q,"idempotencyKey":"k"}`, schedule)).Get("run.id").Str
	expect(t, hub.Call(t, "wait_for_run", fmt.Sprintf(`{"runId":%q}`, id)), "run.status", "failed")
	hub.Tick(t)
	hub.Tick(t)
	if len(messages) != 1 {
		t.Fatalf("the receiver heard %d messages", len(messages))
	}
	m := <-messages
	expect(t, m, "type", "run.failed")
	contains(t, m.Get("url").Str, "/app/runs/"+id)
}

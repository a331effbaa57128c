package e2e

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stepwell/stepwell/internal/testkit"
	"github.com/stepwell/stepwell/test/e2e/rig"
)

func TestTheSchedulerFunctionKeepsTheBooksWhileNoWorkerIsFree(t *testing.T) {
	t.Parallel()
	service, dir := testkit.Serve(t, testkit.Statuses(http.StatusOK)), t.TempDir()
	hub := rig.Lambda(t, rig.LambdaOptions{NoPump: true})
	rig.Write(t, dir, "stepwell.yaml", fmt.Sprintf(
		"adapters: {api: {use: http, config: {base_url: %[1]q}}}\nnotifiers: {pager: {use: webhook, config: {url: %[1]q}}}", service.URL))
	begin := func(id, source string) string {
		rig.Write(t, dir, "workflow.yaml", testkit.Workflow(id, source))
		hub.Register(t, dir)
		return hub.Call(t, "run_workflow", fmt.Sprintf(`{"id":%q,"idempotencyKey":%q}`, id, rand.Text())).Get("run.id").Str
	}
	begin("calls", "services: {api: {adapter: api}}\nsteps: {s: {description: d, execution: auto, uses_service: api, operation: x}}")
	for range 3 {
		hub.Tick(t)
	}
	for _, call := range hub.Stack.Calls("scheduler") {
		if call.Operation == "SendMessage" {
			t.Error("a wake-up that is in the queue was sent again")
		}
	}

	begin("asks", "steps: {ask: {description: d, execution: auto, trust: human_confirmed}}")
	hub.Tick(t)
	contains(t, service.Got(t, 1)[0].Body.Raw, "approval.requested")

	expires := begin("expires", "steps: {ask: {description: d, execution: auto, trust: human_confirmed, gate: {timeout_seconds: 1, on_expiry: abort}}}")
	time.Sleep(time.Second) // The functions read the system's clock.
	hub.Tick(t)
	expect(t, hub.Call(t, "get_run_status", fmt.Sprintf(`{"runId":%q}`, expires)), "run.status", "cancelled")
}

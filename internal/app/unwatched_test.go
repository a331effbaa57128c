package app_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stepwell/stepwell/internal/testkit"
)

// scheduledCall starts a schedule's run whose one step calls a service with the secret CRM_TOKEN.
func scheduledCall(t *testing.T, status int, secretSet bool) (hub *testkit.Hub, runID string) {
	t.Helper()
	crm := testkit.Serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprint(w, "{}")
	})
	settings := fmt.Sprintf("version: 1\nadapters:\n  crm: {use: http, config: {base_url: %q, headers: {X-Key: '${secret:CRM_TOKEN}'}}}\n", crm.URL)
	dir := testkit.Folder(t, "stepwell.yaml", settings)
	hub = testkit.New(t, testkit.WithWorker(), testkit.WithSystemClock(), testkit.WithProject(dir))
	hub.Register(t, `
id: sync
name: Sync
version: 1
services: {crm: {adapter: crm, trust: engine_delivered}}
steps:
  push: {description: Push., execution: auto, uses_service: crm, service_method: create, operation: contacts}
`)
	if secretSet {
		setCRMToken(t, hub)
	}
	id := hub.Do(t, "create_schedule", `{"name":"Nightly","workflow":"sync","cron":"@daily"}`).Get("schedule.id").Str
	return hub, hub.Do(t, "run_schedule_now", map[string]string{"scheduleId": id, "idempotencyKey": "once"}).Get("run.id").Str
}

func setCRMToken(t *testing.T, hub *testkit.Hub) {
	t.Helper()
	hub.Do(t, "set_secret", `{"key":"CRM_TOKEN","value":"a-long-enough-value"}`)
}

// settle waits, without moving the run, until it has the status or waits for the party.
func settle(t *testing.T, hub *testkit.Hub, runID, want string) {
	t.Helper()
	var run testkit.Reply
	for range 200 {
		run = hub.Do(t, "wait_for_run", map[string]any{"runId": runID, "timeoutSeconds": 1}).Get("run")
		if run.Get("status").Str == want || run.Get("waitingFor").Str == want {
			return
		}
	}
	t.Fatalf("want %s: %s", want, run.Raw)
}

func wantOneAlert(t *testing.T, hub *testkit.Hub, names ...string) {
	t.Helper()
	alerts := hub.Do(t, "list_alerts", nil).Get("alerts")
	for _, name := range names {
		if len(alerts.Array()) != 1 || !strings.Contains(alerts.Get("0.message").Str, name) {
			t.Errorf("want one alert that names %s: %s", name, alerts.Raw)
		}
	}
}

func TestASchedulesFailedRunRaisesAnAlert(t *testing.T) {
	t.Parallel()
	hub, run := scheduledCall(t, http.StatusBadRequest, true)
	settle(t, hub, run, "failed")
	wantOneAlert(t, hub, run)
}

func TestARunThatLacksASecretAlertsOnceAndGoesOnWhenItIsSet(t *testing.T) {
	t.Parallel()
	hub, run := scheduledCall(t, http.StatusOK, false)
	settle(t, hub, run, "operator")
	hub.Tick(t)
	hub.Do(t, "advance_run", map[string]string{"run_id": run})
	wantOneAlert(t, hub, run, "CRM_TOKEN")
	setCRMToken(t, hub)
	settle(t, hub, run, "succeeded")
}

package alerting_test

import (
	"testing"
	"time"

	"github.com/stepwell/stepwell/internal/testkit"
)

const guarded = `
id: guarded
name: Guarded
version: 1
steps:
  ask: {description: Ask., execution: agent}
  check: {description: Check., execution: guard, depends_on: [ask], abort_unless: "ask.ok == true"}
`

func TestThreeInAnHourAlertAtMostHourly(t *testing.T) {
	clock := testkit.NewClock()
	hub := testkit.New(t, testkit.WithClock(clock))
	hub.Register(t, guarded)
	for i, c := range []struct {
		minutes time.Duration
		ok      bool
		alerts  int64
	}{{0, false, 0}, {30, false, 0}, {31, false, 0}, {0, true, 0}, {1, false, 1}, {1, false, 1}, {1, false, 1}, {1, false, 1}, {57, false, 1}, {1, false, 1}, {1, false, 2}} {
		clock.Advance(c.minutes * time.Minute)
		id := hub.Do(t, "start_run", `{"workflow_id":"guarded"}`).Get("run_id").Str
		hub.Do(t, "execute_step", map[string]any{"run_id": id, "command": "ask", "params": map[string]bool{"ok": c.ok}})
		if got := hub.Do(t, "list_alerts", `{"kind":"failure:blocked_by_gate"}`); got.Get("alerts.#").Int() != c.alerts {
			t.Fatalf("after run %d: %s", i, got.Raw)
		}
	}
	if got := hub.Do(t, "list_alerts", `{"kind":"other"}`); got.Get("alerts").Raw != "[]" {
		t.Errorf("another kind: %s", got.Raw)
	}
}

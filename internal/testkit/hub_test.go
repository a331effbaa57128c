package testkit_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/testkit"
)

const note = `
id: note
name: Note
version: 1
steps:
  write: {description: Write it., execution: agent}
`

func TestHubsShareAHomeAndKeepTheirOwnClocks(t *testing.T) {
	home, clock := t.TempDir(), testkit.NewClock()
	clock.Advance(1000 * time.Hour)
	first := testkit.New(t, testkit.WithHome(home))
	second := testkit.New(t, testkit.WithWorker(), testkit.WithHome(home), testkit.WithClock(clock))
	first.Register(t, note)
	second.Tick(t)

	started := second.Do(t, "start_run", `{"workflow_id": "note"}`)
	state := first.Do(t, "get_run_state", map[string]string{"run_id": started.Get("run_id").Str})
	if !strings.Contains(state.Raw, clock.Now().Std().Format(time.DateOnly)) {
		t.Errorf("the run does not have the clock's date:\n%s\n%s", started.Raw, state.Raw)
	}
}

func TestHubChecksTheToken(t *testing.T) {
	status, _, err := testkit.New(t, testkit.Live()).Post(t.Context(), "wrong", "{}")
	if err != nil || status != http.StatusUnauthorized {
		t.Errorf("got %d, %v", status, err)
	}
}

// failing counts the errors that would have failed a test.
type failing struct {
	testing.TB
	errors atomic.Int32
}

func (f *failing) Errorf(string, ...any) { f.errors.Add(1) }

func TestA500FailsTheTestUnlessItIsExpected(t *testing.T) {
	watched := &failing{TB: t}
	hub := testkit.New(watched)
	hub.Register(t, note)
	hub.Workflows.OnDisable = append(hub.Workflows.OnDisable, func(context.Context, *ops.Call, string) error { return errors.New("broken") })
	hub.Do(t, "delete_workflow", `{"id":"note"}`)
	hub.ExpectFailures()
	hub.Do(t, "delete_workflow", `{"id":"note"}`)
	if n := watched.errors.Load(); n != 1 {
		t.Errorf("the test was failed %d times, want once", n)
	}
}

func TestTimePassesAndWorkIsDoneOnlyWhenAsked(t *testing.T) {
	crm := testkit.Serve(t, testkit.Statuses(503))
	dir := testkit.Folder(t, "stepwell.yaml", "adapters: {crm: {use: http, config: {base_url: '"+crm.URL+"'}}}")
	hub := testkit.New(t, testkit.WithProject(dir))
	hub.Register(t, testkit.Workflow("w", `services: {crm: {adapter: crm}}
steps: {look: {execution: auto, uses_service: crm, operation: look, retry: {max_attempts: 2, backoff: fixed, base_delay_ms: 30000}}}`))
	run := hub.Do(t, "run_workflow", `"id":%q`, "w").OK().Get("run.id").Str
	hub.As(hub.Mint(t, "ann", "read")).Do(t, "cancel_run", `"runId":%q`, run).Refused("scope")
	crm.Got(t, 0)
	hub.Settle(t)
	crm.Got(t, 1)
	hub.Advance(t, time.Minute)
	crm.Got(t, 1)
	hub.Do(t, "get_run_status", `"runId":%q`, run).Want("run.status=succeeded", "run.id~"+run, "error=")
}

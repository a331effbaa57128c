package e2e

import (
	"fmt"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/storage/store"
	"github.com/stepwell/stepwell/internal/storage/store/dynamo"
	"github.com/stepwell/stepwell/internal/testkit/awstest"
	"github.com/stepwell/stepwell/test/e2e/rig"
)

func TestRacingSchedulerFunctionsStartEachDueRunOnce(t *testing.T) {
	t.Parallel()
	const schedules = 8
	hub := rig.Lambda(t, rig.LambdaOptions{})
	dir := t.TempDir()
	rig.Write(t, dir, "workflow.yaml", "id: review\nname: Review\nversion: 1\nsteps:\n  read: {description: Read it, execution: agent}\n")
	hub.Register(t, dir)
	functions := []*awstest.Function{hub.Scheduler, hub.Stack.Function(t, "scheduler")}
	race := func() {
		var ticks errgroup.Group
		for _, function := range functions {
			ticks.Go(function.Tick)
		}
		must(t, ticks.Wait())
	}
	// Warm functions start their next ticks together.
	race()
	// With a secret stored, a firing needs the key, and so does the scheduler's role.
	expect(t, hub.Call(t, "set_secret", `{"key":"API_KEY","value":"a-very-private-wombat"}`), "created", "true")

	// The functions read the system's clock, so this test has to let time pass.
	due := stamp.Now().Add(4 * time.Second)
	for i := range schedules {
		created := hub.Call(t, "create_schedule", fmt.Sprintf(`{"name":"Review %d","workflow":"review","runAt":%q}`, i, due))
		expect(t, created, "schedule.state", "enabled")
	}
	time.Sleep(time.Until(due.Std()))
	race()
	race()

	listed := hub.Call(t, "list_schedules", nil)
	expect(t, listed, "schedules.#", fmt.Sprint(schedules))
	db := store.New(dynamo.New(hub.Stack.Config, hub.Stack.Table), nil)
	started, err := run.Summaries.List(t.Context(), db.Begin(), store.Listing[run.Summary]{Query: run.All()})
	must(t, err)
	if len(started.Items) != schedules {
		t.Fatalf("%d runs started, want %d", len(started.Items), schedules)
	}
	for _, run := range started.Items {
		if run.Origin.Type != "schedule" || run.Origin.Trigger != "ticker" {
			t.Errorf("the origin is %+v", run.Origin)
		}
		schedule := listed.Get(fmt.Sprintf("schedules.#(id==%q)", run.Origin.ScheduleID))
		expect(t, schedule, "state", "disabled")
		expect(t, schedule, "lastRunId", run.ID)
		rig.Agent{Hub: hub}.Finish(t, hub.Call(t, "advance_run", fmt.Sprintf(`{"run_id":%q}`, run.ID)))
		expect(t, hub.Call(t, "delete_schedule", `{"scheduleId":`+schedule.Get("id").Raw+`}`), "schedule.lastStatus", "succeeded")
	}
}

package schedules_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/hub/schedules"
	"github.com/stepwell/stepwell/internal/library/workflows"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/storage/store"
	"github.com/stepwell/stepwell/internal/storage/store/storetest"
	"github.com/stepwell/stepwell/internal/testkit"
)

func (h hub) wantAudited(action string, n int) []*ops.AuditRow {
	h.t.Helper()
	rows := slices.DeleteFunc(stored(h, ops.AuditRows, store.Query{}), func(r *ops.AuditRow) bool { return r.Action != action })
	if len(rows) != n {
		h.t.Fatalf("there are %d audit rows of %s, want %d", len(rows), action, n)
	}
	return rows
}

func (h hub) wantAlerts(n int) {
	h.t.Helper()
	items, err := h.Backends.DB.Begin().Query(h.t.Context(), store.Query{PK: "alerts", Limit: 100})
	if err != nil || len(items) != n {
		h.t.Errorf("there are %d alerts (%v), want %d", len(items), err, n)
	}
}

func (h hub) createMany(n int) {
	for from := 0; from < n; from += 25 {
		h.Update(h.t, func(call *ops.Call) error {
			for i := from; i < from+25; i++ {
				req := schedules.Request{Name: fmt.Sprint(i), Workflow: "report", Settings: schedules.Settings{Cron: "* * * * *"}}
				if _, err := h.Schedules.Upsert(h.t.Context(), call, &req); err != nil {
					return err
				}
			}
			return nil
		})
	}
}

func TestTheSameTickDeliveredTwiceStartsOneRun(t *testing.T) {
	h := start(t)
	id := h.create("report", `"cron":"@hourly"`)
	h.tickAfter(59 * time.Minute)
	h.wantRuns(0)
	h.tickAfter(time.Minute)
	h.tickAfter(0)
	run := h.wantRuns(1)[0]
	if run.Origin != (engine.Origin{Type: "schedule", Label: "Nightly", ScheduleID: id, ScheduleName: "Nightly", Trigger: "ticker"}) {
		t.Errorf("the origin is %+v", run.Origin)
	}
	h.get(id).Want("lastRunId="+run.ID, "lastStatus=succeeded", "nextRunAt=2027-02-01T02:00:00.000Z", "lastGap=")
	h.wantAudited("schedule.fired", 1)
}

func TestNoTickForThreeHoursStartsOneRunAndRecordsTheGap(t *testing.T) {
	h := start(t)
	id := h.create("report", `"cron":"@hourly"`)
	h.tickAfter(3 * time.Hour)
	h.wantRuns(1)
	h.get(id).Want("lastGap.dueAt=2027-02-01T01:00:00.000Z", "lastGap.missed=2", "nextRunAt=2027-02-01T04:00:00.000Z")
	if detail := h.wantAudited("schedule.fired", 1)[0].Detail; !strings.Contains(detail, "2 more missed") {
		t.Errorf("the audit row says %q", detail)
	}
}

func TestAOneShotDisablesItself(t *testing.T) {
	h := start(t)
	id := h.create("report", `"runAt":"2027-02-01T02:00:00+01:00"`)
	h.tickAfter(time.Hour)
	h.tickAfter(time.Hour)
	h.wantRuns(1)
	h.get(id).Want("state=disabled")
	h.on(id, "enable_schedule").Want("~has passed")
}

func TestOverlap(t *testing.T) {
	h := start(t)
	h.create("review", `"cron":"@hourly"`)
	skip := h.create("review", `"cron":"@hourly","overlap":"skip"`)
	h.tickAfter(time.Hour)
	h.tickAfter(time.Hour)
	h.wantRuns(3)
	h.get(skip).Want("lastStatus=skipped_overlap", "nextRunAt=2027-02-01T03:00:00.000Z")
	h.wantAudited("schedule.skipped", 1)
	h.on(skip, "run_schedule_now", `"idempotencyKey":"overlapping"`).Want("~has not ended")
	h.Do(t, "cancel_run", `{"runId":`+h.get(skip).Get("lastRunId").Raw+`}`)
	h.tickAfter(time.Hour)
	h.wantRuns(5)
}

func TestABrokenScheduleSaysWhyAndBlocksNoOther(t *testing.T) {
	workflowRecords := store.Collection[workflows.Workflow]{Name: "workflows", ID: func(w *workflows.Workflow) string { return w.Slug }}
	garble := func(h hub, key store.Key) {
		h.Update(t, func(call *ops.Call) error {
			item, err := call.Tx.Get(t.Context(), key)
			item.Data = []byte("{")
			call.Tx.Put(item)
			return err
		})
	}
	for _, c := range []struct {
		name, status, reason string
		spoil                func(h hub, id string)
	}{
		{"workflow gone", "broken_reference", "no workflow", func(h hub, _ string) {
			h.Update(t, func(call *ops.Call) error { workflowRecords.Delete(call.Tx, "review"); return nil })
		}},
		{"workflow disabled", "broken_reference", "is disabled", func(h hub, _ string) {
			h.Update(t, func(call *ops.Call) error {
				w, err := workflowRecords.Get(t.Context(), call.Tx, "review")
				w.Enabled = false
				workflowRecords.Put(call.Tx, w)
				return err
			})
		}},
		{"schema changed", "invalid_input", "team", func(h hub, _ string) { h.Register(h.t, review+strict) }},
		{"definition unreadable", "error", "cannot be read", func(h hub, id string) { garble(h, store.Key{PK: "schedules", SK: id}) }},
		{"progress unreadable", "error", "cannot be read", func(h hub, id string) { garble(h, store.Key{PK: "schedule#" + id, SK: "-"}) }},
	} {
		t.Run(c.name, func(t *testing.T) {
			h := start(t)
			id := h.create("review", `"cron":"@hourly"`)
			h.create("report", `"cron":"@hourly"`)
			c.spoil(h, id)
			h.on(id, "run_schedule_now", `"idempotencyKey":"while-broken"`).Want("~" + c.reason)
			for range 2 {
				h.get(id).Want("state=broken", "enabled=false", "lastStatus="+c.status)
				h.get(id).Get("brokenReason").Want("~" + c.reason)
				h.tickAfter(time.Hour)
			}
			h.wantRuns(2)
			h.wantAlerts(1)
			h.Do(t, "list_schedules", nil).Want("schedules.#=2")
			h.on(id, "update_schedule", `"name":"Mended","workflow":"report","cron":"@daily","enabled":true`).Want("schedule.state=enabled", "schedule.brokenReason=")
		})
	}
}

func TestDisablingAWorkflowBreaksItsSchedulesInOneCommit(t *testing.T) {
	h := start(t)
	h.createMany(125)
	other := h.create("review", `"cron":"@hourly"`)
	h.Update(t, func(call *ops.Call) error { return h.Workflows.OnDisable[0](t.Context(), call, "report") })
	h.Do(t, "list_schedules", `{"limit":100}`).Want(`schedules.#(state=="broken")#|#=80`)
	h.get(other).Want("state=enabled")
	h.wantAlerts(1)
}

func startFaulty(t *testing.T, faults *storetest.Faulty) hub {
	return start(t, testkit.WithBackend(func(b store.Backend) store.Backend { faults.Backend = b; return faults }))
}

func TestAPersistentErrorBacksOffAndThenBreaksTheSchedule(t *testing.T) {
	h := startFaulty(t, &storetest.Faulty{Before: func(writes []store.Write) error {
		if slices.ContainsFunc(writes, func(w store.Write) bool { return w.Item.Indexes[1].PK == "runs#review" }) {
			return errors.New("refused")
		}
		return nil
	}})
	id := h.create("review", `"cron":"@hourly"`)
	h.create("report", `"cron":"@hourly"`)
	for i, wait := range []time.Duration{60, 1, 2, 4, 8} {
		h.get(id).Want("state=enabled")
		h.Clock.Advance(wait * time.Minute)
		if h.Schedules.Fire(t.Context()) == nil {
			t.Fatalf("attempt %d reported no error", i+1)
		}
		h.tickAfter(0)
	}
	h.get(id).Want("state=broken", "lastStatus=error")
	h.wantRuns(1)
	h.wantAudited("schedule.fired", 1)
	h.wantAlerts(1)
}

func TestATickNearItsDeadlineLeavesTheRestToTheNext(t *testing.T) {
	h := start(t)
	h.create("report", `"cron":"@hourly"`)
	h.Clock.Advance(time.Hour)
	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Second)
	defer cancel()
	if err := h.Schedules.Fire(ctx); err != nil {
		t.Fatal(err)
	}
	h.wantRuns(0)
	h.tickAfter(0)
	h.wantRuns(1)
}

func TestFiveThousandDueSchedulesFireOnceUnderTwoSchedulers(t *testing.T) {
	n := 5000
	if testing.Short() {
		n = 600
	}
	home := testkit.WithHome(t.TempDir())
	a, b := start(t, home), start(t, home)
	a.createMany(n)
	var ticks sync.WaitGroup
	for _, h := range []hub{a, b} {
		h.Clock.Advance(time.Minute)
		ticks.Go(func() {
			if err := h.Schedules.Fire(t.Context()); err != nil {
				t.Error(err)
			}
		})
	}
	ticks.Wait()
	fired := map[string]bool{}
	for _, run := range a.wantRuns(n) {
		fired[run.Origin.ScheduleID] = true
	}
	if len(fired) != n {
		t.Errorf("%d schedules fired, want %d", len(fired), n)
	}
	a.wantAudited("schedule.fired", n)
}

func TestARefusedStartShowsItsCause(t *testing.T) {
	h := start(t)
	id := h.create("report", `"cron":"@hourly"`)
	h.Do(t, "update_workflow", `{"id":"report","workflow":{"requiredSkills":["proofreading"]}}`).Want("error=")
	for i, wait := range []time.Duration{60, 1, 2, 4, 8} {
		h.Clock.Advance(wait * time.Minute)
		if h.Schedules.Fire(t.Context()) == nil {
			t.Fatalf("attempt %d reported no error", i+1)
		}
		field := "lastError"
		if i == 4 {
			field = "brokenReason"
		}
		if got := h.get(id); !strings.Contains(got.Get(field).Str, "proofreading") {
			t.Fatalf("after attempt %d, %s does not name the skill: %s", i+1, field, got.Raw)
		}
	}
}

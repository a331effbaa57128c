package schedules_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/hub/schedules"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/storage/store"
	"github.com/stepwell/stepwell/internal/testkit"
)

const (
	// A run of report ends as it starts, and one of review waits for an agent.
	report = "id: report\nname: Report\nversion: 1\nsteps:\n  note: {description: Note it, execution: auto}\n"
	review = "id: review\nname: Review\nversion: 1\nsteps:\n  read: {description: Read it, execution: agent}\n"
	strict = "params_schema: {type: object, required: [team], properties: {team: {type: string}}}\n"
)

type hub struct {
	*testkit.Hub
	t *testing.T
}

// start starts a hub at 2027-02-01T00:00:30Z.
func start(t *testing.T, opts ...testkit.Option) hub {
	t.Helper()
	clock := testkit.NewClock()
	clock.Set(stamp.Of(time.Date(2027, 2, 1, 0, 0, 30, 0, time.UTC)))
	h := hub{testkit.New(t, append(opts, testkit.WithClock(clock))...), t}
	h.Register(t, report)
	h.Register(t, review)
	return h
}

func (h hub) create(workflow, settings string) string {
	h.t.Helper()
	reply := h.Do(h.t, "create_schedule", `{"name":"Nightly","workflow":%q,%s}`, workflow, settings)
	if reply.Get("schedule.id").Str == "" {
		h.t.Fatal(reply.Raw)
	}
	return reply.Get("schedule.id").Str
}

func (h hub) on(id, tool string, members ...string) testkit.Reply {
	h.t.Helper()
	return h.Do(h.t, tool, "{"+strings.Join(append(members, fmt.Sprintf(`"scheduleId":%q`, id)), ",")+"}")
}

func (h hub) get(id string) testkit.Reply { return h.on(id, "get_schedule").Get("schedule") }

func (h hub) tickAfter(d time.Duration) {
	h.t.Helper()
	h.Clock.Advance(d)
	h.Tick(h.t)
}

func stored[T any](h hub, c store.Collection[T], q store.Query) (all []*T) {
	h.t.Helper()
	for record, err := range c.All(h.t.Context(), h.Backends.DB.Begin(), q) {
		if err != nil {
			h.t.Fatal(err)
		}
		all = append(all, record)
	}
	return all
}

func (h hub) wantRuns(n int) []*run.Summary {
	h.t.Helper()
	all := stored(h, run.Summaries, run.All())
	if len(all) != n {
		h.t.Fatalf("there are %d runs, want %d", len(all), n)
	}
	return all
}

func TestSavingRefusesWhatCannotFire(t *testing.T) {
	h := start(t)
	h.Register(t, report+strict)
	for _, c := range []struct{ name, settings, message string }{
		{"a cron that never fires", `"cron":"0 0 30 2 *"`, "never fires"},
		{"six fields", `"cron":"0 0 0 * * *"`, "exactly 5 fields"},
		{"an interval", `"cron":"@every 5s"`, "no time of day"},
		{"a zone in the cron", `"cron":"TZ=UTC 0 0 * * *"`, "belongs in timezone"},
		{"an unknown zone", `"cron":"@daily","timezone":"Mars/Olympus"`, "no time zone"},
		{"the host's zone", `"cron":"@daily","timezone":"Local"`, "no time zone"},
		{"no time", `"enabled":true`, "a cron, or a future runAt"},
		{"a past time", `"runAt":"2027-01-01T00:00:00Z"`, "has passed"},
		{"input that does not fit", `"cron":"@daily","input":{"team":1}`, "/team"},
		{"a large input", `"cron":"@daily","input":{"team":"` + strings.Repeat("x", 16<<10) + `"}`, "16 KiB"},
	} {
		t.Run(c.name, func(t *testing.T) {
			h.Do(t, "create_schedule", `{"name":"n","workflow":"report",`+c.settings+`}`).Want("~" + c.message)
		})
	}
	h.Do(t, "create_schedule", `{"name":"n","workflow":"gone","cron":"@daily"}`).Want("~no workflow")
	h.Do(t, "list_schedules", nil).Want("schedules=[]")
}

func TestPreview(t *testing.T) {
	h := start(t)
	h.Do(t, "preview_schedule", `{"cron":"0 9 * * *","timezone":"Europe/Berlin"}`).Want(
		"valid=true", "description=At 09:00, every day (Europe/Berlin)", "nextRuns.#=5", "nextRuns.0=2027-02-01T08:00:00.000Z")
	h.Do(t, "preview_schedule", `{"cron":"61 * * * *"}`).Want("valid=false")
}

func TestAScheduleFromCreationToDeletion(t *testing.T) {
	h := start(t)
	id := h.create("report", `"cron":"@hourly","runAt":"2028-01-01T00:00:00Z","description":"d","input":{"b":1,"a":12345678901234567890}`)
	h.get(id).Want("kind=cron", "runAt=", "state=enabled", "overlap=allow", "createdBy=owner", "preview.nextRuns.#=3")

	h.Clock.Advance(time.Hour)
	h.on(id, "update_schedule", `"name":"Hourly"`, `"description":""`).Get("schedule").Want(
		"name=Hourly", "description=", `input={"b":1,"a":12345678901234567890}`, "nextRunAt=2027-02-01T01:00:00.000Z")
	h.on(id, "disable_schedule").Want("schedule.state=disabled", "schedule.nextRunAt=")
	h.tickAfter(time.Hour)
	h.wantRuns(0)

	for range 2 {
		h.on(id, "run_schedule_now", `"idempotencyKey":"once-only"`).Want("run.origin.trigger=manual", "schedule.state=disabled")
	}
	h.wantRuns(1)
	h.on(id, "enable_schedule").Want("schedule.nextRunAt=2027-02-01T03:00:00.000Z", "schedule.lastStatus=succeeded")
	h.on(id, "update_schedule", `"runAt":"2027-02-02T00:00:00Z"`).Want("schedule.kind=once", "schedule.cron=")
	h.on(id, "delete_schedule").Want("deleted=true")
	h.on(id, "get_schedule").Want("~no schedule")
	h.tickAfter(48 * time.Hour)
	h.wantRuns(1)
}

func TestCreationWarnsWhenNothingWillDriveTheRun(t *testing.T) {
	h := start(t)
	h.Do(t, "create_schedule", `{"name":"n","workflow":"review","cron":"@daily"}`).Get("warnings").Want("~agent steps")
	h.Do(t, "create_schedule", `{"name":"n","workflow":"report","cron":"@daily"}`).Want("warnings=", "schedule.state=enabled")
}

func TestListingPagesOldestFirst(t *testing.T) {
	h := start(t)
	var ids []string
	for range 3 {
		ids = append(ids, h.create("report", `"cron":"@daily"`))
		h.Clock.Advance(time.Second)
	}
	first := h.Do(t, "list_schedules", `{"limit":2}`)
	first.Want("schedules.#=2", "schedules.0.id="+ids[0], "schedules.1.id="+ids[1])
	h.Do(t, "list_schedules", `{"cursor":`+first.Get("nextCursor").Raw+`}`).Want("schedules.#=1", "schedules.0.id="+ids[2], "nextCursor=")
}

func TestUpsertFindsAScheduleByItsName(t *testing.T) {
	h := start(t)
	upsert := func() (saved *schedules.Saved) {
		h.Update(t, func(call *ops.Call) (err error) {
			saved, err = h.Schedules.Upsert(t.Context(), call, &schedules.Request{Name: "Nightly", Workflow: "report", Settings: schedules.Settings{Cron: "@weekly"}})
			return err
		})
		return saved
	}
	id := h.create("report", `"cron":"@daily"`)
	if upsert().Created {
		t.Error("a second schedule was made")
	}
	h.on(id, "update_schedule", `"name":"Other"`).Want("schedule.cron=@weekly")
	if !upsert().Created || upsert().Created {
		t.Error("a name that was given up did not make exactly one schedule")
	}
}

func TestAnInputThatHoldsASecretIsRefused(t *testing.T) {
	const secret = "a-very-private-wombat"
	h := start(t)
	h.Do(t, "set_secret", `{"key":"API_KEY","value":"`+secret+`"}`)
	created := h.Do(t, "create_schedule", `{"name":"n","workflow":"report","cron":"@daily","input":{"auth":"Bearer `+secret+`"}}`)
	created.Get("error").Want("~the secret API_KEY")
	if shown := created.Raw + h.Do(t, "list_schedules", nil).Raw; strings.Contains(shown, secret) {
		t.Errorf("the secret is shown: %s", shown)
	}
}

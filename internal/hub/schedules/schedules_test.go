package schedules_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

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
	t     *testing.T
	clock *testkit.Clock
}

// start starts a hub at 2027-02-01T00:00:30Z.
func start(t *testing.T, opts ...testkit.Option) hub {
	t.Helper()
	clock := testkit.NewClock()
	clock.Set(stamp.Of(time.Date(2027, 2, 1, 0, 0, 30, 0, time.UTC)))
	h := hub{testkit.Start(t, append(opts, testkit.WithClock(clock), testkit.WithManualScheduler(), testkit.WithoutWorker())...), t, clock}
	h.Register(t, report)
	h.Register(t, review)
	return h
}

func (h hub) create(workflow, settings string) string {
	h.t.Helper()
	reply := h.Call(h.t, "create_schedule", fmt.Sprintf(`{"name":"Nightly","workflow":%q,%s}`, workflow, settings))
	if reply.Get("schedule.id").Str == "" {
		h.t.Fatal(reply.Raw)
	}
	return reply.Get("schedule.id").Str
}

func (h hub) on(id, tool string, members ...string) gjson.Result {
	h.t.Helper()
	return h.Call(h.t, tool, "{"+strings.Join(append(members, fmt.Sprintf(`"scheduleId":%q`, id)), ",")+"}")
}

func (h hub) get(id string) gjson.Result { return h.on(id, "get_schedule").Get("schedule") }

func (h hub) tickAfter(d time.Duration) {
	h.t.Helper()
	h.clock.Advance(d)
	h.Tick(h.t)
}

// write commits what change stages, as the owner.
func (h hub) write(change func(*ops.Call) error) {
	h.t.Helper()
	if err := h.Backends.DB.Update(h.t.Context(), func(tx *store.Tx) error {
		return change(&ops.Call{Origin: ops.Origin{Caller: ops.Owner}, Now: h.clock.Now(), Tx: tx})
	}); err != nil {
		h.t.Fatal(err)
	}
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

// want takes paths and their values in turn.
func want(t *testing.T, reply gjson.Result, pairs ...string) {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if got := reply.Get(pairs[i]).String(); got != pairs[i+1] {
			t.Errorf("%s is %q, want %q, in %s", pairs[i], got, pairs[i+1], reply.Raw)
		}
	}
}

func mentions(t *testing.T, reply gjson.Result, text string) {
	t.Helper()
	if !strings.Contains(reply.Raw, text) {
		t.Errorf("%q is not in %s", text, reply.Raw)
	}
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
			mentions(t, h.Call(t, "create_schedule", `{"name":"n","workflow":"report",`+c.settings+`}`), c.message)
		})
	}
	mentions(t, h.Call(t, "create_schedule", `{"name":"n","workflow":"gone","cron":"@daily"}`), "no workflow")
	want(t, h.Call(t, "list_schedules", nil), "schedules", "[]")
}

func TestPreview(t *testing.T) {
	h := start(t)
	want(t, h.Call(t, "preview_schedule", `{"cron":"0 9 * * *","timezone":"Europe/Berlin"}`),
		"valid", "true", "description", "At 09:00, every day (Europe/Berlin)", "nextRuns.#", "5", "nextRuns.0", "2027-02-01T08:00:00.000Z")
	want(t, h.Call(t, "preview_schedule", `{"cron":"61 * * * *"}`), "valid", "false")
}

func TestAScheduleFromCreationToDeletion(t *testing.T) {
	h := start(t)
	id := h.create("report", `"cron":"@hourly","runAt":"2028-01-01T00:00:00Z","description":"d","input":{"b":1,"a":12345678901234567890}`)
	want(t, h.get(id), "kind", "cron", "runAt", "", "state", "enabled", "overlap", "allow", "createdBy", "owner", "preview.nextRuns.#", "3")

	h.clock.Advance(time.Hour)
	want(t, h.on(id, "update_schedule", `"name":"Hourly"`, `"description":""`).Get("schedule"),
		"name", "Hourly", "description", "", "input", `{"b":1,"a":12345678901234567890}`, "nextRunAt", "2027-02-01T01:00:00.000Z")
	want(t, h.on(id, "disable_schedule"), "schedule.state", "disabled", "schedule.nextRunAt", "")
	h.tickAfter(time.Hour)
	h.wantRuns(0)

	for range 2 {
		want(t, h.on(id, "run_schedule_now", `"idempotencyKey":"once-only"`), "run.origin.trigger", "manual", "schedule.state", "disabled")
	}
	h.wantRuns(1)
	want(t, h.on(id, "enable_schedule"), "schedule.nextRunAt", "2027-02-01T03:00:00.000Z", "schedule.lastStatus", "succeeded")
	want(t, h.on(id, "update_schedule", `"runAt":"2027-02-02T00:00:00Z"`), "schedule.kind", "once", "schedule.cron", "")
	want(t, h.on(id, "delete_schedule"), "deleted", "true")
	mentions(t, h.on(id, "get_schedule"), "no schedule")
	h.tickAfter(48 * time.Hour)
	h.wantRuns(1)
}

func TestCreationWarnsWhenNothingWillDriveTheRun(t *testing.T) {
	h := start(t)
	mentions(t, h.Call(t, "create_schedule", `{"name":"n","workflow":"review","cron":"@daily"}`).Get("warnings"), "agent steps")
	want(t, h.Call(t, "create_schedule", `{"name":"n","workflow":"report","cron":"@daily"}`), "warnings", "", "schedule.state", "enabled")
}

func TestListingPagesOldestFirst(t *testing.T) {
	h := start(t)
	var ids []string
	for range 3 {
		ids = append(ids, h.create("report", `"cron":"@daily"`))
		h.clock.Advance(time.Second)
	}
	first := h.Call(t, "list_schedules", `{"limit":2}`)
	want(t, first, "schedules.#", "2", "schedules.0.id", ids[0], "schedules.1.id", ids[1])
	want(t, h.Call(t, "list_schedules", `{"cursor":`+first.Get("nextCursor").Raw+`}`), "schedules.#", "1", "schedules.0.id", ids[2], "nextCursor", "")
}

func TestUpsertFindsAScheduleByItsName(t *testing.T) {
	h := start(t)
	upsert := func() (saved *schedules.Saved) {
		h.write(func(call *ops.Call) (err error) {
			saved, err = h.Schedules.Upsert(t.Context(), call, &schedules.Request{Name: "Nightly", Workflow: "report", Settings: schedules.Settings{Cron: "@weekly"}})
			return err
		})
		return saved
	}
	id := h.create("report", `"cron":"@daily"`)
	if upsert().Created {
		t.Error("a second schedule was made")
	}
	want(t, h.on(id, "update_schedule", `"name":"Other"`), "schedule.cron", "@weekly")
	if !upsert().Created || upsert().Created {
		t.Error("a name that was given up did not make exactly one schedule")
	}
}

func TestAnInputThatHoldsASecretIsRefused(t *testing.T) {
	const secret = "a-very-private-wombat"
	h := start(t)
	h.Call(t, "set_secret", `{"key":"API_KEY","value":"`+secret+`"}`)
	created := h.Call(t, "create_schedule", `{"name":"n","workflow":"report","cron":"@daily","input":{"auth":"Bearer `+secret+`"}}`)
	mentions(t, created.Get("error"), "the secret API_KEY")
	if shown := created.Raw + h.Call(t, "list_schedules", nil).Raw; strings.Contains(shown, secret) {
		t.Errorf("the secret is shown: %s", shown)
	}
}

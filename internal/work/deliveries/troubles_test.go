package deliveries_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stepwell/stepwell/internal/app/duties"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/library/project"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/storage/store"
	"github.com/stepwell/stepwell/internal/storage/store/storetest"
	"github.com/stepwell/stepwell/internal/testkit"
)

func calling(adapter string) string {
	return "services: {api: {adapter: " + adapter + "}}\nsteps: {push: {description: d, execution: auto, uses_service: api, service_method: fetch, operation: x}}"
}

// troubled has the workflows fails and lacks, and a parent of each. The format's one verb is the notifiers' address.
func troubled(t *testing.T, notifiers string, to *testkit.Service, opts ...testkit.Option) hub {
	t.Helper()
	api := testkit.Serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadRequest) })
	h := newHub(t, fmt.Sprintf(notifiers, to.URL)+fmt.Sprintf(`
adapters:
  fails: {use: http, config: {base_url: %q}}
  lacks: {use: http, config: {base_url: %[1]q, headers: {X-Key: "${secret:ABSENT}"}}}`, api.URL), append(opts, testkit.WithSettings("STEPWELL_OWN_URL=https://own.example"))...)
	for _, id := range []string{"fails", "lacks"} {
		h.Register(t, testkit.Workflow(id, calling(id)))
		h.Register(t, testkit.Workflow("over-"+id, "steps: {sub: {description: d, execution: workflow, workflow: "+id+"}}"))
	}
	return h
}

const oneWebhook = `notifiers: {ops: {use: webhook, config: {url: %q, secret: ` + signingSecret + `}}}`

// fire starts n unattended runs, works on them, and returns the last.
func (h hub) fire(workflow string, n int) (id string) {
	h.t.Helper()
	h.Clock.Advance(time.Second)
	schedule := h.Do(h.t, "create_schedule", `"name":"%s %d","workflow":%[1]q,"cron":"@yearly","overlap":"allow"`, workflow, h.Runs.Clock()).OK().Get("schedule.id").Str
	for range n {
		id = h.Do(h.t, "run_schedule_now", `"scheduleId":%q`, schedule).OK().Get("run.id").Str
	}
	h.Work(h.t)
	return id
}

func TestAnUnattendedFailureIsToldOnce(t *testing.T) {
	to := listen(t)
	h := troubled(t, oneWebhook, to)
	h.drive(h.run(`"id":"fails"`)).Want("status=failed")
	h.Advance(t, time.Second)
	to.Got(t, 0)
	for _, workflow := range []string{"fails", "over-fails"} {
		id := h.fire(workflow, 1)
		var ticks sync.WaitGroup
		for range 4 {
			ticks.Go(func() { h.Tick(t) })
		}
		ticks.Wait()
		r := to.Got(t, 1)[0]
		verify(t, r)
		r.Body.Want("type=run.failed", "run.id="+id, "workflow="+workflow, "cause~400", "url=https://own.example/app/runs/"+id)
	}
	h.Advance(t, time.Hour)
	to.Got(t, 0)
}

func TestABlockedRunIsToldOnce(t *testing.T) {
	to := listen(t)
	h := troubled(t, oneWebhook, to)
	h.drive(h.run(`"id":"over-lacks"`))
	id := h.fire("lacks", 1)
	h.Tick(t)
	to.Got(t, 1)[0].Body.Want("type=run.blocked", "run.id="+id, "cause~ABSENT")
	h.Do(t, "advance_run", `"run_id":%q`, id)
	h.Work(t)
	h.Advance(t, time.Minute)
	to.Got(t, 0)

	id = h.fire("over-lacks", 1)
	h.Tick(t)
	to.Got(t, 1)[0].Body.Want("type=run.blocked", "run.parent="+id, "cause~ABSENT")

	for _, kind := range []string{"auto", "agent"} {
		h.Register(t, testkit.Workflow(kind, "steps: {a: {description: d, execution: auto}, b: {description: d, depends_on: [a], execution: "+kind+", preconditions: ['a.n > 1']}}"))
		h.fire(kind, 1)
		h.Tick(t)
		to.Got(t, 1)[0].Body.Want("type=run.blocked", "cause~precondition")
	}
}

type brokenWorker struct{}

func (brokenWorker) Prepare(context.Context, run.Job) (*run.Effect, *engine.Block, error) {
	return nil, nil, errors.New("out of order")
}

func TestAStallAndABrokenScheduleAreTold(t *testing.T) {
	to := listen(t)
	h := troubled(t, oneWebhook, to)
	schedule := h.Do(t, "create_schedule", `"name":"s","workflow":"fails","cron":"@yearly"`).Get("schedule.id").Str
	id := h.Do(t, "run_schedule_now", `"scheduleId":%q`, schedule).Get("run.id").Str
	for range 7 {
		if h.Runs.Drive(t.Context(), id, brokenWorker{}) == nil {
			t.Fatal("the run was driven")
		}
	}
	h.Tick(t)
	to.Got(t, 1)[0].Body.Want("type=run.stalled", "run.id="+id, "cause~out of order")
	h.Do(t, "update_workflow", `"id":"fails","workflow":{"enabled":false}`).OK()
	h.Tick(t)
	to.Got(t, 1)[0].Body.Want("type=schedule.broken", "cause~disabled", "url=https://own.example/app/schedules", "scheduleIds.0="+schedule)
}

func TestAStormIsSummedUp(t *testing.T) {
	to := listen(t)
	h := troubled(t, oneWebhook, to)
	h.fire("fails", 70)
	h.fire("lacks", 1)
	h.Tick(t)
	to.Got(t, 5)
	h.Advance(t, 5*time.Minute)
	to.Got(t, 1)[0].Body.Want("type=failure.summary", "count=66", `byType.run\.failed=65`, "examples.#=2", "examples.1.cause~ABSENT", "url=https://own.example/app/runs")
	h.fire("fails", 2)
	h.Tick(t)
	to.Got(t, 0)
	h.Advance(t, 5*time.Minute)
	to.Got(t, 1)[0].Body.Want("count=2")
	h.Advance(t, 5*time.Minute)
	h.fire("fails", 1)
	h.Tick(t)
	to.Got(t, 1)[0].Body.Want("type=run.failed")
}

func TestOnNarrowsWhatANotifierHears(t *testing.T) {
	to := listen(t)
	h := troubled(t, `notifiers:
  asks: {use: webhook, on: [approval], config: {url: %[1]s/asks}}
  pager: {use: slack, on: failure, config: {webhook_url: %[1]s/pager}}`, to)
	h.define("w", gated, "")
	h.drive(h.run(`"id":"w","input":{"what":"it"}`))
	if r := to.Got(t, 1)[0]; r.URL.Path != "/asks" {
		t.Errorf("%s heard of a question", r.URL)
	}
	id := h.fire("fails", 1)
	h.Tick(t)
	if r := to.Got(t, 1)[0]; r.URL.Path != "/pager" || !strings.Contains(r.Body.Get("blocks.2.text.text").Str, "/app/runs/"+id) {
		t.Errorf("%s heard %s", r.URL, r.Body.Raw)
	}
	for _, on := range []string{"[]", "[failures]", "true"} {
		if _, err := project.Parse("f", []byte("notifiers: {a: {use: webhook, on: "+on+", config: {url: u}}}")); err == nil || !strings.Contains(err.Error(), "notifiers.a.on must list") {
			t.Errorf("on: %s: %v", on, err)
		}
	}
}

func TestATroubleOutlivesItsSenderAndItsReceiver(t *testing.T) {
	// The sender dies between its request and the record of it, the receiver is then busy, and at last it refuses.
	var dying, dead atomic.Bool
	answer := testkit.Statuses(http.StatusOK, http.StatusServiceUnavailable, http.StatusNotFound)
	to := testkit.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		dead.Store(dying.Swap(false))
		answer(w, r)
	})
	h := troubled(t, oneWebhook, to, testkit.WithBackend(func(b store.Backend) store.Backend {
		return &storetest.Faulty{Backend: b, Before: func([]store.Write) error {
			if dead.Load() {
				return errors.New("killed")
			}
			return nil
		}}
	}), testkit.WithFailures())
	h.fire("fails", 1)
	dying.Store(true)
	if duties.Scheduler(h.App).Tick(t.Context()) == nil {
		t.Fatal("the sender lived")
	}
	dead.Store(false)
	for range 4 {
		h.Advance(t, time.Minute)
	}
	sent := to.Got(t, 3)
	if key := sent[0].Header.Get("Idempotency-Key"); key == "" || sent[2].Header.Get("Idempotency-Key") != key {
		t.Error("the attempts have different keys")
	}
	h.Do(t, "list_alerts", `"kind":"delivery:notice"`).Want("alerts.#=1", "alerts.0.message~404")
}

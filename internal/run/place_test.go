package run_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/storage/queue"
	"github.com/stepwell/stepwell/internal/storage/store"
	"github.com/stepwell/stepwell/internal/testkit"
)

const (
	asks    = "\n  ask: {description: d, execution: agent}"
	cleanUp = "\n  clean: {description: d, execution: finalizer, on_outcome: always, uses_service: api, service_method: create}"
)

// startAll starts a run for each env, and returns their ids.
func (f *flow) startAll(envs ...string) (ids []string) {
	for _, env := range envs {
		f.start(`{"env":"` + env + `"}`).OK()
		ids = append(ids, f.id)
	}
	return ids
}

// stand checks the runs' statuses, once all that is due is done.
func (f *flow) stand(ids []string, statuses string) {
	f.t.Helper()
	for i, status := range strings.Fields(statuses) {
		f.id = ids[i]
		f.status("run.status=" + status)
	}
}

func (f *flow) finish(id string) {
	f.t.Helper()
	f.id = id
	f.execute("ask", `"params":{}`).OK()
}

func (f *flow) cancelRun(id string) { f.Do(f.t, "cancel_run", `"runId":%q`, id).OK() }

func (f *flow) paths() string {
	var paths []string
	for _, r := range f.api.Requests() {
		paths = append(paths, strings.TrimPrefix(r.URL.Path, "/"))
	}
	return strings.Join(paths, " ")
}

func TestRunsWithOneKeyTakeTurnsInOrder(t *testing.T) {
	f := newFlow(t, asks+cleanUp+"\nconcurrency: {key: run.params.env}", nil)
	ids := f.startAll("a", "a", "a", "a", "a", "b")
	f.stand(ids, "running queued queued queued queued running")
	f.id = ids[1]
	f.status("run.waitingFor=concurrency", "run.concurrency.key=a", "run.concurrency.place=queued", "heldBy.0="+ids[0])
	f.execute("ask", `"params":{}`).Want("status=blocked", "next_actions.0.instruction.tool=advance_run")
	f.Do(t, "resume_run", `"runId":%q`, ids[1]).Refused("queued")

	f.cancelRun(ids[1])
	f.cancelRun(ids[2])
	f.stand(ids, "running cancelled cancelled queued queued running")
	f.api.Got(t, 0)
	f.Do(t, "purge_run", `"runId":%q`, ids[1]).OK()

	f.finish(ids[0])
	f.Do(t, "get_run_status", `"runId":%q`, ids[3]).Want("run.status=queued") // The finalizer has not run.
	f.stand(ids[3:], "running queued running")
	f.finish(ids[3])
	f.stand(ids[3:], "succeeded running running")
	f.finish(ids[4])
	f.Settle(t)
	f.start(`{"env":"a"}`).Want("next_actions.0.instruction.tool=execute_step")
	f.start(`{}`).Refused("run.params.env has no value")
}

func TestRacingStartsKeepToTheLimit(t *testing.T) {
	f := newFlow(t, asks+"\nconcurrency: {limit: 3}", nil)
	var wg sync.WaitGroup
	for range 12 {
		wg.Go(func() { f.Do(t, "start_run", `"workflow_id":"w"`) })
	}
	wg.Wait()
	for range 4 {
		f.Settle(t)
		for _, r := range f.Do(t, "list_runs", `"status":"running"`).Want("runs.#=3").Get("runs").Array() {
			f.finish(r.Get("id").Str)
		}
	}
	f.Do(t, "list_runs", `"status":"succeeded"`).Want("runs.#=12")
}

func TestAFullKeySkipsEveryWayOfStarting(t *testing.T) {
	f := newFlow(t, asks+"\nconcurrency: {on_full: skip}\ntrigger: {type: webhook, auth: {mode: none}}", nil)
	first := f.startAll("a")[0]
	f.start(`{}`).Want("error_code=CONCURRENCY_FULL").Refused(first)
	f.Do(t, "run_workflow", `"id":"w","idempotencyKey":"k-1234567890"`).Want("code=concurrency_full", "heldBy="+first)
	f.Do(t, "start_run_batch", `"workflow_id":"w","items":[{}]`).Want("failed.0.error_code=CONCURRENCY_FULL")
	if status, reply := f.REST(t, "", http.MethodPost, "/webhooks/w", "{}"); status != http.StatusOK || reply.Get("status").Str != "skipped" {
		t.Errorf("the webhook got %d %s", status, reply.Raw)
	}
	schedule := f.Do(t, "create_schedule", `"name":"s","workflow":"w","cron":"* * * * *","idempotencyKey":"s-1234567890"`).OK().Get("schedule.id").Str
	for range 7 {
		f.Advance(t, time.Hour)
	}
	f.Do(t, "get_schedule", `"scheduleId":%q`, schedule).Want("schedule.lastStatus=skipped_overlap", "schedule.enabled=true")
	f.Do(t, "list_runs", "").Want("runs.#=1")

	f.Do(t, "pause_run", `"runId":%q`, first).OK()
	f.finish(f.Do(t, "resume_run", `"runId":%q,"strategy":"rerun_from_scratch"`, first).OK().Get("run.id").Str)
	f.Advance(t, time.Minute)
	f.Do(t, "list_runs", "").Want("runs.#=3")
}

func TestADisplacedRunIsNeverTriedAgain(t *testing.T) {
	f := newFlow(t, `
  deploy: {description: d, CALL, timeout_seconds: 5, retry: {max_attempts: 3, base_delay_ms: 60000}}
  later: {description: d, CALL, depends_on: [deploy]}`+cleanUp+`
concurrency: {key: run.params.env, on_full: cancel_previous}`, func(path string, n int, _ string) (int, string) {
		if path == "deploy" && n == 1 {
			return http.StatusServiceUnavailable, "{}"
		}
		return http.StatusOK, "{}"
	})
	ids := f.startAll("a")
	f.Settle(t)
	ids = append(ids, f.startAll("a", "a")...)
	f.Advance(t, 120*time.Second)
	f.stand(ids, "cancelled cancelled succeeded")
	if got := f.paths(); got != "deploy clean deploy later clean" {
		t.Errorf("the calls were %s", got)
	}
}

func TestAPlaceIsTakenOnlyOnceTheStartIsApproved(t *testing.T) {
	f := newFlow(t, asks+"\nconcurrency: {on_full: cancel_previous}", nil)
	ids := f.startAll("a")
	f.Do(t, "update_workflow", `"id":"w","workflow":{"approvalPolicy":{"required":true}},"idempotencyKey":"u-1234567890"`).OK()
	ids = append(ids, f.startAll("a")...)
	f.stand(ids, "running waiting_approval")
	f.decide("reject_run", "")
	ids = append(ids, f.startAll("a")...)
	f.stand(ids, "running cancelled waiting_approval")
	f.decide("approve_run", "")
	f.stand(ids, "cancelled cancelled running")
}

func TestABlockedFinalizerKeepsThePlaceUntilItIsCancelled(t *testing.T) {
	f := newFlow(t, asks+"\n  clean: {description: d, execution: finalizer, on_outcome: always, handler: nobody}\nconcurrency: {}", nil)
	ids := f.startAll("a", "a")
	f.finish(ids[0])
	f.stand(ids, "succeeded queued")
	f.cancelRun(ids[0])
	f.stand(ids, "succeeded running")
}

func TestARunsTimeoutCountsFromItsStart(t *testing.T) {
	f := newFlow(t, asks+cleanUp+"\nconcurrency: {}\ntimeout_seconds: 60", nil)
	ids := f.startAll("a", "a")
	f.Advance(t, 59*time.Second)
	f.stand(ids, "running queued")
	f.Advance(t, 2*time.Second)
	f.stand(ids, "timed_out running")
	f.api.Got(t, 1)

	// No wake-up arrives, and the answer is too late all the same.
	f.Clock.Advance(61 * time.Second)
	f.execute("ask", `"params":{}`).Refused("timeout_seconds")
	f.stand(ids, "timed_out timed_out")
	f.api.Got(t, 1)
	f.retry("")
	f.finish(f.id)
	f.status("run.status=succeeded")
	wantDistinct(t, f.api.Requests())
}

func TestPlacesMoveOnWhenEveryWakeUpIsLost(t *testing.T) {
	f := newFlow(t, asks+"\nconcurrency: {}", nil)
	ids := f.startAll("a", "a")
	working := f.Runs.Queue
	f.Runs.Queue = lossy{}
	f.finish(ids[0])
	f.Runs.Queue = working
	f.Work(t)
	f.Do(t, "get_run_status", `"runId":%q`, ids[1]).Want("run.status=queued")
	f.stand(ids, "succeeded running")
}

type lossy struct{}

func (lossy) Send(context.Context, queue.Message, time.Duration) error { return nil }

func TestAKeysRecordDoesNotGrowWithItsQueue(t *testing.T) {
	largest := &largestLane{}
	f := newFlow(t, "\n  a: {description: d, CALL}\nconcurrency: {}", nil, testkit.WithBackend(func(b store.Backend) store.Backend {
		largest.Backend = b
		return largest
	}))
	f.Do(t, "start_run_batch", `"workflow_id":"w","items":[%s{}]`, strings.Repeat("{},", 59)).Want("started.#=60")
	f.Settle(t)
	f.api.Got(t, 60)
	if size := largest.size.Load(); size == 0 || size > 250 {
		t.Errorf("the record took %d bytes", size)
	}
}

type largestLane struct {
	store.Backend
	size atomic.Int64
}

func (b *largestLane) Commit(ctx context.Context, writes []store.Write) error {
	for _, w := range writes {
		if strings.HasPrefix(w.Item.PK, "lane#") {
			b.size.Store(max(b.size.Load(), int64(len(w.Item.Data))))
		}
	}
	return b.Backend.Commit(ctx, writes)
}

func TestAChildThatNeedsItsAncestorsPlaceFails(t *testing.T) {
	for _, onFull := range []string{"queue", "skip", "cancel_previous"} {
		f := newFlow(t, "\n  sub: {description: d, execution: workflow, workflow: w}\nconcurrency: {limit: 2, on_full: "+onFull+"}", nil)
		f.start("{}")
		f.status("run.status=failed", "run.error~its ancestor")
	}
}

func TestAConcurrencyKeyIsChecked(t *testing.T) {
	for key, problem := range map[string]string{
		"steps.ask.x":    "steps.ask",
		"params.env":     "one fixed name",
		"run.params.evn": "evn",
	} {
		_, found := definition.Load("w.yaml", []byte(testkit.Workflow("w",
			"params_schema: {properties: {env: {}}, additionalProperties: false}\nconcurrency: {key: "+key+"}\nsteps:"+asks)), nil)
		testkit.Contains(t, fmt.Sprint(found), problem)
	}
}

func TestAKeyMayBeAnExpressionOrATemplate(t *testing.T) {
	for _, key := range []string{`${{ "to-" + run.params.env }}`, "to-{{ run.params.env }}"} {
		f := newFlow(t, asks+"\nconcurrency: {key: '"+key+"'}", nil)
		f.stand(f.startAll("a", "b", "a"), "running running queued")
		f.status("run.concurrency.key=to-a")
	}
}

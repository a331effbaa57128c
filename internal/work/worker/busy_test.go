package worker_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/stepwell/stepwell/internal/app/duties"
	"github.com/stepwell/stepwell/internal/app/workers"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/storage/queue"
	"github.com/stepwell/stepwell/internal/testkit"
)

// busyHub has a service that answers nothing until it is released, and a notifier.
type busyHub struct {
	*testkit.Hub
	t              *testing.T
	slow, notifier *testkit.Service
	calls, notices chan struct{}
	release        func()
}

func newBusyHub(t *testing.T, opts ...testkit.Option) *busyHub {
	released := make(chan struct{})
	h := &busyHub{t: t, calls: make(chan struct{}, 2*run.MostSteps), notices: make(chan struct{}, 10), release: sync.OnceFunc(func() { close(released) })}
	h.slow = testkit.Serve(t, func(w http.ResponseWriter, _ *http.Request) {
		h.calls <- struct{}{}
		<-released
		_, _ = io.WriteString(w, "{}")
	})
	h.notifier = testkit.Serve(t, func(http.ResponseWriter, *http.Request) { h.notices <- struct{}{} })
	dir := testkit.Folder(t, "stepwell.yaml", fmt.Sprintf(
		"adapters: {api: {use: http, config: {base_url: %q}}}\nnotifiers: {pager: {use: webhook, config: {url: %q}}}", h.slow.URL, h.notifier.URL))
	h.Hub = testkit.New(t, append(opts, testkit.WithProject(dir))...)
	t.Cleanup(h.release)
	h.Register(t, testkit.Workflow("gated", "steps: {ask: {description: d, execution: auto, trust: human_confirmed, gate: {timeout_seconds: 1, on_expiry: abort}}}"))
	return h
}

// startSlow starts runs that each have the given number of independent calls.
func (h *busyHub) startSlow(runs, steps int) (ids []string) {
	source := "services: {api: {adapter: api}}\nsteps:"
	for i := range steps {
		source += fmt.Sprintf("\n  s%d: {description: d, execution: auto, uses_service: api, operation: x, timeout_seconds: 600}", i)
	}
	h.Register(h.t, testkit.Workflow("slow", source))
	for range runs {
		ids = append(ids, h.start("slow"))
	}
	return ids
}

func (h *busyHub) start(workflow string) string {
	return h.Do(h.t, "run_workflow", `{"id":%q,"idempotencyKey":%q}`, workflow, rand.Text()).OK().Get("run.id").Str
}

func (h *busyHub) await(signals chan struct{}, n int) {
	h.t.Helper()
	for i := range n {
		select {
		case <-signals:
		case <-time.After(30 * time.Second):
			h.t.Fatalf("%d of %d requests arrived", i, n)
		}
	}
}

func (h *busyHub) awaitEnd(id, status string) {
	h.t.Helper()
	_, err := h.Runs.Await(h.t.Context(), &ops.Call{Tx: h.Backends.DB.Begin()}, id, run.MaxWait, func(r *run.Run) bool { return r.State.End != nil })
	testkit.Must(h.t, err)
	h.Do(h.t, "get_run_status", `{"runId":%q}`, id).Want("run.status=" + status)
}

func TestTimersAndNoticesPassStepsThatFillTheProcess(t *testing.T) {
	const runs, steps = 300, 7 // More runs than are decided at once, and more steps than there are seats.
	h := newBusyHub(t, testkit.Live())
	slow := h.startSlow(runs, steps)
	h.await(h.calls, run.MostSteps)

	gated := h.start("gated")
	h.await(h.notices, 1)
	h.awaitEnd(gated, "cancelled")
	h.slow.Got(t, run.MostSteps)

	h.release()
	for _, id := range slow {
		h.awaitEnd(id, "succeeded")
	}
	h.slow.Got(t, runs*steps-run.MostSteps)
}

func TestAnInvocationPerformsItsRunsAtOnceAndFailsOnlyTheBadMessage(t *testing.T) {
	h := newBusyHub(t, testkit.WithFailures())
	ids := h.startSlow(9, 1)
	event := events.SQSEvent{Records: []events.SQSMessage{{MessageId: "bad", Body: "{"}}}
	for _, id := range ids {
		event.Records = append(event.Records, events.SQSMessage{MessageId: id, Body: fmt.Sprintf(`{"runId":%q}`, id)})
	}
	replies := make(chan events.SQSEventResponse, 1)
	go func() {
		reply, _ := workers.Worker(h.App).HandleSQS(t.Context(), event)
		replies <- reply
	}()
	h.await(h.calls, len(ids))
	h.release()
	if failed := (<-replies).BatchItemFailures; !slices.Equal(failed, []events.SQSBatchItemFailure{{ItemIdentifier: "bad"}}) {
		t.Errorf("failed: %v", failed)
	}
	for _, id := range ids {
		h.awaitEnd(id, "succeeded")
	}
}

// stuckQueue is SQS while every worker is busy.
type stuckQueue struct {
	queue.Receiver
	mu   sync.Mutex
	held []queue.Message
}

func (q *stuckQueue) Send(_ context.Context, m queue.Message, _ time.Duration) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.held = append(q.held, m)
	return nil
}

func (q *stuckQueue) Waiting(context.Context) (int, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.held), nil
}

func TestABacklogGetsFewRepeatsAndLostWakeUpsAreMadeGood(t *testing.T) {
	h, q := newBusyHub(t), &stuckQueue{}
	h.Runs.Queue, h.Backends.Queue = q, q
	duties.KeepBooks(h.App)
	const runs = 5
	h.startSlow(runs, 1)
	after := func(minutes, want int) {
		t.Helper()
		for range minutes {
			h.Clock.Advance(time.Minute + 100*time.Millisecond)
			h.Tick(t)
		}
		if len(q.held) != want {
			t.Fatalf("the queue holds %d messages, want %d", len(q.held), want)
		}
	}
	after(15, runs)
	after(45, 3*runs)
	q.held = nil
	after(2, runs)
	h.slow.Got(t, 0)
}

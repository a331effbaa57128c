package steptools_test

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/storage/queue"
	"github.com/stepwell/stepwell/internal/storage/store"
	"github.com/stepwell/stepwell/internal/storage/store/storetest"
	"github.com/stepwell/stepwell/internal/testkit"
)

func calling(keys string) string {
	return "\n  a: {execution: auto, uses_service: api, " + keys + "}"
}

func TestRetriesBackOffAndKeepTheirKey(t *testing.T) {
	h := newHub(t, calling("operation: flaky, service_method: create, retry: {max_attempts: 3, backoff: exponential, base_delay_ms: 10000}"))
	h.start(`{}`)
	for _, visit := range []struct {
		after    time.Duration
		requests int
	}{{0, 1}, {9, 1}, {2, 2}, {19, 2}, {2, 3}} {
		h.work(visit.after * time.Second)
		h.wantRequests(visit.requests)
	}
	h.state().Want("run_phase=completed", `steps.a.attempts.#.status=["error","error","success"]`)
	sent := h.api.Requests()
	if first, third := sent[0].Header.Get("Idempotency-Key"), sent[2].Header.Get("Idempotency-Key"); first == "" || first != third {
		t.Errorf("Idempotency-Keys: %q and %q", first, third)
	}
}

func TestFailedCalls(t *testing.T) {
	for keys, want := range map[string][]string{
		"operation: down": {"error_code=SERVICE_HTTP_5XX"},
		"operation: gone, retry: {max_attempts: 3}":                                                 {"error_code=SERVICE_HTTP_4XX"},
		"operation: down, retry: {max_attempts: 3}":                                                 {"error_code=STEP_RETRY_EXHAUSTED", "error_details.attempts=3", "error_details.exhausted_by=attempts"},
		"operation: down, retry: {max_attempts: 9, base_delay_ms: 6000, total_timeout_seconds: 10}": {"error_details.attempts=2", "error_details.exhausted_by=total_timeout"},
		"operation: hang, timeout_seconds: 1, retry: {max_attempts: 2}":                             {"error_code=STEP_TIMEOUT"},
	} {
		t.Run(keys, func(t *testing.T) {
			t.Parallel()
			h := newHub(t, calling(keys))
			h.start(`{}`)
			h.work(0)
			h.work(time.Hour)
			h.advance().Want(want...).Want("run_phase=failed", "stopped_step=a", "agent_action=stop")
		})
	}
}

type performer func(run.Job) (*run.Effect, *engine.Block, error)

func (p performer) Prepare(_ context.Context, job run.Job) (*run.Effect, *engine.Block, error) {
	return p(job)
}

// stick has a worker claim a step and go silent. It reports once the result is called.
func (h *hub) stick() (report func()) {
	began, release, done := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	go func() {
		done <- h.Runs.Drive(h.t.Context(), h.run, performer(func(run.Job) (*run.Effect, *engine.Block, error) {
			return &run.Effect{Do: func(context.Context) engine.Result {
				close(began)
				<-release
				return engine.Result{Output: jsonx.Raw(`{"late":true}`)}
			}}, nil, nil
		}))
	}()
	select {
	case <-began:
	case err := <-done:
		h.t.Fatalf("no step was claimed: %v", err)
	}
	report = sync.OnceFunc(func() { close(release); testkit.Must(h.t, <-done) })
	h.t.Cleanup(report)
	return report
}

const lease = engine.DefaultTimeout + engine.LeaseGrace + time.Second

func TestALostAttemptIsRepeatedThreeTimesIfThatIsSafe(t *testing.T) {
	h := newHub(t, calling("operation: ok, idempotent: true"))
	h.start(`{}`)
	for range 4 {
		h.stick()
		h.Clock.Advance(lease)
	}
	h.work(0)
	h.state().Want("pending_gate.kind=escalation", `steps.a.attempts.#.status=["lost","lost","lost","lost"]`)
}

func TestEscalation(t *testing.T) {
	h := newHub(t, calling("operation: ok, service_method: create"))
	for choice, want := range map[string][]string{
		"retry": {"status=completed", `output={"ok":true}`},
		"done":  {"status=completed", "output={}"},
		"fail":  {"status=failed", "output="},
	} {
		h.start(`{}`)
		report := h.stick()
		h.work(lease)
		report()
		h.state().Want("run_phase=running", "next_actions_status=awaiting_human", "completed_steps=[]")
		h.answer(h.gate(), choice)
		h.work(0)
		h.output("a").Want(want...)
	}
	h.wantRequests(1)
}

func TestFinalizersWaitForLeasesAndRunInOrder(t *testing.T) {
	h := newHub(t, calling("operation: ok")+`
  ask: {execution: auto, trust: human_confirmed}
  last: {execution: finalizer, handler: h, on_outcome: always}
  never: {execution: finalizer, handler: h, on_outcome: complete}
  first: {execution: finalizer, handler: h, on_outcome: abort}`)
	h.start(`{}`)
	report := h.stick()
	h.answer(h.gate(), "reject")
	h.state().Want("run_phase=aborted", `in_progress_steps=["a"]`)
	h.Clock.Advance(lease)
	testkit.Must(t, h.Runs.Drive(t.Context(), h.run, performer(func(run.Job) (*run.Effect, *engine.Block, error) {
		return &run.Effect{Do: func(context.Context) engine.Result { panic("a broken handler") }}, nil, nil
	})))
	report()
	h.state().Want("run_phase=aborted", `failed_steps=["a","first","last"]`)
}

func TestAMissingHandlerBlocksOnlyItsStep(t *testing.T) {
	h := newHub(t, "\n  a: {execution: auto, handler: absent}\n  b: {execution: agent}")
	h.start(`{}`).Want("status=ok", "warnings.#=1")
	h.work(0)
	h.state().Want("next_actions_status=blocked_on_capability", "capability_blocks.0.code=ENGINE_HANDLER_NOT_REGISTERED")
	h.execute("b", `{}`).Want("status=ok", "run_phase=running", "next_actions=[]")
	h.advance()
	h.stick()()
	h.state().Want("run_phase=completed")
}

// swept reports whether a sweep wakes the run. A marker shows where the queue ends.
func (h *hub) swept(after time.Duration) bool {
	h.t.Helper()
	drain := func() (n int) {
		testkit.Must(h.t, h.Backends.Queue.Send(h.t.Context(), marker, 0))
		for {
			messages, err := h.Backends.Queue.Receive(h.t.Context())
			testkit.Must(h.t, err)
			if n += len(messages); messages[len(messages)-1] == marker {
				return n - 1
			}
		}
	}
	drain()
	h.Clock.Advance(after)
	h.Tick(h.t)
	return drain() > 0
}

var marker = queue.Message{RunID: "marker"}

func (h *hub) stall() {
	h.t.Helper()
	broken := errors.New("broken")
	err := h.Runs.Drive(h.t.Context(), h.run, performer(func(run.Job) (*run.Effect, *engine.Block, error) { return nil, nil, broken }))
	if !errors.Is(err, broken) {
		h.t.Fatalf("Drive: %v", err)
	}
}

func TestTheSweepBacksOffThenAlerts(t *testing.T) {
	alerts, faulty := 0, &storetest.Faulty{}
	h := newHub(t, calling("operation: ok"), withFaults(faulty))
	h.start(`{}`)
	faulty.After = func(writes []store.Write) error {
		for _, w := range writes {
			alerts += bytes.Count(w.Item.Data, []byte(`"run_stalled"`))
		}
		return nil
	}
	for n := range 7 {
		h.stall()
		if wait := 5 * time.Second << n; h.swept(wait-time.Second) || !h.swept(time.Second) {
			t.Fatalf("failure %d is not followed by a pause of %s", n+1, wait)
		}
		if (alerts == 1) != (n >= 4) {
			t.Fatalf("%d alerts after %d failures", alerts, n+1)
		}
	}
	h.work(0)
	if h.swept(24 * time.Hour) {
		t.Error("an ended run is still due")
	}
}

func TestARunThatMovesAgainIsSweptOnTime(t *testing.T) {
	h := newHub(t, calling("operation: ok, trust: human_confirmed, gate: {timeout_seconds: 120, on_expiry: abort}"))
	h.start(`{}`)
	for range 10 {
		h.stall()
	}
	h.work(0)
	if !h.swept(121 * time.Second) {
		t.Error("failures that are over delay the gate's expiry")
	}
}

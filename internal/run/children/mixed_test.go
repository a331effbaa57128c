package children_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stepwell/stepwell/internal/testkit"
)

func TestCancellingAParentCancelsTheChildrenThatQueue(t *testing.T) {
	f := newFamily(t)
	f.define("kid", `concurrency: {key: run.params.k, limit: 2}
steps: {make: {CALL}, go: {description: d, execution: wait, depends_on: [make], wait: {event: go}}}`)
	f.define("top", "steps: {a: {RUN kid, input_map: {k: {$literal: k}}, for_each: {in: run.params.list, concurrency: 20}}}")
	f.start(numbers(50))
	f.status("run.status=running")
	f.children(f.id, "runs.#=20", "runs.#(status==queued)#|#=18")
	f.Do(t, "cancel_run", `"runId":%q`, f.id).OK()
	f.status("run.status=cancelled")
	f.children(f.id, "runs.#=20", "runs.#(status==cancelled)#|#=20")
	f.wantPaths("/make/make")
	f.of(f.Do(t, "start_run", `"workflow_id":"kid","params":{"k":"k"}`).Get("run_id").Str, "run.status=running")
	f.api.Got(t, 3)
}

func TestAChildThatNeedsItsAncestorsPlaceFails(t *testing.T) {
	f := newFamily(t)
	f.define("kid", "steps: {a: {RUN top}}")
	f.define("top", "concurrency: {key: run.params.env}\nsteps: {a: {RUN kid}}")
	f.start(`{"env":"prod"}`)
	f.status("run.status=failed")
	child := f.children(f.id, "runs.#=1").Get("runs.0.id").Str
	f.children(f.children(child, "runs.#=1").Get("runs.0.id").Str, "runs.#=0")
}

func TestAGrandchildsTimeoutFailsAllAboveItThoughEveryWakeUpIsLost(t *testing.T) {
	f := newFamily(t)
	f.define("c", "timeout_seconds: 60\nsteps: {soak: {description: d, execution: wait, wait: {seconds: 3600}}, tidy: {TIDY always}}")
	f.define("b", "steps: {a: {RUN c}, later: {CALL, depends_on: [a]}}")
	f.define("top", "steps: {a: {RUN b}, later: {CALL, depends_on: [a]}}")
	f.Runs.Queue = faultyQueue{f.Runs.Queue, 0}
	f.start(`{}`)
	f.sweep()
	f.Clock.Advance(61 * time.Second)
	f.sweep()
	b := f.children(f.id, "runs.0.status=failed").Get("runs.0.id").Str
	c := f.children(b, "runs.0.status=timed_out").Get("runs.0.id").Str
	testkit.Contains(t, f.of(b).Get("run.error").Str, c, f.of(c).Get("run.error").Str)
	testkit.Contains(t, f.status("run.status=failed").Get("run.error").Str, b)
	f.wantPaths("/tidy")
}

func TestACancellationOutlivesTheProcessThatTookIt(t *testing.T) {
	f := newFamily(t)
	f.define("leaf", "steps: {go: {description: d, execution: wait, wait: {event: go, key: run.params.k}}, later: {CALL, depends_on: [go]}, tidy: {TIDY abort}}")
	f.define("kid", "steps: {a: {RUN leaf}}")
	f.define("top", "steps: {a: {RUN kid, input_map: {k: {$literal: k}}, for_each: {in: run.params.list, concurrency: 120}}}")
	f.start(numbers(120))
	f.status("run.status=running")
	// All that a process takes with it is its wake-ups.
	f.Runs.Queue = faultyQueue{f.Runs.Queue, 0}
	f.Do(t, "cancel_run", `"runId":%q`, f.id).OK()
	f.sweep()
	for _, child := range f.children(f.id, "runs.#(status==cancelled)#|#=120").Get("runs").Array() {
		f.children(child.Get("id").Str, `runs.#.status=["cancelled"]`)
	}
	f.Do(t, "send_event", `"event":"go","key":"k"`).OK()
	f.sweep()
	f.wantPaths(strings.Repeat("/tidy", 120))
}

// sweep visits what the due index names until it names nothing, with no help from the queue.
func (f *family) sweep() {
	f.t.Helper()
	lossy := f.Runs.Queue
	for range 20 {
		f.Clock.Advance(50 * time.Millisecond)
		f.Runs.Queue = f.Backends.Queue
		f.Tick(f.t)
		f.Runs.Queue = lossy
		f.Work(f.t)
	}
}

package control_test

import (
	"sync"
	"testing"

	"github.com/stepwell/stepwell/internal/storage/store"
)

const twoWrites = "steps:\n  a: {execution: auto, handler: h}\n  b: {execution: auto, handler: h, depends_on: [a]}"

func (r reply) blames(retry reply) {
	r.t.Helper()
	r.want("status=409", "code=already_retried", "retryId="+retry.Get("run.id").Str)
}

func TestARetryThatWouldRepeatAnotherNeedsConfirming(t *testing.T) {
	h := newHub(t, twoWrites)
	run := h.call("run_workflow", `"id":"w"`)
	h.drive(run, "a", "a")
	idle := h.call("retry_run", of(run))
	h.call("retry_run", of(run)+`,"fromStep":"a"`).blames(idle)
	h.drive(idle, "a", "a")

	further := h.call("retry_run", of(run)).want("error=")
	h.drive(further, "b", "a", "b")
	h.call("retry_run", of(run)).blames(further)

	done := h.call("retry_run", of(further))
	h.drive(done, "", "b")
	for _, earlier := range []reply{run, idle, further} {
		h.call("retry_run", of(earlier)).blames(done)
	}
	h.call("get_run_status", of(run)).want(`retries.#.status=["failed","failed","succeeded"]`)
	h.call("get_run_status", of(done)).want("retries=")
	h.call("purge_run", of(done)).want("purged=true")
	h.call("retry_run", of(run)).blames(done)
	h.drive(h.call("retry_run", of(further)+`,"confirm":true`), "", "b")
}

func TestRacingRetriesMakeOneRun(t *testing.T) {
	h := newHub(t, twoWrites)
	run := h.call("run_workflow", `"id":"w"`)
	h.drive(run, "a", "a")
	var wg sync.WaitGroup
	for _, from := range []string{"", "", `,"fromStep":"a"`, `,"fromStep":"b"`} {
		wg.Go(func() { h.call("retry_run", of(run)+from) })
	}
	wg.Wait()
	h.wantRuns(2)
}

func TestARetryIsFoundWithoutItsLine(t *testing.T) {
	h := newHub(t, twoWrites)
	run := h.call("run_workflow", `"id":"w"`)
	h.drive(run, "b", "a", "b")
	done := h.call("retry_run", of(run)+`,"fromStep":"a"`)
	h.drive(done, "", "a", "b")
	if err := h.Backends.DB.Erase(t.Context(), store.Query{PK: "retry-line#" + run.Get("run.id").Str}, nil); err != nil {
		t.Fatal(err)
	}
	h.call("retry_run", of(run)).blames(done)
}

package control_test

import (
	"sync"
	"testing"

	"github.com/stepwell/stepwell/internal/storage/store"
	"github.com/stepwell/stepwell/internal/testkit"
)

const twoWrites = "steps:\n  a: {execution: auto, handler: h}\n  b: {execution: auto, handler: h, depends_on: [a]}"

func blames(t *testing.T, r, retry testkit.Reply) {
	t.Helper()
	r.Want("status=409", "code=already_retried", "retryId="+retry.Get("run.id").Str)
}

func TestARetryThatWouldRepeatAnotherNeedsConfirming(t *testing.T) {
	h := newHub(t, twoWrites)
	run := h.Do(t, "run_workflow", `"id":"w"`)
	h.drive(run, "a", "a")
	idle := h.Do(t, "retry_run", of(run))
	blames(t, h.Do(t, "retry_run", of(run)+`,"fromStep":"a"`), idle)
	h.drive(idle, "a", "a")

	further := h.Do(t, "retry_run", of(run)).Want("error=")
	h.drive(further, "b", "a", "b")
	blames(t, h.Do(t, "retry_run", of(run)), further)

	done := h.Do(t, "retry_run", of(further))
	h.drive(done, "", "b")
	for _, earlier := range []testkit.Reply{run, idle, further} {
		blames(t, h.Do(t, "retry_run", of(earlier)), done)
	}
	h.Do(t, "get_run_status", of(run)).Want(`retries.#.status=["failed","failed","succeeded"]`)
	h.Do(t, "get_run_status", of(done)).Want("retries=")
	h.Do(t, "purge_run", of(done)).Want("purged=true")
	blames(t, h.Do(t, "retry_run", of(run)), done)
	h.drive(h.Do(t, "retry_run", of(further)+`,"confirm":true`), "", "b")
}

func TestRacingRetriesMakeOneRun(t *testing.T) {
	h := newHub(t, twoWrites)
	run := h.Do(t, "run_workflow", `"id":"w"`)
	h.drive(run, "a", "a")
	var wg sync.WaitGroup
	for _, from := range []string{"", "", `,"fromStep":"a"`, `,"fromStep":"b"`} {
		wg.Go(func() { h.Do(t, "retry_run", of(run)+from) })
	}
	wg.Wait()
	h.wantRuns(2)
}

func TestARetryIsFoundWithoutItsLine(t *testing.T) {
	h := newHub(t, twoWrites)
	run := h.Do(t, "run_workflow", `"id":"w"`)
	h.drive(run, "b", "a", "b")
	done := h.Do(t, "retry_run", of(run)+`,"fromStep":"a"`)
	h.drive(done, "", "a", "b")
	if err := h.Backends.DB.Erase(t.Context(), store.Query{PK: "retry-line#" + run.Get("run.id").Str}, nil); err != nil {
		t.Fatal(err)
	}
	blames(t, h.Do(t, "retry_run", of(run)), done)
}

package app_test

import (
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/storage/store"
	"github.com/stepwell/stepwell/internal/storage/store/storetest"
	"github.com/stepwell/stepwell/internal/testkit"
)

// differs are the writes whose second reply is not the first again, with a part that must still be the same.
var differs = map[string]string{
	"create_token": "token.id", // The token is shown once.
	"start_run":    "run_id",   // The step protocol marks the reply as deduped.
}

func TestEveryWriteHonoursItsKey(t *testing.T) {
	eachOperation(t, func(t *testing.T, w *world, op *ops.Operation) {
		args := w.sample(t, op)
		if op.NeedsKey {
			status, reply := overREST(t, w.Hub, testkit.OwnerToken, op, jsonx.Set(args, ops.KeyArgument, nil))
			if status != http.StatusBadRequest || reply.Get("problems.0").Str != "idempotencyKey is required" {
				t.Errorf("without a key: %d %s", status, reply.Raw)
			}
		}
		w.commits()
		firstStatus, first := overREST(t, w.Hub, testkit.OwnerToken, op, args)
		if n := w.commits(); !succeeded(firstStatus) || op.Writes() != (n > 0) {
			t.Fatalf("Writes is %t, and it made %d commits: %d %s", op.Writes(), n, firstStatus, first.Raw)
		}
		if !op.Writes() {
			return
		}
		part := "@this"
		if differs[op.Name] != "" {
			part = differs[op.Name]
		}
		for via, call := range channels {
			if via == "mcp" && op.NoTool != "" {
				continue
			}
			status, again := call(t, w.Hub, testkit.OwnerToken, op, args)
			if n := w.commits(); n > 0 || again.Get(part).Raw != first.Get(part).Raw || via == "rest" && status != firstStatus {
				t.Errorf("a repeat over %s made %d commits:\n got %d %s\nwant %d %s", via, n, status, again.Raw, firstStatus, first.Raw)
			}
		}
	})
}

const (
	runPath = "/api/workflows/note/run"
	runBody = `{"input":{"title":"Once"}}`
)

func expectOneRun(t *testing.T, hub *testkit.Hub, id string) {
	t.Helper()
	if ids := hub.Do(t, "list_runs", nil).Get("runs.#.id").Raw; ids != fmt.Sprintf("[%q]", id) {
		t.Errorf("the runs are %s, want only %q", ids, id)
	}
}

func TestTwentyIdenticalKeyedCallsMakeOneRun(t *testing.T) {
	w := newWorld(t)
	var ids [20]string
	var calls sync.WaitGroup
	for i := range ids {
		calls.Go(func() {
			response, reply, err := w.Send(t.Context(), testkit.OwnerToken, "POST", runPath, runBody, "Idempotency-Key", "k")
			if err != nil || response.StatusCode != http.StatusAccepted {
				t.Errorf("got %s, %v", reply, err)
			}
			ids[i] = gjson.GetBytes(reply, "run.id").Str
		})
	}
	calls.Wait()
	status, reply := w.REST(t, testkit.OwnerToken, "POST", runPath, `{"input":{"title":"Twice"}}`, "Idempotency-Key", "k")
	if status != http.StatusConflict || reply.Get("code").Str != ops.CodeIdempotencyConflict {
		t.Errorf("the same key with another body got %d %s", status, reply.Raw)
	}
	for _, id := range ids {
		expectOneRun(t, w.Hub, id)
	}
}

func TestAKeyBelongsToOneCaller(t *testing.T) {
	w := newWorld(t)
	other, _ := w.mint(t, withScope("api"))
	_, mine := w.REST(t, testkit.OwnerToken, "POST", runPath, runBody, "Idempotency-Key", "k")
	status, theirs := w.REST(t, other, "POST", runPath, runBody, "Idempotency-Key", "k")
	if status != http.StatusAccepted || theirs.Get("run.id").Str == mine.Get("run.id").Str {
		t.Errorf("another caller got %d %s", status, theirs.Raw)
	}
}

func TestAFaultAtEachWriteThenARetryMakesOneRun(t *testing.T) {
	for _, when := range []string{"before", "after"} {
		t.Run(when, func(t *testing.T) {
			write := int64(1)
			for retryAfterFault(t, when, write) {
				write++
			}
			if write == 1 {
				t.Error("no write was reached")
			}
		})
	}
}

// retryAfterFault fails run_workflow at its nth write, and reports whether it made that many.
func retryAfterFault(t *testing.T, when string, nth int64) (reached bool) {
	var countdown atomic.Int64
	hooks := map[string]func([]store.Write) error{when: func([]store.Write) error {
		if countdown.Add(-1) == 0 {
			return errors.New("the connection broke")
		}
		return nil
	}}
	hub := testkit.New(t, testkit.WithFailures(), testkit.WithBackend(func(b store.Backend) store.Backend {
		return &storetest.Faulty{Backend: b, Before: hooks["before"], After: hooks["after"]}
	}))
	hub.Register(t, noteSource)

	countdown.Store(nth)
	hub.REST(t, testkit.OwnerToken, "POST", runPath, runBody, "Idempotency-Key", "k")
	reached = countdown.Swap(0) <= 0
	status, reply := hub.REST(t, testkit.OwnerToken, "POST", runPath, runBody, "Idempotency-Key", "k")
	if status != http.StatusAccepted {
		t.Fatalf("the retry after a fault %s write %d got %d %s", when, nth, status, reply.Raw)
	}
	expectOneRun(t, hub, reply.Get("run.id").Str)
	return reached
}

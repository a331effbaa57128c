package retention_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stepwell/stepwell/internal/app"
	"github.com/stepwell/stepwell/internal/app/embedded"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/storage/blob"
	"github.com/stepwell/stepwell/internal/storage/blob/s3"
	"github.com/stepwell/stepwell/internal/storage/store"
	"github.com/stepwell/stepwell/internal/storage/store/dynamo"
	"github.com/stepwell/stepwell/internal/testkit"
	"github.com/stepwell/stepwell/internal/testkit/awstest"
)

type scanner interface {
	Scan(ctx context.Context, visit func(key string) error) error
}

// raced lets a rival in just before the next blob is stored, so that its writer loses.
type raced struct {
	blob.Store
	rival chan func()
}

func (r raced) Put(ctx context.Context, key string, data []byte) error {
	select {
	case rival := <-r.rival:
		rival()
	default:
	}
	return r.Store.Put(ctx, key, data)
}

func TestPurgeLeavesNoBlob(t *testing.T) {
	for _, where := range []string{"SQLite", "DynamoDB and S3"} {
		t.Run(where, func(t *testing.T) {
			b, err := embedded.Open(t.TempDir(), stamp.Now)
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _ = b.Close() })
			if where != "SQLite" {
				stack := awstest.Start(t)
				b.DB = &store.DB{Backend: dynamo.New(stack.Config, stack.Table), Blobs: s3.New(stack.Config, stack.Bucket), Rewinds: true}
			}
			purgeLeavesNoBlob(t, b)
		})
	}
}

func purgeLeavesNoBlob(t *testing.T, b app.Backends) {
	all, blobs := b.DB.Blobs.(scanner), raced{b.DB.Blobs, make(chan func(), 1)}
	b.DB.Blobs = blobs
	hub := testkit.New(t, testkit.WithBackends(b))
	source := testkit.Workflow("wide", "steps:\n")
	for i := range 40 {
		source += fmt.Sprintf("  s%d: {description: Answer., execution: agent}\n", i)
	}
	hub.Register(t, source)
	var id string
	call := func(tool, args string, values ...any) error {
		reply, err := hub.Try(t, tool, fmt.Sprintf(`{"run_id":%[1]q,"runId":%[1]q`, id)+fmt.Sprintf(args, values...)+"}")
		if err == nil && (reply.Get("error").Str != "" || reply.Get("error_code").Str != "") {
			err = errors.New(reply.Raw)
		}
		return err
	}
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Error(err)
		}
	}
	answer := func(step, words int) error {
		return call("execute_step", `,"command":"s%d","params":{"text":%q}`, step, strings.Repeat("ORCHID ", words))
	}
	purge := func() { must(errors.Join(call("cancel_run", ""), call("purge_run", ""))) }
	wantNone := func() {
		t.Helper()
		must(all.Scan(t.Context(), func(key string) error { return fmt.Errorf("%s is left", key) }))
	}

	// The buffer is replaced twice, and the first checkpoint's writer loses its race.
	id = hub.Do(t, "start_run", `{"workflow_id":"wide"}`).Get("run_id").Str
	entries := strings.Repeat(`{"event":"read","data":{"text":"`+strings.Repeat("LUPIN ", 75)+`"}},`, 140)
	for _, more := range []string{entries, "", ""} {
		must(call("append_trace", `,"step_id":"s0","entries":[%s{"event":"end"}]`, more))
	}
	must(answer(0, 100))
	blobs.rival <- func() { must(answer(39, 100)) }
	for step := 1; step < 35; step++ {
		must(answer(step, 100))
	}
	if len(blobs.rival) > 0 {
		t.Fatal("no checkpoint was stored apart")
	}
	purge()
	wantNone()

	// A writer stores its value after the purge has passed.
	id = hub.Do(t, "start_run", `{"workflow_id":"wide"}`).Get("run_id").Str
	blobs.rival <- purge
	if answer(0, 2000) == nil {
		t.Error("a purged run took an answer")
	}
	wantNone()
}

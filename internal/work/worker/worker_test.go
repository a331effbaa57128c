package worker_test

import (
	"fmt"
	"io"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stepwell/stepwell/internal/storage/store"
	"github.com/stepwell/stepwell/internal/storage/store/storetest"
	"github.com/stepwell/stepwell/internal/testkit"
)

func liveBytes() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // The second empties the pools of buffers.
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestRepliesThatWaitToCommitAreNotAllInMemory(t *testing.T) {
	const calls, size = 40, 3 << 20
	var (
		arrived, answered sync.WaitGroup
		stuck             atomic.Bool
		text              = `["` + strings.Repeat("x", size) + `"]`
		release           = make(chan struct{})
	)
	arrived.Add(calls + 1)
	answered.Add(calls)
	service := testkit.Serve(t, func(w http.ResponseWriter, _ *http.Request) {
		defer answered.Done()
		arrived.Done()
		arrived.Wait()
		stuck.Store(true)
		_, _ = io.WriteString(w, text)
	})
	dir := testkit.Folder(t, "stepwell.yaml", fmt.Sprintf("adapters: {api: {use: http, config: {base_url: %q}}}", service.URL))
	hub := testkit.New(t, testkit.Live(), testkit.WithProject(dir), testkit.WithBackend(func(b store.Backend) store.Backend {
		return &storetest.Faulty{Backend: b, Before: func([]store.Write) error {
			if stuck.Load() {
				<-release
			}
			return nil
		}}
	}))
	hub.Register(t, testkit.Workflow("w", "services: {api: {adapter: api}}\nsteps: {s: {description: d, execution: auto, uses_service: api, operation: x}}"))
	var ids []string
	for i := range calls {
		ids = append(ids, hub.Do(t, "run_workflow", `{"id":"w","idempotencyKey":"%d"}`, i).Get("run.id").Str)
	}
	before := liveBytes()
	arrived.Done()
	answered.Wait()
	for range 10 { // The last bytes are still in the kernel.
		if grown := liveBytes() - before; grown > calls*size*2/3 {
			t.Errorf("%d bytes are in memory, of %d", grown, calls*size)
			break
		}
	}
	close(release)
	for _, id := range ids {
		if reply := hub.Do(t, "advance_run", map[string]string{"run_id": id}); reply.Get("run_phase").Str != "completed" {
			t.Fatalf("%.500s", reply.Raw)
		}
	}
}

package run_test

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stepwell/stepwell/internal/testkit"
)

// flow is a hub with a workflow w, whose steps call one service.
type flow struct {
	*testkit.Hub
	t   *testing.T
	api *testkit.Service
	id  string
}

// newFlow takes steps in which CALL stands for a write. answer is given the path, how often it has been called, and the body.
func newFlow(t *testing.T, steps string, answer func(path string, n int, body string) (int, string), opts ...testkit.Option) *flow {
	var mu sync.Mutex
	calls := map[string]int{}
	f := &flow{t: t, api: testkit.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		calls[r.URL.Path]++
		status, reply := http.StatusOK, string(body)
		if answer != nil {
			status, reply = answer(r.URL.Path[1:], calls[r.URL.Path], reply)
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, reply)
	})}
	dir := testkit.Folder(t, "stepwell.yaml", "adapters: {api: {use: http, config: {base_url: '"+f.api.URL+"'}}}")
	f.Hub = testkit.New(t, append(opts, testkit.WithProject(dir))...)
	steps = strings.ReplaceAll(steps, "CALL", "execution: auto, uses_service: api, service_method: create")
	f.Register(t, testkit.Workflow("w", "services: {api: {adapter: api}}\nsteps:"+steps))
	return f
}

func (f *flow) start(params string) testkit.Reply {
	f.t.Helper()
	reply := f.Do(f.t, "start_run", `"workflow_id":"w","params":%s`, params)
	f.id = reply.Get("run_id").Str
	return reply
}

// status lets the worker do all that is due, and checks the run's record.
func (f *flow) status(checks ...string) testkit.Reply {
	f.t.Helper()
	f.Settle(f.t)
	f.Do(f.t, "verify_run", `"runId":%q`, f.id).Want("valid=true")
	return f.Do(f.t, "get_run_status", `"runId":%q`, f.id).Want(checks...)
}

func (f *flow) execute(step, more string) testkit.Reply {
	f.t.Helper()
	return f.Do(f.t, "execute_step", `"run_id":%q,"command":%q,%s`, f.id, step, more)
}

func (f *flow) card() testkit.Reply {
	f.t.Helper()
	id := f.Do(f.t, "list_pending_approvals", "").Get("approvals.0.id").Str
	return f.Do(f.t, "get_approval", `"approvalId":%q`, id).OK().Get("approval")
}

func (f *flow) decide(tool, more string) testkit.Reply {
	f.t.Helper()
	return f.Do(f.t, tool, `"approvalId":%q%s`, f.card().Get("id").Str, more).OK()
}

func (f *flow) retry(more string) {
	f.t.Helper()
	f.id = f.Do(f.t, "retry_run", `"runId":%q%s`, f.id, more).OK().Get("run.id").Str
}

func keys(requests []testkit.Request) (keys []string) {
	for _, r := range requests {
		keys = append(keys, r.Header.Get("Idempotency-Key"))
	}
	return keys
}

func wantDistinct(t *testing.T, requests []testkit.Request) {
	t.Helper()
	if distinct := slices.Compact(slices.Sorted(slices.Values(keys(requests)))); len(distinct) != len(requests) {
		t.Fatalf("%d calls have %d keys", len(requests), len(distinct))
	}
}

func numbers(n int) string {
	list := make([]string, n)
	for i := range list {
		list[i] = fmt.Sprintf(`{"n":%d}`, i)
	}
	return `{"list":[` + strings.Join(list, ",") + `]}`
}

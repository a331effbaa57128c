package steptools_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/app/workers"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/storage/queue"
	"github.com/stepwell/stepwell/internal/testkit"
)

// hub is a server with one workflow, w, in which nothing happens until the test says so.
type hub struct {
	*testkit.Hub
	t     *testing.T
	clock *testkit.Clock
	home  string
	// run is the run that calls are about.
	run string

	mu sync.Mutex
	// keys are the Idempotency-Keys of the requests that the service got.
	keys []string
}

// newHub registers the steps, which need no description. Their service, api, has
// the operations ok, down (503), flaky (503 twice), gone (404) and hang.
func newHub(t *testing.T, steps string, opts ...testkit.Option) *hub {
	t.Helper()
	h := &hub{t: t, clock: testkit.NewClock(), home: t.TempDir()}
	service := httptest.NewServer(http.HandlerFunc(h.serve))
	t.Cleanup(service.Close)
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "stepwell.yaml"), fmt.Appendf(nil, "version: 1\nadapters: {api: {use: http, config: {base_url: %q}}}", service.URL), 0o600))
	h.Hub = testkit.Start(t, append(opts,
		testkit.WithProject(dir), testkit.WithHome(h.home), testkit.WithClock(h.clock), testkit.WithoutWorker(), testkit.WithManualScheduler())...)
	h.define(steps)
	return h
}

func (h *hub) define(steps string) {
	h.t.Helper()
	h.Register(h.t, "id: w\nname: W\nversion: 1\nservices: {api: {adapter: api}}\nsteps:"+strings.ReplaceAll(steps, "{execution:", "{description: d, execution:"))
}

func (h *hub) serve(w http.ResponseWriter, r *http.Request) {
	h.mu.Lock()
	h.keys = append(h.keys, r.Header.Get("Idempotency-Key"))
	n := len(h.keys)
	h.mu.Unlock()
	switch path := r.URL.Path; {
	case path == "/down", path == "/flaky" && n <= 2:
		w.WriteHeader(http.StatusServiceUnavailable)
	case path == "/gone":
		w.WriteHeader(http.StatusNotFound)
	case path == "/hang":
		<-r.Context().Done()
	default:
		_, _ = w.Write([]byte(`{"ok":true}`))
	}
}

func (h *hub) wantRequests(n int) {
	h.t.Helper()
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.keys) != n {
		h.t.Fatalf("the service got %d requests, want %d", len(h.keys), n)
	}
}

type reply struct {
	gjson.Result
	t *testing.T
}

// want takes "path=value" pairs. An empty value matches an absent one.
func (r reply) want(pairs ...string) reply {
	r.t.Helper()
	for _, pair := range pairs {
		path, value, _ := strings.Cut(pair, "=")
		if got := r.Get(path).String(); got != value {
			r.t.Fatalf("%s is %.300q, want %.300q in %.3000s", path, got, value, r.Raw)
		}
	}
	return r
}

// call sends a batch of one, which never waits. $run in args is the run's id.
func (h *hub) call(tool, args string) reply {
	h.t.Helper()
	args = strings.ReplaceAll(args, "$run", `"`+h.run+`"`)
	_, body, err := h.Post(h.t.Context(), testkit.OwnerToken, fmt.Sprintf(`[{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":{%s}}}]`, tool, args))
	result := body.Get("0.result.structuredContent")
	if err != nil || !result.Exists() {
		h.t.Fatalf("%s: %v %s", tool, err, body.Raw)
	}
	return reply{result, h.t}
}

func (h *hub) start(params string) reply {
	h.t.Helper()
	r := h.call("start_run", `"workflow_id":"w","params":`+params)
	h.run = r.Get("run_id").Str
	return r
}

func (h *hub) execute(step, params string) reply {
	h.t.Helper()
	return h.call("execute_step", fmt.Sprintf(`"run_id":$run,"command":%q,"params":%s`, step, params))
}

func (h *hub) answer(gate, choice string) reply {
	h.t.Helper()
	return h.call("submit_human_response", fmt.Sprintf(`"run_id":$run,"gate_id":%q,"choice":%q`, gate, choice))
}

func (h *hub) state() reply   { return h.call("get_run_state", `"run_id":$run,"include_steps":true`) }
func (h *hub) advance() reply { return h.call("advance_run", `"run_id":$run`) }
func (h *hub) verify() reply  { return h.call("verify_run", `"runId":$run`) }
func (h *hub) gate() string   { return h.state().Get("pending_gate.gate_id").Str }

func (h *hub) output(step string) reply {
	return h.call("get_step_output", `"runId":$run,"step":"`+step+`"`)
}

// work moves the clock, gives the worker one wake-up, and reports whether it was handled.
func (h *hub) work(after time.Duration) bool {
	h.clock.Advance(after)
	body := string(jsonx.Must(queue.Message{RunID: h.run}))
	out, err := workers.Worker(h.App).HandleSQS(h.t.Context(), events.SQSEvent{Records: []events.SQSMessage{{Body: body}}})
	return err == nil && len(out.BatchItemFailures) == 0
}

// cold returns another process's view of the same run.
func (h *hub) cold() *hub {
	other := testkit.Start(h.t, testkit.WithHome(h.home), testkit.WithClock(h.clock), testkit.WithoutWorker(), testkit.WithManualScheduler())
	return &hub{Hub: other, t: h.t, clock: h.clock, home: h.home, run: h.run}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

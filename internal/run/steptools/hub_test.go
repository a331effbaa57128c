package steptools_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/stepwell/stepwell/internal/app/workers"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/storage/queue"
	"github.com/stepwell/stepwell/internal/testkit"
)

// hub is a server with one workflow, w, and one run of it.
type hub struct {
	*testkit.Hub
	t    *testing.T
	api  *testkit.Service
	home string
	// run is the run that calls are about.
	run string
}

// newHub registers the steps, which need no description. Their service, api, has
// the operations ok, down (503), flaky (503 twice), gone (404) and hang.
func newHub(t *testing.T, steps string, opts ...testkit.Option) *hub {
	t.Helper()
	h := &hub{t: t, home: t.TempDir()}
	h.api = testkit.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch path := r.URL.Path; {
		case path == "/down", path == "/flaky" && len(h.api.Requests()) <= 2:
			w.WriteHeader(http.StatusServiceUnavailable)
		case path == "/gone":
			w.WriteHeader(http.StatusNotFound)
		case path == "/hang":
			<-r.Context().Done()
		default:
			_, _ = w.Write([]byte(`{"ok":true}`))
		}
	})
	dir := testkit.Folder(t, "stepwell.yaml", fmt.Sprintf("version: 1\nadapters: {api: {use: http, config: {base_url: %q}}}", h.api.URL))
	h.Hub = testkit.New(t, append(opts, testkit.WithProject(dir), testkit.WithHome(h.home))...)
	h.define(steps)
	return h
}

func (h *hub) define(steps string) {
	h.t.Helper()
	h.Register(h.t, testkit.Workflow("w", "services: {api: {adapter: api}}\nsteps:"+steps))
}

func (h *hub) wantRequests(n int) {
	h.t.Helper()
	if got := len(h.api.Requests()); got != n {
		h.t.Fatalf("the service got %d requests, want %d", got, n)
	}
}

// call is Do with the run's id in place of $run.
func (h *hub) call(tool, args string) testkit.Reply {
	h.t.Helper()
	return h.Do(h.t, tool, strings.ReplaceAll(args, "$run", `"`+h.run+`"`))
}

func (h *hub) start(params string) testkit.Reply {
	h.t.Helper()
	r := h.call("start_run", `"workflow_id":"w","params":`+params)
	h.run = r.Get("run_id").Str
	return r
}

func (h *hub) execute(step, params string) testkit.Reply {
	h.t.Helper()
	return h.call("execute_step", fmt.Sprintf(`"run_id":$run,"command":%q,"params":%s`, step, params))
}

func (h *hub) answer(gate, choice string) testkit.Reply {
	h.t.Helper()
	return h.call("submit_human_response", fmt.Sprintf(`"run_id":$run,"gate_id":%q,"choice":%q`, gate, choice))
}

func (h *hub) state() testkit.Reply {
	return h.call("get_run_state", `"run_id":$run,"include_steps":true`)
}
func (h *hub) advance() testkit.Reply { return h.call("advance_run", `"run_id":$run`) }
func (h *hub) verify() testkit.Reply  { return h.call("verify_run", `"runId":$run`) }
func (h *hub) gate() string           { return h.state().Get("pending_gate.gate_id").Str }

func (h *hub) output(step string) testkit.Reply {
	return h.call("get_step_output", `"runId":$run,"step":"`+step+`"`)
}

// work moves the clock, gives the worker one wake-up, and reports whether it was handled.
func (h *hub) work(after time.Duration) bool {
	h.Clock.Advance(after)
	body := string(jsonx.Must(queue.Message{RunID: h.run}))
	out, err := workers.Worker(h.App).HandleSQS(h.t.Context(), events.SQSEvent{Records: []events.SQSMessage{{Body: body}}})
	return err == nil && len(out.BatchItemFailures) == 0
}

// cold returns another process's view of the same run.
func (h *hub) cold() *hub {
	other := testkit.New(h.t, testkit.WithHome(h.home), testkit.WithClock(h.Clock))
	return &hub{Hub: other, t: h.t, api: h.api, home: h.home, run: h.run}
}

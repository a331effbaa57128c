package formats_test

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stepwell/stepwell/internal/app"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/testkit"
)

// wantCalls is every request that the open runs still owe the service. The writes
// that the release had sent, "sent" and "hang-write", must not be among them.
var wantCalls = []string{"flaky", "follows", "hang-read", "read", "read"}

// finish plays the service, the agent, the people and a runner until every run has ended.
func (r *release) finish(t *testing.T, b app.Backends) {
	var mu sync.Mutex
	var calls []string
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if req.Header.Get("Authorization") == "Bearer "+r.Secrets["SERVICE_KEY"] {
			calls = append(calls, path.Base(req.URL.Path))
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"ok":true}`)
	}))
	defer service.Close()

	// The runs find their addresses in secrets, so those are set before anything moves.
	before := r.still(t, b)
	call(t, before, "set_secret", `{"key":"SERVICE_URL","value":%q}`, service.URL+"/api")
	call(t, before, "set_secret", `{"key":"NOTICE_URL","value":%q}`, service.URL+"/notice")

	// By then every lease, back-off and timeout has run out.
	clock := testkit.NewClock()
	clock.Set(r.At.Add(2 * time.Hour))
	hub := testkit.New(t, testkit.WithWorker(), testkit.WithBackends(b), testkit.WithClock(clock))
	hub.Tick(t)
	d := &driver{t: t, hub: hub, second: hub.Mint(t, "bo", "api", "mcp", "approvals")}
	d.runner = d.post("/api/runners/register", `{"name":"later","capacity":32,"tags":["remote"],"agent":true,"handlers":["build","hold","absent"]}`)

	for _, name := range r.names() {
		run := r.Runs[name]
		if got := d.drive(name, run); got != cmp.Or(run.Ends, got) {
			t.Errorf("%s ended as %s, not %s", name, got, run.Ends)
		}
		if v := call(t, hub, "verify_run", `{"runId":%q,"head":%q}`, run.ID, run.Head); !v.Get("valid").Bool() {
			t.Errorf("%s: %s", name, v.Raw)
		}
	}
	call(t, hub, "submit_workflow_endpoint", `{"endpointSlug":"notes","secret":%q,"payload":{"feedback":"Shorter."}}`, r.EndpointSecret)
	mu.Lock()
	defer mu.Unlock()
	if slices.Sort(calls); !slices.Equal(calls, wantCalls) {
		t.Errorf("the service got %v, not %v", calls, wantCalls)
	}
}

type driver struct {
	t   *testing.T
	hub *testkit.Hub
	// second is another person's token, for a quorum.
	second string
	runner testkit.Reply
}

// drive returns the run's status once it has ended and is owed nothing.
func (d *driver) drive(name string, run storedRun) string {
	t, hub := d.t, d.hub
	for deadline := time.Now().Add(time.Minute); ; {
		state := call(t, hub, "get_run_state", `{"run_id":%q}`, run.ID)
		view := call(t, hub, "get_run_status", `{"runId":%q}`, run.ID)
		step := state.Get(`next_actions.#(instruction.tool=="execute_step").instruction.params.command`).Str
		switch status := view.Get("run.status").Str; {
		case state.Get("terminal_state").Bool() && !d.owed(run.ID):
			return status
		case time.Now().After(deadline):
			t.Fatalf("%s does not end: %.2000s", name, view.Raw)
		case (status == "paused" || status == "waiting_approval") && d.decide(run):
		case status == "paused":
			call(t, hub, "resume_run", `{"runId":%q}`, run.ID)
		case d.work():
		case step != "":
			// A step that an earlier release let past a refusal is stopped, which ends its run.
			reply := hub.Do(t, "execute_step", `{"run_id":%q,"command":%q,"params":{"text":"Later."}}`, run.ID, step)
			if reply.Get("errors.#").Int() > 0 && !strings.Contains(reply.Get("errors.0").Str, "no step after it ran") {
				t.Fatalf("%s: %.600s", name, reply.Raw)
			}
		default:
			time.Sleep(10 * time.Millisecond) // The worker has it.
		}
	}
}

func (d *driver) owed(id string) bool {
	r, err := d.hub.Runs.Open(d.t.Context(), newCall(d.hub), id)
	must(d.t, err)
	return r.Owed()
}

// decide answers the run's open questions, and reports whether it had any.
func (d *driver) decide(run storedRun) bool {
	r, err := d.hub.Runs.Open(d.t.Context(), newCall(d.hub), run.ID)
	must(d.t, err)
	for _, q := range r.State.Open {
		token, choice := testkit.OwnerToken, cmp.Or(run.Choice, "approve")
		if q.Kind == "escalation" {
			choice = "done"
		}
		if len(q.Votes) > 0 {
			token = d.second
		}
		reply := d.hub.As(token).Do(d.t, "approve_run", `{"approvalId":%q,"choice":%q,"idempotencyKey":%q}`, q.ID, choice, rand.Text())
		if reply.Get("error").Exists() {
			d.t.Fatalf("approve_run: %.600s", reply.Raw)
		}
	}
	return len(r.State.Open) > 0
}

// work does one task as a runner, and reports whether there was one.
func (d *driver) work() bool {
	claim := d.post("/api/runners/"+d.runner.Get("runner.id").Str+"/heartbeat", `{"session":`+d.runner.Get("session").Raw+`}`).Get("claim")
	if claim.Exists() {
		d.post("/api/runs/"+claim.Get("runId").Str+"/report", `{"claimId":`+claim.Get("claimId").Raw+`,"output":{"text":"Later."}}`)
	}
	return claim.Exists()
}

func (d *driver) post(path, body string) testkit.Reply {
	status, reply := d.hub.REST(d.t, testkit.OwnerToken, http.MethodPost, path, body)
	if status >= http.StatusBadRequest || strings.Contains(reply.Raw, `"accepted":false`) {
		d.t.Fatalf("%s: %d %.600s", path, status, reply.Raw)
	}
	return reply
}

func newCall(hub *testkit.Hub) *ops.Call {
	return &ops.Call{Now: hub.App.Clock(), Tx: hub.Backends.DB.Begin()}
}

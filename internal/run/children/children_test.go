package children_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/storage/queue"
	"github.com/stepwell/stepwell/internal/testkit"
)

// family is a hub whose workflows call one service, which echoes.
type family struct {
	*testkit.Hub
	t   *testing.T
	api *testkit.Service
	// id is the run at the top.
	id string

	mu sync.Mutex
	// failing counts the calls that are yet to fail, by a part of their path and body.
	failing map[string]int
}

func newFamily(t *testing.T, opts ...testkit.Option) *family {
	f := &family{t: t, failing: map[string]int{}}
	f.api = testkit.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		f.mu.Lock()
		defer f.mu.Unlock()
		for part, left := range f.failing {
			if left > 0 && strings.Contains(r.URL.Path+" "+string(body), part) {
				f.failing[part]--
				w.WriteHeader(http.StatusBadRequest)
			}
		}
		_, _ = w.Write(body)
	})
	dir := testkit.Folder(t, "stepwell.yaml", "adapters: {api: {use: http, config: {base_url: '"+f.api.URL+"'}}}")
	f.Hub = testkit.New(t, append(opts, testkit.WithProject(dir))...)
	return f
}

// define registers a workflow in which CALL stands for a write, RUN for a workflow step, ASK for an agent's and TIDY for a finalizer.
func (f *family) define(id, rest string) {
	f.t.Helper()
	rest = strings.NewReplacer("CALL", "description: d, execution: auto, uses_service: api, service_method: create",
		"RUN", "description: d, execution: workflow, workflow:", "ASK", "description: d, execution: agent",
		"TIDY", "description: d, execution: finalizer, uses_service: api, service_method: create, on_outcome:").Replace(rest)
	f.Register(f.t, testkit.Workflow(id, "services: {api: {adapter: api}}\n"+rest))
}

func (f *family) start(params string) testkit.Reply {
	f.t.Helper()
	reply := f.Do(f.t, "start_run", `"workflow_id":"top","params":%s`, params)
	f.id = reply.Get("run_id").Str
	return reply
}

// of lets the worker do all that is due, and checks a run's record.
func (f *family) of(id string, checks ...string) testkit.Reply {
	f.t.Helper()
	f.Settle(f.t)
	f.Do(f.t, "verify_run", `"runId":%q`, id).Want("valid=true")
	return f.Do(f.t, "get_run_status", `"runId":%q`, id).Want(checks...)
}

func (f *family) status(checks ...string) testkit.Reply {
	f.t.Helper()
	return f.of(f.id, checks...)
}

func (f *family) children(id string, checks ...string) testkit.Reply {
	f.t.Helper()
	return f.Do(f.t, "list_runs", `"parent":%q,"limit":200`, id).Want(checks...)
}

func (f *family) retry(more string) {
	f.t.Helper()
	f.id = f.Do(f.t, "retry_run", `"runId":%q%s`, f.id, more).OK().Get("run.id").Str
}

func (f *family) approve() testkit.Reply {
	f.t.Helper()
	id := f.Do(f.t, "list_pending_approvals", "").Want("approvals.#=1").Get("approvals.0.id").Str
	card := f.Do(f.t, "get_approval", `"approvalId":%q`, id).Get("approval")
	f.Do(f.t, "approve_run", `"approvalId":%q`, id).OK()
	return card
}

func (f *family) paths() (paths string) {
	for _, r := range f.api.Requests() {
		paths += r.URL.Path
	}
	return paths
}

func (f *family) wantPaths(want string) {
	f.t.Helper()
	if got := f.paths(); got != want {
		f.t.Fatalf("the service got %s, want %s", got, want)
	}
}

func numbers(n int) string {
	list := make([]string, n)
	for i := range list {
		list[i] = fmt.Sprintf(`{"n":%d}`, i)
	}
	return `{"list":[` + strings.Join(list, ",") + `]}`
}

// faultyQueue delivers each wake-up some number of times.
type faultyQueue struct {
	queue.Sender
	times int
}

func (q faultyQueue) Send(ctx context.Context, m queue.Message, delay time.Duration) (err error) {
	for range q.times {
		err = q.Sender.Send(ctx, m, delay)
	}
	return err
}

func TestAChildsResultIsItsStepsOutput(t *testing.T) {
	f := newFamily(t)
	f.define("kid", "steps: {make: {CALL}}")
	f.define("top", `steps:
  a: {RUN kid, input_map: {n: run.params.n}}
  b: {CALL, depends_on: [a], input_map: {got: steps.a.make.n}}`)
	f.start(`{"n":9007199254740993}`)
	f.status("run.status=succeeded", "run.output.b.got=9007199254740993")
	child := f.children(f.id, "runs.#=1", "runs.0.parent="+f.id).Get("runs.0.id").Str
	f.of(child, "run.childOf.step=a", "run.parentRunId="+f.id, "run.createdBy=owner")
	f.Do(t, "get_run_events", `"runId":%q`, f.id).Want("events.#(data.status==returned).data.runId=" + child)
	f.Do(t, "list_runs", "").Want("runs.#=1", "runs.0.id="+f.id)
	f.Do(t, "list_runs", `"status":"succeeded"`).Want("runs.#=1")
	f.Do(t, "list_runs", `"parent":%q,"status":"failed"`, f.id).Want("runs.#=0")
}

func TestAChildsTopLevelOutputIsItsResult(t *testing.T) {
	f := newFamily(t)
	f.define("kid", "output: {id: steps.make.n}\nsteps: {make: {CALL}}")
	f.define("top", "steps: {a: {RUN kid}}")
	f.start(`{"n":4}`)
	f.status(`run.output.a={"id":4}`)
}

func TestEqualItemsGetAChildEachThoughWakeUpsComeTwice(t *testing.T) {
	f := newFamily(t)
	f.Runs.Queue = faultyQueue{f.Runs.Queue, 2}
	f.define("kid", "steps: {make: {CALL}}")
	f.define("top", "steps: {a: {RUN kid, for_each: {in: run.params.list}}}")
	f.start(`{"list":[{"n":1},{"n":1},{"n":1}]}`)
	f.status("run.status=succeeded", "run.output.a.results.#.make.n=[1,1,1]")
	f.children(f.id, "runs.#=3")
	f.api.Got(t, 3)
}

func TestManyChildrenKeepTheirOrderAndLeaveTheStateFlat(t *testing.T) {
	f := newFamily(t)
	f.define("kid", "steps: {make: {CALL}}")
	f.define("top", "steps: {a: {RUN kid, for_each: {in: run.params.list, concurrency: 100}}}")
	f.start(numbers(150))
	f.status("run.status=succeeded", "run.output.a.count=150", "run.output.a.results.149.make.n=149")
	f.api.Got(t, 150)
	f.Update(t, func(call *ops.Call) error {
		r, err := f.Runs.Open(t.Context(), call, f.id)
		testkit.Must(t, err)
		if size := len(jsonx.Must(r.State)); size > 8<<10 {
			t.Errorf("the parent's state has %d bytes", size)
		}
		return nil
	})
}

func TestAFailedChildFailsItsStepWithItsErrorAndALink(t *testing.T) {
	f := newFamily(t)
	f.failing["/make"] = 1
	f.define("kid", "steps: {make: {CALL}}")
	f.define("top", "steps: {a: {RUN kid}, b: {CALL, depends_on: [a]}}")
	f.start(`{}`)
	reason := f.status("run.status=failed", "diagnostics.failureType=CHILD_RUN_FAILED").Get("run.error").Str
	child := f.children(f.id).Get("runs.0.id").Str
	testkit.Contains(t, reason, child, "400")
	f.wantPaths("/make")
	f.Do(t, "retry_run", `"runId":%q`, child).Refused(f.id)
}

func TestAChildThatCannotStartFailsItsStep(t *testing.T) {
	for name, c := range map[string]struct{ kid, want string }{
		"unknown":   {"", "There is no workflow"},
		"params":    {"params_schema: {type: object, required: [email]}\nsteps: {make: {CALL}}", "email"},
		"recursion": {"steps: {again: {RUN kid}}", "at most 8 deep"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFamily(t)
			if c.kid != "" {
				f.define("kid", c.kid)
			}
			f.define("top", "steps: {a: {RUN kid}}")
			f.start(`{}`)
			testkit.Contains(t, f.status("run.status=failed").Get("run.error").Str, c.want)
		})
	}
}

func TestAChildHasItsStartersRightsAndItsOwnPolicy(t *testing.T) {
	f := newFamily(t)
	f.define("kid", "steps: {make: {CALL}}")
	f.define("top", "steps: {a: {RUN kid}}")
	f.Do(t, "update_workflow", `"id":"kid","workflow":{"approvalPolicy":{"required":true},"workflow":{"adminOnly":true}}`).OK()
	f.id = f.As(f.Mint(t, "bot", "api")).Do(t, "start_run", `"workflow_id":"top"`).Get("run_id").Str
	testkit.Contains(t, f.status("run.status=failed").Get("run.error").Str, "admin scope")

	f.start(`{}`)
	f.status("waitingFor=person", "next_actions.0.instruction.tool=submit_human_response")
	f.Do(t, "get_run_state", `"run_id":%q`, f.id).Want("open_children=1", "next_actions.0.instruction.tool=submit_human_response")
	f.wantPaths("")
	f.approve()
	f.status("run.status=succeeded")
}

func TestAllItemsRunTheVersionThatTheFirstFound(t *testing.T) {
	f := newFamily(t)
	f.define("kid", "steps: {old: {CALL, gate: {}}}")
	f.define("top", "steps: {a: {RUN kid, for_each: {in: run.params.list, concurrency: 1}}}")
	f.start(numbers(2))
	f.status("waitingFor=person")
	f.define("kid", "steps: {new: {CALL}}")
	for range 2 {
		f.approve()
		f.Settle(t)
	}
	f.status("run.status=succeeded")
	f.wantPaths("/old/old")
}

func TestAGateAsksBeforeAChildStarts(t *testing.T) {
	f := newFamily(t)
	f.define("kid", "steps: {make: {CALL}}")
	f.define("top", "steps: {a: {RUN kid, gate: {}, input_map: {n: run.params.n}}}")
	f.start(`{"n":7}`).Want("gate.preview.workflow=kid", "gate.preview.input.n=7")
	f.status("run.status=waiting_approval")
	f.children(f.id, "runs.#=0")
	f.approve()
	f.status("run.status=succeeded", "run.output.a.make.n=7")
}

func TestEachPassHasItsOwnChild(t *testing.T) {
	f := newFamily(t)
	f.define("kid", "steps: {make: {CALL}}")
	f.define("top", "steps: {a: {RUN kid, input_map: {n: pass}, repeat: {when: 'a.make.n < 3', max: 5, delay_seconds: 0}}}")
	f.start(`{}`)
	f.status("run.status=succeeded", "run.output.a.make.n=3")
	f.children(f.id, "runs.#=3")
}

func TestARetryBlockTakesUpTheFailedChild(t *testing.T) {
	f := newFamily(t)
	f.failing["/two"] = 2
	f.define("kid", "steps: {one: {CALL}, two: {CALL, depends_on: [one]}}")
	f.define("top", "steps: {a: {RUN kid, retry: {max_attempts: 3, base_delay_ms: 60000}}}")
	f.start(`{}`)
	f.status("run.status=running")
	f.wantPaths("/one/two")
	f.Advance(t, 61*time.Second)
	f.Advance(t, 61*time.Second)
	f.status("run.status=succeeded")
	f.wantPaths("/one/two/two/two")
	f.children(f.id, "runs.#=3")
	if got := f.api.Requests(); got[1].Header.Get("Idempotency-Key") != got[3].Header.Get("Idempotency-Key") {
		t.Error("the attempts have different keys")
	}
}

func TestARejectedChildIsNotTriedAgain(t *testing.T) {
	f := newFamily(t)
	f.define("kid", "steps: {make: {CALL, gate: {}}}")
	f.define("top", "steps: {a: {RUN kid, retry: {max_attempts: 3}}}")
	f.start(`{}`)
	f.Do(t, "reject_run", `"approvalId":%q`, f.status().Get("next_actions.0.instruction.params.gate_id").Str).OK()
	f.status("run.status=failed")
	f.children(f.id, "runs.#=1")
}

func TestRetryRunRetriesOnlyTheFailedChildren(t *testing.T) {
	f := newFamily(t)
	f.failing[`/two {"n":1}`] = 2
	f.define("kid", "steps: {one: {CALL}, two: {CALL, depends_on: [one], input_map: {n: steps.one.n}}}")
	f.define("top", "steps: {a: {RUN kid, for_each: {in: run.params.list, concurrency: 1}}}")
	f.start(numbers(3))
	f.status("run.status=failed")
	f.retry("")
	f.status("run.status=failed")
	f.retry("")
	f.status("run.status=succeeded", "run.output.a.results.#.two.n=[0,1,2]")
	f.wantPaths("/one/two" + "/one/two" + "/two" + "/two" + "/one/two")
}

func TestARetriedChildAsksAgainOnlyForWhatWasSpent(t *testing.T) {
	f := newFamily(t)
	f.failing["/pay"] = 1
	f.define("kid", "steps: {pay: {CALL, gate: {}}}")
	f.define("top", "steps: {a: {RUN kid}}")
	f.start(`{}`)
	first := f.id
	f.Settle(t)
	f.approve()
	f.status("run.status=failed")
	f.retry("")
	f.status("run.status=succeeded")
	f.wantPaths("/pay/pay")

	// The approval is spent, also when the child that spent it has gone.
	f.Do(t, "purge_run", `"runId":%q`, f.id).OK()
	f.Clock.Advance(90 * 24 * time.Hour)
	f.id = first
	f.retry(`,"confirm":true`)
	f.status("waitingFor=person")
	f.wantPaths("/pay/pay")
}

func TestATimeoutCancelsTheChildAndThenFailsTheStep(t *testing.T) {
	f := newFamily(t)
	f.define("kid", "steps: {ask: {ASK}, tidy: {TIDY abort}}")
	f.define("top", "steps: {a: {RUN kid, timeout_seconds: 3600}}")
	f.start(`{}`)
	f.status("run.status=running")
	f.Advance(t, 59*time.Minute)
	f.status("run.status=running")
	f.Advance(t, 2*time.Minute)
	f.status("run.status=timed_out")
	f.children(f.id, "runs.0.status=cancelled")
	f.wantPaths("/tidy")
}

func TestChildrenAreCancelledBeforeFinalizersHoweverTheParentEnds(t *testing.T) {
	for tool, want := range map[string]string{`cancel_run "runId"`: "/leaf/leaf/top", `abandon_run "run_id"`: "/leaf/leaf"} {
		f := newFamily(t)
		f.define("leaf", "steps: {ask: {ASK}, leaf: {TIDY abort}}")
		f.define("kid", "steps: {a: {RUN leaf}}")
		f.define("top", "steps: {a: {RUN kid, for_each: {in: run.params.list, concurrency: 2}}, top: {TIDY always}}")
		f.start(numbers(5))
		f.status("waitingFor=agent")
		name, key, _ := strings.Cut(tool, " ")
		f.Do(t, name, key+`:%q`, f.id).OK()
		f.status("run.status=cancelled")
		f.children(f.id, `runs.#.status=["cancelled","cancelled"]`)
		f.wantPaths(want)
	}
}

func TestAChildsEndReachesItsParentWithoutAnyWakeUp(t *testing.T) {
	f := newFamily(t)
	f.define("kid", "steps: {ask: {ASK}}")
	f.define("top", "steps: {a: {RUN kid}}")
	f.start(`{}`)
	child := f.status().Get("next_actions.0.instruction.params.run_id").Str
	working := f.Runs.Queue
	f.Runs.Queue = faultyQueue{working, 0}
	f.Do(t, "execute_step", `"run_id":%q,"command":"ask","params":{"a":1}`, child).OK()
	f.Runs.Queue = working
	f.Work(t)
	f.Do(t, "wait_for_run", `"runId":%q,"timeoutSeconds":0`, f.id).Want("reason=timeout", "next_actions.0.instruction.tool=advance_run")
	f.Clock.Advance(time.Second)
	f.status("run.status=succeeded")
}

func TestChildrenShareTheBudgetAndTheirUsageCounts(t *testing.T) {
	f := newFamily(t)
	f.define("kid", "steps: {ask: {ASK}}")
	f.define("top", "steps: {a: {RUN kid, for_each: {in: run.params.list, concurrency: 2}}}")
	f.start(`{"list":[{},{},{}],"budget":{"maxTokens":1000}}`)
	first := f.status("next_actions.#=2").Get("next_actions.0.instruction.params.run_id").Str
	f.of(first, "run.budget.maxTokens=500")
	f.Update(t, func(call *ops.Call) error {
		r, err := f.Runs.Open(t.Context(), call, first)
		testkit.Must(t, err)
		r.Use("ask", engine.Usage{Model: "m", TotalTokens: 100, Calls: 1})
		return r.Save(t.Context())
	})
	f.Do(t, "execute_step", `"run_id":%q,"command":"ask","params":{"a":1}`, first).OK()
	third := f.status("run.usage.totalTokens=100").Get("next_actions.1.instruction.params.run_id").Str
	f.of(third, "run.budget.maxTokens=400")
}

func TestPurgingAParentPurgesItsChildren(t *testing.T) {
	f := newFamily(t)
	f.define("leaf", "steps: {make: {CALL}}")
	f.define("kid", "steps: {a: {RUN leaf}}")
	f.define("top", "steps: {a: {RUN kid}, ask: {ASK, depends_on: [a]}}")
	f.start(`{}`)
	f.status("waitingFor=agent")
	child := f.children(f.id).Get("runs.0.id").Str
	leaf := f.children(child).Get("runs.0.id").Str
	f.Do(t, "purge_run", `"runId":%q`, child).Refused("not over")
	f.Do(t, "cancel_run", `"runId":%q`, f.id).OK()
	f.Do(t, "purge_run", `"runId":%q`, f.id).OK()
	f.Do(t, "get_run_status", `"runId":%q`, leaf).Refused("no run")
	f.children(f.id, "runs.#=0")
	f.children(child, "runs.#=0")
}

func TestAChildGetsNeitherItsParentsHooksNorTheSecretsThatItWasDenied(t *testing.T) {
	f := newFamily(t)
	f.define("kid", "steps: {ask: {ASK}}")
	f.define("top", "steps: {a: {RUN kid}, b: {RUN kid, input_map: {secretNames: run.params.more}}}")
	f.start(`{"postRunHooks":[],"secretNames":["A"],"more":["A","B"]}`)
	f.Settle(t)
	for _, row := range f.children(f.id, "runs.#=2").Get("runs").Array() {
		if input := f.of(row.Get("id").Str, `run.input.secretNames=["A"]`).Get("run.input"); input.Get("postRunHooks").Exists() {
			t.Errorf("a child has the input %s", input.Raw)
		}
	}
}

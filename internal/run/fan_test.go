package run_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/testkit"
)

func TestAnEmptyListCompletesAtOnce(t *testing.T) {
	f := newFlow(t, `
  a: {CALL, for_each: {in: run.params.list}}
  b: {CALL, depends_on: [a], for_each: {in: steps.a.results}}
  c: {CALL, depends_on: [b]}`, nil)
	f.start(`{"list":[]}`)
	f.status("run.status=succeeded", `run.output.b={"results":[],"count":0,"failed":[]}`)
	f.api.Got(t, 1)
	f.start(`{"list":"a, b"}`)
	f.status("run.status=failed", "run.error~needs a list")
}

func TestARetryPerformsOnlyTheItemsThatAreLeft(t *testing.T) {
	f := newFlow(t, "\n  a: {CALL, for_each: {in: run.params.list, as: letter, concurrency: 1}, input_map: {is: letter, at: index}, gate: {}}",
		func(_ string, n int, body string) (int, string) {
			if n == 2 {
				return http.StatusBadRequest, "{}"
			}
			return http.StatusOK, body
		})
	f.start(`{"list":["a","b",9007199254740993]}`)
	f.status("run.status=waiting_approval")
	f.card().Want(`payload.inputs.1={"is":"b","at":1}`)
	f.decide("approve_run", "")
	f.status("run.status=failed", "run.error~Item 1:")
	before := keys(f.api.Got(t, 2))
	f.retry("")
	f.status("run.status=succeeded", `run.output.a.results.#.is=["a","b",9007199254740993]`, "run.output.a.failed=[]")
	if after := keys(f.api.Got(t, 2)); after[0] != before[1] || after[1] == before[0] {
		t.Errorf("the keys were %v, and then %v", before, after)
	}
}

func TestResultsComeBackInOrderFromTheirPages(t *testing.T) {
	const items = 900
	pad := strings.Repeat("x", 400)
	f := newFlow(t, `
  a: {CALL, for_each: {in: run.params.list, concurrency: 50, tolerate: 1%}}
  sum: {CALL, depends_on: [a], input_map: {count: steps.a.count, failed: steps.a.failed, last: steps.a.results.899.n, gap: steps.a.results.100}}`,
		func(path string, n int, body string) (int, string) {
			switch {
			case path == "sum" && n == 1, strings.HasSuffix(body, "00}") && path == "a":
				return http.StatusBadRequest, "{}"
			case path == "a":
				body = fmt.Sprintf(`%s,"pad":%q}`, strings.TrimSuffix(body, "}"), pad)
			}
			return http.StatusOK, body
		})
	f.start(numbers(items))
	f.status("run.failedStep=sum")
	wantDistinct(t, f.api.Got(t, items+1))
	f.retry("")
	f.status("run.status=succeeded").Get("run.output.sum").Want("count=900", "failed.#.index=[100,200,300,400,500,600,700,800]", "last=899", "gap=")
	f.api.Got(t, 1)
}

func TestResultsPastTheLimitFailOnlyTheStepThatNeedsThemAll(t *testing.T) {
	f := newFlow(t, `
  a: {CALL, for_each: {in: run.params.list, batch: 2}}
  count: {CALL, depends_on: [a], input_map: {n: steps.a.count}}
  all: {CALL, depends_on: [count], input_map: {all: steps.a.results}}`,
		func(path string, _ int, body string) (int, string) {
			if path == "a" {
				body = fmt.Sprintf(`{"pad":%q}`, strings.Repeat("x", 1<<20))
			}
			return http.StatusOK, body
		})
	f.start(numbers(9))
	f.status("run.failedStep=all", "run.error~cannot be read at once", "run.output.count.n=5")
}

func TestARetryOfASuccessPerformsTheFailuresThatItTolerated(t *testing.T) {
	f := newFlow(t, `
  a: {CALL, for_each: {in: run.params.list, tolerate: 1}}
output: {failed: steps.a.failed.length, first: steps.a.failed.0.index}`,
		func(_ string, n int, body string) (int, string) {
			if n <= 3 && body == `{"n":1}` {
				return http.StatusBadRequest, "{}"
			}
			return http.StatusOK, body
		})
	f.start(numbers(3))
	f.status("run.status=succeeded", "run.output.first=1")
	f.api.Got(t, 3)
	f.retry("")
	f.status("run.status=succeeded", "run.output.failed=0")
	f.api.Got(t, 1)[0].Body.Want("n=1")
	f.Do(t, "advance_run", `"run_id":%q`, f.id).Want("context_hint~Left out of the output, for want of a value: steps.a.failed.0.index")
	f.Do(t, "retry_run", `"runId":%q`, f.id).Refused("The run succeeded")
}

func TestAnAgentAnswersItemByItem(t *testing.T) {
	f := newFlow(t, `
  read: {execution: agent, prompt: 'Read {{ file.n }}.', for_each: {in: run.params.list, as: file, concurrency: 2}, input_schema: {type: object, required: [ok]}, gate: {}}`, nil)
	f.start(numbers(3)).Want("next_actions.#.instruction.call_with.item=[0,1]", "next_actions.1.prompt=Read 1.")
	f.execute("read", `"params":{"ok":1}`).Want("status=blocked", "context_hint~item by item")
	f.execute("read", `"item":2,"params":{"ok":1}`).Want("status=blocked")
	f.execute("read", `"item":1,"params":{}`).Want("status=error")
	f.execute("read", `"item":1,"params":{"ok":"b"}`).Want("next_actions.#.instruction.call_with.item=[0,2]")
	f.execute("read", `"item":1,"params":{"ok":"again"}`).Want("status=blocked")
	f.execute("read", `"item":2,"params":{"ok":"c"}`)
	f.execute("read", `"item":0,"params":{"ok":"a"}`).Want(`gate.preview.results.#.ok=["a","b","c"]`)
	f.decide("approve_run", "").Want("run.status=succeeded")
}

func TestLostItemsShareOneCard(t *testing.T) {
	f := newFlow(t, "\n  a: {CALL, for_each: {in: run.params.list, concurrency: 150}}", nil)
	f.start(numbers(160))
	f.Update(t, func(call *ops.Call) error {
		r, err := f.Runs.Open(t.Context(), call, f.id)
		testkit.Must(t, err)
		for _, task := range r.Claimable() {
			r.Claim(task, "a worker that dies", false)
		}
		return r.Save(t.Context())
	})
	f.Advance(t, time.Hour)
	f.status("run.status=paused", "approvals.#=1")
	f.api.Got(t, 0)
	f.card().Want("description~148,149]")
	f.decide("approve_run", "")
	f.status("run.status=succeeded")
	wantDistinct(t, f.api.Got(t, 160))
}

func TestCancellingStopsAList(t *testing.T) {
	f := newFlow(t, "\n  a: {CALL, for_each: {in: run.params.list}}", nil)
	f.start(numbers(30))
	f.Do(t, "cancel_run", `"runId":%q`, f.id).OK()
	f.status("run.status=cancelled")
	f.api.Got(t, 0)
	f.retry("")
	f.status("run.status=succeeded")
	f.api.Got(t, 30)
}

// The prices are list prices in dollars a million. A call is taken to last 200 ms, and a commit 20 ms, in a worker of 512 MB.
func TestWhatAnItemCosts(t *testing.T) {
	const writePrice, readPrice, blobPrice, workerPrice = 0.625, 0.125, 5.0, 0.220 * 0.5 * 13.33
	reply := fmt.Sprintf(`{"text":%q}`, strings.Repeat("x", 289))
	for concurrency, items := range map[int]int{10: 1000, 64: 2000} {
		home := t.TempDir()
		f := newFlow(t, fmt.Sprintf("\n  a: {CALL, for_each: {in: run.params.list, concurrency: %d}}", concurrency),
			func(string, int, string) (int, string) { return http.StatusOK, reply }, testkit.WithMeter(), testkit.WithHome(home))
		f.Meter.Take()
		f.start(numbers(items))
		f.Settle(t)
		used := f.Meter.Take()
		blobs, _ := filepath.Glob(filepath.Join(home, "blobs", "runs", f.id, "*"))
		units := float64(used.WriteUnits) / float64(items)
		price := units*writePrice + (used.ReadUnits*readPrice+float64(len(blobs))*blobPrice)/float64(items) + workerPrice/float64(concurrency)
		t.Logf("%d items, %d at a time: %.2f write units each, %d blobs, $%.2f a million", items, concurrency, units, len(blobs), price)
		if f.status("run.status=succeeded"); units > 1.5 || price > 2.5 || len(blobs) == 0 {
			t.Error("want at most 1.5 write units and $2.50, and some results in pages")
		}
	}
}

func BenchmarkItems(b *testing.B) {
	const items = 10_000
	reply := fmt.Sprintf(`{"text":%q}`, strings.Repeat("x", 289))
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, reply) }))
	defer service.Close()
	hub := testkit.New(b, testkit.Live(), testkit.WithProject(testkit.Folder(b, "stepwell.yaml", "adapters: {api: {use: http, config: {base_url: '"+service.URL+"'}}}")))
	hub.Register(b, testkit.Workflow("w", "services: {api: {adapter: api}}\nsteps:\n"+
		"  a: {execution: auto, uses_service: api, service_method: create, for_each: {in: run.params.list, concurrency: 64}, input_map: {n: item.n}}"))
	for b.Loop() {
		hub.Do(b, "start_run", `"workflow_id":"w","params":%s`, numbers(items)).Want("run_phase=completed")
	}
	b.ReportMetric(float64(b.N*items)/b.Elapsed().Seconds(), "items/s")
}

func TestEachItemHasItsOwnRetries(t *testing.T) {
	tries := map[string]int{}
	f := newFlow(t, "\n  a: {CALL, idempotent: true, for_each: {in: run.params.list, concurrency: 2, tolerate: 1}, retry: {max_attempts: 2, base_delay_ms: 60000}}",
		func(_ string, _ int, body string) (int, string) {
			if tries[body]++; body == `{"n":0}` || body == `{"n":2}` && tries[body] == 1 {
				return http.StatusServiceUnavailable, "{}"
			}
			return http.StatusOK, body
		})
	f.start(numbers(4))
	f.status(`run.progress.0.items={"total":4,"completed":1,"failed":0,"open":2}`)
	f.output("a", `,"item":2`).Want("status=waiting", "stepError.code=SERVICE_HTTP_5XX")
	f.api.Got(t, 3)
	f.Advance(t, 2*time.Minute)
	f.status("run.status=succeeded", `run.output.a.results=[null,{"n":1},{"n":2},{"n":3}]`, "run.output.a.failed.0.error.code=STEP_RETRY_EXHAUSTED")
	f.api.Got(t, 3)
}

func TestPastItsToleranceAListStartsNoMore(t *testing.T) {
	f := newFlow(t, `
  a: {CALL, for_each: {in: run.params.list, concurrency: 1, tolerate: 29%}}
  mend: {CALL, depends_on: [a], trigger_rule: one_failed, input_map: {failed: steps.a.failed.length, count: steps.a.count}}`,
		func(path string, n int, body string) (int, string) {
			if path == "a" && n > 1 {
				return http.StatusBadRequest, "{}"
			}
			return http.StatusOK, body
		})
	f.start(numbers(10))
	f.status("run.status=failed", `run.output.mend={"failed":3,"count":10}`)
	f.api.Got(t, 4+1)
	f.output("a", `,"limit":5`).Want(`results.#.status=["completed","failed","failed","failed","skipped"]`, "nextCursor=5")
}

func TestAPauseHoldsBackTheItemsThatHaveNotStarted(t *testing.T) {
	f := newFlow(t, "\n  a: {CALL, for_each: {in: run.params.list, concurrency: 2}}", nil)
	f.start(numbers(5))
	f.read("pause_run", "")
	f.status("run.status=paused")
	f.api.Got(t, 0)
	f.read("resume_run", "")
	f.status("run.status=succeeded")
	f.api.Got(t, 5)
}

// claim plays a worker that has taken some of the tasks.
func (f *flow) claim(n int, then func(*run.Run, []engine.Task)) {
	f.t.Helper()
	f.Update(f.t, func(call *ops.Call) error {
		r, err := f.Runs.Open(f.t.Context(), call, f.id)
		testkit.Must(f.t, err)
		tasks := r.Claimable()[:n]
		for _, task := range tasks {
			r.Claim(task, "a worker", false)
		}
		then(r, tasks)
		return r.Save(f.t.Context())
	})
}

func TestAnItemsAbortEndsTheRunOnceTheOthersHaveReported(t *testing.T) {
	f := newFlow(t, "\n  a: {CALL, for_each: {in: run.params.list, concurrency: 3, tolerate: 100%}}\n  b: {CALL, depends_on: [a], trigger_rule: all_done}", nil)
	f.start(numbers(9))
	f.claim(2, func(r *run.Run, tasks []engine.Task) {
		r.Report(tasks[0], r.State.For(tasks[0]).Claim.ID, engine.Result{Abort: "enough"})
		if !r.State.Outlook(r.Def).Busy {
			t.Error("the item under way is forgotten")
		}
		r.Report(tasks[1], r.State.For(tasks[1]).Claim.ID, engine.Result{Output: []byte(`{"late":true}`)})
	})
	f.status("run.status=blocked_by_gate", "run.error=enough", "run.progress.0.status=skipped")
	f.output("a", `,"item":1`).Want("output.late=true")
	f.api.Got(t, 0)
}

func TestAnErrorIsCountedAsItIsStored(t *testing.T) {
	f := newFlow(t, "\n  a: {CALL, for_each: {in: run.params.list, concurrency: 1, tolerate: 1}}", nil)
	f.start(numbers(40))
	f.claim(1, func(r *run.Run, tasks []engine.Task) {
		err := &fault.Error{Code: "X", Message: "caf\xe9", Details: []byte(`{ "spaced": true }`)}
		r.Report(tasks[0], r.State.For(tasks[0]).Claim.ID, engine.Result{Err: err})
	})
	f.status("run.status=succeeded")
}

func TestItemsWaitTogetherForAMissingSecret(t *testing.T) {
	f := &flow{t: t, api: testkit.Serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "{}") })}
	f.Hub = testkit.New(t, testkit.WithProject(testkit.Folder(t, "stepwell.yaml",
		"adapters: {api: {use: http, config: {base_url: '"+f.api.URL+"', auth: {type: bearer, token: '${secret:API_KEY}'}}}}")))
	f.Register(t, testkit.Workflow("w", "services: {api: {adapter: api}}\nsteps:\n  a: {execution: auto, uses_service: api, for_each: {in: run.params.list, concurrency: 2}}"))
	f.start(numbers(5))
	f.status("waitingFor=operator", "diagnostics.reason~API_KEY", "diagnostics.progress=0 of 5 items completed")
	f.Do(t, "get_run_state", `"run_id":%q`, f.id).Want("capability_blocks.#=1", "next_actions_status=blocked_on_capability")
	f.Do(t, "set_secret", `"key":"API_KEY","value":"a-long-secret-value"`).OK()
	f.Do(t, "advance_run", `"run_id":%q`, f.id)
	f.status("run.status=succeeded")
	f.api.Got(t, 5)
}

func TestARefusalStopsAListThatHadStarted(t *testing.T) {
	f := newFlow(t, `
  other: {execution: auto}
  ask: {execution: agent, gate: {}}
  a: {CALL, depends_on: [other, ask], trigger_rule: one_success, for_each: {in: run.params.list, concurrency: 2}}
  note: {execution: auto, depends_on: [ask], when: ask.choice == reject}`, nil)
	f.start(numbers(6))
	f.execute("ask", `"params":{"x":1}`)
	f.decide("reject_run", "")
	f.status("run.completedAt~T")
	f.output("a", "").Want("skip.kind=no_go_ahead")
	f.api.Got(t, 0)
}

func TestAConditionOnTooManyResultsFailsItsStep(t *testing.T) {
	f := newFlow(t, `
  a: {CALL, for_each: {in: run.params.list}}
  b: {CALL, depends_on: [a], when: a.results.length > 0}`,
		func(string, int, string) (int, string) {
			return http.StatusOK, fmt.Sprintf(`{"pad":%q}`, strings.Repeat("x", 1<<20))
		})
	f.start(numbers(5))
	f.status("run.failedStep=b", "run.error~cannot be read at once")
	f.output("a", "").Want("results.0.omittedBytes=1048586")
}

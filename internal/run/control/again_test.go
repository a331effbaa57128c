package control_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/testkit"
)

// of names the run in a reply.
func of(r testkit.Reply) string { return `"runId":` + r.Get("run.id").Raw }

// handlers performs every step, and fails the one named.
type handlers struct {
	failing     string
	steps, keys []string
}

func (p *handlers) Prepare(_ context.Context, job run.Job) (*run.Effect, *engine.Block, error) {
	p.steps, p.keys = append(p.steps, job.Name), append(p.keys, job.Run.StepKey(job.Task))
	return &run.Effect{Do: func(context.Context) engine.Result {
		if job.Name == p.failing {
			return engine.Result{Err: fault.Invalid("No.")}
		}
		return engine.Result{Output: jsonx.Set(nil, "run", jsonx.Must(job.Run.State.ID))}
	}}, nil, nil
}

// drive is a worker's visit, which must perform these steps and no others.
func (h hub) drive(run testkit.Reply, failing string, steps ...string) (keys []string) {
	h.t.Helper()
	p := &handlers{failing: failing}
	if err := h.Runs.Drive(h.t.Context(), run.Get("run.id").Str, p); err != nil || !slices.Equal(p.steps, steps) {
		h.t.Fatalf("performed %q, want %q: %v", p.steps, steps, err)
	}
	return p.keys
}

func (h hub) decide(tool string) testkit.Reply {
	h.t.Helper()
	return h.Do(h.t, tool, `"approvalId":`+h.Do(h.t, "list_pending_approvals", "").Want("approvals.#=1").Get("approvals.0.id").Raw)
}

func TestARerunIsDedupedWhileItIsOpen(t *testing.T) {
	h := newHub(t, agentOnly)
	run := h.Do(t, "run_workflow", `"id":"w","input":{"n":1}`)
	first := h.Do(t, "rerun_workflow_run", of(run)).Want("run.input.n=1", "run.origin.type=hub-rerun", "deduped=")
	h.Do(t, "rerun_run", of(run)).Want("deduped=true", "run.id="+first.Get("run.id").Str)
	h.Do(t, "rerun_workflow_run", of(run)+`,"input":{"n":2}`).Want("deduped=", "run.input.n=2")
	h.Do(t, "cancel_run", of(first))
	h.Do(t, "rerun_workflow_run", of(run)).Want("deduped=")
	h.wantRuns(4)
}

const chain = `steps:
  a: {execution: auto, handler: h}
  ask: {execution: auto, depends_on: [a], trust: human_confirmed, gate: {choices: [left, right, reject]}}
  b: {execution: auto, handler: h, depends_on: [ask], when: "ask.choice == 'left'"}
  other: {execution: auto, handler: h, depends_on: [ask], when: "ask.choice == 'right'"}`

func TestARetryKeepsEarlierStepsAndTheIdempotencyKey(t *testing.T) {
	h := newHub(t, chain)
	run := h.Do(t, "run_workflow", `"id":"w"`)
	h.Do(t, "retry_run", of(run)).Want("status=409")
	h.drive(run, "", "a")
	h.Do(t, "approve_run", fmt.Sprintf(`"approvalId":%s,"choice":"left"`, h.Do(t, "list_pending_approvals", "").Get("approvals.0.id").Raw))
	keys := h.drive(run, "b", "b")

	retry := h.Do(t, "retry_run", of(run)).Want(`keptSteps=["a","ask"]`, "run.attempt=2", "previousRun.status=failed")
	h.Do(t, "retry_run", of(run)).Want("deduped=true")
	if again := h.drive(retry, "", "b"); again[0] != keys[0] {
		t.Errorf("the Idempotency-Key went from %s to %s", keys[0], again[0])
	}
	h.Do(t, "cancel_run", of(retry)).Want("run.status=succeeded", "run.output.a.run="+run.Get("run.id").Str)
	h.Do(t, "verify_run", of(retry)).Want("valid=true")
	h.Do(t, "retry_run", of(retry)).Want("status=409")
	h.Do(t, "retry_run", of(retry)+`,"fromStep":"none"`).Want("status=400")
	h.Do(t, "retry_run", of(retry)+`,"fromStep":"ask"`).Want(`keptSteps=["a"]`, "run.status=waiting_approval", "run.attempt=3")
}

func TestAnAgentCannotRedoApprovedWorkWithoutANewApproval(t *testing.T) {
	h := newHub(t, "steps:\n  ask: {execution: auto, trust: human_confirmed}\n  b: {execution: auto, depends_on: [ask]}")
	run := h.Do(t, "run_workflow", `"id":"w"`)
	h.decide("approve_run").Want("run.status=succeeded")
	again := h.As(h.Mint(t, "agent", "mcp")).Do(t, "retry_run", "{"+of(run)+`,"fromStep":"b"}`)
	if status := again.Get("run.status").Str; status != "waiting_approval" {
		t.Errorf("the retry is %s: %s", status, again.Raw)
	}
}

func TestARetryAsksAgainWhatAPersonRefused(t *testing.T) {
	for name, steps := range map[string]string{
		"a reject that nothing reads": "",
		"a reject that is read":       "\n  b: {execution: auto, depends_on: [ask], when: \"ask.choice == 'approve'\"}\n  c: {execution: guard, depends_on: [ask], abort_unless: [\"ask.choice == 'approve'\"]}",
	} {
		t.Run(name, func(t *testing.T) {
			h := newHub(t, "steps:\n  a: {execution: auto}\n  ask: {execution: auto, depends_on: [a], trust: human_confirmed}"+steps)
			run := h.Do(t, "run_workflow", `"id":"w"`)
			h.decide("reject_run")
			h.Do(t, "retry_run", of(run)).Want(`keptSteps=["a"]`, "run.status=waiting_approval")
			h.decide("approve_run").Want("run.status=succeeded")
		})
	}
}

func TestARetryIsHeldByTodaysPolicyAndKeepsItsVersion(t *testing.T) {
	h := newHub(t, "steps:\n  a: {execution: auto, handler: h}")
	run := h.Do(t, "run_workflow", `"id":"w"`)
	h.Register(t, testkit.Workflow("w", "steps:\n  z: {execution: auto, handler: h}"))
	h.drive(run, "a", "a")
	h.Do(t, "update_workflow", `"id":"w","workflow":{"approvalPolicy":{"required":true}}`).Want("error=")
	retry := h.Do(t, "retry_run", of(run)).Want("run.status=waiting_approval", "run.workflowVersion=1")
	h.Do(t, "resume_run", of(retry)).Want("status=409")
	h.drive(retry, "")
	h.decide("approve_run")
	h.drive(retry, "", "a")
}

func TestAPausedRunStartsNothing(t *testing.T) {
	h := newHub(t, "steps:\n  a: {execution: auto, handler: h}")
	run := h.Do(t, "run_workflow", `"id":"w"`)
	h.Do(t, "resume_run", of(run)).Want("status=409", "code=conflict")
	h.Do(t, "pause_run", of(run)+`,"message":"Lunch"`)
	h.Do(t, "pause_run", of(run)).Want("run.status=paused", "run.pause.message=Lunch", "run.pause.reason=manual")
	h.drive(run, "")
	h.Do(t, "resume_run", of(run)).Want("run.status=running")
	h.drive(run, "", "a")
	h.Do(t, "pause_run", of(run)).Want("status=409")

	run = h.Do(t, "run_workflow", `"id":"w"`)
	h.Do(t, "pause_run", of(run))
	fresh := h.Do(t, "resume_run", of(run)+`,"strategy":"rerun_from_scratch"`).Want("run.rerunOf=" + run.Get("run.id").Str)
	h.drive(run, "")
	h.drive(fresh, "", "a")
}

func TestCancellingAtAGateRunsTheFinalizers(t *testing.T) {
	h := newHub(t, `steps:
  ask: {execution: auto, trust: human_confirmed}
  last: {execution: finalizer, handler: h, on_outcome: always}
  never: {execution: finalizer, handler: h, on_outcome: complete}
  first: {execution: finalizer, handler: h, on_outcome: abort}`)
	run := h.Do(t, "run_workflow", `"id":"w"`)
	h.Do(t, "pause_run", of(run)).Want("status=409")
	h.Do(t, "cancel_run", of(run)+`,"reason":"Enough"`).Want("run.status=cancelled", "run.error=Enough")
	h.Do(t, "list_pending_approvals", "").Want("approvals=[]")
	h.Do(t, "retry_run", of(run)).Want("status=409", "retryable=true")
	h.drive(run, "", "first", "last")
	h.Do(t, "cancel_run", of(run)).Want("run.error=Enough")
}

package control_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/storage/store"
	"github.com/stepwell/stepwell/internal/testkit"
)

const strict = `params_schema:
  type: object
  additionalProperties: false
  required: [repo, count]
  properties:
    repo: {type: string, description: As owner/name.}
    count: {type: integer, minimum: 1}
    deep: {type: object, properties: {mode: {enum: [a, b]}}}
steps:
  a: {execution: agent}`

const (
	agentOnly = "steps:\n  a: {execution: agent}"
	good      = `"id":"w","input":{"repo":"r","count":1}`
)

func (h hub) wantRuns(n int) {
	h.t.Helper()
	page, err := run.Summaries.List(h.t.Context(), h.Backends.DB.Begin(), store.Listing[run.Summary]{Query: run.All()})
	if err != nil || len(page.Items) != n {
		h.t.Fatalf("%d runs, want %d: %v", len(page.Items), n, err)
	}
}

func TestPreflightAsksAboutEveryViolation(t *testing.T) {
	h := newHub(t, strict)
	const bad = `"id":"w","input":{"count":0,"deep":{"mode":"c"},"extra":1,"title":"T"}`
	r := h.Do(t, "preflight_workflow", bad).Want("negotiation.status=needs_input", "negotiation.questions.#=4")
	for _, field := range []string{"repo", "count", "deep.mode", "extra"} {
		if !r.Get(`negotiation.questions.#(field=="` + field + `")`).Exists() {
			t.Errorf("no question about %s in %s", field, r.Raw)
		}
	}
	h.Do(t, "run_workflow", bad).Want("status=400", "code=input_invalid", "violations.#=4")
	h.Do(t, "preflight_workflow", good).Want("negotiation.status=ready", "negotiation.warnings.0.code=title_missing", "negotiation.suggestedDefaults.title=W")
	h.Do(t, "preflight_workflow", `"id":"none"`).Want("negotiation.status=blocked", "negotiation.blockers.0.code=workflow_not_found")
	h.Do(t, "run_workflow", `"id":"none","negotiate":true`).Want("status=404")
	h.wantRuns(0)
}

func TestBlankTextIsAskedAboutButNotRefused(t *testing.T) {
	h := newHub(t, strict)
	const blank = `"id":"w","input":{"repo":" ","count":1}`
	h.Do(t, "run_workflow", blank+`,"negotiate":true`).Want("draft.status=needs_input", `negotiation.questions.#.question=["What is repo? As owner/name."]`, "run=")
	h.Do(t, "run_workflow", blank).Want("run.status=running")
}

func TestANegotiationThatIsNotReadyMakesADraft(t *testing.T) {
	h := newHub(t, strict)
	for body, want := range map[string]int{`{"negotiate":true}`: 422, `{"negotiate":true,"budget":{"x":1}}`: 409} {
		if status, r := h.REST(t, h.Token, "POST", "/api/workflows/w/run", body, "Idempotency-Key", body); status != want || !r.Get("draft.id").Exists() {
			t.Errorf("%s: %d %s", body, status, r.Raw)
		}
	}
	h.wantRuns(0)
	h.Do(t, "run_workflow", good+`,"negotiate":true`).Want("negotiation.status=ready", "run.status=running", "draft=")
}

func TestHubKeysPassAClosedSchema(t *testing.T) {
	h := newHub(t, strict)
	run := h.Do(t, "run_workflow", `"id":"w","input":{"repo":"r","count":1,"title":"T","budget":{"maxTokens":5},"secretNames":[],"postRunHooks":[]}`).
		Want("run.title=T", "run.budget.maxTokens=5")
	again := h.Do(t, "rerun_workflow_run", of(run)).Want("run.input.rerunOf="+run.Get("run.id").Str, "run.budget.maxTokens=5")
	h.Do(t, "rerun_workflow_run", of(again)).Want("run.input.rerunOf=" + again.Get("run.id").Str)
	h.Do(t, "run_workflow", good+`,"budget":{"maxTokens":0,"other":1}`).Want("status=400", "code=budget_invalid", "issues.#=2")
}

func TestAnAdminOnlyWorkflowRefusesOthersEverywhere(t *testing.T) {
	h := newHub(t, agentOnly)
	run := h.Do(t, "run_workflow", `"id":"w"`)
	h.Do(t, "cancel_run", of(run))
	h.Do(t, "update_workflow", `"id":"w","workflow":{"workflow":{"adminOnly":true}}`).Want("error=")
	agent := h.as("agent", "api")
	for tool, args := range map[string]string{
		"preflight_workflow": `"id":"w"`, "run_workflow": `"id":"w"`, "create_run_draft": `"id":"w"`, "rerun_workflow_run": of(run), "retry_run": of(run),
	} {
		agent.Do(t, tool, args).Want("status=403")
		h.Do(t, tool, args).Want("error=")
	}
}

func TestTwentyIdenticalKeyedCallsMakeOneRun(t *testing.T) {
	h := newHub(t, agentOnly)
	const args = `"id":"w","idempotencyKey":"k"`
	var wg sync.WaitGroup
	for range 20 {
		wg.Go(func() {
			if r, err := h.Try(t, "run_workflow", "{"+args+"}"); err != nil || !r.Get("run.id").Exists() {
				t.Error(err, r.Raw)
			}
		})
	}
	wg.Wait()
	h.Do(t, "run_workflow", args+`,"input":{"a":1}`).Want("status=409", "code=idempotency_conflict")
	h.wantRuns(1)
}

// faulty fails one commit, before or after it takes effect. In the second case
// the next read fails too, so the server cannot find out what happened.
type faulty struct {
	store.Backend
	before, after, blind atomic.Bool
}

var errFault = errors.New("an injected fault")

func (f *faulty) Commit(ctx context.Context, writes []store.Write) error {
	if f.before.Swap(false) {
		return errFault
	}
	err := f.Backend.Commit(ctx, writes)
	if f.after.Swap(false) {
		f.blind.Store(true)
		return errFault
	}
	return err
}

func (f *faulty) Get(ctx context.Context, key store.Key) (store.Item, error) {
	if f.blind.Swap(false) {
		return store.Item{}, errFault
	}
	return f.Backend.Get(ctx, key)
}

func TestAFaultAroundTheWriteLeavesOneRunAfterARetry(t *testing.T) {
	f := &faulty{}
	h := newHub(t, agentOnly, testkit.WithFailures(), testkit.WithBackend(func(b store.Backend) store.Backend { f.Backend = b; return f }))
	for i, fault := range []*atomic.Bool{&f.before, &f.after} {
		args := `"id":"w","idempotencyKey":"` + string(rune('a'+i)) + `"`
		fault.Store(true)
		h.Do(t, "run_workflow", args).Want("status=500")
		h.Do(t, "run_workflow", args).Want("run.status=running")
		h.wantRuns(i + 1)
	}
}

package approvals_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/storage/store"
	"github.com/stepwell/stepwell/internal/testkit"
)

const (
	services = "services: {api: {adapter: http}}\nsteps:\n"
	write    = "execution: auto, uses_service: api, service_method: create"
)

// outside stands for every service. It notes each call, and fails the steps in broken.
type outside struct {
	mu     sync.Mutex
	calls  []string
	broken string
}

func (o *outside) Prepare(_ context.Context, job run.Job) (*run.Effect, *engine.Block, error) {
	name := job.Name
	return &run.Effect{Writes: job.Operation == "tool", Do: func(context.Context) engine.Result {
		o.mu.Lock()
		defer o.mu.Unlock()
		if o.calls = append(o.calls, name); name == o.broken {
			return engine.Result{Err: fault.Invalid("It is broken.")}
		}
		return engine.Result{Output: jsonx.Raw(`{"sent":true}`)}
	}}, nil, nil
}

// settle lets the worker do all that it may, and checks the run's status and every call so far.
func (h hub) settle(o *outside, run, status, calls string) testkit.Reply {
	h.t.Helper()
	if err := h.Runs.Drive(h.t.Context(), run, o); err != nil {
		h.t.Fatal(err)
	}
	if got := strings.Join(o.calls, " "); got != calls {
		h.t.Fatalf("the calls are %q, want %q", got, calls)
	}
	return h.Do(h.t, "get_run_status", `"runId":"`+run+`"`).Want("run.status=" + status)
}

func (h hub) choose(run, choice string) {
	h.t.Helper()
	card := h.pending().Get(`approvals.#(runId=="` + run + `").id`).Str
	h.Do(h.t, "submit_human_response", fmt.Sprintf(`"run_id":%q,"gate_id":%q,"choice":%q`, run, card, choice)).Want("errors.#=0")
}

func (h hub) retry(run, more string) string {
	h.t.Helper()
	h.Clock.Advance(time.Second)
	return h.Do(h.t, "retry_run", `"runId":"`+run+`"`+more).Want("error=").Get("run.id").Str
}

func signoff(gate string, steps ...string) string {
	return services + "  signoff: {execution: auto, gate: {" + gate + "}}\n  " + strings.Join(steps, "\n  ")
}

const mail = "mail: {" + write + ", depends_on: [signoff]}"

func TestOnlyAGoAheadReleasesWhatFollows(t *testing.T) {
	for gate, answers := range map[string][]string{
		"choices: [ship, revise, reject]":               {"ship", "revise", "reject"},
		"choices: [approve, request_changes, escalate]": {"approve", "request_changes", "escalate"},
		"choices: [post, cancel]":                       {"post", "cancel"},
		"choices: [accept, decline]":                    {"accept", "decline"},
		"choices: [yes, no]":                            {"yes", "no"},
		"choices: [APPROVE, REJECT]":                    {"APPROVE", "REJECT"},
		"choices: [Send, Don’t send]":                   {"Send", "Don’t send"},
		"choices: [yes, no], proceed_on: no":            {"no", "yes"},
	} {
		h := newHub(t, signoff(gate, mail))
		for i, answer := range answers {
			run, card := h.start(`{}`)
			if h.choose(run, answer); i == 0 {
				h.settle(&outside{}, run, "succeeded", "mail")
			} else {
				h.settle(&outside{}, run, "cancelled", "").Want("run.run_phase=aborted")
			}
			if approved := h.get(card).Get("approval.resolution").Str == "approved"; approved != (i == 0) {
				t.Errorf("%s: the card and the engine disagree on %q", gate, answer)
			}
		}
	}
}

func TestRegistrationAsksWhichChoicesGoAhead(t *testing.T) {
	h := newHub(t, signoff("choices: [ship, later], proceed_on: ship", mail))
	source := jsonx.Must(testkit.Workflow("w", signoff("choices: [ship, later]", mail)))
	if got := h.Do(t, "update_workflow", `"id":"w","workflow":{"source":`+string(source)+`}`).Want("status=400"); !strings.Contains(got.Raw, "gate.proceed_on") {
		t.Fatal(got.Raw)
	}
}

func TestANumberInQuotesSkipsNoGate(t *testing.T) {
	h := newHub(t, services+"  signoff: {execution: auto, when: run.params.sum > 1000, gate: {}}\n  pay: {"+write+", depends_on: [signoff], trigger_rule: none_failed}")
	run, _ := h.start(`{"sum":"5000"}`)
	h.settle(&outside{}, run, "failed", "")
	run, _ = h.start(`{"sum":5}`)
	h.settle(&outside{}, run, "succeeded", "pay")
}

func TestADefaultThatRefusesReleasesNothing(t *testing.T) {
	h := newHub(t, signoff("choices: [post, cancel], timeout_seconds: 1, on_expiry: settle_default, default_choice: cancel", mail))
	run, _ := h.start(`{}`)
	h.Clock.Advance(time.Minute)
	h.settle(&outside{}, run, "cancelled", "")
}

func TestOneObjectionDecidesAndAnyOtherChoiceNeedsTheQuorum(t *testing.T) {
	h := newHub(t, signoff("choices: [Approve, Request_Changes, later], quorum: 3", mail))
	run, card := h.start(`{}`)
	h.choose(run, "later")
	h.Do(t, "approve_run", on(card)+`,"comment":"frist"`)
	h.Do(t, "approve_run", on(card)+`,"comment":"first"`).Want("approval.votes.#=1", "approval.votes.0.comment=first")
	h.settle(&outside{}, run, "waiting_approval", "")
	h.Do(t, "request_changes_run", on(card)).Want("approval.choice=Request_Changes")
	h.settle(&outside{}, run, "cancelled", "")
}

func TestAfterARefusalOnlyPathsThatReadTheChoiceRun(t *testing.T) {
	const redraft = "redraft: {" + write + ", depends_on: [signoff], when: signoff.choice == reject}"
	for _, c := range []struct{ steps, status, calls string }{
		{redraft + "\n  " + mail, "succeeded", "redraft"},
		{mail + "\n  tweet: {" + write + ", depends_on: [signoff], when: signoff.choice == approve}", "cancelled", ""},
		{redraft + "\n  " + mail + "\n  archive: {" + write + ", depends_on: [mail], trigger_rule: none_failed}", "succeeded", "redraft"},
		{redraft + "\n  tell: {" + write + ", depends_on: [redraft]}\n  both: {" + write + ", depends_on: [redraft, signoff]}", "succeeded", "redraft tell"},
		{"mail: {" + write + ", depends_on: [signoff], preconditions: [signoff.choice == approve]}\n  log: {" + write + ", depends_on: [mail], trigger_rule: all_done}", "cancelled", ""},
	} {
		h := newHub(t, signoff("", c.steps))
		run, _ := h.start(`{}`)
		h.choose(run, "reject")
		h.settle(&outside{}, run, c.status, c.calls).Want("run.run_phase=completed")
	}
}

func TestARetryThatKeepsARefusalStillStopsAtIt(t *testing.T) {
	h := newHub(t, signoff("", mail, "redraft: {"+write+", depends_on: [signoff], when: signoff.choice == reject}"))
	run, _ := h.start(`{}`)
	h.choose(run, "reject")
	h.settle(&outside{broken: "redraft"}, run, "failed", "redraft")
	h.settle(&outside{}, h.retry(run, ""), "succeeded", "redraft")
}

func TestAnApprovalCoversOnePerformance(t *testing.T) {
	h := newHub(t, signoff("quorum: 2", "redraft: {"+write+", depends_on: [signoff], when: signoff.choice == reject}",
		"mail: {"+write+", depends_on: [signoff, redraft], trigger_rule: none_failed}", "tweet: {"+write+", depends_on: [mail]}"))
	second, o := h.as("second", "api", "approvals"), &outside{broken: "mail"}
	first, _ := h.start(`{}`)
	h.choose(first, "approve")
	second.choose(first, "approve")
	h.settle(o, first, "failed", "mail")

	o = &outside{}
	run := h.retry(first, "")
	h.settle(o, run, "succeeded", "mail tweet")

	for _, from := range []string{"redraft", "mail", "tweet"} {
		o = &outside{}
		run = second.retry(run, `,"fromStep":"`+from+`"`)
		second.choose(run, "approve")
		h.settle(o, run, "waiting_approval", "")
		h.choose(run, "approve")
		h.settle(o, run, "succeeded", map[bool]string{true: "tweet", false: "mail tweet"}[from == "tweet"])
	}
	h.settle(&outside{}, h.retry(first, `,"confirm":true`), "waiting_approval", "")
}

func TestWorkThatStoppedAtItsOwnGateHasSpentTheApprovalBeforeIt(t *testing.T) {
	h := newHub(t, signoff("", "pay: {execution: auto, handler: h, depends_on: [signoff], gate: {}}"))
	run, _ := h.start(`{}`)
	h.choose(run, "approve")
	h.settle(&outside{}, run, "waiting_approval", "pay")
	h.Do(t, "cancel_run", `"runId":"`+run+`"`)
	h.settle(&outside{}, h.retry(run, ""), "waiting_approval", "")
}

func TestAGateOnAWriteAsksFirst(t *testing.T) {
	h := newHub(t, services+"  refund: {"+write+", operation: refunds, input_map: {sum: run.params.sum}, trust: human_reviewed}")
	o := &outside{broken: "refund"}
	run, card := h.start(`{"sum":5}`)
	h.settle(o, run, "waiting_approval", "")
	h.get(card).Want(`approval.payload={"service":"api","method":"create","operation":"refunds","input":{"sum":5}}`)
	h.choose(run, "approve")
	h.settle(o, run, "failed", "refund")
	o.broken, run = "", h.retry(run, "")
	h.settle(o, run, "succeeded", "refund refund").Want(`run.output.refund={"sent":true,"choice":"approve"}`)

	run = h.retry(run, `,"fromStep":"refund"`)
	h.choose(run, "reject")
	h.settle(o, run, "cancelled", "refund refund")
}

func TestNoWayOfStartingAWriteGoesRoundItsGate(t *testing.T) {
	h := newHub(t, services+"  refund: {"+write+", input_schema: {type: object, required: [sum]}, gate: {}}")
	run, _ := h.start(`{}`)
	h.Do(t, "execute_step", `"run_id":"`+run+`","command":"refund","params":{"sum":7}`).Want("gate.preview.input.sum=7")
	h.settle(&outside{}, run, "waiting_approval", "")
	h.choose(run, "approve")
	h.settle(&outside{}, run, "succeeded", "refund")

	// Only its adapter knows that this fetch writes.
	h = newHub(t, services+"  post: {execution: auto, uses_service: api, operation: tool, gate: {}}")
	run, _ = h.start(`{}`)
	h.settle(&outside{}, run, "waiting_approval", "")
	h.choose(run, "approve")
	h.settle(&outside{}, run, "succeeded", "post")
}

func TestAskChoosesWhenTheGateOpens(t *testing.T) {
	h := newHub(t, "steps:\n  a: {execution: agent, gate: {ask: before}}\n  b: {execution: auto, handler: h, depends_on: [a], gate: {}}")
	id, _ := h.start(`{}`)
	answer := `"run_id":"` + id + `","command":"a","params":{}`
	h.Do(t, "execute_step", answer).Want("status=blocked")
	h.choose(id, "approve")
	h.turn(id, func(r *run.Run) { _ = r.Execute(r.State.Task(r.Def.Step("a")), engine.Answer{Params: jsonx.Raw(`{}`)}) }) // The tool would wait for a worker.
	h.settle(&outside{}, id, "waiting_approval", "b")
	h.pending().Want("approvals.0.description=The handler h has run; refusing does not undo it.")
}

func TestACardHoldsNoChoiceOfAnotherGate(t *testing.T) {
	h := newHub(t, signoff("", "director: {execution: auto, depends_on: [signoff], gate: {}}"))
	run, _ := h.start(`{"n":1}`)
	h.choose(run, "approve")
	h.pending().Want(`approvals.0.payload={"n":1}`)
	h.Do(t, "cancel_run", `"runId":"`+run+`"`)
	h.retry(run, "")
	h.pending().Want("approvals.0.step=director", `approvals.0.payload={"n":1}`)
}

func TestARollbackIsNoSuccess(t *testing.T) {
	for rule, migrate := range map[string]string{"all_done": "", "one_failed": ", allow_failure: false"} {
		h := newHub(t, services+"  migrate: {"+write+migrate+"}\n  unlock: {"+write+", depends_on: [migrate], trigger_rule: "+rule+"}")
		run, _ := h.start(`{}`)
		h.settle(&outside{broken: "migrate"}, run, "failed", "migrate unlock").Want("run.run_phase=completed", "run.failedStep=migrate")
		h.retry(run, "")
	}
	h := newHub(t, services+"  migrate: {"+write+", allow_failure: true}\n  unlock: {"+write+", depends_on: [migrate], trigger_rule: all_done}")
	run, _ := h.start(`{}`)
	h.settle(&outside{broken: "migrate"}, run, "succeeded", "migrate unlock")
}

func TestARetryDoesNotBuildOnWhatARollbackMayHaveUndone(t *testing.T) {
	h := newHub(t, services+"  reserve: {"+write+"}\n  pay: {"+write+", depends_on: [reserve]}\n  release: {"+write+", depends_on: [pay], trigger_rule: one_failed}")
	run, _ := h.start(`{}`)
	h.settle(&outside{broken: "pay"}, run, "failed", "reserve pay release")
	h.Do(t, "retry_run", `"runId":"`+run+`"`).Want("code=rolled_back")
	h.settle(&outside{}, h.retry(run, `,"confirm":true`), "succeeded", "pay")
}

func TestNoneFailedSeesAFailureFurtherUp(t *testing.T) {
	h := newHub(t, services+"  a: {"+write+"}\n  b: {execution: agent, depends_on: [a]}\n  c: {execution: agent, depends_on: [b]}\n"+
		"  d: {execution: agent, depends_on: [c], trigger_rule: none_failed}")
	run, _ := h.start(`{}`)
	h.settle(&outside{broken: "a"}, run, "failed", "a").Want("run.failedStep=a")
}

func TestMoreLostStepsThanACommitHoldsAreAllAskedAndCanBeCancelled(t *testing.T) {
	source := services
	for i := range 150 {
		source += fmt.Sprintf("  s%d: {%s}\n", i, write)
	}
	h := newHub(t, source)
	id, _ := h.start(`{}`)
	h.turn(id, func(r *run.Run) {
		for _, step := range r.Claimable() {
			r.Claim(step, "a worker that dies", false)
		}
	})
	h.Clock.Advance(time.Hour)
	pending := func() int {
		items, err := h.Backends.DB.Begin().Query(t.Context(), store.Query{Index: store.Index1, PK: "approvals#pending", Limit: 1000})
		if err != nil {
			t.Fatal(err)
		}
		return len(items)
	}
	for range 5 {
		h.settle(&outside{}, id, "paused", "")
	}
	if got := pending(); got != 150 {
		t.Fatalf("%d escalations, want 150", got)
	}
	h.Do(t, "cancel_run", `"runId":"`+id+`"`).Want("run.status=cancelled")
	h.pending().Want("approvals.#=0")
	for range 4 {
		h.settle(&outside{}, id, "cancelled", "")
	}
	if got := pending(); got != 0 {
		t.Fatalf("%d cards are still listed", got)
	}
}

// turn changes a run as no operation would.
func (h hub) turn(id string, change func(*run.Run)) {
	h.t.Helper()
	err := h.Backends.DB.Update(h.t.Context(), func(tx *store.Tx) error {
		r, err := h.Runs.Open(h.t.Context(), &ops.Call{Now: h.Clock.Now(), Tx: tx}, id)
		if err != nil {
			return err
		}
		change(r)
		return r.Save(h.t.Context())
	})
	if err != nil {
		h.t.Fatal(err)
	}
}

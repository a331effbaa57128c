package approvals_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stepwell/stepwell/internal/access/alerts"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/storage/store"
	"github.com/stepwell/stepwell/internal/testkit"
)

func gated(gate string) string {
	return "steps:\n  review: {execution: auto, trust: human_confirmed, gate: {message: 'Ship it?', " + gate + "}}\n  after: {execution: auto, depends_on: [review]}"
}

func on(id string) string { return `"approvalId":"` + id + `"` }

// start starts a run, and returns its id and that of the newest pending card.
func (h hub) start(input string) (run, card string) {
	h.t.Helper()
	h.Clock.Advance(time.Second)
	run = h.Do(h.t, "run_workflow", `"id":"w","input":`+input).Want("error=").Get("run.id").Str
	return run, h.pending().Get("approvals.0.id").Str
}

func (h hub) pending() testkit.Reply      { return h.Do(h.t, "list_pending_approvals", "") }
func (h hub) get(id string) testkit.Reply { return h.Do(h.t, "get_approval", on(id)) }

func (h hub) hold(policy string) {
	h.t.Helper()
	h.Do(h.t, "update_workflow", `"id":"w","workflow":{"approvalPolicy":`+policy+`}`).Want("error=")
}

// drive is a worker's visit, in which each step that it claims runs do.
func (h hub) drive(run string, do func()) {
	h.t.Helper()
	if err := h.Runs.Drive(h.t.Context(), run, performer(do)); err != nil {
		h.t.Error(err)
	}
}

type performer func()

func (p performer) Prepare(context.Context, run.Job) (*run.Effect, *engine.Block, error) {
	return &run.Effect{Do: func(context.Context) engine.Result { p(); return engine.Result{} }}, nil, nil
}

// count returns how many stored records match.
func count[T any](h hub, c store.Collection[T], match func(*T) bool) int {
	h.t.Helper()
	page, err := c.List(h.t.Context(), h.Backends.DB.Begin(), store.Listing[T]{Keep: match})
	if err != nil {
		h.t.Fatal(err)
	}
	return len(page.Items)
}

func (h hub) wantAlerts(n int) {
	h.t.Helper()
	if got := count(h, store.Collection[alerts.Alert]{Name: "alerts"}, func(a *alerts.Alert) bool { return a.Kind == "approval_fallback_required" }); got != n {
		h.t.Fatalf("%d alerts, want %d", got, n)
	}
}

func TestAGateIsOneFactInBothVocabularies(t *testing.T) {
	h := newHub(t, gated(""))
	run, id := h.start(`{"title":"v2"}`)
	h.Do(t, "get_run_state", `"run_id":"`+run+`"`).Want("pending_gate.gate_id=" + id)
	h.get(id).Want("approval.kind=workflow_gate", "approval.description=Ship it?", `approval.payload={"title":"v2"}`, "approval.runId="+run,
		`approval.choices.#.effect=["The run goes on.","The run is cancelled."]`, "approval.deepLink="+h.URL+"/app/approvals/"+id)
	h.as("ana", "approvals").Do(t, "approve_run", on(id)+`,"comment":"fine"`).
		Want("approval.resolution=approved", "approval.resolvedBy=ana", "approval.resolvedVia=human", "approval.comment=fine", "run.status=succeeded")

	run, id = h.start(`{}`)
	h.Do(t, "submit_human_response", fmt.Sprintf(`"run_id":%q,"gate_id":%q,"choice":"reject"`, run, id))
	h.Do(t, "approve_run", on(id)).Want("status=409", "approval.resolution=rejected")
	h.pending().Want("approvals=[]")
	h.Do(t, "list_approvals", `"status":"resolved"`).Want(`approvals.#.resolution=["rejected","approved"]`)
	for _, unknown := range []string{run, "appr_0", id[:35] + "x", "00000000-0000-7000-8001-000000000000"} {
		h.get(unknown).Want("status=404")
	}
}

func TestAnAgentsTokenCannotApproveByAnyTool(t *testing.T) {
	h := newHub(t, gated(""))
	agent := h.as("agent", "api", "mcp")
	run, id := agent.start(`{}`)
	for _, tool := range []string{"approve_run", "reject_run", "request_changes_run"} {
		agent.Do(t, tool, on(id)).Want("status=403", `required=["approvals"]`, "deepLink="+h.URL+"/app/approvals/"+id)
	}
	agent.Do(t, "submit_human_response", fmt.Sprintf(`"run_id":%q,"gate_id":%q,"choice":"approve"`, run, id)).Want("agent_action=wait_for_human")
	h.get(id).Want("approval.status=pending")
	if n := count(h, ops.AuditRows, func(r *ops.AuditRow) bool { return r.Action == ops.ActionDenied && r.Actor == "agent" }); n != 4 {
		t.Errorf("%d refusals were audited, want 4", n)
	}
}

func TestSixteenDecisionsAtOnceMakeOne(t *testing.T) {
	h := newHub(t, gated(""))
	_, question := h.start(`{}`)
	people := make([]hub, 16)
	for i := range people {
		people[i] = h.as(fmt.Sprint("p", i), "approvals")
	}
	for _, id := range []string{question, h.request(`"title":"T"`)} {
		tools, replies := []string{"approve_run", "reject_run"}, make([]testkit.Reply, len(people))
		var wg sync.WaitGroup
		for i, p := range people {
			wg.Go(func() {
				var err error
				if replies[i], err = p.Try(t, tools[i%2], "{"+on(id)+`,"idempotencyKey":"`+id+`"}`); err != nil {
					t.Error(err)
				}
			})
		}
		wg.Wait()
		winner := h.get(id).Want("approval.status=resolved").Get("approval.resolvedBy").Str
		for i, p := range people {
			status := "status=409"
			if fmt.Sprint("p", i) == winner {
				status = "status="
			}
			replies[i].Want(status, "approval.resolvedBy="+winner)
			p.Do(t, tools[i%2], on(id)).Want(status)
		}
	}
}

func TestApproveNeverGuesses(t *testing.T) {
	for choices, want := range map[string]string{
		"approve, tweak, reject":       "approval.choice=approve",
		"discard, send":                "approval.choice=send",
		"revise, request_changes, yes": "approval.choice=yes",
		"staging, production, reject":  "code=choice_required",
		"reject, request_changes":      "code=choice_required",
		"Do not send, cancel":          "code=choice_required",
	} {
		h := newHub(t, gated("choices: ["+choices+"]")+"\n  reader: {execution: auto, depends_on: [review], when: review.choice}")
		_, id := h.start(`{}`)
		h.Do(t, "approve_run", on(id)+`,"choice":"reject"`).Want("status=400")
		h.Do(t, "approve_run", on(id)).Want(want)
	}
}

func TestARefusalThatTheGateDoesNotOfferCancels(t *testing.T) {
	h := newHub(t, gated("choices: [a, b], proceed_on: [a, b]"))
	_, id := h.start(`{}`)
	h.Do(t, "request_changes_run", on(id)).Want("approval.resolution=changes_requested", "run.status=cancelled")
	_, id = h.start(`{}`)
	h.Do(t, "approve_run", on(id)+`,"choice":"b"`).Want("run.output.review.choice=b")
}

func TestApproversAndQuorum(t *testing.T) {
	h := newHub(t, gated("approvers: [ana, bo], quorum: 2"))
	ana, bo := h.as("ana", "approvals"), h.as("bo", "approvals")
	_, question := h.start(`{}`)
	for _, id := range []string{question, h.request(`"title":"T","approvers":["ana","bo"],"quorum":2`)} {
		h.Do(t, "approve_run", on(id)).Want("status=403", "deepLink="+h.URL+"/app/approvals/"+id)
		ana.Do(t, "approve_run", on(id))
		ana.Do(t, "approve_run", on(id)).Want("approval.status=pending", `approval.votes.#.by=["ana"]`)
		bo.Do(t, "approve_run", on(id)).Want("approval.resolution=approved", `approval.votes.#.by=["ana","bo"]`)
		ana.Do(t, "approve_run", on(id)).Want("error=")
		ana.Do(t, "reject_run", on(id)).Want("status=409")
	}
	_, id := h.start(`{}`)
	ana.Do(t, "approve_run", on(id))
	bo.Do(t, "reject_run", on(id)).Want("run.status=cancelled")
}

func TestARequiredPolicyHoldsTheRunAndItsFallbackApplies(t *testing.T) {
	h := newHub(t, "steps:\n  a: {execution: auto}")
	h.hold(`{"required":true,"timeoutMs":60000,"fallback":"approve"}`)
	_, id := h.start(`{"n":1}`)
	h.get(id).Want("approval.context.run.status=waiting_approval", `approval.payload={"n":1}`, "approval.fallback.decision=approved")
	h.Do(t, "reject_run", on(id)).Want("run.status=cancelled", "run.output={}")

	run, id := h.start(`{}`)
	h.Clock.Advance(time.Minute)
	h.Do(t, "reject_run", on(id)).Want("status=409")
	h.Tick(t)
	h.drive(run, nil)
	h.get(id).Want("approval.resolvedVia=fallback_timer", "approval.timerState=fallback_applied", "approval.context.run.status=succeeded")
	h.wantAlerts(0)
}

func TestATimeoutWithoutAFallbackAlertsOnce(t *testing.T) {
	h := newHub(t, gated("timeout_seconds: 60"))
	run, question := h.start(`{}`)
	request := h.request(`"title":"T","timeoutMs":60000,"runId":"` + run + `"`)
	h.Tick(t)
	h.wantAlerts(0)
	for range 3 {
		h.Clock.Advance(time.Hour)
		var wg sync.WaitGroup
		wg.Go(func() { h.Tick(t) })
		h.Tick(t)
		wg.Wait()
		h.wantAlerts(2)
	}
	for _, id := range []string{request, question} {
		h.get(id).Want("approval.timerState=fallback_required")
		h.Do(t, "approve_run", on(id)).Want("approval.resolution=approved")
	}
}

func TestApprovingAnEscalationRetriesItsStep(t *testing.T) {
	h := newHub(t, "steps:\n  a: {execution: auto, handler: h}")
	for choice, want := range map[string]string{"": "running", "done": "succeeded", "fail": "failed"} {
		run, _ := h.start(`{}`)
		h.drive(run, func() { // The lease runs out while the step is under way.
			h.Clock.Advance(time.Hour)
			h.drive(run, nil)
		})
		id := h.pending().Want("approvals.0.kind=escalation").Get("approvals.0.id").Str
		h.Do(t, "approve_run", on(id)+`,"choice":"`+choice+`"`).Want("run.status=" + want)
	}
}

func TestListsArePagedAndBounded(t *testing.T) {
	h := newHub(t, gated(""))
	var ids []string
	for i := range 7 {
		run, id := h.start(`{"text":"` + strings.Repeat("x", 20000) + `"}`)
		if i%3 == 1 {
			h.Do(t, "cancel_run", `"runId":"`+run+`"`)
			h.get(id).Want("approval.resolution=superseded")
			continue
		}
		ids = append([]string{id}, ids...)
	}
	first := h.Do(t, "list_pending_approvals", `"limit":3`).Want("approvals.0.payload=", "approvals.0.payloadBytes=20011", "approvals.0.id="+ids[0], "approvals.#=3")
	h.start(`{}`)
	h.Do(t, "list_pending_approvals", `"cursor":`+first.Get("nextCursor").Raw).Want(fmt.Sprintf("approvals.#.id=[%q,%q]", ids[3], ids[4]), "nextCursor=")
	_, body := h.REST(t, h.Token, "GET", "/api/approvals?status=pending", nil)
	body.Want("approvals.#=6")
}

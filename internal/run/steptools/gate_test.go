package steptools_test

import (
	"context"
	"testing"
	"time"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/storage/store"
	"github.com/stepwell/stepwell/internal/testkit"
)

func gated(terms string) string {
	return "\n  a: {execution: auto, trust: human_confirmed, gate: {" + terms + "}}\n  b: {execution: agent, depends_on: [a]}"
}

// vote answers the open gate as someone other than the owner.
func (h *hub) vote(by, choice string) {
	h.t.Helper()
	ctx, gate := h.t.Context(), h.gate()
	testkit.Must(h.t, h.Backends.DB.Update(ctx, func(tx *store.Tx) error {
		r, err := h.Runs.Open(ctx, &ops.Call{Now: h.Clock.Now(), Tx: tx}, h.run)
		testkit.Must(h.t, err)
		testkit.Must(h.t, r.Vote(engine.Ballot{Question: gate, Choice: choice, By: by}))
		return r.Save(ctx)
	}))
}

func TestGateAnswers(t *testing.T) {
	h := newHub(t, gated(`message: "Ship {{ context.resources.a.what }}?"`))
	h.start(`{}`).Want("error_code=GATE_MESSAGE_UNRESOLVABLE", "run_phase=running")
	token := h.start(`{"what":"it"}`).Want("status=confirm_required", "gate.display=Ship it?").Get("gate.claim_token").Raw
	gate := h.gate()
	h.execute("b", `{}`).Want("status=blocked")
	h.answer(gate, "maybe").Want("error_code=VALIDATION_INPUT_SCHEMA")
	h.answer("other", "approve").Want("error_code=STATE_BLOCKED")
	h.call("submit_human_response", `"run_id":$run,"gate_id":"`+gate+`","choice":"approve","claim_token":`+token).Want("status=ok", "gate_claim.proof=matched")
	h.answer(gate, "approve").Want("status=ok", "run_version=1", "gate_claim.proof=spent")
	h.answer(gate, "reject").Want("error_code=STATE_BLOCKED", "error_details.winning_choice=approve")
	h.output("a").Want(`output={"what":"it","choice":"approve"}`)
}

func TestARejectStopsTheRunUnlessItIsRead(t *testing.T) {
	h := newHub(t, gated(""))
	h.start(`{}`)
	h.answer(h.gate(), "reject").Want("run_phase=aborted")
	h.state().Want("skip_details.b.kind=run_ended")

	h.define(gated("") + "\n  c: {execution: auto, depends_on: [a], when: a.choice == reject}")
	h.start(`{}`)
	h.answer(h.gate(), "reject").Want("run_phase=completed")
	h.state().Want(`completed_steps=["a","c"]`, "skip_details.b.kind=no_go_ahead")
}

func TestExpiryToADefault(t *testing.T) {
	h := newHub(t, gated("timeout_seconds: 60, on_expiry: settle_default, default_choice: approve"))
	gate := h.start(`{}`).Get("gate.gate_id").Str
	h.work(59 * time.Second)
	h.Clock.Advance(time.Second)
	h.state().Want("run_phase=gate_waiting", "run_health.0.kind=gate_expired_awaiting_drive")
	h.answer(gate, "reject").Want("error_code=STATE_BLOCKED", "answer_recorded=false", "error_details.resolved_by=timeout")
	h.answer(gate, "approve").Want("status=ok", "answer_recorded=false")
	h.state().Want("steps.a.answers.0.answered_by.absent_cause=settled_by_expiry", "next_actions.#=1")
}

func TestExpiryToAnAbort(t *testing.T) {
	h := newHub(t, gated("timeout_seconds: 60, on_expiry: abort"))
	gate := h.start(`{}`).Get("gate.gate_id").Str
	h.Clock.Advance(time.Minute)
	h.answer(gate, "approve").Want("status=error", "run_phase=aborted", "answer_recorded=false")
	h.answer(gate, "approve").Want("error_code=STATE_RUN_TERMINAL", "answer_recorded=")

	h.start(`{}`)
	h.work(time.Minute)
	h.state().Want("sealed_by_arm=gate_expiry_abort", "skip_details.a.kind=gate_expired")
}

func TestAFarTimeoutDoesNotWrapAround(t *testing.T) {
	h := newHub(t, gated("timeout_seconds: 315360000, on_expiry: abort"))
	h.start(`{}`)
	h.work(time.Hour)
	h.state().Want("run_phase=gate_waiting")
}

func TestQuorumAndApprovers(t *testing.T) {
	h := newHub(t, gated("approvers: [ann, bo], quorum: 2"))
	h.start(`{}`).Want("agent_action=wait_for_human", "next_actions.0.instruction.tool=advance_run")
	h.answer(h.gate(), "approve").Want("status=error", "agent_action=wait_for_human")
	h.vote("ann", "approve")
	h.vote("ann", "approve")
	h.state().Want("run_phase=gate_waiting")
	h.vote("bo", "approve")
	h.state().Want("run_phase=running")

	h.start(`{}`)
	h.vote("ann", "approve")
	h.vote("bo", "reject")
	h.state().Want("run_phase=aborted")
}

func TestGatesQueueInFileOrder(t *testing.T) {
	h := newHub(t, `
  b: {execution: auto, uses_service: api, operation: ok, trust: human_confirmed}
  c: {execution: auto, uses_service: api, operation: ok, trust: human_confirmed}
  a: {execution: auto, trust: human_confirmed}`)
	h.start(`{}`).Want("gate.step_name=a")
	h.work(0)
	h.answer(h.gate(), "approve").Want("status=confirm_required", "gate.step_name=b")
	h.answer(h.gate(), "approve").Want("gate.step_name=c")
	h.answer(h.gate(), "approve").Want("run_phase=completed")
}

// watched signals its queries to whoever is listening.
type watched struct {
	store.Backend
	queries chan struct{}
}

func (w *watched) Query(ctx context.Context, q store.Query) ([]store.Item, error) {
	select {
	case w.queries <- struct{}{}:
	default:
	}
	return w.Backend.Query(ctx, q)
}

func TestAdvanceWaitsAtAGateThatAWorkerOpened(t *testing.T) {
	w := &watched{queries: make(chan struct{})}
	h := newHub(t, "\n  a: {execution: auto, uses_service: api, operation: ok, trust: human_confirmed, gate: {approvers: [ann]}}",
		testkit.WithBackend(func(b store.Backend) store.Backend { w.Backend = b; return w }))
	h.start(`{}`)
	h.work(0)
	replied := make(chan testkit.Reply, 1)
	go func() {
		result, _ := h.Try(t, "advance_run", `{"run_id":"`+h.run+`"}`)
		replied <- result
	}()
	for range 3 {
		select {
		case <-w.queries:
		case r := <-replied:
			t.Fatalf("advance_run did not wait: %s", r.Raw)
		}
	}
	h.vote("ann", "approve")
	(<-replied).Want("run_phase=completed")
}

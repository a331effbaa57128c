package steptools

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
)

const longestName = 200

type answerIn struct {
	RunID       string    `json:"run_id" required:"true"`
	GateID      string    `json:"gate_id" required:"true"`
	Choice      string    `json:"choice" required:"true"`
	RespondedBy *string   `json:"responded_by" doc:"Who chose; only a note"`
	ClaimToken  *string   `json:"claim_token"`
	Comment     string    `json:"comment" max:"2000" unlisted:"true"`
	Values      jsonx.Raw `json:"values" doc:"For its form"`
	Output      jsonx.Raw `json:"output" doc:"A correction"`
}

func (s *Service) answer(ctx context.Context, call *ops.Call, in *answerIn) (*Envelope, error) {
	call.Target = in.RunID
	ballot := engine.Ballot{Question: in.GateID, Choice: in.Choice, By: call.Caller.Name, Comment: in.Comment, Relayed: call.Caller.Relays}
	ballot.Values.JSON, ballot.Output.JSON = in.Values, in.Output
	if name := in.RespondedBy; name != nil {
		if strings.TrimSpace(*name) == "" || utf8.RuneCountInString(*name) > longestName || strings.ContainsFunc(*name, unicode.IsControl) {
			return nil, fault.Invalid("responded_by must be a name of 1 to %d characters on one line. Fix it or leave it out.", longestName).Coded("VALIDATION_ACTOR_INVALID")
		}
		ballot.Note = *name
	}
	r, err := s.runs.Open(ctx, call, in.RunID)
	if err != nil {
		return nil, err
	}
	t := news("submit_human_response", r)
	r.Tick()
	var claim *gateClaim
	if q := r.State.Question(in.GateID); q != nil {
		claim = proveClaim(q, in.ClaimToken)
		ballot.Proof = claim.Proof
		if q.Step != "" {
			t.base.Command = q.Step
		}
		// An expiry that aborted the run before this call leaves only an ended run to speak of.
		if d := q.Decision; d != nil && d.Via == engine.ViaExpiry && (d.Choice != "" || q.DecidedAt == r.At) {
			t.base.AnswerRecorded = new(false)
		}
	}
	if refusal := fault.As(r.Vote(ballot)); refusal != nil {
		if refusal.Status == http.StatusForbidden {
			return nil, refusal
		}
		return t.refuse(ctx, call, r, refusal)
	}

	t.base.GateClaim = claim
	if claim.Proof != "matched" && (claim.Proof != "spent" || in.ClaimToken != nil) {
		t.base.Warnings = []string{fmt.Sprintf("The gate's claim_token was %s. That is recorded, and does not affect the answer.", claim.Proof)}
	}
	if next := r.State.Successor(r.State.Question(in.GateID)); next != "" {
		t.base.Warnings = append(t.base.Warnings, "The correction is recorded, and has opened the gate afresh as "+next+". Everyone votes again there, the editor too.")
	}
	e, err := t.save(ctx, r)
	if err != nil {
		return nil, err
	}
	e.Chained = nil
	if open := r.State.Open; e.Status == statusConfirm && len(open) > 0 && open[len(open)-1].Seq < t.since {
		// The answer was taken, and opened nothing new.
		e.Status, e.StoppedStep = statusOK, ""
		if q := r.State.Question(in.GateID); q.Decision == nil {
			e.ContextHint = fmt.Sprintf("The answer is recorded. The gate stays open until %d people make the same choice.", q.Terms(r.Def).Quorum)
		}
	}
	return e, nil
}

func proveClaim(q *engine.Question, token *string) *gateClaim {
	claim := &gateClaim{Proof: "mismatch", OpenedBy: actorOf(q.OpenedBy)}
	switch {
	case q.Decision != nil && q.Decision.Via == engine.ViaExpiry:
		claim.Proof, claim.Cause = "spent", "expired"
	case q.Decision != nil:
		claim.Proof, claim.Cause = "spent", "answered"
	case token == nil:
		claim.Proof = "absent"
	case *token == q.Token:
		claim.Proof = "matched"
	}
	return claim
}

// refuseAnswer tells a caller that may not decide where a person can.
func refuseAnswer(call *ops.Call, in *answerIn, err *fault.Error) any {
	if err.Code == ops.CodeInvalidArguments {
		return nil
	}
	e := refusal("submit_human_response", in.RunID, err)
	if err.Status == http.StatusForbidden {
		e.AgentAction = waitForHuman
		e.ContextHint = strings.TrimSpace("This token may not decide the gate. Show the person its question, and call advance_run to wait for their decision. " +
			run.ConsoleURL(call, "approvals", in.GateID))
	}
	return e
}

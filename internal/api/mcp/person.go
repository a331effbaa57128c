package mcp

import (
	"context"
	"fmt"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/shorten"
	"github.com/stepwell/stepwell/internal/ops"
)

// defersToPerson reports whether the owner's agent has called a deciding tool through a client that can ask the owner.
func (m *message) defersToPerson(op *ops.Operation) bool {
	return m.origin.Forms && op.Decides() && !op.Admits(m.origin.Caller)
}

// decideByForm puts the question to the person, and records their answer in place of the
// agent's. Without one, the call is the agent's own, and is refused. It returns a reply or a form.
func (s *Server) decideByForm(ctx context.Context, m *message, op *ops.Operation) (reply jsonx.Raw, form *mcp.CallToolResult, err error) {
	if err := op.Validate(m.arguments); err != nil {
		return nil, nil, err
	}
	id := op.Question(m.arguments)
	shown, err := s.showApproval(ctx, m, id)
	card := gjson.GetBytes(shown, "approval")
	var answer gjson.Result
	switch state := m.params.Get("requestState").Str; {
	case err != nil:
	case card.Get("status").Str != "pending":
		return nil, nil, fault.Conflict("The question is already resolved as %s, and nothing was changed. Call advance_run to see where its run stands.", card.Get("resolution").Str)
	case !m.showsForms():
		// The person takes longer than a request may.
		ctx = context.WithoutCancel(ctx)
		if answer, err = m.session.elicit(ctx, cardForm(card)); err != nil {
			ops.Logger(ctx).WarnContext(ctx, "a gate's form could not be shown", "error", err)
		}
	case state == "" || !m.params.Get("inputResponses."+formID).Exists():
		if state, err = s.Forms.seal(ctx, m, decision{GateID: id}); err == nil {
			return nil, inputRequired(state, cardForm(card)), nil
		}
		ops.Logger(ctx).WarnContext(ctx, "a gate's form could not be made", "error", err)
	default:
		if _, err := s.Forms.open(ctx, m, state); err != nil {
			return nil, nil, err
		}
		answer = m.params.Get("inputResponses." + formID)
	}
	ctx, cancel := context.WithTimeout(ctx, ops.RequestTimeout)
	defer cancel()
	if accepted(answer) {
		reply, err = s.record(ctx, m, op, card, answer.Get("content"))
	} else {
		reply, err = s.registry.Invoke(ctx, m.origin, m.tool, m.arguments)
	}
	return reply, nil, err
}

func (s *Server) showApproval(ctx context.Context, m *message, id string) (jsonx.Raw, error) {
	return s.registry.Invoke(ctx, m.origin, "get_approval", jsonx.Set(nil, "approvalId", jsonx.Must(id)))
}

// cardForm shows what the server knows of the question, and nothing that the call says.
func cardForm(card gjson.Result) mcp.ElicitationParams {
	question := strings.TrimSpace(card.Get("title").Str + "\n\n" + card.Get("description").Str)
	if payload := card.Get("payload").Raw; payload != "" && payload != "{}" {
		if question += "\n\n" + shorten.To(payload, maxShownRunes); shorten.To(payload, maxShownRunes) != payload {
			question += fmt.Sprintf("\n\nThere is more: `stepwell approval show %s --local` prints it all.", card.Get("id").Str)
		}
	}
	return choiceForm(question, card.Get("choices.#.id").Raw, card, card.Get("payload"))
}

// record gives the person's answer as the person, and replies in the manner of the tool that was called.
func (s *Server) record(ctx context.Context, m *message, op *ops.Operation, card, content gjson.Result) (jsonx.Raw, error) {
	d := decision{RunID: card.Get("runId").Str, GateID: card.Get("id").Str}
	d.take(content)
	if !card.Get("blocksRun").Bool() {
		tool, known := map[string]string{engine.ChoiceApprove: "approve_run", engine.ChoiceReject: "reject_run", engine.ChoiceChanges: "request_changes_run"}[d.Choice]
		if !known {
			return s.registry.Invoke(ctx, m.origin, m.tool, m.arguments)
		}
		if d.Choice != engine.ChoiceApprove {
			d.Values = nil
		}
		return s.registry.Invoke(ctx, m.inPerson(), tool, jsonx.Must(struct {
			ID      string    `json:"approvalId"`
			Comment string    `json:"comment"`
			Key     string    `json:"idempotencyKey"`
			Values  jsonx.Raw `json:"values,omitzero"`
		}{d.GateID, d.Comment, ops.NewID("form"), d.Values}))
	}
	d.ClaimToken = gjson.GetBytes(m.arguments, "claim_token").Str
	reply, err := s.registry.Invoke(ctx, m.inPerson(), decidingTool, jsonx.Must(d))
	if err != nil || op.Step || gjson.GetBytes(reply, "error_code").Exists() {
		return reply, err
	}
	shown, err := s.showApproval(ctx, m, d.GateID)
	if err != nil {
		return nil, err
	}
	run, err := s.registry.Invoke(ctx, m.origin, "get_run_status", jsonx.Set(nil, "runId", jsonx.Must(d.RunID)))
	return jsonx.Merge(shown, run), err
}

// inPerson is the origin of an answer that came from a form.
func (m *message) inPerson() ops.Origin {
	origin := m.origin
	origin.Caller = origin.Caller.InPerson()
	return origin
}

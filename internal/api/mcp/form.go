package mcp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
)

// A gate is put to the person as a form when a client that shows forms calls
// askingTool at a gate that its caller may decide. The client then repeats that
// call with the answer, which goes to decidingTool in its place.
// https://modelcontextprotocol.io/specification/2026-07-28/basic/patterns/mrtr
const (
	askingTool   = "advance_run"
	decidingTool = "submit_human_response"
	formID       = "gate"
	formHint     = " Or call advance_run, which puts the question to them as a form."
	// maxCommentRunes is decidingTool's limit.
	maxCommentRunes = 2000
	// maxShownRunes is how much of what is being decided a form shows.
	maxShownRunes = 2000
)

// showsForms reports whether the message declares form elicitation, as an empty elicitation capability does too.
func (m *message) showsForms() bool {
	if !bytes.Contains(m.envelope, []byte(`"elicitation"`)) || m.origin.NoWait || !mcp.IsModernProtocol(m.metaVersion()) {
		return false
	}
	return declaresForms(m.params.Get(`_meta.io\.modelcontextprotocol/clientCapabilities.elicitation`))
}

func declaresForms(modes gjson.Result) bool {
	return modes.IsObject() && (modes.Get("form").Exists() || !modes.Get("url").Exists())
}

// decidable reports whether a reply shows a gate that its caller is invited to decide.
func decidable(reply jsonx.Raw) bool {
	return gjson.GetBytes(reply, "gate").Exists() && gjson.GetBytes(reply, "next_actions.0.instruction.tool").Str == decidingTool
}

// invokeWithForms calls a step tool for a client that shows forms. It returns a reply or a form.
func (s *Server) invokeWithForms(ctx context.Context, m *message) (reply jsonx.Raw, form *mcp.CallToolResult, err error) {
	asks := m.tool == askingTool
	if state := m.params.Get("requestState").Str; asks && state != "" {
		answer := m.params.Get("inputResponses." + formID)
		reply, err = s.resume(ctx, m, state, answer)
		asks = !answer.Exists()
	} else {
		reply, err = s.registry.Invoke(ctx, m.origin, m.tool, m.arguments)
	}
	switch {
	case err != nil || !decidable(reply):
		return reply, nil, err
	case asks:
		if form, err = s.ask(ctx, m, gjson.ParseBytes(reply)); err != nil {
			// The call has committed, and its reply still says how to decide.
			ops.Logger(ctx).WarnContext(ctx, "a gate's form could not be made", "error", err)
		}
	case !m.params.Get("requestState").Exists() || accepted(m.params.Get("inputResponses."+formID)):
		// Whoever has just dismissed the form is not offered it again.
		if hint := gjson.GetBytes(reply, "context_hint"); hint.Type == gjson.String {
			end := hint.Index + len(hint.Raw) - 1
			reply = slices.Concat(reply[:end], []byte(formHint), reply[end:])
		}
	}
	return reply, form, nil
}

func (s *Server) ask(ctx context.Context, m *message, reply gjson.Result) (*mcp.CallToolResult, error) {
	gate := reply.Get("gate")
	state, err := s.Forms.seal(ctx, m, decision{RunID: reply.Get("run_id").Str, GateID: gate.Get("gate_id").Str, ClaimToken: gate.Get("claim_token").Str})
	if err != nil {
		return nil, err
	}
	question := gate.Get("display").Str
	if question == "" {
		question = fmt.Sprintf("Decide on step %q of run %s: %.*s", gate.Get("step_name").Str, reply.Get("run_id").Str, maxShownRunes, gate.Get("preview").Raw)
	}
	if gate.Get("edit").Bool() && gate.Get("display").Exists() {
		question += fmt.Sprintf("\n\n%.*s", maxShownRunes, gate.Get("preview").Raw)
	}
	return inputRequired(state, choiceForm(question, gate.Get("choices").Raw, gate, gate.Get("preview"))), nil
}

func inputRequired(state string, form mcp.ElicitationParams) *mcp.CallToolResult {
	result := &mcp.CallToolResult{}
	result.ResultType, result.RequestState = mcp.ResultTypeInputRequired, state
	result.InputRequests = mcp.InputRequests{formID: mcp.NewElicitationInputRequest(form)}
	return result
}

func accepted(answer gjson.Result) bool {
	return answer.Get("action").Str == string(mcp.ElicitationResponseActionAccept)
}

// resume answers the repeated call, whose own writes were made the first time.
func (s *Server) resume(ctx context.Context, m *message, state string, answer gjson.Result) (jsonx.Raw, error) {
	d, err := s.Forms.open(ctx, m, state)
	if err != nil {
		return nil, err
	}
	if accepted(answer) {
		d.take(answer.Get("content"))
		return s.registry.Invoke(ctx, m.inPerson(), decidingTool, jsonx.Must(d))
	}
	// A rider that fails keeps the call from committing, which leaves only its view of the run.
	var seen jsonx.Raw
	unanswered := fault.Conflict("The form was not answered.").Coded("form_unanswered")
	reply, err := s.registry.InvokeWith(ctx, m.origin, m.tool, m.arguments, func(_ *ops.Call, reply jsonx.Raw, _ int) error {
		seen = reply
		return unanswered
	})
	if errors.Is(err, unanswered) {
		return seen, nil
	}
	return reply, err
}

// Package copilot has the configured model answer questions about the hub.
//
// A question commits as owed work, and a worker answers it from the hub's own
// read operations, under the asker's scopes. The model can change nothing: it
// proposes actions, and only confirm_copilot_action runs one. So text that the
// model reads in a run can at worst cause a bad proposal.
package copilot

import (
	"context"
	"net/http"

	"github.com/stepwell/stepwell/internal/access/tokens"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/storage/queue"
	"github.com/stepwell/stepwell/internal/storage/store"
	"github.com/stepwell/stepwell/internal/work/modelanswer"
)

const toolset = "copilot"

// Service keeps conversations and their actions.
type Service struct {
	DB     *store.DB
	Queue  queue.Sender
	Clock  stamp.Clock
	Tokens *tokens.Service
	// Answers holds the model, its key and the secrets.
	Answers *modelanswer.Service

	registry *ops.Registry
}

// Declare adds the operations. The model reads from, and proposes, the others in reg.
func (s *Service) Declare(reg *ops.Registry) {
	s.registry = reg
	const one = "/copilot/conversations/{conversationId}"
	ops.Add(reg, ops.Op[struct{}, statusOut]{Spec: ops.Spec{
		Name: "get_assistant_status", Description: "Say whether the copilot has a model, and how to give it one.",
		Method: http.MethodGet, Path: "/chat/status", Toolset: toolset, Idempotent: true,
	}, Handle: s.status})
	ops.Add(reg, ops.Op[listIn, listOut]{Spec: ops.Spec{
		Name: "list_copilot_conversations", Description: "List your conversations, the latest to change first. An admin gets everybody's.",
		Method: http.MethodGet, Path: "/copilot/conversations", Toolset: toolset, Idempotent: true,
	}, Handle: withModel(s, list)})
	ops.Add(reg, ops.Op[createIn, conversationOut]{Spec: ops.Spec{
		Name: "create_copilot_conversation", Description: "Open a conversation with the copilot.",
		Method: http.MethodPost, Path: "/copilot/conversations", Status: http.StatusCreated, Toolset: toolset, Scopes: ops.Writers,
	}, Handle: withModel(s, s.create)})
	ops.Add(reg, ops.Op[getIn, getOut]{Spec: ops.Spec{
		Name: "get_copilot_conversation", Description: "Read a conversation's messages and proposed actions, newest first.",
		Method: http.MethodGet, Path: one, Toolset: toolset, Idempotent: true,
	}, Handle: withModel(s, get)})
	ops.Add(reg, ops.Op[sendIn, exchange]{Spec: ops.Spec{
		Name: "send_copilot_message",
		Description: "Ask the copilot, which reads the hub with your scopes and may propose actions. " +
			"If the status is still pending after 20 s, read the answer with get_copilot_conversation.",
		Method: http.MethodPost, Path: one + "/messages", Toolset: toolset, Scopes: ops.Writers, NeedsKey: true, OpenWorld: true,
	}, Handle: withModel(s, s.send), Then: awaitReply[sendIn](s)})
	ops.Add(reg, ops.Op[confirmIn, confirmOut]{Spec: ops.Spec{
		Name: "confirm_copilot_action",
		Description: "Run a proposed action with your scopes, once; a repeat returns the same outcome. " +
			"Check its operation and arguments first: the label is only the model's word.",
		Method: http.MethodPost, Path: "/copilot/actions/{actionId}/confirm", Toolset: toolset, Scopes: ops.Writers,
		NeedsKey: true, Destructive: true, Idempotent: true, OpenWorld: true,
	}, Handle: withModel(s, s.admit), Then: s.confirm})
	ops.Add(reg, ops.Op[conversationIn, conversationOut]{Spec: ops.Spec{
		Name: "archive_copilot_conversation", Description: "Close a conversation for good. It stays readable, and its actions can no longer be confirmed.",
		Method: http.MethodPost, Path: one + "/archive", Toolset: toolset, Scopes: ops.Writers,
		Audit: "copilot.archived", Destructive: true, Idempotent: true,
	}, Handle: withModel(s, archive)})
	ops.Add(reg, ops.Op[askIn, exchange]{Spec: ops.Spec{
		Name: "ask_assistant", Description: "Ask the copilot in one call. It opens a conversation unless you name one, and answers as send_copilot_message does.",
		Method: http.MethodPost, Path: "/chat", Toolset: toolset, Scopes: ops.Writers, OpenWorld: true,
	}, Handle: withModel(s, s.ask), Then: awaitReply[askIn](s)})
}

const noModel = "The copilot has no model. Ask the operator to set STEPWELL_MODEL (on AWS, the stack's Model parameter) " +
	"to bedrock:ID, anthropic:ID or openai:ID."

type handler[In, Out any] = func(context.Context, *ops.Call, *In) (*Out, error)

// withModel refuses every call while no model is configured.
func withModel[In, Out any](s *Service, handle handler[In, Out]) handler[In, Out] {
	return func(ctx context.Context, call *ops.Call, in *In) (*Out, error) {
		if s.Answers.Model == nil {
			return nil, fault.Unavailable(noModel).Coded("model_not_configured")
		}
		return handle(ctx, call, in)
	}
}

type statusOut struct {
	// Configured says that a model is chosen, and Enabled that it also has its key.
	Configured bool   `json:"configured"`
	Enabled    bool   `json:"enabled"`
	Provider   string `json:"provider,omitzero"`
	Model      string `json:"model,omitzero"`
	Advice     string `json:"advice,omitzero"`
}

func (s *Service) status(ctx context.Context, call *ops.Call, _ *struct{}) (*statusOut, error) {
	choice := s.Answers.Model
	if choice == nil {
		return &statusOut{Advice: noModel}, nil
	}
	advice, err := s.Answers.Lacks(ctx, call.Tx)
	return &statusOut{Configured: true, Enabled: advice == "", Provider: choice.Provider, Model: choice.ID, Advice: advice}, err
}

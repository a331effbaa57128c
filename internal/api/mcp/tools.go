package mcp

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/traceparent"
	"github.com/stepwell/stepwell/internal/ops"
)

// listTools gives the core tools and those of the toolsets asked for, as far as the caller may use them.
func (s *Server) listTools(from peer) []mcp.Tool {
	tools := []mcp.Tool{}
	for _, op := range s.registry.All() {
		wanted := op.Core || slices.Contains(from.toolsets, "all") || slices.Contains(from.toolsets, op.Toolset)
		// An agent's call of a deciding tool asks the person, or says how they can decide.
		usable := op.Admits(from.origin.Caller) || from.origin.Caller.Agent && op.Decides()
		if !wanted || op.NoTool != "" || !usable {
			continue
		}
		tools = append(tools, mcp.Tool{
			Name:           op.Name,
			Description:    op.Description,
			RawInputSchema: []byte(op.InputSchema()),
			Annotations: mcp.ToolAnnotation{
				ReadOnlyHint:    new(!op.Writes()),
				DestructiveHint: new(op.Destructive),
				IdempotentHint:  new(op.Idempotent || !op.Writes()),
				OpenWorldHint:   new(op.OpenWorld),
			},
		})
	}
	return tools
}

func (s *Server) checkToolsets(names []string) error {
	known := []string{"all", "core"}
	for _, op := range s.registry.All() {
		if op.Toolset != "" && op.NoTool == "" && !slices.Contains(known, op.Toolset) {
			known = append(known, op.Toolset)
		}
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return fmt.Errorf("unknown toolset %.60q: choose from %s", name, strings.Join(known, ", "))
		}
	}
	return nil
}

// callTool leaves the result's bytes in the message, and gives mcp-go only what it decorates.
func (s *Server) callTool(ctx context.Context, _ mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	m := messageOf(ctx)
	// A message's own parent is nearer than that of the request that carried it.
	ctx = traceparent.With(ctx, traceparent.Parse(m.params.Get("_meta."+traceparent.Name).Str))
	op := s.registry.Lookup(m.tool)
	if op != nil && op.NoTool != "" {
		return nil, server.NewHandlerError(invalidParams{fault.Invalid("%s is not a tool: %s", op.Name, op.NoTool)})
	}
	if s.hub != nil {
		return s.forward(ctx, m, op)
	}
	forms := s.Forms != nil && op != nil && !m.origin.NoWait
	m.origin.Forms = forms && m.origin.Caller.Agent && (m.showsForms() || m.session.showsForms())
	var (
		form *mcp.CallToolResult
		err  error
	)
	switch {
	case m.defersToPerson(op):
		m.result, form, err = s.decideByForm(ctx, m, op)
	case forms && op.Step && m.showsForms():
		m.result, form, err = s.invokeWithForms(ctx, m)
	default:
		m.result, err = s.registry.Invoke(ctx, m.origin, m.tool, m.arguments)
	}
	if form != nil {
		return form, nil
	}
	if err == nil {
		return &mcp.CallToolResult{}, nil
	}
	return m.toolFailure(op, *fault.As(err))
}

// toolFailure tells of an unknown tool or bad arguments as a protocol error, and of all else in the result.
func (m *message) toolFailure(op *ops.Operation, failure fault.Error) (*mcp.CallToolResult, error) {
	if op == nil || failure.Code == ops.CodeInvalidArguments {
		if op == nil || !op.Step {
			return nil, server.NewHandlerError(invalidParams{&failure})
		}
		failure.Message = fmt.Sprintf("MCP error %d: %s", mcp.INVALID_PARAMS, failure.Message)
	}
	m.result = ops.ErrorBody(&failure)
	return &mcp.CallToolResult{IsError: true}, nil
}

// invalidParams is a failure that mcp-go reports as JSON-RPC's -32602.
type invalidParams struct{ cause *fault.Error }

func (e invalidParams) Error() string { return e.cause.Message }

func (e invalidParams) JSONRPCError() mcp.JSONRPCError {
	return mcp.JSONRPCError{Error: mcp.JSONRPCErrorDetails{Code: mcp.INVALID_PARAMS, Message: e.cause.Message, Data: e.cause.Details}}
}

package mcp

import (
	"context"
	"slices"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/connect/hubclient"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/ops"
)

// thinTimeout leaves room for a second try, and ends before the minute that most clients wait.
const thinTimeout = 55 * time.Second

// NewThin makes a server that passes tool calls on to a hub. It uses reg only to
// check arguments and to tell writes from reads, so reg needs no store.
func NewThin(reg *ops.Registry, version string, hub *hubclient.Client) *Server {
	s := New(reg, version)
	s.hub = hub
	return s
}

func (s *Server) timeout() time.Duration {
	if s.hub != nil {
		return thinTimeout
	}
	return ops.RequestTimeout
}

// listHubTools puts the hub's tools, byte for byte, in the reply that suits the client's protocol version.
func (s *Server) listHubTools(ctx context.Context, m *message) answer {
	reply := m.encode(s.protocol.HandleMessage(context.WithValue(ctx, messageKey{}, m), m.envelope))
	own := gjson.GetBytes(reply.body, "result.tools")
	if !own.Exists() {
		return reply
	}
	tools, err := s.hub.ListTools(ctx, m.toolsets)
	if err != nil {
		return m.fail(s.hubFailure(err))
	}
	reply.body = slices.Concat(reply.body[:own.Index], tools, reply.body[own.Index+len(own.Raw):])
	return reply
}

// forward calls the hub. op is nil for a tool that this version does not know, which a newer hub may.
func (s *Server) forward(ctx context.Context, m *message, op *ops.Operation) (*mcp.CallToolResult, error) {
	arguments, repeatable := hubclient.WithKey(op, m.arguments)
	if op != nil {
		if err := op.Validate(arguments); err != nil {
			return m.toolFailure(op, *fault.As(err))
		}
	}
	result, err := s.hub.CallTool(ctx, op, m.tool, arguments)
	if err == nil {
		m.result = result.Reply
		return &mcp.CallToolResult{IsError: result.IsError}, nil
	}
	failure := s.hubFailure(err)
	if failure.Code == ops.CodeInvalidArguments {
		return m.toolFailure(op, *failure)
	}
	if repeatable && op.Writes() && hubclient.Transient(err) {
		// The hub may have done it, and a new key would do it again.
		failure.Message += " The call may have taken effect"
		if key, ok := op.Argument(ops.KeyArgument); ok && gjson.GetBytes(arguments, key.Name).Exists() {
			failure.Message += "; repeat it with " + key.Name + " " + gjson.GetBytes(arguments, key.Name).Raw
		}
		failure.Message += "."
	}
	m.result = ops.ErrorBody(failure)
	return &mcp.CallToolResult{IsError: true}, nil
}

func (s *Server) hubFailure(err error) *fault.Error {
	known := fault.As(err)
	switch {
	case known == nil:
		return fault.Unavailable("The hub at %s does not answer (%v). Ask the user to run `stepwell status`.", s.hub.URL, err).
			Coded("hub_unreachable").Retry(0)
	case known.Code == hubclient.CodeUnauthorized:
		known.Message += " Ask the user to run `stepwell login`."
	}
	return known
}

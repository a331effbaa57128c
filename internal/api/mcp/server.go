// Package mcp offers the registry's operations as MCP tools, over HTTP and stdio.
//
// mcp-go decides what each message means and negotiates the protocol version.
// This package frames the messages, because mcp-go's transports refuse batches,
// hold connections open and re-encode users' JSON. It also carries a call's
// arguments and reply past mcp-go as bytes, so that each is parsed once.
package mcp

import (
	"bytes"
	"context"
	"net/http"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/connect/hubclient"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
)

const instructions = "Stepwell runs workflows and decides the order of their steps. " +
	"Start with list_workflows, then start_run. Each reply lists next_actions: follow them until the run ends. " +
	"At a gate, show the question to a person and wait for their decision."

// Server is the MCP server. It keeps nothing between messages.
type Server struct {
	// Forms, if set, lets a gate be put to a person as a form.
	Forms *Forms

	registry *ops.Registry
	protocol *server.MCPServer
	// hub is nil unless this is a thin client.
	hub *hubclient.Client
}

// New makes a server for the operations that reg has, now or later.
func New(reg *ops.Registry, version string) *Server {
	s := &Server{registry: reg}
	// mcp-go knows a single tool, which stands for all of them: registering each would build every schema at start-up.
	const everyTool = "operation"
	hooks := &server.Hooks{}
	hooks.AddBeforeCallTool(func(ctx context.Context, _ any, request *mcp.CallToolRequest) {
		messageOf(ctx).tool, request.Params.Name = request.Params.Name, everyTool
	})
	hooks.AddAfterListTools(func(ctx context.Context, _ any, _ *mcp.ListToolsRequest, result *mcp.ListToolsResult) {
		result.Tools = s.listTools(messageOf(ctx).peer)
	})
	s.protocol = server.NewMCPServer("stepwell", version,
		server.WithToolCapabilities(false), server.WithInstructions(instructions), server.WithHooks(hooks))
	s.protocol.AddTool(mcp.Tool{Name: everyTool}, s.callTool)
	return s
}

// peer is who sent a request, and how.
type peer struct {
	origin   ops.Origin
	toolsets []string
	// header is nil on stdio.
	header http.Header
	// session is nil over HTTP.
	session *session
}

// message is one JSON-RPC message on its way through mcp-go.
type message struct {
	peer
	// id is raw JSON, and empty for a notification.
	id, method string
	params     gjson.Result
	// envelope is the message with null in place of its arguments.
	envelope  []byte
	arguments jsonx.Raw
	// tool and result are set once a tools/call has passed mcp-go's checks.
	tool   string
	result jsonx.Raw
}

type messageKey struct{}

func messageOf(ctx context.Context) *message { return ctx.Value(messageKey{}).(*message) }

// isJSON leaves repeated names to those who can say where they are.
func isJSON(data []byte) bool {
	return utf8.Valid(data) && jsonx.Raw(data).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// handle answers valid JSON that holds a message or a batch.
func (s *Server) handle(ctx context.Context, from peer, data []byte) answer {
	text := string(bytes.TrimSpace(data))
	if text[0] == '[' {
		return s.handleBatch(ctx, from, text)
	}
	m := split(from, text)
	reply := s.handleMessage(ctx, m)
	if payloadSize(reply.body) > maxReplyBytes {
		return m.tooLarge()
	}
	return reply
}

func split(from peer, text string) *message {
	m := &message{peer: from}
	root := gjson.Parse(text)
	if !root.IsObject() {
		return m
	}
	for name, value := range root.ForEach {
		switch {
		case name.Str == "id" && (value.Type == gjson.String || value.Type == gjson.Number):
			m.id = value.Raw
		case name.Str == "method":
			m.method = value.Str
		case name.Str == "params":
			m.params = value
		}
	}
	m.envelope = []byte(text)
	if args := m.params.Get("arguments"); args.Exists() {
		m.arguments = m.envelope[args.Index : args.Index+len(args.Raw)]
		m.envelope = slices.Concat(m.envelope[:args.Index], []byte("null"), m.envelope[args.Index+len(args.Raw):])
	}
	return m
}

func (s *Server) handleMessage(ctx context.Context, m *message) answer {
	if m.envelope == nil {
		return m.refuse(mcp.INVALID_REQUEST, "Invalid Request: a message must be a JSON object", nil)
	}
	if refusal, refused := m.checkHeaders(); refused {
		return refusal
	}
	switch mcp.MCPMethod(m.method) {
	case "notifications/cancelled":
		// Without sessions, mcp-go would cancel whichever caller's request has that id.
		return answer{status: http.StatusAccepted}
	case mcp.MethodSubscriptionsListen:
		return m.refuse(mcp.METHOD_NOT_FOUND, "This server sends no notifications: its list of tools never changes.", nil)
	case mcp.MethodToolsList:
		if err := s.checkToolsets(m.toolsets); err != nil {
			return m.refuse(mcp.INVALID_PARAMS, err.Error(), nil)
		}
		if s.hub != nil {
			return s.listHubTools(ctx, m)
		}
	default:
	}
	return m.encode(s.protocol.HandleMessage(context.WithValue(ctx, messageKey{}, m), m.envelope))
}

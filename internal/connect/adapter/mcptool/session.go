package mcptool

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"net/http"
	"strings"
	"sync"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/stepwell/stepwell/internal/connect/adapter"
	"github.com/stepwell/stepwell/internal/connect/httpcall"
	"github.com/stepwell/stepwell/internal/core/fault"
)

// session sits on both sides of mcp-go's transport. Above it, it lets one
// tools/call through and keeps the reply's bytes; below it, it keeps what went wrong in HTTP's terms.
type session struct {
	*transport.StreamableHTTP
	server *server
	req    adapter.Request
	reply  *transport.JSONRPCResponse

	mu sync.Mutex
	// sent says that the tools/call has begun.
	sent bool
	// failure is the first thing to go wrong since the latest request began.
	failure *fault.Error
}

var errSentOnce = errors.New("the tool has been called")

func (s *session) call(ctx context.Context) (_ *transport.JSONRPCResponse, err error) {
	// httpcall has followed the redirects that are safe.
	web := httpcall.Client{}.Over(s)
	// The library's log lines and errors quote addresses and replies, so neither is passed on.
	s.StreamableHTTP, err = transport.NewStreamableHTTP(s.server.address.String(),
		transport.WithHTTPBasicClient(web), transport.WithHTTPLogger(slog.New(slog.DiscardHandler)))
	if err != nil {
		return nil, adapter.BadConfig("mcp", "url is not a valid address")
	}
	c := client.NewClient(s, client.WithManualInputRoundTrips())
	defer c.Close()
	if s.open(ctx, c) == nil {
		_, _ = c.CallTool(ctx, mcp.CallToolRequest{Params: mcp.CallToolParams{Name: s.req.Operation, Arguments: s.req.Params}})
	}
	return s.outcome(ctx)
}

func (s *session) open(ctx context.Context, c *client.Client) error {
	if err := c.Start(ctx); err != nil {
		return err
	}
	hello, err := c.Initialize(ctx, mcp.InitializeRequest{Params: mcp.InitializeParams{ClientInfo: mcp.Implementation{Name: "stepwell", Version: "1"}}})
	if err == nil && mcp.IsModernProtocol(hello.ProtocolVersion) {
		// The list tells the client which arguments a tool wants repeated in headers. Most tools work without it.
		_, _ = c.ListTools(ctx, mcp.ListToolsRequest{})
	}
	return err
}

func (s *session) outcome(ctx context.Context) (*transport.JSONRPCResponse, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.reply != nil && (s.failure == nil || !s.failure.Retryable || s.reply.Error == nil):
		return s.reply, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case s.failure != nil:
		s.failure.Message = strings.ReplaceAll(s.failure.Message, "base_url", "url")
		return nil, s.failure
	case s.sent:
		return nil, httpcall.Invalid(s.req.Operation, "the server gave no result. The call may have taken effect: check there before running the step again")
	default:
		return nil, httpcall.Invalid(s.req.Operation, "the server did not open an MCP session. Check that url is its Streamable HTTP endpoint")
	}
}

// SendRequest implements transport.Interface.
func (s *session) SendRequest(ctx context.Context, request transport.JSONRPCRequest) (*transport.JSONRPCResponse, error) {
	calling := request.Method == string(mcp.MethodToolsCall)
	if err := s.begin(calling); err != nil {
		return nil, err
	}
	reply, err := s.StreamableHTTP.SendRequest(ctx, request)
	if calling {
		s.reply = reply
	}
	return reply, err
}

// begin sends nothing after the call, or to a server that has asked to be left alone.
func (s *session) begin(calling bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sent {
		return errSentOnce
	}
	if s.failure != nil && s.failure.Code == "SERVICE_RATE_LIMITED" {
		return s.failure
	}
	s.sent, s.failure = calling, nil
	return nil
}

func (s *session) fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failure == nil {
		s.failure = fault.As(err)
	}
}

// RoundTrip implements http.RoundTripper.
func (s *session) RoundTrip(req *http.Request) (*http.Response, error) {
	s.mu.Lock()
	sent := s.sent
	s.mu.Unlock()
	req = req.Clone(req.Context())
	req.Header.Set("User-Agent", "stepwell")
	maps.Copy(req.Header, s.server.header)
	if sent && req.Method == http.MethodPost && s.req.IdempotencyKey != "" {
		req.Header.Set("Idempotency-Key", s.req.IdempotencyKey)
	}
	resp, err := httpcall.Relay(httpcall.Request{Label: s.req.Operation, URL: s.server.address, Write: sent && !s.server.ReadOnly(s.req)}, req, s.fail)
	if err == nil {
		s.fail((&httpcall.Reply{Label: s.req.Operation, Status: resp.StatusCode, Header: resp.Header}).Err(""))
	}
	return resp, err
}

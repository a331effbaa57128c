// Package mcptool is the mcp adapter, which calls a tool of a remote MCP server
// over Streamable HTTP. Each call has a session of its own, as a Lambda cannot keep one.
package mcptool

import (
	"context"
	"net/http"
	"net/url"
	"slices"

	"github.com/stepwell/stepwell/internal/connect/adapter"
	"github.com/stepwell/stepwell/internal/connect/httpcall"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

type server struct {
	address  *url.URL
	header   http.Header
	readOnly []string
}

// New returns the adapter for a config whose secrets are expanded.
func New(raw jsonx.Raw) (adapter.Adapter, error) {
	var c struct {
		URL      string            `json:"url"`
		Headers  map[string]string `json:"headers"`
		Auth     *httpcall.Auth    `json:"auth"`
		ReadOnly []string          `json:"read_only"`
	}
	if err := adapter.DecodeConfig("mcp", raw, &c, "url, headers, auth: {type, token, header_name} and read_only"); err != nil {
		return nil, err
	}
	address, err := httpcall.ParseAddress("mcp", "url", c.URL)
	if err != nil {
		return nil, err
	}
	header, err := httpcall.ConfiguredHeader("mcp", c.Headers, c.Auth)
	if err != nil {
		return nil, err
	}
	return &server{address, header, c.ReadOnly}, nil
}

// ReadOnly takes the config's word alone: fetch is merely the default, and a server's readOnlyHint is a hint.
func (s *server) ReadOnly(req adapter.Request) bool {
	return req.Method == adapter.Fetch && slices.Contains(s.readOnly, req.Operation)
}

func (s *server) Call(ctx context.Context, req adapter.Request) (jsonx.Raw, error) {
	if req.Operation == "" {
		return nil, adapter.BadParams("The mcp adapter needs a tool. Set the step's operation to its name.")
	}
	if len(req.Params) == 0 {
		req.Params = jsonx.Raw("{}")
	}
	reply, err := (&session{server: s, req: req}).call(ctx)
	if err != nil {
		return nil, err
	}
	if reply.Error != nil {
		return nil, s.refusal(req.Operation, reply.Error.Code, reply.Error.Message)
	}
	return s.output(req.Operation, jsonx.Raw(reply.Result))
}

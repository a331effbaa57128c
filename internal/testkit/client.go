package testkit

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// Call calls a tool over MCP as the owner, and returns the result's object, which
// may be a refusal. args is JSON text (a string), nil, or a value to encode.
// An HTTP or JSON-RPC error fails the test.
func (h *Hub) Call(t testing.TB, tool string, args any) gjson.Result {
	t.Helper()
	return h.CallAs(t, OwnerToken, tool, args)
}

// CallAs is Call with another token.
func (h *Hub) CallAs(t testing.TB, token, tool string, args any) gjson.Result {
	t.Helper()
	result, err := h.Try(t.Context(), token, tool, args)
	must(t, err)
	return result
}

// Try is CallAs for other goroutines, and for calls that are meant to fail.
func (h *Hub) Try(ctx context.Context, token, tool string, args any) (gjson.Result, error) {
	if text, ok := args.(string); ok {
		args = jsonx.Raw(text)
	} else if args == nil {
		args = struct{}{}
	}
	arguments, err := jsonx.Marshal(args)
	if err != nil {
		return gjson.Result{}, fmt.Errorf("arguments of %s: %w", tool, err)
	}
	status, reply, err := h.Post(ctx, token,
		fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%s,"arguments":%s}}`, jsonx.Must(tool), arguments))
	result := reply.Get("result.structuredContent")
	if err == nil && !result.Exists() {
		err = fmt.Errorf("%s: HTTP %d: %s", tool, status, reply.Raw)
	}
	return result, err
}

// Post sends a body to the MCP endpoint as it is, and returns the whole reply.
func (h *Hub) Post(ctx context.Context, token, body string) (status int, reply gjson.Result, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, h.URL+"/mcp", strings.NewReader(body))
	if err != nil {
		return 0, reply, err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream")
	response, err := h.server.Client().Do(request)
	if err != nil {
		return 0, reply, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return response.StatusCode, gjson.ParseBytes(text), err
}

package testkit

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// As returns the hub as another token sees it.
func (h *Hub) As(token string) *Hub {
	other := *h
	other.token = token
	return &other
}

// Do calls a tool over MCP, as the owner unless the hub came from As, and returns the result, which
// may be a refusal. An HTTP or JSON-RPC error, such as arguments that break the schema, fails the test.
//
// args is nil, a value to encode, or JSON text whose outer braces may be left out; with values, the
// text is a format. A tool that needs an idempotency key and has none gets a fresh one.
func (h *Hub) Do(t testing.TB, tool string, args any, values ...any) Reply {
	t.Helper()
	object := arguments(args, values)
	if op := h.Registry.Lookup(tool); op != nil && op.NeedsKey && jsonx.Member(object, "idempotencyKey") == nil {
		object = jsonx.Set(object, "idempotencyKey", jsonx.Must(rand.Text()))
	}
	body, path := request(tool, object), "result.structuredContent"
	if !h.hasWorker && !strings.HasPrefix(tool, "wait_") {
		// A call in a batch never waits for a worker, and this hub has none.
		body, path = "["+body+"]", "0."+path
	}
	status, reply, err := h.Post(t.Context(), h.token, body)
	if err != nil || !reply.Get(path).Exists() {
		t.Fatalf("%s: HTTP %d, %v: %.3000s", tool, status, err, reply.Raw)
	}
	return Reply{reply.Get(path), t}
}

func arguments(args any, values []any) jsonx.Raw {
	text, isText := args.(string)
	if !isText && args != nil {
		return jsonx.Must(args)
	}
	if len(values) > 0 {
		text = fmt.Sprintf(text, values...)
	}
	if !strings.HasPrefix(strings.TrimSpace(text), "{") {
		text = "{" + text + "}"
	}
	return jsonx.Raw(text)
}

func request(tool string, args jsonx.Raw) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%s,"arguments":%s}}`, jsonx.Must(tool), args)
}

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
	Must(t, err)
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

package testkit

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// As returns the hub as another token sees it.
func (h *Hub) As(token string) *Hub {
	other := *h
	other.Token = token
	return &other
}

// Do calls a tool over MCP, as the owner unless the hub came from As, and returns the result, which
// may be a refusal. An HTTP or JSON-RPC error, such as arguments that break the schema, fails the test.
//
// args is nil, a value to encode, or JSON text whose outer braces may be left out; with values, the
// text is a format. A tool that needs an idempotency key and has none gets a fresh one.
func (h *Hub) Do(t testing.TB, tool string, args any, values ...any) Reply {
	t.Helper()
	reply, err := h.call(t, tool, arguments(args, values), !h.hasWorker && !strings.HasPrefix(tool, "wait_"))
	Must(t, err)
	return reply
}

// Try is Do for other goroutines, and for calls that are meant to fail. It waits for a worker even if there is none.
func (h *Hub) Try(t testing.TB, tool string, args any, values ...any) (Reply, error) {
	return h.call(t, tool, arguments(args, values), false)
}

func (h *Hub) call(t testing.TB, tool string, args jsonx.Raw, noWait bool) (Reply, error) {
	if op := h.Registry.Lookup(tool); op != nil && op.NeedsKey && jsonx.Member(args, "idempotencyKey") == nil {
		args = jsonx.Set(args, "idempotencyKey", jsonx.Must(rand.Text()))
	}
	body := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%s,"arguments":%s}}`, jsonx.Must(tool), args)
	path := "result.structuredContent"
	if noWait {
		// A call in a batch never waits for a worker.
		body, path = "["+body+"]", "0."+path
	}
	status, reply, err := h.Post(t.Context(), h.Token, body)
	result := reply.Get(path)
	if err == nil && !result.Exists() {
		err = fmt.Errorf("%s: HTTP %d: %s", tool, status, reply.Raw)
	}
	return Reply{result, t}, err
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

// Post sends a body to the MCP endpoint as it is, and returns the whole reply.
func (h *Hub) Post(ctx context.Context, token, body string) (status int, reply gjson.Result, err error) {
	response, text, err := h.Send(ctx, token, http.MethodPost, "/mcp", body, "Accept", "application/json, text/event-stream")
	if err != nil {
		return 0, reply, err
	}
	return response.StatusCode, gjson.ParseBytes(text), nil
}

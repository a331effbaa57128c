package mcptool_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/connect/adapter"
	"github.com/stepwell/stepwell/internal/connect/adapter/mcptool"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/testkit"
)

// remote is a real mcp-go server that answers tools in event streams.
type remote struct {
	url                    string
	calls, closed, streams atomic.Int32
}

// start makes a server, which with legacy knows only the versions that have sessions. trouble, if any, takes its calls.
func start(t *testing.T, legacy bool, trouble http.HandlerFunc) *remote {
	s := server.NewMCPServer("remote", "1")
	for name, answer := range map[string]func(args jsonx.Raw) *mcp.CallToolResult{
		"echo":  func(args jsonx.Raw) *mcp.CallToolResult { return mcp.NewToolResultStructured(args, "not this") },
		"json":  func(args jsonx.Raw) *mcp.CallToolResult { return mcp.NewToolResultText(string(args)) },
		"prose": func(jsonx.Raw) *mcp.CallToolResult { return mcp.NewToolResultText("{ not JSON") },
		"chart": func(jsonx.Raw) *mcp.CallToolResult { return mcp.NewToolResultImage("Sales", "AAAA", "image/png") },
		"huge":  func(jsonx.Raw) *mcp.CallToolResult { return mcp.NewToolResultText(strings.Repeat("x", 5<<20)) },
		"fail":  func(jsonx.Raw) *mcp.CallToolResult { return mcp.NewToolResultError("no stock for planted") },
	} {
		s.AddTool(mcp.NewTool(name), func(ctx context.Context, req mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			_ = s.SendNotificationToClient(ctx, "notifications/progress", map[string]any{"progressToken": 1, "progress": 1})
			return answer(jsonx.Raw(req.Params.RawArguments)), nil
		})
	}
	r, endpoint := new(remote), server.NewStreamableHTTPServer(s, server.WithStateful(true))
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		req.Body = io.NopCloser(bytes.NewReader(body))
		method := gjson.GetBytes(body, "method").Str
		if method == "tools/call" {
			r.calls.Add(1)
		}
		if req.Method == http.MethodDelete {
			r.closed.Add(1)
		}
		switch {
		case req.Header.Get("Authorization") != "Bearer planted":
			w.WriteHeader(http.StatusUnauthorized)
		case legacy && method == "server/discover":
			http.Error(w, "no session", http.StatusBadRequest)
		case trouble != nil && method == "tools/call":
			trouble(w, req)
		default:
			endpoint.ServeHTTP(w, req)
			if w.Header().Get("Content-Type") == "text/event-stream" {
				r.streams.Add(1)
			}
		}
	}))
	t.Cleanup(web.Close)
	r.url = web.URL + "/mcp"
	return r
}

func open(t *testing.T, url, token string) adapter.Adapter {
	a, err := mcptool.New(fmt.Appendf(nil, `{"url":%q,"auth":{"type":"bearer","token":%q},"read_only":["json"]}`, url, token))
	if err != nil {
		t.Fatal(err)
	}
	return a
}

// call returns the output, or the error's code and whether it is retryable.
func call(t *testing.T, a adapter.Adapter, tool, args string) string {
	output, err := a.Call(t.Context(), adapter.Request{Method: adapter.Fetch, Operation: tool, Params: jsonx.Raw(args), IdempotencyKey: "k"})
	if err == nil {
		return string(output)
	}
	f := fault.As(err)
	if f == nil || strings.Contains(f.Message, "planted") {
		t.Fatalf("%s: %v", tool, err)
	}
	return fmt.Sprint(f.Code, " ", f.Retryable)
}

func TestResults(t *testing.T) {
	const args = `{"z":12345678901234567890,"a":1.50}`
	for _, legacy := range []bool{true, false} {
		r := start(t, legacy, nil)
		cases := map[string]string{
			"echo": args, "json": args, "prose": `{"text":"{ not JSON"}`,
			"chart": `{"text":"Sales","content":[{"type":"image","data":"AAAA","mimeType":"image/png"}]}`,
			"fail":  "ADAPTER_REQUEST_FAILED false", "absent": "ADAPTER_VALIDATION_FAILED false", "huge": "SERVICE_RESPONSE_INVALID false",
		}
		for tool, want := range cases {
			if got := call(t, open(t, r.url, "planted"), tool, args); got != want {
				t.Errorf("legacy %t, %s: got %.200s", legacy, tool, got)
			}
		}
		if n := int32(len(cases)); r.calls.Load() != n || legacy && (r.closed.Load() != n || r.streams.Load() == 0) {
			t.Errorf("legacy %t: %d calls, %d sessions closed, %d streams", legacy, r.calls.Load(), r.closed.Load(), r.streams.Load())
		}
		if got := call(t, open(t, r.url, "wrong"), "echo", args); got != "SERVICE_HTTP_4XX false" {
			t.Errorf("a wrong token: %s", got)
		}
	}
}

func TestAFailedCallIsSentOnce(t *testing.T) {
	status := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
	}
	hangUp := func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
	for _, c := range []struct {
		tool, want string
		trouble    http.HandlerFunc
	}{
		{"echo", "SERVICE_RATE_LIMITED true", status(429)},
		{"echo", "SERVICE_HTTP_5XX true", status(503)},
		{"echo", "SERVICE_HTTP_4XX false", status(404)},
		{"echo", "SERVICE_RESPONSE_INVALID false", status(200)},
		{"echo", "ADAPTER_REQUEST_FAILED false", hangUp},
		{"json", "NETWORK_UNREACHABLE true", hangUp},
	} {
		r := start(t, true, c.trouble)
		if got := call(t, open(t, r.url, "planted"), c.tool, `{}`); got != c.want || c.tool == "echo" && r.calls.Load() != 1 {
			t.Errorf("got %s after %d calls, want %s", got, r.calls.Load(), c.want)
		}
	}
}

func TestOnlyListedToolsAreReadOnly(t *testing.T) {
	a := open(t, "http://127.0.0.1/mcp", "planted")
	if !a.ReadOnly(adapter.Request{Method: adapter.Fetch, Operation: "json"}) ||
		a.ReadOnly(adapter.Request{Method: adapter.Fetch, Operation: "echo"}) || a.ReadOnly(adapter.Request{Method: adapter.Create, Operation: "json"}) {
		t.Error("a call is read-only when it is a fetch and its tool is listed")
	}
}

func TestCallingStepwell(t *testing.T) {
	hub := testkit.New(t, testkit.Live())
	hub.Register(t, testkit.Workflow("w", "steps: {a: {description: d, execution: agent}}"))
	a := open(t, hub.URL+"/mcp", testkit.OwnerToken)
	if got := call(t, a, "start_run", `{"workflow_id":"w"}`); gjson.Get(got, "run_id").Str == "" {
		t.Errorf("start_run: %s", got)
	}
	if got := call(t, a, "get_run", `{"runId":"absent"}`); gjson.Valid(got) {
		t.Errorf("a refusal became the output %s", got)
	}
}

package mcp_test

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/mark3labs/mcp-go/client"
	mcpgo "github.com/mark3labs/mcp-go/mcp"
	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/api/mcp"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
)

type value struct {
	Value  jsonx.Raw `json:"value,omitzero"`
	Quotes int       `json:"quotes,omitzero"`
	NoWait bool      `json:"noWait,omitzero"`
}

var owner = ops.Origin{Caller: ops.Owner}

// newServer's "wait" returns once "release" has been called.
func newServer() *mcp.Server {
	reg := ops.NewRegistry(nil, stamp.Now, slog.New(slog.DiscardHandler))
	released := make(chan struct{})
	for _, spec := range []ops.Spec{
		{Name: "step", Step: true, Core: true},
		{Name: "hub", Aliases: []string{"old_hub"}, Core: true, ReadOnly: true},
		{Name: "admin", Core: true, Scopes: ops.Admins},
		{Name: "fail", Toolset: "extra"}, {Name: "wait", Toolset: "sync"}, {Name: "release", Toolset: "sync"},
		{Name: "page", Toolset: "extra", NoTool: "it is a web page"},
	} {
		ops.Add(reg, ops.Op[value, value]{Spec: spec, Handle: func(ctx context.Context, call *ops.Call, in *value) (*value, error) {
			switch spec.Name {
			case "fail":
				return nil, fault.Conflict("Busy. Wait.").With(map[string]string{"runId": "r", "status": "running"})
			case "wait":
				<-released
			case "release":
				close(released)
			}
			if in.NoWait = call.NoWait; in.Quotes > 0 {
				in.Value = jsonx.Must(strings.Repeat(`"`, in.Quotes))
			}
			return in, ctx.Err()
		}})
	}
	return mcp.New(reg, "1.2.3")
}

func post(origin ops.Origin, target, body string, headers ...string) *httptest.ResponseRecorder {
	r := httptest.NewRequest(http.MethodPost, target, nil)
	r.Header.Set("Accept", "application/json, text/event-stream")
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	w := httptest.NewRecorder()
	newServer().Serve(w, r, origin, []byte(body))
	return w
}

func request(id int, method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":{%s}}`, id, method, params)
}

func call(id int, tool, args string) string {
	return request(id, "tools/call", fmt.Sprintf(`"name":%q,"arguments":%s`, tool, args))
}

const meta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}`

func modern(method, params string, headers ...string) *httptest.ResponseRecorder {
	return post(owner, "/", request(1, method, meta+params), append([]string{"Mcp-Protocol-Version", "2026-07-28", "Mcp-Method", method}, headers...)...)
}

// expect compares the JSON at a gjson path.
func expect(t *testing.T, w *httptest.ResponseRecorder, status int, path, want string) {
	t.Helper()
	if got := gjson.GetBytes(w.Body.Bytes(), path).Raw; w.Code != status || got != want {
		t.Errorf("%s: got %d %.300s, want %d %s, in %.600s", path, w.Code, got, status, want, w.Body)
	}
}

func TestEveryVersionIsNegotiated(t *testing.T) {
	for _, version := range []string{"2025-03-26", "2025-06-18", "2025-11-25"} {
		w := post(owner, "/", request(1, "initialize", `"protocolVersion":"`+version+`","capabilities":{},"clientInfo":{"name":"c","version":"1"}`))
		expect(t, w, 200, "result.[protocolVersion,serverInfo.name,serverInfo.version,capabilities]", `["`+version+`","stepwell","1.2.3",{"tools":{}}]`)
	}
	expect(t, modern("tools/call", `,"name":"hub","arguments":{"value":{}}`, "Mcp-Name", "hub"), 200,
		`result.[resultType,structuredContent,_meta.*serverInfo.name]`, `["complete",{"value":{}},"stepwell"]`)
}

func TestClientNeedsNoSharedProcess(t *testing.T) {
	hub := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		newServer().Serve(w, r, owner, body)
	}))
	defer hub.Close()
	c, err := client.NewStreamableHttpClient(hub.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	if _, err := c.Initialize(t.Context(), mcpgo.InitializeRequest{}); err != nil {
		t.Fatal(err)
	}
	result, err := c.CallTool(t.Context(), mcpgo.CallToolRequest{Params: mcpgo.CallToolParams{Name: "hub", Arguments: map[string]any{"value": `{"a":1}`}}})
	if err != nil || mcpgo.GetTextFromContent(result.Content[0]) != `{"value":{"a":1}}` {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestHeadersMustAgreeWithTheBody(t *testing.T) {
	expect(t, modern("tools/call", `,"name":"hub"`, "Mcp-Name", "step"), 400, "[id,error.code]", "[1,-32020]")
	expect(t, modern("tools/list", ``, "Mcp-Method", "ping"), 400, "error.code", "-32020")
	expect(t, modern("tools/list", ``, "Mcp-Protocol-Version", ""), 400, "error.code", "-32020")
	expect(t, modern("nothing", ``), 404, "error.code", "-32601")
	expect(t, post(owner, "/", request(1, "tools/list", ""), "Mcp-Protocol-Version", "2026-07-28"), 400, "error.code", "-32602")
	expect(t, post(owner, "/", request(1, "tools/list", ""), "Mcp-Protocol-Version", "1999-01-01"), 400, "[id,error.data.supported.0]", `[1,"2026-07-28"]`)
}

func TestNothingIsAnnouncedOrHeldOpen(t *testing.T) {
	expect(t, modern("server/discover", ""), 200, "result.capabilities", `{"tools":{}}`)
	expect(t, modern("subscriptions/listen", `,"notifications":{"toolsListChanged":true}`), 404, "error.code", "-32601")
}

func TestNotificationsGet202(t *testing.T) {
	const initialized = `{"jsonrpc":"2.0","method":"notifications/initialized"}`
	for _, body := range []string{initialized, "[" + initialized + `,{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}]`} {
		if w := post(owner, "/", body); w.Code != 202 || w.Body.Len() > 0 {
			t.Errorf("got %d %s", w.Code, w.Body)
		}
	}
}

func TestToolsAreListedByToolsetAndScope(t *testing.T) {
	list, names := request(1, "tools/list", ""), "result.tools.#.name"
	expect(t, post(owner, "/", list), 200, names, `["step","hub","admin"]`)
	expect(t, post(owner, "/?toolsets=extra", list), 200, names, `["step","hub","admin","fail"]`)
	expect(t, post(ops.Origin{}, "/?toolsets=all", list), 200, names, `["step","hub","fail","wait","release"]`)
	expect(t, post(owner, "/?toolsets=extra,no", list), 200, "error.message", `"unknown toolset \"no\": choose from all, core, extra, sync"`)
	expect(t, post(owner, "/", list), 200, "result.tools.1.annotations", `{"readOnlyHint":true,"destructiveHint":false,"idempotentHint":true,"openWorldHint":false}`)
	expect(t, modern("tools/list", ""), 200, "result.cacheScope", `"private"`)
}

func TestTextAndStructuredContentKeepTheBytes(t *testing.T) {
	const reply = `{"value":{"z":12345678901234567890,"a":"<é>","n":1e400}}`
	w := post(owner, "/", " "+call(1, "old_hub", reply))
	expect(t, w, 200, "result.structuredContent", reply)
	expect(t, w, 200, "result.content", `[{"type":"text","text":`+string(jsonx.Must(reply))+`}]`)
	expect(t, post(owner, "/", call(1, "hub", "{\"value\":{\"a\":\"\u2028\"}}")), 200, "result.structuredContent.value.a", `"\u2028"`)
}

func TestErrorLayers(t *testing.T) {
	w := post(owner, "/", call(1, "step", `{"value":1}`))
	expect(t, w, 200, "result.[isError,structuredContent.code]", `[true,"invalid_arguments"]`)
	if !strings.Contains(gjson.Get(w.Body.String(), "result.content.0.text").Str, "-32602") {
		t.Errorf("got %s", w.Body)
	}
	expect(t, post(owner, "/", call(1, "hub", `{"value":1}`)), 200, "error.[code,data.problems]", `[-32602,["value must be an object, not a number"]]`)
	expect(t, post(owner, "/", call(1, "fail", `{}`)), 200, "result.[isError,structuredContent]", `[true,{"error":"Busy. Wait.","code":"conflict","status":409,"runId":"r"}]`)
	expect(t, post(owner, "/", call(1, "stop", `{}`)), 200, "error", `{"code":-32602,"message":"There is no operation named \"stop\". The nearest name is \"step\"."}`)
	expect(t, post(owner, "/", call(1, "page", `{}`)), 200, "error.message", `"page is not a tool: it is a web page"`)
	for _, body := range []string{`1`, `[]`, `{"jsonrpc":"2.0","id":null,"method":"ping"}`, call(1, "hub", `{},"arguments":{}`)} {
		expect(t, post(owner, "/", body), 400, "error.code", "-32600")
	}
}

func TestBatchKeepsOrderAndNeverWaits(t *testing.T) {
	w := post(owner, "/", "[ "+call(1, "hub", "{}")+", 5, "+call(2, "hub", `{"value":{"a":1}}`)+"]")
	expect(t, w, 200, "[#.id,#.result.structuredContent]", `[[1,null,2],[{"noWait":true},{"value":{"a":1},"noWait":true}]]`)
}

func TestRepliesFitLambdasLimit(t *testing.T) {
	expect(t, post(owner, "/", call(1, "hub", `{"quotes":600000}`)), 200, "result.[isError,structuredContent.code]", `[true,"reply_too_large"]`)
	large := call(1, "hub", `{"quotes":240000}`)
	w := post(owner, "/", "["+strings.Repeat(large+",", 3)+large+"]")
	expect(t, w, 200, "[1.result.structuredContent.quotes,2.result.structuredContent.code,3.error.data.code]", `[240000,"reply_too_large","not_started"]`)
	if size := len(jsonx.Must(w.Body.String())); size > 6_000_000 {
		t.Errorf("the wrapped reply has %d bytes", size)
	}
}

func TestStdioGoesOnAfterBadLinesAndDrains(t *testing.T) {
	in := strings.Join([]string{
		call(1, "wait", "{}"), "{not json", "", call(2, "hub", `{"value":"`+strings.Repeat("x", 2<<20)+`"}`),
		`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`,
		"[" + request(3, "ping", "") + "]\r", call(4, "release", "{}"),
	}, "\n")
	var out bytes.Buffer
	if err := newServer().ServeStdio(t.Context(), strings.NewReader(in), &out, owner, nil); err != nil {
		t.Fatal(err)
	}
	var got []string
	for line := range strings.Lines(out.String()) {
		got = append(got, gjson.Get(line, "[id,0.id,error.code,result.structuredContent]").Raw)
	}
	slices.Sort(got)
	if want := []string{"[1,{}]", "[2,-32600]", "[3]", "[4,{}]", "[null,-32700]"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestStdioEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	in, requests := io.Pipe()
	defer requests.Close()
	replies, out := io.Pipe()
	done := make(chan error)
	go func() { done <- newServer().ServeStdio(ctx, in, out, owner, []string{"extra"}) }()
	fmt.Fprintln(requests, request(1, "tools/list", meta))
	if line, err := bufio.NewReader(replies).ReadString('\n'); gjson.Get(line, "result.tools.#").Int() != 4 {
		t.Errorf("got %s, %v", line, err)
	}
	cancel()
	if err := <-done; err != nil {
		t.Error(err)
	}
}

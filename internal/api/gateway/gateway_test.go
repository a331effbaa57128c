package gateway_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/api/gateway"
	"github.com/stepwell/stepwell/internal/api/mcp"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
)

type tokens struct{}

func (tokens) Authenticate(_ context.Context, token string) (ops.Caller, bool, error) {
	if token == "outage" {
		return ops.Caller{}, false, errors.New("the store is down")
	}
	return ops.Owner, token == "good", nil
}

type showOrigin struct{}

func (showOrigin) Serve(w http.ResponseWriter, _ *http.Request, origin ops.Origin, body []byte) {
	fmt.Fprint(w, origin.Caller.Name, " ", origin.Channel, " ", origin.BaseURL, " ", len(body))
}

type answer struct {
	RunID  string    `json:"run_id"`
	Step   string    `json:"step"`
	Output jsonx.Raw `json:"output"`
}

func newGateway(adjust func(*gateway.Config)) http.Handler {
	log := slog.New(slog.DiscardHandler)
	reg := ops.NewRegistry(nil, stamp.Now, log)
	reply := &answer{Output: jsonx.Raw(`[` + strings.Repeat(`{"tool":"execute_step","prompt":"Summarise the report in a line."},`, 22) + `1]`)}
	ops.Add(reg, ops.Op[answer, answer]{
		Spec:   ops.Spec{Name: "answer", Step: true},
		Handle: func(context.Context, *ops.Call, *answer) (*answer, error) { return reply, nil },
	})
	ops.Add(reg, ops.Op[struct{}, struct{}]{
		Spec: ops.Spec{Name: "slow"},
		Handle: func(ctx context.Context, _ *ops.Call, _ *struct{}) (*struct{}, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		},
	})
	cfg := gateway.Config{
		Auth: tokens{}, MCP: mcp.New(reg, "1.0.0"), API: showOrigin{}, Log: log, AllowedOrigins: []string{"https://app.example/"},
		Public: map[string]http.Handler{"/api/downloads/": http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprint(w, "public ", gateway.BaseURL(r.Context()))
		})},
	}
	if adjust != nil {
		adjust(&cfg)
	}
	return gateway.New(cfg)
}

// send makes a good request, apart from the headers given as names and values.
func send(h http.Handler, line string, body io.Reader, headers ...string) *httptest.ResponseRecorder {
	method, target, _ := strings.Cut(line, " ")
	r := httptest.NewRequest(method, target, body)
	r.Header.Set("Authorization", "Bearer good")
	r.Header.Set("Accept", "application/json, text/event-stream")
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return w
}

func expect(t *testing.T, w *httptest.ResponseRecorder, status int, body string, headers ...string) {
	t.Helper()
	if w.Code != status || body != "*" && w.Body.String() != body {
		t.Errorf("got %d %.300s, want %d %s", w.Code, w.Body, status, body)
	}
	for i := 0; i < len(headers); i += 2 {
		if got := w.Header().Get(headers[i]); got != headers[i+1] {
			t.Errorf("%s: got %q, want %q", headers[i], got, headers[i+1])
		}
	}
}

const ping = `{"jsonrpc":"2.0","id":1,"method":"ping"}`

func pings(n int) io.Reader {
	return strings.NewReader("[" + strings.Repeat(ping+",", n-1) + ping + "]")
}

func TestRefusalsAreExactAndInOrder(t *testing.T) {
	h := newGateway(nil)
	for _, token := range []string{"", "Bearer", "Bearer bad", "Basic good"} {
		expect(t, send(h, "POST /mcp", iotest.ErrReader(errors.New("read too early")), "Authorization", token),
			401, `{"error":"Unauthorized"}`, "WWW-Authenticate", "Bearer")
	}
	huge := strings.Repeat("x", 1<<20+1)
	for _, body := range []io.Reader{strings.NewReader(huge), iotest.HalfReader(strings.NewReader(huge))} {
		expect(t, send(h, "POST /mcp", body, "Accept", ""), 413, `{"error":"Request body too large"}`)
	}
	for _, body := range []string{"", huge[1:], "{", "\"\xff\""} {
		expect(t, send(h, "POST /mcp", strings.NewReader(body), "Accept", ""), 400, `{"error":"Invalid JSON in request body"}`)
	}
	expect(t, send(h, "POST /mcp", pings(101), "Accept", "application/json"), 406,
		`{"jsonrpc":"2.0","error":{"code":-32000,"message":"Not Acceptable: Client must accept both application/json and text/event-stream"},"id":null}`)
	expect(t, send(h, "POST /mcp", pings(101)), 400,
		`{"jsonrpc":"2.0","error":{"code":-32600,"message":"Invalid Request: Batch must not exceed 100 messages"},"id":null}`)
	expect(t, send(h, "POST /mcp", pings(100)), 200, "*")
}

func TestTokenThatCannotBeCheckedIsNotCalledWrong(t *testing.T) {
	expect(t, send(newGateway(nil), "POST /mcp", pings(1), "Authorization", "Bearer outage"), 503, "*", "Retry-After", "1")
}

func TestGetAndDeleteAreNotAllowed(t *testing.T) {
	for _, line := range []string{"GET /mcp", "DELETE /mcp"} {
		expect(t, send(newGateway(nil), line, nil), 405, "*", "Allow", "POST")
	}
}

func TestRouting(t *testing.T) {
	h := newGateway(nil)
	for _, path := range []string{"/", "/mcp", "/apple", "/apis/x"} {
		expect(t, send(h, "POST "+path, strings.NewReader(ping), "Authorization", "bearer good"), 200, `{"jsonrpc":"2.0","id":1,"result":{}}`)
	}
	expect(t, send(h, "PUT /api/x", strings.NewReader("abc")), 200, "owner rest http://example.com 3")
	expect(t, send(h, "GET /openapi.json", nil, "Authorization", ""), 401, "*")
	expect(t, send(h, "GET /healthz", nil, "Authorization", ""), 200, `{"status":"ok"}`)
	expect(t, send(h, "GET /api/downloads/x", nil, "Authorization", ""), 200, "public http://example.com")
	for _, path := range []string{"/app", "/webhooks/x", "/.well-known/oauth-protected-resource"} {
		expect(t, send(h, "POST "+path, pings(1), "Authorization", ""), 404, "*")
	}
	h = newGateway(func(c *gateway.Config) { c.API, c.PublicURL = nil, "https://hub.example/x/" })
	expect(t, send(h, "GET /api/me", nil), 404, "*")
	expect(t, send(h, "GET /api/me", nil, "Authorization", ""), 401, "*")
	expect(t, send(h, "GET /api/downloads/x", nil), 200, "public https://hub.example/x")
}

func TestOrigins(t *testing.T) {
	h := newGateway(nil)
	for _, origin := range []string{"https://other.example", "null", "http://example.com:81", "http://example.co", "https://app", "https://", "http:", "/"} {
		expect(t, send(h, "POST /mcp", pings(1), "Origin", origin), 403, "*", "Access-Control-Allow-Origin", "")
	}
	for _, origin := range []string{"http://example.com", "https://app.example"} {
		expect(t, send(h, "POST /mcp", pings(1), "Origin", origin, "Authorization", ""), 401, "*", "Access-Control-Allow-Origin", origin)
	}
}

func TestPreflightNeedsNoToken(t *testing.T) {
	w := send(newGateway(nil), "OPTIONS /mcp", nil, "Origin", "https://app.example", "Authorization", "")
	expect(t, w, 204, "", "Access-Control-Allow-Origin", "https://app.example")
	for _, name := range []string{"authorization", "content-type", "mcp-protocol-version", "mcp-method", "mcp-name"} {
		if !strings.Contains(w.Header().Get("Access-Control-Allow-Headers"), name) {
			t.Errorf("%s is not allowed", name)
		}
	}
}

func TestDevModeServesOnlyLoopbackNames(t *testing.T) {
	h := newGateway(func(c *gateway.Config) { c.Dev = true })
	for host, status := range map[string]int{"localhost:3001": 200, "127.0.0.1": 200, "[::1]:3001": 200, "other.example": 403, "localhost.example": 403} {
		expect(t, send(h, "POST http://"+host+"/mcp", pings(1), "Authorization", "", "Origin", "http://"+host), status, "*")
	}
}

func TestBatchEndsAtTheDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		started := time.Now()
		w := send(newGateway(nil), "POST /mcp", strings.NewReader(`[{"jsonrpc":"2.0","id":0,"method":"tools/call","params":{"name":"slow"}},`+ping+`]`))
		got := gjson.Get(w.Body.String(), "[0.result.structuredContent.code,1.error.data.code,1.error.data.retryable]").Raw
		if got != `["deadline_exceeded","not_started",true]` || time.Since(started) != 25*time.Second {
			t.Errorf("got %s after %v", w.Body, time.Since(started))
		}
	})
}

const modernMeta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}},`

func FuzzPost(f *testing.F) {
	f.Add(`[`+ping+`,{"jsonrpc":"2.0","method":"x"},1]`, "", "")
	f.Add(`{"jsonrpc":"2.0","id":"a","method":"tools/call","params":{`+modernMeta+`"name":"answer","arguments":{"output":{"a":[1]},"x":1}}}`, "2026-07-28", "")
	f.Add(` {"jsonrpc":"2.0","id":1.5,"method":"tools/list","params":[{"arguments":1}]}`, "2025-06-18", "toolsets=all")
	h := newGateway(nil)
	f.Fuzz(func(t *testing.T, body, version, query string) {
		if strings.Contains(body, "slow") {
			return
		}
		w := send(h, "POST /mcp?"+url.PathEscape(query), strings.NewReader(body), "Mcp-Protocol-Version", version, "Mcp-Method", "tools/call", "Mcp-Name", "answer")
		if w.Code >= 500 || (w.Code == 202) == gjson.ValidBytes(w.Body.Bytes()) || strings.Contains(w.Body.String(), `"code":"internal"`) {
			t.Fatalf("got %d %s", w.Code, w.Body)
		}
	})
}

type discard struct{ header http.Header }

func (d discard) Header() http.Header       { return d.header }
func (discard) Write(p []byte) (int, error) { return len(p), nil }
func (discard) WriteHeader(int)             {}

// BenchmarkToolCall is a whole POST, with 300 bytes of arguments and a reply of 1.5 KB.
func BenchmarkToolCall(b *testing.B) {
	h := newGateway(nil)
	for version, meta := range map[string]string{"2025-11-25": "", "2026-07-28": modernMeta} {
		body := `{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{` + meta + `"name":"answer","arguments":` +
			`{"run_id":"0b1e7a52-5d0c-4a4e-9d56-1c0a5f1b2c3d","step":"draft","output":{"score":7,"summary":"` + strings.Repeat("word ", 41) + `"}}}}`
		r := httptest.NewRequest(http.MethodPost, "/mcp", strings.NewReader(body))
		r.Header = http.Header{
			"Authorization": {"Bearer good"}, "Accept": {"application/json, text/event-stream"},
			"Mcp-Protocol-Version": {version}, "Mcp-Method": {"tools/call"}, "Mcp-Name": {"answer"},
		}
		w := httptest.NewRecorder()
		if h.ServeHTTP(w, r); w.Body.Len() < 3000 {
			b.Fatalf("got %s", w.Body)
		}
		b.Run(version, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				r.Body = io.NopCloser(strings.NewReader(body))
				h.ServeHTTP(discard{http.Header{}}, r)
			}
		})
	}
}

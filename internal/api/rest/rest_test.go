package rest_test

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/api/rest"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/storage/store/storetest"
)

type thing struct {
	ID    string    `json:"id,omitzero" alias:"slug"`
	Query string    `json:"query,omitzero" alias:"q"`
	Limit int       `json:"limit,omitzero"`
	All   bool      `json:"all,omitzero"`
	Tags  []string  `json:"tags,omitzero"`
	Thing jsonx.Raw `json:"thing,omitzero"`
}

type ownKey struct {
	Key string `json:"idempotency_key"`
}

type outcome struct {
	Calls      int    `json:"calls,omitzero"`
	Text       string `json:"text,omitzero"`
	URL        string `json:"url,omitzero"`
	NextCursor string `json:"nextCursor,omitzero"`
	status     int
}

func (o *outcome) RESTStatus() int { return o.status }

func echo[T any](_ context.Context, _ *ops.Call, in *T) (*T, error) { return in, nil }

func newServer(t testing.TB) *rest.Server {
	reg := ops.NewRegistry(storetest.Open(t), stamp.Now, slog.New(slog.DiscardHandler))
	route := func(method, path string) ops.Spec { return ops.Spec{Name: method + path, Method: method, Path: path} }
	answer := func(spec ops.Spec, handle func(in *thing) (*outcome, error)) ops.Op[thing, outcome] {
		return ops.Op[thing, outcome]{Spec: spec, Handle: func(_ context.Context, _ *ops.Call, in *thing) (*outcome, error) { return handle(in) }}
	}
	update, start, logs, file := route("PATCH", "/things/{id}"), route("POST", "/starts"), route("GET", "/things/{id}/logs"), route("GET", "/things/{id}/file")
	update.Body, start.OwnKey, start.Status, logs.Text, file.Redirect = "thing", true, http.StatusAccepted, "text", "url"
	for _, spec := range []ops.Spec{route("GET", "/things"), route("GET", "/things/{id}"), route("POST", "/things/{id}/poke"), update} {
		ops.Add(reg, ops.Op[thing, thing]{Spec: spec, Handle: echo[thing]})
	}
	ops.Add(reg, ops.Op[ownKey, ownKey]{Spec: start, Handle: echo[ownKey]})
	ops.Add(reg, answer(route("GET", "/things/special"), func(*thing) (*outcome, error) { return &outcome{Text: "literal"}, nil }))
	ops.Add(reg, answer(logs, func(*thing) (*outcome, error) { return &outcome{Text: "<b>one\n", NextCursor: "2"}, nil }))
	ops.Add(reg, answer(file, func(in *thing) (*outcome, error) { return &outcome{URL: in.Query}, nil }))
	calls := 0
	ops.Add(reg, answer(route("PUT", "/counts"), func(*thing) (*outcome, error) {
		calls++
		return &outcome{Calls: calls, status: http.StatusCreated}, nil
	}))
	ops.Add(reg, answer(route("GET", "/busy"), func(*thing) (*outcome, error) {
		return nil, fault.Unavailable("Wait.").Retry(1500 * time.Millisecond)
	}))
	refusing := answer(route("GET", "/refusals"), func(*thing) (*outcome, error) { return nil, fault.Conflict("No.") })
	refusing.Refuse = func(_ *ops.Call, in *thing, err *fault.Error) any {
		return &outcome{Text: err.Message, status: in.Limit}
	}
	ops.Add(reg, refusing)
	return rest.New(reg, "1")
}

func send(s *rest.Server, r *http.Request, body string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	s.Serve(w, r, ops.Origin{Caller: ops.Owner, Channel: "rest"}, []byte(body))
	return w
}

func TestRequests(t *testing.T) {
	s := newServer(t)
	// The rows run in order. A reply that starts with … need only contain the rest.
	for _, c := range []struct {
		request, body, header string
		status                int
		reply, replyHeader    string
	}{
		{request: "GET /api/things?q=a+b&limit=5&all=1&tags=x,y&tags=z", status: 200, reply: `{"query":"a b","limit":5,"all":true,"tags":["x","y","z"]}`},
		{request: "GET /api/things/?query=12&q=ignored&limit=&all", status: 200, reply: `{"query":"12","all":true}`},
		{request: `GET /api/things?tags=["a,b"]&thing={"n":1}`, status: 200, reply: `{"tags":["a,b"],"thing":{"n":1}}`},
		{request: "GET /api/things?limit=many", status: 400, reply: "…limit must be an integer"},
		{request: "GET /api/things?all=maybe", status: 400, reply: "…all must be a boolean"},
		{request: "GET /api/things?limt=1", status: 200, reply: `…the nearest known name is \"limit\"`},
		{request: "GET /api/things?q=%zz", status: 400, reply: "…Percent-encode"},
		{request: "GET /api/things/a%2Fb%20%2541", status: 200, reply: `{"id":"a/b %41"}`},
		{request: "GET /api/things/special", status: 200, reply: `{"text":"literal"}`},
		{request: "PATCH /api/things/special", status: 200, reply: `{"id":"special"}`},
		{request: "HEAD /api/things", status: 200, reply: "…"},
		{request: "GET /api/things//logs", status: 404, reply: `…"code":"unknown_route","status":404`},
		{request: "GET /api", status: 404, reply: "…/openapi.json"},
		{request: "DELETE /api/things/a", status: 405, reply: `…"status":405`, replyHeader: "Allow: GET, PATCH"},
		{request: "POST /openapi.json", status: 405, reply: `…"status":405`, replyHeader: "Allow: GET"},

		{request: "POST /api/things/a/poke?id=b", body: `{"id":"c","thing":{"z":12345678901234567890,"a":"<"}}`, status: 200, reply: `{"id":"a","thing":{"z":12345678901234567890,"a":"<"}}`},
		{request: "POST /api/things/a/poke", body: `{"slug":"c"}`, status: 200, reply: `…{"id":"a","warnings":["Argument \"slug\" was ignored`},
		{request: "POST /api/things/a/poke", body: `{"id":`, status: 400, reply: `…"error":"Invalid JSON in request body"`},
		{request: "POST /api/things/a/poke", body: `[]`, status: 400, reply: "…must be an object"},
		{request: "POST /api/things/a/poke", body: `{"all":true,"all":false}`, status: 400, reply: "…must not repeat"},
		{request: "PATCH /api/things/a", body: `{"thing":{"n":1}}`, status: 200, reply: `{"id":"a","thing":{"n":1}}`},
		{request: "PATCH /api/things/a", body: `{"name":"N","thing":{"n":1},"idempotencyKey":"k"}`, status: 200, reply: `{"id":"a","thing":{"name":"N","thing":{"n":1}}}`},
		{request: "PATCH /api/things/a", body: `{"slug":"b"}`, header: "Idempotency-Key: k", status: 409, reply: "…idempotency_conflict"},
		{request: "PATCH /api/things/a", body: `{"slug":"b"}`, status: 200, reply: `{"id":"a","thing":{"slug":"b"}}`},

		{request: "POST /api/starts", header: "Idempotency-Key: k", status: 202, reply: `{"idempotency_key":"k"}`},
		{request: "GET /api/things", header: "Idempotency-Key: k", status: 200, reply: `{}`},
		{request: "PUT /api/counts", header: "Idempotency-Key: k", status: 201, reply: `{"calls":1}`},
		{request: "PUT /api/counts", header: `Idempotency-Key: "k"`, status: 201, reply: `{"calls":1}`},
		{request: "PUT /api/counts", status: 201, reply: `{"calls":2}`},
		{request: "GET /api/refusals", status: 409, reply: `{"text":"No."}`},
		{request: "GET /api/refusals?limit=422", status: 422, reply: `{"text":"No."}`},
		{request: "GET /api/busy", status: 503, reply: `…"retryable":true`, replyHeader: "Retry-After: 2"},

		{request: "GET /api/things/a/logs", status: 200, reply: "<b>one\n", replyHeader: "Content-Type: text/plain; charset=utf-8"},
		{request: "GET /api/things/a/logs", status: 200, reply: "…one", replyHeader: "Next-Cursor: 2"},
		{request: "GET /api/things/a/logs", header: "Accept: application/json", status: 200, reply: `…{"text":`},
		{request: "GET /api/things/a/file?q=/there", status: 302, reply: "…", replyHeader: "Location: /there"},
		{request: "GET /api/things/a/file?q=/there", header: "Accept: application/json", status: 200, reply: `{"url":"/there"}`},
		{request: "GET /api/things/a/file", status: 200, reply: `{}`},
	} {
		method, target, _ := strings.Cut(c.request, " ")
		r := httptest.NewRequestWithContext(t.Context(), method, target, http.NoBody)
		if name, value, ok := strings.Cut(c.header, ": "); ok {
			r.Header.Set(name, value)
		}
		w := send(s, r, c.body)
		got := w.Body.String()
		part, partial := strings.CutPrefix(c.reply, "…")
		if w.Code != c.status || !strings.Contains(got, part) || !partial && got != c.reply {
			t.Errorf("%s %s: got %d %s, want %d %s", c.request, c.body, w.Code, got, c.status, c.reply)
		}
		for _, header := range []string{c.replyHeader, "X-Content-Type-Options: nosniff"} {
			if name, value, _ := strings.Cut(header, ": "); w.Header().Get(name) != value {
				t.Errorf("%s: %s is %q, want %q", c.request, name, w.Header().Get(name), value)
			}
		}
	}
}

func FuzzThePathAlwaysWins(f *testing.F) {
	s := newServer(f)
	f.Add("id=b&SLUG=c&limit=1e2&tags=,", `{"slug":"d","I_D":"e"}`)
	f.Add("%ff=1&%fe=2", `{"thing":"{}","id":null}`)
	f.Fuzz(func(t *testing.T, query, body string) {
		r := httptest.NewRequestWithContext(t.Context(), http.MethodPatch, "/api/things/a", http.NoBody)
		r.URL.RawQuery = query
		w := send(s, r, body)
		reply := w.Body.String()
		if !gjson.Valid(reply) || w.Code >= 500 || w.Code == 200 && gjson.Get(reply, "id").Str != "a" {
			t.Errorf("got %d %s", w.Code, reply)
		}
	})
}

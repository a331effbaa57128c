package httpapi_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stepwell/stepwell/internal/connect/adapter"
	"github.com/stepwell/stepwell/internal/connect/adapter/httpapi"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

const bearer = `{"type":"bearer","token":"hidden"}`

func serve(t *testing.T, auth string, handle http.HandlerFunc) (adapter.Adapter, *httptest.Server) {
	t.Helper()
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	a, err := httpapi.New(fmt.Appendf(nil, `{"base_url":"%s/v1/?key=hidden","headers":{"authorization":"plain"},"auth":%s}`, server.URL, auth))
	if err != nil {
		t.Fatal(err)
	}
	return a, server
}

func call(ctx context.Context, a adapter.Adapter, method, operation, params string) (string, error) {
	output, err := a.Call(ctx, adapter.Request{Method: method, Operation: operation, Params: jsonx.Raw(params), IdempotencyKey: "step-1"})
	return string(output), err
}

func expectFault(t *testing.T, err error, code string, retryable bool) fault.Error {
	t.Helper()
	f := fault.As(err)
	if f == nil || f.Code != code || f.Retryable != retryable || strings.Contains(f.Message, "hidden") {
		t.Fatalf("got %#v, want %s, retryable %t, with no secret", err, code, retryable)
	}
	return *f
}

func TestRequests(t *testing.T) {
	seen := make(chan string, 1)
	a, _ := serve(t, bearer, func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		seen <- fmt.Sprintf("%s %s %s %s", r.Header.Get("Idempotency-Key"), r.Method, r.RequestURI, body)
	})
	for _, c := range []struct{ method, operation, params, want string }{
		{"fetch", "a b/c?d#%2e", `{"q":"x&y=z","n":12345678901234567890,"l":[1,"b"],"o":{"a":1},"z":null,"key":"mine"}`,
			"GET /v1/a%20b/c%3Fd%23%2e?key=hidden&l=1&l=b&n=12345678901234567890&o=%7B%22a%22%3A1%7D&q=x%26y%3Dz "},
		{"create", "/items/", `{"z":1,"a":"<"}`, `POST /v1/items/?key=hidden {"z":1,"a":"<"}`},
		{"fetch", "files/docs%2Fintro 5%.md", ``, `GET /v1/files/docs%2Fintro%205%25.md?key=hidden `},
		{"update", "items", ``, `PATCH /v1/items?key=hidden {}`},
		{"delete", "items", `{"id":7}`, `DELETE /v1/items?id=7&key=hidden `},
	} {
		if _, err := call(t.Context(), a, c.method, c.operation, c.params); err != nil {
			t.Fatal(err)
		}
		if got := <-seen; got != "step-1 "+c.want {
			t.Errorf("sent %s\nwant %s", got, c.want)
		}
		if a.ReadOnly(adapter.Request{Method: c.method}) != (c.method == "fetch") {
			t.Errorf("%s: only fetch is read-only", c.method)
		}
	}
	for _, path := range []string{"a/../../admin", "%2e%2E/admin", ".%2e", "a%2F..%2F..%2Fadmin", "%252e%252e%252Fadmin", `..\admin`, "..;/admin"} {
		_, err := call(t.Context(), a, "fetch", path, `{}`)
		expectFault(t, err, "ADAPTER_VALIDATION_FAILED", false)
	}
}

func TestAuth(t *testing.T) {
	for auth, want := range map[string]string{
		bearer:                           `["Bearer hidden",""]`,
		`{"type":"basic","token":"a:b"}`: `["Basic YTpi",""]`,
		`{"type":"header","token":"t"}`:  `["plain","t"]`,
		`{"type":"header","token":"t","header_name":"Authorization"}`: `["t",""]`,
	} {
		a, _ := serve(t, auth, func(w http.ResponseWriter, r *http.Request) {
			_, _ = w.Write(jsonx.Must([]string{r.Header.Get("Authorization"), r.Header.Get("X-Auth-Token")}))
		})
		if got, err := call(t.Context(), a, "fetch", "x", `{}`); got != want {
			t.Errorf("%s: got %s, %v; want %s", auth, got, err, want)
		}
	}
}

func TestReplies(t *testing.T) {
	for _, c := range []struct {
		status     int
		body, want string
		waitMs     int64
	}{
		{200, `{"z": 12345678901234567890, "a": "<"}`, `{"z":12345678901234567890,"a":"<"}`, 0},
		{201, `"done"`, `{"data":"done","status":201}`, 0},
		{204, ``, `{"data":null,"status":204}`, 0},
		{200, `<html>`, "SERVICE_RESPONSE_INVALID", 0},
		{200, `"` + strings.Repeat("x", adapter.MaxReplyBytes) + `"`, "SERVICE_RESPONSE_INVALID", 0},
		{401, `{"message":"bad token hidden"}`, "SERVICE_HTTP_4XX", 0},
		{429, ``, "SERVICE_RATE_LIMITED", 90_000},
		{503, ``, "SERVICE_HTTP_5XX", 90_000},
	} {
		a, _ := serve(t, bearer, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Date", "Fri, 01 Jan 2021 00:00:00 GMT")
			w.Header().Set("Retry-After", "Fri, 01 Jan 2021 00:01:30 GMT")
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, c.body)
		})
		got, err := call(t.Context(), a, "fetch", "x", `{}`)
		if err == nil && got != c.want {
			t.Errorf("got %.100s, want %s", got, c.want)
		}
		if err != nil && expectFault(t, err, c.want, c.waitMs > 0).RetryAfterMs != c.waitMs {
			t.Errorf("got %#v, want a wait of %d ms", err, c.waitMs)
		}
	}
}

func TestRedirects(t *testing.T) {
	_, elsewhere := serve(t, bearer, func(http.ResponseWriter, *http.Request) { t.Error("a redirect left the service") })
	a, _ := serve(t, bearer, func(w http.ResponseWriter, r *http.Request) {
		if to := map[string]string{"/v1/away": elsewhere.URL, "/v1/moved": "/v1/here", "/v1/loop": "/v1/loop"}[r.URL.Path]; to != "" {
			http.Redirect(w, r, to, http.StatusFound)
		}
	})
	if _, err := call(t.Context(), a, "fetch", "moved", `{}`); err != nil {
		t.Error(err)
	}
	for _, c := range [][2]string{{"fetch", "away"}, {"fetch", "loop"}} {
		_, err := call(t.Context(), a, c[0], c[1], `{}`)
		expectFault(t, err, "SERVICE_UNEXPECTED_REDIRECT", false)
	}
}

func TestWriteIsSentOnceWhenTheConnectionDies(t *testing.T) {
	for _, method := range []string{"create", "update", "delete"} {
		var arrived atomic.Int32
		a, _ := serve(t, bearer, func(_ http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/v1/die" {
				arrived.Add(1)
				panic(http.ErrAbortHandler)
			}
		})
		for _, warm := range []string{"fetch", method} {
			if _, err := call(t.Context(), a, warm, "warm", `{}`); err != nil {
				t.Fatal(err)
			}
		}
		_, err := call(t.Context(), a, method, "die", `{}`)
		expectFault(t, err, "ADAPTER_REQUEST_FAILED", false)
		if n := arrived.Load(); n != 1 {
			t.Errorf("%s arrived %d times", method, n)
		}
	}
}

func TestWriteThatNeverConnectsIsRetryable(t *testing.T) {
	a, server := serve(t, bearer, nil)
	server.Close()
	_, err := call(t.Context(), a, "create", "x", `{}`)
	expectFault(t, err, "NETWORK_UNREACHABLE", true)
}

func TestDoneContextGivesItsOwnError(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	a, _ := serve(t, bearer, func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	})
	if _, err := call(ctx, a, "fetch", "x", `{}`); !errors.Is(err, context.Canceled) || strings.Contains(err.Error(), "hidden") {
		t.Errorf("got %v, want the context's error", err)
	}
}

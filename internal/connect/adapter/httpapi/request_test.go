package httpapi_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stepwell/stepwell/internal/connect/adapter"
	"github.com/stepwell/stepwell/internal/connect/adapter/httpapi"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

func request(t *testing.T, a adapter.Adapter, method, path, more string) (string, error) {
	output, err := a.Call(t.Context(), adapter.Request{Rendered: true, Params: fmt.Appendf(nil, `{"method":%q,"path":%q%s}`, method, path, more)})
	return string(output), err
}

func bodyOf(output string) string { return string(jsonx.Member(jsonx.Raw(output), "body")) }

func TestARenderedRequestOnTheWire(t *testing.T) {
	seen := make(chan string, 1)
	a, _ := serve(t, `{"type":"header","token":"hidden"}`, func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		seen <- fmt.Sprintf("%s %s %s %v %s", r.Method, r.RequestURI, r.Header.Get("Content-Type"), r.Header["X-A"], body)
	})
	for _, c := range []struct{ method, path, more, want string }{
		{"PUT", "/a%2Fb%3Ac", `,"query":{"l":[1,null,"&"]},"headers":{"x-a":[1,"b"]},"body":[9007199254740993]`, "PUT /v1/a%2Fb%3Ac?key=hidden&l=1&l=%26 application/json [1 b] [9007199254740993]"},
		{"POST", "", `,"encoding":"form","body":{"to":["a b","c"],"n":1}`, "POST /v1/?key=hidden application/x-www-form-urlencoded [] n=1&to=a+b&to=c"},
		{"PURGE", "x", `,"encoding":"text","headers":{"content-type":"text/csv"},"body":"a,\"b\"\n"`, "PURGE /v1/x?key=hidden text/csv [] a,\"b\"\n"},
		{"HEAD", "x", ``, "HEAD /v1/x?key=hidden  [] "},
	} {
		if _, err := request(t, a, c.method, c.path, c.more); err != nil {
			t.Fatal(err)
		}
		if got := <-seen; got != c.want {
			t.Errorf("sent %s\nwant %s", got, c.want)
		}
	}
	for _, more := range []string{
		`"headers":{"Host":"a"}`, `"headers":{"AUTHORIZATION":"a"}`, `"headers":{"x_auth_token":"a"}`, `"headers":{"a":"b\r\nc: d"}`,
		`"query":{"key":"mine"}`, `"query":[1]`, `"encoding":"form","body":[1]`, `"encoding":"text","body":{}`,
	} {
		_, err := request(t, a, "POST", "x", ","+more)
		expectFault(t, err, "ADAPTER_VALIDATION_FAILED", false)
	}
}

func TestTheOutputOfARequest(t *testing.T) {
	for _, c := range []struct {
		status            int
		media, body, want string
	}{
		{200, "application/vnd.api+json", `"a"`, `"a"`},
		{200, "text/plain", "12\n", `"12\n"`},
		{200, "text/plain", `{"echo":"hidden"}`, `{"echo":"[redacted:secret]"}`},
		{204, "application/json", ``, `null`},
		{404, "application/json", `<html>`, `"<html>"`},
		{302, "text/plain", ``, `null`},
		{200, "application/json", `<html>`, "SERVICE_RESPONSE_INVALID"},
		{409, "application/json", `{}`, "SERVICE_HTTP_4XX"},
	} {
		a, _ := serve(t, bearer, func(w http.ResponseWriter, _ *http.Request) {
			for name, value := range map[string]string{"Content-Type": c.media, "Set-Cookie": "sid=private", "X-Auth-Token": "private", "Location": "/?key=hidden", "X-Next-Page-Token": "7"} {
				w.Header().Set(name, value)
			}
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, c.body)
		})
		got, err := request(t, a, "GET", "x", `,"accept":[302,404]`)
		if err != nil {
			expectFault(t, err, c.want, false)
		} else if bodyOf(got) != c.want || !strings.Contains(got, `"x-next-page-token":"7"`) || strings.Contains(got, "private") || strings.Contains(got, "hidden") {
			t.Errorf("%v: got %s", c, got)
		}
	}
}

func TestAllPages(t *testing.T) {
	_, elsewhere := serve(t, bearer, func(http.ResponseWriter, *http.Request) { t.Error("a link left the service") })
	pages := map[string][2]string{
		"a": {`[1, 2]`, `<z>; rel="prev", <b?ids=1,2>; rel=next`}, "b": {`[ ]`, `</v1/c>; title="a, b"; rel="next last"`}, "c": {`{"n":3}`, `<a>; rel=first`},
		"away": {`[]`, "<" + elsewhere.URL + ">; rel=next"}, "loop": {`[]`, "<loop>; rel=next"}, "cut": {`[]`, "<gone>; rel=next"},
		"large": {`["` + strings.Repeat("x", 3<<20) + `"]`, "<large?p=2>; rel=next"},
	}
	a, _ := serve(t, bearer, func(w http.ResponseWriter, r *http.Request) {
		page, ok := pages[strings.TrimPrefix(r.URL.Path, "/v1/")]
		if w.Header().Set("Link", page[1]); !ok || r.URL.Query().Get("key") != "hidden" {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = io.WriteString(w, page[0])
	})
	for path, want := range map[string]string{"a": `[1,2,{"n":3}]`, "gone": "null", "away": "another origin", "loop": "link back", "cut": "HTTP 404", "large": "4 MiB"} {
		if got, err := request(t, a, "GET", path, `,"all_pages":true,"accept":[404]`); bodyOf(got) != want && !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %.100s, %v; want %s", path, got, err, want)
		}
	}
}

func TestOAuthClientCredentials(t *testing.T) {
	var issued, oldest, life, calls atomic.Int32
	login := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		id, secret, _ := r.BasicAuth()
		if id != "me" || secret != "hidden-right" || r.FormValue("grant_type") != "client_credentials" || r.FormValue("scope") != "a b" || r.FormValue("audience") != "api" {
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprintf(w, `{"error":"invalid_client","error_description":"not %s"}`, r.FormValue("client_secret"))
			return
		}
		fmt.Fprintf(w, `{"access_token":"hidden-%d","token_type":"bearer","expires_in":%d}`, issued.Add(1), life.Load())
	}))
	defer login.Close()
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var n int32
		calls.Add(1)
		w.Header().Set("X-Echo", r.Header.Get("Authorization"))
		if _, err := fmt.Sscanf(r.Header.Get("Authorization"), "Bearer hidden-%d", &n); err != nil || n < oldest.Load() {
			w.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprintf(w, "1 call by %s", r.Header.Get("Authorization"))
	}))
	defer api.Close()
	open := func(secret string) adapter.Adapter {
		a, err := httpapi.New(fmt.Appendf(nil, `{"base_url":%q,"auth":{"type":"oauth2","token_url":%q,"client_id":"me","client_secret":%q,"scopes":["a","b"],"params":{"audience":"api"}}}`, api.URL, login.URL, secret))
		if err != nil {
			t.Fatal(err)
		}
		return a
	}
	a := open("hidden-right")
	wave := func(size int, wantIssued int32) {
		t.Helper()
		var all sync.WaitGroup
		for range size {
			all.Go(func() {
				if got, err := request(t, a, "POST", "x", ""); err != nil || strings.Contains(got, "hidden") {
					t.Errorf("got %s, %v", got, err)
				}
			})
		}
		if all.Wait(); issued.Load() != wantIssued {
			t.Fatalf("%d tokens were issued, want %d", issued.Load(), wantIssued)
		}
	}
	life.Store(3600)
	wave(20, 1)
	oldest.Store(2) // The first is revoked.
	wave(20, 2)
	oldest.Store(3)
	life.Store(1) // The third is about to expire.
	wave(1, 3)
	life.Store(3600)
	wave(1, 4)

	oldest.Store(100)
	calls.Store(0)
	_, err := call(t.Context(), a, "create", "x", `{}`)
	expectFault(t, err, "SERVICE_HTTP_4XX", false)
	_, err = call(t.Context(), open("hidden-wrong"), "create", "x", `{}`)
	if f := expectFault(t, err, "SERVICE_AUTH_FAILED", false); !strings.Contains(f.Message, "invalid_client") || calls.Load() != 2 {
		t.Errorf("after %d calls: %s", calls.Load(), f.Message)
	}
}

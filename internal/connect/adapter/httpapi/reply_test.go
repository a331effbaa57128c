package httpapi_test

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stepwell/stepwell/internal/connect/adapter"
	"github.com/stepwell/stepwell/internal/connect/adapter/httpapi"
)

func TestRepliesAsServicesWriteThem(t *testing.T) {
	for _, c := range []struct{ method, media, body, want string }{
		{"fetch", "application/json; charset=iso-8859-1", "{\"name\":\"M\xfcller\"}", `{"name":"Müller"}`},
		{"fetch", `application/json;charset="Shift_JIS"`, "[\"\x95\x5c\"]", `["表"]`},
		{"fetch", "application/json", "\xef\xbb\xbf{\"open\":true}", `{"open":true}`},
		{"fetch", "application/json; charset=utf-16", "\xfe\xff\x00[\x001\x00]", `[1]`},
		{"fetch", "application/json; charset=utf-8", "[\"M\xfcller\"]", "is not UTF-8"},
		{"create", "application/json", "[\"M\xfcller\"]", "[\"M\uFFFDller\"]"},
		{"fetch", "application/json", `{"ratio":NaN}`, "at byte 9: invalid character 'N'"},
		{"create", "text/plain", "Created\n", `{"data":"Created","status":201}`},
		{"delete", "application/json", `{"a":1,"a":2}`, `{"data":"{\"a\":1,\"a\":2}","status":201}`},
	} {
		a, _ := serve(t, bearer, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", c.media)
			w.WriteHeader(http.StatusCreated)
			_, _ = io.WriteString(w, c.body)
		})
		if got, err := call(t.Context(), a, c.method, "x", `{}`); got != c.want && !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%q: got %q, %v; want %s", c.body, got, err, c.want)
		}
	}
}

func TestAZippedReplyIsUnzippedWithinTheLimit(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Encoding", r.Header.Get("Accept-Encoding"))
		zipped := gzip.NewWriter(w)
		if r.URL.Path == "/large" {
			_, _ = io.WriteString(zipped, strings.Repeat(" ", adapter.MaxReplyBytes))
		}
		_, _ = io.WriteString(zipped, `{"open":true}`)
		_ = zipped.Close()
	}))
	defer server.Close()
	a, err := httpapi.New(fmt.Appendf(nil, `{"base_url":%q,"headers":{"accept-encoding":"gzip, br"}}`, server.URL))
	if err != nil {
		t.Fatal(err)
	}
	if got, err := call(t.Context(), a, "fetch", "small", `{}`); got != `{"open":true}` {
		t.Errorf("got %q, %v", got, err)
	}
	_, err = call(t.Context(), a, "fetch", "large", `{}`)
	expectFault(t, err, "SERVICE_RESPONSE_INVALID", false)
}

func TestARefusalGivesItsReasonAndNoCredential(t *testing.T) {
	for _, auth := range []string{bearer, `{"type":"basic","token":"me:hidden/+ü"}`, `{"type":"header","token":"a hidden key"}`} {
		for padding := 900; padding < 1000; padding += 9 {
			a, _ := serve(t, auth, func(w http.ResponseWriter, r *http.Request) {
				w.WriteHeader(http.StatusUnprocessableEntity)
				fmt.Fprintf(w, `{"detail":"due_date is in the past","pad":%q,"echo":"%s \u0068idden\/+\u00fc %s %s","more":%q}`,
					strings.Repeat("x", padding), r.Header.Get("Authorization"), r.Header.Get("X-Auth-Token"), r.URL, strings.Repeat("y", 9000))
			})
			_, err := call(t.Context(), a, "create", "x", `{}`)
			message := expectFault(t, err, "SERVICE_HTTP_4XX", false).Message
			if !strings.Contains(message, "due_date is in the past") || len(message) > 1200 || strings.Contains(message, "idd") || strings.Contains(message, "bWU6") {
				t.Fatalf("got %s", message)
			}
		}
	}
}

func TestAWriteThatIsRedirected(t *testing.T) {
	_, elsewhere := serve(t, bearer, func(http.ResponseWriter, *http.Request) { t.Error("a redirect left the service") })
	for _, c := range []struct {
		status int
		to     string
		done   bool
	}{
		{303, "/invoices/81", true},
		{302, "/invoices/81", true},
		{303, elsewhere.URL + "/invoices/81", true},
		{302, elsewhere.URL + "/v1/invoices", false},
		{302, "/v1/invoices/", false},
		{302, "/users/sign_in?next=invoices", false},
		{301, "/v2/invoices", false},
	} {
		var arrived atomic.Int32
		a, _ := serve(t, bearer, func(w http.ResponseWriter, r *http.Request) {
			arrived.Add(1)
			http.Redirect(w, r, c.to, c.status)
		})
		got, err := call(t.Context(), a, "create", "invoices", `{}`)
		if !c.done {
			expectFault(t, err, "SERVICE_UNEXPECTED_REDIRECT", false)
		} else if want := fmt.Sprintf(`{"data":null,"status":%d,"location":%q}`, c.status, c.to); got != want {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
		if arrived.Load() != 1 {
			t.Errorf("%v: %d requests arrived", c, arrived.Load())
		}
	}
}

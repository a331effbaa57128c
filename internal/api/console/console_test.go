package console_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stepwell/stepwell/internal/api/console"
	"github.com/stepwell/stepwell/internal/api/gateway"
)

// ask sends a request without a token to a hub behind the stage Prod.
func ask(t *testing.T, method, path string, header http.Header) *httptest.ResponseRecorder {
	t.Helper()
	r := httptest.NewRequestWithContext(gateway.WithBaseURL(t.Context(), "https://hub.example/Prod"), method, path, nil)
	r.Header = header
	w := httptest.NewRecorder()
	gateway.New(gateway.Config{Public: map[string]http.Handler{console.Path: console.Handler{}}}).ServeHTTP(w, r)
	return w
}

func TestFilesAreServedUnderAStrictPolicy(t *testing.T) {
	for path, kind := range map[string]string{
		"/app": "text/html", "/app/": "text/html", "/app/runs/a.js": "text/html",
		"/app/assets/main.js": "text/javascript", "/app/assets/style.css": "text/css", "/app/assets/icon.svg": "image/svg+xml",
	} {
		w := ask(t, http.MethodGet, path, nil)
		if w.Code != http.StatusOK {
			t.Fatalf("%s: status %d", path, w.Code)
		}
		for name, want := range map[string]string{
			"Content-Type": kind, "Content-Security-Policy": "frame-ancestors 'none'", "X-Content-Type-Options": "nosniff", "Referrer-Policy": "no-referrer",
		} {
			if got := w.Header().Get(name); !strings.Contains(got, want) || strings.Contains(got, "unsafe") {
				t.Errorf("%s: %s is %q, want %q", path, name, got, want)
			}
		}
		if kind == "text/html" && !strings.Contains(w.Body.String(), `src="/Prod/app/assets/main.js"`) {
			t.Errorf("%s does not load its script from the stage:\n%s", path, w.Body)
		}
		if again := ask(t, http.MethodGet, path, http.Header{"If-None-Match": {w.Header().Get("ETag")}}); again.Code != http.StatusNotModified {
			t.Errorf("%s: status %d with its ETag", path, again.Code)
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, path := range []string{"/app/assets/none.js", "/app/assets/pages", "/app/assets/../console.go"} {
		if w := ask(t, http.MethodGet, path, nil); w.Code != http.StatusNotFound {
			t.Errorf("%s: status %d", path, w.Code)
		}
	}
	if w := ask(t, http.MethodPost, "/app/approvals/a", nil); w.Code != http.StatusMethodNotAllowed {
		t.Errorf("POST: status %d", w.Code)
	}
}

func TestOnlyABrowserIsSentFromTheRoot(t *testing.T) {
	if got := ask(t, http.MethodGet, "/", http.Header{"Accept": {"text/html,*/*"}}).Header().Get("Location"); got != "https://hub.example/Prod/app/" {
		t.Errorf("a browser is sent to %q", got)
	}
	if w := ask(t, http.MethodGet, "/", http.Header{"Accept": {"text/event-stream"}}); w.Code != http.StatusUnauthorized {
		t.Errorf("an MCP client gets %d", w.Code)
	}
}

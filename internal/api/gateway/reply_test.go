package gateway_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stepwell/stepwell/internal/api/gateway"
	"github.com/stepwell/stepwell/internal/ops"
)

type echo struct{}

func (echo) Serve(w http.ResponseWriter, _ *http.Request, _ ops.Origin, body []byte) {
	_, _ = w.Write(body)
}

func sendTo(t *testing.T, g http.Handler, w http.ResponseWriter, body io.Reader) {
	r := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/api/echo", body)
	r.Header.Set("Authorization", "Bearer good")
	g.ServeHTTP(w, r)
}

func TestEveryReplyIsUTF8(t *testing.T) {
	w := httptest.NewRecorder()
	sendTo(t, newGateway(func(c *gateway.Config) { c.API = echo{} }), w, strings.NewReader("\"M\xfcller\""))
	if w.Body.String() != "\"M\uFFFDller\"" || w.Header().Get("Content-Length") != "10" {
		t.Errorf("got %q, %v", w.Body, w.Header())
	}
}

// stalled is a peer that neither sends nor reads until it is closed.
type stalled struct {
	http.ResponseWriter
	closed chan struct{}
}

func (s stalled) Read([]byte) (int, error)  { <-s.closed; return 0, io.ErrUnexpectedEOF }
func (s stalled) Write([]byte) (int, error) { <-s.closed; return 0, io.ErrClosedPipe }

func TestStalledClientsHoldNoMemoryAndHoldUpNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const clients, size = 60, 900_000
		g, text, closed := newGateway(func(c *gateway.Config) { c.API = echo{} }), strings.Repeat("x", size), make(chan struct{})
		var before, after runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&before)
		var requests sync.WaitGroup
		for range clients {
			requests.Go(func() {
				sendTo(t, g, httptest.NewRecorder(), io.MultiReader(strings.NewReader(text), stalled{closed: closed}))
			})
			requests.Go(func() { sendTo(t, g, stalled{httptest.NewRecorder(), closed}, strings.NewReader(text)) })
		}
		synctest.Wait()
		runtime.GC()
		runtime.ReadMemStats(&after)
		if after.HeapAlloc > before.HeapAlloc+clients*size/4 {
			t.Errorf("the heap grew by %d bytes", after.HeapAlloc-before.HeapAlloc)
		}
		w := httptest.NewRecorder()
		if sendTo(t, g, w, strings.NewReader(text)); w.Body.String() != text {
			t.Errorf("got %d: %.200s", w.Code, w.Body)
		}
		close(closed)
		requests.Wait()
	})
}

package httpcall

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/stepwell/stepwell/internal/core/fault"
)

type counted struct {
	*httptest.Server
	connections, requests atomic.Int32
}

func serveCounted(t *testing.T) *counted {
	s := &counted{}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		switch s.requests.Add(1); r.URL.Path {
		case "/die":
			panic(http.ErrAbortHandler)
		case "/moved":
			http.Redirect(w, r, "/", http.StatusTemporaryRedirect)
		}
	}))
	s.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.connections.Add(1)
		}
	}
	s.Start()
	t.Cleanup(s.Close)
	return s
}

func (s *counted) write(ctx context.Context, r Request, path string) error {
	r.URL, _ = url.Parse(s.URL + path)
	r.Write = true
	reply, err := Do(ctx, r)
	if err != nil {
		return err
	}
	return reply.Err("")
}

var kindsOfWrite = []Request{
	{Method: http.MethodPost, Body: []byte("{}"), Header: http.Header{"Idempotency-Key": {"k"}}},
	{Method: http.MethodPost, Body: make([]byte, 1<<20)},
	{Method: http.MethodDelete, Header: http.Header{"X-Idempotency-Key": {"k"}}},
	{Method: http.MethodTrace},
}

func TestWritesShareAConnectionAndNoneIsSentTwice(t *testing.T) {
	for _, r := range kindsOfWrite {
		s := serveCounted(t)
		for _, path := range []string{"/", "/moved", "/"} {
			if err := s.write(t.Context(), r, path); err != nil {
				t.Fatal(err)
			}
		}
		err := fault.As(s.write(t.Context(), r, "/die"))
		if err == nil || err.Code != "ADAPTER_REQUEST_FAILED" || s.requests.Load() != 5 || s.connections.Load() > 2 {
			t.Errorf("%s: %d requests on %d connections, and %v", r.Method, s.requests.Load(), s.connections.Load(), err)
		}
	}
}

// stale calls hangUp once a write has been given a connection from the pool, and waits until the hang-up has reached it.
func stale(ctx context.Context, hangUp func()) context.Context {
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) {
		if info.Reused {
			hangUp()
			for err := error(nil); err == nil; {
				_, err = info.Conn.Write(nil)
			}
		}
	}})
}

func TestAWriteLeavesAStaleConnectionForANewOne(t *testing.T) {
	for _, r := range kindsOfWrite {
		s := serveCounted(t)
		for range 3 {
			if err := s.write(stale(t.Context(), s.CloseClientConnections), r, "/"); err != nil {
				t.Fatal(err)
			}
		}
		// The server is gone, and has got nothing.
		err := fault.As(s.write(stale(t.Context(), s.Close), r, "/"))
		if s.requests.Load() != 3 || err == nil || !err.Retryable {
			t.Errorf("%s: %d requests, and %v", r.Method, s.requests.Load(), err)
		}
	}
}

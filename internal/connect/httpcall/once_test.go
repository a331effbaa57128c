package httpcall

import (
	"context"
	"crypto/tls"
	"crypto/x509"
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

var protocols = []string{"plain", "http/1.1", "h2"}

func serveCounted(t *testing.T, protocol string) *counted {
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
	t.Cleanup(s.Close)
	if protocol == "plain" {
		s.Start()
		return s
	}
	s.EnableHTTP2 = protocol == "h2"
	s.StartTLS()
	shared, roots := writes, x509.NewCertPool()
	roots.AddCert(s.Certificate())
	writes = shared.Clone()
	writes.TLSClientConfig = &tls.Config{RootCAs: roots}
	t.Cleanup(func() { writes = shared })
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
	for i := range len(protocols) * len(kindsOfWrite) {
		r, s := kindsOfWrite[i/len(protocols)], serveCounted(t, protocols[i%len(protocols)])
		for _, path := range []string{"/", "/moved", "/"} {
			if err := s.write(t.Context(), r, path); err != nil {
				t.Fatal(err)
			}
		}
		err := fault.As(s.write(t.Context(), r, "/die"))
		if err == nil || err.Code != "ADAPTER_REQUEST_FAILED" || s.requests.Load() != 5 || s.connections.Load() > 2 {
			t.Errorf("%d, %s: %d requests on %d connections, and %v", i, r.Method, s.requests.Load(), s.connections.Load(), err)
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
	for i := range 2 * len(kindsOfWrite) {
		r, s := kindsOfWrite[i/2], serveCounted(t, protocols[i%2])
		for range 3 {
			if err := s.write(stale(t.Context(), s.CloseClientConnections), r, "/"); err != nil {
				t.Fatal(err)
			}
		}
		// The server is gone, and has got nothing.
		err := fault.As(s.write(stale(t.Context(), s.Close), r, "/"))
		if s.requests.Load() != 3 || err == nil || !err.Retryable {
			t.Errorf("%d, %s: %d requests, and %v", i, r.Method, s.requests.Load(), err)
		}
	}
}

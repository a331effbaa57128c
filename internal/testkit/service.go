package testkit

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
)

// Service stands in for someone else's HTTP service, and records its requests.
type Service struct {
	URL string

	mu       sync.Mutex
	requests []Request
	seen     int
}

// Request is a request that a Service got. Body.Raw is its text, if that is JSON.
type Request struct {
	*http.Request
	Body Reply
}

// Serve starts a Service on loopback, until the test ends. A request is recorded before it is answered.
func Serve(t testing.TB, answer http.HandlerFunc) *Service {
	s := &Service{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // A caller that hangs up is recorded with what it had sent.
		r.Body = io.NopCloser(bytes.NewReader(body))
		s.mu.Lock()
		s.requests = append(s.requests, Request{r, JSON(t, body)})
		s.mu.Unlock()
		answer(w, r)
	}))
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// Statuses answers {"ok":true} with the statuses in turn, and then with 200.
func Statuses(statuses ...int) http.HandlerFunc {
	var calls atomic.Int64
	return func(w http.ResponseWriter, _ *http.Request) {
		if n := int(calls.Add(1)); n <= len(statuses) {
			w.WriteHeader(statuses[n-1])
		}
		_, _ = io.WriteString(w, `{"ok":true}`)
	}
}

// Requests returns every request so far.
func (s *Service) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Got returns the requests since it was last called, of which there must be n.
func (s *Service) Got(t testing.TB, n int) []Request {
	t.Helper()
	fresh := s.Requests()[s.seen:]
	if len(fresh) != n {
		t.Fatalf("the service got %d requests, want %d", len(fresh), n)
	}
	s.seen += n
	return fresh
}

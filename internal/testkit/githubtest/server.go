// Package githubtest is a GitHub API on loopback, for tests. It speaks the real
// wire format for the requests that the github adapter makes.
package githubtest

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"
)

// Server is the fake. Its methods are safe for concurrent use.
type Server struct {
	// URL is the adapter's base_url.
	URL string
	// Token is the only one accepted. Every repository is private.
	Token string

	routes  *http.ServeMux
	closing chan struct{}

	mu       sync.Mutex
	issues   map[issueID]*issue
	files    map[fileID]string
	requests []string
	queued   []Reply
	holds    []*Hold
}

// New starts a server that stops when the test ends.
func New(t testing.TB) *Server {
	s := &Server{Token: "loopback-github-token", closing: make(chan struct{}), issues: map[issueID]*issue{}, files: map[fileID]string{}}
	s.routes = s.newRoutes()
	server := httptest.NewServer(http.HandlerFunc(s.serve))
	s.URL = server.URL
	t.Cleanup(func() {
		close(s.closing)
		server.Close()
	})
	return s
}

// Requests lists what has arrived, each as "METHOD /escaped/path?query".
func (s *Server) Requests() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Reply is a canned answer.
type Reply struct {
	Status int
	Header http.Header
	Body   string
}

// Queue answers the next requests with replies, in order, and with no effect.
func (s *Server) Queue(replies ...Reply) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queued = append(s.queued, replies...)
}

// Failure is an error reply with the given status.
func Failure(status int) Reply {
	return Reply{Status: status, Body: fmt.Sprintf(`{"message":%q}`, http.StatusText(status))}
}

// PrimaryLimit says that the hour's requests are spent until wait has passed.
func PrimaryLimit(wait time.Duration) Reply {
	now := time.Now().UTC()
	return Reply{Status: http.StatusForbidden, Body: `{"message":"API rate limit exceeded for user ID 1."}`, Header: http.Header{
		"Date":                  {now.Format(http.TimeFormat)},
		"X-Ratelimit-Remaining": {"0"},
		"X-Ratelimit-Reset":     {strconv.FormatInt(now.Add(wait).Unix(), 10)},
	}}
}

// SecondaryLimit refuses a burst. With no wait it sends no Retry-After.
func SecondaryLimit(wait time.Duration) Reply {
	header := http.Header{"X-Ratelimit-Remaining": {"4000"}}
	if wait > 0 {
		header.Set("Retry-After", strconv.Itoa(int(wait.Seconds())))
	}
	return Reply{Status: http.StatusForbidden, Header: header, Body: `{"message":"You have exceeded a secondary rate limit."}`}
}

// Hold keeps one reply back.
type Hold struct {
	// Arrived is closed once the request has come and taken effect.
	Arrived <-chan struct{}
	// Release lets the reply go. It may be called more than once.
	Release func()

	method   string
	arrived  chan struct{}
	released chan struct{}
}

// Hold keeps back the reply to the next request with the HTTP method ("" for
// any), until it is released, its client leaves or the test ends.
func (s *Server) Hold(method string) *Hold {
	h := &Hold{method: method, arrived: make(chan struct{}), released: make(chan struct{})}
	h.Arrived, h.Release = h.arrived, sync.OnceFunc(func() { close(h.released) })
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holds = append(s.holds, h)
	return h
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	reply, hold := s.answer(r)
	if hold != nil {
		close(hold.arrived)
		select {
		case <-hold.released:
		case <-r.Context().Done():
		case <-s.closing:
		}
	}
	maps.Copy(w.Header(), reply.Header())
	w.WriteHeader(reply.Code)
	_, _ = reply.Body.WriteTo(w)
}

func (s *Server) answer(r *http.Request) (reply *httptest.ResponseRecorder, hold *Hold) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, r.Method+" "+r.RequestURI)
	if i := slices.IndexFunc(s.holds, func(h *Hold) bool { return h.method == "" || h.method == r.Method }); i >= 0 {
		hold = s.holds[i]
		s.holds = slices.Delete(s.holds, i, i+1)
	}
	reply = httptest.NewRecorder()
	reply.Header().Set("Content-Type", "application/json; charset=utf-8")
	switch {
	case len(s.queued) > 0:
		s.queued[0].write(reply)
		s.queued = s.queued[1:]
	case r.Header.Get("Authorization") == "":
		Failure(http.StatusNotFound).write(reply)
	case r.Header.Get("Authorization") != "Bearer "+s.Token:
		Reply{Status: http.StatusUnauthorized, Body: `{"message":"Bad credentials"}`}.write(reply)
	default:
		s.routes.ServeHTTP(reply, r)
	}
	return reply, hold
}

func (r Reply) write(w http.ResponseWriter) {
	maps.Copy(w.Header(), r.Header)
	w.WriteHeader(r.Status)
	_, _ = w.Write([]byte(r.Body))
}

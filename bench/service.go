package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// service is what both systems' steps call. It answers at once, with 300 bytes.
type service struct {
	*httptest.Server
	calls atomic.Int64
	// marks gets the time of each call to /mark.
	marks chan time.Time
	peer  *http.Client
}

func startService() *service {
	s := &service{marks: make(chan time.Time, 16), peer: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}}}
	reply := fmt.Sprintf(`{"text":%q}`, answer[:289])
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.calls.Add(1); r.URL.Path == "/mark" {
			s.marks <- time.Now()
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, reply)
	}))
	return s
}

// bare makes a fan-out's calls with no engine at all, which no engine can beat.
func (s *service) bare() error {
	errs := make([]error, itemsAtOnce)
	var next atomic.Int64
	var callers sync.WaitGroup
	for i := range errs {
		callers.Go(func() {
			for n := next.Add(1); n <= manyItems && errs[i] == nil; n = next.Add(1) {
				_, errs[i] = s.call(http.MethodPost, int(n))
			}
		})
	}
	callers.Wait()
	return errors.Join(errs...)
}

// call is the peer's step.
func (s *service) call(method string, n int) (string, error) {
	req, err := http.NewRequest(method, s.URL+"/notes", strings.NewReader(fmt.Sprintf(`{"n":%d}`, n)))
	if err != nil {
		return "", err
	}
	resp, err := s.peer.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	return string(reply), err
}

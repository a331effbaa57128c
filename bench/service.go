package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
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

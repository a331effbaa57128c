// Package slacktest is a loopback server that speaks the format of Slack's
// incoming webhooks: JSON in, and one word of plain text out.
package slacktest

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"

	"github.com/tidwall/gjson"
)

// Token is the secret end of a Server's URL.
const Token = "planted0webhook0token"

const path = "/services/T0000/B0000/" + Token

// Server is one webhook. It stops when the test ends.
type Server struct {
	URL string
	// Messages receives the body of each accepted post, before the reply is sent.
	Messages chan gjson.Result
	refusals chan refusal
}

type refusal struct {
	status, retryAfter int
	word               string
}

// Start starts a Server.
func Start(t testing.TB) *Server {
	s := &Server{Messages: make(chan gjson.Result, 1000), refusals: make(chan refusal, 100)}
	server := httptest.NewServer(http.HandlerFunc(s.serve))
	t.Cleanup(server.Close)
	s.URL = server.URL + path
	return s
}

// Refuse queues a refusal for one post, such as 410 "channel_is_archived".
func (s *Server) Refuse(status int, word string) { s.refusals <- refusal{status: status, word: word} }

// Limit queues a 429 with a Retry-After for one post.
func (s *Server) Limit(seconds int) {
	s.refusals <- refusal{http.StatusTooManyRequests, seconds, "rate_limited"}
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	message, reply := gjson.ParseBytes(body), refusal{status: http.StatusBadRequest}
	switch {
	case r.URL.Path != path:
		reply = refusal{status: http.StatusNotFound, word: "no_service"}
	case r.Method != http.MethodPost || !gjson.ValidBytes(body):
		reply.word = "invalid_payload"
	case message.Get("text").Str == "" && !message.Get("blocks.0").Exists():
		reply.word = "no_text"
	default:
		select {
		case reply = <-s.refusals:
		default:
			s.Messages <- message
			reply = refusal{status: http.StatusOK, word: "ok"}
		}
	}
	if reply.retryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(reply.retryAfter))
	}
	w.WriteHeader(reply.status)
	_, _ = io.WriteString(w, reply.word)
}

package mcp

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// maxOpenForms is well under maxInFlight, so that calls which wait for a person never keep the answers from being read.
const maxOpenForms = 16

// session is a stdio connection. Before 2026-07-28 a client declares its capabilities
// once, and a form is a request from the server, which only such a connection can wait for.
// https://modelcontextprotocol.io/specification/2025-11-25/client/elicitation
type session struct {
	send func(message []byte)
	// ended is closed when no more answers can come.
	ended <-chan struct{}

	mu      sync.Mutex
	forms   bool
	sent    int
	waiting map[string]chan gjson.Result
}

// takes notes what a client declares, and reports whether the line was the answer to a form.
// It sees the lines in order, before they are handled side by side.
func (s *session) takes(text []byte) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	method := gjson.GetBytes(text, "method")
	if method.Str == string(mcp.MethodInitialize) {
		s.forms = declaresForms(gjson.GetBytes(text, "params.capabilities.elicitation"))
	}
	if method.Exists() || s.sent == 0 || !isJSON(text) {
		return false
	}
	response := gjson.ParseBytes(text)
	id := response.Get("id").Str
	if answer := s.waiting[id]; answer != nil {
		delete(s.waiting, id)
		answer <- response.Get("result")
	}
	return response.Get("result").Exists() || response.Get("error").Exists()
}

func (s *session) showsForms() bool {
	if s == nil {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.forms
}

// elicit shows a form, and waits for the client's result. A client's error gives an empty one.
func (s *session) elicit(ctx context.Context, form mcp.ElicitationParams) (gjson.Result, error) {
	s.mu.Lock()
	if len(s.waiting) >= maxOpenForms {
		s.mu.Unlock()
		return gjson.Result{}, errors.New("too many forms are open")
	}
	s.sent++
	id, answer := "form-"+strconv.Itoa(s.sent), make(chan gjson.Result, 1)
	s.waiting[id] = answer
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.waiting, id)
	}()

	// The oldest clients know no mode, and the others take none for a form.
	s.send(escapeLineBreaks(fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%q,"method":"elicitation/create","params":{"message":%s,"requestedSchema":%s}}`,
		id, jsonx.Must(form.Message), jsonx.Must(form.RequestedSchema))))
	ctx, cancel := context.WithTimeout(ctx, formLifetime)
	defer cancel()
	select {
	case result := <-answer:
		return result, nil
	case <-ctx.Done():
	case <-s.ended:
	}
	if len(answer) > 0 {
		return <-answer, nil
	}
	return gjson.Result{}, nil
}

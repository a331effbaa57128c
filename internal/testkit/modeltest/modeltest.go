// Package modeltest is a model server on loopback. It speaks Anthropic's
// Messages API, OpenAI's Chat Completions and Bedrock's Converse, and gives the
// answers and the refusals that a test scripts.
//
// An agent step takes its output as the answer. The copilot takes a copilot.Turn,
// of which the shortest is {"reply":"Hello."}.
package modeltest

import (
	"cmp"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/testkit/awsmodeltest"
)

const (
	// Key is the only API key that a Server takes.
	Key = "sk-the-key-of-a-test-model"
	// Model is the id that Env chooses. It has no price.
	Model = "test-model"
	// PromptTokens and CompletionTokens are what an answer uses, unless its Turn says otherwise.
	PromptTokens, CompletionTokens = 100, 20
)

// Providers are the wire formats that a Server speaks.
var Providers = []string{"anthropic", "openai", "bedrock"}

// Trouble is a way to turn a request away.
type Trouble int

// Bedrock has no credit, so NoCredit is its exceeded quota.
const (
	RateLimited Trouble = iota + 1
	Overloaded
	NoCredit
	NoQuota
	BadKey
)

// Turn is the response to one request: an answer, unless Trouble is set.
type Turn struct {
	Text                           string
	PromptTokens, CompletionTokens int
	// CutOff says that the answer ran into the request's limit.
	CutOff bool
	// Declined says that the model refused, or a filter stopped it.
	Declined bool
	// Message, if set, is the members of OpenAI's message after its role, in place of Text.
	Message string
	Trouble Trouble
	// RetryAfter is in seconds; zero sends no header.
	RetryAfter int
}

// Request is what a client sent.
type Request struct {
	Provider, Model, System string
	Messages                []Message
	MaxTokens               int64
	Header                  http.Header
	Body                    gjson.Result
}

// Message is one turn of a Request's conversation.
type Message struct{ Role, Text string }

// Server stops when the test ends.
type Server struct {
	URL string

	t        testing.TB
	mu       sync.Mutex
	script   []Turn
	respond  func(Request) Turn
	requests []Request
}

// New starts a Server. A request for which it has no response fails the test.
func New(t testing.TB) *Server {
	s, mux := &Server{t: t}, http.NewServeMux()
	for _, w := range []wire{anthropic, openai, bedrock} {
		mux.HandleFunc(w.route, func(rw http.ResponseWriter, r *http.Request) { s.serve(w, rw, r) })
	}
	server := httptest.NewServer(awsmodeltest.Guard(t, mux))
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// Env returns the settings, as NAME=VALUE, that point a hub at s. A hub on AWS
// reads no key from its environment: give it Key with set_secret, under KeyName.
// Bedrock signs with the process's AWS credentials.
func (s *Server) Env(provider string) []string {
	env := []string{"STEPWELL_MODEL=" + provider + ":" + Model, "STEPWELL_MODEL_URL=" + s.URL}
	switch provider {
	case "bedrock":
		return env
	case "openai":
		env[1] += "/v1"
	}
	return append(env, KeyName(provider)+"="+Key)
}

// KeyName is the secret that holds a provider's key.
func KeyName(provider string) string { return strings.ToUpper(provider) + "_API_KEY" }

// Script adds responses, which are used in order.
func (s *Server) Script(turns ...Turn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.script = append(s.script, turns...)
}

// Answer adds plain answers to the script.
func (s *Server) Answer(texts ...string) {
	for _, text := range texts {
		s.Script(Turn{Text: text})
	}
}

// Respond sets what answers once the script has run out.
func (s *Server) Respond(respond func(Request) Turn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.respond = respond
}

// Requests returns all that were received, in order.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

func (s *Server) serve(w wire, rw http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	req := read(w.provider, r, gjson.ParseBytes(body))
	turn := s.next(req, w.authorized(r.Header))
	rw.Header().Set("Content-Type", "application/json")
	if turn.RetryAfter > 0 {
		rw.Header().Set("Retry-After", strconv.Itoa(turn.RetryAfter))
	}
	turn.PromptTokens, turn.CompletionTokens = cmp.Or(turn.PromptTokens, PromptTokens), cmp.Or(turn.CompletionTokens, CompletionTokens)
	response := w.answer(turn, jsonx.Must(turn.Text), jsonx.Must(req.Model))
	if turn.Trouble != 0 {
		refusal := w.refusals[turn.Trouble]
		if turn.Trouble == BadKey {
			// Some servers repeat the key that they refuse.
			refusal.message += " " + r.Header.Get("X-Api-Key") + r.Header.Get("Authorization")
		}
		response = w.refuse(rw.Header(), refusal, jsonx.Must(refusal.message))
		rw.WriteHeader(refusal.status)
	}
	_, _ = io.WriteString(rw, response)
}

func (s *Server) next(req Request, authorized bool) Turn {
	s.mu.Lock()
	s.requests = append(s.requests, req)
	respond := s.respond
	switch {
	case !authorized:
		respond = func(Request) Turn { return Turn{Trouble: BadKey} }
	case len(s.script) > 0:
		turn := s.script[0]
		s.script, respond = s.script[1:], func(Request) Turn { return turn }
	}
	s.mu.Unlock()
	if respond == nil {
		s.t.Errorf("the model has no response for %.300s", req.Body.Raw)
		return Turn{Trouble: BadKey}
	}
	return respond(req)
}

func read(provider string, r *http.Request, body gjson.Result) Request {
	req := Request{
		Provider: provider, Model: cmp.Or(r.PathValue("model"), body.Get("model").Str), System: text(body.Get("system")), Header: r.Header, Body: body,
		MaxTokens: cmp.Or(body.Get("max_tokens").Int(), body.Get("max_completion_tokens").Int(), body.Get("inferenceConfig.maxTokens").Int()),
	}
	for _, m := range body.Get("messages").Array() {
		if role, content := m.Get("role").Str, text(m.Get("content")); role == "system" {
			req.System = content
		} else {
			req.Messages = append(req.Messages, Message{role, content})
		}
	}
	return req
}

// text reads content, which is a string or a list of blocks.
func text(content gjson.Result) string {
	var all strings.Builder
	for _, block := range content.Array() {
		all.WriteString(cmp.Or(block.Str, block.Get("text").Str))
	}
	return all.String()
}

// SetAWSIdentity gives the test's own process a made-up AWS identity, for Bedrock's signatures.
func SetAWSIdentity(t testing.TB) {
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test", "AWS_SESSION_TOKEN": "", "AWS_REGION": "us-east-1", "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_PROFILE": "", "AWS_BEARER_TOKEN_BEDROCK": "", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	} {
		t.Setenv(name, value)
	}
}

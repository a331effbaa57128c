package copilot_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/app/workers"
	"github.com/stepwell/stepwell/internal/testkit"
	"github.com/stepwell/stepwell/internal/testkit/modeltest"
)

const (
	owner   = testkit.OwnerToken
	hello   = `{"reply":"Hello."}`
	runNote = `{"reply":"Shall I?","actions":[{"label":"Run it","operation":"run_workflow","arguments":{"id":"note","executionMode":"local"}}]}`
)

type hub struct {
	*testkit.Hub
	model *modeltest.Server
}

func start(t *testing.T, opts ...testkit.Option) *hub {
	t.Helper()
	server := modeltest.New(t)
	for _, setting := range server.Env("anthropic") {
		name, value, _ := strings.Cut(setting, "=")
		opts = append(opts, testkit.WithSetting(name, value))
	}
	h := &hub{testkit.Start(t, opts...), server}
	h.Register(t, "{id: note, name: Note, version: 1, steps: {write: {description: Write a note., execution: agent}}}")
	return h
}

// ask has the model take these turns.
func (h *hub) ask(t *testing.T, token, question string, turns ...string) gjson.Result {
	t.Helper()
	h.model.Answer(turns...)
	return h.CallAs(t, token, "ask_assistant", fmt.Sprintf(`{"messages":[{"role":"user","content":%q}]}`, question))
}

// post asks without waiting, and returns the arguments that name the conversation.
func (h *hub) post(t *testing.T, token string) string {
	t.Helper()
	reply := h.CallAs(t, token, "ask_assistant", `{"messages":[{"role":"user","content":"Well?"}],"waitSeconds":0}`)
	expect(t, reply, "status", "pending")
	return conversationOf(reply)
}

func conversationOf(reply gjson.Result) string {
	return fmt.Sprintf(`{"conversationId":%s}`, reply.Get("conversationId").Raw)
}

func confirming(proposal gjson.Result, key string) string {
	return fmt.Sprintf(`{"actionId":%q,"idempotencyKey":%q}`, proposal.Get("actions.0.id").Str, key)
}

func (h *hub) work(t *testing.T) {
	t.Helper()
	if err := workers.Finish(t.Context(), h.App); err != nil {
		t.Fatal(err)
	}
}

// told returns the last thing that the model was told.
func (h *hub) told() gjson.Result {
	requests := h.model.Requests()
	messages := requests[len(requests)-1].Messages
	return gjson.Parse(messages[len(messages)-1].Text)
}

// expect takes paths and their values in turn.
func expect(t *testing.T, reply gjson.Result, pairs ...string) {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if got := reply.Get(pairs[i]).String(); got != pairs[i+1] {
			t.Fatalf("%s is %q, want %q, in %.1500s", pairs[i], got, pairs[i+1], reply.Raw)
		}
	}
}

func contains(t *testing.T, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Fatalf("%q is not in %.1500s", part, text)
	}
}

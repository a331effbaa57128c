package copilot_test

import (
	"fmt"
	"testing"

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
	opts = append(opts, testkit.WithSettings(server.Env("anthropic")...))
	h := &hub{testkit.New(t, opts...), server}
	h.Register(t, testkit.Workflow("note", "steps: {write: {description: Write a note., execution: agent}}"))
	return h
}

// ask has the model take these turns.
func (h *hub) ask(t *testing.T, token, question string, turns ...string) testkit.Reply {
	t.Helper()
	h.model.Answer(turns...)
	return h.As(token).Do(t, "ask_assistant", `{"messages":[{"role":"user","content":%q}]}`, question)
}

// post asks without waiting, and returns the arguments that name the conversation.
func (h *hub) post(t *testing.T, token string) string {
	t.Helper()
	reply := h.As(token).Do(t, "ask_assistant", `{"messages":[{"role":"user","content":"Well?"}],"waitSeconds":0}`)
	reply.Want("status=pending")
	return conversationOf(reply)
}

func conversationOf(reply testkit.Reply) string {
	return fmt.Sprintf(`{"conversationId":%s}`, reply.Get("conversationId").Raw)
}

func confirming(proposal testkit.Reply, key string) string {
	return fmt.Sprintf(`{"actionId":%q,"idempotencyKey":%q}`, proposal.Get("actions.0.id").Str, key)
}

// told returns the last thing that the model was told.
func (h *hub) told(t *testing.T) testkit.Reply {
	requests := h.model.Requests()
	messages := requests[len(requests)-1].Messages
	return testkit.JSON(t, messages[len(messages)-1].Text)
}

package app_test

import (
	"testing"

	"github.com/stepwell/stepwell/internal/testkit"
	"github.com/stepwell/stepwell/internal/testkit/modeltest"
)

// newCopilotWorld has a model, which has proposed $action in $conversation.
func newCopilotWorld(t testing.TB, opts ...testkit.Option) *world {
	t.Helper()
	server := modeltest.New(t)
	server.Answer(`{"reply":"Here.","actions":[{"operation":"create_run_draft","arguments":{"id":"note"}}]}`)
	opts = append(opts, testkit.WithSettings(server.Env("openai")...))
	w := newWorld(t, opts...)
	w.values["conversation"] = w.Do(t, "ask_assistant", samples["ask_assistant"]).Get("conversationId").Raw
	w.Work(t)
	w.values["action"] = w.Do(t, "get_copilot_conversation", w.fill(t, `{"id":$conversation}`)).Get("actions.0.id").Raw
	return w
}

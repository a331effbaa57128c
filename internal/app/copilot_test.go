package app_test

import (
	"strings"
	"testing"

	"github.com/stepwell/stepwell/internal/app/workers"
	"github.com/stepwell/stepwell/internal/testkit"
	"github.com/stepwell/stepwell/internal/testkit/modeltest"
)

// newCopilotWorld has a model, which has proposed $action in $conversation.
func newCopilotWorld(t testing.TB, opts ...testkit.Option) *world {
	t.Helper()
	server := modeltest.New(t)
	server.Answer(`{"reply":"Here.","actions":[{"operation":"create_run_draft","arguments":{"id":"note"}}]}`)
	for _, setting := range server.Env("openai") {
		name, value, _ := strings.Cut(setting, "=")
		opts = append(opts, testkit.WithSetting(name, value))
	}
	w := newWorld(t, opts...)
	w.values["conversation"] = w.Call(t, "ask_assistant", samples["ask_assistant"]).Get("conversationId").Raw
	if err := workers.Finish(t.Context(), w.App); err != nil {
		t.Fatal(err)
	}
	w.values["action"] = w.Call(t, "get_copilot_conversation", w.fill(t, `{"id":$conversation}`)).Get("actions.0.id").Raw
	return w
}

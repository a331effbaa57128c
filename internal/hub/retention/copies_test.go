package retention_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestPurgeTakesTheInputFromDraftsAndStoredReplies(t *testing.T) {
	hub, l, _ := start(t)
	draft := func(word string) string {
		return hub.Do(t, "create_run_draft", `{"id":"note","input":{"title":%q}}`, word).Get("draft.id").Str
	}
	submit := fmt.Sprintf(`{"draftId":%q,"idempotencyKey":"submit"}`, draft("ORCHID"))
	other := draft("LUPIN")
	id := hub.Do(t, "submit_run_draft", submit).Get("run.id").Str
	hub.Do(t, "cancel_run", `{"runId":%q,"idempotencyKey":"cancel"}`, id)
	for range 2 {
		if reply := hub.Do(t, "purge_run", `{"runId":%q,"idempotencyKey":"purge"}`, id); !reply.Get("purged").Bool() {
			t.Fatalf("the purge answered %s", reply)
		}
	}
	for key, stored := range l.items {
		if strings.Contains(string(stored.Data), "ORCHID") {
			t.Errorf("%v still holds the input", key)
		}
	}
	if reply := hub.Do(t, "submit_run_draft", submit); !strings.Contains(reply.Get("error").Str, "purged") {
		t.Errorf("the repeated request got %s", reply)
	}
	if left := hub.Do(t, "list_run_drafts", `{}`).Get("drafts.#.id").Raw; left != `["`+other+`"]` {
		t.Errorf("the drafts left are %s", left)
	}
}

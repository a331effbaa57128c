package ops_test

import (
	"testing"

	"github.com/stepwell/stepwell/internal/testkit"
)

func TestChangesAndDenialsListNewestFirst(t *testing.T) {
	hub := testkit.Start(t)
	const secret = `{"key":"A","value":"a-value"}`
	hub.CallAs(t, hub.Mint(t, "agent"), "set_secret", secret)
	hub.Call(t, "set_secret", secret)
	first := hub.Call(t, "get_audit_log", `{"limit":2}`)
	rest := hub.Call(t, "get_audit_log", map[string]string{"cursor": first.Get("nextCursor").Str})
	const rows = "audit.#.[actor,action]"
	if got := first.Get(rows).Raw + rest.Get(rows).Raw; got != `[["owner","secret.set"],["agent","access.denied"]][["owner","token.created"]]` {
		t.Errorf("got %s", got)
	}
}

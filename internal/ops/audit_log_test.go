package ops_test

import (
	"testing"

	"github.com/stepwell/stepwell/internal/testkit"
)

func TestChangesAndDenialsListNewestFirst(t *testing.T) {
	hub := testkit.New(t, testkit.Live())
	const secret = `{"key":"A","value":"a-value"}`
	hub.As(hub.Mint(t, "agent")).Do(t, "set_secret", secret)
	hub.Do(t, "set_secret", secret)
	first := hub.Do(t, "get_audit_log", `{"limit":2}`)
	rest := hub.Do(t, "get_audit_log", map[string]string{"cursor": first.Get("nextCursor").Str})
	const rows = "audit.#.[actor,action]"
	if got := first.Get(rows).Raw + rest.Get(rows).Raw; got != `[["owner","secret.set"],["agent","access.denied"]][["owner","token.created"]]` {
		t.Errorf("got %s", got)
	}
}

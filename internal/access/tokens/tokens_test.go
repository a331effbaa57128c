package tokens_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stepwell/stepwell/internal/access/tokens"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/storage/store"
	"github.com/stepwell/stepwell/internal/storage/store/storetest"
	"github.com/stepwell/stepwell/internal/testkit"
)

func admitted(t *testing.T, hub *testkit.Hub, token string) bool {
	t.Helper()
	status, _, err := hub.Post(t.Context(), token, `{"jsonrpc":"2.0","id":1,"method":"ping"}`)
	if err != nil || status != http.StatusOK && status != http.StatusUnauthorized {
		t.Fatalf("got %d, %v", status, err)
	}
	return status == http.StatusOK
}

func TestATokenWorksUntilRevokedOrExpired(t *testing.T) {
	clock := testkit.NewClock()
	hub := testkit.New(t, testkit.WithClock(clock))
	agent := hub.Mint(t, "agent")
	me := hub.As(agent).Do(t, "whoami", nil).Get("token")
	if me.Get("name").Str != "agent" || me.Get("scopes").Raw != `["api","mcp"]` {
		t.Errorf("whoami: %s", me.Raw)
	}
	if got := hub.As(agent).Do(t, "create_token", `{"name":"more"}`); got.Get("status").Int() != 403 {
		t.Errorf("an agent minted: %s", got.Raw)
	}
	hub.Do(t, "revoke_token", map[string]string{"id": me.Get("id").Str})
	brief := hub.Do(t, "create_token", `{"name":"brief","preset":"read-only","expiresInDays":0.5}`).Get("token.token").Str
	clock.Advance(12*time.Hour - time.Millisecond)
	if admitted(t, hub, agent) || !admitted(t, hub, brief) {
		t.Error("only the revoked token should be refused")
	}
	clock.Advance(time.Millisecond)
	if admitted(t, hub, brief) {
		t.Error("an expired token was admitted")
	}
	if got := hub.Do(t, "list_tokens", nil); got.Get("tokens.#.active").Raw != "[false,false]" || strings.Contains(got.Raw, tokens.Digest(brief)) {
		t.Errorf("list_tokens: %s", got.Raw)
	}
}

func TestATokenIsShownOnceAndNeverStored(t *testing.T) {
	var stored strings.Builder
	hub := testkit.New(t, testkit.WithBackend(func(b store.Backend) store.Backend {
		return &storetest.Faulty{Backend: b, Before: func(writes []store.Write) error {
			for _, w := range writes {
				stored.WriteString(w.Item.PK + w.Item.SK + string(w.Item.Data))
			}
			return nil
		}}
	}))
	const args = `{"name":"ci","idempotencyKey":"k"}`
	first, again := hub.Do(t, "create_token", args).Get("token"), hub.Do(t, "create_token", args).Get("token")
	if again.Get("id").Str != first.Get("id").Str || again.Get("token").Exists() || strings.Contains(stored.String(), first.Get("token").Str) {
		t.Errorf("first %s\nagain %s\nstored %s", first.Raw, again.Raw, stored.String())
	}
}

func TestCreateRefusals(t *testing.T) {
	hub := testkit.New(t)
	hub.Mint(t, "Release Lead")
	for args, want := range map[string]int64{
		`{"name":"Release Lead"}`: 0, `{"name":"release lead"}`: 409, `{"name":"ReleaseLead"}`: 409,
		`{"name":"Ow ner"}`: 400, `{"name":" "}`: 400, `{"name":"a "}`: 400, `{"name":"a  b"}`: 400,
		`{"name":"a\nb"}`: 400, `{"name":"a\u200b"}`: 400, `{"name":"\u3164"}`: 400,
		`{"name":"a","scopes":["root"]}`: 400, `{"name":"a","scopes":[]}`: 400,
		`{"name":"a","preset":"root"}`: 400, `{"name":"a","preset":"admin","scopes":["read"]}`: 400,
	} {
		if got := hub.Do(t, "create_token", args); got.Get("status").Int() != want {
			t.Errorf("%s: %s", args, got.Raw)
		}
	}
}

func TestCostOfAuthentication(t *testing.T) {
	var meter *storetest.Meter
	clock := testkit.NewClock()
	hub := testkit.New(t, testkit.WithClock(clock), testkit.WithBackend(func(b store.Backend) store.Backend {
		meter = storetest.NewMeter(b)
		return meter
	}))
	token := hub.Mint(t, "agent")
	for i, c := range []struct {
		token      string
		wait       time.Duration
		gets, puts int
	}{{token, 0, 1, 1}, {token, time.Minute, 1, 0}, {token, 4 * time.Minute, 1, 1}, {token + "0", 0, 0, 0}, {"stw_", 0, 0, 0}, {testkit.OwnerToken, 0, 0, 0}} {
		clock.Advance(c.wait)
		meter.Take()
		admitted(t, hub, c.token)
		if used := meter.Take(); used.Gets != c.gets || used.Puts != c.puts || used.Queries+used.Transactions != 0 {
			t.Errorf("request %d: %+v", i, used)
		}
	}
}

func TestRecordingAUseCannotUndoARevocation(t *testing.T) {
	hub := testkit.New(t)
	minted := hub.Do(t, "create_token", `{"name":"agent"}`).Get("token")
	db := hub.Backends.DB
	slow, _ := tokens.New(store.New(&storetest.Faulty{Backend: db.Backend, Before: func([]store.Write) error {
		hub.Do(t, "revoke_token", map[string]string{"tokenId": minted.Get("id").Str})
		return nil
	}}, db.Blobs), hub.App.Clock, "")
	if _, _, err := slow.Authenticate(t.Context(), minted.Get("token").Str); err != nil || admitted(t, hub, minted.Get("token").Str) {
		t.Errorf("the token is still admitted, or %v", err)
	}
}

func TestTheLastAdminStaysOnlyWithoutAnOwner(t *testing.T) {
	hub := testkit.New(t)
	ownerless, _ := tokens.New(hub.Backends.DB, hub.App.Clock, "")
	reg := ops.NewRegistry(hub.Backends.DB, hub.App.Clock, hub.Log)
	ownerless.Declare(reg)
	admin := func() jsonx.Raw {
		return jsonx.Must(map[string]string{"tokenId": hub.Do(t, "create_token", `{"name":"a","preset":"admin"}`).Get("token.id").Str})
	}
	first, last := admin(), admin()
	if _, err := reg.Invoke(t.Context(), ops.Origin{Caller: ops.Owner}, "revoke_token", first); err != nil {
		t.Fatal(err)
	}
	if _, err := reg.Invoke(t.Context(), ops.Origin{Caller: ops.Owner}, "revoke_token", last); err == nil || !strings.Contains(err.Error(), "last active admin") {
		t.Errorf("without an owner: %v", err)
	}
	if got := hub.Do(t, "revoke_token", last); !got.Get("token.revokedAt").Exists() {
		t.Errorf("with an owner: %s", got.Raw)
	}
}

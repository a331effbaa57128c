package oauth_test

import (
	"crypto/ed25519"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/stepwell/stepwell/internal/access/oauth"
	"github.com/stepwell/stepwell/internal/app"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/testkit"
)

const hubURL = "https://hub.example"

// world is a hub and its issuer.
type world struct {
	*testkit.Hub
	t       *testing.T
	clock   *testkit.Clock
	issuer  string
	key     atomic.Pointer[jose.JSONWebKey]
	down    atomic.Bool
	fetches atomic.Int32
}

func newKey(id string) *jose.JSONWebKey {
	_, private, _ := ed25519.GenerateKey(nil)
	return &jose.JSONWebKey{Key: private, KeyID: id, Algorithm: string(jose.EdDSA)}
}

// start takes the names and values of settings in turn.
func start(t *testing.T, settings ...string) *world {
	w := &world{t: t, clock: testkit.NewClock()}
	w.key.Store(newKey("first"))
	issuer := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		switch {
		case w.down.Load():
			out.WriteHeader(http.StatusBadGateway)
		case r.URL.Path == "/.well-known/oauth-authorization-server/realm":
			fmt.Fprintf(out, `{"issuer":%q,"jwks_uri":"http://%s/keys"}`, w.issuer, r.Host)
		case r.URL.Path == "/keys":
			w.fetches.Add(1)
			fmt.Fprintf(out, `{"keys":[{"kty":"future"},%s]}`, jsonx.Must(w.key.Load().Public()))
		default:
			http.NotFound(out, r)
		}
	}))
	t.Cleanup(issuer.Close)
	w.issuer = issuer.URL + "/realm/"
	opts := []testkit.Option{testkit.WithClock(w.clock), testkit.WithWorker()}
	settings = append([]string{"STEPWELL_OIDC_ISSUER", w.issuer, "STEPWELL_PUBLIC_URL", hubURL}, settings...)
	for i := 0; i < len(settings); i += 2 {
		opts = append(opts, testkit.WithSettings(settings[i]+"="+settings[i+1]))
	}
	w.Hub = testkit.New(t, opts...)
	return w
}

// claims replace those of a good token; nil removes one.
type claims = map[string]any

func (w *world) token(changes claims) string { return w.sign(w.key.Load(), changes) }

func (w *world) sign(key *jose.JSONWebKey, changes claims) string {
	w.t.Helper()
	all := claims{"iss": w.issuer, "aud": hubURL + "/mcp", "sub": "u1", "exp": int64(w.clock.Now())/1000 + 300, "scope": "openid stepwell"}
	maps.Copy(all, changes)
	maps.DeleteFunc(all, func(_ string, v any) bool { return v == nil })
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.SignatureAlgorithm(key.Algorithm), Key: key}, nil)
	if err != nil {
		w.t.Fatal(err)
	}
	signed, err := signer.Sign(jsonx.Must(all))
	if err != nil {
		w.t.Fatal(err)
	}
	token, _ := signed.CompactSerialize()
	return token
}

// want compares with a refusal's status, or with the caller's name and scopes.
func (w *world) want(why, token, want string) {
	w.t.Helper()
	status, me := w.REST(w.t, token, http.MethodGet, "/api/me", nil)
	got := fmt.Sprint(status)
	if status == http.StatusOK {
		got = fmt.Sprint(me.Get("token.name"), " ", me.Get("token.scopes").Array())
	}
	if got != want {
		w.t.Errorf("%s: got %s, want %s", why, got, want)
	}
}

const agent = "oidc:u1 [mcp]"

func TestOnlyAValidTokenForThisHubIsAccepted(t *testing.T) {
	w := start(t)
	now := int64(w.clock.Now()) / 1000
	for _, bad := range []claims{
		{"aud": "https://other.example"}, {"aud": hubURL + ".other.example"}, {"aud": w.URL}, {"aud": nil},
		{"iss": strings.TrimSuffix(w.issuer, "/")}, {"exp": now - 60}, {"exp": nil}, {"nbf": now + 60}, {"sub": nil},
	} {
		w.want(fmt.Sprint(bad), w.token(bad), "401")
	}
	w.want("a shared secret", w.sign(&jose.JSONWebKey{Key: make([]byte, 32), KeyID: "first", Algorithm: "HS256"}, nil), "401")
	w.want("no signature", "eyJhbGciOiJub25lIn0."+strings.Split(w.token(nil), ".")[1]+".", "401")
	w.want("the owner", testkit.OwnerToken, "owner [admin]")
	w.want("a minted token", w.Mint(t, "ci", "read"), "ci [read]")
	if n := w.fetches.Load(); n != 0 {
		t.Errorf("keys were fetched %d times before any token needed them", n)
	}
	w.want("another key", w.sign(newKey("first"), nil), "401")
	w.want("an invisible name", w.token(claims{"sub": "u\u200b1"}), "401")
	for _, aud := range []any{hubURL, hubURL + "/", []string{"other", hubURL + "/mcp"}} {
		w.want(fmt.Sprint(aud), w.token(claims{"aud": aud}), agent)
	}
	w.want("asking for more", w.token(claims{"scope": "stepwell admin approvals"}), agent)
	w.want("no grant", w.token(claims{"scope": "admin approvals mcp"}), "403")
	w.want("scp", w.token(claims{"scope": nil, "scp": []string{"stepwell"}}), agent)
}

func TestGrantsAndNames(t *testing.T) {
	w := start(t, "STEPWELL_OIDC_NAME_CLAIM", "email", "STEPWELL_OIDC_GRANTS",
		"approvals:cognito:groups=leads, read:realm_access.roles=viewer, admin:https://hub.example/roles=ops")
	for want, c := range map[string]claims{
		"oidc:owner [approvals]": {"cognito:groups": []string{"x", "leads"}},
		"oidc:owner [read]":      {"realm_access": claims{"roles": []string{"viewer"}}},
		"oidc:owner [admin]":     {"https://hub.example/roles": "ops"},
		"403":                    {"cognito:groups": "not leads"},
		"401":                    {"cognito:groups": "leads", "email_verified": false},
	} {
		all := claims{"email": "owner", "email_verified": true}
		maps.Copy(all, c)
		w.want(fmt.Sprint(c), w.token(all), want)
	}
	if reply := w.Do(t, "create_token", `{"name":"OIDC :owner"}`); !strings.Contains(reply.Get("error").Str, "reserved") {
		t.Errorf("a token took a signed-in name: %s", reply.Raw)
	}
}

func TestASignedInApproverDecides(t *testing.T) {
	w := start(t, "STEPWELL_OIDC_GRANTS", "approvals:scope=stepwell")
	id := w.Do(t, "create_approval", `{"title":"Go?","approvers":["oidc:u1"],"idempotencyKey":"k"}`).Get("approval.id").Str
	for _, c := range []struct {
		sub    string
		status int64
	}{{"u2", http.StatusForbidden}, {"u1", 0}} {
		reply := w.As(w.token(claims{"sub": c.sub})).Do(t, "approve_run", `{"approvalId":"`+id+`","idempotencyKey":"k"}`)
		if reply.Get("status").Int() != c.status || reply.Get("error").Exists() != (c.status != 0) {
			t.Errorf("%s got %s", c.sub, reply.Raw)
		}
	}
}

func TestKeysAreCachedAndRotate(t *testing.T) {
	w := start(t)
	var all sync.WaitGroup
	for i := range 20 {
		token := w.sign(newKey(fmt.Sprint(i)), nil)
		all.Go(func() { w.want("an unknown key", token, "401") })
	}
	all.Wait()
	old := w.token(nil)
	w.want("a known key", old, agent)
	if n := w.fetches.Load(); n != 1 {
		t.Errorf("keys were fetched %d times", n)
	}
	w.key.Store(newKey("second"))
	w.clock.Advance(10 * time.Second)
	w.want("a new key", w.token(nil), agent)
	w.want("the key that it replaced", old, "401")

	withdrawn := w.key.Swap(newKey("third"))
	w.clock.Advance(10 * time.Minute)
	w.want("a withdrawn key", w.sign(withdrawn, nil), "401")
}

func TestAnIssuerThatIsDownIsNotABadToken(t *testing.T) {
	w := start(t)
	w.down.Store(true)
	w.want("no keys yet", w.token(nil), "503")
	w.want("the owner", testkit.OwnerToken, "owner [admin]")
	w.down.Store(false)
	w.clock.Advance(10 * time.Second)
	w.want("back up", w.token(nil), agent)
	w.down.Store(true)
	w.clock.Advance(30 * time.Minute)
	w.want("a known key", w.token(nil), agent)
	w.want("an unknown key", w.sign(newKey("second"), nil), "503")
	w.clock.Advance(30 * time.Minute)
	w.want("a key too old to trust", w.token(nil), "503")
}

func TestLaterWorkHoldsUntilTheTokenExpires(t *testing.T) {
	w := start(t)
	var was ops.Caller
	if err := jsonx.Unmarshal([]byte(w.As(w.token(nil)).Do(t, "whoami", nil).Get("token").Raw), &was); err != nil {
		t.Fatal(err)
	}
	for _, want := range []bool{true, false} {
		if caller, holds, err := w.Tokens.Caller(t.Context(), was); err != nil || holds != want || caller.Name != "oidc:u1" {
			t.Errorf("got %v, %t, %v; want %t", caller, holds, err, want)
		}
		w.clock.Advance(6 * time.Minute)
	}
}

func TestClientsAreToldWhereToSignIn(t *testing.T) {
	const document = "/.well-known/oauth-protected-resource"
	w, plain := start(t), testkit.New(t, testkit.Live())
	for hub, want := range map[*testkit.Hub]string{w.Hub: `Bearer resource_metadata="` + hubURL + document + `/mcp", scope="stepwell"`, plain: "Bearer"} {
		response, body, err := hub.Send(t.Context(), "", http.MethodPost, "/mcp", "{}")
		if err != nil || response.Header.Get("WWW-Authenticate") != want || string(body) != `{"error":"Unauthorized"}` {
			t.Errorf("got %v %s %v, want %s", response.Response, body, err, want)
		}
	}
	for _, suffix := range []string{"", "/mcp"} {
		if _, got := w.REST(t, "", http.MethodGet, document+suffix, nil); got.Get("resource").Str != hubURL+suffix || got.Get("authorization_servers.0").Str != w.issuer {
			t.Errorf("metadata is %s", got.Raw)
		}
		if status, _ := plain.REST(t, "", http.MethodGet, document+suffix, nil); status != http.StatusNotFound {
			t.Errorf("without an issuer, metadata is %d", status)
		}
	}
}

func TestBadSettingsAreRefused(t *testing.T) {
	env := map[string]string{"STEPWELL_OIDC_ISSUER": "http://issuer.example", "STEPWELL_OIDC_GRANTS": "root:groups=x"}
	_, err := app.ReadSettings(func(name string) string { return env[name] })
	for name := range env {
		if err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s is not named in %v", name, err)
		}
	}
	if _, err := oauth.New(oauth.Settings{Issuer: "https://issuer.example"}, "", nil, nil); err == nil {
		t.Error("an issuer was taken with no audience")
	}
}

func FuzzParseGrants(f *testing.F) {
	f.Add("mcp:scope=a, admin:https://x/y=b=c")
	f.Fuzz(func(t *testing.T, text string) {
		grants, _ := oauth.ParseGrants(text)
		for _, g := range grants {
			if again, err := oauth.ParseGrants(fmt.Sprintf("%s:%s=%s", g.Scope, g.Claim, g.Value)); err != nil || len(again) != 1 || again[0] != g {
				t.Errorf("%v reads back as %v, %v", g, again, err)
			}
		}
	})
}

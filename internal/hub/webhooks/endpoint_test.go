package webhooks_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stepwell/stepwell/internal/storage/store"
	"github.com/stepwell/stepwell/internal/testkit"
)

const (
	inbox        = "/api/workflow-endpoints/inbox"
	feedback     = `{"feedback":"Too slow."}`
	unauthorized = `{"error":"Unauthorized"}`
)

var bearer = []string{"Authorization", "Bearer " + secret}

func (h *hub) upsert(t *testing.T, fields string) testkit.Reply {
	t.Helper()
	return h.Do(t, "upsert_workflow_endpoint", `{"endpoint":{"slug":"inbox",`+fields+`}}`)
}

func withInbox(t *testing.T, fields string, opts ...testkit.Option) *hub {
	t.Helper()
	h := start(t, opts...)
	h.Register(t, source("orders", ""))
	h.upsert(t, fmt.Sprintf(`"capabilitySlug":"orders","secret":%q,%s`, secret, fields)).Want("endpoint.url=" + h.URL + "/webhooks/workflow-endpoints/inbox")
	h.commits()
	return h
}

func TestOnlyItsSecretOpensAnEndpoint(t *testing.T) {
	h := withInbox(t, `"name":"Inbox","repo":"example/ledger"`)
	for _, path := range []string{inbox, "/webhooks/workflow-endpoints/inbox"} {
		h.post(t, path, feedback, 401, unauthorized)
		h.post(t, path, feedback, 401, unauthorized, "Authorization", "Bearer wrong")
		h.post(t, path+"2", feedback, 401, unauthorized, bearer...)
		h.post(t, path, feedback, 401, "nauthorized", "Authorization", "Bearer "+testkit.OwnerToken)
	}
	if status, _ := h.REST(t, secret, http.MethodGet, inbox, nil); status != 401 || h.commits() > 0 {
		t.Errorf("reading with the secret got %d, or a refusal wrote something", status)
	}
	id := h.post(t, inbox, `{"feedback":"Too slow.","budget":{"maxTokens":9}}`, 202, `"deduped":false`, bearer...).Get("run.id")
	run := h.run(t, id)
	run.Want(`input={"title":"Inbox","repo":"example/ledger","untrustedFeedback":"Too slow."}`)
	run.Want(`origin={"type":"workflow-endpoint","label":"Inbox"}`)
	h.post(t, "/webhooks/workflow-endpoints/inbox", feedback, 202, "statusUrl", "X-Smithers-Endpoint-Secret", secret)
	h.Do(t, "submit_workflow_endpoint", `{"endpointSlug":"inbox","secret":%q,"payload":%s}`, secret, feedback).Want("deduped=true")

	stored, err := h.Backends.DB.Begin().Query(t.Context(), store.Query{PK: "endpoints", Limit: 1})
	if err != nil {
		t.Fatal(err)
	}
	shown := h.Do(t, "list_workflow_endpoints", nil).Raw + h.Do(t, "get_audit_log", nil).Raw
	if strings.Contains(shown+string(stored[0].Data), secret) || strings.Contains(shown, "digest") {
		t.Errorf("the secret is in %s or %s", shown, stored[0].Data)
	}

	h.upsert(t, `"secret":"short"`).Want("warnings.#=1")
	h.post(t, inbox, feedback, 401, unauthorized, bearer...)
	h.post(t, inbox, feedback, 202, `"deduped":true`, "Authorization", "Bearer short")
	h.Do(t, "delete_workflow", `{"id":"orders"}`)
	h.post(t, inbox, feedback, 404, "workflow_disabled", "Authorization", "Bearer short")
	h.upsert(t, `"enabled":false`).Want("endpoint.repo=example/ledger")
	h.post(t, inbox, feedback, 401, unauthorized, "Authorization", "Bearer short")
}

func TestAnEndpointChecksInOrder(t *testing.T) {
	h := withInbox(t, `"maxPayloadBytes":10000,"rateLimitCount":2`)
	h.post(t, inbox, feedback, 202, `"deduped":false`, bearer...)
	h.post(t, inbox, feedback, 202, `"deduped":true`, bearer...)
	h.post(t, inbox, strings.Repeat("x", 10001), 401, unauthorized)
	h.post(t, inbox, strings.Repeat("x", 10001), 413, "10000 bytes", bearer...)
	for _, body := range []string{"{", "[]", "{}", `{"feedback":3}`, `{"feedback":"` + strings.Repeat("x", 8001) + `"}`} {
		h.post(t, inbox, body, 400, "", bearer...)
	}
	h.Clock.Advance(15 * time.Second)
	if response, _, err := h.Send(t.Context(), secret, http.MethodPost, inbox, feedback); err != nil || response.StatusCode != http.StatusTooManyRequests || response.Header.Get("Retry-After") != "45" {
		t.Errorf("over the limit: %v, %v", response, err)
	}
	h.Clock.Advance(45 * time.Second)
	h.post(t, inbox, feedback, 202, `"deduped":true`, bearer...)
	h.Clock.Advance(9 * time.Minute)
	h.post(t, inbox, feedback, 202, `"deduped":false`, bearer...)
	h.upsert(t, `"dedupeWindowMs":0`)
	h.post(t, inbox, feedback, 202, `"deduped":false`, bearer...)
}

func TestPayloadMode(t *testing.T) {
	h := withInbox(t, `"config":{"inputMode":"payload","title":"An order","input":{"shop":"north"}}`)
	hash := fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(`{"a":{"x":9007199254740993},"b":1}`)))
	first := h.post(t, inbox, `{"b":1, "a":{"x":9007199254740993}}`, 202, hash, bearer...)
	h.run(t, first.Get("run.id")).Want(
		"input=" + `{"shop":"north","title":"An order","payload":{"b":1,"a":{"x":9007199254740993}},"payloadHash":"` + hash + `"}`)
	h.post(t, inbox, `{"a":{"x":9007199254740993},"b":1}`, 202, first.Get("run.id").Str, bearer...)
	h.post(t, inbox, `{"a":{"x":9007199254740992},"b":1}`, 202, `"deduped":false`, bearer...)
}

func TestTheRateLimitHoldsAcrossServers(t *testing.T) {
	home := testkit.WithHome(t.TempDir())
	hubs := []*hub{withInbox(t, `"rateLimitCount":5`, home), start(t, home)}
	var started atomic.Int64
	var senders sync.WaitGroup
	for i := range 12 {
		senders.Go(func() {
			response, reply, err := hubs[i%2].Send(t.Context(), secret, http.MethodPost, inbox, fmt.Sprintf(`{"feedback":"Note %d"}`, i))
			if err == nil && response.StatusCode == http.StatusAccepted {
				started.Add(1)
			} else if err != nil || response.StatusCode != http.StatusTooManyRequests {
				t.Errorf("got %s, %v", reply, err)
			}
		})
	}
	senders.Wait()
	hubs[1].Do(t, "list_runs", nil).Want("runs.#=5")
	if started.Load() != 5 {
		t.Errorf("%d were accepted", started.Load())
	}
}

func TestBadEndpointsAreRefused(t *testing.T) {
	h := listening(t, "")
	h.Register(t, source("payroll", ""))
	h.Do(t, "update_workflow", `{"id":"payroll","workflow":{"adminOnly":true}}`)
	for body, want := range map[string]string{
		`{"slug":"a","workflow":"orders"}`:                                        "endpoint.secret",
		`{"slug":"a/b","workflow":"orders","secret":"s"}`:                         "endpoint.slug",
		`{"slug":"a","workflow":"nothing","secret":"s"}`:                          "no workflow",
		`{"slug":"a","workflow":"payroll","secret":"s"}`:                          "admins only",
		`{"slug":"a","workflow":"orders","secret":"s","rateLimitCount":0}`:        "rateLimitCount",
		`{"slug":"a","workflow":"orders","secret":"s","config":{"input":[]}}`:     "config.input",
		`{"slug":"a","workflow":"orders","secret":"s","config":{"inputMode":""}}`: "inputMode",
	} {
		if status, reply := h.REST(t, testkit.OwnerToken, http.MethodPost, "/api/workflow-endpoints", body); status/100 != 4 || !strings.Contains(reply.Raw, want) {
			t.Errorf("%s: got %d %s, want %s", body, status, reply.Raw, want)
		}
	}
}

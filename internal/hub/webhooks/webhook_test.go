package webhooks_test

import (
	"crypto/hmac"
	"crypto/sha1" //nolint:gosec // One of the algorithms under test.
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/testkit"
)

// secret is the one in GitHub's published example of a signature.
const secret = "It's a Secret to Everybody"

type hub struct {
	*testkit.Hub
}

func start(t *testing.T, opts ...testkit.Option) *hub {
	t.Helper()
	h := &hub{}
	h.Hub = testkit.New(t, append(opts, testkit.WithMeter())...)
	return h
}

func source(id, rest string) string {
	return testkit.Workflow(id, "steps:\n  read: {description: Read it., execution: agent}\n"+rest+"\n")
}

// listening returns a hub with the workflow "orders" and the secret HOOK.
func listening(t *testing.T, rest string) *hub {
	t.Helper()
	h := start(t)
	h.Do(t, "set_secret", `{"key":"HOOK","value":%q}`, secret)
	h.Register(t, source("orders", rest))
	h.commits()
	return h
}

func (h *hub) commits() int {
	usage := h.Meter.Take()
	return usage.Puts + usage.Transactions
}

// post expects the status, and a reply that holds want.
func (h *hub) post(t *testing.T, path, body string, status int, want string, header ...string) testkit.Reply {
	t.Helper()
	got, reply := h.REST(t, "", http.MethodPost, path, body, header...)
	if got != status || !strings.Contains(reply.Raw, want) {
		t.Errorf("POST %s %.60s %q: got %d %s, want %d %s", path, body, header, got, reply.Raw, status, want)
	}
	return reply
}

func (h *hub) run(t *testing.T, id testkit.Reply) testkit.Reply {
	t.Helper()
	_, reply := h.REST(t, testkit.OwnerToken, http.MethodGet, "/api/runs/"+id.Str, nil)
	return reply.Get("run")
}

func mac(algorithm func() hash.Hash, text string) []byte {
	m := hmac.New(algorithm, []byte(secret))
	m.Write([]byte(text))
	return m.Sum(nil)
}

func hexMAC(text string) string { return hex.EncodeToString(mac(sha256.New, text)) }

const (
	orders    = "/webhooks/orders"
	forbidden = `{"error":"forbidden"}`
	accepted  = `"status":"accepted"`
	open      = "trigger: {type: webhook, auth: {mode: none}}"
)

func TestEveryAuthMode(t *testing.T) {
	const body = `{"n": 1}`
	now := time.Now().Unix()
	at := func(offset int64) string { return fmt.Sprint(now + offset) }
	stripe := func(offset int64) string { return "t=" + at(offset) + ",v1=" + hexMAC(at(offset)+"."+body) }
	for auth, c := range map[string]struct{ good, bad [][]string }{
		"mode: shared_secret, header: X-Key": {
			[][]string{{"x-key", secret}},
			[][]string{{"x-key", secret + "x"}, {"x-key", secret[:5]}, {"x-other", secret}},
		},
		"mode: github": {
			[][]string{{"X-Hub-Signature-256", "sha256=" + hexMAC(body)}},
			[][]string{{"X-Hub-Signature-256", hexMAC(body)}, {"X-Hub-Signature-256", "sha256=" + hexMAC(`{"n":1}`)}, {"X-Hub-Signature-256", "sha256="}},
		},
		"mode: stripe": {
			[][]string{{"Stripe-Signature", stripe(-200)}, {"Stripe-Signature", "v1=" + hexMAC("old") + ", " + stripe(0) + ",v1=zz,v0=00"}},
			[][]string{
				{"Stripe-Signature", stripe(-400)}, {"Stripe-Signature", stripe(400)}, {"Stripe-Signature", stripe(-400) + ",t=" + at(0)},
				{"Stripe-Signature", strings.Replace(stripe(0), "v1", "v0", 1)}, {"Stripe-Signature", "v1=" + hexMAC("."+body)},
			},
		},
		"mode: hmac, header: X-Sig": {
			[][]string{{"X-Sig", hexMAC(body)}, {"X-Sig", "sha256=" + strings.ToUpper(hexMAC(body))}},
			[][]string{{"X-Sig", hexMAC(body)[:62]}},
		},
		"mode: hmac, header: X-Sig, algorithm: sha1": {
			[][]string{{"X-Sig", hex.EncodeToString(mac(sha1.New, body))}},
			[][]string{{"X-Sig", hexMAC(body)}},
		},
		"mode: hmac, header: X-Sig, algorithm: sha512, encoding: base64": {
			[][]string{{"X-Sig", base64.StdEncoding.EncodeToString(mac(sha512.New, body))}},
			[][]string{{"X-Sig", hex.EncodeToString(mac(sha512.New, body))}},
		},
		"mode: hmac, header: X-Sig, timestamp_header: X-At, max_age_seconds: 100": {
			[][]string{{"X-Sig", hexMAC(body), "X-At", at(-5)}},
			[][]string{{"X-Sig", hexMAC(body)}, {"X-Sig", hexMAC(body), "X-At", at(-200)}, {"X-Sig", hexMAC(body), "X-At", "-9223372036854775808"}},
		},
	} {
		t.Run(auth, func(t *testing.T) {
			h := listening(t, "trigger: {type: webhook, auth: {secret_from: HOOK, "+auth+"}}")
			for _, header := range append(c.bad, nil) {
				h.post(t, orders, body, 403, forbidden, header...)
			}
			if n := h.commits(); n > 0 {
				t.Errorf("refused requests made %d commits", n)
			}
			for _, header := range c.good {
				h.post(t, orders, body, 202, accepted, header...)
			}
		})
	}
}

func TestGitHubsPublishedSignature(t *testing.T) {
	h := listening(t, "trigger: {type: webhook, auth: {mode: github, secret_from: HOOK}}")
	// The body passes the signature, and only then turns out not to be JSON.
	h.post(t, orders, "Hello, World!", 400, `{"error":"invalid_json"}`,
		"X-Hub-Signature-256", "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17")
}

func TestChecksComeInOrder(t *testing.T) {
	h := listening(t, `
params_schema: {type: object, required: [n], properties: {n: {type: integer}}}
trigger:
  type: webhook
  auth: {mode: shared_secret, header: X-Key, secret_from: HOOK}
  filter: {all: [{header: X-Event, value: [made, paid]}, {path: body.live, value: "true"}]}
  dedup: {id_from: body.id, ttl_minutes: 5, on_missing_id: reject}
  params_map: {n: body.items.0.n, event: headers.X-Event, absent: body.id.deeper}`)
	good := []string{"X-Key", secret, "X-Event", "paid", "Content-Type", "Application/JSON; charset=utf-8"}
	if status, reply := h.REST(t, "", http.MethodGet, "/webhooks/nothing", nil); status != 405 || reply.Raw != `{"error":"method_not_allowed"}` {
		t.Errorf("GET: %d %s", status, reply.Raw)
	}
	h.post(t, "/webhooks/nothing", "{", 403, forbidden, "Content-Type", "text/plain")
	h.post(t, "/webhooks/"+strings.Repeat("x", 3000), "{}", 403, forbidden)
	h.post(t, orders, strings.Repeat(" ", 1<<20+1), 413, `{"error":"payload_too_large"}`, "Content-Type", "text/plain")
	h.post(t, orders, "{", 415, `{"error":"unsupported_media_type"}`, "Content-Type", "text/plain")
	h.post(t, orders, "{", 403, forbidden)
	h.post(t, orders, "{", 400, `{"error":"invalid_json"}`, good...)
	h.post(t, orders, `{"live":false}`, 200, `{"status":"ignored"}`, good...)
	h.post(t, orders, `{"live":true}`, 200, `{"status":"ignored"}`, "X-Key", secret, "X-Event", "lost")
	h.post(t, orders, `{"live":true,"id":{}}`, 400, `{"status":"rejected","error":"dedup_id_unresolvable"}`, good...)
	const unfit, fit = `{"live":true,"id":7}`, `{"live":true,"id":7,"items":[{"n":12345678901234567890}]}`
	h.post(t, orders, unfit, 400, `{"status":"rejected","error":"params_invalid","message":"`, good...)
	if n := h.commits(); n > 0 {
		t.Errorf("requests that started nothing made %d commits", n)
	}

	id := h.post(t, orders, fit, 202, accepted, good...).Get("run_id")
	if n := h.commits(); n != 1 {
		t.Errorf("the run and its id took %d commits", n)
	}
	run := h.run(t, id)
	run.Want(`input={"n":12345678901234567890,"event":"paid"}`)
	run.Want(`origin={"type":"webhook","label":"/orders"}`)
	h.post(t, orders, fit, 200, `{"status":"deduplicated"}`, good...)
	h.post(t, orders, unfit, 200, `{"status":"deduplicated"}`, good...)
	h.Clock.Advance(5 * time.Minute)
	h.post(t, orders, unfit, 400, "params_invalid", good...)
	h.post(t, orders, fit, 200, `{"run_id":`+id.Raw+`,"status":"deduplicated","run_phase":"running"}`, good...)
	h.Do(t, "start_run", `{"workflow_id":"orders","params":{"n":1},"idempotency_key":"7"}`).Want("run_id=" + id.Str)
}

func TestRacingDeliveriesStartOneRun(t *testing.T) {
	h := listening(t, "trigger: {type: webhook, auth: {mode: none}, dedup: {id_from: headers.x-id}}")
	var started atomic.Int64
	var senders sync.WaitGroup
	for range 12 {
		senders.Go(func() {
			response, reply, err := h.Send(t.Context(), "", http.MethodPost, orders, "{}", "X-Id", "one")
			if err != nil || response.StatusCode/100 != 2 {
				t.Errorf("got %s, %v", reply, err)
			} else if response.StatusCode == http.StatusAccepted {
				started.Add(1)
			}
		})
	}
	senders.Wait()
	if started.Load() != 1 {
		t.Errorf("%d were accepted", started.Load())
	}
	// Without an id there is nothing to compare.
	h.post(t, orders, "{}", 202, accepted)
	h.post(t, orders, "{}", 202, accepted)
	h.Do(t, "list_runs", nil).Want("runs.#=3")
}

func TestStalledSendersHoldUpNobody(t *testing.T) {
	h := listening(t, open)
	var senders sync.WaitGroup
	var bodies []io.Closer
	for range 20 {
		body, rest := io.Pipe()
		request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, orders, body)
		senders.Go(func() { h.Handler().ServeHTTP(httptest.NewRecorder(), request) })
		// The write returns once the server is reading.
		if _, err := io.WriteString(rest, "{"); err != nil {
			t.Fatal(err)
		}
		bodies = append(bodies, rest)
	}
	h.post(t, orders, "{}", 202, accepted)
	for _, body := range bodies {
		_ = body.Close()
	}
	senders.Wait()
}

func TestALocalSecretAndCredentialsStayOutOfTheRun(t *testing.T) {
	dir := testkit.Folder(t,
		"stepwell.yaml", "workflows: [workflow.yaml]", ".env", "ORDERS_HOOK=from-the-dotenv-file",
		"workflow.yaml", source("orders", `trigger:
  type: webhook
  auth: {mode: shared_secret, header: X-Key, secret_from: ORDERS_HOOK}
  params_map: {key: headers.x-key, all: headers, body: body}`),
	)
	h := start(t, testkit.WithProject(dir))
	reply := h.post(t, orders, `{"echo":"from-the-dotenv-file"}`, 202, accepted,
		"X-Key", "from-the-dotenv-file", "Authorization", "Basic quokka", "Cookie", "quokka", "X-Event", "paid")
	input := h.run(t, reply.Get("run_id")).Get("input")
	input.Want("all.x-event=paid")
	input.Want("body.echo=[redacted:secret]")
	if strings.Contains(input.Raw, "quokka") || strings.Contains(input.Raw, "key") {
		t.Errorf("the input holds a credential: %s", input.Raw)
	}
	t.Setenv("ORDERS_HOOK", "from-the-environment")
	h.post(t, orders, "{}", 202, accepted, "X-Key", "from-the-environment")
}

func TestAMissingSecretRefusesEverybodyAndAlertsOnce(t *testing.T) {
	h := listening(t, "trigger: {type: webhook, auth: {mode: shared_secret, header: X-Key, secret_from: NOT_SET_YET}}")
	for range 3 {
		h.post(t, orders, "{}", 403, forbidden, "X-Key", "")
	}
	h.Do(t, "list_alerts", nil).Want(`alerts.#.kind=["webhook_secret_missing"]`)
	h.Do(t, "set_secret", `{"key":"NOT_SET_YET","value":"now it is set\n"}`)
	h.post(t, orders, "{}", 202, accepted, "X-Key", "now it is set")
}

func TestAPathBelongsToOneEnabledWorkflow(t *testing.T) {
	h := listening(t, open)
	create := func(id, path string) testkit.Reply {
		trigger := ""
		if path != "" {
			trigger = "trigger: {type: webhook, auth: {mode: none}, path: " + path + "}"
		}
		return h.Do(t, "create_workflow", `{"workflow":{"source":%s}}`, jsonx.Must(source(id, trigger)))
	}
	startedBy := func(path, want string) {
		t.Helper()
		h.run(t, h.post(t, path, "{}", 202, accepted).Get("run_id")).Want("capabilitySlug=" + want)
	}
	create("other", "/orders").Want("error_code=WEBHOOK_PATH_TAKEN")
	create("other", "/workflow-endpoints/x").Want("error_code=INVALID")
	startedBy(orders, "orders")

	create("orders", "/shop/orders")
	h.post(t, orders, "{}", 403, forbidden)
	create("other", "/orders")
	startedBy(orders, "other")
	startedBy("/webhooks/shop/orders", "orders")

	h.Do(t, "delete_workflow", `{"id":"other"}`)
	h.post(t, orders, "{}", 403, forbidden)
	create("orders", "/orders")
	const enable = `{"id":"other","workflow":{"enabled":true}}`
	h.Do(t, "update_workflow", enable).Want("code=webhook_path_taken")
	create("orders", "")
	h.Do(t, "update_workflow", enable)
	startedBy(orders, "other")
}

func TestPoliciesHoldForWebhooks(t *testing.T) {
	h := listening(t, open)
	h.Do(t, "update_workflow", `{"id":"orders","workflow":{"approvalPolicy":{"required":true}}}`)
	h.run(t, h.post(t, orders, "{}", 202, accepted).Get("run_id")).Want("status=waiting_approval")
	h.Do(t, "update_workflow", `{"id":"orders","workflow":{"adminOnly":true}}`)
	h.post(t, orders, "{}", 403, `"error":"forbidden"`)
}

func TestJSONOfEveryType(t *testing.T) {
	h := listening(t, open)
	for _, media := range []string{"application/merge-patch+json", "Application/CloudEvents+JSON; charset=utf-8"} {
		h.post(t, orders, `{}`, 202, accepted, "Content-Type", media)
	}
	h.post(t, orders, "\uFEFF{}", 202, accepted)
	h.post(t, orders, "payload=%7B%7D", 415, "", "Content-Type", "application/x-www-form-urlencoded")
}

func TestGitHubFormsAndPings(t *testing.T) {
	h := listening(t, "trigger: {type: webhook, auth: {mode: github, secret_from: HOOK}, params_map: {text: body.text}}")
	const form, signature, media = "payload=%7B%22text%22%3A%22a+%26+b%22%7D", "X-Hub-Signature-256", "application/x-www-form-urlencoded"
	h.post(t, orders, form, 403, forbidden, "Content-Type", media, signature, "sha256="+hexMAC(`{"text":"a & b"}`))
	h.post(t, orders, `{}`, 200, "ignored", "X-GitHub-Event", "ping", signature, "sha256="+hexMAC(`{}`))
	if n := h.commits(); n != 0 {
		t.Errorf("%d commits", n)
	}
	started := h.post(t, orders, form, 202, accepted, "Content-Type", media, signature, "sha256="+hexMAC(form))
	h.run(t, started.Get("run_id")).Want("input.text=a & b")
}

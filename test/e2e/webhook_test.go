package e2e

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/testkit/githubtest"
	"github.com/stepwell/stepwell/internal/testkit/modeltest"
	"github.com/stepwell/stepwell/internal/testkit/slacktest"
	"github.com/stepwell/stepwell/test/e2e/rig"
)

func storeSecret(t *testing.T, hub rig.Hub, name, value string) {
	t.Helper()
	expect(t, hub.Call(t, "set_secret", fmt.Sprintf(`{"key":%q,"value":%q}`, name, value)), "created", "true")
}

// watchUntil only watches a run, until wait_for_run gives the reason.
func watchUntil(t *testing.T, hub rig.Caller, runID, reason string) (reply gjson.Result) {
	t.Helper()
	// The limit only turns a hang into a message.
	for limit := time.Now().Add(3 * time.Minute); time.Now().Before(limit); {
		var err error
		reply, err = hub.Try(t.Context(), "wait_for_run", fmt.Sprintf(`{"runId":%q}`, runID))
		must(t, err)
		if !reply.Get("timedOut").Bool() {
			break
		}
	}
	expect(t, reply, "reason", reason)
	return reply
}

func TestAPullRequestIsReviewedWithNobodyWatching(t *testing.T) {
	t.Parallel()
	const (
		secret  = "the secret of a webhook"
		site    = "https://hub.example"
		comment = "total.go rounds twice."
		event   = `{"action":"opened","pull_request":{"id":900,"number":2,"draft":false,"title":"Round totals"},"repository":{"full_name":"example/ledger"}}`
	)
	rig.Each(t, rig.OverHTTP, func(t *testing.T, way rig.Way) {
		github, slack, model := rig.NewGitHub(t), slacktest.Start(t), modeltest.New(t)
		github.AddPull(repo, 2, "Round totals", githubtest.File{Name: "total.go", Patch: "+round(round(sum))"})
		github.Queue(githubtest.SecondaryLimit(time.Second), githubtest.Failure(http.StatusBadGateway))
		slack.Limit(1)
		model.Script(
			modeltest.Turn{Text: `{"risk":"grave","comment":"` + comment + `"}`},
			modeltest.Turn{Trouble: modeltest.RateLimited, RetryAfter: 1},
			modeltest.Turn{Text: `{"risk":"low","comment":"` + comment + `"}`})

		hub := way.Start(t, append(model.Env("anthropic"), "STEPWELL_PUBLIC_URL="+site)...)
		for name, value := range map[string]string{
			"GITHUB_WEBHOOK_SECRET": secret, "GITHUB_TOKEN": github.Token, "SLACK_URL": slack.URL, modeltest.KeyName("anthropic"): modeltest.Key,
		} {
			storeSecret(t, hub, name, value)
		}
		dir := rig.Copy(t, examples+"/pull-review")
		rig.Write(t, dir, "stepwell.yaml", fmt.Sprintf(`
adapters: {github: {use: github, config: {base_url: %q, auth: {token: "${secret:GITHUB_TOKEN}"}}}}
notifiers: {team: {use: slack, config: {webhook_url: "${secret:SLACK_URL}"}}}`, github.URL))
		hub.Register(t, dir)

		deliver := func(key string, status int) gjson.Result {
			t.Helper()
			mac := hmac.New(sha256.New, []byte(key))
			mac.Write([]byte(event))
			response := hub.As("").HTTP(t, http.MethodPost, "/webhooks/pull-review", event,
				"X-GitHub-Event", "pull_request", "X-Hub-Signature-256", fmt.Sprintf("sha256=%x", mac.Sum(nil)))
			if response.Status != status {
				t.Fatalf("the webhook got %d %s, want %d", response.Status, response.Body, status)
			}
			return gjson.Parse(response.Body)
		}
		deliver("another secret", http.StatusForbidden)
		// The reply does not wait for GitHub.
		first := github.Hold(http.MethodGet)
		runID := deliver(secret, http.StatusAccepted).Get("run_id").Str
		expect(t, deliver(secret, http.StatusOK), "status", "deduplicated")
		first.Release()

		waiting := watchUntil(t, hub, runID, "needs_person")
		expect(t, waiting, "run.origin.type", "webhook")
		approvalID := hub.Call(t, "list_pending_approvals", nil).Get("approvals.0.id").Str
		select {
		case notice := <-slack.Messages:
			contains(t, notice.Raw, comment, site+"/app/approvals/"+approvalID)
		case <-time.After(time.Minute):
			t.Fatal("Slack never heard of the gate")
		}
		requests := model.Requests()
		if len(requests) != 3 || len(github.Comments(repo, 2)) > 0 {
			t.Fatalf("before the approval: %d model requests, and the comments %q", len(requests), github.Comments(repo, 2))
		}
		contains(t, requests[0].Body.Raw, "+round(round(sum))")
		contains(t, requests[2].Messages[len(requests[2].Messages)-1].Text, "risk", "medium")

		hub.Call(t, "approve_run", fmt.Sprintf(`{"approvalId":%q,"idempotencyKey":"yes"}`, approvalID))
		expect(t, watchUntil(t, hub, runID, "ended"), "run.status", "succeeded")
		expect(t, deliver(secret, http.StatusOK), "status", "deduplicated")
		hub.Tick(t)
		expect(t, hub.Call(t, "list_runs", nil), "runs.#", "1")
		expect(t, hub.Call(t, "verify_run", fmt.Sprintf(`{"runId":%q}`, runID)), "valid", "true")
		if comments := github.Comments(repo, 2); !slices.Equal(comments, []string{comment}) || len(slack.Messages) > 0 {
			t.Errorf("the comments are %q, and Slack has %d more notices", comments, len(slack.Messages))
		}
		// Two refusals, the files, the pull request and the comment.
		if sent := github.Requests(); len(sent) != 5 {
			t.Errorf("GitHub got %q", sent)
		}
	})
}

func TestAnEndpointNeedsOnlyItsSecret(t *testing.T) {
	t.Parallel()
	rig.Each(t, rig.OverHTTP, func(t *testing.T, way rig.Way) {
		hub, dir := way.Start(t), t.TempDir()
		rig.Write(t, dir, "workflow.yaml", "id: file\nname: File\nversion: 1\nsteps:\n  keep: {description: Keep it., execution: auto}\n")
		hub.Register(t, dir)
		hub.Call(t, "upsert_workflow_endpoint", `{"endpoint":{"slug":"inbox","capabilitySlug":"file","secret":"the-secret-of-an-endpoint","rateLimitCount":2}}`)
		submit := func(token string) gjson.Result {
			return gjson.Parse(hub.As(token).HTTP(t, http.MethodPost, "/api/workflow-endpoints/inbox", `{"feedback":"Too slow."}`).Body)
		}
		expect(t, submit("a guess"), "error", "Unauthorized")
		runID := submit("the-secret-of-an-endpoint").Get("run.id").Str
		expect(t, watchUntil(t, hub, runID, "ended"), "run.input.untrustedFeedback", "Too slow.")
		hub.Crash(t)
		expect(t, submit("the-secret-of-an-endpoint"), "run.id", runID)
		expect(t, submit("the-secret-of-an-endpoint"), "status", "429")
	})
}

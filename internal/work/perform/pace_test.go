package perform_test

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stepwell/stepwell/internal/app/workers"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/testkit"
	"github.com/stepwell/stepwell/internal/testkit/slacktest"
)

// pacedHubs starts two hubs on one data folder, with a workflow that posts once and has no retry block.
func pacedHubs(t *testing.T, limit string) (hubs []*testkit.Hub, clock *testkit.Clock, slack *slacktest.Server) {
	home := t.TempDir()
	clock, slack = testkit.NewClock(), slacktest.Start(t)
	dir := testkit.Folder(t,
		"workflow.yaml", testkit.Workflow("w", "services: {chat: {adapter: chat, rate_limit: "+limit+"}}\n"+
			"steps: {post: {description: d, execution: auto, uses_service: chat, service_method: create, operation: post_message, timeout_seconds: 1}}"),
		"stepwell.yaml", fmt.Sprintf(`{workflows: [workflow.yaml], adapters: {chat: {use: slack, config: {webhook_url: %q}}}}`, slack.URL),
	)
	for range 2 {
		hubs = append(hubs, testkit.New(t, testkit.WithProject(dir), testkit.WithHome(home), testkit.WithClock(clock)))
	}
	return hubs, clock, slack
}

func startPost(t *testing.T, hub *testkit.Hub) {
	if _, err := hub.Registry.Invoke(t.Context(), ops.Origin{Caller: ops.Owner, NoWait: true}, "start_run", []byte(`{"workflow_id":"w","params":{"text":"hi"}}`)); err != nil {
		t.Fatal(err)
	}
}

// drain has the hubs do all that is due, side by side.
func drain(t *testing.T, hubs []*testkit.Hub) {
	var working sync.WaitGroup
	for _, hub := range hubs {
		hub.Tick(t)
		working.Go(func() {
			if err := workers.Finish(t.Context(), hub.App); err != nil {
				t.Error(err)
			}
		})
	}
	working.Wait()
}

func TestTwoHubsShareOneLimit(t *testing.T) {
	hubs, clock, slack := pacedHubs(t, "{requests_per_second: 1, burst: 3}")
	for i := range 7 {
		startPost(t, hubs[i%2])
	}
	// The burst goes at once. One more sleeps for all of its timeout, and still succeeds.
	if drain(t, hubs); len(slack.Messages) != 4 {
		t.Fatalf("%d posts at first", len(slack.Messages))
	}
	clock.Advance(5 * time.Minute)
	if drain(t, hubs); len(slack.Messages) != 7 {
		t.Fatalf("%d posts in the end", len(slack.Messages))
	}
}

func TestASleeperKeepsItsOwnError(t *testing.T) {
	hubs, clock, slack := pacedHubs(t, "{requests_per_second: 1}")
	startPost(t, hubs[0])
	drain(t, hubs)
	// This one sleeps past its timeout. Were its 429 taken for a timeout, it would not be made again.
	slack.Limit(1)
	startPost(t, hubs[1])
	drain(t, hubs)
	clock.Advance(5 * time.Minute)
	if drain(t, hubs); len(slack.Messages) != 2 {
		t.Fatalf("%d posts", len(slack.Messages))
	}
}

func TestA429HoldsTheOtherCallersBack(t *testing.T) {
	hubs, clock, slack := pacedHubs(t, "{min_retry_seconds: 600}")
	slack.Limit(1)
	for _, hub := range hubs {
		startPost(t, hub)
		drain(t, hubs)
		clock.Advance(4 * time.Minute)
	}
	if drain(t, hubs); len(slack.Messages) != 0 {
		t.Fatal("a post was made during the hold")
	}
	clock.Advance(10 * time.Minute)
	if drain(t, hubs); len(slack.Messages) != 2 {
		t.Fatalf("%d posts after the hold", len(slack.Messages))
	}
}

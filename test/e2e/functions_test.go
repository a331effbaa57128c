package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/testkit/awstest"
	"github.com/stepwell/stepwell/test/e2e/rig"
)

func TestARunCompletesWithAFreshProcessForEachRequest(t *testing.T) {
	t.Parallel()
	hub := rig.Lambda(t, rig.LambdaOptions{FreshProcess: true})
	hub.Register(t, examples+"/release-notes")
	expect(t, hub.RPC(t, "initialize", rig.Initialize), "result.serverInfo.name", "stepwell")
	completeShowing(t, hub, "release-notes", `{"release":"2.0.0","log":"commits.txt"}`, "2.0.0", rig.Prose)
}

func TestTheSchedulerMakesGoodALostWakeUp(t *testing.T) {
	t.Parallel()
	github := withIssue(t)
	hub := rig.Lambda(t, rig.LambdaOptions{NoPump: true})
	storeSecret(t, hub, "GITHUB_TOKEN", github.Token)
	hub.Register(t, github.Project(t, commentDir))
	// A batch does not wait for its runs' steps.
	run := hub.Call(t, "start_run_batch", `{"workflow_id":"comment","items":[{"params":`+commentParams+`}]}`).Get("started.0")

	loseWakeUp(t, hub.Stack, run.Get("run_id").Str)
	posting := github.Hold("POST")
	hub.Stack.Pump(t, hub.Worker)
	hub.Tick(t)
	await(t, posting.Arrived, "the comment")
	// A wake-up that comes twice changes nothing.
	hub.Tick(t)
	posting.Release()

	rig.Agent{Hub: hub}.Finish(t, hub.Call(t, "advance_run", ofRun(run)))
	if comments := github.Comments(repo, 1); len(comments) != 1 {
		t.Errorf("the comments are %q, want one", comments)
	}
	// At the test's end each function's calls are checked against its role, which says little if there are none.
	for _, name := range []string{"api", "worker", "scheduler"} {
		if len(hub.Stack.Calls(name)) == 0 {
			t.Errorf("no AWS call of the %s function was recorded", name)
		}
	}
}

func loseWakeUp(t *testing.T, stack *awstest.Stack, runID string) {
	t.Helper()
	queue := sqs.NewFromConfig(stack.Config)
	received, err := queue.ReceiveMessage(t.Context(), &sqs.ReceiveMessageInput{QueueUrl: &stack.QueueURL, MaxNumberOfMessages: 10, WaitTimeSeconds: 10})
	must(t, err)
	if len(received.Messages) != 1 {
		t.Fatalf("the queue held %d messages, want 1", len(received.Messages))
	}
	contains(t, *received.Messages[0].Body, runID)
	_, err = queue.DeleteMessage(t.Context(), &sqs.DeleteMessageInput{QueueUrl: &stack.QueueURL, ReceiptHandle: received.Messages[0].ReceiptHandle})
	must(t, err)
}

// platformLine matches what Lambda itself writes around an invocation.
var platformLine = regexp.MustCompile(`^(START|END|REPORT) RequestId: `)

func TestFunctionsLogJSONWithIDsAndNoTokenOrPayload(t *testing.T) {
	t.Parallel()
	github := withIssue(t)
	hub := rig.Lambda(t, rig.LambdaOptions{NoPump: true})
	storeSecret(t, hub, "GITHUB_TOKEN", github.Token)
	hub.Register(t, github.Project(t, commentDir))
	run := hub.Call(t, "start_run_batch", `{"workflow_id":"comment","items":[{"params":`+commentParams+`}]}`).Get("started.0")
	runID := run.Get("run_id").Str
	hub.Tick(t)
	// Invoked directly, the worker has written its log by the time it replies.
	_, err := hub.Worker.Invoke(jsonx.Raw(fmt.Sprintf(`{"Records":[{"messageId":"1","body":%q}]}`, `{"runId":"`+runID+`"}`)))
	must(t, err)
	rig.Agent{Hub: hub, Answer: answer("An answer about a wombat.")}.Finish(t, hub.Call(t, "advance_run", ofRun(run)))
	hub.Call(t, "start_run", `{"workflow_id":"comment","params":["A refused wombat."]}`)
	const wrongToken = "a-token-that-nobody-minted"
	if status := hub.As(wrongToken).HTTP(t, "POST", "/mcp", `{}`).Status; status != 401 {
		t.Errorf("a wrong token got status %d", status)
	}
	hub.Crash(t)

	for name, function := range map[string]*awstest.Function{"api": hub.API, "worker": hub.Worker, "scheduler": hub.Scheduler} {
		logs, namesRun := function.Logs(), false
		for _, private := range []string{rig.Token, wrongToken, github.Token, "wombat"} {
			if strings.Contains(logs, private) {
				t.Errorf("the %s function logged %q", name, private)
			}
		}
		for line := range strings.Lines(logs) {
			if platformLine.MatchString(line) {
				continue
			}
			if !gjson.Valid(line) || gjson.Get(line, "request_id").Str == "" {
				t.Errorf("the %s function logged a line that is not JSON with a request id: %s", name, line)
			}
			namesRun = namesRun || gjson.Get(line, "run_id").Str == runID
		}
		if !namesRun && name != "scheduler" {
			t.Errorf("the %s function never logged the run's id", name)
		}
	}
}

func TestFunctionsRefuseToStartUnprotected(t *testing.T) {
	t.Parallel()
	stack := awstest.Start(t)
	for _, name := range []string{"api", "worker", "scheduler"} {
		for _, setting := range []string{"STEPWELL_DEV=1", "REALM_DEV=1", "STEPWELL_TOKEN_SHA256="} {
			t.Run(name+" with "+setting, func(t *testing.T) {
				function := stack.Function(t, name, setting)
				if reply, err := function.Invoke(struct{}{}); err == nil {
					t.Errorf("it answered %s", reply)
				}
				function.Restart()
				variable, _, _ := strings.Cut(setting, "=")
				contains(t, function.Logs(), "cannot start", variable)
			})
		}
	}
}
